package trigger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Unmarshal rebuilds a trigger from the output of [Marshal]. It refuses data
// of a newer format version, over 1 MiB, nested more than 64 deep, or holding
// more than 10,000 triggers.
//
// It does not repeat the search for a first time that [And], [During], [Except]
// and [Jitter] make, whose outcome depends on the day.
func Unmarshal(data []byte) (Trigger, error) {
	if err := checkStoredSize(data); err != nil {
		return nil, err
	}
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	// The version is read alone, because a newer format may have any shape.
	var header struct {
		Version int64 `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, malformed(err)
	}
	switch {
	case header.Version < 1:
		return nil, malformed(errors.New("it has no valid format version"))
	case header.Version > formatVersion:
		return nil, fmt.Errorf("trigger: the data has format version %d; this library reads up to version %d", header.Version, formatVersion)
	}

	var doc document
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&doc); err != nil {
		return nil, malformed(err)
	}
	r := restorer{zones: map[string]*time.Location{}, steps: 16 * baseSteps}
	t, err := r.restore(doc.Trigger, 1)
	if err != nil {
		return nil, err
	}
	return t, nil
}

func malformed(err error) error { return fmt.Errorf("trigger: malformed data: %w", err) }

// storable reports whether t is set and Marshal can write it, which an offset
// in the data can prevent at either end of the range.
func storable(t time.Time) bool {
	return !t.IsZero() && t.UTC().Year() >= 0 && !t.After(lastInstant)
}

// A restorer rebuilds the triggers of one document, with bounded work.
type restorer struct {
	zones map[string]*time.Location
	size  int // triggers so far
	steps int // left for checking that calendars can fire
}

func (s storedTrigger) kinds() (n int) {
	for _, set := range [...]bool{
		s.At != nil, s.Every != nil, s.Cron != nil, s.Calendar != nil, len(s.And) > 0, len(s.Or) > 0,
		s.During != nil, s.Except != nil, s.Jitter != nil,
	} {
		if set {
			n++
		}
	}
	return n
}

// restore returns a trigger that is meaningful only if the error is nil.
func (r *restorer) restore(s storedTrigger, depth int) (Trigger, error) {
	r.size++
	if err := checkLimits(r.size, depth); err != nil {
		return nil, err
	}
	switch {
	case r.steps <= 0:
		return nil, fmt.Errorf("%w: the stored calendars take too long to check", ErrSearchLimit)
	case s.kinds() != 1:
		return nil, malformed(errors.New("a trigger needs exactly one of at, every, cron, calendar, and, or, during, except and jitter"))
	case s.At != nil:
		if !storable(*s.At) {
			return nil, malformed(errors.New("at is the zero time or out of range"))
		}
		return &once{*s.At, restored}, nil
	case s.Every != nil:
		return r.interval(s.Every)
	case s.Cron != nil:
		return r.cron(s.Cron)
	case s.Calendar != nil:
		set, err := r.settings(s.Calendar.storedSettings)
		if err != nil {
			return nil, err
		}
		return newCalendar(s.Calendar.Fields, set, &r.steps)
	case len(s.And) > 0:
		return r.group(s.And, depth, newIntersection)
	case len(s.Or) > 0:
		return r.group(s.Or, depth, newUnion)
	case s.During != nil:
		return r.filter(s.During, true, depth)
	case s.Except != nil:
		return r.filter(s.Except, false, depth)
	}
	return r.jitter(s.Jitter, depth)
}

func (r *restorer) member(s storedTrigger, parentDepth int) (node, error) {
	t, err := r.restore(s, parentDepth+1)
	if err != nil {
		return nil, err
	}
	return asNode(t)
}

func (r *restorer) settings(s storedSettings) (_ settings, err error) {
	loc := r.zones[s.Zone]
	if loc == nil {
		if loc, err = loadZone(s.Zone); err != nil {
			return settings{}, fmt.Errorf("trigger: %w", err)
		}
		r.zones[s.Zone] = loc
	}
	set, err := newSettings([]Option{In(loc), Start(s.Start), End(s.End)})
	set.origin = restored
	return set, err
}

var errNoStart = malformed(errors.New("every has no start"))

func (r *restorer) cron(s *storedCron) (Trigger, error) {
	set, err := r.settings(s.storedSettings)
	if err != nil {
		return nil, err
	}
	t, err := newCron(s.Spec, set, &r.steps)
	if _, every := t.(*interval); every && s.Start.IsZero() {
		return nil, errNoStart // its times would depend on when it is read
	}
	return t, err
}

func (r *restorer) interval(s *storedInterval) (Trigger, error) {
	period, err := time.ParseDuration(s.Period)
	if err != nil {
		return nil, malformed(err)
	}
	if s.Start.IsZero() {
		return nil, errNoStart
	}
	// A default start may lie after End, so the two are not compared.
	set, err := r.settings(storedSettings{Zone: s.Zone, Start: s.Start})
	if err != nil {
		return nil, err
	}
	ending, err := r.settings(storedSettings{Zone: s.Zone, End: s.End})
	if err != nil {
		return nil, err
	}
	set.end = ending.end
	return newInterval(period, set)
}

func (r *restorer) group(stored []storedTrigger, depth int, build func([]node) (*combination, error)) (Trigger, error) {
	var members []node
	for _, s := range stored {
		m, err := r.member(s, depth)
		if err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	return build(members)
}

func (r *restorer) filter(s *storedFilter, keepInside bool, depth int) (Trigger, error) {
	member, err := r.member(s.Trigger, depth)
	if err != nil {
		return nil, err
	}
	set, err := r.settings(s.storedSettings)
	if err != nil {
		return nil, err
	}
	return newFilter(member, s.Window, keepInside, set)
}

func (r *restorer) jitter(s *storedJitter, depth int) (Trigger, error) {
	member, err := r.member(s.Trigger, depth)
	if err != nil {
		return nil, err
	}
	reach, err := time.ParseDuration(s.Amount)
	if err != nil {
		return nil, malformed(err)
	}
	if s.Seed == nil || !storable(s.Made) {
		return nil, malformed(errors.New("jitter needs both seed and made"))
	}
	j := &jitter{member, reach, s.LaterOnly, *s.Seed, restored, s.Made}
	c, err := j.combine()
	if err != nil {
		return nil, err
	}
	return j.asTrigger(c, newSearch(c, time.Local)).(Trigger), nil
}
