package durable

import (
	"math"
	"strings"
	"time"

	"github.com/tickloop/tickloop/loop/internal/policy"
	"github.com/tickloop/tickloop/trigger"
)

// state is a job's place in its schedule. Its JSON is part of the stored format. Its methods
// touch no database and read no clock: the caller holds the row's lock, and passes the database's
// time. All times are in UTC.
//
// An occurrence moves from Next to Backlog to Run to Last, or is counted in Skipped or Missed.
type state struct {
	Next    time.Time   `json:"next,omitzero"`     // the first occurrence not yet dealt with
	Handled time.Time   `json:"handled,omitzero"`  // the latest one that has been
	Backlog []time.Time `json:"backlog,omitempty"` // those that wait their turn, oldest first
	Run     *storedRun  `json:"run,omitempty"`
	Busy    span        `json:"busy,omitzero"` // occurrences within it are yet to be skipped
	Last    outcome     `json:"last,omitzero"`
	Skipped uint64      `json:"skipped,omitzero"`
	Missed  uint64      `json:"missed,omitzero"`

	Since      time.Time `json:"since,omitzero"`      // when the trigger was put, until its first occurrence
	Distrusted time.Time `json:"distrusted,omitzero"` // a mark that was too far ahead of the clock

	Paused  time.Time `json:"paused,omitzero"`
	Deleted bool      `json:"deleted,omitzero"` // the row stays only until Run's lease ends
	Fault   string    `json:"fault,omitzero"`   // how the trigger failed, which ended the job

	OneOff    time.Time `json:"one_off,omitzero"`   // an At's time, before any jitter
	Immediate bool      `json:"immediate,omitzero"` // that At was left to mean "now"
	Expires   time.Time `json:"expires,omitzero"`   // when a finished one-off is removed
}

// storedRun is leased if Token is set, and otherwise waits until At.
type storedRun struct {
	Scheduled time.Time `json:"scheduled"`
	Attempt   int       `json:"attempt,omitzero"`  // how many have been made, with the leased one
	At        time.Time `json:"at"`                // the end of the lease or of the wait
	Token     string    `json:"token,omitzero"`    // unique to one claim
	Manual    bool      `json:"manual,omitzero"`   // from RunNow: neither a pause nor Grace stops it
	Orphaned  bool      `json:"orphaned,omitzero"` // its job was deleted, so its end is not recorded
}

type span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

type outcome struct {
	Result    Result    `json:"result"`
	Scheduled time.Time `json:"scheduled"`
	Ended     time.Time `json:"ended"`
	Attempt   int       `json:"attempt,omitzero"`
	Error     string    `json:"error,omitzero"`
}

func (s *state) leased() bool { return s.Run != nil && s.Run.Token != "" }

func (s *state) leasedTo(token string) bool { return s.Run != nil && s.Run.Token == token }

func (s *state) paused() bool { return !s.Paused.IsZero() }

func (s *state) finished() bool { return s.Run == nil && len(s.Backlog) == 0 && s.Next.IsZero() }

// removable reports whether the row has no more use.
func (s *state) removable(now time.Time) bool {
	return s.Run == nil && (s.Deleted || s.finished() && !s.Expires.IsZero() && !s.Expires.After(now))
}

// nextStart is when the job is next due to start a run, or zero.
func (s *state) nextStart() time.Time {
	switch {
	case s.Run != nil && !s.leased() && (s.Run.Manual || !s.paused()):
		return s.Run.At
	case s.paused():
		return time.Time{}
	case len(s.Backlog) > 0:
		return s.Backlog[0]
	}
	return s.Next
}

// wakeTime is when some replica must next look at the row, or zero.
func (s *state) wakeTime() time.Time {
	switch {
	case s.leased():
		return s.Run.At
	case s.finished():
		return s.Expires
	}
	return s.nextStart()
}

// never stands for the zero time in the indexed columns, where it sorts last.
const never = math.MaxInt64

// toMicros rounds up, so that nothing is found due early.
func toMicros(t time.Time) int64 {
	if t.IsZero() {
		return never
	}
	return t.Add(time.Microsecond - 1).UnixMicro()
}

// follow puts the job on a new trigger, from now. Runs that are under way or in the backlog stay.
func (s *state) follow(t trigger.Trigger, now time.Time) error {
	if !policy.Believed(s.mark(), now) {
		s.Missed += uint64(len(s.Backlog))
		s.Distrusted, s.Handled, s.Backlog = s.mark(), time.Time{}, nil
	}
	from := policy.Origin(t, now, time.Time{})
	if first := policy.Immediate(t); !first.IsZero() {
		from = first.Add(-1)
	}
	next, err := policy.Ask(t, from)
	// A one-off in the past still runs, unless it is the very occurrence that just did.
	if err == nil && !next.IsZero() && (next.Equal(s.Handled) || !policy.IsOneShot(t) && next.Before(s.Handled)) {
		next, err = policy.Ask(t, s.Handled)
	}
	s.Next, s.Fault, s.Expires = next.UTC(), "", time.Time{}
	s.OneOff, s.Immediate = oneOffTime(t).UTC(), isImmediateOneOff(t)
	if s.Since = now; !s.OneOff.IsZero() {
		s.Since = time.Time{}
	}
	return err
}

// mark returns the time up to which nothing is left to become a run.
func (s *state) mark() time.Time {
	if s.Since.After(s.Handled) {
		return s.Since
	}
	return s.Handled
}

