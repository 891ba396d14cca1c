package idleconn

import (
	"net"
	"os"
	"time"

	"github.com/tickloop/tickloop/loop/internal/socket"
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

// sample is what the kernel shows when the timeout fires.
type sample struct {
	own, sink  socket.Queues
	hiddenSink bool
}

type watches struct{ own, sink socket.Watch }

func (c *Conn) closeIfIdle() {
	s := sample{own: c.socket.ProbeQueues()}
	if sink := c.sink.Load(); sink != nil {
		s.sink, s.hiddenSink = sink.ProbeQueues(), sink.Hidden()
	}
	if !c.expire(s) {
		return
	}
	// The deadline ends blocked calls even if Close is slow. There is nobody to report an error to.
	_ = c.inner.SetDeadline(time.Unix(1, 0))
	_ = c.inner.Close()
}

// expire decides what follows the firing of the timeout: more waiting, a call of the handler, or the
// end. It reports true in the last case, and the caller then closes the connection inside.
func (c *Conn) expire(s sample) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Load() != open || c.timeout <= 0 || c.idle.Pending() || c.group.loopClosed() {
		return false
	}
	used := c.used.Swap(false)
	if c.idle.TouchedWithin(c.timeout) {
		c.used.Store(true) // the next check must restart the watches
		c.idle.Reset(c.timeout)
		return false
	}
	quiet := c.sinceActivity(s, used)
	if used {
		c.grace.extension = 0 // this is a new silence, which the kernel may not show
	}
	if used || quiet < c.timeout {
		c.warned = false
	}
	switch left := c.grace.timeLeft(&c.idle, c.timeout, quiet); {
	case left > 0:
		c.idle.Arm(c.timeout, left)
	case c.handler != nil && !c.warned:
		c.warn()
	default:
		c.group.closes.Add(1)
		c.state.Store(expired)
	}
	return c.expired()
}

// sinceActivity returns how long ago the kernel saw progress. The caller holds mu.
func (c *Conn) sinceActivity(s sample, used bool) time.Duration {
	if c.watches == nil {
		c.watches = new(watches)
	}
	own, sink := &c.watches.own, &c.watches.sink
	if used {
		own.Restart()
		sink.Restart()
	}
	own.Hidden, sink.Hidden = c.socket.Hidden(), s.hiddenSink
	own.Add(s.own)
	sink.Add(s.sink)

	since := min(own.SinceArrival(), sink.SinceSend(socket.SpliceSize))
	switch {
	case c.readsOnly:
		return since
	case c.muted.Load():
		return min(since, own.SinceBacklogSend(c.backlogEnd.Load()))
	default:
		return min(since, own.SinceSend(c.writeSize.Load()))
	}
}
