package timers

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/wakeup"
)

// A Ticker delivers ticks at intervals, like a [time.Ticker]. Make one with [NewTicker].
type Ticker struct {
	// C receives the time of each tick. Ticks that the receiver is too slow for are dropped.
	C <-chan time.Time

	std     *time.Ticker
	request atomic.Pointer[wakeup.Request] // made for the first short period
}

// NewTicker returns a ticker with period d, as [time.NewTicker] does. It panics unless d is positive.
func NewTicker(d time.Duration) *Ticker {
	std := time.NewTicker(d)
	t := &Ticker{C: std.C, std: std}
	if isShort(d) {
		t.Reset(d)
	}
	return t
}

// Tick returns the channel of a new ticker, or nil unless d is positive, as [time.Tick] does.
func Tick(d time.Duration) <-chan time.Time {
	if !isShort(d) {
		return time.Tick(d)
	}
	return NewTicker(d).C
}

// Reset restarts t with period d, as [time.Ticker.Reset] does. It panics unless d is positive.
func (t *Ticker) Reset(d time.Duration) {
	if t.std == nil {
		panic("timers: Reset called on uninitialized Ticker")
	}
	if isShort(d) {
		if now, ok := wakeup.Now(); ok {
			t.resetShort(now, d)
			return
		}
	}
	t.std.Reset(d)
	t.cancelWakeups()
}

// Stop ends the ticks, as [time.Ticker.Stop] does. It does not close C.
func (t *Ticker) Stop() {
	if t.std != nil {
		t.std.Stop()
		t.cancelWakeups()
	}
}

func (t *Ticker) cancelWakeups() {
	if r := t.request.Load(); r != nil {
		r.Cancel()
	}
}

// maxSkew is how long after each tick its wake-up may come. Beyond that, resetShort starts again.
const maxSkew = 5 * time.Microsecond

func (t *Ticker) resetShort(now int64, d time.Duration) {
	if t.request.Load() == nil {
		r := new(wakeup.Request)
		if t.request.CompareAndSwap(nil, r) {
			// The channel keeps the runtime's ticker alive, so the cleanup waits until both t and
			// its channel have been dropped.
			runtime.AddCleanup(t.std, (*wakeup.Request).Cancel, r)
		}
		now += int64(wakeup.Since(now))
	}
	// A pause between starting the ticker and reading the clock would make every tick late.
	for range 3 {
		t.std.Reset(d)
		skew := wakeup.Since(now)
		now += int64(skew)
		if skew <= maxSkew {
			break
		}
	}
	t.request.Load().Every(now, d)
	runtime.KeepAlive(t.std)
}
