package loop

import (
	"io"
	"net"
	"syscall"
	"time"

	"github.com/tickloop/tickloop/loop/internal/idleconn"
)

// Conn is a net.Conn that is closed once its timeout passes without progress. Progress is a read,
// a write or a copy moving bytes. On Linux it is also bytes arriving at the socket or leaving its
// send queue, even beneath other wrappers. Finding that a queue is stuck takes up to one more
// timeout. On a Unix socket, a queue that empties within a timeout of the last write counts from
// that write.
//
// After that, calls fail, blocked ones too, with a [net.Error] timeout that is both
// [os.ErrDeadlineExceeded] and [net.ErrClosed]. A deadline of your own works as on any connection,
// and its error is not net.ErrClosed. So a loop that goes on after timeouts must check for that
// first, or it will spin.
//
// The timeout needs no worker, and lasts until the loop is closed; the connection then stays
// open. Time in which the process could not run does not count towards it. A Conn goes beneath
// crypto/tls and net/http.
//
// # Other wrappers
//
// The socket beneath a wrapper is found through its SyscallConn or NetConn method. Failing those, it
// is found by reflection in the wrapper's fields of connection type. They are read without a lock, when
// the connection is wrapped and when a copy to an unwrapped one starts. So a wrapper that replaces its
// connection while in use needs a NetConn method. A socket found in a field may be shared by several
// streams, so its traffic counts only as far as this connection's own calls explain it.
//
// A type that embeds *Conn to replace Read or Write must replace WriteTo or ReadFrom too, or
// [io.Copy] bypasses it.
type Conn struct{ conn idleconn.Conn }

// IdleConn wraps c so that it is closed after timeout without progress. A timeout of zero or
// less disables that until [Conn.SetIdleTimeout].
func (l *Loop) IdleConn(c net.Conn, timeout time.Duration, opts ...ConnOption) *Conn {
	if c == nil {
		panic("loop: IdleConn with a nil net.Conn")
	}
	wrapped := new(Conn)
	wrapped.conn.Init(l.conns, c, mergeConnOptions(opts).config(wrapped))
	wrapped.SetIdleTimeout(timeout)
	return wrapped
}

// SetIdleTimeout changes the timeout and counts it from now. Zero or less disables it. It does
// nothing once the connection is closed.
func (c *Conn) SetIdleTimeout(timeout time.Duration) { c.conn.SetTimeout(timeout) }

// NetConn returns the connection inside. Do not read or write it directly: the timeout may not
// see that.
func (c *Conn) NetConn() net.Conn { return c.conn.Inner() }

// Read reads from the connection inside.
func (c *Conn) Read(p []byte) (int, error) { return c.conn.Read(p) }

// Write writes to the connection inside. Concurrent Writes do not interleave. A large one may be
// made in pieces: see [WholeWrites].
func (c *Conn) Write(p []byte) (int, error) { return c.conn.Write(p) }

// WriteBuffers writes and consumes b as b.WriteTo does on the connection inside, with writev where
// that has it. b.WriteTo(c) can only make one Write for each buffer.
func (c *Conn) WriteBuffers(b *net.Buffers) (int64, error) { return c.conn.WriteBuffers(b) }

// ReadFrom copies r to c, for [io.Copy]. On Linux it uses sendfile or splice if c wraps a TCP or
// Unix socket, and r is a file or such a socket, wrapped or not.
func (c *Conn) ReadFrom(r io.Reader) (int64, error) {
	switch r := r.(type) {
	case *Conn:
		return c.conn.ReadFrom(r.conn.Reader())
	case *io.LimitedReader:
		if source, ok := r.R.(*Conn); ok {
			limited := &io.LimitedReader{R: source.conn.Reader(), N: r.N}
			defer func() { r.N = limited.N }()
			return c.conn.ReadFrom(limited)
		}
	}
	return c.conn.ReadFrom(r)
}

// WriteTo copies c to w, for [io.Copy], with splice where [Conn.ReadFrom] would. While a slow
// reader of w's socket holds the copy up, that reader's progress is c's too. [io.CopyN] from c to a
// bare socket or a file does not call WriteTo, and goes through a buffer.
func (c *Conn) WriteTo(w io.Writer) (int64, error) {
	if sink, ok := w.(*Conn); ok {
		w = &sink.conn
	}
	return c.conn.WriteTo(w)
}

// Close stops the timeout and closes the connection inside. If the timeout has closed it
// already, Close returns nil.
func (c *Conn) Close() error { return c.conn.Close() }

// CloseWrite shuts down the writing side; the timeout goes on. If the connection inside has no
// such method, the error is [errors.ErrUnsupported].
func (c *Conn) CloseWrite() error { return c.conn.CloseWrite() }

// SyscallConn returns a raw connection to the one inside. If that has none, as a TLS connection
// has not, the error is [errors.ErrUnsupported]. A driver that probes its connection in this way may
// take that for a dead one, so wrap the socket and put TLS on top. Raw calls are not progress in
// themselves.
func (c *Conn) SyscallConn() (syscall.RawConn, error) { return c.conn.SyscallConn() }

// LocalAddr returns the local address of the connection inside.
func (c *Conn) LocalAddr() net.Addr { return c.NetConn().LocalAddr() }

// RemoteAddr returns the remote address of the connection inside.
func (c *Conn) RemoteAddr() net.Addr { return c.NetConn().RemoteAddr() }

// SetDeadline sets both deadlines of the connection inside. The idle timeout is unaffected.
func (c *Conn) SetDeadline(t time.Time) error { return c.conn.SetDeadline(net.Conn.SetDeadline, t) }

// SetReadDeadline sets the read deadline of the connection inside.
func (c *Conn) SetReadDeadline(t time.Time) error {
	return c.conn.SetDeadline(net.Conn.SetReadDeadline, t)
}

// SetWriteDeadline sets the write deadline of the connection inside.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	return c.conn.SetDeadline(net.Conn.SetWriteDeadline, t)
}

// SetKeepAlive is [net.TCPConn.SetKeepAlive] for the TCP socket beneath c. Like the three methods
// that follow, it does nothing if there is none. Keep-alive probes are not progress.
func (c *Conn) SetKeepAlive(keepAlive bool) error {
	type setter interface{ SetKeepAlive(bool) error }
	return idleconn.SetOption(&c.conn, setter.SetKeepAlive, keepAlive)
}

// SetKeepAlivePeriod is [net.TCPConn.SetKeepAlivePeriod] for the TCP socket beneath c.
func (c *Conn) SetKeepAlivePeriod(d time.Duration) error {
	type setter interface{ SetKeepAlivePeriod(time.Duration) error }
	return idleconn.SetOption(&c.conn, setter.SetKeepAlivePeriod, d)
}

// SetKeepAliveConfig is [net.TCPConn.SetKeepAliveConfig] for the TCP socket beneath c.
func (c *Conn) SetKeepAliveConfig(config net.KeepAliveConfig) error {
	type setter interface {
		SetKeepAliveConfig(net.KeepAliveConfig) error
	}
	return idleconn.SetOption(&c.conn, setter.SetKeepAliveConfig, config)
}

// SetNoDelay is [net.TCPConn.SetNoDelay] for the TCP socket beneath c.
func (c *Conn) SetNoDelay(noDelay bool) error {
	type setter interface{ SetNoDelay(bool) error }
	return idleconn.SetOption(&c.conn, setter.SetNoDelay, noDelay)
}
