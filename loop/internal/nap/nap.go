// Package nap makes a short wait cheap in a process that has nothing else to do.
//
// When a goroutine parks and wakes, the runtime also wakes other threads: one to look for more
// work, and its monitor. Those cost several times as much as the wait itself. A nap is a sleep in
// the kernel that the scheduler is not told about, so the goroutine keeps its processor and no
// other thread wakes.
//
// That is harmless only while nobody else wants the processor, and while another thread watches
// the process's sockets and timers. A napper checks the first before every stretch of sleep, and
// arranges the second. The signal with which the runtime stops a goroutine, as for a collection,
// ends a stretch at once.
//
// Naps need Linux, more than one processor, and the scheduler metrics of Go 1.26.
package nap

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

const (
	// Longest is the longest wait that is cheaper as a nap.
	Longest = 700 * time.Microsecond
	// longestStretch bounds how long a goroutine that becomes runnable may be kept waiting.
	longestStretch = Longest / 2

	// A probe is sent this often, and should have been run by another thread within probeGrace.
	probeInterval = 2 * time.Millisecond
	probeGrace    = 300 * time.Microsecond

	// After other goroutines were found at work, nobody naps for a time that doubles between these.
	minPause = 250 * time.Microsecond
	maxPause = 16 * time.Millisecond
)

var process = napper{system: new(realSystem)}

// For spends as much of d in a nap as it safely can, and returns the rest. That is zero or less if
// d has passed. Otherwise the caller parks for it in the usual way.
func For(d time.Duration) (left time.Duration) {
	if !supported || d <= 0 || d > Longest {
		return d
	}
	now, isReal := gotime.ReadReal()
	if !isReal {
		return d
	}
	process.until(int64(now), int64(now)+int64(d))
	return d - time.Duration(gotime.Read()-now)
}

// Until is For for a caller that has just read the real clock. It reports whether end has come.
func Until(now, end gotime.Reading) bool {
	return supported && time.Duration(end-now) <= Longest && process.until(int64(now), int64(end))
}

// system is what a napper needs from the runtime and the kernel.
type system interface {
	now() int64
	load() load
	thread() int
	// sleep blocks the thread for d, or until a signal comes. It keeps the processor.
	sleep(d time.Duration) error
	// probe starts a goroutine that does nothing, for another thread to run.
	probe()
	// probing reports whether the last probe has yet to run.
	probing() bool
	// remind is a cheaper probe, which does not always work: see reminder.
	remind(now int64)
}

// A napper lets one goroutine nap at a time.
type napper struct {
	pausedUntil atomic.Int64

	mu     sync.Mutex // held for the length of a nap; guards the rest
	system system
	pause  time.Duration

	// What held when the last probe was sent. probedAt is zero if a pause has come since.
	probedAt  int64
	thread    int
	inSyscall uint64
}

func (n *napper) until(now, end int64) bool {
	if now < n.pausedUntil.Load() || !n.mu.TryLock() {
		return false
	}
	defer n.mu.Unlock()
	for ; now < end; now = n.system.now() {
		load := n.system.load()
		if !n.isAlone(load, now) {
			n.startPause(now)
			return false
		}
		n.keepWatched(load, now)
		if err := n.system.sleep(min(time.Duration(end-n.system.now()), longestStretch)); err != nil {
			n.startPause(now)
			return false
		}
	}
	return true
}

// isAlone reports whether the caller is the only goroutine that wants a processor, and leaves one
// for others. A recent probe does not count, nor does the thread that comes for it.
func (n *napper) isAlone(l load, now int64) bool {
	mayRun, mayWait := uint64(1), uint64(0)
	if n.probedAt != 0 && time.Duration(now-n.probedAt) < probeGrace {
		mayRun++
		if n.system.probing() {
			mayWait++
		}
	}
	return l.processors > 1 && l.running <= mayRun && l.runnable <= mayWait
}

func (n *napper) startPause(now int64) {
	n.pause = min(max(2*n.pause, minPause), maxPause)
	n.pausedUntil.Store(now + int64(n.pause))
	n.probedAt = 0
}

// keepWatched makes sure that another thread waits in Go's poller, for sockets and timers.
//
// The runtime sends a thread there only when that thread runs out of work. So there is none if the
// caller's own thread has just come from there, or if the one that was there has since run a
// goroutine that is now in a system call. A probe cures both: the thread that runs it has no other
// work. If no processor is free, the probe stays runnable, and isAlone ends the naps.
//
// A thread also leaves the poller for good when it wakes a goroutine that is locked to another
// thread. Nothing shows that this has happened, so every stretch without a probe has a reminder.
func (n *napper) keepWatched(l load, now int64) {
	if n.probedAt != 0 && n.thread == n.system.thread() && n.inSyscall == l.inSyscall {
		if time.Duration(now-n.probedAt) < probeInterval {
			n.system.remind(now)
			return
		}
		n.pause = 0 // naps have gone on undisturbed
	}
	n.system.probe()
	n.probedAt, n.thread, n.inSyscall = now, n.system.thread(), l.inSyscall
}

type realSystem struct {
	gauge
	reminder
	probes atomic.Int32
}

func (*realSystem) now() int64      { return int64(gotime.Read()) }
func (s *realSystem) probing() bool { return s.probes.Load() > 0 }

func (s *realSystem) probe() {
	// A goroutine that has not yielded for 10 ms is preempted by a signal, which costs more.
	runtime.Gosched()
	s.probes.Add(1)
	go s.probes.Add(-1)
}
