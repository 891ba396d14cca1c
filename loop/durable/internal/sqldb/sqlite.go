package sqldb

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// oldestSQLiteMinor is that of version 3.38, which added the operator ->>.
const oldestSQLiteMinor = 38

type sqlite struct{}

func (sqlite) inspect(t *Tx) error {
	version, err := Value[string](t, "SELECT sqlite_version()")
	if err != nil {
		return err
	}
	var minor int
	if _, err := fmt.Sscanf(version, "3.%d", &minor); err != nil || minor < oldestSQLiteMinor {
		return fmt.Errorf("SQLite %s cannot be used: want version 3.%d or later", version, oldestSQLiteMinor)
	}
	file, err := Value[string](t, "SELECT file FROM pragma_database_list WHERE name = 'main'")
	if err != nil || file != "" {
		return err
	}
	// In a pool of one, the application shares the connection, and may keep its own tables there.
	connections := t.db.connections
	connections.inMemory = true
	if connections.pool.Stats().MaxOpenConnections != 1 {
		connections.pin(t.conn)
	}
	return nil
}

// syncExtra is the value of PRAGMA synchronous at which a commit survives a power cut in every journal mode.
const syncExtra = 3

func (sqlite) begin(t *Tx, mode Mode) error {
	if mode != Write {
		// The pragma takes the read lock. If a query finds the file busy while it checks the
		// connection's copy of the schema, it says that a new table does not exist.
		return t.Exec("BEGIN; PRAGMA schema_version")
	}
	if err := t.db.connections.takeWriteTurn(t.ctx, t.conn); err != nil {
		return err
	}
	// SQLite's own wait for a busy file heeds no context, and would keep the connection from other
	// calls. Without it, Transact does the waiting.
	if err := t.setPragma("busy_timeout", 0); err != nil {
		return err
	}
	if err := t.setPragma("synchronous", syncExtra); err != nil {
		return err
	}
	if t.lane == Callers {
		return t.Exec("BEGIN IMMEDIATE; SAVEPOINT work") // for commitOnlyLeases
	}
	return t.Exec("BEGIN IMMEDIATE")
}

// setPragma changes a setting of the connection until the transaction has ended.
func (t *Tx) setPragma(name string, value int) error {
	old, err := Value[int](t, "PRAGMA "+name)
	if err != nil || old == value {
		return err
	}
	t.restore += fmt.Sprintf("PRAGMA %s = %d;", name, old)
	return t.Exec(fmt.Sprintf("PRAGMA %s = %d", name, value))
}

// commit waits for readers: outside WAL mode they keep a commit busy, which leaves the transaction open.
func (sqlite) commit(t *Tx) error {
	if !t.leasesRenewed.IsZero() {
		if err := t.renewLeases(); err != nil {
			return err
		}
	}
	return repeat(t.ctx, func() (again bool, err error) {
		if err := t.ctx.Err(); err != nil {
			return false, err
		}
		_, err = t.on.ExecContext(context.WithoutCancel(t.ctx), "COMMIT")
		if err != nil && !isBusy(err) {
			return false, fmt.Errorf("%w: %w", ErrCommitUnknown, err)
		}
		return err != nil, err
	})
}

// joinWait bounds the wait for the write lock in a caller's transaction. If that transaction has
// already read, the lock may never come.
const joinWait = 2 * time.Second

// join takes the write lock before anything is read, as SQLite does not let a reader wait for it.
func (sqlite) join(t *Tx) (leave func() error, err error) {
	giveUp := time.Now().Add(joinWait)
	err = repeat(t.ctx, func() (again bool, err error) {
		err = t.Exec("UPDATE " + t.db.Table("meta") + " SET version = version WHERE false")
		return err != nil && isBusy(err) && time.Now().Before(giveUp), err
	})
	if err != nil && isBusy(err) {
		err = fmt.Errorf("%w; open the file with a busy timeout and _txlock=immediate", err)
	}
	return func() error { return nil }, err
}

func (sqlite) now(*Tx) (time.Time, error) { return time.Now(), nil }

func (sqlite) diagnose(err error) (remedy, error) {
	if isBusy(err) {
		return tryAgain, err
	}
	return noRemedy, err
}

// isBusy goes by the message, as drivers share SQLite's messages but no error type. It looks only
// at the innermost error, since one that wraps it may quote a job's name.
func isBusy(err error) bool {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	message := err.Error()
	return strings.Contains(message, "database") && strings.Contains(message, " is locked")
}

// RenewLeasesIfDue is for a caller's long transaction to call between its batches, while it holds
// no row that it has read and not yet written. On SQLite that transaction has the only write
// lock, so it must renew the leases itself. The renewal counts at once: nobody can take a run
// over while the lock is held, and the leases are committed even if the rest is rolled back.
func (t *Tx) RenewLeasesIfDue() error {
	if t.db.Kind() != SQLite || t.conn == nil {
		return nil
	}
	interval := t.db.config.Lease / 10
	if time.Since(t.Asked) < interval || time.Since(t.leasesRenewed) < interval {
		return nil
	}
	return t.renewLeases()
}

func (t *Tx) renewLeases() error {
	t.leasesRenewed = time.Now()
	renewal := *t // with a clock of its own
	if err := renewal.ReadClock(); err != nil {
		return err
	}
	return t.db.config.RenewLeases(&renewal)
}

// commitOnlyLeases undoes a transaction that has renewed leases, except for those.
func (t *Tx) commitOnlyLeases() error {
	if err := t.Exec("ROLLBACK TO work"); err != nil {
		return err
	}
	var cancel context.CancelFunc
	unbounded := t.ctx
	t.ctx, cancel = context.WithTimeout(unbounded, t.db.config.Lease)
	defer func() { t.ctx = unbounded }()
	defer cancel()
	return t.db.dialect.commit(t)
}
