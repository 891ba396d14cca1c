package main

import (
	"context"
	"fmt"
	"time"
)

// watch audits the books and the process, and prints a line each time, until ctx ends.
func (s *soak) watch(ctx context.Context) {
	const row = "%8v %14v %9v %13v %12v %9v %9v %8v %10v %4v\n"
	fmt.Fprintf(s.out, row, "elapsed", "armings", "a second", "fired", "met due", "pending", "job runs", "heap MB", "goroutines", "fds")
	base, began := measureResources(), s.now()
	last, lastAt := s.auditOverdue(), began
	ticker := time.NewTicker(s.progress)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
		held := measureResources()
		s.check(held.grownFrom(base, 2*workers+s.drivers))
		total, now := s.auditOverdue(), s.now()
		if now-lastAt < s.progress/2 {
			continue // too short for a rate
		}
		rate := float64(total.armed-last.armed) / (now - lastAt).Seconds()
		fmt.Fprintf(s.out, row, (now - began).Round(time.Second), total.armed, int64(rate), total.fired, total.metDue,
			s.loop.Stats().Pending, s.jobTally.runs.Load(), fmt.Sprintf("%.1f", float64(held.heap)/1e6), held.goroutines, held.descriptors)
		last, lastAt = total, now
	}
}

func (s *soak) eachSlot(yield func(*slot) bool) {
	for _, g := range s.groups {
		for i := range g.slots {
			if !yield(&g.slots[i]) {
				return
			}
		}
	}
}

// audit adds up the books, and finds a timer that was due by then and has not fired.
func (s *soak) audit(then time.Duration) (total tally, waiting *slot) {
	for slot := range s.eachSlot {
		counts, isWaiting := slot.books.audit(then)
		total.add(counts)
		if isWaiting {
			waiting = slot
		}
	}
	return total, waiting
}

func (s *soak) auditOverdue() tally {
	total, overdue := s.audit(s.now() - s.patience)
	if overdue != nil {
		overdue.check(violated(lost, "not fired %v after its deadline", s.patience))
	}
	for job := range s.eachJob {
		job.check(job.books.audit(time.Now().Add(-s.patience)))
	}
	return total
}

func (s *soak) printBooks(total tally, jobRuns int64) {
	const row = "%10v %8v %14v %14v %14v %12v %11v\n"
	fmt.Fprintf(s.out, "\n"+row, "", "timers", "armings", "fired", "cancelled", "met due", "concurrent")
	for _, g := range s.groups {
		var sum tally
		for i := range g.slots {
			counts, _ := g.slots[i].books.audit(0)
			sum.add(counts)
		}
		fmt.Fprintf(s.out, row, g.name, len(g.slots), sum.armed, sum.fired, sum.cancelled, sum.metDue, sum.concurrent)
	}
	fmt.Fprintf(s.out, row, "all", s.timers, total.armed, total.fired, total.cancelled, total.metDue, total.concurrent)
	fmt.Fprintln(s.out, "Calls that raced: \"met due\" found the timer due and not yet started; \"concurrent\" met another call or the callback.")
	fmt.Fprintf(s.out, "\nChecked %d armings and %d job runs.\n", total.armed, jobRuns)
}
