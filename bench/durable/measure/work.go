package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// queue is one side. Jobs are numbered from 0, and carry their number.
type queue interface {
	// add stores a one-off for each time, numbered from first.
	add(ctx context.Context, first int, times []time.Time) error
	// analyze renews the planner's statistics, outside the measured time.
	analyze(ctx context.Context) error
	// work calls f for each run, until stop has recorded the ends of all.
	work(ctx context.Context, burst bool, f func(number int)) (stop func(context.Context) error, err error)
	// succeeded counts the jobs that the database has as done.
	succeeded(ctx context.Context) (int, error)
	close(ctx context.Context) error
}

type work struct {
	stored, lone, due int
	lead              time.Duration // from the worker's start to the first lone job
	riverPoll         time.Duration
	inspect           bool
	dashboard         bool
	sustain, interval time.Duration
}

// perPut is how many jobs are added with one call.
const perPut = 1000

// loneGap shares no factor with a second, so that the jobs meet a poller at every phase.
const loneGap = 173 * time.Millisecond

func (w work) run(ctx context.Context, q queue) (map[string]float64, error) {
	sample := map[string]float64{}
	if w.lone > 0 {
		lateness, err := w.runLone(ctx, q)
		if err != nil {
			return nil, err
		}
		sample["p50"], sample["p100"] = float64(lateness[(w.lone-1)/2]), float64(lateness[w.lone-1])
		if rss, ok := peakRSS(); ok {
			sample["rss"] = rss
		}
	}
	if w.due > 0 {
		adding, running, err := w.runBurst(ctx, q)
		if err != nil {
			return nil, err
		}
		sample["added/s"], sample["runs/s"] = float64(w.due)/adding.Seconds(), float64(w.due)/running.Seconds()
	}
	n, err := q.succeeded(ctx)
	if err == nil && n != w.lone+w.due {
		err = fmt.Errorf("the database has %d jobs as done, want %d", n, w.lone+w.due)
	}
	return sample, err
}

// runLone returns the lateness of each job, sorted.
func (w work) runLone(ctx context.Context, q queue) ([]time.Duration, error) {
	times, lateness := make([]time.Time, w.lone), make([]time.Duration, w.lone)
	start := time.Now().Add(w.lead).Truncate(time.Microsecond)
	for i := range times {
		times[i] = start.Add(time.Duration(i) * loneGap)
	}
	if err := q.add(ctx, 0, times); err != nil {
		return nil, err
	}
	if err := drain(ctx, q, false, 0, w.lone, func(i int) { lateness[i] = time.Since(times[i]) }); err != nil {
		return nil, err
	}
	slices.Sort(lateness)
	if lateness[0] < 0 {
		return nil, fmt.Errorf("a job ran %v early", -lateness[0])
	}
	return lateness, nil
}

func (w work) runBurst(ctx context.Context, q queue) (adding, running time.Duration, err error) {
	start := time.Now()
	for first := 0; first < w.due; first += perPut {
		if err := q.add(ctx, w.lone+first, slices.Repeat([]time.Time{start}, min(perPut, w.due-first))); err != nil {
			return 0, 0, err
		}
	}
	adding = time.Since(start)
	if err := q.analyze(ctx); err != nil {
		return 0, 0, err
	}
	start = time.Now()
	err = drain(ctx, q, true, w.lone, w.due, func(int) {})
	return adding, time.Since(start), err
}

// drain works until n jobs, numbered from first, have run, and checks that each ran once.
func drain(ctx context.Context, q queue, burst bool, first, n int, f func(int)) error {
	runs, done := make([]atomic.Int32, n), make(chan struct{})
	var total atomic.Int64
	stop, err := q.work(ctx, burst, func(number int) {
		f(number)
		runs[number-first].Add(1)
		if total.Add(1) == int64(n) {
			close(done)
		}
	})
	if err != nil {
		return err
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
	if err := errors.Join(stop(ctx), ctx.Err()); err != nil {
		return err
	}
	for i := range runs {
		if count := runs[i].Load(); count != 1 {
			return fmt.Errorf("job %d ran %d times", first+i, count)
		}
	}
	return nil
}

// peakRSS is false off Linux.
func peakRSS() (bytes float64, ok bool) {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err := fmt.Sscan(rest, &bytes)
	return bytes * 1024, err == nil
}
