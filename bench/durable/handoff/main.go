//go:build unix

// Handoff measures how soon a job that one replica of loop/durable has put runs on another, and
// the CPU that an idle replica uses. It works on a new PostgreSQL with default settings, and
// prints JSON: the median time in nanoseconds, and the percentage of one core.
//
//	go -C bench run ./durable/handoff
//
// It uses only what the released library has too, and with -released measures that instead.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/tickloop/tickloop/bench/durable/internal/pgserver"
	"github.com/tickloop/tickloop/bench/durable/internal/release"
	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// The gaps between jobs are random. A replica polls anew after each run, so fixed gaps could meet
// the poll at the same phase every time.
const longestGap = 200 * time.Millisecond

var (
	jobs     = flag.Int("jobs", 24, "how many jobs are put")
	idle     = flag.Duration("idle", 2*time.Second, "how long the idle replica is watched")
	released = flag.Bool("released", false, "measure commit "+release.Commit)
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	run := measure
	if *released {
		run = measureRelease
	}
	if err := run(); err != nil {
		log.Fatal("handoff: ", err)
	}
}

func measureRelease() error {
	dir, err := os.MkdirTemp("", "tickloop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program, err := release.Build(dir, "./durable/handoff")
	if errors.Is(err, release.ErrUnavailable) { // as in a shallow clone
		log.Print("handoff: nothing is measured: ", err)
		_, err = fmt.Println("{}")
		return err
	}
	if err != nil {
		return err
	}
	cmd := exec.Command(program, fmt.Sprint("-jobs=", *jobs), fmt.Sprint("-idle=", *idle))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func measure() error {
	if *jobs < 1 || *idle <= 0 {
		return errors.New("-jobs and -idle must be positive")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute+*idle*2+time.Duration(*jobs)*longestGap)
	defer cancel()
	server, err := pgserver.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	delays := make(chan time.Duration, *jobs)
	worker, err := open(ctx, server.URL(), map[string]durable.Handler{"h": func(_ context.Context, run durable.Run) error {
		put, err := strconv.ParseInt(string(run.Payload), 10, 64)
		delays <- time.Since(time.Unix(0, put))
		return err
	}})
	if err != nil {
		return err
	}
	defer func() { _ = worker.Shutdown(ctx) }()
	if err := worker.Put(ctx, durable.Job{Name: "daily", Handler: "h", Trigger: trigger.Must(trigger.Every(24 * time.Hour))}); err != nil {
		return err
	}
	time.Sleep(*idle / 4) // the replica is not idle until it has connected and prepared its statements
	before, start := cpuTime(), time.Now()
	time.Sleep(*idle)
	idlePercent := 100 * float64(cpuTime()-before) / float64(time.Since(start))

	median, err := handOff(ctx, server.URL(), delays)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]float64{"p50": float64(median), "idle": idlePercent})
}

// open starts a replica with default options, and a loop and a pool of its own.
func open(ctx context.Context, url string, handlers map[string]durable.Handler) (*durable.Scheduler, error) {
	db, err := sql.Open("pgx", url)
	if err != nil {
		return nil, err
	}
	l, err := loop.New()
	if err != nil {
		return nil, err
	}
	return durable.Open(ctx, l, durable.Postgres(db), handlers, durable.WithLogger(slog.New(slog.DiscardHandler)))
}

// handOff returns the median time from the call of Put to the call of the handler.
func handOff(ctx context.Context, url string, delays <-chan time.Duration) (time.Duration, error) {
	producer, err := open(ctx, url, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = producer.Shutdown(ctx) }()
	for i := range *jobs {
		time.Sleep(rand.N(longestGap))
		job := durable.Job{Name: strconv.Itoa(i), Handler: "h", Trigger: trigger.At(time.Time{})}
		job.Payload = strconv.AppendInt(nil, time.Now().UnixNano(), 10)
		if err := producer.Put(ctx, job); err != nil {
			return 0, err
		}
	}
	all := make([]time.Duration, *jobs)
	for i := range all {
		select {
		case all[i] = <-delays:
		case <-ctx.Done():
			return 0, fmt.Errorf("%d of %d jobs ran: %w", i, *jobs, ctx.Err())
		}
	}
	slices.Sort(all)
	return all[len(all)/2], nil
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail with these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
