package trigger

import (
	"errors"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/dialect"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// An Option sets the zone or the bounds of a trigger, or the key for its H.
type Option func(*settings)

// In sets the zone whose clock a trigger reads, and in which its times are
// given. The default is time.Local.
func In(loc *time.Location) Option { return func(s *settings) { s.Zone = loc } }

// Start sets the earliest time at which a trigger may fire, inclusive. For
// [Every] it is also the first time. The zero time leaves the default.
func Start(t time.Time) Option { return func(s *settings) { s.Start = t.Round(0) } }

// End sets the latest time at which a trigger may fire, inclusive. The zero
// time means no end.
func End(t time.Time) Option { return func(s *settings) { s.End = t.Round(0) } }

// Hash gives [Parse] the key, such as a job's name, from which it picks what
// Jenkins's H stands for. One key always gives the same times, in any process,
// and many keys spread evenly. The times are not those that Jenkins would pick.
//
// H is one value of its field, H(0-29) is one of a range, and H/15 or H(0-29)/10
// is a step with a picked start. As in Jenkins, a plain H picks a day from 1 to
// 28, and H/1 is H.
func Hash(key string) Option {
	sum := dialect.HashKey(key)
	return func(s *settings) { s.Key, s.HasKey = sum, true }
}

type settings struct{ dialect.Options }

var errNilOption = errors.New("an option is nil")

// withOptions applies opts, and builds the schedule that describe returns for them.
func withOptions(opts []Option, describe func(dialect.Options) (schedule.Schedule, error)) (Trigger, error) {
	o, err := applyOptions(opts)
	if err != nil {
		return nil, prefixed(err)
	}
	return build(describe(o))
}

func applyOptions(opts []Option) (o dialect.Options, err error) {
	var s settings
	s.Zone = time.Local
	for _, opt := range opts {
		if opt == nil {
			return o, errNilOption
		}
		opt(&s)
	}
	s.Settings, err = schedule.NewSettings(s.Zone, s.Start, s.End)
	return s.Options, err
}
