// Measure takes one measurement of loop/durable or of River, on a new database, and prints it as
// JSON. Times are in nanoseconds. The benchmark suite runs it; it is a program of its own because
// its imports are slow to build.
//
//	go -C bench run ./durable/measure -store sqlite -stored 1000000
//
// It stores -stored daily jobs that are not due. It then runs -lone jobs, each by itself, and
// notes their lateness and the process's peak memory so far. Last it adds -due jobs that are all
// due, starts a worker, and times it until every end is recorded.
//
// With -inspect it instead times Find and Handlers among the stored jobs, and with -dashboard the
// dashboard's pages. With -sustain it keeps a worker fully loaded, and prints a line each half minute:
//
//	go -C bench run ./durable/measure -stored 1000000 -sustain 10m
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/tickloop/tickloop/bench/durable/internal/pgserver"
)

func main() {
	log.SetFlags(0)
	store := flag.String("store", "postgres", "postgres, sqlite, sqlite-wal or river")
	w := work{lead: 300 * time.Millisecond}
	flag.IntVar(&w.stored, "stored", 1000, "jobs that are stored and not due; River gets none")
	flag.IntVar(&w.lone, "lone", 12, "jobs that run one by one")
	flag.IntVar(&w.due, "due", 100_000, "jobs that are due together")
	flag.DurationVar(&w.riverPoll, "river-poll", time.Second, "River's FetchPollInterval for the lone jobs")
	flag.BoolVar(&w.inspect, "inspect", false, "time Find and Handlers instead")
	flag.BoolVar(&w.dashboard, "dashboard", false, "time the dashboard instead, with as many timers as stored jobs")
	flag.DurationVar(&w.sustain, "sustain", 0, "keep up a full load for this long instead")
	flag.DurationVar(&w.interval, "interval", 30*time.Second, "how often -sustain prints the rate")
	flag.Parse()
	if err := measure(*store, w); err != nil {
		log.Fatal("measure: ", err)
	}
}

func measure(store string, w work) error {
	if store == "river" && (w.inspect || w.dashboard || w.sustain > 0) {
		return errors.New("-inspect, -dashboard and -sustain are not for River")
	}
	if w.interval <= 0 {
		return errors.New("-interval must be positive")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute+w.sustain)
	defer cancel()
	driver, source, remove, err := newDatabase(store)
	if err != nil {
		return err
	}
	defer remove()
	if store == "river" {
		w.lead = 2 * time.Second // for River to elect a leader and start its scheduler
		q, err := openRiver(ctx, source, w.riverPoll)
		if err != nil {
			return err
		}
		return errors.Join(printSample(w.run(ctx, q)), q.close(ctx))
	}
	q, err := openDurable(ctx, driver, source, w.stored)
	switch {
	case err != nil:
		return err
	case w.sustain > 0:
		err = q.sustain(ctx, w.sustain, w.interval)
	case w.inspect:
		err = printSample(q.inspect(ctx))
	case w.dashboard:
		err = printSample(q.browse(ctx, w.stored))
	default:
		err = printSample(w.run(ctx, q))
	}
	return errors.Join(err, q.close(ctx))
}

func newDatabase(store string) (driver, source string, remove func(), err error) {
	switch store {
	case "postgres", "river":
		server, err := pgserver.Start()
		if err != nil {
			return "", "", nil, err
		}
		return "pgx", server.URL(), server.Close, nil
	case "sqlite", "sqlite-wal":
		dir, err := os.MkdirTemp("", "tickloop-")
		source = filepath.Join(dir, "jobs.db") + "?_pragma=busy_timeout(10000)&_txlock=immediate"
		if store == "sqlite-wal" {
			source += "&_pragma=journal_mode(WAL)"
		}
		return "sqlite", source, func() { os.RemoveAll(dir) }, err
	}
	return "", "", nil, fmt.Errorf("-store %s: want postgres, sqlite, sqlite-wal or river", store)
}

func printSample(sample map[string]float64, err error) error {
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(sample)
}
