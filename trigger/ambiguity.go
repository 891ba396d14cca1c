package trigger

import (
	"fmt"
	"slices"
	"strings"
)

// An ambiguityError lists the readings of a text, and how to ask for each.
type ambiguityError []string

func (e ambiguityError) Error() string {
	if len(e) == 1 {
		return "it is not crontab: " + e[0]
	}
	return "it has more than one reading, so say which you mean: " + strings.Join(e, "; ")
}

// with adds the reading that read gives of text, which the user gets by
// following advice. It leaves out a reading that fails.
func (e ambiguityError) with(advice, text string, read reader, set settings) ambiguityError {
	t, err := read(text, settings{loc: set.loc})
	if err != nil {
		return e
	}
	return append(e, fmt.Sprintf("for %q, %s", Describe(t), advice))
}

func (e ambiguityError) writtenAs(text string, set settings) ambiguityError {
	return e.with("write "+text, text, parseNamedOrCrontab, set)
}

// parseNamedOrCrontab is parseSchedule without its checks for ambiguity.
func parseNamedOrCrontab(text string, set settings) (Trigger, error) {
	if namedForm().MatchString(text) {
		return parseSchedule(text, set)
	}
	return parseCron(text, set, loadZone, new(int))
}

// checkNotEventBridge refuses six fields that end in a year.
func checkNotEventBridge(words []string, set settings) error {
	if len(words) != 6 || (words[2] == "?") == (words[4] == "?") || !yearsLike().MatchString(words[5]) {
		return nil
	}
	text := strings.Join(words, " ")
	readings := ambiguityError{}.with("give Parse cron("+text+")", "cron("+text+")", parseSchedule, set)
	if len(readings) == 0 {
		readings = append(readings, "for AWS EventBridge's fields, which end in a year, give Parse cron(…)")
	}
	return readings.writtenAs(strings.ReplaceAll(text, "?", "*"), set)
}

var (
	yearsLike     = lazyRegexp(`^(\*$|[12]\d{3})`)
	spacedHash    = lazyRegexp(`\s+#\s*`)
	weekdayNumber = lazyRegexp(`(^|[,-])\d`)
)

// checkOneReading refuses bare text that two tools would read differently.
// Its words have no zone, and hashed says that one of them was an H.
func checkOneReading(text string, words []string, hashed bool, set settings) error {
	var readings ambiguityError
	spec, n := strings.Join(words, " "), len(words)
	switch {
	case n < 5 || n > 7:
	case spacedHash().MatchString(text):
		if i := strings.LastIndex(spec, "#"); i >= 0 {
			readings = readings.writtenAs(spacedHash().ReplaceAllString(spec, "#"), set).writtenAs(strings.TrimSpace(spec[:i]), set)
		}
	case n == 6 && words[3] == "?" && weekdayNumber().MatchString(words[5]):
		readings = readings.writtenAs("quartz("+spec+")", set).writtenAs("spring("+spec+")", set)
	case (n == 6 || n == 5 && hashed) && !isWildcard(words[n-3]) && !isWildcard(words[n-1]):
		return bothDaysSet(words, set)
	}
	if len(readings) < 2 {
		return nil
	}
	return readings
}

// bothDaysSet refuses two day fields, of which Debian's cron needs one to
// match, and Spring and Jenkins both. It leaves bad fields to the parser.
func bothDaysSet(words []string, set settings) error {
	if len(words) == 5 {
		words = slices.Insert(words, 0, "0")
	}
	spec := strings.Join(words, " ")
	var readings ambiguityError
	if second, ok := parseNumber(words[0]); ok && second == 0 {
		readings = readings.writtenAs(strings.Join(words[1:], " "), set)
	} else {
		readings = readings.with("pass it to Cron", spec, parseNamedOrCrontab, set)
	}
	if len(readings) == 0 {
		return nil
	}
	if readings = readings.writtenAs("spring("+spec+")", set); len(readings) == 1 {
		return append(readings, "where both day fields must match, as in spring(…), it is not valid or never fires")
	}
	return readings
}
