// Package trigger says when things happen: once, at intervals, by crontab
// line or calendar fields, and in combinations of those. [Parse] also reads the
// schedules of Jenkins, AWS EventBridge, Quartz, Spring and systemd.
//
// The package is pure time arithmetic. Its triggers are immutable, safe for
// concurrent use, and print readably with fmt. Recurring triggers cover the
// years 1 to 9999 and have no times after that.
//
// Named zones come from the system's zone database. A program that must run
// without one imports time/tzdata.
package trigger

import (
	"iter"
	"time"
)

// A Trigger is a set of instants. Its method is that of robfig/cron's
// Schedule, so each library takes the other's schedules.
//
// Optional methods tell a scheduler what Next cannot:
//
//	Instant() time.Time
//
// is on the trigger that [At] returns, and on a [Jitter] of it. It gives the
// one time, even if past.
//
//	Search(after time.Time) (time.Time, error)
//
// is on the triggers that [And], [Or], [During], [Except] and [Jitter] return.
// It is Next, but with an error wrapping [ErrSearchLimit] when the search gave
// up rather than ran out of times. A trigger of your own may have it too.
//
//	Occurrence(t time.Time) time.Time
//	Immediate() time.Time
//
// are on the same triggers. Occurrence gives the time that t, one of the
// trigger's times, had before any jitter. Immediate gives the first time that
// comes from an At of the zero time, even if past, or else the zero time.
//
//	Anchor() time.Time
//	Rewind(now time.Time) Trigger
//	CountFrom(since time.Time) Trigger
//
// are on the triggers that may have read the clock for a default: the start of
// an interval, the time of an At, or when a Jitter was made. Anchor gives the
// latest such reading, or the zero time. Rewind gives a copy in which the
// readings after now are now. CountFrom gives a copy whose intervals and
// jitters were made at since; it moves no At, and nothing that was stored.
//
//	Unwrap() Trigger
//
// is on a [Spec], and gives the trigger that has these methods.
type Trigger interface {
	// Next returns the first time strictly after the given one, or the zero
	// time when none is left.
	Next(after time.Time) time.Time
}

// Must returns t, and panics if err is not nil. It is for triggers that are
// written out in the program.
func Must(t Trigger, err error) Trigger {
	if err != nil {
		panic(err)
	}
	return t
}

// Times lists in order the times of t that are strictly after after and no
// later than until. A zero until means no end. The list also ends where a
// search gives up or t fails to advance.
func Times(t Trigger, after, until time.Time) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		if t == nil {
			return
		}
		for last := after; ; {
			next := t.Next(last)
			if next.IsZero() || !next.After(last) || !until.IsZero() && next.After(until) || !yield(next) {
				return
			}
			last = next
		}
	}
}

// The first and last instants at which a recurring trigger can fire. The zero
// time itself means "none".
var (
	firstInstant = time.Time{}.Add(1)
	lastInstant  = time.Date(lastYear, 12, 31, 23, 59, 59, 999_999_999, time.UTC)
)

// justAfter turns the exclusive bound of Next into the inclusive one used
// inside the package, without its monotonic reading.
func justAfter(t time.Time) time.Time {
	if t.After(lastInstant) {
		return t.Round(0)
	}
	return later(t.Round(0).Add(1), firstInstant)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func now() time.Time { return time.Now().Round(0) }

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
