package trigger

import (
	"errors"
	"slices"

	"github.com/tickloop/tickloop/trigger/internal/config"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// Fields describes times by their parts, for [Calendar]. Each is a list of
// values, ranges and *, with optional steps, as in "1,10-20/2" or "*/5".
//
// An empty field before the last one set is *. One after it takes its minimum,
// except Week and DayOfWeek, which stay *. So Fields{Hour: "9"} is every day at
// 09:00:00.
//
// In JSON, YAML and TOML, an unknown key is an error. Letter case, hyphens and
// underscores in a key do not matter. A struct that embeds Fields inherits the
// methods that check this, and cannot be read: give the field a name.
//
// pelletier/go-toml and mapstructure call none of those methods. They refuse the
// keys dayofweek and day-of-week, but skip any other unknown key unless you set
// their options DisallowUnknownFields or ErrorUnused.
type Fields struct {
	respeltKeys `yaml:"-" xml:"-" mapstructure:",squash"`

	Year      string `json:"year,omitempty" yaml:"year,omitempty" toml:"year,omitempty"`                                                 // 1970-9999
	Month     string `json:"month,omitempty" yaml:"month,omitempty" toml:"month,omitempty"`                                              // 1-12 or jan-dec
	Day       string `json:"day,omitempty" yaml:"day,omitempty" toml:"day,omitempty"`                                                    // 1-31, "last", "2nd fri" or "last sun"
	Week      string `json:"week,omitempty" yaml:"week,omitempty" toml:"week,omitempty"`                                                 // the ISO week, 1-53
	DayOfWeek string `json:"day_of_week,omitempty" yaml:"day_of_week,omitempty" toml:"day_of_week,omitempty" mapstructure:"day_of_week"` // 0-6 from Monday, or mon-sun
	Hour      string `json:"hour,omitempty" yaml:"hour,omitempty" toml:"hour,omitempty"`                                                 // 0-23
	Minute    string `json:"minute,omitempty" yaml:"minute,omitempty" toml:"minute,omitempty"`                                           // 0-59
	Second    string `json:"second,omitempty" yaml:"second,omitempty" toml:"second,omitempty"`                                           // 0-59
}

func (f *Fields) text() schedule.Fields {
	return schedule.Fields{
		Year: f.Year, Month: f.Month, Day: f.Day, Week: f.Week, DayOfWeek: f.DayOfWeek,
		Hour: f.Hour, Minute: f.Minute, Second: f.Second,
	}
}

func (f *Fields) table() config.Table {
	return config.Table{Type: "trigger.Fields", Keys: []config.Key{
		{Name: "year", Text: &f.Year}, {Name: "month", Text: &f.Month}, {Name: "day", Text: &f.Day},
		{Name: "week", Text: &f.Week}, {Name: "day_of_week", Text: &f.DayOfWeek},
		{Name: "hour", Text: &f.Hour}, {Name: "minute", Text: &f.Minute}, {Name: "second", Text: &f.Second},
	}}
}

// UnmarshalJSON reads an object, and refuses unknown keys.
func (f *Fields) UnmarshalJSON(data []byte) error { return f.table().ReadJSON(data) }

// UnmarshalYAML reads a mapping, and refuses unknown keys.
func (f *Fields) UnmarshalYAML(decode func(any) error) error { return f.table().ReadYAML(decode) }

// UnmarshalTOML reads a table for BurntSushi/toml, and refuses unknown keys.
func (f *Fields) UnmarshalTOML(table any) error { return f.table().Read(table) }

// A Window is certain hours of certain days, for [During] and [Except]. It is
// open whenever the clock shows a time inside it, in both passes of a repeated
// hour. At least one field is set, and all that are set must hold.
//
// It is read from JSON, YAML and TOML as [Fields] is.
type Window struct {
	respeltKeys `yaml:"-" xml:"-" mapstructure:",squash"`

	// From and To are times of day, as "09:00" or "09:00:30". From is inside
	// the window and To is not. They default to "00:00" and "24:00". If To is
	// the earlier, the window runs overnight and belongs to the day it opens on.
	From string `json:"from,omitempty" yaml:"from,omitempty" toml:"from,omitempty"`
	To   string `json:"to,omitempty" yaml:"to,omitempty" toml:"to,omitempty"`

	// DayOfWeek is read as in [Fields], for instance "mon-fri".
	DayOfWeek string `json:"day_of_week,omitempty" yaml:"day_of_week,omitempty" toml:"day_of_week,omitempty" mapstructure:"day_of_week"`

	// Dates lists days, as "2030-12-25". Nil means any day; a list that is
	// empty but not nil means none.
	Dates DateList `json:"dates,omitzero" yaml:"dates,omitempty" toml:"dates,omitzero"`
}

// A DateList is the dates of a [Window]. A []string can be assigned to it.
type DateList []string

// IsZero reports whether d is nil. It makes YAML encoders write an empty list,
// which means no day, and leave out only a nil one, which means any day.
func (d DateList) IsZero() bool { return d == nil }

func (w *Window) text() schedule.Window {
	return schedule.Window{From: w.From, To: w.To, DayOfWeek: w.DayOfWeek, Dates: slices.Clone(w.Dates)}
}

func (w *Window) table() config.Table {
	return config.Table{Type: "trigger.Window", Keys: []config.Key{
		{Name: "from", Text: &w.From}, {Name: "to", Text: &w.To}, {Name: "day_of_week", Text: &w.DayOfWeek},
		{Name: "dates", List: (*[]string)(&w.Dates)},
	}}
}

// UnmarshalJSON reads an object, and refuses unknown keys.
func (w *Window) UnmarshalJSON(data []byte) error { return w.table().ReadJSON(data) }

// UnmarshalYAML reads a mapping, and refuses unknown keys.
func (w *Window) UnmarshalYAML(decode func(any) error) error { return w.table().ReadYAML(decode) }

// UnmarshalTOML reads a table for BurntSushi/toml, and refuses unknown keys.
func (w *Window) UnmarshalTOML(table any) error { return w.table().Read(table) }

// respeltKeys makes the other spellings of day_of_week an error in
// pelletier/go-toml and in mapstructure, which Viper uses. By default, both skip
// unknown keys and call no method of a table's type. A skipped weekday would turn
// a weekly job into a daily one. The fields hold no data.
type respeltKeys struct {
	Joined     refusedWeekday `json:"-" yaml:"-" toml:"dayofweek,omitempty" mapstructure:"dayofweek"`
	Hyphenated refusedWeekday `json:"-" yaml:"-" toml:"day-of-week,omitempty" mapstructure:"day-of-week"`
}

type refusedWeekday struct{}

func (*refusedWeekday) UnmarshalText([]byte) error {
	return errors.New(`trigger: the key "dayofweek" or "day-of-week" is not known; want "day_of_week"`)
}
