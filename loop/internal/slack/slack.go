// Package slack says how late a timer may be, so that it can share a wake-up with its neighbours.
package slack

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// Rule is a fixed slack, or Proportional. Under either, a timer that is due already has no slack.
type Rule time.Duration

// Proportional allows each timer a thousandth of its delay, and MaxProportional at most.
const Proportional Rule = -1

// MaxProportional is about as late as a timer of package time is in an idle process.
const MaxProportional = time.Millisecond

// For returns the slack of a deadline that is delay away.
func (r Rule) For(delay time.Duration) time.Duration {
	return time.Duration(r.Limit(0, r.Units(int64(delay))))
}

// Units returns the same slack in the two bytes that a timer has room for. Under Proportional a
// unit is a microsecond. Under a fixed rule it is the whole slack.
func (r Rule) Units(delay int64) uint16 {
	if r != Proportional {
		return uint16(min(max(delay, 0), 1))
	}
	if delay >= 1000*int64(MaxProportional) {
		return uint16(MaxProportional / time.Microsecond)
	}
	return uint16(uint64(max(delay, 0)) / 1000 / uint64(time.Microsecond))
}

// Limit returns the latest wake-up for a deadline that has this many units of slack.
func (r Rule) Limit(when int64, units uint16) int64 {
	unit := int64(r)
	if r == Proportional {
		unit = int64(time.Microsecond)
	}
	return gotime.After(when, int64(units)*unit)
}

// Horizon returns how far ahead timers must be in order for the next wake-up to be planned.
func (r Rule) Horizon(now int64) int64 {
	most := int64(r)
	if r == Proportional {
		most = int64(MaxProportional)
	}
	return min(gotime.After(gotime.After(now, most), most), gotime.Never-1)
}
