package durable_test

import (
	"context"
	"database/sql"
	"log"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// Every replica does this at every start. The program also imports a driver, here modernc.org/sqlite.
func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", "file:jobs.db?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_txlock=immediate")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	s, err := durable.Open(ctx, loop.Default(), durable.SQLite(db), map[string]durable.Handler{
		"bill": func(_ context.Context, run durable.Run) error {
			log.Printf("billing %s for %s", run.Payload, run.Scheduled.Format(time.DateOnly))
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() {
		if err := s.Shutdown(ctx); err != nil {
			log.Print(err)
		}
	}()

	err = s.Put(ctx, durable.Job{
		Name: "bill/acme", Handler: "bill", Payload: []byte("acme"),
		Trigger: trigger.Must(trigger.Cron("CRON_TZ=Europe/Paris 30 2 * * *")),
		CatchUp: 7,
		Retry:   durable.Retry{Attempts: 5, First: time.Minute, Longest: time.Hour},
	})
	if err != nil {
		log.Fatal(err)
	}
}
