package durable

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/tickloop/tickloop/loop"
)

// Scheduler is one replica: it runs the stored jobs whose handlers it has. Its methods are safe
// from any goroutine and from a handler, and act on the jobs of all replicas.
type Scheduler struct {
	config
	db         *database
	dispatcher *dispatcher
}

// Open creates the tables if need be, and starts to run the jobs that are due. A replica with no
// handlers only stores and inspects jobs. The context is for this call alone.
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
	for name, h := range handlers {
		if err := checkName("name of a handler", name); err != nil {
			return nil, err
		}
		if h == nil {
			return nil, fmt.Errorf("handler %q is nil", name)
		}
	}
	db := s.connect(&c)
	switch {
	case db.db == nil:
		return nil, errors.New("nil *sql.DB")
	case !startsCallbacks(l):
		return nil, loop.ErrClosed
	}
	err = db.transact(ctx, db.callers, db.beginWrite, func(t *tx) error {
		if err := t.prepareSchema(); err != nil || db.inspect == nil {
			return err
		}
		return db.inspect(t)
	})
	if err != nil {
		return nil, err
	}
	return &Scheduler{c, db, startDispatcher(c, l, db, maps.Clone(handlers))}, nil
}

// Shutdown starts no more runs, waits for those that are running, and records how they ended. It
// returns an error if the database was away for so long that some could not be recorded.
//
// If ctx ends first, Shutdown cancels the runs' contexts and returns ctx's error. Those runs are
// lost, as if the process had died. Called from a handler it waits for itself, and so until ctx
// ends. Afterwards other methods return [loop.ErrClosed]. The loop and the database stay open.
func (s *Scheduler) Shutdown(ctx context.Context) error {
	d := s.dispatcher
	d.stopping.Store(true)
	d.notify()
	select {
	case <-d.done:
	case <-ctx.Done():
	}
	select {
	case <-d.done:
		return d.err
	default:
		d.abort(loop.ErrClosed)
		return ctx.Err()
	}
}

// call runs the transaction of one of the Scheduler's methods.
func (s *Scheduler) call(ctx context.Context, begin string, f func(*tx) error) error {
	if s.dispatcher.ctx.Err() != nil {
		return loop.ErrClosed
	}
	return s.db.transact(ctx, s.db.callers, begin, f)
}

// explain names the method in its error.
func explain(method string, err *error) {
	if *err != nil {
		*err = fmt.Errorf("durable: %s: %w", method, *err)
	}
}
