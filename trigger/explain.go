package trigger

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// explain looks in text that read refused for a cause that the parser's own
// error, err, would hide.
func explain(text string, set settings, read reader, err error) error {
	words := splitSpec(text)
	var keepZone string // the spellings that errors suggest have no zone
	if len(words) > 0 && zoneLike().MatchString(words[0]) && strings.Contains(words[0], "=") {
		keepZone, words = "; keep "+words[0]+" in front", words[1:]
	}
	if errors.As(err, new(ambiguityError)) {
		return fmt.Errorf("%w%s", err, keepZone)
	}
	readable := func(text string) bool {
		_, err := read(text, set)
		return err == nil || errors.As(err, new(ambiguityError))
	}
	if cause := trailingText(strings.Fields(text), readable, err); cause != nil {
		return cause
	}
	if cause := strayCharacter(text); cause != nil {
		return cause
	}
	if len(words) == 7 && fieldLike().MatchString(words[6]) && !namedForm().MatchString(singleSpaced(text)) {
		return fmt.Errorf("found 7 fields; want 5, or 6 with seconds first. A seventh field is Quartz's year, which Parse reads as quartz(%s)%s",
			strings.Join(words, " "), keepZone)
	}
	if cause := otherSyntax(text, readable); cause != nil {
		return cause
	}
	return err
}

var (
	fieldLike   = lazyRegexp(`(?i)^([-\d*?,/#()hlw]|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat)([a-z]*(day|ary|ber)|ch|il|e|y|ust|t)?)+$`)
	zoneLike    = lazyRegexp(`^((?i:(cron_)?tz=)(\S+)|(?i:(africa|america|asia|atlantic|australia|europe|pacific)/\S+)|[A-Z]{2,3}T)$`)
	programPath = lazyRegexp(`^([/.~$]\S*[a-zA-Z]|[a-zA-Z]\S*[/.][a-zA-Z])`)
	plainWord   = lazyRegexp(`^[a-zA-Z][[:graph:]]*$`)
	rruleLike   = lazyRegexp(`(?i)^(rrule|dtstart)|\bfreq=`)
)

// maxScheduleWords is the most words in which a whole schedule is looked for.
const maxScheduleWords = 16

// trailingText names what follows a whole schedule.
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
			zone := first[strings.Index(first, "=")+1:]
			return fmt.Errorf("the zone %q follows the schedule; want it in front, as in CRON_TZ=%s %s", zone, zone, schedule)
		case programPath().MatchString(first) || plainWord().MatchString(first) && rest != first:
			return fmt.Errorf("%q after the schedule is a command; want the schedule alone", rest)
		case plainWord().MatchString(first): // or a misspelt field
			return fmt.Errorf("if %q is a command, leave it out; otherwise: %w", rest, err)
		}
	}
	return nil
}

func isZone(word string) bool {
	_, err := loadZone(word)
	return err == nil || zoneLike().MatchString(word)
}

// lookalikes are characters that word processors and web pages put in.
var lookalikes = []struct{ characters, name, advice string }{
	{"\u2013", "an en dash", "want a plain hyphen, -"},
	{"\u2014", "an em dash", "want a plain hyphen, -"},
	{"\u2010\u2011\u2012\u2015\u2212", "a typographic dash", "want a plain hyphen, -"},
	{"\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb", "a curly quote", "want the schedule without quotes"},
	{"\u2217\uff0a\u204e", "a typographic asterisk", "want a plain *"},
	{"\u2026", "an ellipsis", "want two plain dots, .."},
	{"\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "an invisible character", "delete it"},
}

func strayCharacter(text string) error {
	for _, r := range text {
		if r <= unicode.MaxASCII || unicode.IsSpace(r) {
			continue
		}
		for _, l := range lookalikes {
			if strings.ContainsRune(l.characters, r) {
				return fmt.Errorf("%q (%U) is %s; %s", r, r, l.name, l.advice)
			}
		}
		return fmt.Errorf("%q (%U) is not a character of any schedule; want plain ASCII", r, r)
	}
	if strings.IndexAny(text, "\"'`") == 0 {
		return fmt.Errorf("it begins with the quote %q; want the schedule without quotes", text[0])
	}
	return nil
}

// otherSyntax recognises a schedule that is written for something else.
func otherSyntax(text string, readable func(string) bool) error {
	parses := func(text string) bool {
		_, err := parseSchedule(text, settings{loc: time.UTC, hashed: true})
		return err == nil
	}
	switch {
	case rruleLike().MatchString(text):
		return errors.New("an iCalendar RRULE is not supported; want a cron spec, or use Calendar or EveryDate")
	case strings.HasPrefix(text, "#"):
		return errors.New("the line is a comment; want a schedule")
	case !readable("rate(1 hour)") && parses(text): // the reader is Cron's
		return errors.New("this form is not crontab; want Parse, which reads it, in place of Cron")
	case namedForm().MatchString(singleSpaced(text)):
		return nil
	case parses("OnCalendar=" + text):
		return fmt.Errorf("this looks like systemd's form; want it as OnCalendar=%s, which Parse reads", text)
	case parses("@every " + text):
		return fmt.Errorf("this is a length of time; want it as @every %s", text)
	}
	return nil
}
