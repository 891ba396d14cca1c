package dashboard

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

var templateFuncs = template.FuncMap{
	"visible": visible, "shorten": shorten, "count": count[int], "int": thousands[int], "uint": thousands[uint64],
	"clockTime": clockTime, "ago": ago, "link": link,
	"rfc3339": func(t time.Time) string { return t.Format(time.RFC3339Nano) },
}

// visible writes as escapes what a browser would hide or be misled by: bytes that are not UTF-8,
// control characters, and marks that turn the direction of text. Templates escape the markup.
func visible(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		if invalid || unicode.IsControl(r) && !unicode.IsSpace(r) || unicode.Is(unicode.Bidi_Control, r) {
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

// shorten is visible for at most so many characters of text.
func shorten(runes int, text string) string {
	for i := range text {
		if runes == 0 {
			return visible(text[:i]) + "…"
		}
		runes--
	}
	return visible(text)
}

// quote is for a name within a sentence.
func quote(name string) string { return "“" + shorten(60, name) + "”" }

// thousands writes 1234567 as 1,234,567.
func thousands[T int | uint64](n T) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}

// count writes "1 job" or "2 jobs".
func count[T int | uint64](n T, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return thousands(n) + " " + noun + "s"
}

func clockTime(t time.Time) string { return t.Format("2006-01-02 15:04:05 MST") }

// ago says how far t is from the present.
func ago(t time.Time) string {
	since := time.Since(t)
	switch {
	case since >= time.Second:
		return span(since).String() + " ago"
	case since <= -time.Second:
		return "in " + span(time.Until(t)).String()
	}
	return "now"
}

// A span is a duration that is rounded for people, and is a number of seconds in JSON.
type span time.Duration

func (s span) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, time.Duration(s).Seconds(), 'f', -1, 64), nil
}

func (s span) String() string {
	const day = 24 * time.Hour
	switch d := time.Duration(s); {
	case d < time.Millisecond:
		return fmt.Sprintf("%d µs", d.Microseconds())
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	default:
		return thousands(int(d/day)) + " days"
	}
}
