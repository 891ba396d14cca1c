package loop

import "time"

// ChanTimer is a one-shot timer for select loops. It needs no worker. After Stop or Reset
// returns, no value from before the call is received.
//
// Like a [time.Timer], it is collected without Stop once neither it nor its channel can be reached.
// In a program that has Go's goroutineleak profile, it is held until it fires or is stopped.
type ChanTimer struct {
	// C receives the time of the expiry. It is never closed: select on [Loop.Done] too.
	C <-chan time.Time

	sender *sender
	c      chan time.Time // C, for sending
}

// NewTimer returns a timer that sends on its channel after d. With a delay of zero or less the
// value is ready on return.
func (l *Loop) NewTimer(d time.Duration) *ChanTimer {
	c := make(chan time.Time, 1)
	t := &ChanTimer{C: c, sender: l.newSender(), c: c}
	t.Reset(d)
	return t
}

// Reset arms the timer to send after d. It reports whether that replaced an arming whose value
// had not been received.
func (t *ChanTimer) Reset(d time.Duration) bool { return t.sender.startAfter(t.c, d, 0) }

// ResetAt is Reset(time.Until(when)), except that the zero time disarms, as on a net.Conn.
func (t *ChanTimer) ResetAt(when time.Time) bool {
	if when.IsZero() {
		return t.Stop()
	}
	at, now := t.sender.engine().Deadline(when)
	return t.sender.start(t.c, at, now, 0)
}

// Stop disarms the timer. It reports whether that kept a value from being received.
func (t *ChanTimer) Stop() bool { return t.sender.stop(t.c) }

// Ticker sends at a fixed period, without drift: tick k is due k periods after the start. Ticks
// that the receiver is too slow for are dropped. It needs no worker. After Stop or Reset
// returns, no value from before the call is received.
//
// Like a [time.Ticker], it is collected without Stop once neither it nor its channel can be
// reached. Until then each tick costs a wake-up, whether or not anybody receives it.
// In a program that has Go's goroutineleak profile, it is held until Stop.
type Ticker struct {
	// C receives the time at which each tick was due. It is never closed: select on [Loop.Done] too.
	C <-chan time.Time

	sender *sender
	c      chan time.Time // C, for sending
}

// NewTicker returns a running ticker. With a period of zero or less it is stopped until Reset.
func (l *Loop) NewTicker(period time.Duration) *Ticker {
	c := make(chan time.Time, 1)
	t := &Ticker{C: c, sender: l.newSender(), c: c}
	t.Reset(period)
	return t
}

// Reset starts the ticker again from now. A period of zero or less stops it.
func (t *Ticker) Reset(period time.Duration) {
	if period <= 0 {
		t.Stop()
		return
	}
	t.sender.startAfter(t.c, period, period)
}

// Stop stops the ticker.
func (t *Ticker) Stop() { t.sender.stop(t.c) }
