package trigger

import (
	"encoding/json"
	"fmt"
	"time"
)

const (
	formatVersion = 2       // the newest; it adds every_date to version 1
	maxStored     = 1 << 20 // bytes
)

// Marshal returns t as JSON that carries a format version. [Unmarshal] makes
// of it a trigger with the same times, in any process. The version is 1 unless t
// holds an [EveryDate]. json.Marshal of this package's triggers gives the same.
//
// A zone is stored by IANA name or by fixed offset; time.Local is stored as
// "Local" and becomes the reader's. It is an error if t is or holds a trigger
// from outside this package, or if the result would exceed 1 MiB.
func Marshal(t Trigger) ([]byte, error) {
	n, err := asNode(t)
	if err != nil {
		return nil, err
	}
	w := &writer{version: 1, zones: zoneCache{}, names: map[*time.Location]string{}}
	stored, err := n.store(w)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(document{w.version, stored})
	if err != nil {
		return nil, fmt.Errorf("trigger: %w", err)
	}
	if err := checkStoredSize(data); err != nil {
		return nil, err
	}
	return data, nil
}

func (o *once) MarshalJSON() ([]byte, error)         { return Marshal(o) }
func (v *interval) MarshalJSON() ([]byte, error)     { return Marshal(v) }
func (v *dateInterval) MarshalJSON() ([]byte, error) { return Marshal(v) }
func (c *calendar) MarshalJSON() ([]byte, error)     { return Marshal(c) }
func (c *combination) MarshalJSON() ([]byte, error)  { return Marshal(c) }

// A writer is the state of one Marshal.
type writer struct {
	version int // the oldest that can hold what was written
	size    int // a lower bound on the bytes so far
	zones   zoneCache
	names   map[*time.Location]string // of the zones that were checked
}

// count adds up the texts that can be long, so that a trigger that lists one
// member many times is refused before it is encoded.
func (w *writer) count(texts ...string) error {
	for _, text := range texts {
		w.size += len(text)
	}
	if w.size > maxStored {
		return fmt.Errorf("trigger: the stored form is over %d bytes; the limit is %d", w.size, maxStored)
	}
	return nil
}

func checkStoredSize(data []byte) error {
	if len(data) > maxStored {
		return fmt.Errorf("trigger: the stored form is %d bytes; the limit is %d", len(data), maxStored)
	}
	return nil
}

type document struct {
	Version int           `json:"version"`
	Trigger storedTrigger `json:"trigger"`
}

// storedTrigger has exactly one field set. Times are stored in UTC, since
// RFC 3339 cannot write every offset.
type storedTrigger struct {
	At        *time.Time          `json:"at,omitempty"`
	Every     *storedInterval     `json:"every,omitempty"`
	EveryDate *storedDateInterval `json:"every_date,omitempty"`
	Cron      *storedCron         `json:"cron,omitempty"`
	Calendar  *storedCalendar     `json:"calendar,omitempty"`
	And       []storedTrigger     `json:"and,omitempty"`
	Or        []storedTrigger     `json:"or,omitempty"`
	During    *storedFilter       `json:"during,omitempty"`
	Except    *storedFilter       `json:"except,omitempty"`
	Jitter    *storedJitter       `json:"jitter,omitempty"`
}

type storedSettings struct {
	Zone  string    `json:"zone"`
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
}

type storedInterval struct {
	Period string `json:"period"`
	storedSettings
}

// storedDateInterval has either Start or Made.
type storedDateInterval struct {
	Months int       `json:"months,omitempty"`
	Days   int       `json:"days,omitempty"`
	Made   time.Time `json:"made,omitzero"`
	storedSettings
}

type storedCron struct {
	Spec string `json:"spec"`
	storedSettings
}

type storedCalendar struct {
	Fields
	storedSettings
}

type storedFilter struct {
	Trigger storedTrigger `json:"trigger"`
	Window
	storedSettings
}

