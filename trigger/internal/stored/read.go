package stored

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// Parsers read the texts that a document holds as the user wrote them. They deduct their work from steps.
type Parsers struct {
	Crontab func(spec string, set schedule.Settings, load zone.Loader, steps *int) (schedule.Schedule, error)
	Fields  func(f schedule.Fields, set schedule.Settings, steps *int) (*schedule.Calendar, error)
	Window  func(w schedule.Window) (calendar.OpeningHours, error)
}

// The allowance of work for one document, in the steps of package search.
const (
	maxSteps      = 1 << 22
	zoneFileSteps = 2048 // a price is needed because one zone file has endless spellings
)

// Unmarshal returns the schedule that Marshal of any version wrote as data.
func Unmarshal(data []byte, parse Parsers) (schedule.Schedule, error) {
	doc, err := decode(data)
	if err != nil {
		return nil, err
	}
	r := reader{parse: parse, version: doc.Version, zones: zone.Cache{}, steps: maxSteps}
	return r.schedule(&doc.Trigger, 1)
}

// A reader is the state of one Unmarshal. The results of its methods are
// meaningful only if the error is nil.
type reader struct {
	parse   Parsers
	version int
	zones   zone.Cache
	size    int // schedules so far
	steps   int // left for loading zones and checking that calendars can fire
}

func (r *reader) schedule(n *node, depth int) (schedule.Schedule, error) {
	r.size++
	if err := schedule.CheckLimits(r.size, depth); err != nil {
		return nil, err
	}
	switch {
	case r.steps <= 0:
		return nil, fmt.Errorf("%w: the stored calendars and zones take too long to check", schedule.ErrSearchLimit)
	case n.kinds() != 1:
		return nil, malformed(errors.New("a trigger needs exactly one of at, every, every_date, cron, calendar, pattern, and, or, during, except and jitter"))
	case n.At != nil:
		if !isStorable(*n.At) {
			return nil, malformed(errors.New("at is the zero time or out of range"))
		}
		return &schedule.Once{When: *n.At, Origin: schedule.Restored}, nil
	case n.Every != nil:
		return r.interval(n.Every)
	case n.EveryDate != nil:
		return r.dateInterval(n.EveryDate)
	case n.Cron != nil:
		return r.cron(n.Cron)
	case n.Calendar != nil:
		return r.calendar(n.Calendar)
	case n.Pattern != nil:
		return r.pattern(n.Pattern)
	case len(n.And) > 0:
		members, err := r.members(n.And, depth)
		if joined := joinParts(n.And, members); joined != nil {
			return joined, nil
		}
		return &schedule.And{Members: members}, err
	case len(n.Or) > 0:
		members, err := r.members(n.Or, depth)
		return &schedule.Or{Members: members}, err
	case n.During != nil:
		return r.filter(n.During, true, depth)
	case n.Except != nil:
		return r.filter(n.Except, false, depth)
	}
	return r.jitter(n.Jitter, depth)
}

func (r *reader) members(nodes []node, depth int) ([]schedule.Schedule, error) {
	members := make([]schedule.Schedule, len(nodes))
	for i := range nodes {
		m, err := r.schedule(&nodes[i], depth+1)
		if err != nil {
			return nil, err
		}
		members[i] = m
	}
	return members, nil
}

func (r *reader) loadZone(name string) (*time.Location, error) {
	isOffset := strings.Contains(name, ":")
	if r.zones[name] == nil && !isOffset {
		r.steps -= zoneFileSteps
	}
	return r.zones.Load(name)
}

func (r *reader) settings(s settings) (schedule.Settings, error) {
	loc, err := r.loadZone(s.Zone)
	if err != nil {
		return schedule.Settings{}, err
	}
	return schedule.NewSettings(loc, s.Start, s.End)
}

// Without a start, an interval's times would depend on when it is read.
var errNoStart = malformed(errors.New("every has no start"))

