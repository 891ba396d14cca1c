package trigger

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"
)

// Hash gives [Parse] the key, such as a job's name, from which it picks what
// Jenkins's H stands for. One key always gives the same times, in any process,
// and many keys spread evenly. The times are not those that Jenkins would pick.
func Hash(key string) Option {
	h := fnv.New64a()
	h.Write([]byte(key))
	sum := h.Sum64()
	return func(s *settings) { s.hash, s.hashed = sum, true }
}

// hashedFields are the six cron fields, each with the highest value of a plain
// H: every month has a 28th, and Sunday must not count twice.
var hashedFields = [...]struct {
	*field
	highest int
}{{&secondField, 59}, {&minuteField, 59}, {&hourField, 23}, {&cronDayField, 28}, {&monthField, 12}, {&cronWeekdayField, 6}}

var hashItem = lazyRegexp(`(?i)^h(?:\((\w+)-(\w+)\))?(?:/(\d+))?$`)

// resolveHashes replaces each H in words with numbers, and reports whether
// there was one. Users rely on the numbers for a key, so they must not change.
func resolveHashes(words []string, set settings) (found bool, err error) {
	if len(words) != 5 && len(words) != 6 {
		return false, nil
	}
	for i, word := range words {
		position := i + len(hashedFields) - len(words)
		f, items := hashedFields[position], strings.Split(word, ",")
		for j, item := range items {
			m := hashItem().FindStringSubmatch(strings.ToLower(item))
			if m == nil {
				continue
			}
			if !set.hashed {
				return false, errors.New("an H stands for a value picked from a key; want the Hash option, with the job's name for instance")
			}
			draw := mix(mix(set.hash) + uint64(position+j*len(hashedFields)))
			span := cmp.Or(m[1], strconv.Itoa(f.min)) + "-" + cmp.Or(m[2], strconv.Itoa(f.highest))
			if items[j], err = f.pick(span+"/"+cmp.Or(m[3], "1"), draw); err != nil {
				return false, fmt.Errorf("%s field %q: %q %w; want H, H/step, H(a-b) or H(a-b)/step, within %d-%d", f.name, word, item, err, f.min, f.max)
			}
			found = true
		}
		words[i] = strings.Join(items, ",")
	}
	return found, nil
}

// pick draws one value from a range or, if it has a step, where that starts.
// As in Jenkins, a step of 1 is no step.
func (f field) pick(item string, draw uint64) (string, error) {
	f.cycle = 0
	r, err := f.parseRun(item)
	size := r.last - r.first + 1
	switch {
	case err != nil:
		return "", err
	case r.step > size:
		return "", errors.New("has a step longer than its range")
	case r.step == 1:
		return strconv.Itoa(r.first + int(draw%uint64(size))), nil
	}
	return fmt.Sprintf("%d-%d/%d", r.first+int(draw%uint64(r.step)), r.last, r.step), nil
}
