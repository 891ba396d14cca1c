package loop

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

// fillSendQueue writes until the peer's buffer and c's own are full, and returns how much.
func fillSendQueue(t *testing.T, c *Conn) (written int) {
	t.Helper()
	if err := c.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	for err := error(nil); err == nil; {
		var n int
		n, err = c.Write(make([]byte, 1<<20))
		written += n
	}
	if err := c.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	return written
}

// The tests below with an hour's timeout bring on each look by hand, so no stall can fail them.
func lookNow(c *Conn) (closed bool) {
	c.idle.Stop()
	c.idle.timeout.Forget()
	c.closeIfIdle()
	return c.expired()
}

func TestAMovingSendQueueIsProgress(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		c, peer := acceptIdle(t, open(), time.Hour)
		left := int64(fillSendQueue(t, c))
		for before, _ := lookAtSendQueue(c); before.length > 0; before, _ = lookAtSendQueue(c) {
			n, err := io.CopyN(io.Discard, peer, min(left, 512<<10))
			if left -= n; err != nil {
				t.Fatal(err)
			}
			eventually(t, "the queue to move", func() bool { now, _ := lookAtSendQueue(c); return now != c.lastLook })
			if lookNow(c) {
				t.Fatalf("closed with %d bytes left for a peer that reads", left)
			}
		}
		if kernelCountsAcks := c.lastLook.acked > 0; kernelCountsAcks && lookNow(c) {
			t.Error("closed just after the queue ran dry")
		}
	})
}

func TestOneBlockedWriteOutlastsTheTimeoutWhileThePeerReads(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		t.Parallel()
		const timeout = 500 * time.Millisecond
		l := open()
		c, peer := acceptIdle(t, l, 0)
		fillSendQueue(t, c)
		go func() { _, _ = c.Write(make([]byte, 16<<20)) }()
		c.SetIdleTimeout(timeout)
		// Linux wakes a writer when a third of its buffer is free, which at this pace takes seconds.
		for start := time.Now(); time.Since(start) < 3*timeout; time.Sleep(20 * time.Millisecond) {
			if _, err := io.CopyN(io.Discard, peer, 16<<10); err != nil {
				t.Fatal(err)
			}
		}
		if c.expired() {
			t.Error("closed although the peer kept reading")
		}
	})
}

func TestAStuckSendQueueIsClosed(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		c, _ := acceptIdle(t, open(), 0)
		fillSendQueue(t, c)
		c.SetIdleTimeout(30 * time.Millisecond)
		_, err := c.Write(make([]byte, 16<<20))
		wantIdleError(t, "a Write to a dead peer", err)
	})
}

func TestReadsOnlyIgnoresTheSendQueue(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		c, _ := acceptIdle(t, open(), time.Hour, ReadsOnly())
		fillSendQueue(t, c)
		if !lookNow(c) {
			t.Error("a full queue put off the expiry")
		}
	})
}

func TestAnEmptySendQueueAddsNoTimeout(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		c, _ := acceptIdle(t, l, 0)
		if _, err := io.WriteString(c, "greeting"); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the acknowledgement", func() bool { q, _ := lookAtSendQueue(c); return q.length == 0 })
		c.SetIdleTimeout(50 * time.Millisecond)
		_, err := c.Read(make([]byte, 1))
		wantIdleError(t, "Read", err)
		if fired := l.Stats().Fired; fired != 1 {
			t.Errorf("it took %d timeouts, want 1", fired)
		}
	})
}

func TestTheSendQueueIsSeenThroughTLS(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		c, _ := acceptIdle(t, open(), 0)
		fillSendQueue(t, c)
		if queue, _ := lookAtSendQueue(tls.Server(c.NetConn(), nil)); queue.length == 0 {
			t.Error("the queue looks empty")
		}
	})
}

func TestALargeDatagramIsNotSplit(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		peer, err := net.ListenPacket("udp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer peer.Close()
		inner, err := net.Dial("udp", peer.LocalAddr().String())
		if err != nil {
			t.Fatal(err)
		}
		c := open().IdleConn(inner, time.Hour)
		defer c.Close()
		message := make([]byte, 3*smallPiece)
		if _, err := c.Write(message); err != nil {
			t.Fatal(err)
		}
		if n, _, err := peer.ReadFrom(message); n != len(message) || err != nil {
			t.Errorf("received %d bytes, %v; want %d", n, err, len(message))
		}
		if !lookNow(c) {
			t.Error("a socket that is not TCP got more time")
		}
		if _, err := inner.Write(message); !errors.Is(err, net.ErrClosed) {
			t.Errorf("the socket is still open: %v", err)
		}
	})
}
