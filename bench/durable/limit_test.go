package durable

import (
	"testing"

	"github.com/tickloop/tickloop/loop/durable"
)

func TestARunCountsForTheHandlerThatWasCalledThoughItsJobGetsAnother(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const first = `the "fïrst" <handler>` // the stored form escapes these
		runs, others, events := f.blocker(), f.recorder(), make(chan durable.Event, 10)
		r := f.newReplica()
		must(f.T, r.tryStart(map[string]durable.Handler{first: runs.handle, "other": others.handle},
			durable.WithObserver(func(e durable.Event) { events <- e })))
		put := func(name, handler string) { r.put(durable.Job{Name: name, Handler: handler, Trigger: now()}) }
		must(f.T, r.LimitHandler(f.Context(), first, 1))
		must(f.T, r.LimitHandler(f.Context(), "other", 1))
		put("moved", first)
		running := runs.next()
		put("moved", "third")
		put("moved", "other")
		put("waits", first)
		settle()
		runs.expectNone()

		put("free", "other")
		others.expect("free", 1)
		receive(f.T, events)

		running.result <- nil
		if got := receive(f.T, events); got.Job != "moved" || got.Handler != first {
			f.Errorf("heard of %q with the handler %q", got.Job, got.Handler)
		}
		runs.expect("waits", 1)
		others.expect("moved", 1)
	})
}
