package trigger

import (
	"fmt"
	"math/bits"
	"time"
)

// At returns a trigger that fires once. The zero time means now.
func At(when time.Time) Trigger {
	if when.IsZero() {
		return &once{now(), defaulted}
	}
	return &once{when.Round(0), given}
}

type once struct {
	when   time.Time
	origin origin
}

func (o *once) Next(after time.Time) time.Time {
	if o.when.After(after) {
		return o.when
	}
	return time.Time{}
}

func (o *once) Instant() time.Time { return o.when }

func (o *once) String() string { return "at " + formatTime(o.when) }

func (o *once) shape() shape { return leaf(bounds{}) }

func (o *once) probe(from time.Time, s *search) (time.Time, bool) {
	s.steps--
	if o.when.Before(from) || o.when.After(lastInstant) {
		return time.Time{}, false
	}
	return o.when, true
}

// Every returns a trigger that fires at [Start] and then every d, exactly:
// daylight saving does not move it. Start defaults to d from now. A d of zero
// or less is an error.
func Every(d time.Duration, opts ...Option) (Trigger, error) {
	set, err := newSettings(opts)
	if err != nil {
		return nil, err
	}
	return newInterval(d, set)
}

func newInterval(period time.Duration, set settings) (Trigger, error) {
	if period <= 0 {
		return nil, fmt.Errorf("trigger: period %v is not positive", period)
	}
	v := &interval{period, set}
	if v.start.IsZero() {
		v.start, v.origin = now().Add(period), defaulted
	}
	return v, nil
}

type interval struct {
	period time.Duration
	settings
}

func (v *interval) Next(after time.Time) time.Time { return v.first(justAfter(after)) }

func (v *interval) String() string { return "every " + v.period.String() + v.bounds.String() }

func (v *interval) shape() shape { return leaf(v.bounds) }

func (v *interval) probe(from time.Time, s *search) (time.Time, bool) {
	s.steps--
	t := v.first(from)
	return t, !t.IsZero()
}

// first returns the first point of the grid that is not before from.
func (v *interval) first(from time.Time) time.Time {
	t := later(from, v.start)
	if t.After(v.last()) {
		return time.Time{}
	}
	if past := v.phase(t); past > 0 {
		t = t.Add(v.period - past)
	}
	if t.After(v.last()) {
		return time.Time{}
	}
	return t.In(v.loc)
}

// phase returns (t - start) mod period. It works in 128 bits because a
// Duration holds only 292 years.
func (v *interval) phase(t time.Time) time.Duration {
	seconds, nanos := t.Unix()-v.start.Unix(), t.Nanosecond()-v.start.Nanosecond()
	if nanos < 0 {
		seconds, nanos = seconds-1, nanos+1e9
	}
	hi, lo := bits.Mul64(uint64(seconds), 1e9)
	lo, carry := bits.Add64(lo, uint64(nanos), 0)
	return time.Duration(bits.Rem64(hi+carry, lo, uint64(v.period)))
}
