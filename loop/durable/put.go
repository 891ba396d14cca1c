package durable

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/internal/policy"
	"github.com/tickloop/tickloop/trigger"
)

// Put adds jobs, or replaces those of the same names. It stores all or none, before it returns.
//
// A job whose trigger is the same as the stored one, by [trigger.Same], keeps its place: its grid,
// its seed, what it has missed, and that it has finished. So every replica may put the same jobs at
// every start. Any other trigger is followed from now, and is refused with [loop.ErrFinished] if it
// has no time left, except that an At in the past runs at once. A pause stays, and so does a run
// that is under way.
func (s *Scheduler) Put(ctx context.Context, jobs ...Job) (err error) {
	defer explain("Put", &err)
	wanted, err := prepare(jobs)
	if err != nil {
		return err
	}
	var p putter
	err = s.call(ctx, s.db.beginWrite, func(t *tx) error {
		p = putter{tx: t}
		for chunk := range slices.Chunk(wanted, batchRows) {
			if err := p.put(chunk); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, name := range p.tooOld {
		s.log.Warn("tickloop: a one-off is not run, as it is as old as some that finished and were removed", slog.String("job", name))
	}
	if p.repaired {
		s.dispatcher.rescan.Store(true)
	}
	s.dispatcher.notify()
	return nil
}

// wantedJob is a job that has been checked and encoded.
type wantedJob struct {
	definition
	trigger trigger.Trigger
}

// prepare sorts by name, so that concurrent calls lock rows in the same order.
func prepare(jobs []Job) ([]wantedJob, error) {
	wanted := make([]wantedJob, len(jobs))
	for i := range jobs {
		j := &jobs[i]
		if err := j.check(); err != nil {
			return nil, aboutJob(j.Name, err)
		}
		schedule, err := trigger.Marshal(j.Trigger)
		if err != nil {
			return nil, aboutJob(j.Name, err)
		}
		wanted[i] = wantedJob{definition{j.Name, j.Handler, string(schedule), toJSON(j.rules()), j.Payload}, policy.Unwrap(j.Trigger)}
	}
	slices.SortFunc(wanted, func(a, b wantedJob) int { return cmp.Compare(a.name, b.name) })
	for i := 1; i < len(wanted); i++ {
		if wanted[i].name == wanted[i-1].name {
			return nil, aboutJob(wanted[i].name, errors.New("the name is given twice"))
		}
	}
	return wanted, nil
}

// putter is one try at a Put's transaction.
type putter struct {
	*tx
	triggers triggerCache
	tooOld   []string
	repaired bool // a row that could not be read was replaced
}

// put locks only the rows that change, so that a replica's start holds up no other.
func (p *putter) put(chunk []wantedJob) error {
	p.triggers = triggerCache{}
	names := make([]string, len(chunk))
	for i := range chunk {
		names[i] = chunk[i].name
	}
	stored, err := p.byName(p.read, names...)
	if err != nil {
		return err
	}
	var changed []wantedJob
	names = names[:0]
	for _, job := range chunk {
		old := stored[job.name]
		if old != nil && p.sameSchedule(old, job) && old.handler == job.handler && old.policy == job.policy &&
			bytes.Equal(old.payload, job.payload) {
			continue
		}
		if changed = append(changed, job); old != nil {
			names = append(names, job.name)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	if stored, err = p.byName(p.lock, names...); err != nil {
		return err
	}
	return p.write(changed, stored)
}

func (p *putter) write(changed []wantedJob, stored map[string]*row) error {
	forgotten, err := p.forgottenUntil()
	if err != nil {
		return err
	}
	added, replaced := p.inserting(), p.replacing()
	for _, job := range changed {
		old := stored[job.name]
		r, err := p.merge(job, old)
		if err != nil {
			return aboutJob(job.name, err)
		}
		if old != nil {
			replaced.save(r)
			continue
		}
		if s := &r.state; !s.OneOff.IsZero() && !s.Immediate && toMicros(s.OneOff) <= forgotten {
			s.miss(s.Next, p.now)
			s.Next = time.Time{}
			p.tooOld = append(p.tooOld, job.name)
		}
		added.save(r)
	}
	if err := added.flush(); err != nil {
		return err
	}
	return replaced.flush()
}

// merge returns the row for a job, given the stored one or nil.
func (p *putter) merge(job wantedJob, old *row) (*row, error) {
	r := &row{definition: job.definition}
	if old != nil {
		r.address, r.state = old.address, old.state
		r.state.Deleted = false
		if _, err := old.trigger(p.triggers); err != nil {
			p.repaired = true
		}
		if p.sameSchedule(old, job) {
			r.schedule = old.schedule
			return r, nil
		}
		p.dropOverdue(r, old)
	}
	if err := r.state.follow(job.trigger, p.now); err != nil {
		return nil, err
	}
	if r.state.Next.IsZero() && r.state.OneOff.IsZero() {
		return nil, fmt.Errorf("%w: the trigger has no time after %s", loop.ErrFinished, p.now.Format(time.RFC3339))
	}
	return r, nil
}

// dropOverdue counts as missed the occurrences of a replaced trigger that no replica had got to.
func (p *putter) dropOverdue(r, old *row) {
	t, err := old.trigger(p.triggers)
	if err != nil {
		return
	}
	until := p.now
	if r.state.paused() {
		until = earlier(until, r.state.Paused)
	}
	due, _ := policy.Missed{}.Collect(policy.Asking(t), r.state.Next, until, nil)
	r.state.Missed += due.Missed + uint64(len(due.Run))
}

// sameSchedule reports whether the stored job's place holds for the wanted one. A place that was
// reached under a clock far ahead does not, unless the job has no time left: it may be the
// present clock that is wrong, and what has finished must not run again.
func (p *putter) sameSchedule(old *row, job wantedJob) bool {
	s := &old.state
	if old.stateErr != nil || s.Deleted || !s.Next.IsZero() && !policy.Believed(s.mark(), p.now) {
		return false
	}
	// Same takes a stored time that is far ahead of this process's clock for one that was given.
	if s.Next.IsZero() && s.Immediate && isImmediateOneOff(job.trigger) && !policy.Believed(s.OneOff, localNow()) {
		return true
	}
	if old.schedule == job.schedule {
		return true
	}
	t, err := p.triggers.read(old.schedule)
	// Same cannot tell from the stored form whether an At meant "now".
	return err == nil && trigger.Same(t, job.trigger) && s.Immediate == isImmediateOneOff(job.trigger)
}
