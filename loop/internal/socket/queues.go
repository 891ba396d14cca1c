package socket

import "time"

// Queues is the state of a socket's two queues. It is zero where that cannot be seen.
type Queues struct {
	Unread  int // grows as bytes arrive, and shrinks as they are read
	Unacked int // grows as bytes are written, and shrinks as the peer takes them

	// Counted is set if the kernel fills in the fields below. The lengths above are then exact, and
	// in bytes. Linux does this for TCP; emulators and sandboxes may not.
	Counted                  bool
	Received, Acked          uint64 // totals, which show movement even if a queue keeps its length
	SinceReceived, SinceSent time.Duration

	blank bool // the kernel answers for this TCP socket with zeros, as gVisor does
}

// Written returns the total that the process has given to the socket, if q is Counted.
func (q Queues) Written() int64 { return int64(q.Acked) + int64(q.Unacked) }

// read returns the total that the process has taken from it.
func (q Queues) read() int64 { return int64(q.Received) - int64(q.Unread) }

// SinceTraffic returns how long ago data last moved, for a socket whose reads and writes nobody
// sees. q must be Counted, and before is the previous sample or zero. It rounds down, so that a
// timeout is never early.
func (q Queues) SinceTraffic(before Queues, readsOnly bool) time.Duration {
	since := Never
	switch {
	case q.read() != before.read() && (q.Unread > 0 || before.Unread > 0):
		return 0 // the process is working through input that arrived earlier
	case q.Received > 0:
		since = q.SinceReceived
	}
	switch {
	case readsOnly:
	case q.Unacked > 0:
		// SinceSent is of no use here: retransmissions to a dead peer renew it.
		since = min(since, nowIf(q.Unacked != before.Unacked || q.Acked != before.Acked))
	case q.Acked > 0:
		since = min(since, q.SinceSent)
	}
	if since == Never {
		return Never
	}
	return max(since-kernelTick, 0)
}
