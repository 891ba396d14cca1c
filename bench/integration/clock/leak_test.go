package clock_test

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickloop/tickloop/loop/timers"
)

func TestNoGoroutineIsLeft(t *testing.T) {
	for name, use := range map[string]func(*testing.T){
		"a sleep":            func(*testing.T) { timers.Sleep(time.Millisecond) },
		"a pending channel":  func(*testing.T) { timers.After(time.Hour); timers.NewTimer(40 * time.Millisecond) },
		"a running ticker":   func(t *testing.T) { t.Cleanup(timers.NewTicker(10 * time.Millisecond).Stop) },
		"a stopped callback": func(*testing.T) { timers.AfterFunc(time.Hour, nil).Stop() },
		"a callback stopped late": func(*testing.T) {
			timer := timers.AfterFunc(time.Hour, nil)
			time.Sleep(50 * time.Millisecond)
			timer.Stop()
		},
		"a pending callback": func(t *testing.T) {
			timer := timers.AfterFunc(time.Hour, nil)
			t.Cleanup(func() { timer.Stop() })
		},
		"a callback that ran": func(*testing.T) {
			ran := make(chan struct{})
			timers.AfterFunc(time.Millisecond, func() { close(ran) })
			<-ran
		},
	} {
		t.Run(name, func(t *testing.T) {
			use(t)
			goleak.VerifyNone(t)
		})
	}
}
