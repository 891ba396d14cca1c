package loop

import (
	"context"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/nap"
)

// Sleep waits for d. It returns early with ctx's error when ctx ends, or with [ErrClosed] when
// the loop closes. It needs no worker, so it is safe in any callback but an inline one.
//
// On [Epoll], in a process that is otherwise idle, a sleep of up to 700 µs is spent in the kernel
// without the loop's help, which takes far less CPU. Such a sleep is not counted in [Stats], and
// reports the end of ctx or of the loop only when it is over.
func (l *Loop) Sleep(ctx context.Context, d time.Duration) error {
	if err := l.interruption(ctx); err != nil || d <= 0 {
		return err
	}
	if l.naps {
		d = nap.For(d)
		if d <= 0 {
			return l.interruption(ctx)
		}
	}
	s := &sleeper{woken: make(chan struct{})}
	l.sleepers.Bind(s, l.engine.System)
	if !s.start(d) {
		<-l.Done()
		return ErrClosed
	}
	// Selecting on l.Done would have every sleep of the loop lock that one channel.
	select {
	case <-s.woken:
		if !s.discarded {
			return nil
		}
		<-l.Done()
	case <-ctx.Done():
		s.timer.Stop()
	}
	return l.interruption(ctx)
}

// interruption puts the loop first: a job's context ends with it, and ErrClosed says why.
func (l *Loop) interruption(ctx context.Context) error {
	if l.engine.Context().Err() != nil {
		return ErrClosed
	}
	return ctx.Err()
}

type sleeper struct {
	timer     engine.Timer // must stay first
	woken     chan struct{}
	discarded bool // the loop is closing; set before woken is closed
}

// start reports false if the loop is closing.
func (s *sleeper) start(d time.Duration) bool {
	now := s.timer.Now()
	when := engine.After(now, d)
	locked := s.timer.Lock()
	open := !locked.Closed()
	locked.ArmAndUnlock(when, now)
	return open
}

func (s *sleeper) wake() { close(s.woken) }

func (s *sleeper) discard() {
	s.discarded = true
	close(s.woken)
}
