package dialect

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// This file improves an error. A parser reports the first field that it cannot
// read, but the cause is often elsewhere: the text was pasted with more around
// it, or was written for another tool.

// An explainer returns what to tell a person whose text read refused with err.
type explainer func(text string, o Options, read reader, err error) error

// explainCron is the explainer for Cron.
func explainCron(text string, o Options, read reader, err error) error {
	o.HasKey = true // or Parse would refuse an H too
	if _, errParse := readAny(text, o); errParse == nil {
		return errors.New("this form is not crontab; want Parse, which reads it, in place of Cron")
	}
	return explain(text, o, read, err)
}

// explain is the explainer for Parse.
func explain(text string, o Options, read reader, err error) error {
	// The spellings that are suggested here leave out the zone.
	prefix := zonePrefix().FindString(text)
	rest, keepZone := text[len(prefix):], ""
	if prefix != "" {
		keepZone = "; keep " + singleSpaced(prefix) + " in front"
	}
	if errors.As(err, new(ambiguityError)) {
		return fmt.Errorf("%w%s", err, keepZone)
	}
	if cause := systemdUnitError(rest); cause != nil {
		return cause
	}
	var inLine *lineError
	if errors.As(err, &inLine) {
		cause := extraText(inLine.line, o, inLine.dialect.read, inLine.err)
		if cause == nil {
			return err
		}
		return &lineError{inLine.line, inLine.dialect, cause}
	}
	if errors.Is(err, errOnlyComment) {
		return err
	}
	if cause := extraText(text, o, read, err); cause != nil {
		return cause
	}
	if cause := unsupportedSyntax(rest); cause != nil {
		return cause
	}
	_, o, errZone := o.cutZone(text, zone.Load)
	if errZone != nil {
		return errZone
	}
	if advice := otherDialects(rest, o); advice != "" {
		return fmt.Errorf("%w. It seems to be written for another tool: %s%s", err, advice, keepZone)
	}
	return err
}

// otherDialects tells how to ask Parse for each dialect that can read text,
// other than the one that text names.
func otherDialects(text string, o Options) string {
	named, body := cutName(text)
	if named != nil {
		inner, closed := strings.CutSuffix(body, named.close)
		if !closed {
			return ""
		}
		body = strings.TrimSpace(inner)
	}
	var choices []string
	for _, r := range readingsOf(body, o, func(d *dialect) bool { return d != named }) {
		if r.fires() {
			choices = append(choices, choice(r.schedule, "give Parse "+strings.Join(r.forms, " or ")))
		}
	}
	return strings.Join(choices, "; ")
}

// extraText names what was pasted along with a schedule that read would accept.
func extraText(text string, o Options, read reader, err error) error {
	readable := func(text string) bool {
		_, err := read(text, o)
		return err == nil || errors.As(err, new(ambiguityError))
	}
	words := strings.Fields(text)
	if cause := trailingText(words, readable, err); cause != nil {
		return cause
	}
	if cause := leadingText(words, readable); cause != nil {
		return cause
	}
	if cause := twoSchedules(words, readable); cause != nil {
		return cause
	}
	if cause := strayCharacter(text); cause != nil {
		return cause
	}
	if m := quoted().FindStringSubmatch(text); m != nil && readable(m[1]) {
		return fmt.Errorf("it seems to be a line of code or configuration; want only the schedule within its quotes, %s", m[1])
	}
	return nil
}

var (
	quoted      = lazyRegexp(`["']([^"']+)["'][^"']*$`)
	fieldLike   = lazyRegexp(`(?i)^([-\d*?,/#()hlw]|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat)([a-z]*(day|ary|ber)|ch|il|e|y|ust|t)?)+$`)
	zoneLike    = lazyRegexp(`^((?i:(cron_)?tz=)(\S+)|(?i:(africa|america|asia|atlantic|australia|europe|pacific)/\S+)|[A-Z]{2,3}T)$`)
	programPath = lazyRegexp(`^([/.~$]\S*[a-zA-Z]|[a-zA-Z]\S*[/.][a-zA-Z])`)
	settingLike = lazyRegexp(`^[a-zA-Z_][\w.-]*(:|=\S*)$`)
	plainWord   = lazyRegexp(`^[a-zA-Z][[:graph:]]*$`)
)

// maxScheduleWords is the most words in which a whole schedule is looked for.
const maxScheduleWords = 16

// trailingText names a comment, zone or command that follows a whole schedule.
func trailingText(words []string, readable func(string) bool, err error) error {
	for i := 1; i < min(len(words), maxScheduleWords); i++ {
		first, schedule, rest := words[i], strings.Join(words[:i], " "), strings.Join(words[i:], " ")
		comment := first[0] == '#' || strings.HasPrefix(first, "//")
		if !comment && fieldLike().MatchString(first) || !readable(schedule) {
			continue
		}
		switch {
		case comment:
			return fmt.Errorf("%q after the schedule is a comment; want the schedule alone", rest)
		case isZone(first):
			if strings.Contains(strings.ToLower(schedule), "oncalendar") {
				continue // a zone belongs there
			}
			name := first[strings.Index(first, "=")+1:]
			return fmt.Errorf("the zone %q follows the schedule; want it in front, as in CRON_TZ=%s %s", name, name, schedule)
		case programPath().MatchString(first) || plainWord().MatchString(first) && rest != first:
			return fmt.Errorf("%q after the schedule is a command; want the schedule alone", rest)
		case plainWord().MatchString(first): // or a misspelt field
			return fmt.Errorf("if %q is a command, leave it out; otherwise: %w", rest, err)
		}
	}
	return nil
}

// leadingText names a tool's name, a key or a variable that stands before a whole schedule.
func leadingText(words []string, readable func(string) bool) error {
	if len(words) < 2 || zonePrefix().MatchString(words[0]) {
		return nil
	}
	first, schedule := words[0], strings.Join(words[1:], " ")
	named, afterName := cutName(strings.TrimSuffix(first, ":") + "(")
	switch {
	case named != nil && afterName == "" && readable(named.form(schedule)):
		return fmt.Errorf("%q seems to name a tool; want %s", first, named.form(schedule))
	case settingLike().MatchString(first) && readable(schedule):
		return fmt.Errorf("%q before the schedule is a key or a variable; want the schedule alone, %s", first, schedule)
	}
	return nil
}

// twoSchedules recognises two whole schedules on one line, with a comma or a semicolon between them.
func twoSchedules(words []string, readable func(string) bool) error {
	for i := 1; i < min(len(words), maxScheduleWords); i++ {
		head := strings.Join(words[:i], " ")
		first := strings.TrimRight(head, ",; ")
		if first != head && readable(first) && readable(strings.Join(words[i:], " ")) {
			return errors.New("it seems to be two schedules; want each on a line of its own, or combine two triggers with Or")
		}
	}
	return nil
}

func isZone(word string) bool {
	_, err := zone.Load(word)
	return err == nil || zoneLike().MatchString(word)
}
