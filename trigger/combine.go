package trigger

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/dialect"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/search"
)

// ErrSearchLimit means that the search for a combined trigger's next time gave
// up, so there may or may not be one.
var ErrSearchLimit = schedule.ErrSearchLimit

// And returns a trigger that fires when all of ts do, to the nanosecond. To
// keep a trigger within certain hours or days, use [During] instead.
//
// The search for a common time is bounded. And returns an error wrapping
// [ErrSearchLimit] if it gives up before the first one, searching from the
// members' latest [Start], or from now if none has one.
//
// A member may be of your own type, here and in the other combinations. If it
// panics or fails to advance, the search gives up. One that counts from whenever
// it is asked, as robfig/cron's @every does, is refused; use [Every].
func And(ts ...Trigger) (Trigger, error) {
	members, err := memberSchedules(ts)
	return buildChecked(&schedule.And{Members: members}, err, func(r search.Rule) error {
		return search.CheckFires(r, "the members of And never met; to fire only inside or outside a window, use During or Except")
	})
}

// Or returns a trigger that fires when any of ts does, and once where several
// coincide.
func Or(ts ...Trigger) (Trigger, error) {
	members, err := memberSchedules(ts)
	return build(&schedule.Or{Members: members}, err)
}

func memberSchedules(ts []Trigger) ([]schedule.Schedule, error) {
	if len(ts) == 0 {
		return nil, errors.New("both And and Or need at least one member")
	}
	members := make([]schedule.Schedule, len(ts))
	for i, t := range ts {
		s, err := memberSchedule(t)
		if err != nil {
			return nil, err
		}
		members[i] = s
	}
	return members, nil
}

// During returns a trigger that fires at those times of t that lie inside w.
// [In] sets the window's zone, which is not taken from t. [Start] and [End]
// bound the result. As with [And], it is an error if a bounded search finds no
// first time.
func During(t Trigger, w Window, opts ...Option) (Trigger, error) {
	f, err := newFilter(t, w, true, opts)
	return buildChecked(f, err, checkFilterFires)
}

// Except is as [During], but keeps the times of t that lie outside w.
func Except(t Trigger, w Window, opts ...Option) (Trigger, error) {
	f, err := newFilter(t, w, false, opts)
	return buildChecked(f, err, checkFilterFires)
}

func newFilter(t Trigger, w Window, keepInside bool, opts []Option) (*schedule.Filter, error) {
	member, err := memberSchedule(t)
	if err != nil {
		return nil, err
	}
	o, err := applyOptions(opts)
	if err != nil {
		return nil, err
	}
	text := w.text()
	hours, err := dialect.Window(text)
	return &schedule.Filter{Member: member, KeepInside: keepInside, Hours: hours, Window: text, Settings: o.Settings}, err
}

func checkFilterFires(r search.Rule) error {
	return search.CheckFires(r, "the window lets none of the trigger's times through")
}

// Jitter returns a trigger that moves each occurrence of t by its own amount
// within ±d. The amount depends only on the seed and the occurrence. So each
// fires exactly once and nothing drifts, even if occurrences change places.
//
// An occurrence keeps its own time if it would move:
//
//   - from the future to before Jitter was called;
//   - out of t's [Start] and [End]. In an [Or], these are the bounds of the member
//     that it comes from, or the widest if another Jitter lies between;
//   - exactly onto another occurrence.
//
// A d that is negative or spans more than 1,024 occurrences is an error. That is
// checked on the next 4,096 occurrences. A denser burst further off slows the
// search, or makes it give up.
//
// Jitter of an [At] is still an At to a scheduler: it runs even if past.
func Jitter(t Trigger, d time.Duration, opts ...JitterOption) (Trigger, error) {
	member, err := memberSchedule(t)
	j := &jitter{Member: member, Reach: d, Seed: rand.Uint64(), Origin: schedule.Defaulted, Made: schedule.Now()}
	for _, opt := range opts {
		if opt == nil {
			return nil, prefixed(errNilOption)
		}
		opt(j)
	}
	return buildChecked((*schedule.Jitter)(j), err, func(r search.Rule) error {
		if !search.Instant(r).IsZero() {
			return nil
		}
		if err := search.CheckSpan(r); err != nil {
			return err
		}
		return search.CheckFires(r, "Jitter found no first time; nest fewer of them, or use smaller amounts")
	})
}

// A JitterOption adjusts [Jitter].
type JitterOption func(*jitter)

type jitter schedule.Jitter

// LaterOnly makes [Jitter] delay occurrences by up to d and never advance them.
func LaterOnly() JitterOption { return func(j *jitter) { j.LaterOnly = true } }

// Seed fixes the amounts by which [Jitter] moves occurrences, for a trigger
// that is rebuilt at each start of a program. The default seed is random.
//
// Use it with [LaterOnly]. A rebuilt trigger does not know what has run, so an
// occurrence that ran early comes again if its own time is still ahead. One
// that is kept with [Marshal] has no such gap.
func Seed(seed uint64) JitterOption {
	return func(j *jitter) { j.Seed, j.Origin = seed, schedule.Given }
}
