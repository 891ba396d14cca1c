package stored

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

func malformed(err error) error { return fmt.Errorf("malformed data: %w", err) }

// decode checks the size and version of data, and parses its JSON.
func decode(data []byte) (doc document, err error) {
	if err := checkSize(len(data)); err != nil {
		return doc, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff")) // a byte-order mark

	// The version is read alone, because a newer format may have any shape.
	var header struct {
		Version int64 `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return doc, malformed(err)
	}
	switch {
	case header.Version < firstVersion:
		return doc, malformed(errors.New("it has no valid format version"))
	case header.Version > newestVersion:
		return doc, fmt.Errorf("the data has format version %d; this library reads up to version %d", header.Version, newestVersion)
	}

	if err := checkListLengths(data); err != nil {
		return doc, err
	}
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&doc); err != nil {
		return doc, malformed(err)
	}
	return doc, nil
}

// What the commas directly inside a JSON object or list separate.
type container uint8

const (
	keys          container = iota // of an object
	memberList                     // triggers, or anything unexpected
	dateList                       // a window's dates
	insidePattern                  // keys and numbers, at any depth; these cost the decoder little
)

// checkListLengths refuses valid JSON whose lists are longer than any trigger's.
// Otherwise the decoder would allocate a whole node for each two bytes of [0,0,…].
func checkListLengths(data []byte) error {
	const shortestDate = len(`"2030-12-25",`)
	var (
		open           = []container{keys} // the innermost comes last
		lastString     []byte              // before a bracket, this is its key
		members, dates int
	)
	for i := 0; i < len(data); i++ {
		inner := open[len(open)-1]
		switch data[i] {
		case '"':
			end := endOfString(data, i)
			lastString, i = data[i+1:end], end
		case '{', '[':
			open = append(open, containerOf(inner, lastString, data[i]))
			lastString = nil
		case '}', ']':
			open = open[:len(open)-1]
		case ',':
			switch inner {
			case memberList:
				members++
			case dateList:
				dates++
			}
		}
		if members > schedule.MaxSize {
			return schedule.CheckLimits(members, 0)
		}
		if dates > len(data)/shortestDate {
			return malformed(errors.New("a list of dates holds something else"))
		}
	}
	return nil
}

// endOfString returns the index of the quote that closes the one at start.
func endOfString(data []byte, start int) int {
	i := start + 1
	for data[i] != '"' {
		if data[i] == '\\' {
			i++
		}
		i++
	}
	return i
}

func containerOf(outer container, key []byte, bracket byte) container {
	isKey := func(name string) bool { return outer == keys && bytes.EqualFold(key, []byte(name)) }
	switch {
	case outer == insidePattern || isKey("pattern"):
		return insidePattern
	case bracket == '{':
		return keys
	case isKey("dates"):
		return dateList
	}
	return memberList
}
