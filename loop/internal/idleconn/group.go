package idleconn

import (
	"sync/atomic"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/idle"
)

// Group is what the connections of one loop share.
type Group struct {
	wrapped     idle.Kind[Conn]
	unwrapped   idle.Kind[unwrapped]
	watched     watchList
	engine      *engine.Engine
	runOnWorker func(func())
	closes      atomic.Uint64
}

// NewGroup is called before e starts. runOnWorker must not wait for the function that it is given.
func NewGroup(e *engine.Engine, clock *idle.Clock, runOnWorker func(func())) *Group {
	// Each check gets a goroutine: closing a connection can block, and the reactor must not.
	g := &Group{
		wrapped: idle.NewKind(clock,
			func(c *Conn) *idle.Timeout { return &c.idle },
			func(c *Conn) { go c.closeIfIdle() },
			func(*Conn) string { return "loop.Conn" }),
		unwrapped: idle.NewKind(clock,
			func(u *unwrapped) *idle.Timeout { return &u.idle },
			func(u *unwrapped) { go u.closeIfIdle() },
			func(*unwrapped) string { return "loop.Unwrapped" }),
		engine:      e,
		runOnWorker: runOnWorker,
	}
	g.watched.init(e)
	return g
}

// Closes returns how many connections the timeout has closed.
func (g *Group) Closes() uint64 { return g.closes.Load() }

func (g *Group) loopClosed() bool { return g.engine.Context().Err() != nil }
