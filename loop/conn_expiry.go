package loop

import (
	"net"
	"os"
	"time"
)

// idleError is what calls on an expired Conn return.
type idleError struct{}

func (idleError) Error() string { return "loop: connection closed by its idle timeout" }
func (idleError) Timeout() bool { return true }

// Temporary is false, unlike a deadline's: callers such as crypto/tls would try again.
func (idleError) Temporary() bool { return false }

func (idleError) Is(target error) bool {
	return target == os.ErrDeadlineExceeded || target == net.ErrClosed
}

// connExpiry keeps OnIdle out of Conn's exported methods.
type connExpiry Conn

// OnIdle runs on the reactor, which must not call the connection inside: closing one can block.
func (e *connExpiry) OnIdle(*Idle) { go (*Conn)(e).closeIfIdle() }

func (c *Conn) closeIfIdle() {
	var queue sendQueue
	var sinceSent time.Duration
	if !c.readsOnly {
		queue, sinceSent = lookAtSendQueue(c.inner)
	}
	if !c.expire(queue, sinceSent) {
		return
	}
	// The deadline frees blocked calls even if Close takes its time. Nobody is left to tell of
	// an error from either.
	_ = c.inner.SetDeadline(time.Unix(1, 0))
	_ = c.inner.Close()
}

// sendQueue is the state of a TCP send queue. It is zero where that cannot be seen.
type sendQueue struct {
	length int    // bytes that the peer has not acknowledged
	acked  uint64 // shows movement when a blocked Write has refilled the queue to the same length
}

// kernelTick is the coarsest step of the clock by which Linux notes when it last sent data.
const kernelTick = 10 * time.Millisecond

// expire marks c as expired, unless there has been progress or a change since its Idle fired.
func (c *Conn) expire(queue sendQueue, sinceSent time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Load() != connOpen || c.timeout <= 0 || c.idle.timeout.Pending() || c.idle.timeout.Engine().Context().Err() != nil {
		return false
	}
	moved := queue != c.lastLook // also on a first look, with nothing to compare
	// Emulators and sandboxes leave acked at zero, and do not say when the queue ran dry.
	driedUnseen := queue.acked == 0 && c.lastLook.length > 0
	c.lastLook = queue
	switch {
	case c.idle.timeout.TouchedWithin(c.timeout), moved && (queue.length > 0 || driedUnseen):
		c.idle.Reset(c.timeout)
	case queue.length == 0 && queue.acked > 0 && sinceSent < c.timeout-kernelTick:
		// The queue went on draining after the last Write: count from when it ran dry.
		c.idle.timeout.Arm(c.timeout, c.timeout-sinceSent)
	default:
		c.state.Store(connExpired)
	}
	return c.expired()
}
