package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// failingJobs is how many jobs fail. Their names are spread evenly among those of the stored ones.
const failingJobs = 20

// inspect returns the median times that it takes to find the failing jobs, and to count by handler.
func (q *durableQueue) inspect(ctx context.Context) (map[string]float64, error) {
	if err := q.failJobs(ctx); err != nil {
		return nil, err
	}
	find, findErr := medianTime(func() error {
		found, _, err := q.producer.Find(ctx, durable.Filter{State: durable.Failing}, "", failingJobs)
		if err == nil && len(found) != failingJobs {
			err = fmt.Errorf("found %d failing jobs, want %d", len(found), failingJobs)
		}
		return err
	})
	counts, countsErr := medianTime(func() error {
		handlers, err := q.producer.Handlers(ctx)
		if err == nil && (len(handlers) != 1 || handlers[0].Failing != failingJobs) {
			err = fmt.Errorf("the counts are %+v, want %d failing jobs", handlers, failingJobs)
		}
		return err
	})
	return map[string]float64{"find": float64(find), "counts": float64(counts)}, errors.Join(findErr, countsErr)
}

func (q *durableQueue) failJobs(ctx context.Context) error {
	jobs := make([]durable.Job, failingJobs)
	for i := range jobs {
		name := fmt.Sprintf("%08x-failing", math.MaxUint32/failingJobs*int64(i))
		jobs[i] = durable.Job{Name: name, Handler: "count", Trigger: trigger.At(time.Time{})}
	}
	if err := q.producer.Put(ctx, jobs...); err != nil {
		return err
	}
	ran := make(chan struct{}, failingJobs)
	worker, err := durable.Open(ctx, loop.Default(), q.store, map[string]durable.Handler{
		"count": func(context.Context, durable.Run) error {
			ran <- struct{}{}
			return errors.New("fails on purpose")
		},
	}, durable.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	for range jobs {
		select {
		case <-ran:
		case <-ctx.Done():
		}
	}
	return errors.Join(worker.Shutdown(ctx), ctx.Err())
}

func medianTime(f func() error) (time.Duration, error) {
	times := make([]time.Duration, 51)
	for i := range times {
		start := time.Now()
		if err := f(); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}
