// Package idleconn closes connections after a time without progress. It keeps the promises that
// loop.Conn and loop.Unwrapped document.
//
// A Conn wraps a connection. Its calls that move bytes touch an idle.Timeout, and do nothing else.
// When that fires, the kernel is asked about movement that no call has shown. For an unwrapped
// connection no call is seen, so the kernel's answer is all there is.
package idleconn

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/idle"
	"github.com/tickloop/tickloop/loop/internal/socket"
)

// Config is the options of a Conn.
type Config struct {
	ReadsOnly bool
	Splitting Splitting
	Handler   func() // called in place of closing, unless nil
}

// Conn is a wrapped connection.
type Conn struct {
	// What Read and Write use comes first, to share cache lines.
	idle      idle.Timeout // must stay first
	inner     net.Conn
	state     atomic.Uint32
	used      atomic.Bool // there was a touch since the queues were last sampled
	inHandler atomic.Bool
	muted     atomic.Bool // the latest bytes written may be the handler's, and are no progress
	readsOnly bool
	hidden    bool // a copy of socket.Hidden, which lies in the next cache line
	splitting Splitting

	askedKernel, counted bool       // guarded by writing
	writing              sync.Mutex // keeps the pieces of one write together
	socket               socket.Socket

	writeSize  atomic.Int64                  // of the Write under way, if the socket is hidden
	backlogEnd atomic.Int64                  // while muted: how much had been written to the socket before
	sink       atomic.Pointer[socket.Socket] // the socket that a copy from this connection is writing to
	group      *Group
	handler    func()

	mu         sync.Mutex // guards the rest, arming idle, and changing state
	timeout    time.Duration
	grace      grace
	watches    *watches // nil until the timeout first fires
	warned     bool     // the handler was due, so the next expiry closes the connection
	dispatched bool     // the handler is running, or waits for a worker

	_ [8]byte // makes a whole number of cache lines, which the allocator then aligns
}

// The states of a Conn. Once it is closed or has expired, its state never changes.
const (
	open uint32 = iota
	closed
	expired
)

// Init makes c a wrapper of inner, with no timeout yet.
func (c *Conn) Init(g *Group, inner net.Conn, config Config) {
	c.group, c.inner, c.socket = g, inner, socket.Find(inner)
	c.readsOnly, c.splitting, c.handler = config.ReadsOnly, config.Splitting, config.Handler
	c.hidden = c.socket.Hidden()
	g.wrapped.Bind(c, g.engine.System)
}

// SetTimeout changes the timeout and counts it from now.
func (c *Conn) SetTimeout(timeout time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Load() != open {
		return
	}
	// A handler may call this to set its wait for an answer. That must not earn it another call.
	c.warned = c.warned && c.inHandler.Load()
	c.timeout, c.grace = timeout, newGrace(&c.idle)
	c.idle.Reset(timeout)
}

// Inner returns the connection inside.
func (c *Conn) Inner() net.Conn { return c.inner }

func (c *Conn) Read(p []byte) (int, error) {
	if c.expired() {
		return 0, idleError{}
	}
	n, err := c.inner.Read(p)
	return n, c.didRead(n, err)
}

// didRead records the outcome of one read of the connection inside.
func (c *Conn) didRead(n int, err error) error {
	if n > 0 {
		c.touch()
	}
	return c.explain(err)
}

// touch records progress. Touch comes first, so that if expire sees used it sees the touch too.
func (c *Conn) touch() {
	c.idle.Touch()
	if !c.used.Load() {
		c.used.Store(true)
	}
}

// Close stops the timeout and closes the connection inside, unless the timeout has done so.
func (c *Conn) Close() error {
	c.mu.Lock()
	c.state.CompareAndSwap(open, closed)
	c.idle.Stop()
	c.mu.Unlock()
	if c.expired() {
		return nil
	}
	return c.inner.Close()
}

// SetDeadline calls one of net.Conn's three such methods.
func (c *Conn) SetDeadline(set func(net.Conn, time.Time) error, t time.Time) error {
	return c.control(func() error { return set(c.inner, t) })
}

func (c *Conn) expired() bool { return c.state.Load() == expired }

// explain replaces any error with idleError once the timeout has closed the connection.
func (c *Conn) explain(err error) error {
	if err != nil && c.expired() {
		return idleError{}
	}
	return err
}
