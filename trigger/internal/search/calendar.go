package search

import (
	"math"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// A calendarRule finds the instants at which a zone's clock shows a pattern.
type calendarRule struct {
	matcher
	source              *schedule.Calendar
	firstUnix, lastUnix int64 // the bounds, in whole seconds
}

func newCalendar(c *schedule.Calendar) *calendarRule {
	return &calendarRule{newMatcher(&c.Pattern), c, ceilUnix(c.First()), c.Last().Unix()}
}

// FiresAgain reports whether the clock of loc shows p at any time from now on.
// It deducts its work from steps.
func FiresAgain(p *calendar.Pattern, loc *time.Location, steps *int) bool {
	if newMatcher(p).everyDate {
		return true // no zone skips the same time of day on every date
	}
	c := newCalendar(&schedule.Calendar{Pattern: *p, Settings: schedule.Settings{Zone: loc}})
	return c.scan(schedule.Now().Unix(), steps) != calendar.Never
}

func (c *calendarRule) Next(after time.Time) time.Time {
	var steps int
	return c.firstFrom(min(after.Unix(), c.lastUnix)+1, &steps)
}

func (c *calendarRule) outline() outline { return leafOutline(c.source.Bounds) }

func (c *calendarRule) probe(from time.Time, s *search) (time.Time, bool) {
	s.steps--
	t := c.firstFrom(ceilUnix(from), &s.steps)
	return t, !t.IsZero()
}

func ceilUnix(t time.Time) int64 {
	if t.Nanosecond() > 0 {
		return t.Unix() + 1
	}
	return t.Unix()
}

// firstFrom returns the first time within the bounds that is not before the Unix time from.
func (c *calendarRule) firstFrom(from int64, steps *int) time.Time {
	if c.source.NoDate {
		return time.Time{}
	}
	unix := c.scan(max(from, c.firstUnix), steps)
	if unix > c.lastUnix {
		return time.Time{}
	}
	return time.Unix(unix, 0).In(c.source.Zone)
}

// scan returns the first Unix time to fire that is not before from. If there is
// none within the bounds, it returns a time beyond them.
//
// It walks forward through stretches of constant offset, in which readings and
// instants correspond one to one. It starts early enough to learn whether from
// lies in a repeated hour.
func (c *calendarRule) scan(from int64, steps *int) int64 {
	const unknown = math.MinInt64
	var (
		// The clock has shown or skipped every reading below passed.
		passed int64 = unknown
		// The pattern's first match from the reading asked on is match. The
		// next stretch can often use the same answer.
		asked, match int64 = calendar.Never, 0
	)
	stretchBegins := from - zone.MaxShift
	for from <= c.lastUnix && stretchBegins <= c.lastUnix {
		offset, stretchEnds := zone.OffsetAt(c.source.Zone, stretchBegins)
		if stretchEnds > from {
			begin := max(stretchBegins, from)
			reading := begin + offset
			if c.FixedTime && passed != unknown && (passed > reading || stretchBegins >= from) {
				reading = passed // leave out a repeated hour, or take in a skipped one
			}
			if reading < asked || reading > match {
				asked, match = reading, c.nextReading(reading, steps)
			}
			// Only if this stretch ends soon can the clock go back to before reading.
			settled := stretchEnds == calendar.Never || stretchEnds-begin > zone.MaxShift
			switch {
			case match == calendar.Never:
				if settled {
					return calendar.Never
				}
			case match-offset < stretchEnds:
				return max(match-offset, begin) // a skipped reading fires right after the gap
			case settled && match-offset-zone.MaxShift > stretchEnds:
				// The match is far off. Jump over the stretches in between.
				stretchBegins, passed = match-offset-zone.MaxShift, unknown
				continue
			}
		}
		*steps -= 2
		stretchBegins, passed = stretchEnds, max(passed, stretchEnds+offset)
	}
	return calendar.Never
}
