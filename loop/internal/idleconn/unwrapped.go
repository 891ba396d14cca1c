package idleconn

import (
	"net"
	"time"

	"github.com/tickloop/tickloop/loop/internal/idle"
	"github.com/tickloop/tickloop/loop/internal/socket"
)

// unwrapped is the timeout of a connection that the server uses directly. Nothing touches it. Each
// time it fires, the kernel is asked how long the socket has been quiet.
type unwrapped struct {
	idle      idle.Timeout // must stay first
	group     *Group
	conn      net.Conn
	socket    socket.Socket
	timeout   time.Duration
	readsOnly bool
	index     int // in the watchList, whose lock guards it; -1 once removed

	// Only a check uses these, and one check ends before the next is due.
	grace    grace
	previous socket.Queues
}

// Watch closes c after timeout without progress, and does not wrap it. It reports false, and does
// nothing, if that cannot be done for this connection or with these options.
func (g *Group) Watch(c net.Conn, timeout time.Duration, config Config) bool {
	// In a synctest bubble, the kernel's times are not those of the loop.
	if config.Handler != nil || config.Splitting == SplitAlways || g.engine.Fake() {
		return false
	}
	s := socket.Find(c)
	if !s.ShowsAllTraffic() {
		return false
	}
	if timeout > 0 && !g.loopClosed() {
		u := &unwrapped{group: g, conn: c, socket: s, timeout: timeout, readsOnly: config.ReadsOnly}
		g.unwrapped.Bind(u, g.engine.System)
		u.grace = newGrace(&u.idle)
		g.watched.add(u)
	}
	return true
}

func (u *unwrapped) closeIfIdle() {
	g := u.group
	queues := u.socket.Queues()
	if !queues.Counted || g.loopClosed() { // the socket is closed, or the loop is
		g.watched.remove(u)
		return
	}
	quiet := queues.SinceTraffic(u.previous, u.readsOnly)
	u.previous = queues
	if left := u.grace.timeLeft(&u.idle, u.timeout, quiet); left > 0 {
		u.idle.Arm(u.timeout, left)
		return
	}
	g.watched.remove(u)
	g.closes.Add(1)
	_ = u.conn.Close() // there is nobody to report an error to
}