type storedJitter struct {
	Trigger   storedTrigger `json:"trigger"`
	Amount    string        `json:"amount"`
	LaterOnly bool          `json:"later_only,omitempty"`
	Seed      *uint64       `json:"seed,string"` // many JSON readers round large numbers
	Made      time.Time     `json:"made"`
}

// settings stores s, and counts the texts of the trigger that it belongs to.
func (w *writer) settings(s settings, texts ...string) (_ storedSettings, err error) {
	if w.names[s.loc] == "" {
		if w.names[s.loc], err = storableZone(s.loc, w.zones); err != nil {
			return storedSettings{}, err
		}
	}
	return storedSettings{w.names[s.loc], s.start.UTC(), s.end.UTC()}, w.count(texts...)
}

func (f foreign) store(*writer) (storedTrigger, error) {
	return storedTrigger{}, fmt.Errorf("trigger: cannot store a %T: only this package's triggers can be stored", f.trigger)
}

func (o *once) store(*writer) (storedTrigger, error) {
	when := o.when.UTC()
	if !storable(when) {
		return storedTrigger{}, fmt.Errorf("trigger: cannot store the time %s: want a year from 0 to %d", formatTime(when), lastYear)
	}
	return storedTrigger{At: &when}, nil
}

func (v *interval) store(w *writer) (storedTrigger, error) {
	set, err := w.settings(v.settings)
	return storedTrigger{Every: &storedInterval{v.period.String(), set}}, err
}

func (v *dateInterval) store(w *writer) (storedTrigger, error) {
	w.version = 2
	set, err := w.settings(v.settings)
	stored := &storedDateInterval{Months: v.months, Days: v.days, storedSettings: set}
	if v.start.IsZero() {
		stored.Made = v.base.UTC()
	}
	return storedTrigger{EveryDate: stored}, err
}

// joinedMark begins the spec of a calendar that is stored in two parts. It tells
// them from a user's And, in which a spec is stored without its prefix.
const joinedMark = "CRON_TZ="

func (c *calendar) store(w *writer) (storedTrigger, error) {
	if c.fields == nil {
		set, err := w.settings(c.settings, c.spec)
		return storedTrigger{Cron: &storedCron{c.spec, set}}, err
	}
	f := *c.fields
	set, err := w.settings(c.settings, c.spec, f.Year, f.Month, f.Day, f.Week, f.DayOfWeek, f.Hour, f.Minute, f.Second)
	named := storedTrigger{Calendar: &storedCalendar{f, set}}
	if c.spec == "" {
		return named, err
	}
	cron := storedTrigger{Cron: &storedCron{joinedMark + set.Zone + " " + c.spec, set}}
	return storedTrigger{And: []storedTrigger{cron, named}}, err
}

func (x intersection) store(w *writer) (storedTrigger, error) {
	members, err := w.members(x)
	return storedTrigger{And: members}, err
}

func (u union) store(w *writer) (storedTrigger, error) {
	members, err := w.members(u)
	return storedTrigger{Or: members}, err
}

func (w *writer) members(members []node) (stored []storedTrigger, err error) {
	stored = make([]storedTrigger, len(members))
	for i, m := range members {
		if stored[i], err = m.store(w); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func (f *filter) store(w *writer) (storedTrigger, error) {
	member, err := f.member.store(w)
	if err != nil {
		return storedTrigger{}, err
	}
	if err := w.count(f.source.Dates...); err != nil {
		return storedTrigger{}, err
	}
	set, err := w.settings(f.settings, f.source.From, f.source.To, f.source.DayOfWeek)
	stored := &storedFilter{member, f.source, set}
	if f.keepInside {
		return storedTrigger{During: stored}, err
	}
	return storedTrigger{Except: stored}, err
}

func (j *jitter) store(w *writer) (storedTrigger, error) {
	member, err := j.member.store(w)
	return storedTrigger{Jitter: &storedJitter{member, j.reach.String(), j.laterOnly, &j.seed, j.made.UTC()}}, err
}
