package loop

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

// resident is how many timers wait in the loop during each benchmark.
const resident = 10_000

// benchTimers runs bench on each backend, beside resident timers of 1 to 2 hours. The delays are
// from that range too, and as many as the timers.
func benchTimers(b *testing.B, bench func(b *testing.B, l *Loop, timers []Timer, delays []time.Duration)) {
	for _, backend := range realBackends() {
		b.Run("backend="+backend.String(), func(b *testing.B) {
			l, err := New(WithBackend(backend))
			if err != nil {
				b.Fatal(err)
			}
			defer l.Close()
			rng := rand.New(rand.NewPCG(1, 2))
			timers, delays := make([]Timer, resident), make([]time.Duration, resident)
			for i := range timers {
				delays[i] = time.Hour + time.Duration(rng.Int64N(int64(time.Hour)))
				timers[i].Init(l, funcHandler(doNothing))
				timers[i].Reset(delays[i])
			}
			b.ReportAllocs()
			b.ResetTimer()
			bench(b, l, timers, delays)
		})
	}
}

func BenchmarkTimerInit(b *testing.B) {
	benchTimers(b, func(b *testing.B, l *Loop, _ []Timer, _ []time.Duration) {
		timer := new(Timer)
		for b.Loop() {
			timer.Init(l, funcHandler(doNothing))
		}
	})
}

// Timers are stopped off the clock, so that the count in the loop does not depend on b.N.
func BenchmarkAfterFunc(b *testing.B) {
	benchTimers(b, func(b *testing.B, l *Loop, _ []Timer, delays []time.Duration) {
		started := make([]*Timer, 0, 10*resident)
		for i := 0; b.Loop(); i++ {
			started = append(started, l.AfterFunc(delays[i%resident], doNothing))
			if len(started) == cap(started) {
				b.StopTimer()
				for _, timer := range started {
					timer.Stop()
				}
				started = started[:0]
				b.StartTimer()
			}
		}
	})
}

func BenchmarkAfterFuncStop(b *testing.B) {
	benchTimers(b, func(b *testing.B, l *Loop, _ []Timer, delays []time.Duration) {
		for i := 0; b.Loop(); i++ {
			l.AfterFunc(delays[i%resident], doNothing).Stop()
		}
	})
}

func BenchmarkAfterFuncStopParallel(b *testing.B) {
	benchTimers(b, func(b *testing.B, l *Loop, _ []Timer, delays []time.Duration) {
		b.RunParallel(func(pb *testing.PB) {
			for i := 0; pb.Next(); i++ {
				l.AfterFunc(delays[i%resident], doNothing).Stop()
			}
		})
	})
}

// BenchmarkTimer applies each operation to the resident timers in turn.
func BenchmarkTimer(b *testing.B) {
	at := time.Now().Add(3 * time.Hour)
	for _, op := range []struct {
		name string
		do   func(timer *Timer, anyDelay time.Duration)
	}{
		{"ResetLater", func(timer *Timer, _ time.Duration) { timer.Reset(2 * time.Hour) }},
		{"ResetAnywhere", func(timer *Timer, d time.Duration) { timer.Reset(d) }},
		{"ResetAt", func(timer *Timer, _ time.Duration) { timer.ResetAt(at) }},
		{"StopReset", func(timer *Timer, d time.Duration) { timer.Stop(); timer.Reset(d) }},
		{"StopWaitReset", func(timer *Timer, d time.Duration) { _, _ = timer.StopWait(context.Background()); timer.Reset(d) }},
		{"When", func(timer *Timer, _ time.Duration) { timer.When() }},
	} {
		b.Run("op="+op.name, func(b *testing.B) {
			benchTimers(b, func(b *testing.B, _ *Loop, timers []Timer, delays []time.Duration) {
				for i := 0; b.Loop(); i++ {
					op.do(&timers[i%resident], delays[i%(resident-1)])
				}
			})
		})
	}
}

// BenchmarkTimerFire counts arming, expiry and the callback: one at a time, and in bursts.
func BenchmarkTimerFire(b *testing.B) {
	for _, c := range []struct {
		name  string
		burst int
		opts  []TimerOption
	}{
		{"on=worker/burst=1", 1, nil},
		{"on=worker/burst=10000", 10_000, nil},
		{"on=inline/burst=1", 1, []TimerOption{Inline()}},
		{"on=inline/burst=10000", 10_000, []TimerOption{Inline()}},
	} {
		b.Run(c.name, func(b *testing.B) {
			benchTimers(b, func(b *testing.B, l *Loop, _ []Timer, _ []time.Duration) {
				var fired sync.WaitGroup
				timers, done := make([]Timer, c.burst), funcHandler(fired.Done)
				for i := range timers {
					timers[i].Init(l, done, c.opts...)
				}
				b.ResetTimer()
				for left := b.N; left > 0; left -= c.burst {
					burst := timers[:min(left, c.burst)]
					fired.Add(len(burst))
					for i := range burst {
						burst[i].Reset(0)
					}
					fired.Wait()
				}
			})
		})
	}
}

func BenchmarkStats(b *testing.B) {
	benchTimers(b, func(b *testing.B, l *Loop, _ []Timer, _ []time.Duration) {
		for b.Loop() {
			l.Stats()
		}
	})
}
