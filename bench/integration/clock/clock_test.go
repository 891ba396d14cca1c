package clock_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/jonboulle/clockwork"

	"github.com/tickloop/tickloop/bench/integration/clock"
)

// exercise uses every method, and returns what it saw.
func exercise(c clockwork.Clock) (times []time.Duration, pending []bool) {
	start := c.Now()
	note := func(t time.Time) { times = append(times, t.Sub(start), c.Since(start), c.Until(start)) }
	c.Sleep(time.Millisecond)
	note(<-c.After(time.Second))

	timer := c.NewTimer(time.Hour)
	pending = append(pending, timer.Reset(time.Minute))
	note(<-timer.Chan())
	pending = append(pending, timer.Stop())

	ticker := c.NewTicker(time.Microsecond)
	note(<-ticker.Chan())
	ticker.Reset(time.Hour)
	note(<-ticker.Chan())
	ticker.Stop()

	fired := make(chan time.Time)
	callback := c.AfterFunc(time.Second, func() { fired <- c.Now() })
	note(<-fired)
	return times, append(pending, callback.Reset(time.Hour), callback.Stop())
}

func TestAgreesWithClockworksRealClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		times, pending := exercise(clock.Clock{})
		wantTimes, wantPending := exercise(clockwork.NewRealClock())
		if !slices.Equal(times, wantTimes) || !slices.Equal(pending, wantPending) {
			t.Errorf("got %v and %v, want %v and %v", times, pending, wantTimes, wantPending)
		}
	})
}

func TestDrivesALibraryThatTakesAClock(t *testing.T) {
	scheduler, err := gocron.NewScheduler(gocron.WithClock(clock.Clock{}))
	if err != nil {
		t.Fatal(err)
	}
	const runs = 3
	ran := make(chan bool, runs)
	task := gocron.NewTask(func() { ran <- true })
	if _, err := scheduler.NewJob(gocron.DurationJob(5*time.Millisecond), task, gocron.WithLimitedRuns(runs)); err != nil {
		t.Fatal(err)
	}
	scheduler.Start()
	for range runs {
		select {
		case <-ran:
		case <-time.After(30 * time.Second):
			t.Fatal("the job did not run")
		}
	}
	if err := scheduler.Shutdown(); err != nil {
		t.Error(err)
	}
}
