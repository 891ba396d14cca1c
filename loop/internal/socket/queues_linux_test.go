package socket

import (
	"net"
	"testing"
	"time"
)

func TestArrivalsDuringASampleAreNotTakenForReads(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	peer, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer peer.Close()
	c, err := ln.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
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
