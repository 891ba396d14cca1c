// Package policy holds the rules that in-memory and stored jobs share: how a trigger is asked,
// which missed occurrences run, how long a retry waits, and which stored times are believed.
//
// It reads no clock and takes no lock. Errors carry no package prefix: the caller adds its own.
package policy

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// Ask is t.Next, checked: a search that gave up, or an answer that is not after the question, is
// an error. The answer has no monotonic reading. A user's trigger may block or panic, so call Ask
// with no lock held.
func Ask(t trigger.Trigger, after time.Time) (next time.Time, err error) {
	if s, ok := t.(searcher); !ok {
		next = t.Next(after)
	} else if next, err = s.Search(after); err != nil {
		return time.Time{}, fmt.Errorf("finding the next time: %w", err)
	}
	if next = next.Round(0); !next.IsZero() && !next.After(after) {
		return time.Time{}, fmt.Errorf("trigger %T does not advance: Next(%s) is %s",
			t, after.Format(time.RFC3339Nano), next.Format(time.RFC3339Nano))
	}
	return next, nil
}

// Origin returns the time to [Ask] about for a job's first occurrence: since if that is set, else
// now, except that a one-shot whose time is past still runs, as does an At of the zero time within t.
func Origin(t trigger.Trigger, now, since time.Time) time.Time {
	if !since.IsZero() {
		return since.Round(0).In(now.Location()) // a user's trigger may take its zone from the question
	}
	if at, ok := t.(oneShot); ok {
		return at.Instant().Add(-1)
	}
	if first := Immediate(t); !first.IsZero() && !first.After(now) {
		return first.Add(-1)
	}
	return now
}

// MaxAhead is how far ahead of the clock a mark may be and still be believed.
const MaxAhead = 24 * time.Hour

// Believed reports whether a mark, a time up to which occurrences have been dealt with, still
// holds at now. One further ahead was made under a wrong clock, and obeying it would silence the job.
func Believed(mark, now time.Time) bool { return !mark.After(now.Add(MaxAhead)) }
