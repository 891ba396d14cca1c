package wakeup

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// Without an alarm an idle scheduler sleeps for a whole millisecond, so no wait is ever this short.
// A loaded machine can only make the test take more tries.
func TestAlarmEndsTheSchedulersSleep(t *testing.T) {
	const delay, short = 300 * time.Microsecond, 800 * time.Microsecond
	var far Request
	far.After(time.Hour)
	defer far.Cancel()
	// Three in a row, of which the last two rely on follow-ups.
	var requests [3]Request
	for giveUp := time.Now().Add(20 * time.Second); time.Now().Before(giveUp); {
		time.Sleep(2 * time.Millisecond)
		start := time.Now()
		var timers [len(requests)]*time.Timer
		for i := range requests {
			d := delay + time.Duration(i)*delay/2
			timers[i] = time.NewTimer(d)
			requests[i].After(d)
		}
		for _, timer := range timers {
			<-timer.C
		}
		if time.Since(start) < short {
			return
		}
	}
	t.Error("no wait was punctual")
}

func TestConcurrentRequestsShareOneDescriptor(t *testing.T) {
	var shared Request
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for i := range 2000 {
				d := time.Duration(i%50) * 10 * time.Microsecond
				new(Request).After(d)
				shared.After(d)
				if i%3 == 0 {
					shared.Cancel()
				}
			}
		})
	}
	group.Wait()
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Skip(err)
	}
	timerfds := 0
	for _, entry := range entries {
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); strings.Contains(target, "timerfd") {
			timerfds++
		}
	}
	if timerfds != 1 {
		t.Errorf("%d timerfds, want 1", timerfds)
	}
}
