package dialect

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// This file recognises text that no dialect reads.

var (
	rruleLike   = lazyRegexp(`(?i)^(rrule|dtstart)|\bfreq=`)
	dialectLike = lazyRegexp(`^[a-zA-Z]\w+\(`)
	englishLike = lazyRegexp(`(?i)^(every|each|once|twice|at|on) \w|^[\d:]+ ?[ap]m$`)
	storedLike  = lazyRegexp(`^\{\s*"version"`)

	// A date in a local style, or Unix time: 02/01/2030 15:04, 2.1.2030, 1900000000.
	otherTimeLike = lazyRegexp(`^(\d\d?[/.]\d\d?[/.]\d{4}( .*)?|\d{10,13})$`)

	unitFileLike     = lazyRegexp(`(?is)\[timer\]|oncalendar\s*=.*\n\s*[a-z]+\s*=`)
	systemdTimerLike = lazyRegexp(`(?i)^On[a-z]+Sec\s*=`)

	// An ISO 8601 duration, alone or in an interval that may repeat: PT15M, R5/PT30M, R/2030-01-02T00:00:00Z/P1D.
	isoLike     = lazyRegexp(`(?i)^(R\d*/\S+|(\d\S*/)?PT?\d\S*)$`)
	isoDuration = lazyRegexp(`(?i)(?:^|/)P(?:((?:\d+[WD])+)|T((?:[\d.]+[HMS])+))(?:$|/)`)
)

// unsupportedSyntax says what text seems to be, and what to write instead. It returns nil if it cannot tell.
func unsupportedSyntax(text string) error {
	_, errDuration := time.ParseDuration(strings.ToLower(text))
	switch {
	case rruleLike().MatchString(text):
		return errors.New("an iCalendar RRULE is not supported; want a cron spec, or use Calendar or EveryDate")
	case isoLike().MatchString(text):
		return iso8601Error(text)
	case strings.HasPrefix(text, "#") && !strings.Contains(text, "\n"):
		return errOnlyComment
	case text != "" && text != "0" && (errDuration == nil || weeksAndDays().MatchString(text)):
		return fmt.Errorf("this is a length of time; want it as @every %s", text)
	case storedLike().MatchString(text):
		return errors.New("it seems to be a stored trigger; want Unmarshal, which reads it")
	case strings.HasPrefix(text, "{"):
		return errors.New("it seems to be named fields; want them decoded into Fields, for Calendar")
	case otherTimeLike().MatchString(text):
		return errors.New("it seems to be one time; want it as RFC 3339, such as 2030-01-02T15:04:05Z")
	case isUnknownDialect(text):
		return unknownDialectError(text)
	case englishLike().MatchString(text):
		return errors.New("a schedule in words is not supported; want a cron spec such as 30 9 * * mon-fri, or an interval such as @every 5m")
	}
	return nil
}

// systemdUnitError recognises the parts of a systemd timer other than one OnCalendar= line.
func systemdUnitError(text string) error {
	switch {
	case unitFileLike().MatchString(text):
		return errors.New("it seems to be several lines of a systemd timer; want one OnCalendar= line, and Or to combine several")
	case systemdTimerLike().MatchString(text):
		return errors.New("a systemd timer that counts from an event is not supported; want OnCalendar=, or an interval such as @every 15m")
	}
	return nil
}

func isUnknownDialect(text string) bool {
	d, _ := cutName(text)
	return d == nil && dialectLike().MatchString(text)
}

func unknownDialectError(text string) error {
	var forms []string
	for _, d := range dialects {
		forms = append(forms, d.form("…"))
	}
	name, _, _ := strings.Cut(text, "(")
	return fmt.Errorf("no dialect is called %s; want one of %s", name, strings.Join(forms, ", "))
}

func iso8601Error(text string) error {
	advice := "want @every and a duration, such as @every 30m or @every 2d, or use EveryDate for months and years"
	if m := isoDuration().FindStringSubmatch(text); m != nil {
		advice = "want @every " + strings.ToLower(m[1]+m[2])
	}
	if !strings.Contains(text, "/") {
		return errors.New("an ISO 8601 duration is not supported; " + advice)
	}
	return errors.New("an ISO 8601 interval is not supported; " + advice +
		", with the options Start and End for its dates, and the job option MaxRuns for its count")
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

// strayCharacter names the first character of text that belongs in no schedule.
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
