package loop

import (
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// ConnOption configures a [Conn].
type ConnOption struct{ readsOnly bool }

// ReadsOnly counts only reads as progress, so that a server's own pings do not keep a dead peer
// alive. A peer that only downloads must then send something in every timeout.
func ReadsOnly() ConnOption { return ConnOption{readsOnly: true} }

// Conn is a net.Conn that is closed once its timeout passes without progress. Progress is a Read
// returning data, a Write or a piece of a large one completing, or, for TCP on Linux, the send
// queue moving. Finding that a send queue is stuck takes up to one more timeout.
//
// After that, calls fail, blocked ones too, with a [net.Error] timeout that is both
// [os.ErrDeadlineExceeded] and [net.ErrClosed]. The latter tells it from a deadline of your own,
// which works as on any connection.
//
// The timeout needs no worker, and lasts until the loop is closed; the connection then stays
// open. A Conn goes beneath crypto/tls and net/http. It hides the sendfile and splice paths of
// the connection inside, on which progress would go unseen.
type Conn struct {
	// What Read and Write use comes first, to share a cache line.
	inner     net.Conn
	writing   sync.Mutex // keeps the pieces of one Write together
	state     atomic.Uint32
	readsOnly bool
	idle      Idle

	mu       sync.Mutex // guards the rest, arming idle, and changing state
	timeout  time.Duration
	lastLook sendQueue
}

// A Conn leaves connOpen once, for good.
const (
	connOpen uint32 = iota
	connClosed
	connExpired
)

// IdleConn wraps c so that it is closed after timeout without progress. A timeout of zero or
// less disables that until [Conn.SetIdleTimeout].
func (l *Loop) IdleConn(c net.Conn, timeout time.Duration, opts ...ConnOption) *Conn {
	if c == nil {
		panic("loop: IdleConn with a nil net.Conn")
	}
	conn := &Conn{inner: c}
	for _, opt := range opts {
		conn.readsOnly = conn.readsOnly || opt.readsOnly
	}
	conn.idle.bind(l, l.engine.System, (*connExpiry)(conn))
	conn.SetIdleTimeout(timeout)
	return conn
}

// SetIdleTimeout changes the timeout and counts it from now. Zero or less disables it. It does
// nothing once the connection is closed.
func (c *Conn) SetIdleTimeout(timeout time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Load() == connOpen {
		c.timeout = timeout
		c.idle.Reset(timeout)
	}
}

// NetConn returns the connection inside. Do not read or write it directly: the timeout would
// not see that.
func (c *Conn) NetConn() net.Conn { return c.inner }

// Read reads from the connection inside.
func (c *Conn) Read(p []byte) (int, error) {
	if c.expired() {
		return 0, idleError{}
	}
	n, err := c.inner.Read(p)
	if n > 0 {
		c.idle.Touch()
	}
	return n, c.explain(err)
}

// A large Write is made in pieces, each of which is progress.
const (
	smallPiece = 16 << 10
	largePiece = 64 << 10 // fewer system calls, where the send queue shows slow progress
)

// Write writes to the connection inside. Concurrent Writes do not interleave.
func (c *Conn) Write(p []byte) (written int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	size := len(p)
	if size > smallPiece {
		size = c.pieceSize()
	}
	for !c.expired() {
		piece := p[written:]
		n, err := c.inner.Write(piece[:min(size, len(piece))])
		if n > 0 && !c.readsOnly {
			c.idle.Touch()
		}
		if written += n; err != nil || written == len(p) || n == 0 {
			return written, c.explain(err)
		}
	}
	return written, idleError{}
}

func (c *Conn) pieceSize() int {
	switch {
	case c.readsOnly || keepsMessageBoundaries(c.inner):
		return math.MaxInt
	case hasSendQueue(c.inner):
		return largePiece
	default:
		return smallPiece
	}
}

func keepsMessageBoundaries(c net.Conn) bool {
	switch addr := c.LocalAddr().(type) {
	case *net.UDPAddr, *net.IPAddr:
		return true
	case *net.UnixAddr:
		return addr != nil && addr.Net != "unix"
	default:
		return false
	}
}

// Close stops the timeout and closes the connection inside. If the timeout has closed it
// already, Close returns nil.
func (c *Conn) Close() error {
	c.mu.Lock()
	c.state.CompareAndSwap(connOpen, connClosed)
	c.idle.Stop()
	c.mu.Unlock()
	if c.expired() {
		return nil
	}
	return c.inner.Close()
}

// CloseWrite shuts down the writing side; the timeout goes on. If the connection inside has no
// such method, the error is [errors.ErrUnsupported].
func (c *Conn) CloseWrite() error {
	if c.expired() {
		return idleError{}
	}
	half, ok := c.inner.(interface{ CloseWrite() error })
	if !ok {
		return fmt.Errorf("loop: %T has no CloseWrite: %w", c.inner, errors.ErrUnsupported)
	}
	return c.explain(half.CloseWrite())
}

// LocalAddr returns the local address of the connection inside.
func (c *Conn) LocalAddr() net.Addr { return c.inner.LocalAddr() }

// RemoteAddr returns the remote address of the connection inside.
func (c *Conn) RemoteAddr() net.Addr { return c.inner.RemoteAddr() }

// SetDeadline sets both deadlines of the connection inside. The idle timeout is unaffected.
func (c *Conn) SetDeadline(t time.Time) error { return c.setDeadline(net.Conn.SetDeadline, t) }

// SetReadDeadline sets the read deadline of the connection inside.
func (c *Conn) SetReadDeadline(t time.Time) error {
	return c.setDeadline(net.Conn.SetReadDeadline, t)
}

// SetWriteDeadline sets the write deadline of the connection inside.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	return c.setDeadline(net.Conn.SetWriteDeadline, t)
}

func (c *Conn) setDeadline(set func(net.Conn, time.Time) error, t time.Time) error {
	if c.expired() {
		return idleError{}
	}
	return c.explain(set(c.inner, t))
}

func (c *Conn) expired() bool { return c.state.Load() == connExpired }

// explain replaces an error that the expiry caused.
func (c *Conn) explain(err error) error {
	if err != nil && c.expired() {
		return idleError{}
	}
	return err
}
