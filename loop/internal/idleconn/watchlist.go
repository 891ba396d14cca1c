package idleconn

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

// watchList holds a group's unwrapped connections, so as to find those that the server has closed.
// Nothing reports such a close, and at 50,000 a second they cannot be kept until their timeouts.
//
// It finds them by examining entries at random: a few for each new connection, which keeps up with
// any rate, and more in a periodic sweep, which clears up after a peak.
type watchList struct {
	sweeper engine.Timer // must stay first

	mu      sync.Mutex
	entries []*unwrapped
}

const (
	samplePerAdd   = 4 // keeps the closed connections at about a quarter of the list
	samplePerSweep = 128
	sweepPeriod    = time.Second
)

// init is called before e starts.
func (l *watchList) init(e *engine.Engine) {
	sweep := func(l *watchList) { go l.sweep() } // a long sweep must not hold up the reactor
	engine.NewKind(e, engine.Behavior[watchList]{Fire: sweep}).Bind(l, e.Internal)
}

// add starts the timeout of u.
func (l *watchList) add(u *unwrapped) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.entries) == 0 {
		l.sweeper.Reset(sweepPeriod)
	}
	l.dropClosed(samplePerAdd)
	u.index = len(l.entries)
	l.entries = append(l.entries, u)
	u.idle.Reset(u.timeout)
}

// sweep goes on for as long as it finds many closed connections. It releases the lock between
// samples, so that Accept does not wait for all of them.
func (l *watchList) sweep() {
	for more := true; more; {
		l.mu.Lock()
		more = l.dropClosed(samplePerSweep) > samplePerSweep/8
		if !more && len(l.entries) > 0 {
			l.sweeper.Reset(sweepPeriod)
		}
		l.mu.Unlock()
	}
}

// dropClosed examines up to sample entries, and returns how many it dropped. The caller holds mu.
func (l *watchList) dropClosed(sample int) (dropped int) {
	for range min(sample, len(l.entries)) {
		u := l.entries[rand.IntN(len(l.entries))]
		if !u.socket.Open() {
			u.idle.Stop() // if a check under way arms it again, the next one finds it closed
			l.removeLocked(u)
			dropped++
		}
	}
	return dropped
}

func (l *watchList) remove(u *unwrapped) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if u.index >= 0 {
		l.removeLocked(u)
	}
}

func (l *watchList) removeLocked(u *unwrapped) {
	last := len(l.entries) - 1
	l.entries[u.index] = l.entries[last]
	l.entries[u.index].index = u.index
	l.entries[last] = nil
	l.entries = l.entries[:last]
	u.index = -1
	if len(l.entries) < cap(l.entries)/4 {
		l.entries = slices.Clone(l.entries) // gives back the memory of a peak
	}
}
