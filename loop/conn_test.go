package loop

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	connTimeout = 10 * time.Second
	smallPiece  = 16 << 10
)

// idlePipe returns a wrapped connection and its peer. Unlike sockets, they work in fake time.
func idlePipe(t *testing.T, l *Loop, timeout time.Duration, opts ...ConnOption) (c *Conn, peer net.Conn) {
	inner, peer := net.Pipe()
	c = l.IdleConn(inner, timeout, opts...)
	t.Cleanup(func() { c.Close(); peer.Close() })
	return c, peer
}

func wantIdleError(t *testing.T, call string, err error) {
	t.Helper()
	timeout, ok := err.(interface { //nolint:errorlint // crypto/tls and net/http do not unwrap
		net.Error
		Temporary() bool
	})
	if !ok || !timeout.Timeout() || timeout.Temporary() ||
		!errors.Is(err, os.ErrDeadlineExceeded) || !errors.Is(err, net.ErrClosed) {
		t.Errorf("%s: %v, want a lasting timeout that is os.ErrDeadlineExceeded and net.ErrClosed", call, err)
	}
}

// wantReadExpires blocks in Read, and checks that the timeout counted from now ends it.
func wantReadExpires(t *testing.T, c *Conn, timeout time.Duration) {
	t.Helper()
	start := time.Now()
	defer time.AfterFunc(3*timeout, func() { c.NetConn().Close() }).Stop()
	_, err := c.Read(make([]byte, 1))
	wantIdleError(t, "a blocked Read", err)
	wantIdleBounds(t, time.Since(start), timeout)
}

func wantPipeWorks(t *testing.T, c *Conn, peer net.Conn) {
	t.Helper()
	go func() { _, _ = peer.Write([]byte("x")) }()
	if n, err := c.Read(make([]byte, 1)); n != 1 || err != nil {
		t.Fatalf("Read = %d, %v; want the connection open", n, err)
	}
}

// slowCloser counts Close calls, each of which takes an hour.
type slowCloser struct {
	net.Conn
	closes atomic.Int32
}

func (c *slowCloser) Close() error {
	c.closes.Add(1)
	time.Sleep(time.Hour)
	return c.Conn.Close()
}

func TestConnFailsEveryCallAfterExpiry(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		c, peer := idlePipe(t, l, connTimeout)
		wantReadExpires(t, c, connTimeout)
		if _, err := peer.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the peer's Read: %v, want EOF", err)
		}
		for range 2 {
			_, err := c.Read(make([]byte, 1))
			wantIdleError(t, "Read", err)
			_, err = c.Write([]byte("x"))
			wantIdleError(t, "Write", err)
			_, err = c.WriteBuffers(&net.Buffers{[]byte("x")})
			wantIdleError(t, "WriteBuffers", err)
			_, err = c.ReadFrom(new(bytes.Buffer))
			wantIdleError(t, "ReadFrom", err)
			_, err = c.WriteTo(io.Discard)
			wantIdleError(t, "WriteTo", err)
			_, err = c.SyscallConn()
			wantIdleError(t, "SyscallConn", err)
			wantIdleError(t, "SetKeepAlive", c.SetKeepAlive(true))
			wantIdleError(t, "CloseWrite", c.CloseWrite())
			wantIdleError(t, "SetDeadline", c.SetDeadline(time.Time{}))
			wantIdleError(t, "SetReadDeadline", c.SetReadDeadline(time.Time{}))
			wantIdleError(t, "SetWriteDeadline", c.SetWriteDeadline(time.Time{}))
			c.SetIdleTimeout(time.Second)
			if pending := l.Stats().Pending; pending != 0 {
				t.Error("SetIdleTimeout armed an expired connection")
			}
			if err := c.Close(); err != nil {
				t.Errorf("Close: %v", err)
			}
		}
	})
}

