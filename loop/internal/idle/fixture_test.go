package idle

import (
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

// noted is a Timeout that notes when it fires.
type noted struct {
	timeout Timeout
	fired   []time.Duration
}

// fixture is an engine and its clock in a synctest bubble. Each queue has one shard, and so one census.
type fixture struct {
	*engine.Engine
	clock *Clock
	kind  Kind[noted]
}

func newFixture(t *testing.T) fixture {
	c := engine.DefaultConfig()
	c.Backend, c.KeepInBubble, c.Shards, c.Slack = engine.Epoll, true, 1, 0
	e, err := engine.New(c)
	if err != nil {
		t.Fatal(err)
	}
	f := fixture{Engine: e, clock: NewClock(e)}
	f.kind = NewKind(f.clock, func(n *noted) *Timeout { return &n.timeout }, func(n *noted) { n.fired = append(n.fired, f.now()) }, nil)
	return f
}

func (f fixture) now() time.Duration { return time.Duration(f.Now()) }

func (f fixture) period() time.Duration { return time.Duration(f.clock.period.Load()) }

func (f fixture) bind(q *engine.Queue) *noted {
	n := new(noted)
	f.kind.Bind(n, q)
	return n
}

// counted returns how many timeouts the censuses hold.
func (f fixture) counted() (total int32) {
	for i := range f.clock.censuses {
		if c := f.clock.censuses[i].Load(); c != nil {
			for _, page := range c.counts {
				if page != nil {
					for _, count := range page {
						total += count
					}
				}
			}
		}
	}
	return total
}

func (f fixture) close() {
	f.Refuse(func() {})
	_ = f.Close() // the portable poller cannot fail
}
