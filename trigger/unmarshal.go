package trigger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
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

	if err := checkListLengths(data); err != nil {
		return nil, err
	}
	var doc document
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&doc); err != nil {
		return nil, malformed(err)
	}
	r := restorer{version: doc.Version, zones: zoneCache{}, steps: 16 * baseSteps}
	t, err := r.restore(doc.Trigger, 1)
	if err != nil {
		return nil, err
	}
	return t, nil
}

// checkListLengths refuses valid JSON whose lists are longer than any trigger's.
// The decoder would first allocate a whole trigger for each two bytes of [0,0,…].
func checkListLengths(data []byte) error {
	const shortestDate = len(`"2030-12-25",`)
	var (
		open           []byte // for each enclosing value: '{', '[', or 'd' for a list of dates
		lastString     []byte
		members, dates int
	)
	for i := 0; i < len(data); i++ {
		switch c := data[i]; c {
		case '"':
			begin := i + 1
			for i++; data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			lastString = data[begin:i]
		case '{', '[':
			if c == '[' && bytes.EqualFold(lastString, []byte("dates")) {
				c = 'd'
			}
			open, lastString = append(open, c), nil
		case '}', ']':
			open = open[:len(open)-1]
		case ',':
			switch open[len(open)-1] {
			case '[':
				members++
			case 'd':
				dates++
			}
		}
		if members > maxSize {
			return checkLimits(members, 0)
		}
		if dates > len(data)/shortestDate {
			return malformed(errors.New("a list of dates holds something else"))
		}
	}
	return nil
}

func malformed(err error) error { return fmt.Errorf("trigger: malformed data: %w", err) }

// storable reports whether t is set and Marshal can write it, which an offset
// in the data can prevent at either end of the range.
func storable(t time.Time) bool {
	return !t.IsZero() && t.UTC().Year() >= 0 && !t.After(lastInstant)
}

// A restorer rebuilds the triggers of one document, with bounded work.
type restorer struct {
	version int
	zones   zoneCache
	size    int // triggers so far
	steps   int // left for loading zones and checking that calendars can fire
}

func (s storedTrigger) kinds() (n int) {
	for _, set := range [...]bool{
		s.At != nil, s.Every != nil, s.EveryDate != nil, s.Cron != nil, s.Calendar != nil, len(s.And) > 0, len(s.Or) > 0,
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
		return nil, fmt.Errorf("%w: the stored calendars and zones take too long to check", ErrSearchLimit)
	case s.kinds() != 1:
		return nil, malformed(errors.New("a trigger needs exactly one of at, every, every_date, cron, calendar, and, or, during, except and jitter"))
	case s.At != nil:
		if !storable(*s.At) {
			return nil, malformed(errors.New("at is the zero time or out of range"))
		}
		return &once{*s.At, restored}, nil
	case s.Every != nil:
		return r.interval(s.Every)
	case s.EveryDate != nil:
		return r.dateInterval(s.EveryDate)
	case s.Cron != nil:
		return r.cron(s.Cron)
	case s.Calendar != nil:
		set, err := r.settings(s.Calendar.storedSettings)
		if err != nil {
			return nil, err
		}
		return newCalendar(s.Calendar.Fields, set, &r.steps)
	case len(s.And) > 0:
		return r.intersection(s.And, depth)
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

func (r *restorer) zone(name string) (*time.Location, error) {
	const loadSteps = 2048 // one zone file has endless spellings
	if r.zones[name] == nil && !strings.Contains(name, ":") {
		r.steps -= loadSteps
	}
	return r.zones.load(name)
}

func (r *restorer) settings(s storedSettings) (settings, error) {
	loc, err := r.zone(s.Zone)
	if err != nil {
		return settings{}, fmt.Errorf("trigger: %w", err)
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
	t, err := parseCron(s.Spec, set, r.zone, &r.steps)
	if err != nil {
		return nil, fmt.Errorf("trigger: cron spec %.4096q: %w", s.Spec, err)
	}
	if _, every := t.(*interval); every && s.Start.IsZero() {
		return nil, errNoStart // its times would depend on when it is read
	}
	return t, nil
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

func (r *restorer) dateInterval(s *storedDateInterval) (Trigger, error) {
	switch {
	case r.version < 2:
		return nil, malformed(errors.New("every_date needs format version 2"))
	case s.Start.IsZero() == s.Made.IsZero() || !s.Made.IsZero() && !(bounds{}).contains(s.Made):
		return nil, malformed(errors.New("every_date needs one of start and made"))
	}
	set, err := r.settings(s.storedSettings)
	if err != nil {
		return nil, err
	}
	t, err := newDateInterval(0, s.Months, s.Days, set)
	if err != nil {
		return nil, malformed(err)
	}
	v := t.(*dateInterval)
	v.base, v.origin = later(s.Made, s.Start), restored
	return v, nil
}

func (r *restorer) intersection(stored []storedTrigger, depth int) (Trigger, error) {
	t, err := r.group(stored, depth, newIntersection)
	if err != nil || len(stored) != 2 || stored[0].Cron == nil || !strings.HasPrefix(stored[0].Cron.Spec, joinedMark) {
		return t, err
	}
	members := membersOf(t.(node))
	cron, isCron := members[0].(*calendar)
	if named, ok := members[1].(*calendar); ok && isCron {
		if c := rejoin(cron, named); c != nil {
			return c, nil
		}
	}
	return t, nil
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
	j := &jitter{member: member, reach: reach, laterOnly: s.LaterOnly, seed: *s.Seed, origin: restored, made: s.Made}
	n, err := j.asNode()
	if err != nil {
		return nil, err
	}
	return n.(Trigger), nil
}
