package engine

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop/internal/slack"
)

// Timers armed at different distances lie in buckets that overlap, and share a wake-up.
func TestOneWorkerStartsTimersWithSlackInDeadlineOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newFixture(t, withWorkers(1), func(c *Config) { c.Slack = slack.Proportional })
		defer e.close()
		random := rand.New(rand.NewPCG(3, 4))
		fired := make(chan int64, 30)
		for range 3 {
			for range 10 {
				when := int64(time.Minute) + random.Int64N(int64(500*us))
				e.timer(e.Worker, 0, func() { fired <- when }).Arm(when, e.Now())
			}
			time.Sleep(19 * time.Second)
		}
		var order []int64
		for range cap(fired) {
			order = append(order, <-fired)
		}
		if !slices.IsSorted(order) {
			t.Errorf("fired in the order %v", order)
		}
	})
}
