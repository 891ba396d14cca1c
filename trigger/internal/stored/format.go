// Package stored writes a schedule as JSON with a format version, and reads it back.
//
// Users keep this JSON in their databases, so what any version could hold must
// stay readable. A document is written in the oldest version that can hold it:
//
//	1  at, every, cron, calendar, and, or, during, except, jitter
//	2  adds every_date
//	3  adds pattern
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
