package socket

import (
	"math"
	"time"
)

// Never is how long ago something happened that did not.
const Never time.Duration = math.MaxInt64

// kernelTick is the coarsest step of the clock by which Linux notes when data last moved.
const kernelTick = 10 * time.Millisecond

// Watch tells from successive samples of a socket's queues how long ago the peer was last active.
// One sample cannot show whether a queue that holds data is moving, so the answer is then "just now".
type Watch struct {
	// Hidden is set for a socket that other streams may share. Its traffic counts only while the
	// connection's own calls can explain it, so that a busy stream does not keep a dead one open.
	Hidden bool

	first, previous, latest Queues // since Restart
}

// Restart forgets the samples. Call it when the connection was used since the latest one.
func (w *Watch) Restart() { w.first, w.previous, w.latest = Queues{}, Queues{}, Queues{} }

// Add takes the next sample.
func (w *Watch) Add(q Queues) {
	if !w.first.Counted {
		w.first = q
	}
	w.previous, w.latest = w.latest, q
}

// SinceArrival returns how long ago bytes last arrived.
func (w *Watch) SinceArrival() time.Duration {
	q := w.latest
	const finSize = 1 // the end of the stream counts as received, but not as unread
	switch {
	case !q.Counted:
		return nowIf(q.Unread > w.previous.Unread)
	case q.Received == 0, w.Hidden && (q.Unread == 0 || q.read()-w.first.read() > finSize):
		return Never
	case q.Unread > 0:
		return max(q.SinceReceived-kernelTick, 0)
	default:
		// If Conn.Read took the bytes, it has already waited a timeout since. Rounding down would
		// make it wait again for the last few milliseconds.
		return q.SinceReceived + kernelTick
	}
}

// SinceSend returns how long ago the peer last took bytes. writing is the size of the write that
// the connection has under way, if any.
func (w *Watch) SinceSend(writing int64) time.Duration {
	q, before := w.latest, w.previous
	switch {
	case !q.Counted:
		return nowIf(q.Unacked != before.Unacked)
	case w.Hidden && (q.Written()-w.first.Written())/2 > writing: // more than this write, even with its framing
		return Never
	case q.Unacked > 0:
		return nowIf(q.Unacked != before.Unacked || q.Acked != before.Acked)
	case q.Acked == 0:
		return Never
	default:
		return q.SinceSent + kernelTick // the queue went on draining after the last write
	}
}

// SinceBacklogSend is SinceSend, but ignores whatever was written after Queues.Written was end.
func (w *Watch) SinceBacklogSend(end int64) time.Duration {
	q, before := w.latest, w.previous
	switch {
	case !q.Counted:
		return nowIf(q.Unacked < before.Unacked)
	case !before.Counted:
		return nowIf(int64(q.Acked) < end)
	default:
		return nowIf(int64(before.Acked) < end && q.Acked > before.Acked)
	}
}

func nowIf(moved bool) time.Duration {
	if moved {
		return 0
	}
	return Never
}
