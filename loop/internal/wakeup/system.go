package wakeup

import (
	"os"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/timerfd"
)

// system implements alarms with a timerfd and a runtime timer.
type system struct {
	alarm    *timerfd.Timer
	polled   *os.File // keeps the alarm in Go's poller, for the life of the process
	followUp *time.Timer
}

func (*system) now() int64 { return int64(gotime.Read()) }

// setAlarm ignores failure, such as a lack of descriptors: the timers are then as late as the
// runtime makes them, and the next call tries again.
func (s *system) setAlarm(when int64) {
	if s.alarm == nil {
		gotime.StartPoller()
		alarm, err := timerfd.New(timerfd.Monotonic)
		if err != nil {
			return
		}
		s.alarm, s.polled = alarm, os.NewFile(uintptr(alarm.Fd()), "timerfd")
	}
	_ = s.alarm.Arm(time.Duration(when-s.now()), 0)
}

// followUpLead puts the follow-up ahead of the caller's timer in the runtime's order. The
// goroutine readied last runs first, and in a busy process the other waits for milliseconds.
const followUpLead = 2 * time.Microsecond

func (s *system) setFollowUp(w *waker, when int64) {
	if s.followUp == nil {
		s.followUp = time.AfterFunc(gotime.Never, w.followUp)
	}
	s.followUp.Reset(time.Duration(when-s.now()) - followUpLead)
}
