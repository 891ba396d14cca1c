package jobs

import (
	"context"
	"errors"
	"log/slog"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

// open returns a scheduler of four shards, on an engine of its own with no slack.
func open() *Scheduler {
	c := engine.DefaultConfig()
	c.Shards, c.KeepInBubble, c.Slack, c.Log = 4, true, 0, slog.New(slog.DiscardHandler)
	e := must(engine.New(c))
	s := New(e, Config{ErrClosed: errors.New("closed"), PanicError: func(p *engine.Panic) error { return p }})
	e.Start()
	return s
}

// shut closes s as a loop would, and waits for its runs.
func (s *Scheduler) shut() {
	s.engine.Refuse(s.Close)
	check(s.engine.Close())
	s.CancelRuns()
	check(s.engine.Wait(context.Background()))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func nothing(context.Context) error { return nil }

func plain() *Options { return new(Options) }

// pass lets d of fake time go by, and everything due by then happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
