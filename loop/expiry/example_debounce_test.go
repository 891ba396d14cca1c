package expiry_test

import (
	"fmt"
	"sync"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

// A debouncer flushes a key once its events pause for quiet, and at the latest once the first of
// them has waited for longest. Every event is followed by a flush.
type debouncer struct {
	quiet, longest time.Duration
	mu             sync.Mutex                     // keeps a Reset from moving the next burst's deadline
	flushBy        *expiry.Map[string, time.Time] // the latest time for each burst under way
}

func newDebouncer(l *loop.Loop, quiet, longest time.Duration, flush func(key string)) *debouncer {
	return &debouncer{quiet: quiet, longest: longest, flushBy: expiry.New(l, func(key string, _ time.Time) { flush(key) })}
}

func (d *debouncer) event(key string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if limit, found := d.flushBy.GetOrSet(key, time.Now().Add(d.longest), min(d.quiet, d.longest)); found {
		// If this fails, the key has come due since the event, and that flush covers it.
		d.flushBy.Reset(key, min(d.quiet, time.Until(limit)))
	}
}

func Example_debounce() {
	saved := make(chan string, 3)
	d := newDebouncer(loop.Default(), 20*time.Millisecond, time.Second, func(file string) { saved <- file })
	for range 3 {
		d.event("notes.txt")
	}
	fmt.Println("saved", <-saved)
	// Output: saved notes.txt
}
