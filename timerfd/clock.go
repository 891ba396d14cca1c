package timerfd

import (
	"fmt"
	"time"
)

// A Clock is a kernel clock that a [Timer] can follow.
type Clock int

const (
	// Monotonic counts elapsed time, without the time spent in suspend.
	Monotonic Clock = iota
	// Realtime is the wall clock, counted from 1970. It can be set.
	Realtime
	// Boottime counts elapsed time, with the time spent in suspend.
	Boottime
	// RealtimeAlarm is Realtime, and its timers wake a suspended machine.
	// Creating and arming one needs CAP_WAKE_ALARM. Unlike on Realtime, a
	// delay given to [Timer.Arm] follows steps of the clock.
	RealtimeAlarm
	// BoottimeAlarm is Boottime, and its timers wake a suspended machine.
	// Creating and arming one needs CAP_WAKE_ALARM.
	BoottimeAlarm
)

var clockNames = [...]string{
	Monotonic:     "monotonic",
	Realtime:      "realtime",
	Boottime:      "boottime",
	RealtimeAlarm: "realtime-alarm",
	BoottimeAlarm: "boottime-alarm",
}

// String returns the clock's name, such as "monotonic".
func (c Clock) String() string {
	if !c.known() {
		return fmt.Sprintf("Clock(%d)", int(c))
	}
	return clockNames[c]
}

// Now returns the clock's own reading, on the scale that [Timer.ArmAt] takes.
// That is not the scale of the monotonic reading in a [time.Time]. Unlike
// [time.Now], it makes a system call.
func (c Clock) Now() (time.Duration, error) {
	if !c.known() {
		return 0, c.errUnknown()
	}
	now, err := readClock(c.base())
	return now.duration(), err
}

func (c Clock) known() bool { return c >= 0 && int(c) < len(clockNames) }

func (c Clock) errUnknown() error { return fmt.Errorf("timerfd: unknown clock %d", int(c)) }

// base returns the plain clock with the same reading as c. The kernel refuses
// to read an alarm clock on a machine without a real-time clock chip.
func (c Clock) base() Clock {
	switch c {
	case RealtimeAlarm:
		return Realtime
	case BoottimeAlarm:
		return Boottime
	default:
		return c
	}
}
