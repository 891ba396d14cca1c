package durable

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/trigger"
)

// wantedJob is a job that has been checked and encoded. Its trigger's default zone is not yet fixed.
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
		schedule, err := encodeTrigger(j.Trigger)
		if err != nil {
			return nil, aboutJob(j.Name, err)
		}
		policy, _ := json.Marshal(j.rules()) // cannot fail on numbers
		wanted[i] = wantedJob{definition{j.Name, j.Handler, schedule, string(policy), j.Payload}, jobstate.Unwrap(j.Trigger)}
	}
	slices.SortFunc(wanted, func(a, b wantedJob) int { return cmp.Compare(a.name, b.name) })
	for i := 1; i < len(wanted); i++ {
		if wanted[i].name == wanted[i-1].name {
			return nil, aboutJob(wanted[i].name, errors.New("the name is given twice"))
		}
	}
	return wanted, nil
}

// put merges jobs into the table. It reports whether it has replaced a row that could not be read.
func (t *tx) put(wanted []wantedJob) (repaired bool, err error) {
	for chunk := range slices.Chunk(wanted, batchRows) {
		changed, stored, err := t.lockChanged(chunk)
		if err != nil {
			return false, err
		}
		for _, old := range stored {
			_, err := old.trigger(t.triggers)
			repaired = repaired || err != nil
		}
		if err := t.write(changed, stored); err != nil {
			return false, err
		}
		if err := t.RenewLeasesIfDue(); err != nil {
			return false, err
		}
	}
	return repaired, nil
}

// lockChanged locks only the rows that change, so that a replica's start holds up no other.
func (t *tx) lockChanged(chunk []wantedJob) (changed []wantedJob, stored map[string]*row, err error) {
	stored, err = t.byName(t.sql.read, wantedNames(chunk)...)
	if err != nil {
		return nil, nil, err
	}
	var kept []wantedJob
	var replaced []string
	for _, job := range chunk {
		old := stored[job.name]
		if t.unchanged(old, job) {
			kept = append(kept, job)
			continue
		}
		changed = append(changed, job)
		if old != nil {
			replaced = append(replaced, job.name)
		}
	}
	if t.joined {
		if err := t.holdUnchanged(kept); err != nil {
			return nil, nil, err
		}
	}
	stored, err = t.byName(t.sql.lock, replaced...)
	return changed, stored, err
}

// holdUnchanged keeps jobs as they are until the caller's transaction ends. Otherwise another
// could delete one meanwhile, and the commit would leave it unstored.
func (t *tx) holdUnchanged(kept []wantedJob) error {
	stored, err := t.byName(t.sql.hold, wantedNames(kept)...)
	if err != nil {
		return err
	}
	for _, job := range kept {
		if !t.unchanged(stored[job.name], job) {
			return sqldb.ErrConflict
		}
	}
	return nil
}

func wantedNames(jobs []wantedJob) []string {
	names := make([]string, len(jobs))
	for i := range jobs {
		names[i] = jobs[i].name
	}
	return names
}

// unchanged reports whether a row, which may be nil, already stores the job.
func (t *tx) unchanged(old *row, job wantedJob) bool {
	if old == nil || old.policy != job.policy || isNewWork(old, job) {
		return false
	}
	schedule, same := t.sameSchedule(old, job)
	return same && schedule == old.schedule
}

func isNewWork(old *row, job wantedJob) bool {
	return old.handler != job.handler || !bytes.Equal(old.payload, job.payload)
}

// sameSchedule reports whether the stored job's place holds for the wanted one. If so, it returns
// the schedule to store: the old one, with its zone fixed if an earlier release left that open.
func (t *tx) sameSchedule(old *row, job wantedJob) (schedule string, same bool) {
	// The stored form of an At does not say whether it meant now.
	if old.progressErr != nil || old.Deleted || old.Immediate != jobstate.IsImmediate(job.trigger) {
		return "", false
	}
	stored, err := t.triggers.read(old.schedule)
	if err != nil {
		return "", false
	}
	// Same takes a stored time that is far ahead of this process's clock for one that was given.
	if old.Immediate && old.Finished() {
		return old.schedule, true
	}
	fixed, err := trigger.FixZone(stored, nil)
	if err != nil {
		return "", false
	}
	wanted, err := trigger.FixZone(job.trigger, fixed)
	if err != nil || !trigger.Same(fixed, wanted) {
		return "", false
	}
	if trigger.Same(fixed, stored) {
		return old.schedule, true
	}
	schedule, err = encodeTrigger(fixed)
	return schedule, err == nil
}

