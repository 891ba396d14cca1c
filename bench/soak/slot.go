package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// stoppable is what a timer and an idle timeout have in common. The soak reaches both through
// interfaces so that tests can put faults in them.
type stoppable interface {
	Reset(d time.Duration) bool
	Stop() bool
	StopWait(ctx context.Context) (bool, error)
}

type timer interface {
	stoppable
	Init(l *loop.Loop, h loop.Handler, opts ...loop.TimerOption)
	ResetAt(when time.Time) bool
}

type idle interface {
	stoppable
	Init(l *loop.Loop, h loop.IdleHandler, opts ...loop.TimerOption)
	Touch()
}

// slot is a timer or an idle timeout, with its books.
type slot struct {
	books   ledger
	subject stoppable
	group   *group
	timeout time.Duration // of an idle timeout; zero for a timer
	index   int32
	inline  bool   // changes only in init
	dice    uint64 // the callback's random state: unguarded, so the race detector checks the hand-over
}

func (s *slot) check(v violation) {
	if v.fault != "" {
		s.group.soak.fail(fmt.Errorf("%s timer %d: %w", s.group.name, s.index, v))
	}
}

func (s *slot) init(inline bool) {
	var opts []loop.TimerOption
	s.inline = inline
	if inline {
		opts = []loop.TimerOption{loop.Inline()}
	}
	switch subject := s.subject.(type) {
	case timer:
		subject.Init(s.group.soak.loop, s, opts...)
	case idle:
		subject.Init(s.group.soak.loop, s, opts...)
	}
}

// idleSlack is the most that an idle timeout may add to a timer's lateness.
func (s *slot) idleSlack() time.Duration { return s.timeout / 16 }

// arm calls Reset or ResetAt, as the random bits decide.
func (s *slot) arm(bits uint64, byCallback bool) {
	soak := s.group.soak
	d := s.timeout
	if d == 0 {
		d = s.group.delay(bits >> 8)
	}
	c := call{now: soak.now(), arms: true, byCallback: byCallback, onlyIfUnarmed: s.group.leftToFire}
	c.deadline = c.now + d
	c.dueBy = c.deadline + s.idleSlack()
	if !s.books.begin(&c) {
		return
	}
	var replaced bool
	if s.timeout == 0 && bits%8 == 0 {
		replaced = s.subject.(timer).ResetAt(soak.began.Add(c.deadline))
	} else {
		replaced = s.subject.Reset(d)
	}
	s.check(s.books.end(&c, replaced))
}

func (s *slot) stop() {
	if c := (call{now: s.group.soak.now()}); s.books.begin(&c) {
		s.check(s.books.end(&c, s.subject.Stop()))
	}
}

// stopWait calls StopWait. If exclusive, no other driver can arm the timer until books.release.
func (s *slot) stopWait(exclusive bool) (done bool) {
	soak := s.group.soak
	c := call{now: soak.now(), exclusive: exclusive}
	if !s.books.begin(&c) {
		return false
	}
	stopped, err := s.subject.StopWait(soak.sound)
	s.check(s.books.end(&c, stopped))
	if err == nil && exclusive {
		s.check(s.books.stopped())
	}
	return soak.sound.Err() == nil
}

// reinit gives the timer to Init again, as a pool would, perhaps in the other lane.
func (s *slot) reinit(bits uint64) {
	if s.stopWait(true) {
		s.init(bits%4 == 0)
		s.books.release()
	}
}

func (s *slot) touch() {
	soak := s.group.soak
	t := touch{deadline: soak.now() + s.timeout}
	t.dueBy = t.deadline + s.idleSlack()
	if s.books.beginTouch(&t) {
		s.subject.(idle).Touch()
		s.check(s.books.endTouch(&t, soak.now()))
	}
}

func (s *slot) OnIdle(*loop.Idle) { s.OnTimer(nil) }

func (s *slot) OnTimer(*loop.Timer) {
	soak := s.group.soak
	s.check(s.books.enter(soak.now()))
	defer s.books.leave()

	dice := rand.NewPCG(s.dice, soak.seed)
	s.dice = dice.Uint64()
	if s.dice%4 == 0 && !soak.draining.Load() {
		s.arm(dice.Uint64(), true)
	}
	// Lingering after the arming lets the timer expire while its callback runs.
	switch roll := dice.Uint64() % 2048; {
	case s.inline:
	case roll == 0:
		time.Sleep(time.Duration(dice.Uint64() % uint64(5*time.Millisecond)))
	case roll < 8:
		runtime.Gosched()
	}
}
