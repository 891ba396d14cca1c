package loop

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/slack"
)

// Backend is how a loop stores its deadlines and waits for them.
type Backend int

const (
	// Auto is Epoll on Linux. It is Wheel on other systems, inside a testing/synctest bubble,
	// and where a sandbox refuses timerfd.
	Auto Backend = iota
	// Epoll waits on timerfds in an epoll set and keeps deadlines in B-trees. It needs Linux,
	// and is precise well below a millisecond.
	Epoll
	// Wheel waits on one Go timer and keeps deadlines in hierarchical timing wheels.
	Wheel
)

var backendNames = []string{Auto: "auto", Epoll: "epoll", Wheel: "wheel"}

func (b Backend) valid() bool { return b >= 0 && int(b) < len(backendNames) }

// String returns "auto", "epoll" or "wheel".
func (b Backend) String() string {
	if !b.valid() {
		return fmt.Sprintf("Backend(%d)", int(b))
	}
	return backendNames[b]
}

// MarshalText returns the name that String does.
func (b Backend) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText reads a backend's name in any letter case, for flags and configuration files.
func (b *Backend) UnmarshalText(text []byte) error {
	i := slices.Index(backendNames, strings.ToLower(strings.TrimSpace(string(text))))
	if i < 0 {
		return fmt.Errorf("unknown backend %q: want auto, epoll or wheel", text)
	}
	*b = Backend(i)
	return nil
}

// Option configures a loop. [New] reports a bad one.
type Option func(*config) error

type config struct {
	engine.Config
	observe func(JobEvent)

	PollInBubble bool // for tests: see jobs.Config
}

func newConfig(opts []Option) (config, error) {
	c := config{Config: engine.DefaultConfig()}
	for _, opt := range opts {
		if opt == nil {
			return c, errors.New("loop: nil Option")
		}
		if err := opt(&c); err != nil {
			return c, err
		}
	}
	return c, nil
}

// WithBackend chooses the backend. The default is [Auto].
func WithBackend(b Backend) Option {
	return func(c *config) error {
		if !b.valid() {
			return fmt.Errorf("loop: WithBackend(%d): want Auto, Epoll or Wheel", int(b))
		}
		c.Backend = engine.Backend(b)
		return nil
	}
}

// WithWorkers limits how many callbacks run at once, not counting inline ones. Beyond the limit,
// due timers wait their turn. By default there is no limit: each callback that blocks gets a
// goroutine of its own, as with [time.AfterFunc].
//
// With a limit, n callbacks that all wait for a later [Loop.AfterFunc] are deadlocked. They can
// wait with [Loop.Sleep] or [Loop.NewTimer], which need no worker.
func WithWorkers(n int) Option {
	return func(c *config) error {
		if n < 1 {
			return fmt.Errorf("loop: WithWorkers(%d): want at least 1", n)
		}
		c.Workers = n
		return nil
	}
}

// WithSlack lets a timer fire up to d late if it can then share a wake-up with another timer.
// With 0, no timer is delayed. More than a minute counts as a minute. By default a timer's slack
// is a thousandth of its delay, and 1 ms at most. A delay of zero or less has no slack.
func WithSlack(d time.Duration) Option {
	return func(c *config) error {
		if d < 0 {
			return fmt.Errorf("loop: WithSlack(%v): must not be negative", d)
		}
		c.Slack = slack.Rule(min(d, time.Minute))
		return nil
	}
}

// WithSpin makes the reactor busy-wait for the last d before a deadline, which trades CPU time
// for the kernel's wake-up latency. It is off by default.
func WithSpin(d time.Duration) Option {
	return func(c *config) error {
		if d < 0 {
			return fmt.Errorf("loop: WithSpin(%v): must not be negative", d)
		}
		c.Spin = d
		return nil
	}
}

// WithLogger sets where failures are logged. The default is [slog.Default].
func WithLogger(log *slog.Logger) Option {
	return func(c *config) error {
		if log == nil {
			return errors.New("loop: WithLogger(nil): to log nothing, use slog.New(slog.DiscardHandler)")
		}
		c.Log = log
		return nil
	}
}

// WithPanicHandler hands each panic or [runtime.Goexit] in a callback to handle, in place of
// logging it. It runs on the callback's goroutine, or for an inline callback on a new one. To crash
// the program, panic in it.
func WithPanicHandler(handle func(*PanicError)) Option {
	return func(c *config) error {
		if handle == nil {
			return errors.New("loop: WithPanicHandler(nil): want a function")
		}
		c.OnPanic = func(p *engine.Panic) { handle((*PanicError)(p)) }
		return nil
	}
}
