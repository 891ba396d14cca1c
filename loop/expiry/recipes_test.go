package expiry_test

import (
	"errors"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop"
)

func TestPendingRequestsGetOneResultEach(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *loop.Loop) {
		p := newPending(l)
		results, taken := make([]<-chan result, 5000), map[bool]int{}
		for id := range uint64(len(results)) {
			// Replies come at once, and timeouts run from none to an hour, so some are close.
			results[id] = p.expect(id, time.Hour>>(id%45))
			inTime := p.finish(id, result{body: "reply"})
			if r := <-results[id]; inTime != (r.body == "reply") || inTime == errors.Is(r.err, os.ErrDeadlineExceeded) {
				t.Fatalf("request %d: the reply was taken: %t; the result is %v", id, inTime, r)
			}
			taken[inTime]++
		}
		p.expect(0, time.Hour)
		if r := <-p.expect(0, time.Hour); r.err == nil {
			t.Error("an id was taken twice")
		}
		if taken[true] == 0 || taken[false] == 0 || slices.ContainsFunc(results, func(c <-chan result) bool { return len(c) > 0 }) {
			t.Errorf("replies taken: %v; or a request got a second result", taken)
		}
	})
}

func TestDebounceFlushesAfterQuietOrTheLongestWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, flushes := time.Now(), make(chan time.Duration, 100)
		d := newDebouncer(newLoop(t), 3*time.Second, 9*time.Second, func(string) { flushes <- time.Since(start) / time.Second })
		for _, second := range []time.Duration{0, 1, 10, 12, 14, 16, 18, 20, 22, 25} {
			time.Sleep(time.Until(start.Add(second * time.Second)))
			d.event("key")
		}
		time.Sleep(time.Hour)
		var got []time.Duration
		for len(flushes) > 0 {
			got = append(got, <-flushes)
		}
		if want := []time.Duration{4, 19, 25, 28}; !slices.Equal(got, want) {
			t.Errorf("flushed at seconds %d, want %d", got, want)
		}
	})
}
