package engine

import (
	"context"
	"sync/atomic"

	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// Loop is a *loop.Loop, which this package cannot name.
type Loop interface{ Done() <-chan struct{} }

// Of returns a loop's engine. Package loop sets it, so that the public packages built on a Loop can
// reach the engine without an exported method.
var Of func(Loop) *Engine

// shutdownState lets a callback that is running share its remaining work during Shutdown.
type shutdownState struct {
	ctx        context.Context
	begin      context.CancelFunc
	assistants atomic.Int64
}

// BeginShutdown follows Refuse when the caller is going to Wait. Close does not call it.
func (e *Engine) BeginShutdown() { e.shutdown.begin() }

// ShuttingDown returns a context that ends at BeginShutdown.
func (e *Engine) ShuttingDown() context.Context { return e.shutdown.ctx }

// Assist calls f on a new goroutine, which counts as a worker: Wait waits for it, and its panic is
// reported. At the worker limit Assist does nothing, and reports false. Call it after Refuse, while
// a callback is running or under a Hold.
func (e *Engine) Assist(f func()) bool {
	if e.shutdown.assistants.Add(1)+int64(e.pool.Workers()) > int64(e.config.Workers) {
		e.shutdown.assistants.Add(-1)
		return false
	}
	e.goAssist(f)
	return true
}

// HandOver is Assist for a caller that is about to end. f takes its place, even at the worker limit.
func (e *Engine) HandOver(f func()) {
	e.shutdown.assistants.Add(1)
	e.goAssist(f)
}

// goAssist starts an assistant that has been counted.
func (e *Engine) goAssist(f func()) {
	e.Hold()
	yieldsync.Go(func() {
		defer e.Release()
		defer e.shutdown.assistants.Add(-1)
		returned := false
		defer func() {
			if !returned {
				e.ReportPanic(e.Recovered(recover()))
			}
		}()
		f()
		returned = true
	})
}