func TestConnProgressPutsOffExpiry(t *testing.T) {
	const size = 20
	trickle := func(peer net.Conn) {
		for range size {
			time.Sleep(connTimeout - 1)
			_, _ = peer.Write([]byte("x"))
		}
	}
	sip := func(peer net.Conn) {
		for range size {
			time.Sleep(connTimeout - 1)
			_, _ = io.CopyN(io.Discard, peer, smallPiece)
		}
	}
	large := make([]byte, size*smallPiece)
	for name, use := range map[string]struct {
		peer func(net.Conn)
		call func(*Conn) error
	}{
		"Read":          {trickle, func(c *Conn) error { _, err := io.ReadFull(c, make([]byte, size)); return err }},
		"io.Copy from":  {trickle, func(c *Conn) error { _, err := io.CopyN(io.Discard, c, size); return err }},
		"a large Write": {sip, func(c *Conn) error { _, err := c.Write(large); return err }},
		"io.Copy to":    {sip, func(c *Conn) error { _, err := io.Copy(c, bytes.NewReader(large)); return err }},
		"WriteBuffers":  {sip, func(c *Conn) error { _, err := c.WriteBuffers(&net.Buffers{large}); return err }},
		"ReadFrom": {sip, func(c *Conn) error {
			_, err := c.ReadFrom(io.LimitReader(bytes.NewReader(large), size*smallPiece))
			return err
		}},
		"net.Buffers": {sip, func(c *Conn) error { _, err := (&net.Buffers{large}).WriteTo(c); return err }},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				c, peer := idlePipe(t, open(), connTimeout)
				go use.peer(peer)
				if err := use.call(c); err != nil {
					t.Fatal(err)
				}
				wantReadExpires(t, c, connTimeout)
			})
		})
	}
}

func TestConnWriteReportsWhatItWroteBeforeExpiry(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		c, peer := idlePipe(t, open(), connTimeout)
		const taken = 2*smallPiece + 5
		go func() { _, _ = io.ReadFull(peer, make([]byte, taken)) }()
		n, err := c.Write(make([]byte, 4*smallPiece))
		wantIdleError(t, "a blocked Write", err)
		if n != taken {
			t.Errorf("wrote %d, want %d", n, taken)
		}
	})
}

func TestReadsOnlyIgnoresPings(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		c, peer := idlePipe(t, open(), connTimeout, ReadsOnly())
		go func() { _, _ = io.Copy(io.Discard, peer) }()
		var pinger sync.WaitGroup
		pinger.Go(func() {
			for err := error(nil); err == nil; time.Sleep(time.Second) {
				_, err = c.Write([]byte("ping"))
			}
		})
		defer pinger.Wait()
		for range 3 {
			pass(connTimeout - 1)
			wantPipeWorks(t, c, peer)
		}
		wantReadExpires(t, c, connTimeout)
	})
}

func TestSetIdleTimeout(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		for _, first := range []time.Duration{-1, 0, connTimeout} {
			for _, next := range []time.Duration{time.Second, time.Hour} {
				c, _ := idlePipe(t, l, first)
				pass(connTimeout - 1)
				c.SetIdleTimeout(next)
				wantReadExpires(t, c, next)
			}
		}
		c, peer := idlePipe(t, l, connTimeout)
		c.SetIdleTimeout(0)
		pass(time.Hour)
		wantPipeWorks(t, c, peer)
	})
}

func TestConnCloseEndsTheTimeout(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		c, _ := idlePipe(t, l, connTimeout)
		if err := c.Close(); err != nil {
			t.Fatal(err)
		}
		c.SetIdleTimeout(time.Second)
		if pending := l.Stats().Pending; pending != 0 {
			t.Errorf("Pending = %d after Close", pending)
		}
		pass(time.Hour)
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("Read: %v, want the pipe's own error", err)
		}
	})
}

