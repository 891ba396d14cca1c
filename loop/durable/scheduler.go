package durable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
	"github.com/tickloop/tickloop/loop/internal/engine"
)

// Scheduler is one replica: it runs the stored jobs whose handlers it has. Its methods are safe
// from any goroutine and from a handler, and act on the jobs of all replicas.
type Scheduler struct {
	replica *replica
	done    chan struct{}
	err     error // set before done is closed
}

// Open creates or upgrades the tables if need be, and starts to run the jobs that are due. A
// replica with no handlers only stores, inspects and controls jobs. The context is for this call alone.
//
// Call [Scheduler.Shutdown] before closing the loop or the database.
func Open(ctx context.Context, l *loop.Loop, s Store, handlers map[string]Handler, opts ...Option) (_ *Scheduler, err error) {
	defer explain("Open", &err)
	c, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	if l == nil || s == nil {
		return nil, errors.New("nil Loop or Store")
	}
	if err := checkHandlers(handlers, c); err != nil {
		return nil, err
	}
	if isClosing(l) {
		return nil, loop.ErrClosed
	}
	db := &database{config: c, observer: newObserver(c.observe, c.log)}
	p := newReplica(l, db, handlers)
	kind, pool := s.source()
	db.DB, err = sqldb.Open(ctx, sqldb.Config{Kind: kind, Pool: pool, Prefix: c.prefix, Lease: c.lease, RenewLeases: p.renewWithin})
	if err != nil {
		return nil, err
	}
	db.sql = newStatements(db.DB)
	err = db.prepareSchema(ctx)
	if err == nil {
		// A name that the database's encoding lacks would make every poll fail.
		err = db.transact(ctx, sqldb.Callers, sqldb.Read, func(t *tx) error {
			_, err := t.byName(t.sql.read, slices.Collect(maps.Keys(handlers))...)
			return err
		})
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	scheduler := &Scheduler{replica: p, done: make(chan struct{})}
	go scheduler.serve()
	return scheduler, nil
}

func checkHandlers(handlers map[string]Handler, c config) error {
	for name, h := range handlers {
		if err := checkName("name of a handler", name); err != nil {
			return err
		}
		if h == nil {
			return fmt.Errorf("handler %q is nil", name)
		}
	}
	for name := range c.handlerLimits {
		if handlers[name] == nil && len(handlers) > 0 {
			return fmt.Errorf("WithHandlerLimit(%q): there is no such handler", name)
		}
	}
	return nil
}

// serve runs the replica's goroutines, and ends them in the order in which a run passes through them.
func (s *Scheduler) serve() {
	p := s.replica
	defer close(s.done)
	defer p.db.Close()
	defer p.cutOff(loop.ErrClosed)
	// The claimer stops as soon as the loop begins to shut down, and the runs that have not started are given back.
	stopWatching := context.AfterFunc(engine.Of(p.loop).ShuttingDown(), p.claimer.send)
	defer stopWatching()
	go func() {
		select {
		case <-p.loop.Done():
			p.cutOff(loop.ErrClosed)
		case <-p.ctx.Done():
		}
		p.claimer.send()
		p.renewer.send()
		p.recorder.send()
	}()

	renewer, recorder := &renewer{replica: p}, &recorder{replica: p}
	var renewing, recording sync.WaitGroup
	renewing.Go(func() { p.serve(renewer, p.renewer) })
	recording.Go(func() { p.serve(recorder, p.recorder) })
	p.serve(newClaimer(p), p.claimer)

	p.stopping.Store(true)
	for _, r := range p.held.all() {
		r.withdraw()
	}
	recorder.claimsEnded.Store(true)
	p.recorder.send()
	recording.Wait()
	s.err = recorder.err

	renewer.quit.Store(true)
	p.renewer.send()
	renewing.Wait()
	p.db.observer.wait(p.ctx)
}

// handOverTime is how long Shutdown waits for the runs that it has cut off.
const handOverTime = 500 * time.Millisecond

// Shutdown starts no more runs, waits for those that are running, and records how they ended. It
// returns an error if the database was away for so long that some could not be recorded.
//
// If ctx ends first, Shutdown cancels the runs' contexts, waits up to half a second more, and
// returns ctx's error. Each run whose handler has returned by then is handed over: any replica
// may run it again at once, and it spends no attempt. One whose handler ignores its context is
// taken over when its lease ends.
//
// Called from a handler or the observer, Shutdown waits for itself, and so until ctx ends. Afterwards
// other methods return [loop.ErrClosed]. The loop and the database stay open.
func (s *Scheduler) Shutdown(ctx context.Context) error {
	s.replica.stopping.Store(true)
	s.replica.claimer.send()
	select {
	case <-s.done:
	case <-ctx.Done():
	}
	select {
	case <-s.done:
		return s.err
	default:
	}
	s.replica.cutOff(loop.ErrClosed)
	select {
	case <-s.done:
	case <-time.After(handOverTime):
	}
	return ctx.Err()
}

// call runs the transaction of one of the Scheduler's methods.
func (s *Scheduler) call(ctx context.Context, mode sqldb.Mode, f func(*tx) error) error {
	if s.replica.ctx.Err() != nil {
		return loop.ErrClosed
	}
	return s.replica.db.transact(ctx, sqldb.Callers, mode, f)
}

// within is call, in the caller's transaction. Nothing tells whether that commits, so no event is reported.
func (s *Scheduler) within(ctx context.Context, callers *sql.Tx, f func(*tx) error) error {
	if s.replica.ctx.Err() != nil {
		return loop.ErrClosed
	}
	return s.replica.db.Within(ctx, callers, func(joined *sqldb.Tx) error {
		t := s.replica.db.wrap(joined)
		t.joined = true
		err := f(t)
		if err == nil {
			t.logNotes()
		}
		return err
	})
}

// explain names the method in its error.
func explain(method string, err *error) {
	if *err != nil {
		*err = fmt.Errorf("durable: %s: %w", method, *err)
	}
}
