// Package stored writes a schedule as JSON with a format version, and reads it back.
//
// Users keep this JSON in their databases, so what any version could hold must
// stay readable. A document is written in the oldest version that can hold it:
//
//	1  at, every, cron, calendar, and, or, during, except, jitter
//	2  adds every_date
//	3  adds pattern
//
// A document looks like this:
//
//	{"version":1,"trigger":{"cron":{"spec":"30 9 * * mon-fri","zone":"Europe/Berlin"}}}
//
// A trigger is an object with exactly one of these keys. Brackets mark what may
// be left out, and "settings" stands for zone, [start] and [end].
//
//	at              a time
//	every           period, settings; start is required
//	every_date      [months], [days], settings, and either start or made,
//	                which is the time one step before a default start
//	cron            spec, settings
//	calendar        [year], [month], [day], [week], [day_of_week], [hour],
//	                [minute], [second], settings
//	pattern         [seconds], [minutes], [hours], [day_of_month], [day_of_week],
//	                [either_day], [weeks], [months], [years], [fixed_time], settings
//	and, or         a list of triggers
//	during, except  trigger, [from], [to], [day_of_week], [dates], settings
//	jitter          trigger, amount, [later_only], seed, made
//
// Times are RFC 3339, and durations are as Go prints them, such as 1m30s. A seed
// is a decimal string. A zone is an IANA name, a fixed offset such as +05:30, or
// Local, which becomes the zone of the process that reads it.
//
// A pattern holds a calendar of any dialect but crontab, as lists of numbers. A
// list that is left out restricts nothing. A day must match both day fields, or
// one of them if either_day is set. With fixed_time, a time that daylight saving
// skips fires after the gap, and one that it repeats fires once. Each day field
// is an object, and matches the days in any of its lists. Sunday is weekday 0.
//
//	numbered          days of the month
//	from_end          numbers of days before the last day
//	nearest           the Monday to Friday nearest each of these days
//	nearest_from_end  the same, for days counted as in from_end
//	weekly            weekdays
//	nth               7n+w for weekday w among days 7n+1 to 7n+7
//	last              weekdays among the last seven days
//
// Before version 3, such a calendar was written as a cron, a calendar, or an
// "and" of the two, which joinParts reads.
package stored

import (
	"fmt"
	"time"
)

const (
	firstVersion     = 1
	everyDateVersion = 2
	patternVersion   = 3
	newestVersion    = patternVersion

	maxBytes = 1 << 20
)

func checkSize(bytes int) error {
	if bytes > maxBytes {
		return fmt.Errorf("the stored form is at least %d bytes; the limit is %d", bytes, maxBytes)
	}
	return nil
}

type document struct {
	Version int  `json:"version"`
	Trigger node `json:"trigger"`
}

// A node has exactly one field set. Times are stored in UTC, since RFC 3339
// cannot write every offset.
type node struct {
	At        *time.Time     `json:"at,omitempty"`
	Every     *everyNode     `json:"every,omitempty"`
	EveryDate *everyDateNode `json:"every_date,omitempty"`
	Cron      *cronNode      `json:"cron,omitempty"`
	Calendar  *calendarNode  `json:"calendar,omitempty"`
	Pattern   *patternNode   `json:"pattern,omitempty"`
	And       []node         `json:"and,omitempty"`
	Or        []node         `json:"or,omitempty"`
	During    *filterNode    `json:"during,omitempty"`
	Except    *filterNode    `json:"except,omitempty"`
	Jitter    *jitterNode    `json:"jitter,omitempty"`
}

// kinds counts the fields that are set.
func (n *node) kinds() (count int) {
	for _, set := range [...]bool{
		n.At != nil, n.Every != nil, n.EveryDate != nil, n.Cron != nil, n.Calendar != nil, n.Pattern != nil,
		len(n.And) > 0, len(n.Or) > 0, n.During != nil, n.Except != nil, n.Jitter != nil,
	} {
		if set {
			count++
		}
	}
	return count
}

type settings struct {
	Zone  string    `json:"zone"`
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
}

type everyNode struct {
	Period string `json:"period"`
	settings
}

// An everyDateNode has either Start or Made.
type everyDateNode struct {
	Months int       `json:"months,omitempty"`
	Days   int       `json:"days,omitempty"`
	Made   time.Time `json:"made,omitzero"`
	settings
}

type cronNode struct {
	Spec string `json:"spec"`
	settings
}

type calendarNode struct {
	fields
	settings
}

// fields is schedule.Fields with its keys.
type fields struct {
	Year      string `json:"year,omitempty"`
	Month     string `json:"month,omitempty"`
	Day       string `json:"day,omitempty"`
	Week      string `json:"week,omitempty"`
	DayOfWeek string `json:"day_of_week,omitempty"`
	Hour      string `json:"hour,omitempty"`
	Minute    string `json:"minute,omitempty"`
	Second    string `json:"second,omitempty"`
}

type filterNode struct {
	Trigger node `json:"trigger"`
	window
	settings
}

// window is schedule.Window with its keys.
type window struct {
	From      string   `json:"from,omitempty"`
	To        string   `json:"to,omitempty"`
	DayOfWeek string   `json:"day_of_week,omitempty"`
	Dates     []string `json:"dates,omitzero"`
}

type jitterNode struct {
	Trigger   node      `json:"trigger"`
	Amount    string    `json:"amount"`
	LaterOnly bool      `json:"later_only,omitempty"`
	Seed      *uint64   `json:"seed,string"` // a string, since many JSON readers round large numbers
	Made      time.Time `json:"made"`
}
