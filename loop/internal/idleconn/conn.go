// Package idleconn is connections that are closed after a time without progress. It keeps the
// promises that loop.Conn documents.
//
// Calls that move bytes touch an idle.Timeout, and do nothing else. Only when that fires is the
// kernel asked about movement that no call has shown.
package idleconn

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/idle"
	"github.com/tickloop/tickloop/loop/internal/socket"
)

// Group is what the connections of one loop share.
type Group struct {
	kind        idle.Kind[Conn]
	engine      *engine.Engine
	runOnWorker func(func())
	closes      atomic.Uint64
}

// NewGroup is called before e starts. runOnWorker must not wait for the function that it is given.
func NewGroup(e *engine.Engine, clock *idle.Clock, runOnWorker func(func())) *Group {
	kind := idle.NewKind(clock,
		func(c *Conn) *idle.Timeout { return &c.idle },
		// The reactor must not call the connection inside: closing one can block.
		func(c *Conn) { go c.closeIfIdle() },
		func(*Conn) string { return "loop.Conn" })
	return &Group{kind: kind, engine: e, runOnWorker: runOnWorker}
}

// Closes returns how many connections the timeout has closed.
func (g *Group) Closes() uint64 { return g.closes.Load() }

// Config is the options of a Conn.
type Config struct {
	ReadsOnly bool
	Splitting Splitting
	Handler   Handler // called in place of closing, unless nil
}

// Handler is an interface, as a field of function type would make loop.Conn incomparable.
type Handler interface{ OnIdle() }

// Conn is a wrapped connection.
type Conn struct {
	// What Read and Write use comes first, to share cache lines.
	idle      idle.Timeout // must stay first
	inner     net.Conn
	state     atomic.Uint32
	used      atomic.Bool // there was a touch since the queues were last sampled
	inHandler atomic.Bool
	muted     atomic.Bool // the latest bytes written may be the handler's
	readsOnly bool
	hidden    bool // socket.Hidden, which lies in the next cache line
	splitting Splitting

	askedKernel, counted bool       // guarded by writing
	writing              sync.Mutex // keeps the pieces of one write together
	socket               socket.Socket

	writeSize  atomic.Int64                  // of the Write under way, if the socket is hidden
	backlogEnd atomic.Int64                  // while muted: the total that the socket had been given before
	sink       atomic.Pointer[socket.Socket] // to which a copy from this connection is writing
	group      *Group
	handler    Handler

	mu         sync.Mutex // guards the rest, arming idle, and changing state
	timeout    time.Duration
	watches    *watches // nil until the timeout first fires
	warned     bool     // this is the last timeout, the one after the handler was due
	dispatched bool     // the handler is running, or waits for a worker

	_ [24]byte // makes a whole number of cache lines, which the allocator then aligns
}

// A Conn leaves open once, for good.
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
	g.kind.Bind(c, g.engine.System)
}

// SetTimeout changes the timeout and counts it from now.
func (c *Conn) SetTimeout(timeout time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Load() != open {
		return
	}
	// A handler that sets how long it waits for an answer must not be called for ever.
	c.warned = c.warned && c.inHandler.Load()
	c.timeout = timeout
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

// touch records progress. expire relies on the order of its two steps.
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

// explain replaces an error that the expiry caused.
func (c *Conn) explain(err error) error {
	if err != nil && c.expired() {
		return idleError{}
	}
	return err
}
