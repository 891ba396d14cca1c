package idleconn

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/idle"
	"github.com/tickloop/tickloop/loop/internal/socket"
)

const timeout = 10 * time.Second

// withFiredConn runs test in fake time, between the firing of a timeout and the check that follows.
func withFiredConn(t *testing.T, name string, test func(t *testing.T, c *Conn)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			e, err := engine.New(engine.DefaultConfig())
			if err != nil {
				t.Fatal(err)
			}
			group := NewGroup(e, idle.NewClock(e), nil)
			e.Start()
			defer closeEngine(e)
			inner, _ := net.Pipe()
			c := new(Conn)
			c.Init(group, inner, Config{})
			c.SetTimeout(timeout)
			c.idle.Stop()
			test(t, c)
		})
	})
}

func closeEngine(e *engine.Engine) {
	e.Refuse(func() {})
	e.Close()
}

func wantNextCheck(t *testing.T, c *Conn, after time.Duration) {
	t.Helper()
	when, pending := c.idle.Deadline()
	if got := time.Until(c.group.engine.Time(when)); !pending || got < after || got > after+timeout/16 {
		t.Fatalf("next check in %v (pending: %v), want %v", got, pending, after)
	}
}

func TestConnExpiryYieldsToWhatOvertakesIt(t *testing.T) {
	for name, overtake := range map[string]func(*Conn){
		"progress":    (*Conn).touch,
		"new timeout": func(c *Conn) { c.SetTimeout(timeout) },
		"no timeout":  func(c *Conn) { c.SetTimeout(0) },
		"Close":       func(c *Conn) { c.Close() },
		"loop closed": func(c *Conn) { closeEngine(c.group.engine) },
	} {
		withFiredConn(t, name, func(t *testing.T, c *Conn) {
			overtake(c)
			c.closeIfIdle()
			if c.expired() {
				t.Error("expired")
			} else if name == "progress" || name == "new timeout" {
				wantNextCheck(t, c, timeout)
			}
		})
	}
}

func TestWhatTheKernelDecides(t *testing.T) {
	type check struct {
		sample   sample
		wantMore time.Duration // 0 if the connection should be closed
	}
	stuck := socket.Queues{Counted: true, Unacked: 5, Acked: 9}
	drained := func(ago time.Duration) sample {
		return sample{own: socket.Queues{Counted: true, Acked: 14, SinceSent: ago}}
	}
	unread := func(ago time.Duration) sample {
		return sample{own: socket.Queues{Counted: true, Unread: 1, Received: 1, SinceReceived: ago}}
	}
	const tick = 10 * time.Millisecond
	for name, checks := range map[string][]check{
		"cannot be seen":      {{}},
		"empty since a Write": {{drained(timeout - tick), 0}},
		"dead peer":           {{sample{own: stuck}, timeout}, {sample{own: stuck}, 0}},
		"dead sink of a copy": {{sample{sink: stuck}, timeout}, {sample{sink: stuck}, 0}},
		"drained":             {{sample{own: stuck}, timeout}, {drained(time.Second), timeout - time.Second - tick}, {drained(timeout), 0}},
		"arrived":             {{unread(time.Second), timeout - time.Second + tick}, {unread(timeout + tick), 0}},
	} {
		withFiredConn(t, name, func(t *testing.T, c *Conn) {
			for n, check := range checks {
				if closed := c.expire(check.sample); closed != (check.wantMore == 0) {
					t.Fatalf("check %d: closed = %v", n, closed)
				} else if !closed {
					wantNextCheck(t, c, check.wantMore)
				}
				c.idle.Stop()
			}
		})
	}
}

func TestAQueueIsComparedOnlyWithinOneSilence(t *testing.T) {
	withFiredConn(t, "unix", func(t *testing.T, c *Conn) {
		full := sample{own: socket.Queues{Unacked: 5}}
		for range 3 {
			if c.expire(full) {
				t.Fatal("a queue that was refilled to the same length was taken for stuck")
			}
			c.idle.Stop()
			c.touch()
			c.idle.Forget() // as if a timeout had passed
		}
	})
}