// checkDistrusted believes a mark again if the clock has jumped to it: then it was the clock that
// had been wrong, as after a boot at 1970. A clock that only ticks its way there proves nothing.
func (s *state) checkDistrusted(t trigger.Trigger, now time.Time) {
	const jump = time.Minute
	if s.Distrusted.IsZero() || !policy.Believed(s.Distrusted, now) {
		return
	}
	if s.OneOff.IsZero() && now.Sub(s.Next) > jump {
		s.collect(t, policy.Missed{}, s.Distrusted)
	}
	s.Distrusted = time.Time{}
}

// advance deals with the occurrences up to now, or up to a pause.
func (s *state) advance(t trigger.Trigger, r rules, now time.Time) {
	s.checkDistrusted(t, now)
	until := now
	if s.paused() {
		until = earlier(now, s.Paused)
	}
	// A one-off is never skipped: it runs after the run that it found.
	if s.OneOff.IsZero() && !s.Busy.To.IsZero() {
		s.admit(t, r, earlier(s.Busy.From, until))
		skipped := s.collect(t, policy.Missed{}, earlier(s.Busy.To, until))
		s.Skipped += skipped.Missed + uint64(len(skipped.Run))
	}
	s.Busy = span{}
	s.admit(t, r, until)
}

// admit adds the occurrences up to until to the backlog, which keeps the latest CatchUp of them.
func (s *state) admit(t trigger.Trigger, r rules, until time.Time) {
	due := s.collect(t, policy.Missed{CatchUp: r.CatchUp}, until)
	for _, occurrence := range due.Run {
		s.Backlog = append(s.Backlog, occurrence.UTC())
	}
	excess := max(len(s.Backlog)-max(r.CatchUp, 1), 0)
	s.Backlog = s.Backlog[excess:]
	s.Missed += due.Missed + uint64(excess)
}

// collect moves Next past until, and returns what it passed.
func (s *state) collect(t trigger.Trigger, m policy.Missed, until time.Time) policy.Due {
	due, err := m.Collect(policy.Asking(t), s.Next, until, nil)
	s.Next = due.Next.UTC()
	if due.Latest.After(s.Handled) {
		s.Handled, s.Since = due.Latest.UTC(), time.Time{}
	}
	if err != nil {
		s.Fault = err.Error()
	}
	return due
}

// expireLease ends a lease that has run out, and reports whether there was one.
func (s *state) expireLease(r rules, now time.Time) bool {
	run := s.Run
	if !s.leased() || run.At.After(now) {
		return false
	}
	run.Token = ""
	if !run.Orphaned {
		s.Last = outcome{Result: Lost, Scheduled: run.Scheduled, Ended: now, Attempt: run.Attempt}
	}
	if run.Orphaned || r.AtMostOnce {
		s.Run = nil
	}
	return true
}

// acquire leases the run that is next in turn, and reports whether one may start now.
func (s *state) acquire(r rules, now time.Time, token string, until time.Time) bool {
	for {
		if s.Run == nil {
			if len(s.Backlog) == 0 || s.paused() {
				return false
			}
			s.Run = &storedRun{Scheduled: s.Backlog[0], At: s.Backlog[0]}
			s.Backlog = s.Backlog[1:]
		}
		run := s.Run
		if s.leased() || run.At.After(now) || s.paused() && !run.Manual {
			return false
		}
		if run.Attempt > 0 || run.Manual || !r.missed().TooLate(run.Scheduled, now) {
			run.Attempt++
			run.Token, run.At = token, until
			return true
		}
		s.miss(run.Scheduled, now)
	}
}

func (s *state) miss(scheduled, now time.Time) {
	s.Run, s.Last = nil, outcome{Result: Missed, Scheduled: scheduled, Ended: now}
	s.Missed++
}

// release undoes acquire, for a run whose handler was never called.
func (s *state) release(now time.Time) {
	s.Run.Attempt--
	s.Run.Token, s.Run.At = "", now
	if s.Run.Orphaned {
		s.Run = nil
	}
}

const maxErrorBytes = 1000

// finish records the end of the leased run, which was certainly running throughout busy.
func (s *state) finish(r rules, busy span, ended time.Time, result Result, message string) {
	run := s.Run
	s.Run = nil
	if run.Orphaned {
		return
	}
	message = strings.ToValidUTF8(message[:min(len(message), maxErrorBytes)], "\uFFFD")
	s.Last = outcome{result, run.Scheduled, ended, run.Attempt, message}
	switch result {
	case Stopped:
		s.Next, s.Backlog = time.Time{}, nil
	case Failed:
		if wait, again := r.retry().Wait(run.Attempt); again {
			busy.To = ended.Add(wait)
			run.Token, run.At = "", busy.To
			s.Run = run
		}
	}
	// The next claim does the skipping, so that a result can be recorded without reading the trigger.
	if !s.Next.IsZero() && !s.Next.After(busy.To) {
		s.Busy = busy
	}
}

// resume drops the occurrences that fell in the pause, except a one-off's.
func (s *state) resume(t trigger.Trigger, r rules, now time.Time) {
	if !s.paused() {
		return
	}
	busy := s.Busy
	s.advance(t, r, now)
	s.Paused, s.Busy = time.Time{}, busy
	if s.OneOff.IsZero() {
		s.collect(t, policy.Missed{}, now)
	}
}

// retain starts a finished one-off's time in the table.
func (s *state) retain(now time.Time, retention time.Duration) {
	switch {
	case s.OneOff.IsZero() || !s.finished():
		s.Expires = time.Time{}
	case !s.Expires.IsZero():
	case s.OneOff.After(now):
		s.Expires = earlier(s.OneOff.Add(retention), lastStorable)
	default:
		s.Expires = now.Add(retention)
	}
}

// lastStorable is about the last time that JSON can hold.
var lastStorable = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
