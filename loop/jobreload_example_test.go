package loop_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/trigger"
)

// reload makes the loop's named jobs those of config, which gives each a schedule.
func reload(l *loop.Loop, config map[string]string, run func(name string) loop.JobFunc) error {
	for name, text := range config {
		t, err := trigger.Parse(text)
		if err != nil {
			return fmt.Errorf("job %q: %w", name, err)
		}
		switch job, found := l.Job(name); {
		case found && job.Err() != nil: // removed by an earlier reload, and its last call still runs
			<-job.Done()
			fallthrough
		case !found:
			// Without Since, a one-off that is past would run again at every reload.
			_, err = l.Schedule(t, run(name), loop.Name(name), loop.Since(time.Now()))
			if errors.Is(err, loop.ErrFinished) {
				continue
			}
		case !trigger.Same(job.Trigger(), t):
			err = job.Reschedule(t)
		}
		if err != nil {
			return fmt.Errorf("job %q: %w", name, err)
		}
	}
	for _, job := range l.Jobs() {
		if _, wanted := config[job.Name()]; !wanted && job.Name() != "" {
			job.Remove()
		}
	}
	return nil
}

// A reload leaves a job alone whose schedule is the same, and never cuts off or overlaps a running call.
func ExampleJob_Remove() {
	l, err := loop.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	run := func(name string) loop.JobFunc {
		return func(context.Context) error {
			log.Println("running", name)
			return nil
		}
	}
	for _, config := range []map[string]string{
		{"sweep": "@every 10m", "report": "@every 1h", "backup": "@every 2h"},
		{"sweep": "@every 10m", "report": "@every 5m"},
	} {
		if err := reload(l, config, run); err != nil {
			log.Fatal(err)
		}
		for _, job := range l.Jobs() {
			fmt.Print(job.Name(), " in ", time.Until(job.Next()).Round(time.Minute), ";")
		}
		fmt.Println()
	}
	// Output:
	// sweep in 10m0s;report in 1h0m0s;backup in 2h0m0s;
	// report in 5m0s;sweep in 10m0s;
}

func TestReloadKeepsEachJobsPlaceAndItsRunningCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, err := loop.New()
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		var mu sync.Mutex
		start, calls := time.Now(), map[string][]string{}
		run := func(name string) loop.JobFunc {
			return func(ctx context.Context) error {
				began := time.Since(start)
				err := l.Sleep(ctx, 7*time.Minute)
				mu.Lock()
				defer mu.Unlock()
				calls[name] = append(calls[name], fmt.Sprint(began.Minutes(), "-", time.Since(start).Minutes()))
				return err
			}
		}
		for _, config := range []map[string]string{ // one every five minutes
			{"same": "@every 10m", "changed": "@every 4m", "back": "@every 4m"},
			{"same": "@every 10m", "changed": "@every 270s"},
			{"same": "@every 10m", "changed": "@every 270s", "back": "@every 2m"},
			{"same": "@every 10m"},
			{"same": "@every 10m"},
			{"same": "@every 10m"},
		} {
			config["once"] = start.Add(time.Minute).Format(time.RFC3339)
			next := time.Since(start) + 5*time.Minute
			if err := reload(l, config, run); err != nil {
				t.Fatal(err)
			}
			time.Sleep(next - time.Since(start))
			synctest.Wait()
		}
		mu.Lock()
		defer mu.Unlock()
		for name, want := range map[string][]string{
			"same": {"10-17", "20-27"}, "changed": {"4-11", "14-21"}, "back": {"4-11", "13-20"}, "once": {"1-8"},
		} {
			if !slices.Equal(calls[name], want) {
				t.Errorf("%q ran in the minutes %v, want %v", name, calls[name], want)
			}
		}
	})
}
