package loop

import (
	"testing"
	"time"
)

// stallAfter keeps the reactor from running for a while, as stopping the process would.
func stallAfter(l *Loop, delay, length time.Duration) {
	l.AfterFunc(delay, func() { time.Sleep(length) }, Inline())
}

func TestAStallDoesNotCountTowardsAConnsTimeout(t *testing.T) {
	const s = connTimeout / 10
	type stall struct{ start, length time.Duration }
	for name, test := range map[string]struct {
		stalls []stall
		use    time.Duration // when the connection is used, or 0
		want   time.Duration // when it is closed
	}{
		"one that ends just in time": {[]stall{{1 * s, 8 * s}}, 0, 18 * s},
		"two":                        {[]stall{{1 * s, 3 * s}, {5 * s, 2 * s}}, 0, 15 * s},
		"one in the time given back": {[]stall{{1 * s, 5 * s}, {11 * s, 3 * s}}, 0, 18 * s},
		"one of many timeouts":       {[]stall{{1 * s, 50 * s}}, 0, 61 * s},
		"one before the last use":    {[]stall{{1 * s, 5 * s}}, 7 * s, 17 * s},
		"one in the next silence":    {[]stall{{1 * s, 3 * s}, {14 * s, 5 * s}}, 12 * s, 27 * s},
		"one after the last use":     {[]stall{{8 * s, 5 * s}}, 7 * s, 22 * s},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				l := open(new(logBook).option())
				start := time.Now()
				c, peer := idlePipe(t, l, connTimeout)
				for _, stall := range test.stalls {
					stallAfter(l, stall.start, stall.length)
				}
				if test.use > 0 {
					pass(test.use)
					wantPipeWorks(t, c, peer)
				}
				_, err := c.Read(make([]byte, 1))
				wantIdleError(t, "Read", err)
				// A stall is measured from the first tick that it delays.
				if took := time.Since(start); (took - test.want).Abs() > connTimeout/8 {
					t.Errorf("closed after %v, want about %v", took, test.want)
				}
			})
		})
	}
}

func TestAStallBeforeAConnWasMadeGivesItNoTime(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open(new(logBook).option())
		idlePipe(t, l, connTimeout)
		stallAfter(l, time.Second, connTimeout/2)
		pass(connTimeout * 3 / 4)
		c, _ := idlePipe(t, l, connTimeout)
		wantReadExpires(t, c, connTimeout)
	})
}

// A container that has used up its share of the processor is stopped for most of each period.
func TestASilentConnIsClosedThoughStallsNeverEnd(t *testing.T) {
	const period, running = connTimeout / 4, connTimeout / 16
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open(new(logBook).option())
		start := time.Now()
		c, _ := idlePipe(t, l, connTimeout)
		for i := range time.Duration(100) {
			stallAfter(l, i*period+running, period-running)
		}
		_, err := c.Read(make([]byte, 1))
		wantIdleError(t, "Read", err)
		ran := time.Since(start) / (period / running)
		if ran < connTimeout/2 || ran > 2*connTimeout {
			t.Errorf("closed after the process had run for %v, want about %v", ran, connTimeout)
		}
		l.Close()
		pass(period) // the last stall ends
	})
}
