package nap

import "time"

// reminderSpan is how long a reminder's timers last. They wake the process when they run out.
const reminderSpan = 100 * time.Millisecond

// A reminder makes the runtime send a thread to Go's poller if none is there. If one is, it wakes
// nobody and makes no system call, so unlike a probe it is cheap enough for every stretch of a nap.
//
// The runtime looks for that thread whenever a timer is moved earlier, since the thread may have to
// wake sooner. It need not if another timer comes first. So a reminder has two timers that do
// nothing: first stays where it is, and second keeps moving towards it.
//
// The runtime does not look while a sooner timer of the same processor has been moved and not yet
// sorted. Probes are therefore still needed.
type reminder struct {
	first, second *time.Timer
	firstAt       int64
}

func (r *reminder) remind(now int64) {
	if r.first == nil {
		r.first, r.second = time.AfterFunc(reminderSpan, func() {}), time.AfterFunc(reminderSpan, func() {})
	}
	if now >= r.firstAt {
		r.firstAt = now + int64(reminderSpan)
		r.first.Reset(reminderSpan)
	}
	r.second.Reset(2 * time.Duration(r.firstAt-now))
}
