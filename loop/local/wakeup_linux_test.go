package local_test

import (
	"context"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/local"
)

// alarmSeconds returns the whole seconds left on each armed timerfd of the process.
func alarmSeconds(t *testing.T) map[int]bool {
	entries, err := os.ReadDir("/proc/self/fdinfo")
	if err != nil {
		t.Skip(err)
	}
	left := map[int]bool{}
	for _, entry := range entries {
		info, _ := os.ReadFile("/proc/self/fdinfo/" + entry.Name()) // the directory's own is gone by now
		if m := regexp.MustCompile(`it_value: \((\d+), [1-9]`).FindSubmatch(info); m != nil {
			seconds, _ := strconv.Atoi(string(m[1]))
			left[seconds] = true
		}
	}
	return left
}

// wantAlarmWithin waits until the process's timerfd is set for the last minute before d.
func wantAlarmWithin(t *testing.T, d time.Duration) {
	t.Helper()
	for giveUp := time.Now().Add(patience); time.Now().Before(giveUp); time.Sleep(time.Millisecond) {
		for seconds := range alarmSeconds(t) {
			if early := d - time.Duration(seconds)*time.Second; 0 < early && early < time.Minute {
				return
			}
		}
	}
	t.Fatalf("no wake-up is set for %v; the alarms are %v", d, alarmSeconds(t))
}

// The process has one timerfd for all queues, so no other test may run beside this one. A timerfd
// stays set for a request that was withdrawn, so each step begins by having it go off.
func TestCAndWaitAskForAWakeupAndWithdrawIt(t *testing.T) {
	ask := func(d time.Duration) *local.Queue[int] {
		time.Sleep(time.Millisecond)
		q := newQueue(t)
		q.C()
		q.Reset(new(local.Timer[int]), d)
		return q
	}
	flush := func() { <-ask(time.Millisecond).C() }

	flush()
	q := ask(10 * time.Minute)
	wantAlarmWithin(t, 10*time.Minute)
	q.Close()

	flush()
	q = newQueue(t)
	q.Reset(new(local.Timer[int]), 20*time.Minute)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	time.Sleep(time.Millisecond)
	go func() { ended <- q.Wait(ctx) }()
	wantAlarmWithin(t, 20*time.Minute)
	cancel()
	<-ended

	flush()
	ask(30 * time.Minute)
	wantAlarmWithin(t, 30*time.Minute)
}
