package loop

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"
)

func defaultAllowance(delay time.Duration) time.Duration { return min(delay/1000, time.Millisecond) }

// punctuality arms timers in fake time, and checks each against its allowance.
type punctuality struct {
	t         *testing.T
	loop      *Loop
	allowance func(delay time.Duration) time.Duration
	unfired   atomic.Int64
}

func (p *punctuality) arm(d time.Duration) {
	start := time.Now()
	p.unfired.Add(1)
	p.loop.AfterFunc(d, func() {
		if late := time.Since(start) - d; (late < 0 || late > p.allowance(d)) && !p.t.Failed() {
			p.t.Errorf("a timer for %v was %v late; it may be %v", d, late, p.allowance(d))
		}
		p.unfired.Add(-1)
	})
}

func (p *punctuality) finish() (wakeups uint64) {
	p.t.Helper()
	pass(24 * time.Hour)
	if p.unfired.Load() != 0 {
		p.t.Errorf("%d timers did not fire", p.unfired.Load())
	}
	return p.loop.Stats().Wakeups
}

func fixedAllowance(d time.Duration) func(time.Duration) time.Duration {
	return func(time.Duration) time.Duration { return d }
}

func TestLoneTimerIsExactWhateverTheSlack(t *testing.T) {
	for _, slack := range []Option{withDefaultSlack, WithSlack(100 * time.Millisecond)} {
		inFakeTime(t, func(t *testing.T, open opener) {
			p := punctuality{t: t, loop: open(slack), allowance: fixedAllowance(0)}
			for d := time.Microsecond; d < time.Hour; d *= 3 {
				p.arm(d)
				pass(d)
			}
			for i := range time.Duration(100) { // neighbours, but too far apart to share
				p.arm(time.Minute + i*101*time.Millisecond)
			}
			p.finish()
		})
	}
}

func TestDenseTimersShareWakeupsWithinTheirSlack(t *testing.T) {
	const n, gap = 5000, 20 * time.Microsecond
	for name, c := range map[string]struct {
		slack       Option
		allowance   func(time.Duration) time.Duration
		first       time.Duration
		least, most uint64
	}{
		"none":          {WithSlack(0), fixedAllowance(0), time.Minute, n, n + 100},
		"fixed":         {WithSlack(5 * time.Millisecond), fixedAllowance(5 * time.Millisecond), time.Minute, 20, 40},
		"default-long":  {withDefaultSlack, defaultAllowance, time.Minute, 99, 200},
		"default-short": {withDefaultSlack, defaultAllowance, 200 * time.Millisecond, 300, 1000},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				p := punctuality{t: t, loop: open(c.slack), allowance: c.allowance}
				for i := range time.Duration(n) {
					p.arm(c.first + i*769%n*gap)
				}
				if wakeups := p.finish(); wakeups < c.least || wakeups > c.most {
					t.Errorf("%d wake-ups for %d timers, want %d to %d", wakeups, n, c.least, c.most)
				}
			})
		})
	}
}

// A wake-up that was put off for long timers must come forward again for a short one.
func TestShortTimerKeepsItsOwnAllowanceAmongLongOnes(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		p := punctuality{t: t, loop: open(withDefaultSlack), allowance: defaultAllowance}
		rng := rand.New(rand.NewPCG(5, 6))
		for range 5000 {
			p.arm(time.Minute + time.Duration(rng.Int64N(int64(100*time.Millisecond))))
		}
		pass(time.Minute)
		for range 200 {
			pass(time.Duration(rng.Int64N(int64(time.Millisecond))))
			p.arm(time.Duration(rng.IntN(10)) * 100 * time.Microsecond)
		}
		p.finish()
	})
}

func TestNothingDueMeansNoWakeups(t *testing.T) {
	test := func(idle time.Duration) func(*testing.T, opener) {
		return func(t *testing.T, open opener) {
			l := open()
			time.Sleep(idle)
			l.AfterFunc(12*time.Hour, doNothing)
			time.Sleep(idle)
			if wakeups := l.Stats().Wakeups; wakeups != 0 {
				t.Errorf("%d wake-ups", wakeups)
			}
		}
	}
	t.Parallel()
	inRealTime(t, test(100*time.Millisecond))
	inFakeTime(t, test(12*time.Hour-time.Second))
}

// comeAndGo starts and stops 100,000 timers that are later than an hour.
func comeAndGo(l *Loop) {
	rng := rand.New(rand.NewPCG(7, 8))
	var timers [1000]Timer
	for i := range timers {
		timers[i].Init(l, handlerFunc(func(*Timer) {}))
	}
	for range 100 {
		for i := range timers {
			timers[i].Reset(2*time.Hour + time.Duration(rng.Int64N(int64(time.Hour))))
		}
		for i := range timers {
			timers[i].Stop()
		}
	}
}

func TestLaterTimersComeAndGoWithoutWakeups(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, w := open(withDefaultSlack), newStopwatch()
		l.AfterFunc(time.Second, w.record)
		comeAndGo(l)
		pass(24 * time.Hour)
		w.want(t, time.Second)
		if wakeups := l.Stats().Wakeups; wakeups > 8 {
			t.Errorf("%d wake-ups", wakeups)
		}
	})
}

// Each arming races with the reactor going back to sleep, with nothing else to wake it.
func TestNoTimerIsSleptThrough(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inRealTime(t, func(t *testing.T, open opener) {
			l, fired := open(), make(chan struct{}, 1)
			l.AfterFunc(time.Hour, doNothing)
			for start, i := time.Now(), 0; i < 20_000 && time.Since(start) < 200*time.Millisecond; i++ {
				l.AfterFunc(time.Duration(i%64*50), func() { fired <- struct{}{} }, opts...)
				receive(t, "the timer", fired)
			}
		})
	})
}

func TestZeroDelayTakesNoSlack(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, w := open(WithSlack(time.Second)), newStopwatch()
		l.AfterFunc(0, func() {
			l.AfterFunc(900*time.Millisecond, doNothing)
			l.AfterFunc(0, w.record)
		}, Inline())
		pass(2 * time.Second)
		w.want(t, 0)
	})
}
