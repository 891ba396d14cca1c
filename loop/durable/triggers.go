package durable

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/policy"
	"github.com/tickloop/tickloop/trigger"
)

// oneOffTime returns an At's time before any jitter, or zero for any other trigger.
func oneOffTime(t trigger.Trigger) time.Time {
	at, ok := t.(interface{ Instant() time.Time })
	if !ok {
		return time.Time{}
	}
	return policy.Occurrence(t, at.Instant())
}

// isImmediateOneOff reports whether t is an At whose time was left to default, jittered or not.
func isImmediateOneOff(t trigger.Trigger) bool {
	if oneOffTime(t).IsZero() {
		return false
	}
	if _, jittered := t.(interface{ Immediate() time.Time }); jittered {
		return !policy.Immediate(t).IsZero()
	}
	return !policy.Anchor(t).IsZero()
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
