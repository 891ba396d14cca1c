package durable

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// rowV1 is a row of schema 1.
type rowV1 struct {
	definition
	state []byte
}

// stateV1 is the JSON of the column state in schema 1.
type stateV1 struct {
	Next    time.Time     `json:"next"`    // the first occurrence not yet dealt with
	Handled time.Time     `json:"handled"` // the latest one that has been
	Since   time.Time     `json:"since"`   // when the trigger was put, until its first occurrence
	Backlog []time.Time   `json:"backlog"`
	Run     *runV1        `json:"run"`
	Last    storedOutcome `json:"last"`
	Skipped uint64        `json:"skipped"`
	Missed  uint64        `json:"missed"`
	Busy    struct {
		To time.Time `json:"to"` // occurrences up to it are yet to be skipped
	} `json:"busy"`

	Paused  time.Time `json:"paused"`
	Deleted bool      `json:"deleted"`
	Fault   string    `json:"fault"`

	OneOff    time.Time `json:"one_off"`
	Immediate bool      `json:"immediate"`
	Expires   time.Time `json:"expires"`
}

// runV1 is leased until At if Token is set, and otherwise waits until At.
type runV1 struct {
	Scheduled time.Time `json:"scheduled"`
	Attempt   int       `json:"attempt"`
	At        time.Time `json:"at"`
	Token     string    `json:"token"`
	Manual    bool      `json:"manual"`
	Orphaned  bool      `json:"orphaned"`
}

// upgradeRow returns the row of schema 2 for one of schema 1. A state that cannot be read is kept,
// in a form that cannot be read either.
func (t *tx) upgradeRow(old rowV1) *row {
	r := &row{definition: old.definition, history: noHistory}
	r.decodeRules()
	var s stateV1
	if err := json.Unmarshal(old.state, &s); err != nil {
		r.storedProgress, r.progressErr = "schema 1: "+string(old.state), fmt.Errorf("reading the stored state: %w", err)
		r.nextAt, r.wakeAt = micros(t.Now), micros(t.Now) // so that a replica finds it, and reports it
		return r
	}
	r.progress = progress{Skipped: s.Skipped, Missed: s.Missed, Fault: s.Fault, Deleted: s.Deleted, Since: s.Since}
	r.Next, r.Broken, r.expiresAt = s.Next, s.Fault != "", micros(s.Expires)
	if !s.OneOff.IsZero() {
		r.OneOff, r.DueAt, r.Immediate, r.Digest = true, micros(s.OneOff).Int64, s.Immediate, r.digest()
	}
	mark := s.Handled
	if s.Since.After(mark) {
		mark = s.Since
	}
	if !mark.IsZero() {
		r.Handled = jobstate.HandledUpTo(mark)
	}
	if s.Deleted || s.Last.Result == Stopped && s.Next.IsZero() && s.Run == nil {
		r.Phase = jobstate.Stopped
	}
	if last := s.Last; last.Result != "" {
		r.history = r.history.with(Outcome(last))
		triedAgain := s.Run != nil && s.Run.Scheduled.Equal(last.Scheduled)
		if (last.Result == Failed || last.Result == Lost) && !triedAgain {
			r.Failed = last.Scheduled
		}
	}
	e := t.edit(r)
	e.upgradeWork(&s)
	if !jobstate.Believed(mark, e.now) {
		e.review()
	}
	return e.done()
}

// upgradeWork takes over the run, the backlog and the pause. Schema 1 put off two things that are
// now done at once: skipping what came due during a run, and taking up what was due before a pause.
func (e *edit) upgradeWork(s *stateV1) {
	e.Work = new(jobstate.Work)
	if s.Run == nil && !s.Busy.To.IsZero() && !e.OneOff {
		e.Work.Active = []jobstate.Run{{Stage: jobstate.Running}}
		e.tick(s.Busy.To)
		e.Work.Active = nil
	}
	if old := s.Run; old != nil {
		run := e.upgradedRun(old.Scheduled)
		run.Stage, run.Attempt, run.Failures, run.Manual = jobstate.Queued, old.Attempt, old.Attempt, old.Manual
		run.Final, run.Replaced = old.Orphaned, old.Orphaned
		if old.Token == "" {
			run.NotBefore, run.Wait = old.At, max(old.At.Sub(e.now), 0)
		} else {
			run.Stage, run.Failures = jobstate.Running, old.Attempt-1
			e.Lease, e.wakeAt = &lease{Token: old.Token, Orphaned: old.Orphaned}, micros(old.At)
		}
		e.Work.Active = append(e.Work.Active, run)
	}
	for _, scheduled := range s.Backlog {
		run := e.upgradedRun(scheduled)
		run.MadeUp = true
		e.Work.Waiting = append(e.Work.Waiting, run)
	}
	e.machine.Unpause() // queues the first run
	if !s.Paused.IsZero() {
		e.tick(s.Paused)
		e.machine.Pause()
	}
}

func (e *edit) upgradedRun(scheduled time.Time) jobstate.Run {
	e.Work.LastID++
	run := jobstate.Run{ID: e.Work.LastID, Scheduled: scheduled}
	if e.loadTrigger() == nil {
		run.Moved = scheduled.Sub(jobstate.Occurrence(e.machine.Trigger, scheduled))
	}
	return run
}
