// Package echotest holds what the tests of the example servers share.
package echotest

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
)

const (
	// Timeout is the servers' idle timeout. A loaded machine can stall a client for longer.
	Timeout = 600 * time.Millisecond
	// Patience bounds every wait. It only has to tell "slow" from "never".
	Patience = 20 * time.Second
)

// EachBackend runs test in parallel on a loop of each backend that this system has.
func EachBackend(t *testing.T, test func(t *testing.T, l *loop.Loop)) {
	for _, backend := range []loop.Backend{loop.Epoll, loop.Wheel} {
		t.Run(backend.String(), func(t *testing.T) {
			t.Parallel()
			l, err := loop.New(loop.WithBackend(backend))
			if errors.Is(err, errors.ErrUnsupported) {
				t.Skip(err)
			} else if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { l.Close() })
			test(t, l)
		})
	}
}

// Receive takes a value from c, or fails the test.
func Receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(Patience):
		t.Fatal("gave up waiting")
	}
	return value
}

// Dial returns a connection that lasts for Patience, or until the test ends.
func Dial(t *testing.T, addr string) net.Conn {
	t.Helper()
	c, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	if err := c.SetDeadline(time.Now().Add(Patience)); err != nil {
		t.Fatal(err)
	}
	return c
}

// Echo sends message, and checks that it comes back.
func Echo(c net.Conn, message []byte) error {
	go func() { _, _ = c.Write(message) }() // a failure shows in the read
	reply := make([]byte, len(message))
	if _, err := io.ReadFull(c, reply); err != nil {
		return err
	}
	if !bytes.Equal(reply, message) {
		return errors.New("the echo differs from the message")
	}
	return nil
}

// DropsOnlyIdle checks an echo server with clients of which half are silent from the start, and
// half after twice the Timeout. Each must be dropped, and none before it has been idle for Timeout.
func DropsOnlyIdle(t *testing.T, addr string) {
	var clients sync.WaitGroup
	defer clients.Wait()
	for n := range 40 {
		begin := time.Now()
		c := Dial(t, addr)
		clients.Go(func() {
			last := begin
			for ; n%2 == 0 && time.Since(begin) < 2*Timeout; time.Sleep(Timeout / 20) {
				sent := time.Now()
				if err := Echo(c, []byte("hello")); err != nil {
					if idle := time.Since(last); idle < Timeout || idle >= Patience/2 {
						t.Errorf("active client %d, %v after its last echo: %v", n, idle, err)
					}
					return
				}
				last = sent
			}
			_, err := c.Read(make([]byte, 1))
			if idle := time.Since(last); err == nil || errors.Is(err, os.ErrDeadlineExceeded) || idle < Timeout {
				t.Errorf("client %d, idle for %v: Read returned %v", n, idle, err)
			}
		})
	}
}