func (t *tx) write(changed []wantedJob, stored map[string]*row) error {
	var newOneOffs []string
	for _, job := range changed {
		if stored[job.name] == nil && jobstate.IsOneOff(job.trigger) {
			newOneOffs = append(newOneOffs, job.name)
		}
	}
	removed, err := t.readRemovals(newOneOffs)
	if err != nil {
		return err
	}
	added, replaced := t.inserting(), t.replacing()
	for _, job := range changed {
		if old := stored[job.name]; old != nil {
			err = t.replace(old, job, replaced)
		} else {
			err = t.add(job, removed, added)
		}
		if err != nil {
			return aboutJob(job.name, err)
		}
	}
	if err := added.flush(); err != nil {
		return err
	}
	return replaced.flush()
}

var errHasRun = fmt.Errorf("%w: a one-off of this name has run for that time or a later one; give new work a later time or another name", loop.ErrFinished)

// add stores a job whose name has no row, unless it is a one-off that has run and was removed.
func (t *tx) add(job wantedJob, removed removals, added *batch) error {
	before, known := removed.byName[job.name]
	e := t.edit(&row{progress: progress{DueAt: before.DueAt, Immediate: before.Immediate}, history: noHistory})
	if err := e.follow(job, true); err != nil {
		return err
	}
	switch {
	case !e.OneOff:
	case known && before.Digest == e.Digest && (e.Immediate && before.Immediate || before.DueAt == e.DueAt):
		return nil
	case e.Immediate:
	case known && e.DueAt <= before.DueAt:
		return errHasRun
	case !known && e.DueAt <= removed.forgottenUntil:
		e.recordMissed(e.Next)
		e.Missed++
		e.machine.Stop()
		t.note(slog.LevelWarn, "tickloop: a one-off is not run, as it is as old as some that finished and are forgotten", slog.String("job", job.name))
	}
	added.save(e.done())
	return nil
}

// replace gives a locked row a new definition.
func (t *tx) replace(old *row, job wantedJob, replaced *batch) error {
	if t.unchanged(old, job) { // another call has just done the same
		return nil
	}
	e := t.edit(old)
	e.expireLease()
	schedule, same := t.sameSchedule(old, job)
	newWork := isNewWork(old, job)
	scheduleEnded := !e.OneOff && (e.Finished() || e.Phase == jobstate.Stopped) // a stopped one may be busy with a RunNow
	var err error
	switch {
	case !same || newWork && (e.Immediate || scheduleEnded):
		err = e.follow(job, newWork)
	case newWork && e.Finished():
		err = errHasRun
	case newWork && e.OneOff && e.Lease != nil && len(e.Waiting()) == 0 && e.Next.IsZero():
		err = fmt.Errorf("%w: the one-off is running with its old payload and handler; give new work a later time or another name", loop.ErrBusy)
	default:
		job.schedule = schedule
		e.define(job.definition)
		e.noteWork()
		e.machine.Redefine()
	}
	if err == nil {
		replaced.save(e.done())
	}
	return err
}

// define sets the columns that Put sets.
func (e *edit) define(d definition) {
	if e.Lease != nil && e.Lease.Handler == "" && d.handler != e.handler {
		e.Lease.Handler = e.handler // the run keeps its place within that handler's limit
	}
	e.definition = d
	e.decodeRules()
	e.machine.Policy = e.rules.policy()
}

// noteWork follows define and Follow. It keeps what must outlive a one-off's row.
func (e *edit) noteWork() {
	e.Digest = 0
	if e.OneOff {
		e.Digest = e.digest()
	}
}

// follow gives the row a definition with a trigger that is new to it.
func (e *edit) follow(job wantedJob, newWork bool) error {
	if e.schedule != "" && !e.Deleted {
		_ = e.loadTrigger() // if it cannot be read, what it had overdue is not known
	}
	wanted, err := trigger.FixZone(job.trigger, e.machine.Trigger)
	if err != nil {
		return err
	}
	// The caller may have used this At before. New work needs a Scheduled of its own, which handlers take for a key.
	if e.Immediate && jobstate.IsImmediate(wanted) && micros(oneOffTime(wanted)).Int64 <= e.DueAt {
		wanted = trigger.At(time.Time{})
	}
	e.progressErr, e.Deleted, e.Fault, e.expiresAt.Valid = nil, false, "", false
	e.define(job.definition)
	if err := e.machine.Follow(wanted, newWork); err != nil {
		return err
	}
	if newWork && e.Finished() {
		return errHasRun
	}
	followed := e.machine.Trigger
	if followed != job.trigger {
		e.schedule, err = encodeTrigger(followed)
	}
	e.noteWork()
	e.DueAt, e.Immediate = micros(oneOffTime(followed)).Int64, jobstate.IsImmediate(followed)
	e.Since, e.Anchor = time.Time{}, jobstate.Anchor(followed).UTC()
	if !e.OneOff {
		e.Since = e.now
	}
	return err
}
