package durable

import (
	"crypto/rand"
	"time"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// claim is one transaction that leases due jobs. Nothing in it takes effect before the commit.
type claim struct {
	*tx
	replica *replica
	token   string
	changes *batch

	visits     []*visit
	runs       []*run
	hasSuspect bool
	unreadable map[string]error
}

func newClaim(t *tx, p *replica) *claim {
	return &claim{tx: t, replica: p, token: rand.Text()[:16], changes: t.updating(), unreadable: map[string]error{}}
}

// take shares the room among the queues, so that one handler's backlog does not hold up another's jobs.
func (c *claim) take(queues []*queue, room int) error {
	limits, err := c.handlerLimits()
	if err != nil {
		return err
	}
	for i, q := range queues {
		left := len(queues) - i
		share := min((room+left-1)/left, c.replica.held.room(q.handler()))
		if share == 0 {
			continue
		}
		v := &visit{queue: q, passed: q.passed}
		c.visits = append(c.visits, v)
		if limit, limited := limits[q.handler()]; limited {
			free, known, err := c.roomWithinLimit(q.handler(), limit)
			if err != nil {
				return err
			}
			share, v.limited = min(share, free), known && free == 0
		}
		if err := c.takeFrom(v, share, c.db.lease/10/time.Duration(len(queues))); err != nil {
			return err
		}
		room -= v.rows
	}
	return c.changes.flush()
}

// roomWithinLimit returns how many more leases a handler may have across replicas. It holds the
// limit's row until the commit, so that no other replica counts at the same time. If another has
// that row now, the room is not known.
func (c *claim) roomWithinLimit(handler string, limit int) (room int, known bool, err error) {
	if limit == 0 {
		return 0, true, nil
	}
	locked, err := sqldb.Column[int](c.Tx, c.sql.lockLimit, handler)
	if err != nil || len(locked) == 0 {
		return 0, false, err
	}
	leases, err := sqldb.Value[int](c.Tx, c.sql.leases, handler, c.Now.UnixMicro(), sqldb.ASCII(jsonString(handler)))
	return max(locked[0]-leases, 0), true, err
}

// takeFrom visits up to n due rows of one queue.
func (c *claim) takeFrom(v *visit, n int, budget time.Duration) error {
	if n == 0 {
		return nil
	}
	from := v.queue.cursor
	rows, err := c.rows(c.sql.lockDue, from.Handler, from.WakeAt, from.Name, c.Now.UnixMicro(), n)
	if err != nil {
		return err
	}
	// After a long outage each row takes a search. The rest are left to the next claim, so that
	// this one commits before its transaction times out, and no renewal waits long for it.
	start := time.Now()
	for _, r := range rows {
		v.rows++
		v.last = position{from.Handler, r.wakeAt.Int64, r.name}
		if !c.advance(r) {
			v.passed = v.last
		}
		if time.Since(start) > budget {
			break
		}
	}
	v.more = len(rows) == n || v.rows < len(rows)
	return nil
}

// advance moves one due row on, and leases its run if it has one that may start. It reports false
// if it has left the row as it was.
func (c *claim) advance(r *row) bool {
	if _, err := r.trigger(c.triggers); err != nil && !r.Deleted {
		c.unreadable[r.name] = err
		return false
	}
	// A replica never takes over its own run. The handler may still be running, or have a result
	// that the database was not there to record.
	if c.replica.held.passOver(r.name) {
		return false
	}
	if r.Lease == nil && c.mustWait(r.Current()) {
		return false
	}
	e := c.edit(r)
	e.catchUp()
	if !c.mustWait(e.Current()) {
		if leased := e.lease(lease{Token: c.token, Replica: c.replica.name}); leased != nil {
			c.runs = append(c.runs, c.newRun(e, leased))
			c.hasSuspect = c.hasSuspect || leased.Suspect()
		}
	}
	c.changes.save(e.done())
	return true
}

// mustWait has a replica call one suspect at a time. Then a run that kills its process is the only
// suspect to die with it.
func (c *claim) mustWait(next *jobstate.Run) bool {
	return next != nil && next.Suspect() && (c.hasSuspect || c.replica.held.hasSuspect())
}

func (c *claim) newRun(e *edit, leased *jobstate.Run) *run {
	t, _ := e.trigger(c.triggers) // advance has read it
	info := leased.Info()
	info.Scheduled = inZoneOf(t, info.Scheduled)
	r := &run{
		Run:  Run{Job: e.name, Payload: e.payload, Scheduled: info.Scheduled, Attempt: info.Attempt},
		host: c.replica.host, row: e.row, handler: c.replica.handlers[e.handler], info: info,
		token: c.token, suspect: leased.Suspect(), graced: leased.Attempt == 1 && !leased.Manual, claimed: c.Clock,
	}
	if e.Lease.Reserved {
		r.confirmed = make(chan struct{})
	}
	return r
}
