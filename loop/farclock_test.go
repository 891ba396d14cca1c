package loop

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// Past 2157 time.Now has no monotonic reading, as in a synctest bubble.
func TestWallClockPast2157IsNoBubble(t *testing.T) {
	for name, steppedBeforeNew := range map[string]bool{"before New": true, "after New": false} {
		t.Run(name, func(t *testing.T) {
			inRealTime(t, func(t *testing.T, open opener) {
				var stepped atomic.Bool
				stepped.Store(steppedBeforeNew)
				now := func() time.Time {
					if stepped.Load() {
						return time.Now().Add(200 * 365 * 24 * time.Hour)
					}
					return time.Now()
				}
				l := open(func(c *config) error { c.TimeNow = now; return nil })
				stepped.Store(true)
				mustFireAfter(t, l, time.Millisecond)

				start, fired := time.Now(), make(chan time.Duration, 1)
				timer := l.AfterFunc(time.Hour, func() { fired <- time.Since(start) })
				if left := timer.When().Sub(now()); left < 59*time.Minute || left > time.Hour {
					t.Errorf("When is %v away, want an hour", left)
				}
				timer.ResetAt(now().Add(5 * time.Millisecond))
				if took := receive(t, "ResetAt's timer", fired); took < 5*time.Millisecond {
					t.Errorf("it fired after %v", took)
				}
			})
		})
	}
}

func TestBubblePast2157IsStillABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(200 * 365 * 24 * time.Hour)
		l, err := New()
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		if took := mustFireAfter(t, l, time.Second); took != time.Second || l.Backend() != Wheel {
			t.Errorf("on %v, a timer for 1s took %v", l.Backend(), took)
		}
	})
}
