// Service is a program whose jobs outlive it. Start it, kill it, wait a little and start it
// again: the reports that it missed are made up, and the welcome is not sent twice.
//
//	go -C bench run ./durable/service                            on the SQLite file jobs.db
//	go -C bench run ./durable/service -db postgres://HOST/NAME   on PostgreSQL
//
// Start several on one database, and each run happens in one of them.
package main

import (
	"context"
	"database/sql"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

func main() {
	source := flag.String("db", "jobs.db", "a SQLite file, or a postgres:// URL")
	period := flag.Duration("every", 5*time.Second, "the time between reports")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: give the database with -db", flag.Arg(0))
	}
	if err := serve(strings.TrimSpace(*source), *period); err != nil {
		log.Fatal(err)
	}
}

func serve(source string, period time.Duration) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	driver, store := "sqlite", durable.SQLite
	if scheme, rest, ok := strings.Cut(source, "://"); ok && strings.HasPrefix(strings.ToLower(scheme), "postgres") {
		driver, store, source = "pgx", durable.Postgres, "postgres://"+rest
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		return err
	}
	defer db.Close()

	every, err := trigger.Every(period)
	if err != nil {
		return err
	}
	s, err := durable.Open(ctx, loop.Default(), store(db), map[string]durable.Handler{"print": printRun},
		durable.WithLease(3*time.Second))
	if err != nil {
		return err
	}
	// The same at every start: a job that is already stored keeps its place.
	err = s.Put(ctx,
		durable.Job{Name: "welcome", Handler: "print", Trigger: trigger.At(time.Time{})},
		durable.Job{Name: "report", Handler: "print", Trigger: every, CatchUp: 3},
	)
	if err != nil {
		return err
	}
	log.Printf("reporting every %v; stop with Ctrl-C or kill -9 %d", period, os.Getpid())

	<-ctx.Done()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return s.Shutdown(ctx)
}

func printRun(_ context.Context, run durable.Run) error {
	note := "on time"
	if late := time.Since(run.Scheduled); late > 250*time.Millisecond {
		note = "made up " + late.Round(100*time.Millisecond).String() + " late"
	}
	log.Printf("%s for %s, attempt %d: %s", run.Job, run.Scheduled.Format("15:04:05.000"), run.Attempt, note)
	return nil
}
