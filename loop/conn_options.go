package loop

import (
	"cmp"

	"github.com/tickloop/tickloop/loop/internal/idleconn"
)

// ConnOption configures [Loop.IdleListener] or [Loop.IdleConn].
type ConnOption struct {
	readsOnly bool
	unwrapped bool
	splitting idleconn.Splitting
	onIdle    func(*Conn)
}

// ReadsOnly counts only what the peer sends as progress, so that a server's own pings do not keep
// a dead peer alive. A peer that only downloads must then send something in every timeout.
func ReadsOnly() ConnOption { return ConnOption{readsOnly: true} }

// OnIdle calls f on a worker in place of closing an idle connection, so that it can send a ping or
// a close frame. If there is no progress for one more timeout the connection is closed, whether or
// not f has started or returned. After progress, f is called again for the next silence, unless it
// is still running.
//
// A write that begins while f runs is no progress until f returns. If f leaves its ping to another
// goroutine, have it wait for that write, or add [ReadsOnly]. f may write through a TLS or WebSocket
// connection on top of c, or inside it.
//
// f may call [Conn.SetIdleTimeout] to change the wait for an answer, and the new timeout then stays.
// It may also close c, which [Stats] does not count as an idle close.
func OnIdle(f func(c *Conn)) ConnOption {
	if f == nil {
		panic("loop: OnIdle with a nil function")
	}
	return ConnOption{onIdle: f}
}

// WholeWrites says that each Write to the connection inside is a message, as on a WebSocket, and
// must not be split. A message must then be written within the timeout, unless the kernel shows it
// moving.
//
// Without an option, a Write is made in pieces of 16 KiB only where that is the one way to see its
// progress:
//
//   - It is whole over TCP on Linux, also beneath wrappers; on a datagram socket; and with [ReadsOnly].
//   - It is in pieces on any other bare socket, and on a [net.Pipe].
//   - On anything else it is whole up to 64 KiB, and in pieces beyond that.
func WholeWrites() ConnOption { return ConnOption{splitting: idleconn.SplitNever} }

// SplitWrites says that the connection inside is a stream of bytes, to be written in pieces of
// 16 KiB, each of which is progress. It is for one that holds a large Write back, as a rate limiter
// does, or whose peer may take less than 64 KiB in a timeout.
func SplitWrites() ConnOption { return ConnOption{splitting: idleconn.SplitAlways} }

// Unwrapped makes [Loop.IdleListener] return the listener's own connections, such as the
// [*net.TCPConn] that grpc-go looks for. Reads and writes then cost nothing extra. Instead Linux is
// asked, about once a timeout, how long each socket has been quiet.
//
// Progress and [ReadsOnly] mean what they do for a [Conn], except that input which the server has
// read in full counts from its arrival. An idle connection is closed with its own Close method, so
// the server's calls fail with [net.ErrClosed]. [Stats] counts it in IdleCloses.
// Nothing tells the loop when the server closes a connection, so Pending counts it until the loop
// has noticed.
//
// Accept still returns a *Conn where the kernel cannot tell: off Linux, under gVisor, for anything
// but plain TCP, and beneath a wrapper that has neither a SyscallConn nor a NetConn method. It also
// does with [OnIdle] or [SplitWrites], and in a synctest bubble. [Loop.IdleConn] ignores this option.
func Unwrapped() ConnOption { return ConnOption{unwrapped: true} }

// mergeConnOptions returns one option that stands for all. Where two disagree, the later wins.
func mergeConnOptions(opts []ConnOption) (merged ConnOption) {
	for _, opt := range opts {
		merged.readsOnly = merged.readsOnly || opt.readsOnly
		merged.unwrapped = merged.unwrapped || opt.unwrapped
		merged.splitting = cmp.Or(opt.splitting, merged.splitting)
		if opt.onIdle != nil {
			merged.onIdle = opt.onIdle
		}
	}
	return merged
}

// config returns the settings for c, which is what the function of [OnIdle] is called with.
func (o ConnOption) config(c *Conn) idleconn.Config {
	config := idleconn.Config{ReadsOnly: o.readsOnly, Splitting: o.splitting}
	if o.onIdle != nil {
		config.Handler = func() { o.onIdle(c) }
	}
	return config
}
