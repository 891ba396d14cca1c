package engine

import (
	"log/slog"
	"testing"
)

// funcTimer is the least client of an engine.
type funcTimer struct {
	Timer
	f func()
}

// fixture is an engine, usually in a synctest bubble. It has two shards and no slack, unless configured.
type fixture struct {
	*Engine
	kind Kind[funcTimer]
}

func newFixture(t *testing.T, configure ...func(*Config)) fixture {
	c := DefaultConfig()
	c.Backend, c.KeepInBubble, c.Shards, c.Slack, c.Log = Epoll, true, 2, 0, slog.New(slog.DiscardHandler)
	for _, f := range configure {
		f(&c)
	}
	e, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return fixture{e, NewKind(e, Behavior[funcTimer]{Fire: func(t *funcTimer) { t.f() }})}
}

func withWorkers(n int) func(*Config) { return func(c *Config) { c.Workers = n } }

func (e fixture) timer(q *Queue, shard int, f func()) *funcTimer {
	t := &funcTimer{f: f}
	e.kind.BindShard(t, q, shard)
	return t
}

func (e fixture) close() {
	e.Refuse(func() {})
	_ = e.Close() // the portable poller cannot fail
}
