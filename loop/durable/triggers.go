package durable

import (
	"time"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/trigger"
)

// oneOffTime returns an At's time before any jitter, or zero for any other trigger.
func oneOffTime(t trigger.Trigger) time.Time {
	at, ok := t.(interface{ Instant() time.Time })
	if !ok {
		return time.Time{}
	}
	return jobstate.Occurrence(t, at.Instant())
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

// withAnchor returns a stored trigger that knows again which of its times came from the clock.
func withAnchor(t trigger.Trigger, anchor time.Time) trigger.Trigger {
	if stored, ok := t.(interface {
		WithAnchor(time.Time) trigger.Trigger
	}); ok {
		return stored.WithAnchor(anchor)
	}
	return t
}

// encodeTrigger returns the text of the column schedule.
func encodeTrigger(t trigger.Trigger) (string, error) {
	encoded, err := trigger.Marshal(t)
	return sqldb.ASCII(encoded), err
}

// triggerCache saves reading the same stored trigger for each of the jobs in a batch.
type triggerCache map[string]trigger.Trigger

const maxCachedTriggers = 1000

func (c triggerCache) read(stored string) (trigger.Trigger, error) {
	if t, ok := c[stored]; ok {
		return t, nil
	}
	t, err := trigger.Unmarshal([]byte(stored))
	if len(c) == maxCachedTriggers {
		clear(c)
	}
	if err == nil {
		c[stored] = t
	}
	return t, err
}
