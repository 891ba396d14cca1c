package nap

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

const us = time.Microsecond

// fakeSystem is an idle process with two processors, until a test says otherwise.
type fakeSystem struct {
	napper     napper
	clock      int64
	current    load
	threadID   int
	probes     int
	unserved   bool // no thread comes for a probe
	stretches  []time.Duration
	afterSleep func() error
}

func newFake() *fakeSystem {
	f := &fakeSystem{clock: int64(time.Second), current: load{processors: 2, running: 1}}
	f.napper.system, f.afterSleep = f, func() error { return nil }
	return f
}

func (f *fakeSystem) now() int64    { return f.clock }
func (f *fakeSystem) thread() int   { return f.threadID }
func (f *fakeSystem) probe()        { f.probes++ }
func (f *fakeSystem) remind(int64)  {}
func (f *fakeSystem) probing() bool { return f.unserved && f.probes > 0 }

func (f *fakeSystem) load() load {
	l := f.current
	if f.probing() {
		l.runnable++
	}
	return l
}

func (f *fakeSystem) sleep(d time.Duration) error {
	f.stretches = append(f.stretches, d)
	f.clock += int64(d)
	return f.afterSleep()
}

// wait lets d pass, and reports whether all of it was a nap.
func (f *fakeSystem) wait(d time.Duration) bool {
	end := f.clock + int64(d)
	napped := f.napper.until(f.clock, end)
	f.clock = max(f.clock, end)
	return napped
}

func TestNoNapUnlessAProcessorIsLeftAndNobodyWantsIt(t *testing.T) {
	for name, l := range map[string]load{
		"one processor":            {processors: 1, running: 1},
		"another goroutine runs":   {processors: 8, running: 2},
		"another goroutine queues": {processors: 8, running: 1, runnable: 1},
		"no metrics":               {},
	} {
		f := newFake()
		f.current = l
		if f.wait(200*us) || len(f.stretches) > 0 {
			t.Errorf("%s: it napped", name)
		}
	}
}

func TestLongNapGivesWayBetweenStretches(t *testing.T) {
	f := newFake()
	if !f.wait(Longest) || !slices.Equal(f.stretches, []time.Duration{longestStretch, longestStretch}) {
		t.Fatalf("alone, it slept for %v", f.stretches)
	}
	f.stretches = nil
	f.afterSleep = func() error { f.current.runnable = 1; return nil }
	if f.wait(Longest) || len(f.stretches) != 1 {
		t.Errorf("with a goroutine waiting, it slept for %v", f.stretches)
	}
}

func TestOneGoroutineNapsAtATime(t *testing.T) {
	f := newFake()
	f.afterSleep = func() error {
		f.afterSleep = func() error { return nil }
		if f.napper.until(f.clock, f.clock+1) {
			t.Error("a second nap began during the first")
		}
		return nil
	}
	if !f.wait(200 * us) {
		t.Error("the first nap was refused")
	}
}

func TestProbeIsSentWheneverThePollerMayBeUnwatched(t *testing.T) {
	f := newFake()
	for _, step := range []struct {
		name   string
		change func()
		probes int
	}{
		{"the first nap", func() {}, 1},
		{"nothing changed", func() {}, 0},
		{"on another thread", func() { f.threadID++ }, 1},
		{"a goroutine entered a system call", func() { f.current.inSyscall++ }, 1},
		{"nothing changed again", func() {}, 0},
		{"a while later", func() { f.clock += int64(probeInterval) }, 1},
	} {
		step.change()
		f.probes = 0
		if !f.wait(200*us) || f.probes != step.probes {
			t.Errorf("%s: %d probes, want %d", step.name, f.probes, step.probes)
		}
	}
}

func TestNapsAreRareWhileNoProcessorComesForTheProbe(t *testing.T) {
	f := newFake()
	f.unserved = true
	const waits = 5000
	for range waits {
		if !f.wait(200 * us) {
			f.probes = 0 // the caller parks, and its own processor runs the probe
		}
	}
	if len(f.stretches) > waits/25 {
		t.Errorf("%d naps in %d waits", len(f.stretches), waits)
	}
	f.unserved = false
	f.wait(maxPause)
	if !f.wait(200 * us) {
		t.Error("naps did not resume")
	}
}

func TestRefusedSystemCallLeavesTheWaitToTheCaller(t *testing.T) {
	f := newFake()
	f.afterSleep = func() error { return errors.ErrUnsupported }
	if f.wait(200 * us) {
		t.Error("the nap counts as done")
	}
}

func TestLongWaitsAndFakeTimeAreLeftToTheCaller(t *testing.T) {
	if left := For(Longest + 1); left != Longest+1 {
		t.Errorf("%v is left of %v", left, Longest+1)
	}
	synctest.Test(t, func(t *testing.T) {
		if left := For(200 * us); left != 200*us {
			t.Errorf("%v is left of 200µs in a bubble", left)
		}
	})
}
