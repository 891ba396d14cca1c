package loop

import (
	"context"
	"errors"
	"fmt"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/idle"
	"github.com/tickloop/tickloop/loop/internal/idleconn"
	"github.com/tickloop/tickloop/loop/internal/jobs"
)

// ErrClosed is returned by calls on a loop that has been closed or is shutting down.
var ErrClosed = errors.New("loop: closed")

// Loop runs timers and jobs. Its methods are safe from any goroutine.
type Loop struct {
	engine    *engine.Engine
	idleClock *idle.Clock
	conns     *idleconn.Group
	jobs      *jobs.Scheduler
	isDefault bool
	naps      bool // a short Sleep may bypass the engine

	// Each of these types embeds an engine timer. Its kind tells the engine how to fire it.
	timers   engine.Kind[Timer]
	sleepers engine.Kind[sleeper]
	senders  engine.Kind[sender]
	idles    idle.Kind[Idle]
}

func init() {
	engine.Of = func(l engine.Loop) *engine.Engine { return l.(*Loop).engine }
}

// New returns a running loop. Close it to release its goroutine and descriptors.
func New(opts ...Option) (*Loop, error) {
	c, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	e, err := engine.New(c.Config)
	if err != nil {
		return nil, fmt.Errorf("loop: %w", err)
	}
	l := &Loop{engine: e, idleClock: idle.NewClock(e), isDefault: c.Resident}
	l.naps = e.Backend() == engine.Epoll && c.Spin == 0
	l.timers = engine.NewKind(e, engine.Behavior[Timer]{Fire: (*Timer).fire, Name: (*Timer).name})
	l.sleepers = engine.NewKind(e, engine.Behavior[sleeper]{Fire: (*sleeper).wake, Discard: (*sleeper).discard})
	l.senders = engine.NewKind(e, engine.Behavior[sender]{Fire: (*sender).send})
	l.idles = idle.NewKind(l.idleClock, (*Idle).core, (*Idle).fire, (*Idle).name)
	l.conns = idleconn.NewGroup(e, l.idleClock, func(f func()) { l.AfterFunc(0, f) })
	l.jobs = newScheduler(e, &c)
	e.OnFailure(func() { _ = l.Close() }) // the failure that matters has been logged
	e.Start()
	return l, nil
}

// Backend returns the backend in use, never [Auto].
func (l *Loop) Backend() Backend { return Backend(l.engine.Backend()) }

// Done returns a channel that is closed when the loop is.
func (l *Loop) Done() <-chan struct{} { return l.engine.Context().Done() }

// Close disarms every timer, ends every job and cancels the contexts of those running. It may be
// called from a callback, and later calls return nil. It does not wait for callbacks that have
// been started, even one whose first statement has yet to run; Shutdown does.
func (l *Loop) Close() error {
	if l.isDefault {
		return errDefaultLoop
	}
	l.engine.Refuse(l.jobs.Close)
	defer l.jobs.CancelRuns()
	return l.engine.Close()
}

// Shutdown starts no more callbacks, waits for those running, and closes the loop. Meanwhile
// they keep their contexts, sleeps, channel timers and tickers. But a [Timer] or an [Idle] no
// longer fires, so work that waits for one waits until ctx ends.
//
// If ctx ends first, Shutdown closes the loop and returns an error that wraps ctx's and names what
// is still running. Called from a callback it waits for itself, and so until ctx ends.
func (l *Loop) Shutdown(ctx context.Context) error {
	if l.isDefault {
		return errDefaultLoop
	}
	l.engine.Refuse(l.jobs.Close)
	l.engine.BeginShutdown()
	waitErr := l.engine.Wait(ctx)
	closeErr := l.Close()
	if waitErr != nil {
		return fmt.Errorf("loop: Shutdown gave up, %w", waitErr)
	}
	l.engine.WaitForReactor(ctx) // the user's callbacks have all returned, so it is no error if ctx ends here
	return closeErr
}
