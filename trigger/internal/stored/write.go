package stored

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// Marshal returns the stored form of s.
func Marshal(s schedule.Schedule) ([]byte, error) {
	w := writer{version: firstVersion, zones: zone.Cache{}, zoneNames: map[*time.Location]string{}}
	n, err := w.node(s)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(document{w.version, n})
	if err != nil {
		return nil, err
	}
	if err := checkSize(len(data)); err != nil {
		return nil, err
	}
	return data, nil
}

// A writer is the state of one Marshal.
type writer struct {
	version   int // the oldest that can hold what was written
	zones     zone.Cache
	zoneNames map[*time.Location]string // of the zones that were checked

	// leastBytes adds up the parts that can be long. A tree that lists one long
	// member many times is then refused before it is encoded.
	leastBytes int
}

// node returns a result that is meaningful only if the error is nil.
func (w *writer) node(s schedule.Schedule) (node, error) {
	if err := checkSize(w.leastBytes); err != nil {
		return node{}, err
	}
	switch s := s.(type) {
	case *schedule.Once:
		when := s.When.UTC()
		if !isStorable(when) {
			return node{}, fmt.Errorf("cannot store the time %s: want a year from 0 to %d", schedule.FormatTime(when), calendar.LastYear)
		}
		return node{At: &when}, nil
	case *schedule.Interval:
		set, err := w.settings(s.Settings)
		return node{Every: &everyNode{s.Period.String(), set}}, err
	case *schedule.DateInterval:
		return w.dateInterval(s)
	case *schedule.Calendar:
		return w.calendar(s)
	case *schedule.And:
		members, err := w.nodes(s.Members)
		return node{And: members}, err
	case *schedule.Or:
		members, err := w.nodes(s.Members)
		return node{Or: members}, err
	case *schedule.Filter:
		return w.filter(s)
	case *schedule.Jitter:
		member, err := w.node(s.Member)
		return node{Jitter: &jitterNode{member, s.Reach.String(), s.LaterOnly, &s.Seed, s.Made.UTC()}}, err
	case *schedule.Custom:
		return node{}, fmt.Errorf("cannot store a %T: only this package's triggers can be stored", s.Trigger)
	}
	panic(fmt.Sprintf("stored: unknown schedule %T", s))
}

// isStorable reports whether t is set, and RFC 3339 can write it in UTC.
func isStorable(t time.Time) bool {
	return !t.IsZero() && t.UTC().Year() >= 0 && !t.After(schedule.LastInstant)
}

func (w *writer) nodes(members []schedule.Schedule) ([]node, error) {
	nodes := make([]node, len(members))
	for i, m := range members {
		n, err := w.node(m)
		if err != nil {
			return nil, err
		}
		nodes[i] = n
	}
	return nodes, nil
}

func (w *writer) dateInterval(v *schedule.DateInterval) (node, error) {
	w.version = max(w.version, everyDateVersion)
	set, err := w.settings(v.Settings)
	n := &everyDateNode{Months: v.Months, Days: v.Days, settings: set}
	if v.Start.IsZero() {
		n.Made = v.Base.UTC()
	}
	return node{EveryDate: n}, err
}

func (w *writer) calendar(c *schedule.Calendar) (node, error) {
	set, err := w.settings(c.Settings)
	switch {
	case c.Crontab != "":
		w.count(c.Crontab)
		return node{Cron: &cronNode{c.Crontab, set}}, err
	case c.Fields != nil:
		for _, text := range c.Fields.List() {
			w.count(*text)
		}
		return node{Calendar: &calendarNode{fields(*c.Fields), set}}, err
	}
	w.version = max(w.version, patternVersion)
	n := newPatternNode(&c.Pattern, set)
	w.leastBytes += n.leastBytes()
	return node{Pattern: n}, err
}

func (w *writer) filter(f *schedule.Filter) (node, error) {
	member, err := w.node(f.Member)
	if err != nil {
		return node{}, err
	}
	w.count(f.Window.From, f.Window.To, f.Window.DayOfWeek)
	w.count(f.Window.Dates...)
	set, err := w.settings(f.Settings)
	n := &filterNode{member, window(f.Window), set}
	if f.KeepInside {
		return node{During: n}, err
	}
	return node{Except: n}, err
}

func (w *writer) count(texts ...string) {
	for _, text := range texts {
		w.leastBytes += len(text)
	}
}

func (w *writer) settings(s schedule.Settings) (settings, error) {
	name, err := w.zoneName(s.Zone)
	return settings{name, s.Start.UTC(), s.End.UTC()}, err
}

// zoneName returns a name that zone.Load turns back into loc.
func (w *writer) zoneName(loc *time.Location) (string, error) {
	if name, ok := w.zoneNames[loc]; ok {
		return name, nil
	}
	name := zone.Name(loc)
	loaded, err := w.zones.Load(name)
	if err != nil {
		return "", fmt.Errorf("cannot store the zone: %w", err)
	}
	// time.LoadLocationFromTZData puts any name on any rules.
	if !zone.SameOffsets(loc, loaded) {
		return "", fmt.Errorf("cannot store zone %q: the zone of that name has other offsets", name)
	}
	w.zoneNames[loc] = name
	return name, nil
}
