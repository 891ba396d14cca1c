// Measure takes one measurement of loop/durable or of River, on a new database, and prints it as
// JSON. Times are in nanoseconds. Row 29 of the benchmarks runs it; it is a program of its own
// because its imports are slow to build.
//
//	go -C bench run ./durable/measure -store sqlite -stored 1000000
//
// It stores -stored daily jobs that are not due. It then runs -lone jobs, each by itself, and
// notes their lateness and the process's peak memory so far. Last it adds -due jobs that are all
// due, starts a worker, and times it until every end is recorded.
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
	flag.Parse()
	sample, err := measure(*store, w)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(sample)
	}
	if err != nil {
		log.Fatal("measure: ", err)
	}
}

func measure(store string, w work) (map[string]float64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	defer cancel()
	var q queue
	switch store {
	case "postgres", "river":
		server, err := pgserver.Start()
		if err != nil {
			return nil, err
		}
		defer server.Close()
		if store == "river" {
			w.lead = 2 * time.Second // for River to elect a leader and start its scheduler
			q, err = openRiver(ctx, server.URL(), w.riverPoll)
		} else {
			q, err = openDurable(ctx, "pgx", server.URL(), w.stored)
		}
		if err != nil {
			return nil, err
		}
	case "sqlite", "sqlite-wal":
		dir, err := os.MkdirTemp("", "tickloop-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		name := filepath.Join(dir, "jobs.db")
		if store == "sqlite-wal" {
			name += "?_pragma=journal_mode(WAL)"
		}
		if q, err = openDurable(ctx, "sqlite", name, w.stored); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("-store %s: want postgres, sqlite, sqlite-wal or river", store)
	}
	sample, err := w.run(ctx, q)
	return sample, errors.Join(err, q.close(ctx))
}
