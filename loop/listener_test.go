//go:build !js && !wasip1

package loop

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

// acceptIdle returns both ends of a loopback connection, made through an idle listener.
func acceptIdle(t testing.TB, l *Loop, timeout time.Duration, opts ...ConnOption) (c *Conn, peer net.Conn) {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ln = l.IdleListener(ln, timeout, opts...)
	defer ln.Close()
	peer, err = net.Dial("tcp", ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := ln.Accept()
	if err != nil {
		t.Fatal(err)
	}
	c = accepted.(*Conn)
	t.Cleanup(func() { c.Close(); peer.Close() })
	if err := errors.Join(c.SetDeadline(time.Now().Add(time.Minute)), peer.SetDeadline(time.Now().Add(time.Minute))); err != nil && !errors.Is(err, net.ErrClosed) {
		t.Fatal(err)
	}
	return c, peer
}

func TestIdleListenerClosesASilentPeer(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		const timeout = 50 * time.Millisecond
		l := open()
		start := time.Now()
		c, peer := acceptIdle(t, l, timeout)
		_, err := c.Read(make([]byte, 1))
		wantIdleError(t, "Read", err)
		if took := time.Since(start); took < timeout {
			t.Errorf("closed after %v", took)
		}
		if _, err := peer.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the peer's Read: %v, want EOF", err)
		}
		if closes := l.Stats().IdleCloses; closes != 1 {
			t.Errorf("IdleCloses = %d, want 1", closes)
		}
	})
}

func TestIdleListenerPassesOnOptionsAndErrors(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		idle := make(chan *Conn, 1)
		c, _ := acceptIdle(t, l, 0, OnIdle(func(c *Conn) { c.SetIdleTimeout(0); idle <- c }))
		c.SetIdleTimeout(100 * time.Millisecond)
		if receive(t, "the handler", idle) != c {
			t.Error("the handler was given another connection")
		}
		inner, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		ln := l.IdleListener(inner, time.Hour)
		ln.Close()
		if c, err := ln.Accept(); c != nil || !errors.Is(err, net.ErrClosed) {
			t.Errorf("Accept after Close = %v, %v", c, err)
		}
	})
}

func TestConnHalfCloses(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		c, peer := acceptIdle(t, open(), time.Hour)
		if _, ok := c.NetConn().(*net.TCPConn); !ok {
			t.Errorf("NetConn is a %T", c.NetConn())
		}
		if c.LocalAddr().String() != peer.RemoteAddr().String() || c.RemoteAddr().String() != peer.LocalAddr().String() {
			t.Errorf("addresses %v and %v do not mirror the peer's", c.LocalAddr(), c.RemoteAddr())
		}
		if _, err := io.WriteString(c, "question"); err != nil {
			t.Fatal(err)
		}
		if err := c.CloseWrite(); err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(peer); string(got) != "question" || err != nil {
			t.Errorf("the peer read %q, %v", got, err)
		}
		if _, err := io.WriteString(peer, "answer"); err != nil {
			t.Fatal(err)
		}
		peer.Close()
		if got, err := io.ReadAll(c); string(got) != "answer" || err != nil {
			t.Errorf("read %q, %v after CloseWrite", got, err)
		}
	})
}

// BenchmarkConnEcho makes a round trip over loopback, with each way to time out the server's end.
func BenchmarkConnEcho(b *testing.B) {
	for _, mode := range []string{"none", "IdleConn", "SetDeadline"} {
		b.Run(mode, func(b *testing.B) {
			wrapped, peer := acceptIdle(b, serverBenchLoop(b), time.Hour)
			c := wrapped.NetConn()
			if mode == "IdleConn" {
				c = wrapped
			}
			message := make([]byte, 64)
			steps := []func([]byte) (int, error){peer.Write, c.Read, c.Write, peer.Read}
			for b.Loop() {
				if mode == "SetDeadline" {
					_ = c.SetDeadline(time.Now().Add(time.Hour))
				}
				for _, step := range steps {
					if _, err := step(message); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
