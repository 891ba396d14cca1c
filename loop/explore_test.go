//go:build yieldpoints

package loop

import (
	"context"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// A sender's callback runs outside the shard's lock, so Stop or Reset can come after its start.
func TestEveryOrderOfASendAndAStopOrReset(t *testing.T) {
	for name, c := range map[string]struct {
		interrupt func(*ChanTimer) bool
		values    int // after the call
		atOnce    int
	}{
		"Stop":         {interrupt: (*ChanTimer).Stop},
		"Reset":        {interrupt: func(c *ChanTimer) bool { return c.Reset(time.Millisecond) }, values: 1},
		"a zero Reset": {interrupt: func(c *ChanTimer) bool { return c.Reset(0) }, values: 1, atOnce: 1},
	} {
		t.Run(name, func(t *testing.T) {
			exploreLoop(t, func(t *testing.T, o *yieldsync.Order, l *Loop) {
				timer := l.NewTimer(time.Millisecond)
				o.Pass(time.Millisecond)
				values := 0
				o.Race(func() {
					received := takeValue(timer.C)
					if withdrew := c.interrupt(timer); withdrew == (received == 1) {
						t.Errorf("it reported %v after %d values", withdrew, received)
					}
					values = takeValue(timer.C)
				})
				values += takeValue(timer.C)
				if values != c.atOnce {
					t.Errorf("%d values came at once, want %d", values, c.atOnce)
				}
				o.Do(func() { o.Pass(time.Millisecond) })
				values += takeValue(timer.C)
				if values != c.values {
					t.Errorf("%d values came in all, want %d", values, c.values)
				}
			})
		})
	}
}

// A ticker's callback also arms it again.
func TestEveryOrderOfATickAndAStopOrReset(t *testing.T) {
	for _, period := range []time.Duration{0, 2 * time.Millisecond} {
		exploreLoop(t, func(t *testing.T, o *yieldsync.Order, l *Loop) {
			ticker := l.NewTicker(time.Millisecond)
			o.Pass(time.Millisecond)
			o.Race(func() { ticker.Reset(period) })
			for elapsed := range 4 {
				want := 0
				if period > 0 && elapsed == 2 {
					want = 1
				}
				if got := takeValue(ticker.C); got != want || l.Stats().Pending != int(min(period, 1)) {
					t.Errorf("%d ms after Reset(%v): %d ticks, %d timers pending", elapsed, period, got, l.Stats().Pending)
				}
				o.Do(func() { o.Pass(time.Millisecond) })
			}
		})
	}
}

func TestEveryOrderOfATickAndShutdown(t *testing.T) {
	exploreLoop(t, func(t *testing.T, o *yieldsync.Order, l *Loop) {
		ticker := l.NewTicker(time.Millisecond)
		o.Pass(time.Millisecond)
		o.Race(func() {
			if err := l.Shutdown(context.Background()); err != nil {
				t.Error(err)
			}
			takeValue(ticker.C)
		})
		if takeValue(ticker.C) != 0 {
			t.Error("a tick was sent after Shutdown had returned")
		}
	})
}

func exploreLoop(t *testing.T, scenario func(*testing.T, *yieldsync.Order, *Loop)) {
	yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
		l, err := New()
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		scenario(t, o, l)
	})
}

// takeValue returns how many values it received, without waiting.
func takeValue(c <-chan time.Time) int {
	select {
	case <-c:
		return 1
	default:
		return 0
	}
}
