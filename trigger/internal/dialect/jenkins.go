package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// Jenkins spreads the times of its macros with H.
var jenkinsMacros = map[string]string{
	"@yearly":   "H H H H *",
	"@annually": "H H H H *",
	"@monthly":  "H H H * *",
	"@weekly":   "H H * * H",
	"@daily":    "H H * * *",
	"@midnight": "H H(0-2) * * *",
	"@hourly":   "H * * * *",
}

// readJenkins reads a line of a Jenkins trigger. Both day fields must match.
func readJenkins(line string, o Options) (schedule.Schedule, error) {
	if strings.Contains(line, "#") {
		return nil, errors.New("a # follows the schedule; want a comment on a line of its own")
	}
	fields, err := expandMacro(splitFields(line), jenkinsMacros)
	if err != nil {
		return nil, err
	}
	if len(fields) != 5 {
		return nil, wrongCount(fields, "Jenkins's 5 (minute hour day-of-month month day-of-week)")
	}
	fields, err = resolveHashes(fields, o)
	if err != nil {
		return nil, err
	}
	p, err := nameFields(fields).parse(parseCronWeekdays)
	if err != nil {
		return nil, err
	}
	return newCalendar(p, o), nil
}

var (
	anyHash  = lazyRegexp(`(?i)(^|[\s,])h\b`)
	hashItem = lazyRegexp(`^h(?:\((\w+)-(\w+)\))?(?:/(\d+))?$`)
)

// looksLikeJenkins reports whether text has an H, or several lines as Jenkins's form field does.
func looksLikeJenkins(text string) bool {
	return strings.Contains(text, "\n") || anyHash().MatchString(text)
}

// HashKey turns a name into the Key of Options.
func HashKey(name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	return h.Sum64()
}

// TextKey returns a name for HashKey that depends only on the schedule in text:
// not on spacing, letter case, comments or the name of its dialect.
func TextKey(text string) string {
	if len(text) > maxText {
		return ""
	}
	text = tidy(text)
	prefix := zonePrefix().FindString(text)
	if d, body := cutName(text[len(prefix):]); d != nil {
		text = prefix + strings.TrimSuffix(body, d.close)
	}
	return strings.ToLower(strings.Join(splitFields(dropComments(text)), " "))
}

// hashedFields are the six cron fields, each with the highest value of a plain
// H. Every month has a 28th, and Sunday must not count twice.
var hashedFields = [...]struct {
	*field
	highest int
}{{&secondField, 59}, {&minuteField, 59}, {&hourField, 23}, {&cronDayField, 28}, {&monthField, 12}, {&cronWeekdayField, 6}}

// resolveHashes returns fields with numbers in place of each H. Users rely on
// the numbers for a key, so they must not change.
func resolveHashes(fields []string, o Options) ([]string, error) {
	if len(fields) != 5 && len(fields) != 6 {
		return fields, nil
	}
	resolved := slices.Clone(fields)
	for i, list := range fields {
		position := i + len(hashedFields) - len(fields)
		f, items := hashedFields[position], strings.Split(list, ",")
		for j, item := range items {
			m := hashItem().FindStringSubmatch(strings.ToLower(item))
			if m == nil {
				continue
			}
			if !o.HasKey {
				return nil, errors.New("an H, and a macro in Jenkins, stands for a value picked from a key; want the Hash option, with the job's name for instance")
			}
			first, last, step := cmp.Or(m[1], strconv.Itoa(f.min)), cmp.Or(m[2], strconv.Itoa(f.highest)), cmp.Or(m[3], "1")
			draw := schedule.Mix(schedule.Mix(o.Key) + uint64(position+j*len(hashedFields)))
			picked, err := pick(f.field, first+"-"+last+"/"+step, draw)
			if err != nil {
				return nil, fmt.Errorf("%s field %q: %q %w; want H, H/step, H(a-b) or H(a-b)/step, within %d-%d", f.name, list, item, err, f.min, f.max)
			}
			items[j] = picked
		}
		resolved[i] = strings.Join(items, ",")
	}
	return resolved, nil
}

// pick draws one value from a range or, if the range has a step, the value at
// which the steps begin. As in Jenkins, a step of 1 is no step.
func pick(f *field, item string, draw uint64) (string, error) {
	r, err := f.withoutWrap().parseRun(item)
	size := r.Last - r.First + 1
	switch {
	case err != nil:
		return "", err
	case r.Step > size:
		return "", errors.New("has a step longer than its range")
	case r.Step == 1:
		return strconv.Itoa(r.First + int(draw%uint64(size))), nil
	}
	return fmt.Sprintf("%d-%d/%d", r.First+int(draw%uint64(r.Step)), r.Last, r.Step), nil
}
