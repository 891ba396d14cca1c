package jobs

import (
	"context"
	"errors"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// runContext is the context of one call. It passes what it does not know on to a standard context,
// which is twice its size and so is made only when the function asks.
type runContext struct {
	standard atomic.Pointer[cancelable]
	info     jobstate.Info
}

type cancelable struct {
	context.Context
	cancel context.CancelFunc
}

func newCancelable(parent context.Context) *cancelable {
	ctx, cancel := context.WithCancel(parent)
	return &cancelable{ctx, cancel}
}

// alreadyCanceled stands in for a context that was canceled before anything asked for it.
var alreadyCanceled = func() *cancelable {
	c := newCancelable(context.Background())
	c.cancel()
	return c
}()

// newRunContext starts the Timeout, and gives the context of a named job its pprof label.
func newRunContext(info jobstate.Info, name string, timeout time.Duration) *runContext {
	c, parent := &runContext{info: info}, context.Background()
	if name != "" {
		parent = pprof.WithLabels(parent, pprof.Labels("job", name))
	}
	if timeout > 0 {
		ctx, cancel := context.WithTimeout(parent, timeout)
		c.standard.Store(&cancelable{ctx, cancel})
	} else if name != "" {
		c.standard.Store(newCancelable(parent))
	}
	return c
}

func (c *runContext) cancel() {
	if !c.standard.CompareAndSwap(nil, alreadyCanceled) {
		c.standard.Load().cancel()
	}
}

func (c *runContext) get() context.Context {
	if c.standard.Load() == nil {
		c.standard.CompareAndSwap(nil, newCancelable(context.Background()))
	}
	return c.standard.Load().Context
}

func (c *runContext) Deadline() (time.Time, bool) { return c.get().Deadline() }
func (c *runContext) Done() <-chan struct{}       { return c.get().Done() }
func (c *runContext) String() string              { return "the context of a job's run" }

func (c *runContext) Err() error {
	if standard := c.standard.Load(); standard != nil {
		return standard.Err()
	}
	return nil
}

func (c *runContext) Value(key any) any {
	if key == (jobstate.InfoKey{}) {
		return &c.info
	}
	return c.get().Value(key)
}

func (c *runContext) timedOut() bool { return errors.Is(c.Err(), context.DeadlineExceeded) }
