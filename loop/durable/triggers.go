package durable

import (
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// unwrap returns the trigger within a trigger.Spec, which hides some optional methods.
func unwrap(t trigger.Trigger) trigger.Trigger {
	if spec, ok := t.(interface{ Unwrap() trigger.Trigger }); ok {
		return spec.Unwrap()
	}
	return t
}

// immediate returns the time of an At(time.Time{}) within t, or zero.
func immediate(t trigger.Trigger) time.Time {
	if t, ok := t.(interface{ Immediate() time.Time }); ok {
		return t.Immediate()
	}
	return time.Time{}
}

// oneOffTime returns an At's time before any jitter, or zero for any other trigger.
func oneOffTime(t trigger.Trigger) time.Time {
	at, ok := t.(interface{ Instant() time.Time })
	if !ok {
		return time.Time{}
	}
	if jittered, ok := t.(interface{ Occurrence(time.Time) time.Time }); ok {
		return jittered.Occurrence(at.Instant())
	}
	return at.Instant()
}

// isImmediateOneOff reports whether t is an At whose time was left to default, jittered or not.
func isImmediateOneOff(t trigger.Trigger) bool {
	if oneOffTime(t).IsZero() {
		return false
	}
	if _, jittered := t.(interface{ Immediate() time.Time }); jittered {
		return !immediate(t).IsZero()
	}
	anchored, ok := t.(interface{ Anchor() time.Time })
	return ok && !anchored.Anchor().IsZero()
}

// inZoneOf returns an occurrence of t in the zone that t gives it, and any other time as local time.
func inZoneOf(t trigger.Trigger, occurrence time.Time) time.Time {
	if t != nil && oneOffTime(t).IsZero() && !occurrence.IsZero() {
		if own := t.Next(occurrence.Add(-1)); own.Equal(occurrence) {
			return own
		}
	}
	return local(occurrence)
}

// local keeps the zero time equal to time.Time{}.
func local(t time.Time) time.Time {
	if t.IsZero() {
		return time.Time{}
	}
	return t.Local()
}

// triggerCache saves reading the same stored trigger for each of the jobs in a batch.
type triggerCache map[string]trigger.Trigger

func (c triggerCache) read(stored string) (trigger.Trigger, error) {
	if t, ok := c[stored]; ok {
		return t, nil
	}
	t, err := trigger.Unmarshal([]byte(stored))
	if err == nil {
		c[stored] = t
	}
	return t, err
}
