package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync"
	"time"
)

// Lane says on whose behalf a transaction runs, and so how it gets a connection.
type Lane int

const (
	// Callers is for the Scheduler's methods. They wait for the pool like any other user of it.
	Callers Lane = iota
	// Dispatch is for claiming runs and recording their ends. It uses a reserved connection, or
	// waits for a pool that is too small to spare one.
	Dispatch
	// Renewals is for extending leases, and never waits for the pool. It uses a reserved
	// connection or, if there is none and the pool is busy, opens one beyond the pool's limit.
	Renewals
	// blocked is where a caller's transaction goes on after it has waited too long for a lock, as
	// for a row of an open transaction. There it holds up no caller that has no such wait.
	blocked

	lanes
)

func (l Lane) reserves() bool { return l == Dispatch || l == Renewals }

// connections hands out the connections of one DB. The handlers share the pool and may keep all
// of it busy, so the lanes Dispatch and Renewals do not give theirs back between transactions.
type connections struct {
	pool     *sql.DB
	poolWait time.Duration        // how long a renewal waits before it goes beyond the pool's limit
	turns    [lanes]chan struct{} // by lane: a transaction holds a place, which bounds the connections in use
	writer   chan struct{}        // SQLite has one writer, and taking turns is cheaper than finding the file busy
	idle     chan *sql.Conn       // reserved, and in no transaction

	// Open sets these. A database in memory lives in one connection, and no other will do.
	inMemory bool
	pinned   bool // that connection is reserved, and serves every lane

	mu       sync.Mutex
	reserved int // idle or not
	closed   bool
}

// connection is one that a transaction has taken.
type connection struct {
	*sql.Conn
	lane             Lane
	reserved, writer bool
	broken           bool
}

func newConnections(c Config) *connections {
	places := func(n int) chan struct{} { return make(chan struct{}, n) }
	s := &connections{pool: c.Pool, poolWait: min(c.Lease/10, time.Second), idle: make(chan *sql.Conn, 2)}
	s.turns = [...]chan struct{}{Callers: places(2), Dispatch: places(2), Renewals: places(1), blocked: places(2)}
	if c.Kind == SQLite {
		s.turns[Dispatch], s.writer, s.idle = places(1), places(1), make(chan *sql.Conn, 1)
		// A pool of one may be how the application keeps its own statements from finding the file busy.
		s.poolWait = c.Lease / 6
	}
	return s
}

func enter(ctx context.Context, places chan struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take returns a connection, which the caller must release.
func (s *connections) take(ctx context.Context, lane Lane) (*connection, error) {
	if err := enter(ctx, s.turns[lane]); err != nil {
		return nil, err
	}
	conn := &connection{lane: lane}
	var err error
	if lane.reserves() || s.pinned {
		conn.Conn, err = s.takeReserved(ctx)
		conn.reserved = conn.Conn != nil
	}
	if err == nil && !conn.reserved {
		conn.Conn, err = s.takeFromPool(ctx, lane)
	}
	if err != nil {
		<-s.turns[lane]
		return nil, err
	}
	return conn, nil
}

// takeReserved returns nil if the caller is to take a connection from the pool.
func (s *connections) takeReserved(ctx context.Context) (*sql.Conn, error) {
	// Closing a pool leaves alone the connections that are out. Runs would go on starting, with no database for their handlers.
	if err := checkOpen(s.pool); err != nil {
		s.close()
		return nil, err
	}
	for {
		select {
		case conn := <-s.idle:
			return conn, nil
		default:
		}
		s.mu.Lock()
		none, room := s.reserved == 0, s.reserved < cap(s.idle)
		s.mu.Unlock()
		if none || room && hasFreeConnection(s.pool) {
			return nil, nil
		}
		select {
		case conn := <-s.idle:
			return conn, nil
		case <-time.After(s.poolWait): // those in use may have broken meanwhile
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *connections) takeFromPool(ctx context.Context, lane Lane) (*sql.Conn, error) {
	if lane != Renewals || s.inMemory {
		return s.pool.Conn(ctx)
	}
	return connectUrgently(ctx, s.pool, s.poolWait)
}

// takeWriteTurn waits until no other transaction of this DB writes to SQLite.
func (s *connections) takeWriteTurn(ctx context.Context, conn *connection) error {
	err := enter(ctx, s.writer)
	conn.writer = err == nil
	return err
}

// pin makes conn the connection of every later transaction.
func (s *connections) pin(conn *connection) {
	s.pinned, conn.reserved = true, true
	s.reserved++
}

func (s *connections) release(conn *connection) {
	if conn.writer {
		<-s.writer
	}
	defer func() { <-s.turns[conn.lane] }()
	if conn.broken && !s.inMemory {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // makes the pool close it
	}
	if !s.keep(conn) {
		conn.Close()
	}
}

// keep reports whether it has put conn among the idle ones.
func (s *connections) keep(conn *connection) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if conn.reserved {
		s.unreserve()
	}
	switch {
	case s.closed:
		return false
	case s.pinned:
	case !conn.lane.reserves() || conn.broken || s.reserved == cap(s.idle) || !reserve(s.pool):
		return false
	}
	s.reserved++
	s.idle <- conn.Conn
	return true
}

// unreserve is called with s.mu held.
func (s *connections) unreserve() {
	s.reserved--
	if !s.pinned {
		unreserve(s.pool)
	}
}

func (s *connections) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for {
		select {
		case conn := <-s.idle:
			s.unreserve()
			conn.Close()
		default:
			return
		}
	}
}
