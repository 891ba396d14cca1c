package durable

import (
	"crypto/rand"
	"log/slog"
	"time"
)

// claim is one transaction that leases due jobs. Nothing in it takes effect before the commit.
type claim struct {
	*tx
	d        *dispatcher
	token    string
	changes  *batch
	triggers triggerCache

	seen       int // rows visited
	runs       []*run
	lost       []lostRun
	unreadable map[string]error
	faults     map[string]string
	passed     map[*queue]*row // the last row that each queue passed over
}

type lostRun struct {
	job string
	storedRun
}

// claimDue leases and starts as many due jobs as there is room for, up to a batch.
func (d *dispatcher) claimDue() (full bool, err error) {
	room := min(d.concurrency-len(d.held), d.claimRows)
	if room <= 0 || d.untilDue() > 0 {
		return false, nil
	}
	due := 1
	for due < len(d.queues) && d.until(d.queues[due].first) <= 0 {
		due++
	}
	var c *claim
	err = d.transact(d.db.beginWrite, func(t *tx) error {
		c = &claim{
			tx: t, d: d, token: rand.Text()[:16], changes: t.updating(), triggers: triggerCache{},
			unreadable: map[string]error{}, faults: map[string]string{}, passed: map[*queue]*row{},
		}
		return c.take(d.queues[:due], room)
	})
	if err != nil {
		// It may have timed out on large payloads, and at this size would do so for ever.
		d.claimRows = max(room/4, 1)
		return false, err
	}
	d.claimRows = min(2*d.claimRows, batchRows)
	d.apply(c)
	return c.seen == room, nil
}

// take shares the room among the queues, so that one handler's backlog does not hold up another's jobs.
func (c *claim) take(queues []*queue, room int) error {
	for i, q := range queues {
		left := len(queues) - i
		share := (room - c.seen + left - 1) / left
		if share == 0 {
			break
		}
		rows, err := c.rows(c.lockDue, q.Handler, q.WakeAt, q.Name, c.now.UnixMicro(), share)
		if err != nil {
			return err
		}
		// After a long outage each row takes a search. The rest are left to the next claim, so that
		// this one commits before its transaction times out, and no renewal waits long for it.
		stop := localNow().Add(c.d.lease / 10 / time.Duration(len(queues)))
		for _, r := range rows {
			c.seen++
			if c.visit(q, r); localNow().After(stop) {
				break
			}
		}
	}
	return c.changes.flush()
}

// visit moves one due row on, and leases its run if it has one that may start.
func (c *claim) visit(q *queue, r *row) {
	t, err := r.trigger(c.triggers)
	if err != nil {
		c.unreadable[r.name], c.passed[q] = err, r
		return
	}
	// A replica never takes over its own run. The handler may still be running, or have a result
	// that the database was not there to record.
	if old := c.d.held[r.name]; old != nil {
		old.passedOver, c.passed[q] = true, r
		return
	}
	s := &r.state
	if before := s.Run; s.expireLease(r.rules, c.now) {
		c.lost = append(c.lost, lostRun{r.name, *before})
	}
	fault := s.Fault
	if s.advance(t, r.rules, c.now); s.Fault != fault {
		c.faults[r.name] = s.Fault
	}
	if s.acquire(r.rules, c.now, c.token, c.now.Add(c.d.lease)) {
		c.runs = append(c.runs, c.d.newRun(r, inZoneOf(t, s.Run.Scheduled), c.clockReading))
	}
	c.changes.save(r)
}

// apply acts on a claim that has been committed.
func (d *dispatcher) apply(c *claim) {
	if len(d.held) == 0 {
		d.renewAt = c.asked.Add(d.lease / 3)
	}
	for _, r := range c.runs {
		d.held[r.Job] = r
		r.start(d.safeUntil(c.clockReading))
	}
	for q, r := range c.passed {
		q.WakeAt, q.Name = r.wakeAt, r.name
	}
	if c.seen > 0 {
		d.contention = 0
	} else {
		d.contention = min(max(2*d.contention, time.Millisecond), lockedRowWait)
	}
	d.claimAfter = localNow().Add(d.contention)

	for name, err := range c.unreadable {
		d.warnOnce("tickloop: this replica cannot read a job, and leaves it to the others", slog.String("job", name), slog.Any("error", err))
	}
	for name, fault := range c.faults {
		d.log.Error("tickloop: a trigger failed, ending its job", slog.String("job", name), slog.String("error", fault))
	}
	for _, lost := range c.lost {
		d.log.Warn("tickloop: a run's lease ended with no result", runAttrs(lost.job, lost.Scheduled, lost.Attempt)...)
	}
}

func runAttrs(job string, scheduled time.Time, attempt int) []any {
	return []any{slog.String("job", job), slog.Time("scheduled", scheduled), slog.Int("attempt", attempt)}
}
