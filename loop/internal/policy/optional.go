package policy

import (
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// The optional methods of a trigger, which trigger.Trigger documents.
type (
	oneShot  interface{ Instant() time.Time }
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

// IsOneShot reports whether t is a [trigger.At], jittered or not.
func IsOneShot(t trigger.Trigger) bool {
	_, ok := t.(oneShot)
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

// Rewind returns t as if it had been made at now, if its [Anchor] is not [Believed].
func Rewind(t trigger.Trigger, now time.Time) (rewound trigger.Trigger, ok bool) {
	if a, ok := t.(anchored); ok && !Believed(a.Anchor(), now) {
		return a.Rewind(now), true
	}
	return t, false
}

// CountFrom returns t with each interval whose start was left to default counted from since.
func CountFrom(t trigger.Trigger, since time.Time) trigger.Trigger {
	if c, ok := t.(counter); ok && !IsOneShot(t) && !Anchor(t).IsZero() {
		return c.CountFrom(since)
	}
	return t
}
