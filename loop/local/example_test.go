package local_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tickloop/tickloop/loop/local"
)

type flow struct {
	name  string
	gap   time.Duration
	next  time.Time
	left  int
	timer local.Timer[*flow]
}

// One goroutine paces two flows.
func Example() {
	q := local.New[*flow]()
	defer q.Close()
	start := time.Now()
	for _, f := range []*flow{{name: "audio", gap: 3 * time.Millisecond, left: 2}, {name: "video", gap: 200 * time.Microsecond, left: 2}} {
		f.timer.Value, f.next = f, start.Add(f.gap)
		q.ResetAt(&f.timer, f.next)
	}
	for q.Len() > 0 {
		if err := q.Wait(context.Background()); err != nil {
			log.Fatal(err)
		}
		for t := range q.Due(time.Now()) {
			f := t.Value
			fmt.Println(f.name, "packet due at", f.next.Sub(start))
			f.left--
			if f.left > 0 {
				f.next = f.next.Add(f.gap) // counted from the last deadline, so nothing drifts
				q.ResetAt(t, f.next)
			}
		}
	}
	// Unordered output:
	// video packet due at 200µs
	// video packet due at 400µs
	// audio packet due at 3ms
	// audio packet due at 6ms
}

// A simulation jumps from one wake-up to the next.
func ExampleQueue_Next() {
	q := local.New[string]()
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	q.ResetAt(&local.Timer[string]{Value: "lease"}, start.Add(24*time.Hour))
	q.ResetAt(&local.Timer[string]{Value: "retransmit"}, start.Add(200*time.Millisecond))
	for now, ok := q.Next(); ok; now, ok = q.Next() {
		for t := range q.Due(now) {
			fmt.Println(now.Sub(start), t.Value)
		}
	}
	// Output:
	// 200ms retransmit
	// 24h0m0s lease
}
