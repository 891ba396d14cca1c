package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"strings"
	"time"
)

// Mode is what a transaction may do.
type Mode int

const (
	// Read only reads. All its queries see the database as it was at one moment.
	Read Mode = iota
	// Write may write. Once it has committed, its changes are on disk, and on the synchronous
	// standby if there is one. In the lane Callers, so is all that it read.
	Write
	// Peek is for a frequent poll, and takes one round trip: it begins no transaction, reads no
	// clock and sets up no planner. Its query must have no arguments, as some drivers send those
	// separately, and outside a transaction a pooler may pass them to another session. See [DB.Literal].
	Peek
)

// Transact runs f in a transaction, which commits if f returns nil. After a conflict, or on a
// connection that turns out to be broken or read-only, it calls f again from the start.
// Unless the error is [ErrCommitUnknown], a transaction that failed has changed nothing.
func (db *DB) Transact(ctx context.Context, lane Lane, mode Mode, f func(*Tx) error) error {
	// Every idle connection may be as bad as the first. One more try reaches a new one.
	reconnects := db.config.Pool.Stats().OpenConnections + 1
	return repeat(ctx, func() (again bool, err error) {
		conn, err := db.connections.take(ctx, lane)
		if err != nil {
			return false, err
		}
		defer db.connections.release(conn)
		remedy, err := db.diagnose(db.attempt(&Tx{db: db, ctx: ctx, on: conn.Conn, lane: lane, conn: conn}, mode, f))
		switch {
		case err == nil || errors.Is(err, ErrCommitUnknown):
			return false, err
		case remedy == tryAgain:
			return true, err
		case remedy == stepAside && !lane.reserves():
			lane = blocked
			return true, err
		case remedy == reconnect || conn.broken || mode == Peek: // a Peek has no rollback to test its connection
			conn.broken = true
			reconnects--
			return reconnects >= 0, err
		}
		return false, err
	})
}

// attempt writes its own BEGIN and COMMIT. A *sql.Tx has no way to ask SQLite for the write lock,
// and does not tell a commit that failed from one that was never sent.
func (db *DB) attempt(t *Tx, mode Mode, f func(*Tx) error) error {
	if mode == Peek {
		return f(t)
	}
	committed := false
	defer func() { t.finish(committed) }()
	if err := db.dialect.begin(t, mode); err != nil {
		return err
	}
	if err := t.ReadClock(); err != nil {
		return err
	}
	if err := f(t); err != nil {
		return err
	}
	err := db.commit(t, mode)
	committed = err == nil
	return err
}

func (db *DB) commit(t *Tx, mode Mode) error {
	if mode != Write {
		return t.Exec("COMMIT") // nothing was changed, so a failure leaves nothing in doubt
	}
	return db.dialect.commit(t)
}

func (db *DB) diagnose(err error) (remedy, error) {
	switch {
	case err == nil:
		return noRemedy, nil
	case errors.Is(err, ErrConflict):
		return tryAgain, err
	}
	return db.dialect.diagnose(err)
}

// finish makes sure that the connection goes back as it came: in no transaction, and with its own
// settings. If that fails, the connection is broken.
func (t *Tx) finish(committed bool) {
	err := t.detached(func() error {
		if !committed {
			if err := t.rollBack(); err != nil {
				return err
			}
		}
		if t.restore == "" {
			return nil
		}
		return t.Exec(t.restore)
	})
	// A driver cancels a PostgreSQL statement over a second connection. That request may still be
	// on its way, and would hit whatever this connection does next.
	t.conn.broken = err != nil || t.db.Kind() == Postgres && t.ctx.Err() != nil
}

func (t *Tx) rollBack() error {
	if !t.leasesRenewed.IsZero() && t.commitOnlyLeases() == nil {
		return nil
	}
	err := t.Exec("ROLLBACK")
	// SQLite says this if BEGIN failed, or if it has rolled back by itself.
	if err != nil && strings.Contains(err.Error(), "no transaction is active") {
		return nil
	}
	return err
}

// Within runs f as a part of a caller's transaction. If f fails, its changes are undone, and the
// transaction can go on. Either way the transaction's settings are left as they were.
func (db *DB) Within(ctx context.Context, callers *sql.Tx, f func(*Tx) error) error {
	if callers == nil {
		return errors.New("nil *sql.Tx")
	}
	return repeat(ctx, func() (again bool, err error) {
		t := &Tx{db: db, ctx: ctx, on: callers, lane: Callers}
		_, err = db.diagnose(t.underSavepoint(f))
		// After any other conflict, the caller must give up its locks and start again.
		return errors.Is(err, ErrConflict), err
	})
}

func (t *Tx) underSavepoint(f func(*Tx) error) error {
	if err := t.Exec("SAVEPOINT tickloop"); err != nil {
		return err
	}
	leave, err := t.db.dialect.join(t)
	if err == nil {
		err = t.ReadClock()
	}
	if err == nil {
		err = f(t)
	}
	if err == nil {
		err = leave()
	}
	return errors.Join(err, t.detached(func() error {
		if err != nil {
			return t.Exec("ROLLBACK TO tickloop; RELEASE tickloop")
		}
		return t.Exec("RELEASE tickloop")
	}))
}

// repeat calls f until it does not ask to be called again, or ctx ends. The waits stay short,
// since the gaps between another process's transactions are.
func repeat(ctx context.Context, f func() (again bool, err error)) error {
	for longest := time.Millisecond; ; longest = min(2*longest, 8*time.Millisecond) {
		again, err := f()
		if again {
			select {
			case <-time.After(longest - rand.N(longest/2)):
			case <-ctx.Done():
			}
		}
		// Not every driver says that it failed because the context ended.
		if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
			return errors.Join(ctx.Err(), err)
		}
		if !again || ctx.Err() != nil {
			return err
		}
	}
}
