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
	handlerLimits          map[string]int
	observe                func(Event)
}

const defaultHandlerLimit = 32

func newConfig(opts []Option) (config, error) {
	c := config{
		lease: 30 * time.Second, poll: 80 * time.Millisecond, retention: 7 * 24 * time.Hour,
		concurrency: 2000, prefix: "tickloop_", log: slog.Default(), handlerLimits: map[string]int{},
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

// WithPollInterval sets how soon other replicas' changes, and the commit after a [Scheduler.PutTx],
// are noticed. The default is 80 ms. A poll is one indexed query. A job that is known by then
// starts on time, whatever the interval.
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

// WithConcurrency sets the most runs that this replica holds at once, of all its handlers.
// The default is 2,000. Further jobs stay in the database, for other replicas to take.
func WithConcurrency(n int) Option {
	return func(c *config) error {
		c.concurrency = n
		return wantAtLeast("WithConcurrency", n, 1)
	}
}

// WithHandlerLimit sets the most calls of one handler that this replica makes at once. The default
// is 32 for each handler. For a limit across replicas, see [Scheduler.LimitHandler].
func WithHandlerLimit(handler string, n int) Option {
	return func(c *config) error {
		c.handlerLimits[handler] = n
		if n < 1 {
			return fmt.Errorf("WithHandlerLimit(%q, %d): want at least 1", handler, n)
		}
		return nil
	}
}

// WithObserver has f called for each attempt whose end this replica records, after the commit.
// That includes an attempt which another replica lost, and an occurrence which was too late to start.
//
// The calls come one at a time, on a goroutine that no job waits for. While 65,536 events wait for
// f, further ones are dropped with a warning. [Scheduler.Shutdown] waits for those that are queued.
// If the process dies, they are in [Scheduler.History] but reach no observer.
func WithObserver(f func(Event)) Option {
	return func(c *config) error {
		if f == nil {
			return errors.New("WithObserver(nil): want a function")
		}
		c.observe = f
		return nil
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
