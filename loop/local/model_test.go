package local_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/local"
)

// A simulation drives a queue, beside a map of deadlines that is searched in full.
type simulation struct {
	*testing.T
	rng        *rand.Rand
	now        time.Time
	queue      *local.Queue[int]
	timers     []local.Timer[int]
	deadlines  map[int]time.Time
	armedInDue map[int]bool
}

func TestQueueAgainstBruteForce(t *testing.T) {
	for name, start := range map[string]time.Time{
		"monotonic":     time.Now(),
		"wall":          time.Now().UTC(),
		"1970":          time.Unix(0, 0),
		"year 1":        time.Time{}.Add(1000 * time.Hour),
		"year 9999":     time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		"edge of range": time.Now().Round(0).Add(1<<63 - 1).Add(-time.Hour),
	} {
		for seed := range uint64(4) {
			t.Run(fmt.Sprintf("%s, seed %d", name, seed), func(t *testing.T) {
				s := simulation{
					T: t, rng: rand.New(rand.NewPCG(seed, 0)), now: start, queue: local.New[int](),
					timers: make([]local.Timer[int], 3<<(2*seed)), deadlines: map[int]time.Time{}, armedInDue: map[int]bool{},
				}
				for i := range s.timers {
					s.timers[i].Value = i
				}
				for range 3000 {
					if s.rng.IntN(len(s.timers)/4+2) == 0 {
						s.passTime()
						s.takeDue()
					} else {
						s.change()
					}
				}
				s.drainByNext()
			})
		}
	}
}

func (s *simulation) span() time.Duration { return time.Duration(s.rng.Int64N(1 << s.rng.IntN(42))) }

func (s *simulation) change() {
	i := s.rng.IntN(len(s.timers))
	old, want := s.deadlines[i]
	delete(s.deadlines, i)
	var got bool
	switch op := s.rng.IntN(12); op {
	case 0:
		got = s.queue.Stop(&s.timers[i])
	case 1:
		got = s.queue.ResetAt(&s.timers[i], time.Time{})
	default:
		when := s.now.Add(s.span())
		switch {
		case op == 2:
			when = s.now.Add(-s.span())
		case op == 3 && s.rng.IntN(5) == 0:
			when = when.AddDate(500, 0, 0)
		case op < 7 && want:
			when = old.Add(s.span())
		}
		if d := when.Sub(s.now); s.now.Add(d).Equal(when) && s.rng.IntN(2) == 0 {
			got = s.queue.ResetFrom(&s.timers[i], s.now, d)
		} else {
			got = s.queue.ResetAt(&s.timers[i], when)
		}
		s.deadlines[i], s.armedInDue[i] = when, true
	}
	if got != want {
		s.Fatalf("timer %d was pending: %t, want %t", i, got, want)
	}
	s.check()
}

func (s *simulation) passTime() {
	next, ok := s.queue.Next()
	switch choice := s.rng.IntN(10); {
	case choice == 0:
		s.now = s.now.Add(-s.span() / 100)
	case choice < 5 && ok && next.Sub(s.now).Abs() < time.Hour:
		s.now = next.Add(time.Duration(-s.rng.IntN(2)))
	default:
		s.now = s.now.Add(s.span())
	}
}

// earliestOwed returns the deadline that the iteration in progress must yield next.
func (s *simulation) earliestOwed() (earliest time.Time, ok bool) {
	for i, when := range s.deadlines {
		if !s.armedInDue[i] && !when.After(s.now) && (!ok || when.Before(earliest)) {
			earliest, ok = when, true
		}
	}
	return earliest, ok
}

func (s *simulation) takeDue() {
	clear(s.armedInDue)
	for timer := range s.queue.Due(s.now) {
		want, ok := s.earliestOwed()
		if got := s.deadlines[timer.Value]; !ok || !got.Equal(want) || s.armedInDue[timer.Value] {
			s.Fatalf("at %v: yielded timer %d, due %v; want one due %v", s.now, timer.Value, got, want)
		}
		delete(s.deadlines, timer.Value)
		s.check()
		for s.rng.IntN(2) == 0 {
			s.change()
		}
		if s.rng.IntN(20) == 0 {
			return
		}
	}
	if when, ok := s.earliestOwed(); ok {
		s.Fatalf("at %v: a timer due %v was not yielded", s.now, when)
	}
}

func (s *simulation) check() {
	next, ok := s.queue.Next()
	if s.queue.Len() != len(s.deadlines) || ok != (len(s.deadlines) > 0) {
		s.Fatalf("Len %d and Next %t with %d timers", s.queue.Len(), ok, len(s.deadlines))
	}
	for _, when := range s.deadlines {
		if next.After(when) {
			s.Fatalf("Next is %v, after a deadline of %v", next, when)
		}
	}
}

// drainByNext checks that Next alone leads to every deadline exactly, in few steps.
func (s *simulation) drainByNext() {
	for steps := 12 * len(s.timers); s.queue.Len() > 0; steps-- {
		if steps < 0 {
			s.Fatal("Next makes no progress")
		}
		now, _ := s.queue.Next()
		for timer := range s.queue.Due(now) {
			if when := s.deadlines[timer.Value]; !when.Equal(now) {
				s.Fatalf("a timer due %v was yielded at %v", when, now)
			}
			delete(s.deadlines, timer.Value)
		}
		s.check()
	}
}
