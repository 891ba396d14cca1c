package workload

import (
	"sync"
	"time"
)

// Unordered is about the least that start + stop can cost: a clock reading, a lock for each, and a slot
// that keeps a timer of 48 bytes reachable. It keeps no order, and never fires.
func Unordered() (Timers, error) {
	set := &unorderedSet{base: time.Now()}
	return Timers{bank: func(n int, fire func()) bank {
		return &unorderedBank{set, make([]*unorderedTimer, n), fire}
	}}, nil
}

// UnorderedEmbedded is [Unordered] with a timer by value in each slot.
func UnorderedEmbedded() (Timers, error) {
	set := &unorderedSet{base: time.Now()}
	return Timers{bank: func(n int, fire func()) bank {
		b := &unorderedEmbeddedBank{make([]unorderedTimer, n)}
		for i := range b.timers {
			b.timers[i] = unorderedTimer{set: set, fire: fire}
		}
		return b
	}}, nil
}

type unorderedSet struct {
	base    time.Time
	mu      sync.Mutex
	pending []*unorderedTimer
	free    []int32
}

type unorderedTimer struct {
	set      *unorderedSet
	fire     func()
	deadline time.Duration // zero when stopped
	slot     int32
	_        [20]byte
}

func (t *unorderedTimer) reset(d time.Duration) (wasPending bool) {
	s := t.set
	deadline := time.Since(s.base) + d
	s.mu.Lock()
	switch last := len(s.free) - 1; {
	case t.deadline != 0:
		wasPending = true
	case last >= 0:
		t.slot, s.free = s.free[last], s.free[:last]
		s.pending[t.slot] = t
	default:
		t.slot, s.pending = int32(len(s.pending)), append(s.pending, t)
	}
	t.deadline = deadline
	s.mu.Unlock()
	return wasPending
}

func (t *unorderedTimer) stop() (wasPending bool) {
	s := t.set
	s.mu.Lock()
	wasPending = t.deadline != 0
	if wasPending {
		t.deadline, s.pending[t.slot], s.free = 0, nil, append(s.free, t.slot)
	}
	s.mu.Unlock()
	return wasPending
}

type unorderedBank struct {
	set    *unorderedSet
	timers []*unorderedTimer
	fire   func()
}

func (b *unorderedBank) start(i int, d time.Duration) {
	t := &unorderedTimer{set: b.set, fire: b.fire}
	t.reset(d)
	b.timers[i] = t
}
func (b *unorderedBank) reset(i int, d time.Duration) bool { return b.timers[i].reset(d) }
func (b *unorderedBank) stop(i int) bool                   { return b.timers[i].stop() }

type unorderedEmbeddedBank struct{ timers []unorderedTimer }

func (b *unorderedEmbeddedBank) start(i int, d time.Duration)      { b.timers[i].reset(d) }
func (b *unorderedEmbeddedBank) reset(i int, d time.Duration) bool { return b.timers[i].reset(d) }
func (b *unorderedEmbeddedBank) stop(i int) bool                   { return b.timers[i].stop() }
