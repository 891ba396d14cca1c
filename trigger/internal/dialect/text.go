package dialect

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// This file splits text into a zone, lines and fields.

// maxText is the most bytes in a schedule or a field.
const maxText = 4096

var errTooLong = fmt.Errorf("the text is longer than %d bytes", maxText)

// lazyRegexp compiles at first use, so that importing the package costs nothing.
func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// tidy drops a byte-order mark and the space around text. It turns each line
// end into \n, and any other white space into a plain space.
func tidy(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\r':
			return '\n'
		case unicode.IsSpace(r):
			return ' '
		}
		return r
	}, strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
}

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }

var zonePrefix = lazyRegexp(`(?i)^\s*(?:cron_)?tz(?:=|\s+=\s+)(\S*)\s*`)

// cutZone moves a CRON_TZ= or TZ= prefix, if text has one, into the options.
func (o Options) cutZone(text string, load zone.Loader) (string, Options, error) {
	if !strings.Contains(text, "=") {
		return text, o, nil // spares most schedules the cost of a regexp
	}
	m := zonePrefix().FindStringSubmatch(text)
	if m == nil {
		return text, o, nil
	}
	loc, err := load(strings.Trim(m[1], `"'`))
	if err != nil {
		return "", o, err
	}
	o, err = o.withZone(loc)
	return text[len(m[0]):], o, err
}

// withZone sets the zone that the text names.
func (o Options) withZone(loc *time.Location) (Options, error) {
	if o.zoneNamed && !zone.Same(loc, o.Zone) {
		return o, fmt.Errorf("it names two zones, %s and %s; want one", zone.Name(o.Zone), zone.Name(loc))
	}
	o.Zone, o.zoneNamed = loc, true
	return o, nil
}

// splitFields splits at white space, except inside a field.
func splitFields(line string) []string {
	words := strings.Fields(line)
	fields := words[:0]
	var previous string
	for _, word := range words {
		if previous != "" && continuesField(previous, word) {
			fields[len(fields)-1] += word
		} else {
			fields = append(fields, word)
		}
		previous = word
	}
	return fields
}

// continuesField accepts "1, 15" and "mon - fri". It leaves "1, *" and "0 -4"
// apart: those are slips, and joined they could make another valid spec.
func continuesField(previous, word string) bool {
	isSign := func(s string) bool { return s == "-" || s == "/" || s == "#" || s == "=" }
	if isSign(previous) || isSign(word) {
		return true
	}
	return (word[0] == ',' || strings.HasSuffix(previous, ",")) && !isWildcard(word) && previous != "*" && previous != "?"
}

// dropComments removes the lines that begin with #.
func dropComments(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// splitLines returns the schedules in a text that has no comments. A line end
// within what can only be one schedule counts as a space.
func splitLines(text string) []string {
	const fewestFields, mostFields = 5, 7
	var lines []string
	whole := 0
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		lines = append(lines, line)
		if line[0] == '@' || len(splitFields(line)) >= fewestFields {
			whole++
		}
	}
	if whole < 2 && len(splitFields(text)) <= mostFields {
		return []string{strings.Join(lines, " ")}
	}
	return lines
}

// A lineError is about one line of a text that has several.
type lineError struct {
	line    string
	dialect *dialect
	err     error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %q: %v", e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }

var errOnlyComment = errors.New("the text is a comment; want a schedule")

// readLines reads an optional zone and then a schedule on each line, and skips
// comment lines. Several schedules make an Or.
func (d *dialect) readLines(body string, o Options) (schedule.Schedule, error) {
	text := dropComments(body)
	if text != body && strings.TrimSpace(text) == "" {
		return nil, errOnlyComment
	}
	text, o, err := o.cutZone(text, zone.Load)
	if err != nil {
		return nil, err
	}
	var members []schedule.Schedule
	for _, line := range splitLines(text) {
		if zonePrefix().MatchString(line) {
			return nil, fmt.Errorf("%q has a zone out of place; want one zone, in front of all schedules", line)
		}
		s, err := d.read(line, o)
		if err != nil && strings.Contains(strings.TrimSpace(body), "\n") {
			return nil, &lineError{line, d, err}
		}
		if err != nil {
			return nil, err
		}
		members = append(members, s)
	}
	if len(members) == 1 {
		return members[0], nil
	}
	return &schedule.Or{Members: members}, nil
}
