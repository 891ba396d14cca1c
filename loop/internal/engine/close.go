package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// Context returns a context that ends when the engine is closed.
func (e *Engine) Context() context.Context { return e.ctx }

// Refusing reports whether Refuse has begun.
func (e *Engine) Refusing() bool { return e.refusing.Load() }

// Hold keeps Wait from returning until Release is called. It is for work that a client does
// outside a callback. Call it while Wait cannot have returned yet: before Refuse ends, from a
// running callback, or under another Hold.
func (e *Engine) Hold() { e.unfinished.Add(1) }

// Release undoes one Hold.
func (e *Engine) Release() {
	if e.unfinished.Add(-1) == 0 {
		e.finish()
	}
}

// Refuse closes the Inline, Worker and Job queues for good, and then calls closeClients. Only the
// first call does that, and the others wait for it.
func (e *Engine) Refuse(closeClients func()) {
	e.refuseOnce.Do(func() {
		e.refusing.Store(true)
		for _, q := range e.userQueues() {
			q.close(true)
		}
		closeClients()
		e.Release() // the Hold in New
	})
}

func (e *Engine) userQueues() [3]*Queue { return [...]*Queue{e.Inline, e.Worker, e.Job} }

// Wait returns nil once Refuse has ended, and every callback and Hold with it. If ctx ends first,
// the error wraps ctx's and says what is still running.
func (e *Engine) Wait(ctx context.Context) error {
	if err := await(ctx, e.finished); err != nil {
		queues := e.userQueues()
		return fmt.Errorf("still running: %s: %w", describeRunning(queues[:]...), err)
	}
	return nil
}

// Close closes the remaining queues and the poller, and ends the context. Call Refuse first.
func (e *Engine) Close() (err error) {
	e.closeOnce.Do(func() {
		e.System.close(false)
		e.Internal.close(false)
		err = e.alarm.close()
		e.cancel()
	})
	return err
}

// WaitForReactor follows Close. It returns when the reactor has ended its last pass, and with it
// any callback of the System or Internal queue, or when ctx ends.
func (e *Engine) WaitForReactor(ctx context.Context) {
	yieldsync.AwaitEither(e.alarm.ended, ctx.Done())
}

// await waits for done or ctx, and prefers done.
func await(ctx context.Context, done <-chan struct{}) error {
	yieldsync.AwaitEither(done, ctx.Done())
	select {
	case <-done:
		return nil
	default:
		return ctx.Err()
	}
}

// describeRunning names the first few callbacks that are running in the queues.
func describeRunning(queues ...*Queue) string {
	const mostNames = 8
	counts := make(map[string]int)
	for _, q := range queues {
		for i := range q.shards {
			q.shards[i].countRunning(counts)
		}
	}
	if len(counts) == 0 {
		return "a trigger, the observer, the logger or the panic handler"
	}
	names := slices.Sorted(maps.Keys(counts))
	if more := len(names) - mostNames; more > 0 {
		names = append(names[:mostNames], fmt.Sprintf("and %d more", more))
	}
	for i, name := range names {
		if counts[name] > 1 {
			names[i] = fmt.Sprintf("%s (%d times)", name, counts[name])
		}
	}
	return strings.Join(names, ", ")
}
