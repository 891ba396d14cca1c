package trigger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	maxDates      = 10_000 // in one window
	maxDatesShown = 10     // of those, by String and Describe
)

// A Window is certain hours of certain days, for [During] and [Except]. It is
// open whenever the clock shows a time inside it. At least one field is set,
// and all that are set must hold.
type Window struct {
	// From and To are times of day, as "09:00" or "09:00:30". From is inside
	// the window and To is not. They default to "00:00" and "24:00". If To is
	// the earlier, the window runs overnight and belongs to the day it opens on.
	From string `json:"from,omitempty" yaml:"from,omitempty" toml:"from,omitempty"`
	To   string `json:"to,omitempty" yaml:"to,omitempty" toml:"to,omitempty"`

	// DayOfWeek is read as in [Fields], for instance "mon-fri".
	DayOfWeek string `json:"day_of_week,omitempty" yaml:"day_of_week,omitempty" toml:"day_of_week,omitempty" mapstructure:"day_of_week"`

	// Dates lists days, as "2030-12-25". Nil means any day; a list that is
	// empty but not nil means none.
	Dates []string `json:"dates,omitzero" yaml:"dates,omitempty" toml:"dates,omitzero"`
}

// MarshalYAML writes nil Dates as no key and an empty list as one, which YAML's
// field tags cannot tell apart. A struct that embeds a Window inherits this
// method, so give the field a name if you write that struct as YAML.
func (w Window) MarshalYAML() (any, error) {
	written := struct {
		From      string    `yaml:"from,omitempty"`
		To        string    `yaml:"to,omitempty"`
		DayOfWeek string    `yaml:"day_of_week,omitempty"`
		Dates     *[]string `yaml:"dates,omitempty"`
	}{From: w.From, To: w.To, DayOfWeek: w.DayOfWeek}
	if w.Dates != nil {
		written.Dates = &w.Dates
	}
	return written, nil
}

// During returns a trigger that fires at those times of t that lie inside w.
// [In] sets the window's zone, which is not taken from t. [Start] and [End]
// bound the result. As with [And], it is an error if a bounded search finds no
// first time.
func During(t Trigger, w Window, opts ...Option) (Trigger, error) {
	return filterTrigger(t, w, true, opts)
}

// Except is as [During], but keeps the times of t that lie outside w.
func Except(t Trigger, w Window, opts ...Option) (Trigger, error) {
	return filterTrigger(t, w, false, opts)
}

func filterTrigger(t Trigger, w Window, keepInside bool, opts []Option) (Trigger, error) {
	member, err := asMember(t)
	if err != nil {
		return nil, err
	}
	set, err := newSettings(opts)
	if err != nil {
		return nil, err
	}
	c, err := newFilter(member, w, keepInside, set)
	if err != nil {
		return nil, err
	}
	return c.checkFires("the window lets none of the trigger's times through")
}

type filter struct {
	member     node
	keepInside bool
	source     Window
	hours      openingHours
	settings
}

func newFilter(member node, w Window, keepInside bool, set settings) (*combination, error) {
	hours, err := parseWindow(w)
	if err != nil {
		return nil, fmt.Errorf("trigger: window: %w", err)
	}
	w.Dates = slices.Clone(w.Dates)
	return (&filter{member, keepInside, w, hours, set}).combine()
}

func (f *filter) combine() (*combination, error) {
	return combine(f, f.intersect(f.member.shape().bounds), f.member)
}

func (f *filter) String() string {
	name, w := "except", f.source
	if f.keepInside {
		name = "during"
	}
	parts := []string{cmp.Or(w.From, "00:00") + "-" + cmp.Or(w.To, "24:00"), w.DayOfWeek}
	if w.Dates != nil {
		shown := w.Dates[:min(len(w.Dates), maxDatesShown)]
		parts = append(parts, fmt.Sprint(appendCount(slices.Clip(shown), int64(len(w.Dates)-len(shown)), "more date")))
	}
	window := strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
	return fmt.Sprintf("%s(%v, %s%v)", name, f.member, window, f.settings)
}

func (f *filter) probe(from time.Time, s *search) (time.Time, bool) {
	s.steps--
	t, found := f.member.probe(later(from, f.start), s)
	if t.IsZero() || t.After(f.last()) {
		return time.Time{}, false
	}
	offset, stretchEnd := zoneAt(f.loc, t.Unix())
	inside, until := f.hours.at(t.Unix() + offset)
	switch {
	case inside == f.keepInside:
		return t, found
	case until != never:
		return time.Unix(min(until-offset, stretchEnd), 0), false
	case stretchEnd != never && stretchEnd-t.Unix() <= maxShift:
		return time.Unix(stretchEnd, 0), false // the clock may go back into the last opening
	}
	return time.Time{}, false
}

// openingHours is a Window in clock readings.
type openingHours struct {
	opens, length int64   // seconds
	weekdays      uint64  // from Sunday; never empty
	dates         []int64 // sorted, and all on those weekdays; nil means any
}

func parseWindow(w Window) (h openingHours, err error) {
	from, to, weekdays := strings.TrimSpace(w.From), strings.TrimSpace(w.To), strings.TrimSpace(w.DayOfWeek)
	switch {
	case from == "" && to == "" && weekdays == "" && w.Dates == nil:
		return h, errors.New("no field is set")
	case len(w.From) > maxText || len(w.To) > maxText:
		return h, errTooLong
	case len(w.Dates) > maxDates:
		return h, fmt.Errorf("more than %d dates", maxDates)
	}
	opens, err := parseClock(cmp.Or(from, "00:00"))
	if err != nil {
		return h, fmt.Errorf("opening time %q: %w", w.From, err)
	}
	closes, err := parseClock(cmp.Or(to, "24:00"))
	if err != nil {
		return h, fmt.Errorf("closing time %q: %w", w.To, err)
	}
	if opens == closes || opens == secondsPerDay {
		return h, fmt.Errorf("from %q to %q: want two different times, the first before 24:00", w.From, w.To)
	}
	if closes < opens {
		closes += secondsPerDay
	}
	h.opens, h.length = int64(opens), int64(closes-opens)
	if h.weekdays, err = parseWeekdays(cmp.Or(weekdays, "*")); err != nil || w.Dates == nil {
		return h, err
	}
	h.dates = make([]int64, 0, len(w.Dates))
	for _, text := range w.Dates {
		day, err := time.Parse(time.DateOnly, strings.TrimSpace(text))
		if err != nil {
			return h, fmt.Errorf("date %.40q: want a day that exists, written as 2030-12-25", text)
		}
		if has(h.weekdays, int(day.Weekday())) {
			h.dates = append(h.dates, day.Unix()/secondsPerDay)
		}
	}
	slices.Sort(h.dates)
	return h, nil
}

// at reports whether the window is open at a reading, and a later reading
// before which that does not change.
func (h *openingHours) at(wall int64) (inside bool, until int64) {
	// The first date whose opening, if it has one, is not over by wall.
	date, _ := splitWall(wall - h.opens - h.length + secondsPerDay)
	if h.dates != nil {
		i, _ := slices.BinarySearch(h.dates, date)
		if i == len(h.dates) {
			return false, never
		}
		date = h.dates[i]
	}
	for !has(h.weekdays, weekdayOf(date)) {
		date++
	}
	opens := date*secondsPerDay + h.opens
	if wall < opens {
		return false, opens
	}
	return true, opens + h.length
}
