package trigger

import (
	"github.com/tickloop/tickloop/trigger/internal/dialect"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/stored"
)

// Marshal returns t as JSON that carries a format version. [Unmarshal] makes
// of it a trigger with the same times, in any process. json.Marshal of this
// package's triggers gives the same.
//
// The version is the oldest that can hold t. It is 3 if t holds a calendar in
// any dialect but crontab, 2 if it holds an [EveryDate], and otherwise 1.
//
// A zone is stored by IANA name or by fixed offset. time.Local is stored as
// "Local" and becomes the reader's; [FixZone] prevents that. It is an error if t
// holds a trigger from outside this package, a time after the year 9999, or a
// zone whose name does not load the same offsets for the next ten years, or if
// the result would exceed 1 MiB.
func Marshal(t Trigger) ([]byte, error) {
	s, err := scheduleOf(t)
	if err != nil {
		return nil, prefixed(err)
	}
	data, err := stored.Marshal(s)
	if err != nil {
		return nil, prefixed(err)
	}
	return data, nil
}

// Unmarshal rebuilds a trigger from the output of [Marshal], in this release or
// an earlier one. It refuses unknown keys, a newer format version, and data that
// is over 1 MiB, nested more than 64 deep, or holds more than 10,000 triggers.
//
// It does not repeat the search for a first time that [And], [During], [Except]
// and [Jitter] make, or Jitter's check of its span, since their outcome depends
// on the day.
func Unmarshal(data []byte) (Trigger, error) {
	return build(stored.Unmarshal(data, stored.Parsers{Crontab: dialect.StoredCrontab, Fields: dialect.Fields, Window: dialect.Window}))
}

// FixZone returns t with a named zone wherever its times depend on time.Local,
// so that it means the same on every machine once it is stored.
//
// Pass as earlier the trigger that t is about to replace, or nil. If t is the
// [Same] as earlier apart from those zones, it takes earlier's zones. Otherwise
// it takes this machine's, and it is an error if no IANA name or fixed offset
// has this machine's rules.
func FixZone(t, earlier Trigger) (Trigger, error) {
	s, err := scheduleOf(t)
	if err != nil {
		return nil, prefixed(err)
	}
	if _, isCustom := s.(*schedule.Custom); isCustom {
		return t, nil
	}
	model, _ := scheduleOf(earlier) // nil if there is none
	return build(schedule.FixZone(s, model))
}
