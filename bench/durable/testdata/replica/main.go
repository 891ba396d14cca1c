// Replica uses only what every release of package durable has, so that it can be built with any.
//
//	replica serve DRIVER SOURCE   runs the jobs of handler "h" and prints each run, until its input ends
//	replica golden DRIVER SOURCE  leaves a job in each state in a new database, and exits while one runs
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

var ctx = context.Background()

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: replica serve|golden DRIVER SOURCE")
	}
	db, err := sql.Open(os.Args[2], os.Args[3])
	check(err)
	store := durable.Postgres(db)
	if os.Args[2] == "sqlite" {
		store = durable.SQLite(db)
	}
	if os.Args[1] == "serve" {
		serve(store)
	} else {
		writeGolden(store)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// serve also keeps calling the methods that write, and prints the name of each job that it has stored.
func serve(store durable.Store) {
	s, err := durable.Open(ctx, loop.Default(), store, map[string]durable.Handler{
		"h": func(_ context.Context, run durable.Run) error {
			fmt.Println("ran", run.Job, run.Attempt)
			time.Sleep(50 * time.Millisecond)
			return nil
		},
	}, durable.WithLease(time.Second), durable.WithPollInterval(20*time.Millisecond))
	check(err)
	go func() {
		for i := 0; ; i++ {
			job := durable.Job{Name: fmt.Sprint("job", i), Handler: "h", Trigger: trigger.At(time.Now().Add(100 * time.Millisecond))}
			job.AtMostOnce = i%2 == 1
			if err := s.Put(ctx, job); err == nil {
				fmt.Println("stored", job.Name)
			} else {
				_, deleteErr := s.Delete(ctx, "job0")
				fmt.Println("refused", deleteErr != nil, s.Pause(ctx, "job0") != nil, s.RunNow(ctx, "job0") != nil)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func writeGolden(store durable.Store) {
	const century = 100 * 365 * 24 * time.Hour
	handlers := map[string]durable.Handler{"h": func(_ context.Context, run durable.Run) error {
		switch run.Job {
		case "leased", "leased at most once", "leased and deleted":
			select {}
		case "retrying", "retrying and paused", "failed":
			return errors.New("no “luck”")
		case "stopped":
			return loop.ErrStop
		}
		return nil
	}}
	open := func(opts ...durable.Option) *durable.Scheduler {
		s, err := durable.Open(ctx, loop.Default(), store, handlers, opts...)
		check(err)
		return s
	}
	await := func(s *durable.Scheduler, name string, holds func(durable.Status, error) bool) {
		for !holds(s.Get(ctx, name)) {
			time.Sleep(10 * time.Millisecond)
		}
	}
	past := func(year int) trigger.Trigger { return trigger.At(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)) }

	s := open(durable.WithRetention(time.Millisecond))
	check(s.Put(ctx, durable.Job{Name: "removed", Handler: "h", Trigger: past(2001)}))
	await(s, "removed", func(_ durable.Status, err error) bool { return errors.Is(err, durable.ErrNotFound) })
	check(s.Shutdown(ctx))

	s = open(durable.WithLease(time.Hour), durable.WithRetention(century))
	retry := durable.Retry{Attempts: 2, First: 48 * time.Hour, Longest: 48 * time.Hour}
	yearly := trigger.Must(trigger.Cron("CRON_TZ=Europe/Berlin 0 9 1 7 *"))
	jobs := []durable.Job{
		{Name: "waiting “é”", Trigger: yearly, Payload: []byte("\x00\xffé"), CatchUp: 3, Grace: time.Minute, Timeout: time.Second},
		{Name: "paused", Trigger: yearly},
		{Name: "stopped", Trigger: trigger.Must(trigger.Every(50 * time.Millisecond))},
		{Name: "finished", Trigger: past(2002)},
		{Name: "finished at once", Trigger: trigger.At(time.Time{})},
		{Name: "failed", Trigger: past(2003)},
		{Name: "retrying", Trigger: past(2004), Retry: retry},
		{Name: "retrying and paused", Trigger: past(2005), Retry: retry},
		{Name: "leased", Trigger: past(2006)},
		{Name: "leased at most once", Trigger: past(2007), AtMostOnce: true},
		{Name: "leased and deleted", Trigger: past(2008)},
	}
	for i := range jobs {
		jobs[i].Handler = "h"
	}
	check(s.Put(ctx, jobs...))
	for _, job := range jobs[2:] {
		await(s, job.Name, func(status durable.Status, _ error) bool {
			return status.Last.Result != "" || status.Running && job.Name[0] == 'l'
		})
	}
	_, err := s.Delete(ctx, "leased and deleted")
	check(errors.Join(err, s.Pause(ctx, "paused"), s.Pause(ctx, "retrying and paused")))
}
