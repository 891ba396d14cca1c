package jobstate

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// The optional methods of a trigger, which trigger.Trigger documents.
type (
	oneOff   interface{ Instant() time.Time }
	searcher interface {
		Search(after time.Time) (time.Time, error)
	}
	combination interface {
		Occurrence(t time.Time) time.Time
		Immediate() time.Time
	}
	anchored interface {
		Anchor() time.Time
		Rewind(now time.Time) trigger.Trigger
	}
	counter interface {
		CountFrom(since time.Time) trigger.Trigger
	}
)

// Unwrap returns the trigger within a [trigger.Spec], or nil if it is empty, and any other trigger
// as it is. The other functions of this package take its result.
func Unwrap(t trigger.Trigger) trigger.Trigger {
	switch spec := t.(type) {
	case trigger.Spec:
		return spec.Unwrap()
	case *trigger.Spec:
		if spec == nil {
			return nil
		}
		return spec.Unwrap()
	}
	return t
}

// IsOneOff reports whether t is a [trigger.At], jittered or not.
func IsOneOff(t trigger.Trigger) bool {
	_, ok := t.(oneOff)
	return ok
}

// Occurrence returns the time that due, one of t's times, had before any jitter.
func Occurrence(t trigger.Trigger, due time.Time) time.Time {
	if c, ok := t.(combination); ok {
		return c.Occurrence(due)
	}
	return due
}

// Immediate returns the first time that comes from an At of the zero time within t, or the zero time.
func Immediate(t trigger.Trigger) time.Time {
	if c, ok := t.(combination); ok {
		return c.Immediate()
	}
	return time.Time{}
}

// Anchor returns the latest reading of the clock that t holds as a default, or the zero time.
func Anchor(t trigger.Trigger) time.Time {
	if a, ok := t.(anchored); ok {
		return a.Anchor()
	}
	return time.Time{}
}

// countFrom returns t with each interval whose start was left to default counted from since.
func countFrom(t trigger.Trigger, since time.Time) trigger.Trigger {
	if c, ok := t.(counter); ok && !IsOneOff(t) && !Anchor(t).IsZero() {
		return c.CountFrom(since)
	}
	return t
}

// ask is t.Next, checked: a search that gave up, or an answer that is not after the question, is an
// error. The answer has no monotonic reading.
func ask(t trigger.Trigger, after time.Time) (next time.Time, err error) {
	if s, ok := t.(searcher); ok {
		next, err = s.Search(after)
	} else {
		next = t.Next(after)
	}
	switch {
	case err != nil:
		return time.Time{}, fmt.Errorf("finding the next time: %w", err)
	case !next.IsZero() && !next.Round(0).After(after):
		return time.Time{}, fmt.Errorf("trigger %T does not advance: Next(%s) is %s",
			t, after.Format(time.RFC3339Nano), next.Format(time.RFC3339Nano))
	}
	return next.Round(0), nil
}

// dueAtOnce returns the time of t that runs even though it is past, or the zero time. That is the
// time of a one-off, or of an At of the zero time within t.
func dueAtOnce(t trigger.Trigger) time.Time {
	if at, ok := t.(oneOff); ok {
		return at.Instant().Round(0)
	}
	return Immediate(t).Round(0)
}

// nextFunc returns the first occurrence after a time, or the zero time.
type nextFunc func(after time.Time) (time.Time, error)

// lastUpTo bisects for the last occurrence that is not after until, given one that is not.
func lastUpTo(next nextFunc, known, until time.Time) (time.Time, error) {
	for known.Before(until) {
		middle := known.Add(until.Sub(known) / 2)
		if seconds := until.Unix()/2 - known.Unix()/2; seconds > 1 { // a Duration may not hold the span
			middle = time.Unix(known.Unix()+seconds, 0).In(until.Location())
		}
		found, err := next(middle)
		switch {
		case err != nil:
			return known, err
		case found.IsZero() || found.After(until):
			until = middle
		default:
			known = found
		}
	}
	return known, nil
}

// walked is the occurrences that a walk has passed.
type walked struct {
	latest []time.Time // the last few, oldest first
	count  uint64      // of them all; it stops at MaxCatchUp more than latest holds
	next   time.Time   // the first that it did not pass; zero if none is left, or after an error
}

// walk goes from first, which is an occurrence, up to until, and keeps the latest few in buffer. It
// asks once for a job that is on time, and a bounded number of times after a gap of any length. With
// an error it returns what it had found.
func walk(next nextFunc, first, until time.Time, keep int, buffer []time.Time) (w walked, err error) {
	w = walked{latest: buffer[:0], next: first}
	for err == nil && !w.next.IsZero() && !w.next.After(until) {
		if w.count == uint64(keep)+MaxCatchUp {
			w.next, err = fillWithLatest(w.latest, next, first, until)
			break
		}
		if len(w.latest) == keep {
			w.latest = append(w.latest[:0], w.latest[1:]...)
		}
		w.latest = append(w.latest, w.next)
		w.count++
		w.next, err = next(w.next)
	}
	return w, err
}

// fillWithLatest overwrites times with the last occurrences up to until, and returns the one after
// them. If the search for them fails, times is unchanged.
func fillWithLatest(times []time.Time, next nextFunc, first, until time.Time) (after time.Time, err error) {
	latest, limit := make([]time.Time, len(times)), until
	for i := len(latest) - 1; i >= 0; i-- {
		latest[i], err = lastUpTo(next, first, limit)
		if err != nil {
			return time.Time{}, err
		}
		limit = latest[i].Add(-1)
	}
	copy(times, latest)
	return next(until)
}
