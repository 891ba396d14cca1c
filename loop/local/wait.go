package local

import (
	"context"
	"fmt"
	"io/fs"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/nap"
	"github.com/tickloop/tickloop/loop/internal/wakeup"
)

// Wait returns when it is time to call Due. Like Next, it may be early. With no timer pending it
// waits for ctx. It returns ctx's error if ctx has ended, and [fs.ErrClosed] after Close.
//
// It is the cheapest way to wait. On Linux, in a process that is otherwise idle, a wait of up to
// 700 µs is spent in the kernel, and reports the end of ctx only when it is over.
func (q *Queue[T]) Wait(ctx context.Context) error {
	if q.closed {
		return fmt.Errorf("local: Wait after Close: %w", fs.ErrClosed)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	q.timeline.real = true
	tick := q.wakeTick()
	if tick == lastTick {
		<-ctx.Done()
		return ctx.Err()
	}
	left := nap.For(q.timeline.until(tick))
	if left <= 0 {
		return ctx.Err()
	}
	if q.waitTimer == nil {
		q.waitTimer = newPunctualTimer()
	}
	q.waitTimer.reset(left)
	select {
	case <-q.waitTimer.std.C:
		return nil
	case <-ctx.Done():
		q.waitTimer.stop()
		return ctx.Err()
	}
}

// SetSlack lets timers be up to d late, so that those due within d of each other share a wake-up.
// Wait, C, Fd and Next then go by the earliest deadline plus d. Timers are still never early, and
// Due still yields all that are due. The default is no slack, and a negative d means the same.
func (q *Queue[T]) SetSlack(d time.Duration) {
	q.slack = max(d, 0)
	if q.alarm.at != firstTick {
		q.setAlarm()
	}
}

// wakeTick returns when to call Due next, or lastTick for never.
func (q *Queue[T]) wakeTick() uint64 {
	first, ok := q.next()
	if !ok {
		return lastTick
	}
	return q.withSlack(first.tick)
}

func (q *Queue[T]) withSlack(tick uint64) uint64 { return tick + min(uint64(q.slack), lastTick-tick) }

// A punctualTimer is a runtime timer with a wake-up of its own.
type punctualTimer struct {
	std    *time.Timer
	wakeup wakeup.Request
}

// newPunctualTimer returns a timer that is stopped.
func newPunctualTimer() *punctualTimer {
	t := &punctualTimer{std: time.NewTimer(gotime.Never)}
	t.std.Stop()
	return t
}

func (t *punctualTimer) reset(d time.Duration) {
	t.std.Reset(d)
	t.wakeup.Exactly(d)
}

func (t *punctualTimer) stop() {
	t.std.Stop()
	t.wakeup.Cancel()
}
