package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// workers is low enough for a leak of goroutines to stand out above it.
const workers = 256

// soak is one run.
type soak struct {
	config
	out      io.Writer
	loop     *loop.Loop
	began    time.Time
	groups   []*group
	liveJobs []atomic.Pointer[checkedJob]
	jobTally jobTally
	keyBooks *keyBooks
	draining atomic.Bool // callbacks no longer arm their timers again

	sound context.Context // ends at the first violation, which is its cause
	fail  context.CancelCauseFunc
}

func (s *soak) now() time.Duration { return time.Since(s.began) }

func (s *soak) check(v violation) {
	if v.fault != "" {
		s.fail(v)
	}
}

// run returns the first violation. If ctx ends, so does the load, and the books are still balanced.
func run(ctx context.Context, c config, out io.Writer) (err error) {
	atStart := measureResources()
	s := &soak{config: c, out: out, began: time.Now()}
	s.sound, s.fail = context.WithCancelCause(context.Background())
	defer s.fail(nil)
	s.loop, err = s.newLoop()
	if err != nil {
		return err
	}
	defer s.loop.Close()
	mapLoop, err := s.newLoop() // a second one, so that the first's Stats can be balanced
	if err != nil {
		return err
	}
	defer mapLoop.Close()

	fmt.Fprintf(out, "Soaking the %s backend for %v: %d timers, %d jobs, %d goroutines, seed %d\n\n",
		s.loop.Backend(), c.duration, c.timers, c.jobs, c.drivers, c.seed)
	for _, step := range []func(){
		func() { s.armGroups(s.random(0)) },
		func() { s.startJobs(s.random(1)) },
		func() { s.startKeys(mapLoop) },
		func() { s.load(ctx) },
		s.drain,
		s.balance,
		s.drainKeys,
		func() { s.close(atStart) },
	} {
		step()
		if s.sound.Err() != nil {
			return context.Cause(s.sound)
		}
	}
	fmt.Fprintln(out, "PASS: none early, lost, doubled or overlapped; heap, goroutines and descriptors flat.")
	return nil
}

func (s *soak) newLoop() (*loop.Loop, error) {
	return loop.New(
		loop.WithBackend(s.backend), loop.WithWorkers(workers),
		loop.WithPanicHandler(func(p *loop.PanicError) { s.fail(violated(failed, "%v\n%s", p, p.Stack)) }))
}

func (s *soak) random(stream int) *rand.Rand { return rand.New(rand.NewPCG(s.seed, uint64(stream))) }

func (s *soak) load(interrupt context.Context) {
	ctx, cancel := context.WithTimeout(s.sound, s.duration)
	defer cancel()
	defer context.AfterFunc(interrupt, cancel)()
	var drivers sync.WaitGroup
	for i := range s.drivers {
		drivers.Go(func() { s.drive(ctx, s.random(3+i)) })
	}
	drivers.Go(func() { s.driveJobs(ctx, s.random(2)) })
	for i := range keyDrivers {
		drivers.Go(func() { s.keyBooks.drive(ctx, s.random(3+s.drivers+i)) })
	}
	s.watch(ctx)

	s.draining.Store(true)
	s.withinPatience(drivers.Wait)
}

// withinPatience calls wait, which must return once s.sound has ended.
func (s *soak) withinPatience(wait func()) {
	stuck := time.AfterFunc(s.patience, func() { s.fail(violated(lost, "a StopWait or a job's Done never came")) })
	defer stuck.Stop()
	wait()
}

// drain waits for every arming that is due to fire, and stops the others.
func (s *soak) drain() {
	end := s.now()
	for _, waiting := s.audit(end); waiting != nil && s.sound.Err() == nil; _, waiting = s.audit(end) {
		s.auditOverdue()
		time.Sleep(10 * time.Millisecond)
	}
	for job := range s.eachJob {
		s.withinPatience(job.cancel)
	}
	for _, g := range s.groups {
		for slots := range slices.Chunk(g.slots, 1024) {
			s.withinPatience(func() { s.stopAll(slots) })
		}
	}
}

func (s *soak) stopAll(slots []slot) {
	for i := range slots {
		// Only a call from the timer's own callback can be in the way.
		for s.sound.Err() == nil && !slots[i].stopWait(true) {
			time.Sleep(time.Millisecond)
		}
	}
}

// balance compares the drained books with the loop's own counts.
func (s *soak) balance() {
	total, _ := s.audit(0)
	runs := s.jobTally.runs.Load()
	s.printBooks(total, runs)
	s.check(balanced(total, runs, s.jobTally.cancels.Load(), s.loop.Stats()))
}

// balanced allows for Stats.Fired counting a job run that Cancel caught as it was starting.
func balanced(total tally, jobRuns, jobCancels int64, stats loop.Stats) violation {
	switch unseen := int64(stats.Fired) - total.fired - jobRuns; {
	case total.open() != 0:
		return violated(unbalanced, "%d armings, but %d fired and %d were cancelled", total.armed, total.fired, total.cancelled)
	case stats.Pending != 0:
		return violated(unbalanced, "the loop has %d pending after the drain", stats.Pending)
	case unseen < 0 || unseen > jobCancels:
		return violated(unbalanced, "the loop counts %d callbacks, and %d ran", stats.Fired, total.fired+jobRuns)
	}
	return violation{}
}

func (s *soak) close(atStart resources) {
	ctx, cancel := context.WithTimeout(s.sound, s.patience)
	defer cancel()
	if err := s.loop.Shutdown(ctx); err != nil {
		s.fail(violated(failed, "Shutdown: %v", err))
		return
	}
	s.groups, s.liveJobs, s.keyBooks = nil, nil, nil
	atEnd := measureResources()
	for atEnd.grownFrom(atStart, 0).fault != "" && ctx.Err() == nil { // goroutines take a moment to exit
		atEnd = measureResources()
	}
	fmt.Fprintf(s.out, "After Shutdown: %v\nBefore New:     %v\n", atEnd, atStart)
	s.check(atEnd.grownFrom(atStart, 0))
}
