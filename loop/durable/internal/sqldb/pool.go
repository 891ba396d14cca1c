package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"
)

// reservations counts the reserved connections of each pool, which several DBs may share.
var reservations = struct {
	sync.Mutex
	count map[*sql.DB]int
}{count: map[*sql.DB]int{}}

// reserve counts one more connection as reserved, unless over a third of the pool would then be.
func reserve(pool *sql.DB) bool {
	reservations.Lock()
	defer reservations.Unlock()
	limit := pool.Stats().MaxOpenConnections
	if limit > 0 && reservations.count[pool] >= limit/3 {
		return false
	}
	reservations.count[pool]++
	return true
}

func unreserve(pool *sql.DB) {
	reservations.Lock()
	defer reservations.Unlock()
	reservations.count[pool]--
	if reservations.count[pool] == 0 {
		delete(reservations.count, pool)
	}
}

func hasFreeConnection(pool *sql.DB) bool {
	stats := pool.Stats()
	return stats.MaxOpenConnections == 0 || stats.InUse < stats.MaxOpenConnections
}

// checkOpen returns the pool's error if it was closed. It asks with a context that has ended, and
// so takes no connection.
func checkOpen(pool *sql.DB) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	conn, err := pool.Conn(ended)
	switch {
	case err == nil:
		return conn.Close()
	case errors.Is(err, context.Canceled):
		return nil
	}
	return err
}

// connectUrgently takes a connection from the pool or, after waiting for a short time, beyond its
// limit. Waiting longer would not do: the pool gives a free connection to a waiter picked at random.
func connectUrgently(ctx context.Context, pool *sql.DB, wait time.Duration) (*sql.Conn, error) {
	connect := pool.Conn
	// A try fails if another goroutine was quicker to the new room, or if connecting takes longer.
	for ; ; wait *= 2 {
		try, cancel := context.WithTimeout(ctx, wait)
		conn, err := connect(try)
		timedOut := try.Err() != nil && ctx.Err() == nil
		cancel()
		if err == nil || !timedOut {
			return conn, err
		}
		connect = func(ctx context.Context) (*sql.Conn, error) { return connectBeyondLimit(ctx, pool) }
	}
}

// raisingLimit is held while any pool's limit is raised, so that no raised limit is taken for the user's.
var raisingLimit sync.Mutex

// connectBeyondLimit raises the pool's limit for as long as it takes to connect. The pool then
// returns to its size by itself, by closing the next connection that it is given back.
func connectBeyondLimit(ctx context.Context, pool *sql.DB) (*sql.Conn, error) {
	raisingLimit.Lock()
	defer raisingLimit.Unlock()
	stats := pool.Stats()
	if limit := stats.MaxOpenConnections; limit > 0 {
		pool.SetMaxOpenConns(max(limit, stats.OpenConnections) + 1)
		defer pool.SetMaxOpenConns(limit)
	}
	return pool.Conn(ctx)
}
