package durable

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// dispatcher is the one goroutine that claims runs, renews their leases and records their ends.
// It does each for a batch in one transaction, and never waits for a row's lock.
type dispatcher struct {
	config
	loop     *loop.Loop
	db       *database
	handlers map[string]Handler

	ctx      context.Context // of every run; ends on abort, and when the dispatcher does
	abort    context.CancelCauseFunc
	stopping atomic.Bool
	rescan   atomic.Bool // look again at the rows that were passed over
	notified chan struct{}
	done     chan struct{}
	err      error // set before done is closed

	mu       sync.Mutex
	returned []*run // ended since the goroutine last looked

	// The rest belongs to the goroutine.
	held        map[string]*run // by job, from the claim until the end is recorded
	ended       []*run          // of those, the ones to record
	endedLocked int             // of those, how many had their rows locked at the last try
	claimRows   int             // the most that the next claim takes
	renewAt     time.Time
	survey
}

func startDispatcher(c config, l *loop.Loop, db *database, handlers map[string]Handler) *dispatcher {
	d := &dispatcher{
		config: c, loop: l, db: db, handlers: handlers,
		notified: make(chan struct{}, 1), done: make(chan struct{}),
		held: map[string]*run{}, claimRows: batchRows, survey: newSurvey(handlers),
	}
	d.ctx, d.abort = context.WithCancelCause(context.Background())
	go d.dispatch()
	go func() {
		select {
		case <-l.Done():
			d.abort(loop.ErrClosed)
		case <-d.ctx.Done():
		}
		d.notify()
	}()
	return d
}

func (d *dispatcher) notify() {
	select {
	case d.notified <- struct{}{}:
	default:
	}
}

// startsCallbacks is false for a loop that is closed or shutting down.
func startsCallbacks(l *loop.Loop) bool { return l.AfterFunc(time.Hour, func() {}).Stop() }

func (d *dispatcher) dispatch() {
	defer close(d.done)
	defer d.abort(loop.ErrClosed)
	timer := d.loop.NewTimer(d.poll)
	defer timer.Stop()
	var backoff time.Duration // not zero while the database is failing
	for {
		aborted := d.ctx.Err() != nil
		stopping := aborted || d.stopping.Load() || !startsCallbacks(d.loop)
		if stopping {
			d.withdrawUnstarted()
		}
		wait, err := d.step(stopping)
		if stopping && d.mayExit(aborted, err) {
			return
		}
		switch {
		case err != nil:
			if backoff == 0 {
				d.log.Error("tickloop: the job database failed; no run starts until it is back", slog.Any("error", err))
			}
			backoff = min(max(2*backoff, 10*time.Millisecond), d.poll, d.lease/10)
			wait = backoff
		case backoff > 0:
			d.log.Info("tickloop: the job database is back")
			backoff = 0
		}
		if wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-d.notified:
			}
		}
	}
}

// step does one round of work, and returns how long until the next.
func (d *dispatcher) step(stopping bool) (wait time.Duration, err error) {
	behind := false // more is due than one claim could take
	err = d.recordEnded(func() error {
		if err := d.renewLeases(); err != nil || stopping {
			return err
		}
		full, err := d.claimDue()
		if full && err == nil {
			err = d.look()
			behind = d.untilDue() <= 0
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	wait = d.poll
	if !stopping {
		// Before it waits for a due time, it must see what has just been recorded.
		if !behind {
			if err := d.look(); err != nil {
				return 0, err
			}
		}
		if len(d.held) < d.concurrency {
			wait = min(wait, d.untilDue())
		}
	}
	if len(d.held) > 0 {
		wait = min(wait, d.renewAt.Sub(localNow()))
	}
	switch {
	case len(d.ended) > d.endedLocked:
		wait = 0
	case len(d.ended) > 0:
		wait = min(wait, lockedRowWait)
	}
	return wait, nil
}

// lockedRowWait is how soon a row that another transaction has locked is tried again.
const lockedRowWait = 20 * time.Millisecond

// mayExit reports whether a stopping dispatcher has nothing more to wait for. After an abort it
// lingers only to end the leases of handlers that return, so that others need not wait them out.
func (d *dispatcher) mayExit(aborted bool, failure error) bool {
	live := 0
	for _, r := range d.held {
		if !r.lapsed() {
			live++
		}
	}
	switch {
	case aborted:
		if len(d.held) > 0 {
			d.err = fmt.Errorf("durable: Shutdown: runs were cut off: %w", loop.ErrClosed)
		}
		return live == 0 || failure != nil
	case failure != nil && live == 0 && len(d.ended) == len(d.held) && len(d.held) > 0:
		d.err = fmt.Errorf("durable: Shutdown: the ends of %d runs were not recorded: %w", len(d.ended), failure)
		return true
	}
	return len(d.held) == 0
}

func (d *dispatcher) withdrawUnstarted() {
	for _, r := range d.held {
		r.withdraw()
	}
}

// transact gives up on a connection that hangs.
func (d *dispatcher) transact(begin string, f func(*tx) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), max(d.lease/3, 5*time.Second))
	defer cancel()
	return d.db.transact(ctx, d.db.dispatcher, begin, f)
}
