package loop

import (
	"cmp"

	"github.com/tickloop/tickloop/loop/internal/idleconn"
)

// ConnOption configures a [Conn].
type ConnOption struct {
	readsOnly bool
	splitting idleconn.Splitting
	onIdle    *func(*Conn) // a pointer, so that options stay comparable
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
// goroutine, have it wait for that write, or add [ReadsOnly].
func OnIdle(f func(c *Conn)) ConnOption {
	if f == nil {
		panic("loop: OnIdle with a nil function")
	}
	return ConnOption{onIdle: &f}
}

// WholeWrites says that each Write to the connection inside is a message, as on a WebSocket, and
// must not be split. A message must then be written within the timeout, unless the kernel shows it
// moving.
//
// Without this, a Write of over 64 KiB to a connection of unknown kind is made in pieces of 16 KiB
// if there is no other way to see its progress. Datagram sockets need no option.
func WholeWrites() ConnOption { return ConnOption{splitting: idleconn.SplitNever} }

// SplitWrites says that the connection inside is a stream of bytes, to be written in pieces of
// 16 KiB, each of which is progress. It is for one that holds a large Write back, as a rate limiter
// does, or whose peer may take less than 64 KiB in a timeout.
func SplitWrites() ConnOption { return ConnOption{splitting: idleconn.SplitAlways} }

type connHandler struct {
	c *Conn
	f func(*Conn)
}

func (h connHandler) OnIdle() { h.f(h.c) }

// connConfig merges the options for c. Where two disagree, the later wins.
func connConfig(c *Conn, opts []ConnOption) (config idleconn.Config) {
	for _, opt := range opts {
		config.ReadsOnly = config.ReadsOnly || opt.readsOnly
		config.Splitting = cmp.Or(opt.splitting, config.Splitting)
		if f := opt.onIdle; f != nil {
			config.Handler = connHandler{c, *f}
		}
	}
	return config
}
