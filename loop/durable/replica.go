package durable

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

// replica is what a Scheduler's three goroutines share. The claimer leases due jobs, the renewer
// extends the leases, and the recorder stores the results. Each works on a batch in one
// transaction, and none waits for a job's row that another transaction has locked.
type replica struct {
	*host
	db       *database
	name     string
	handlers map[string]Handler
	limits   map[string]int // by handler
	held     *holdings
	cutOff   context.CancelCauseFunc // ends host.ctx

	claimer, renewer, recorder signal
	rescan                     atomic.Bool  // the claimer is to look again at the rows that it passed over
	freed                      atomic.Bool  // a lease has ended, which may make room within a limit across replicas
	cancelRequested            atomic.Bool  // the renewer is to look for canceled runs now
	failing                    atomic.Int32 // how many of the goroutines find the database failing
}

// signal wakes a goroutine.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func newReplica(l *loop.Loop, db *database, handlers map[string]Handler) *replica {
	machine, _ := os.Hostname() // the process's id alone will do
	p := &replica{
		db: db, name: fmt.Sprintf("%s:%d", machine, os.Getpid()), handlers: maps.Clone(handlers), limits: map[string]int{},
		claimer: make(signal, 1), renewer: make(signal, 1), recorder: make(signal, 1),
	}
	for handler := range handlers {
		p.limits[handler] = cmp.Or(db.handlerLimits[handler], defaultHandlerLimit)
	}
	p.held = newHoldings(p.limits)
	p.host = &host{loop: l, log: db.log, wantsStart: p.queueStart, hasEnded: p.queueEnd, hasLapsed: p.recorder.send}
	p.ctx, p.cutOff = context.WithCancelCause(context.Background())
	return p
}

func (p *replica) queueStart(r *run) {
	p.held.addStarting(r)
	p.renewer.send()
}

func (p *replica) queueEnd(r *run) {
	p.held.end(r)
	p.recorder.send()
	p.claimer.send()
}

// lockedRowWait is how soon a row that another transaction has locked is tried again.
const lockedRowWait = 20 * time.Millisecond

// forever is the wait of a goroutine that has nothing to do until it is woken.
const forever = time.Duration(1<<63 - 1)

// worker is one of a replica's goroutines.
type worker interface {
	// step does one round of work, and returns how long until the next.
	step() (wait time.Duration, err error)
	// finished is asked after each step, with that step's error.
	finished(err error) bool
}

// serve runs a worker to its end. While the database fails, it tries again at growing intervals.
func (p *replica) serve(w worker, woken signal) {
	timer := time.NewTimer(forever)
	defer timer.Stop()
	var backoff time.Duration // not zero while the database is failing
	for {
		wait, err := w.step()
		if w.finished(err) {
			return
		}
		switch {
		case err != nil:
			if backoff == 0 && p.failing.Add(1) == 1 {
				p.log.Error("tickloop: the job database failed; no run starts until it is back", slog.Any("error", err))
			}
			backoff = min(max(2*backoff, 10*time.Millisecond), time.Second, p.db.lease/10)
			wait = backoff
		case backoff > 0:
			backoff = 0
			if p.failing.Add(-1) == 0 {
				p.log.Info("tickloop: the job database is back")
			}
		}
		if wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-woken:
			}
		}
	}
}

// safeUntil returns the local time up to which a lease that was written after this reading of the
// clock certainly holds. The tenth left over is for a handler to notice that its context has ended.
func (p *replica) safeUntil(c sqldb.Clock) time.Time { return c.Asked.Add(p.db.lease - p.db.lease/10) }

// leaseUpdate says what became of the runs given to updateLeased.
type leaseUpdate struct {
	clock   sqldb.Clock
	updated []*run
	locked  []*run          // by another transaction: try again
	taken   []*run          // the row no longer has the run's token
	rows    map[string]*row // of those, where there is one
}

// updateLeased applies f to the row of each run that still holds its lease there. The token is
// what keeps a late replica from changing anything.
func (t *tx) updateLeased(runs []*run, f func(*run, *edit)) (u leaseUpdate, err error) {
	u.clock = t.Clock
	locked, err := t.undecodedRows(t.sql.tryLock, jsonList(jobNames(runs)))
	if err != nil {
		return u, err
	}
	rows := make(map[string]*row, len(locked))
	for _, stored := range locked {
		rows[stored.name] = stored
	}
	changes := t.updating()
	var rest []*run
	for _, r := range runs {
		stored := rows[r.Job]
		if stored != nil {
			stored.decodeLike(r.row)
		}
		if !stored.leasedTo(r.token) {
			rest = append(rest, r)
			continue
		}
		e := t.edit(stored)
		f(r, e)
		changes.save(e.done())
		u.updated = append(u.updated, r)
	}
	u.rows, err = t.byName(t.sql.read, jobNames(rest)...)
	if err != nil {
		return u, err
	}
	for _, r := range rest {
		if u.rows[r.Job].leasedTo(r.token) {
			u.locked = append(u.locked, r)
		} else {
			u.taken = append(u.taken, r)
		}
	}
	return u, changes.flush()
}

func jobNames(runs []*run) []string {
	names := make([]string, len(runs))
	for i, r := range runs {
		names[i] = r.Job
	}
	return names
}
