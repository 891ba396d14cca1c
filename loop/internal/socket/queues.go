package socket

import "time"

// Queues is the state of a socket's two queues. It is zero where that cannot be seen.
type Queues struct {
	Unread  int // grows as bytes arrive, and shrinks as they are read
	Unacked int // grows as bytes are written, and shrinks as the peer takes them

	// Counted is set if the kernel fills in the rest, and the lengths above are in bytes. Linux
	// does for TCP; emulators and sandboxes may not.
	Counted                  bool
	Received, Acked          uint64 // totals, which show movement also in a queue that is refilled
	SinceReceived, SinceSent time.Duration
}

// Written returns the total that the process has given to the socket, if q is Counted.
func (q Queues) Written() int64 { return int64(q.Acked) + int64(q.Unacked) }

// read returns the total that the process has taken from it.
func (q Queues) read() int64 { return int64(q.Received) - int64(q.Unread) }
