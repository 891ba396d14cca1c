package trigger

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/dialect"
)

// A Spec is a [Trigger] for config files and flags. It reads what [Parse] reads,
// and writes back the very text that it read. The zero Spec has no times.
//
// Its zone is time.Local unless the text names one, and the key for an H is the
// text itself, so equal texts fire together. For another zone or key, use
// Parse(s.String(), In(loc), Hash(name)).
type Spec struct {
	text    string
	trigger Trigger
}

// Next implements [Trigger].
func (s Spec) Next(after time.Time) time.Time {
	if s.trigger == nil {
		return time.Time{}
	}
	return s.trigger.Next(after)
}

// Unwrap returns the trigger that was parsed, with its optional methods, or nil
// for the zero Spec.
func (s Spec) Unwrap() Trigger { return s.trigger }

// IsZero reports whether s holds no schedule.
func (s Spec) IsZero() bool { return s.trigger == nil }

// String returns the text that s read.
func (s Spec) String() string { return s.text }

// Set implements flag.Value. On an error, s is unchanged.
func (s *Spec) Set(text string) error {
	t, err := Parse(text, Hash(dialect.TextKey(text)))
	if err == nil {
		*s = Spec{text, t}
	}
	return err
}

// MarshalText returns the text that s read.
func (s Spec) MarshalText() ([]byte, error) { return []byte(s.text), nil }

// UnmarshalText is Set, except that empty text gives the zero Spec.
func (s *Spec) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*s = Spec{}
		return nil
	}
	return s.Set(string(text))
}

// UnmarshalYAML is UnmarshalText. Without it, YAML decoders would skip the keys
// of a mapping and leave the zero Spec.
func (s *Spec) UnmarshalYAML(decode func(any) error) error {
	var text string
	if err := decode(&text); err != nil {
		return fmt.Errorf("trigger: a Spec is text such as \"30 9 * * *\"; for keys, use Fields, or give an embedded Spec a field name: %w", err)
	}
	return s.UnmarshalText([]byte(text))
}
