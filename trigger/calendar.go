package trigger

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Fields describes times by their parts, for [Calendar]. Each is a list of
// values, ranges and *, with optional steps, as in "1,10-20/2" or "*/5".
//
// An empty field before the last one set is *. One after it takes its minimum,
// except Week and DayOfWeek, which stay *. So Fields{Hour: "9"} is every day at
// 09:00:00.
type Fields struct {
	Year      string `json:"year,omitempty" yaml:"year,omitempty" toml:"year,omitempty"`                                                 // 1970-9999
	Month     string `json:"month,omitempty" yaml:"month,omitempty" toml:"month,omitempty"`                                              // 1-12 or jan-dec
	Day       string `json:"day,omitempty" yaml:"day,omitempty" toml:"day,omitempty"`                                                    // 1-31, "last", "2nd fri" or "last sun"
	Week      string `json:"week,omitempty" yaml:"week,omitempty" toml:"week,omitempty"`                                                 // the ISO week, 1-53
	DayOfWeek string `json:"day_of_week,omitempty" yaml:"day_of_week,omitempty" toml:"day_of_week,omitempty" mapstructure:"day_of_week"` // 0-6 from Monday, or mon-sun
	Hour      string `json:"hour,omitempty" yaml:"hour,omitempty" toml:"hour,omitempty"`                                                 // 0-23
	Minute    string `json:"minute,omitempty" yaml:"minute,omitempty" toml:"minute,omitempty"`                                           // 0-59
	Second    string `json:"second,omitempty" yaml:"second,omitempty" toml:"second,omitempty"`                                           // 0-59
}

// Calendar returns a trigger that fires when all the fields match, as
// APScheduler's cron trigger does. Daylight saving is treated as by [Cron],
// once the empty fields are filled in.
//
// It is an error if no field is set. A calendar that lies wholly in the past,
// or that no date matches, is valid and has no next time.
func Calendar(f Fields, opts ...Option) (Trigger, error) {
	set, err := newSettings(opts)
	if err != nil {
		return nil, err
	}
	var steps int
	return newCalendar(f, set, &steps)
}

var (
	yearField    = field{name: "year", min: 1970, max: lastYear}
	dayField     = field{name: "day", min: 1, max: 31, cycle: 31, extra: " (or last, 2nd fri, last sun)"}
	weekField    = field{name: "week", min: 1, max: 53, cycle: 53}
	weekdayField = field{name: "day-of-week", max: 6, cycle: 7, extra: " or mon-sun", names: []string{
		"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday",
	}}

	noYears = run{first: 1, last: 0, step: 1}

	ordinals = []string{"1st", "2nd", "3rd", "4th", "5th"}
)

// A slot is one of the Fields, with its value when it follows the last one set.
type slot struct {
	name, minimum string
	text          *string
}

func (f *Fields) slots() [8]slot {
	return [...]slot{
		{"year", "*", &f.Year}, {"month", "1", &f.Month}, {"day", "1", &f.Day},
		{"week", "*", &f.Week}, {"day_of_week", "*", &f.DayOfWeek},
		{"hour", "0", &f.Hour}, {"minute", "0", &f.Minute}, {"second", "0", &f.Second},
	}
}

func (f *Fields) describe() string {
	var parts []string
	for _, s := range f.slots() {
		if *s.text != "" {
			parts = append(parts, fmt.Sprintf("%s=%q", s.name, *s.text))
		}
	}
	return strings.Join(parts, " ")
}

func (f Fields) withDefaults() Fields {
	slots, beforeSet := f.slots(), false
	for _, s := range slices.Backward(slots[:]) {
		switch {
		case *s.text != "":
			beforeSet = true
		case beforeSet:
			*s.text = "*"
		default:
			*s.text = s.minimum
		}
	}
	return f
}

func newCalendar(f Fields, set settings, steps *int) (Trigger, error) {
	for _, s := range f.slots() {
		*s.text = strings.TrimSpace(*s.text)
	}
	if f == (Fields{}) {
		return nil, errors.New("trigger: calendar: no field is set")
	}
	c := blankCalendar(set)
	c.fields = &f
	if err := c.parseNamedFields(f.withDefaults()); err != nil {
		return nil, fmt.Errorf("trigger: calendar: %w", err)
	}
	if c.nextDate(0, steps) == never {
		c.years = []run{noYears} // which spares Next the same scan
	}
	return c, nil
}

func (c *calendar) parseNamedFields(f Fields) (err error) {
	if err := c.parseTimeAndMonth(f.Second, f.Minute, f.Hour, f.Month); err != nil {
		return err
	}
	if err := dayField.each(f.Day, c.byMonth.addNamedDay); err != nil {
		return err
	}
	weekdays, err := parseWeekdays(f.DayOfWeek)
	if err != nil {
		return err
	}
	c.byWeek.nth = weekdays * everyWeek
	if f.Week != "*" {
		if c.weeks, err = weekField.parse(f.Week); err != nil {
			return err
		}
	}
	if f.Year != "*" {
		c.years, err = yearField.parseRuns(f.Year)
	}
	return err
}

// parseWeekdays reads a list that counts from Monday into a set that counts
// from Sunday.
func parseWeekdays(list string) (uint64, error) {
	set, err := weekdayField.parse(list)
	return rotateWeeks(set, 6), err
}

func (d *daySet) addNamedDay(item string) error {
	words := strings.Fields(item)
	if len(words) == 2 {
		nth := slices.Index(ordinals, words[0])
		if nth >= 0 || words[0] == "last" {
			weekday, err := weekdayField.parseValue(words[1])
			if weekday = (weekday + 1) % 7; nth >= 0 {
				d.nth |= 1 << (7*nth + weekday)
			} else {
				d.last |= 1 << weekday
			}
			return err
		}
	}
	if item == "last" {
		d.fromEnd |= 1
		return nil
	}
	return dayField.add(&d.numbered, item)
}
