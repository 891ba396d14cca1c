package durable

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"
)

// Option configures a [Scheduler]. [Open] reports a bad one.
type Option func(*config) error

type config struct {
	lease, poll, retention time.Duration
	concurrency            int
	prefix                 string
	log                    *slog.Logger
}

func newConfig(opts []Option) (config, error) {
	c := config{
		lease: 30 * time.Second, poll: time.Second, retention: 7 * 24 * time.Hour,
		concurrency: 2 * batchRows, prefix: "tickloop_", log: slog.Default(),
	}
	for _, opt := range opts {
		if opt == nil {
			return c, errors.New("nil Option")
		}
		if err := opt(&c); err != nil {
			return c, err
		}
	}
	return c, nil
}

// WithLease sets how soon a dead replica's runs are taken over. The default is 30 s, and the least
// is 100 ms. A lease is renewed after a third of d. Failing that, the run's context is canceled
// after nine tenths.
func WithLease(d time.Duration) Option {
	return func(c *config) error {
		c.lease = d
		return wantAtLeast("WithLease", d, 100*time.Millisecond)
	}
}

// WithPollInterval sets how soon other replicas' changes are noticed. The default is 1 s. A job
// that is known by then starts on time, whatever the interval.
func WithPollInterval(d time.Duration) Option {
	return func(c *config) error {
		c.poll = d
		return wantAtLeast("WithPollInterval", d, time.Millisecond)
	}
}

// WithRetention sets how long a finished one-off is kept. The default is 7 days.
func WithRetention(d time.Duration) Option {
	return func(c *config) error {
		c.retention = d
		return wantAtLeast("WithRetention", d, time.Millisecond)
	}
}

// WithConcurrency sets the most runs that this replica holds at once. The default is 2,000.
// Further jobs stay in the database, for other replicas to take.
func WithConcurrency(n int) Option {
	return func(c *config) error {
		c.concurrency = n
		return wantAtLeast("WithConcurrency", n, 1)
	}
}

var validPrefix = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,39}$`)

// WithTablePrefix sets what the names of the tables and indexes begin with: up to 40 letters,
// digits and underscores, in which case does not matter. The default is "tickloop_".
func WithTablePrefix(prefix string) Option {
	return func(c *config) error {
		if !validPrefix.MatchString(prefix) {
			return fmt.Errorf("WithTablePrefix(%q): want 1 to 40 ASCII letters, digits and underscores, the first no digit", prefix)
		}
		c.prefix = strings.ToLower(prefix)
		return nil
	}
}

// WithLogger sets where failures are reported. The default is [slog.Default].
func WithLogger(log *slog.Logger) Option {
	return func(c *config) error {
		if log == nil {
			return errors.New("WithLogger(nil): want a logger")
		}
		c.log = log
		return nil
	}
}

func wantAtLeast[T int | time.Duration](option string, value, least T) error {
	if value < least {
		return fmt.Errorf("%s(%v): want at least %v", option, value, least)
	}
	return nil
}
