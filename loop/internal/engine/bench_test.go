package engine

import (
	"math/rand/v2"
	"testing"
	"time"
)

// BenchmarkReactor measures the work that only the reactor can do, and so the rate at which it
// tops out however many workers there are: making a million timers due, on 64 shards.
func BenchmarkReactor(b *testing.B) {
	const n, span = 1_000_000, int64(time.Second)
	for name, order := range map[string]func(i int) int64{
		"in-order":  func(i int) int64 { return int64(i) * span / n },
		"scattered": func(int) int64 { return rand.Int64N(span) },
	} {
		b.Run(name, func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				c := DefaultConfig()
				c.Shards = MaxShards
				e, err := New(c)
				if err != nil {
					b.Fatal(err)
				}
				e.alarm.acquire(true) // the benchmark is the reactor, and starts no worker
				kind, timers := NewKind(e, Behavior[Timer]{}), make([]Timer, n)
				for i := range timers {
					kind.Bind(&timers[i], e.Worker)
					timers[i].Arm(5*span+order(i), 0)
				}
				b.StartTimer()
				for now := int64(0); now <= 6*span; now += int64(time.Millisecond) {
					for e.Worker.advance(now) < now || e.Worker.plan(now).Best <= now {
					}
				}
				b.StopTimer()
				if queued := e.Stats().Queued; queued != n {
					b.Fatalf("%d of %d are due", queued, n)
				}
				e.Refuse(func() {})
				_ = e.Close()
			}
			b.ReportMetric(float64(b.N)*n/b.Elapsed().Seconds(), "timers/s")
		})
	}
}
