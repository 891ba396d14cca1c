package durable

import (
	"cmp"
	"context"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
)

// Event tells an observer of an attempt whose end this replica has recorded. See [WithObserver].
type Event struct {
	Job, Handler string
	Outcome      Outcome
	// OutOfAttempts is set if the occurrence has failed or was given up, and is not tried again.
	OutOfAttempts bool
}

// AttemptCount is how many attempts of one handler have had one result.
type AttemptCount struct {
	Handler string
	Result  Result
	Count   uint64
}

// maxQueuedEvents bounds the memory that a slow observer takes.
const maxQueuedEvents = 1 << 16

// observer counts events, and passes them to the user's function on a goroutine that nothing waits for.
type observer struct {
	f   func(Event) // may be nil
	log *slog.Logger

	mu         sync.Mutex
	counts     map[attemptKind]uint64
	queue      []Event
	dropped    int
	delivering chan struct{} // closed when the queue is empty again; nil while it is
}

type attemptKind struct {
	handler string
	result  Result
}

func newObserver(f func(Event), log *slog.Logger) *observer {
	return &observer{f: f, log: log, counts: map[attemptKind]uint64{}}
}

// report takes the events of a transaction that has committed.
func (o *observer) report(events []Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, e := range events {
		o.counts[attemptKind{e.Handler, e.Outcome.Result}]++
	}
	if o.f == nil || len(events) == 0 {
		return
	}
	fit := min(len(events), maxQueuedEvents-len(o.queue))
	o.queue = append(o.queue, events[:fit]...)
	o.dropped += len(events) - fit
	if o.delivering == nil {
		o.delivering = make(chan struct{})
		go o.deliver(nil)
	}
}

// deliver passes on events, and then those in the queue until that is empty.
func (o *observer) deliver(events []Event) {
	emptied := false
	defer func() {
		if !emptied { // f has called runtime.Goexit, as t.Fatal does
			go o.deliver(events)
		}
	}()
	for !emptied {
		for len(events) > 0 {
			e := events[0]
			events = events[1:]
			o.call(e)
		}
		events = o.takeQueue()
		emptied = len(events) == 0
	}
}

// takeQueue ends the delivery if it finds no event.
func (o *observer) takeQueue() []Event {
	o.mu.Lock()
	events, dropped := o.queue, o.dropped
	o.queue, o.dropped = nil, 0
	if len(events) == 0 {
		close(o.delivering)
		o.delivering = nil
	}
	o.mu.Unlock()
	if dropped > 0 {
		o.log.Warn("tickloop: the observer of durable jobs is too slow, and events were dropped", slog.Int("events", dropped))
	}
	return events
}

// wait returns when the queued events have been delivered, or ctx ends.
func (o *observer) wait(ctx context.Context) {
	o.mu.Lock()
	delivering := o.delivering
	o.mu.Unlock()
	if delivering != nil {
		select {
		case <-delivering:
		case <-ctx.Done():
		}
	}
}

func (o *observer) call(e Event) {
	e.Outcome.Scheduled, e.Outcome.Ended = local(e.Outcome.Scheduled), local(e.Outcome.Ended)
	defer func() {
		if value := recover(); value != nil {
			o.log.Error("tickloop: the observer of durable jobs panicked", slog.Any("panic", value), slog.String("stack", string(debug.Stack())))
		}
	}()
	o.f(e)
}

func (o *observer) attempts() []AttemptCount {
	o.mu.Lock()
	defer o.mu.Unlock()
	counts := make([]AttemptCount, 0, len(o.counts))
	for kind, n := range o.counts {
		counts = append(counts, AttemptCount{kind.handler, kind.result, n})
	}
	slices.SortFunc(counts, func(a, b AttemptCount) int {
		return cmp.Or(cmp.Compare(a.Handler, b.Handler), cmp.Compare(a.Result, b.Result))
	})
	return counts
}
