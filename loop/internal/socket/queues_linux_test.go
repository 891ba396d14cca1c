package socket

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func tcpPair(t *testing.T) (c, peer net.Conn) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	peer, err = net.Dial("tcp", ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { peer.Close() })
	c, err = ln.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c, peer
}

func TestAKernelThatReportsZerosIsNotBelieved(t *testing.T) {
	for name, test := range map[string]struct {
		queues         Queues
		info           unix.TCPInfo
		counted, blank bool
	}{
		"Linux":                   {Queues{}, unix.TCPInfo{Segs_in: 2}, true, false},
		"gVisor":                  {Queues{}, unix.TCPInfo{State: 1, Rto: 200000, Rtt: 122, Snd_cwnd: 10}, false, true},
		"an old Linux":            {Queues{}, unix.TCPInfo{State: 1, Last_data_recv: 9}, false, false},
		"zeros in TCP_INFO alone": {Queues{Unacked: 9}, unix.TCPInfo{State: 1}, false, false},
	} {
		if q := withTCPInfo(test.queues, &test.info); q.Counted != test.counted || q.blank != test.blank {
			t.Errorf("%s: %+v", name, q)
		}
	}
}

// Linux calls a socket writable at another fraction of its buffer than gVisor does, so only the
// direction of the figures is checked.
func TestASendQueueCanBeMeasuredByPolling(t *testing.T) {
	c, peer := tcpPair(t)
	if err := errors.Join(c.(*net.TCPConn).SetWriteBuffer(128<<10), peer.SetDeadline(time.Now().Add(20*time.Second))); err != nil {
		t.Fatal(err)
	}
	measure := func() (length int) {
		Find(c).control(func(fd int) {
			before, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF)
			length = measureSendQueue(fd)
			if after, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF); after != before {
				t.Errorf("the send buffer went from %d to %d", before, after)
			}
		})
		return length
	}
	if length := measure(); length != 0 {
		t.Errorf("an empty queue measures %d", length)
	}
	written := 0
	for written == 0 {
		_ = c.SetWriteDeadline(time.Now().Add(50 * time.Millisecond))
		n, _ := c.Write(make([]byte, 8<<20))
		written += n
	}
	full := measure()
	if _, err := io.CopyN(io.Discard, peer, int64(written)); err != nil {
		t.Fatal(err)
	}
	if drained := measure(); full < 64<<10 || drained >= full {
		t.Errorf("the queue measures %d when full, and %d when drained", full, drained)
	}
}

func TestArrivalsDuringASampleAreNotTakenForReads(t *testing.T) {
	c, peer := tcpPair(t)
	s := Find(c)
	if !s.Queues().Counted {
		t.Skip("this kernel or emulator does not fill in TCP_INFO")
	}

	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for range 2000 {
			_, _ = peer.Write([]byte("x"))
			for start := time.Now(); time.Since(start) < 50*time.Microsecond; {
			}
		}
	}()
	for {
		if q := s.Queues(); q.Unread > 0 && q.read() != 0 {
			t.Fatalf("nothing was read, but %d bytes were received and %d wait", q.Received, q.Unread)
		}
		select {
		case <-sent:
			return
		default:
		}
	}
}
