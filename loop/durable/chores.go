package durable

import (
	"database/sql"
	"time"
)

// chores is the work that any replica does for all jobs, whatever their handlers.
type chores struct {
	expired bool // finished one-offs are to be removed
	ahead   bool // rows were written under a clock that has since been set back
}

func (t *tx) aheadOfClock() int64 { return t.AtMost(time.Now()).Add(clockTolerance).UnixMicro() }

func (t *tx) findChores() (todo chores, err error) {
	err = t.Each(func(rows *sql.Rows) error { return rows.Scan(&todo.expired, &todo.ahead) },
		t.sql.chores, t.Now.UnixMicro(), t.aheadOfClock())
	return todo, err
}

// doChores does a batch of each chore, and reports whether more may be left.
func (t *tx) doChores(todo chores) (more bool, err error) {
	var removed, mended int
	if todo.expired {
		removed, err = t.removeExpired()
	}
	if err == nil && todo.ahead {
		mended, err = t.mendAhead()
	}
	return max(removed, mended) == batchRows, err
}

func (t *tx) mendAhead() (n int, err error) {
	rows, err := t.rows(t.sql.lockAhead, t.aheadOfClock(), batchRows)
	if err != nil {
		return 0, err
	}
	changes := t.updating()
	for _, r := range rows {
		changes.save(t.edit(r).done())
	}
	return len(rows), changes.flush()
}