func (r *reader) interval(n *everyNode) (schedule.Schedule, error) {
	period, err := time.ParseDuration(n.Period)
	if err != nil {
		return nil, malformed(err)
	}
	if n.Start.IsZero() {
		return nil, errNoStart
	}
	// A default start may lie after the end, so the two are checked apart.
	set, errStart := r.settings(settings{Zone: n.Zone, Start: n.Start})
	ending, errEnd := r.settings(settings{Zone: n.Zone, End: n.End})
	if err := cmp.Or(errStart, errEnd); err != nil {
		return nil, err
	}
	set.End = ending.End
	v, err := schedule.NewInterval(period, set)
	if err != nil {
		return nil, err
	}
	v.Origin = schedule.Restored
	return v, nil
}

func (r *reader) dateInterval(n *everyDateNode) (schedule.Schedule, error) {
	var allYears schedule.Bounds
	switch {
	case r.version < everyDateVersion:
		return nil, malformed(fmt.Errorf("every_date needs format version %d", everyDateVersion))
	case n.Start.IsZero() == n.Made.IsZero() || !n.Made.IsZero() && !allYears.Contains(n.Made):
		return nil, malformed(errors.New("every_date needs one of start and made"))
	}
	set, err := r.settings(n.settings)
	if err != nil {
		return nil, err
	}
	v, err := schedule.NewDateInterval(0, n.Months, n.Days, set)
	if err != nil {
		return nil, malformed(err)
	}
	v.Base, v.Origin = schedule.Later(n.Made, n.Start), schedule.Restored
	return v, nil
}

func (r *reader) cron(n *cronNode) (schedule.Schedule, error) {
	set, err := r.settings(n.settings)
	if err != nil {
		return nil, err
	}
	s, err := r.parse.Crontab(n.Spec, set, r.loadZone, &r.steps)
	if err != nil {
		return nil, fmt.Errorf("cron spec %.4096q: %w", n.Spec, err)
	}
	if v, ok := s.(*schedule.Interval); ok {
		if n.Start.IsZero() {
			return nil, errNoStart
		}
		v.Origin = schedule.Restored
	}
	return s, nil
}

func (r *reader) calendar(n *calendarNode) (schedule.Schedule, error) {
	set, err := r.settings(n.settings)
	if err != nil {
		return nil, err
	}
	return r.parse.Fields(schedule.Fields(n.fields), set, &r.steps)
}

func (r *reader) pattern(n *patternNode) (schedule.Schedule, error) {
	if r.version < patternVersion {
		return nil, malformed(fmt.Errorf("pattern needs format version %d", patternVersion))
	}
	p, err := n.pattern()
	if err != nil {
		return nil, malformed(fmt.Errorf("pattern: %w", err))
	}
	set, err := r.settings(n.settings)
	return &schedule.Calendar{Pattern: p, Settings: set}, err
}

func (r *reader) filter(n *filterNode, keepInside bool, depth int) (schedule.Schedule, error) {
	member, err := r.schedule(&n.Trigger, depth+1)
	if err != nil {
		return nil, err
	}
	set, err := r.settings(n.settings)
	if err != nil {
		return nil, err
	}
	w := schedule.Window(n.window)
	hours, err := r.parse.Window(w)
	return &schedule.Filter{Member: member, KeepInside: keepInside, Hours: hours, Window: w, Settings: set}, err
}

func (r *reader) jitter(n *jitterNode, depth int) (schedule.Schedule, error) {
	member, err := r.schedule(&n.Trigger, depth+1)
	if err != nil {
		return nil, err
	}
	reach, err := time.ParseDuration(n.Amount)
	if err != nil {
		return nil, malformed(err)
	}
	if n.Seed == nil || !isStorable(n.Made) {
		return nil, malformed(errors.New("jitter needs both seed and made"))
	}
	return &schedule.Jitter{Member: member, Reach: reach, LaterOnly: n.LaterOnly, Seed: *n.Seed, Origin: schedule.Restored, Made: n.Made}, nil
}
