package durable

import (
	"context"
	"database/sql/driver"
	"sync"
	"sync/atomic"
	"time"
)

// link is a connector that passes everything to a real driver. A test can watch its statements, or cut it.
type link struct {
	driver  driver.Driver
	source  string
	watcher atomic.Pointer[watcher]
	skew    atomic.Int64 // how far ahead the database's clock seems to be, in nanoseconds

	mu       sync.Mutex
	restored chan struct{} // nil unless the link is cut
}

// watcher is called in place of each statement.
type watcher func(statement) error

type statement struct {
	conn  driver.Conn
	ctx   context.Context
	query string
	args  []driver.NamedValue
	run   func() error // sends it to the database
}

func newLink(d driver.Driver, source string) *link { return &link{driver: d, source: source} }

func (l *link) watch(w watcher) { l.watcher.Store(&w) }

// cut fails each statement as on a broken connection, and keeps new connections waiting.
func (l *link) cut() (restore func()) {
	restored := make(chan struct{})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.restored = restored
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.restored = nil
		close(restored)
	})
}

func (l *link) outage() (over chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.restored
}

func (l *link) send(s statement) error {
	if l.outage() != nil {
		return driver.ErrBadConn
	}
	if w := l.watcher.Load(); w != nil {
		return (*w)(s)
	}
	return s.run()
}

func (l *link) Driver() driver.Driver { return skewedDriver{l.driver, &l.skew} }

// skewedDriver has the method by which package durable lets a driver shift the database's clock.
type skewedDriver struct {
	driver.Driver
	skew *atomic.Int64
}

func (d skewedDriver) ClockSkew() time.Duration { return time.Duration(d.skew.Load()) }

func (l *link) Connect(ctx context.Context) (driver.Conn, error) {
	if over := l.outage(); over != nil {
		select {
		case <-over:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	conn, err := l.driver.Open(l.source)
	if err != nil {
		return nil, err
	}
	return linkedConn{conn.(driverConn), l}, nil
}

// driverConn is what the connections of all three drivers can do.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
}

type linkedConn struct {
	driverConn
	link *link
}

func (c linkedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (result driver.Result, err error) {
	err = c.link.send(statement{c.driverConn, ctx, query, args, func() (err error) {
		result, err = c.driverConn.ExecContext(ctx, query, args)
		return err
	}})
	return result, err
}

func (c linkedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (rows driver.Rows, err error) {
	err = c.link.send(statement{c.driverConn, ctx, query, args, func() (err error) {
		rows, err = c.driverConn.QueryContext(ctx, query, args)
		return err
	}})
	return rows, err
}

func (c linkedConn) ResetSession(ctx context.Context) error {
	if c.link.outage() != nil {
		return driver.ErrBadConn
	}
	return c.driverConn.ResetSession(ctx)
}
