// Operator adds to a golden database what schema 1 could not hold, in tables with the prefix
// "operated_". Run it twice, two seconds apart: the first process exits while a job runs, and so does the second.
//
//	operator first|second DRIVER SOURCE
package main

import (
	"context"
	"database/sql"
	"errors"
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
		log.Fatal("usage: operator first|second DRIVER SOURCE")
	}
	db, err := sql.Open(os.Args[2], os.Args[3])
	check(err)
	store := durable.Postgres(db)
	if os.Args[2] == "sqlite" {
		store = durable.SQLite(db)
	}
	lease, operate := time.Second, first
	if os.Args[1] == "second" {
		lease, operate = time.Hour, second
	}
	s, err := durable.Open(ctx, loop.Default(), store, map[string]durable.Handler{"h": handle},
		durable.WithTablePrefix("operated_"), durable.WithLease(lease))
	check(err)
	operate(s)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func handle(_ context.Context, run durable.Run) error {
	switch {
	case run.Job == "snoozed":
		return loop.Snooze(48 * time.Hour)
	case run.Job == "rerun" && os.Args[1] == "first":
		return errors.New("no luck")
	case run.Job == "rerun":
		return nil
	}
	select {}
}

func year(n int) time.Time { return time.Date(n, 1, 1, 0, 0, 0, 0, time.UTC) }

func oneOff(name string, n int) durable.Job {
	return durable.Job{Name: name, Handler: "h", Trigger: trigger.At(year(n))}
}

func await(s *durable.Scheduler, name string, state durable.State, last durable.Result) {
	for {
		status, err := s.Get(ctx, name)
		check(err)
		if status.State == state && status.Last.Result == last {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func first(s *durable.Scheduler) {
	check(s.Put(ctx, oneOff("lost", 2001), oneOff("rerun", 2002), oneOff("snoozed", 2003)))
	await(s, "lost", durable.Running, "")
	await(s, "rerun", durable.Done, durable.Failed)
	await(s, "snoozed", durable.Waiting, durable.Snoozed)
	start := time.Now().Add(500 * time.Millisecond)
	fiveTimes := trigger.Must(trigger.Every(100*time.Millisecond, trigger.Start(start), trigger.End(start.Add(450*time.Millisecond))))
	check(s.Put(ctx, durable.Job{Name: "behind", Handler: "h", Trigger: fiveTimes, CatchUp: 3}))
}

func second(s *durable.Scheduler) {
	check(s.Rerun(ctx, "rerun", year(2002)))
	check(s.Put(ctx, oneOff("canceled", 2004), oneOff("replaced", 2005)))
	await(s, "rerun", durable.Done, durable.Succeeded)
	await(s, "lost", durable.Running, durable.Lost)
	for _, name := range []string{"behind", "canceled", "replaced"} {
		await(s, name, durable.Running, "")
	}
	check(s.CancelRun(ctx, "canceled"))
	check(s.Put(ctx, oneOff("replaced", 2006)))
	check(s.LimitHandler(ctx, "h", 7))
}
