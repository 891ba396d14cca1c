// This file takes the place of kcp-go's scheduler, which updates every session at intervals.
package kcp

import (
	"sync"
	"time"

	"github.com/tickloop/tickloop/loop/local"
)

// slack is the window within which kcp-go's own scheduler lets tasks share a wake-up.
const slack = 5 * time.Millisecond

// SystemTimedSched is shared by all sessions.
var SystemTimedSched = newTimedSched()

// TimedSched runs functions at given times, on one goroutine that owns a local.Queue.
type TimedSched struct {
	wake chan struct{}

	mu     sync.Mutex
	inbox  []task
	asleep bool
}

type task struct {
	run func()
	at  time.Time
}

func newTimedSched() *TimedSched {
	s := &TimedSched{wake: make(chan struct{}, 1)}
	go s.serve()
	return s
}

// Put has run called at a time. Any goroutine may call it.
func (s *TimedSched) Put(run func(), at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inbox = append(s.inbox, task{run, at})
	if s.asleep {
		s.asleep = false
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

func (s *TimedSched) serve() {
	q := local.New[func()]()
	q.SetSlack(slack)
	var spare []*local.Timer[func()]
	for {
		s.mu.Lock()
		for _, task := range s.inbox {
			if len(spare) == 0 {
				spare = append(spare, new(local.Timer[func()]))
			}
			t := spare[len(spare)-1]
			spare = spare[:len(spare)-1]
			t.Value = task.run
			q.ResetAt(t, task.at)
		}
		clear(s.inbox)
		s.inbox, s.asleep = s.inbox[:0], true
		s.mu.Unlock()

		select {
		case <-q.C():
		case <-s.wake:
		}
		s.mu.Lock()
		s.asleep = false
		s.mu.Unlock()
		for t := range q.Due(time.Now()) {
			t.Value()
			t.Value = nil
			spare = append(spare, t)
		}
	}
}