func TestConnKeepsTheUsersDeadlines(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		c, peer := idlePipe(t, open(), connTimeout)
		for _, use := range []struct {
			set  func(time.Time) error
			call func([]byte) (int, error)
		}{{c.SetReadDeadline, c.Read}, {c.SetWriteDeadline, c.Write}, {c.SetDeadline, c.Read}, {c.SetDeadline, c.Write}} {
			deadline := time.Now().Add(time.Second)
			if err := errors.Join(c.SetDeadline(time.Time{}), use.set(deadline)); err != nil {
				t.Fatal(err)
			}
			_, err := use.call(make([]byte, 1))
			if !errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) || !time.Now().Equal(deadline) {
				t.Errorf("%v at %v, want the pipe's own timeout at %v", err, time.Now(), deadline)
			}
		}
		if err := c.SetDeadline(time.Now().Add(time.Hour)); err != nil {
			t.Fatal(err)
		}
		wantPipeWorks(t, c, peer)
		wantReadExpires(t, c, connTimeout)
	})
}

func TestCloseWriteOnAConnThatLacksIt(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		c, peer := idlePipe(t, open(), connTimeout)
		if err := c.CloseWrite(); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("CloseWrite: %v", err)
		}
		wantPipeWorks(t, c, peer)
	})
}

func TestASlowCloseHoldsUpNothing(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		pipe, _ := net.Pipe()
		inner := &slowCloser{Conn: pipe}
		c := l.IdleConn(inner, connTimeout)
		wantReadExpires(t, c, connTimeout)
		next, _ := idlePipe(t, l, connTimeout)
		wantReadExpires(t, next, connTimeout)
		if err := c.Close(); err != nil || inner.closes.Load() != 1 {
			t.Errorf("Close: %v, with %d closes of the connection inside", err, inner.closes.Load())
		}
		pass(time.Hour)
	})
}

func TestConnTimeoutsFreeBlockedWorkers(t *testing.T) {
	test := func(t *testing.T, open opener) {
		const workers = 8
		l := open(WithWorkers(workers), new(logBook).option())
		var conns []*Conn
		results := make(chan error, workers)
		for range workers {
			c, _ := idlePipe(t, l, 0)
			conns = append(conns, c)
			l.AfterFunc(0, func() { _, err := c.Write([]byte("ping")); results <- err })
		}
		eventually(t, "every worker to block", func() bool { return l.Stats().Running == workers })
		queued := make(chan struct{})
		l.AfterFunc(0, func() { close(queued) })
		for _, c := range conns {
			c.SetIdleTimeout(20 * time.Millisecond)
		}
		for range workers {
			wantIdleError(t, "Write", receive(t, "a worker to be freed", results))
		}
		receive(t, "the queued timer", queued)
	}
	inFakeTime(t, test)
	inRealTime(t, test)
}

func TestConnExpiresDuringShutdownButNotAfter(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		dead, _ := idlePipe(t, l, connTimeout)
		survivor, peer := idlePipe(t, l, 2*connTimeout)
		start := time.Now()
		l.AfterFunc(0, func() { _, _ = dead.Write([]byte("goodbye")) })
		pass(0)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if err := l.Shutdown(ctx); err != nil {
			t.Fatal(err)
		}
		wantIdleBounds(t, time.Since(start), connTimeout)

		late, latePeer := idlePipe(t, l, connTimeout)
		pass(time.Hour)
		wantPipeWorks(t, survivor, peer)
		wantPipeWorks(t, late, latePeer)
	})
}

func TestConcurrentWritesDoNotInterleave(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		const writers, rounds, size = 4, 8, 5*smallPiece + 1
		c, peer := idlePipe(t, open(), time.Hour)
		for letter := range byte(writers) {
			go func() {
				for range rounds {
					_, _ = c.Write(bytes.Repeat([]byte{'a' + letter}, size))
				}
			}()
		}
		message := make([]byte, size)
		for range writers * rounds {
			if _, err := io.ReadFull(peer, message); err != nil {
				t.Fatal(err)
			}
			if bytes.Count(message, message[:1]) != size {
				t.Fatal("a message holds bytes of two writers")
			}
		}
	})
}
