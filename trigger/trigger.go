// Package trigger says when things happen. It is pure time arithmetic: use it
// alone, or pass a trigger to a scheduler.
//
// To make a trigger:
//
//   - [Parse] reads the schedules of crontab, Kubernetes, Jenkins, AWS
//     EventBridge, Quartz, Spring and systemd. A [Spec] does so in a config file or a flag.
//   - [At], [Every], [EveryDate], [Cron] and [Calendar] each make one kind.
//   - [And], [Or], [During], [Except] and [Jitter] combine triggers.
//
// To ask about one, use its Next method, [Prev], [Times], [Describe] and [Same].
// To keep one, use [FixZone], [Marshal] and [Unmarshal].
//
// Triggers are immutable, safe for concurrent use, and print readably with fmt.
// Recurring triggers cover the years 1 to 9999 and have no times after that.
//
// Named zones come from the system's zone database. A program that must run
// without one imports time/tzdata.
package trigger

import (
	"iter"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/describe"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/search"
)

// A Trigger is a set of instants. Its method is that of robfig/cron's
// Schedule, so each library takes the other's schedules.
//
// Some triggers have more methods, which are meant for schedulers. The trigger
// that [At] returns, and a [Jitter] of it, have:
//
//	// Instant returns the one time, even if it is past.
//	Instant() time.Time
//
// The triggers that [And], [Or], [During], [Except] and [Jitter] return have:
//
//	// Search is Next, but fails with ErrSearchLimit if the search gave up.
//	// A trigger of your own may have this method too.
//	Search(after time.Time) (time.Time, error)
//	// Occurrence returns the time that t, one of its times, had before any jitter.
//	Occurrence(t time.Time) time.Time
//	// Immediate returns the first time that comes from an At of the zero time,
//	// even if it is past, or else the zero time.
//	Immediate() time.Time
//
// A trigger may have read the clock when it was made: for the default start of
// an interval, for an At of the zero time, or for a Jitter. All but calendars have:
//
//	// Anchor returns the latest such reading, or the zero time.
//	Anchor() time.Time
//	// Rewind returns a copy in which each reading that is after now is now.
//	Rewind(now time.Time) Trigger
//	// WithAnchor is for a trigger from Unmarshal, which does not know what was
//	// left to default. Given the original's Anchor, it returns a copy that does.
//	WithAnchor(anchor time.Time) Trigger
//	// CountFrom returns a copy whose intervals and jitters were made at since.
//	// It moves no At, and nothing that was stored. A plain At lacks it.
//	CountFrom(since time.Time) Trigger
//
// A [Spec] has none of these. Its Unwrap method returns the trigger that does.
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
		last := after
		for {
			next := t.Next(last)
			if next.IsZero() || !next.After(last) || !until.IsZero() && next.After(until) {
				return
			}
			if !yield(next) {
				return
			}
			last = next
		}
	}
}

// Prev returns the last time of t that is strictly before the given one. It
// returns the zero time if there is none, or if its bounded search gives up.
//
// It works on a trigger of your own too, unless that one's times depend on
// when it is asked.
func Prev(t Trigger, before time.Time) time.Time {
	s, err := memberSchedule(t)
	if err != nil {
		return time.Time{}
	}
	rule, err := search.Compile(s)
	if err != nil {
		return time.Time{}
	}
	return search.Prev(rule, before)
}

// Describe says in English when t fires, as in
// "at 09:30 on Monday to Friday, Europe/Berlin". The words are for people, and
// may change. Times are in whole seconds, except in an interval that is shorter
// than a second. It shows 10 dates of a window, and about 16 KiB of a list of
// members. A trigger of your own is described by its String method, or else its type.
func Describe(t Trigger) string {
	s, err := scheduleOf(t)
	if err != nil {
		return "never"
	}
	return describe.English(s)
}

// Same reports whether a and b are the same schedule, apart from a start, a
// seed or a "now" that both left to default. Spelling does not matter:
// "0 9 * * mon" is the same as "0 9 * * 1". The order of members does.
//
// The stored form does not say what was left to default. So a default also
// matches what [Unmarshal] read, unless that is over a day later than a default
// would be now. Triggers of other packages are compared with [reflect.DeepEqual].
func Same(a, b Trigger) bool {
	x, errX := scheduleOf(a)
	y, errY := scheduleOf(b)
	if errX != nil || errY != nil {
		return errX != nil && errY != nil
	}
	return schedule.Same(x, y)
}
