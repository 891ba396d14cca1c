package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/trigger"
)

// checkedJob is a job with its books.
type checkedJob struct {
	books jobBooks
	job   *loop.Job
	soak  *soak
	index int
}

// jobTally counts over all jobs, past and present.
type jobTally struct{ runs, cancels atomic.Int64 }

func (j *checkedJob) check(v violation) {
	if v.fault != "" {
		j.soak.fail(fmt.Errorf("job %d: %w", j.index, v))
	}
}

func (j *checkedJob) mustSucceed(err error) {
	if err != nil {
		j.check(violated(failed, "%v", err))
	}
}

func (s *soak) startJobs(random *rand.Rand) {
	s.liveJobs = make([]atomic.Pointer[checkedJob], s.jobs)
	for i := range s.liveJobs {
		s.startJob(i, random)
	}
}

// startJob puts a new job in place i: on the wall clock or on elapsed time, every 10 ms to 1.28 s.
func (s *soak) startJob(i int, random *rand.Rand) {
	j := &checkedJob{soak: s, index: i}
	period, now := 10*time.Millisecond<<random.IntN(8), time.Now()
	first := now.Add(period)

	b := &j.books
	b.mu.Lock() // the first run waits for its anchor
	defer b.mu.Unlock()
	b.period, b.latest, b.alive = period, first.Add(-1), now
	var err error
	if random.IntN(2) == 0 {
		b.anchor = first.Round(0)
		j.job, err = s.loop.Schedule(trigger.Must(trigger.Every(period, trigger.Start(b.anchor))), s.wrapJob(j.run))
	} else {
		j.job, err = s.loop.Every(period, s.wrapJob(j.run))
		if err == nil {
			b.anchor = j.job.Next()
		}
	}
	j.mustSucceed(err)
	if err == nil {
		s.liveJobs[i].Store(j)
	}
}

func (j *checkedJob) run(ctx context.Context) error {
	j.check(j.books.enter(loop.ScheduledTime(ctx), time.Now()))
	defer j.books.update(func() { j.books.running = false })
	// Some runs outlast their period, so that the next occurrence finds the job busy.
	if j.soak.jobTally.runs.Add(1)%64 == 0 {
		select {
		case <-time.After(min(j.books.period*3/2, 50*time.Millisecond)):
		case <-ctx.Done():
		}
	}
	return nil
}

// driveJobs disturbs jobs at random until ctx ends. It leaves a quarter of them alone, since a
// Resume or a RunNow would hide a job that has stopped.
func (s *soak) driveJobs(ctx context.Context, random *rand.Rand) {
	disturbed := s.jobs * 3 / 4
	for ; disturbed > 0 && ctx.Err() == nil; time.Sleep(time.Millisecond) {
		for range 8 {
			s.liveJobs[random.IntN(disturbed)].Load().visit(random)
		}
	}
}

func (j *checkedJob) visit(random *rand.Rand) {
	b := &j.books
	switch percentile := random.IntN(100); {
	case percentile < 15:
		b.update(func() { b.paused = true })
		j.mustSucceed(j.job.Pause())
	case percentile < 60:
		j.mustSucceed(j.job.Resume())
		b.update(func() { b.paused, b.alive = false, time.Now() })
	case percentile < 95:
		b.update(func() { b.asked++ })
		if err := j.job.RunNow(); errors.Is(err, loop.ErrBusy) {
			j.check(b.refused())
		} else {
			j.mustSucceed(err)
		}
	default:
		j.cancel()
		j.soak.startJob(j.index, random)
	}
}

func (j *checkedJob) cancel() {
	j.soak.jobTally.cancels.Add(1)
	j.job.Cancel()
	select {
	case <-j.job.Done():
		j.check(j.books.ended())
	case <-j.soak.sound.Done():
	}
}

func (s *soak) eachJob(yield func(*checkedJob) bool) {
	for i := range s.liveJobs {
		if !yield(s.liveJobs[i].Load()) {
			return
		}
	}
}
