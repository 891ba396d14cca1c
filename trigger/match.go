package trigger

import (
	"fmt"
	"math"
	"time"
)

// A calendar fires when a zone's clock shows a pattern. It is the trigger
// behind Cron, Calendar and every dialect of Parse.
type calendar struct {
	pattern
	settings
	firstUnix, lastUnix int64 // the bounds, in whole seconds

	// fixedTime says that neither the hour nor the minute begins with *. Such
	// a trigger fires when the clock first reaches or passes a match; any
	// other fires whenever the clock shows one.
	fixedTime bool

	// What Cron or Calendar was given. A dialect's translation may need both.
	spec   string
	fields *Fields
}

func blankCalendar(set settings) *calendar {
	return &calendar{settings: set, firstUnix: ceilUnix(later(set.start, firstInstant)), lastUnix: set.last().Unix()}
}

func (c *calendar) Next(after time.Time) time.Time {
	var steps int
	return c.firstWithinBounds(min(after.Unix(), c.lastUnix)+1, &steps)
}

func (c *calendar) String() string {
	if c.fields != nil && c.spec != "" {
		return fmt.Sprintf("cron %q and calendar %v%v", c.spec, c.fields.describe(), c.settings)
	}
	if c.fields != nil {
		return fmt.Sprintf("calendar %v%v", c.fields.describe(), c.settings)
	}
	return fmt.Sprintf("cron %q%v", c.spec, c.settings)
}

func (c *calendar) shape() shape {
	if c.fields != nil && c.spec != "" { // stored as an and of two
		return shape{bounds: c.bounds, common: c.bounds, size: 3, depth: 2}
	}
	return leaf(c.bounds)
}

func (c *calendar) probe(from time.Time, s *search) (time.Time, bool) {
	s.steps--
	t := c.firstWithinBounds(ceilUnix(from), &s.steps)
	return t, !t.IsZero()
}

func ceilUnix(t time.Time) int64 {
	if t.Nanosecond() > 0 {
		return t.Unix() + 1
	}
	return t.Unix()
}

func (c *calendar) firstWithinBounds(from int64, steps *int) time.Time {
	if unix := c.first(max(from, c.firstUnix), c.lastUnix, steps); unix <= c.lastUnix {
		return time.Unix(unix, 0).In(c.loc)
	}
	return time.Time{}
}

// first returns the first Unix time to fire that is not before from, or any
// time after last if there is none by then.
//
// It walks forward through stretches of constant offset, in which readings and
// instants correspond one to one. It starts early enough to learn whether from
// lies in a repeated hour.
func (c *calendar) first(from, last int64, steps *int) int64 {
	const unknown = math.MinInt64
	var (
		passed    int64 = unknown // the clock has shown or skipped every reading below this
		asked     int64 = never   // the pattern's first match from asked on
		match     int64           // is match
		stretchAt = from - maxShift
	)
	for from <= last && stretchAt <= last {
		offset, end := zoneAt(c.loc, stretchAt)
		if end > from {
			begin := max(stretchAt, from)
			wall := begin + offset
			if c.fixedTime && passed != unknown && (passed > wall || stretchAt >= from) {
				wall = passed // skip a repeated hour, or take in a gap
			}
			if wall < asked || wall > match {
				asked, match = wall, c.next(wall, steps)
			}
			// Unless the stretch ends soon, no later one goes back before wall.
			settled := end == never || end-begin > maxShift
			switch {
			case match == never:
				if settled {
					return never
				}
			case match-offset < end:
				return max(match-offset, begin)
			case settled && match-offset-maxShift > end:
				stretchAt, passed = match-offset-maxShift, unknown
				continue
			}
		}
		*steps -= 2
		stretchAt, passed = end, max(passed, end+offset)
	}
	return never
}
