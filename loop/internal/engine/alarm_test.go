package engine

import (
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/poller"
)

func TestUnderContentionALostWakeUpIsFollowedByASecond(t *testing.T) {
	e := newFixture(t, func(c *Config) { c.Backend = Wheel })
	defer e.close()
	e.alarm.poller = poller.NewPortable(func() {}) // as if its goroutine never got a processor

	fired := make(chan struct{})
	timer := e.timer(e.Worker, 0, func() { close(fired) })
	// Contention soon lapses, so try again if this goroutine was held up.
	for delay := 10 * time.Millisecond; ; delay /= 2 {
		time.Sleep(10 * time.Millisecond)
		e.pool.Waited(time.Second)
		timer.Reset(delay)
		if e.pool.Contended() || !timer.Stop() {
			break
		}
	}
	select {
	case <-fired:
	case <-time.After(20 * time.Second):
		t.Error("the timer still waits for the first wake-up")
	}
}

func TestSettingTheAlarmAllocatesNothingWhileProcessorsAreContended(t *testing.T) {
	e := newFixture(t, func(c *Config) { c.Backend = Wheel })
	defer e.close()
	time.Sleep(10 * time.Millisecond) // a wait counts only from the last hand-over of any pool
	when, retries := int64(time.Hour), 0
	allocations := testing.AllocsPerRun(100, func() {
		e.pool.Waited(time.Second)
		when--
		e.alarm.wakeBy(when)
		if e.alarm.retrySet {
			retries++
		}
	})
	if allocations != 0 || retries == 0 {
		t.Errorf("%v allocations, and a second wake-up was set %d times", allocations, retries)
	}
}
