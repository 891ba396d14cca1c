package loop_test

import (
	"context"
	"errors"
	"expvar"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop"
)

func ExampleLoop_IdleListener() {
	l, err := loop.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	ln = l.IdleListener(ln, 20*time.Millisecond)
	defer ln.Close()

	silent, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	defer silent.Close()

	c, err := ln.Accept()
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	_, err = io.Copy(c, c)
	fmt.Println(err)
	// Output: loop: connection closed by its idle timeout
}

// An MQTT broker learns the timeout from the first packet, and its own writes must not count.
func ExampleLoop_IdleConn() {
	l, err := loop.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	server, client := net.Pipe()
	go func() { _, _ = fmt.Fprintln(client, 20) }() // its keep-alive, in milliseconds

	c := l.IdleConn(server, time.Minute, loop.ReadsOnly())
	defer c.Close()
	var keepAlive time.Duration
	if _, err := fmt.Fscanln(c, &keepAlive); err != nil {
		log.Fatal(err)
	}
	c.SetIdleTimeout(keepAlive * time.Millisecond * 3 / 2)

	_, err = c.Read(make([]byte, 1))
	fmt.Println(errors.Is(err, os.ErrDeadlineExceeded))
	// Output: true
}

// A peer that does not answer the ping is closed one timeout later.
func ExampleOnIdle() {
	l, err := loop.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	server, client := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, client) }()

	c := l.IdleConn(server, 20*time.Millisecond, loop.OnIdle(func(c *loop.Conn) { _, _ = fmt.Fprintln(c, "PING") }))
	defer c.Close()
	for {
		_ = c.SetReadDeadline(time.Now().Add(5 * time.Millisecond))
		_, err := c.Read(make([]byte, 512))
		if errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, net.ErrClosed) {
			continue // our own deadline: the connection still works
		}
		if err != nil {
			fmt.Println(err)
			return
		}
	}
	// Output: loop: connection closed by its idle timeout
}

func ExampleLoop_IdleFunc() {
	l, err := loop.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	quiet := make(chan struct{})
	idle := l.IdleFunc(20*time.Millisecond, func() { close(quiet) })
	for range 1000 {
		idle.Touch() // on every message
	}
	<-quiet
	fmt.Println("no message for 20 ms")
	// Output: no message for 20 ms
}

func ExampleLoop_Sleep() {
	l, err := loop.New()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(l.Sleep(context.Background(), time.Millisecond))
	l.Close()
	fmt.Println(l.Sleep(context.Background(), time.Hour))
	// Output:
	// <nil>
	// loop: closed
}

func ExampleLoop_NewTicker() {
	l, err := loop.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	ping, giveUp := l.NewTicker(time.Millisecond), l.NewTimer(time.Minute)
	defer ping.Stop()
	defer giveUp.Stop()
	for range 3 {
		select {
		case <-ping.C:
			fmt.Println("ping")
			giveUp.Reset(time.Minute) // no need to drain its channel
		case <-giveUp.C:
			return
		case <-l.Done(): // the other two channels are never closed
			return
		}
	}
	// Output:
	// ping
	// ping
	// ping
}

func ExampleStats_expvar() {
	l, err := loop.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	expvar.Publish("timers", expvar.Func(func() any { return l.Stats() })) // served at /debug/vars
}

// pooledRequest is reused together with its timer.
type pooledRequest struct {
	timeout  loop.Timer
	timedOut chan struct{}
}

func (r *pooledRequest) OnTimer(*loop.Timer) { r.timedOut <- struct{}{} }

func Example_pooledTimers() {
	l, err := loop.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	requests := sync.Pool{New: func() any {
		r := &pooledRequest{timedOut: make(chan struct{}, 1)}
		r.timeout.Init(l, r, loop.Inline())
		return r
	}}

	await := func(reply <-chan string, limit time.Duration) string {
		r := requests.Get().(*pooledRequest)
		defer func() {
			// After a mere Stop, a callback that had started could time out r's next user.
			if _, err := r.timeout.StopWait(context.Background()); err == nil {
				if len(r.timedOut) > 0 {
					<-r.timedOut
				}
				requests.Put(r)
			}
		}()
		r.timeout.Reset(limit)
		select {
		case text := <-reply:
			return text
		case <-r.timedOut:
			return "timed out"
		}
	}

	reply := make(chan string, 1)
	fmt.Println(await(reply, time.Millisecond))
	reply <- "answered"
	fmt.Println(await(reply, time.Minute))
	// Output:
	// timed out
	// answered
}

// renewableLease ends unless it is refreshed in time.
type renewableLease struct {
	mu      sync.Mutex
	expires time.Time
	ended   bool
	timer   loop.Timer
}

func (s *renewableLease) refreshLocked(ttl time.Duration) {
	s.expires = time.Now().Add(ttl)
	s.timer.ResetAt(s.expires)
}

func (s *renewableLease) OnTimer(*loop.Timer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.expires) {
		return // refreshed while this call waited for the lock; the timer is armed again
	}
	s.ended = true
}

func Example_recheckAfterRefresh() {
	l, err := loop.New()
	if err != nil {
		log.Fatal(err)
	}
	lease := new(renewableLease)
	lease.timer.Init(l, lease)

	// Stage the race: the callback starts, and the refresh has the lock.
	lease.mu.Lock()
	lease.refreshLocked(0)
	for l.Stats().Running == 0 {
		time.Sleep(time.Millisecond)
	}
	lease.refreshLocked(time.Hour)
	lease.mu.Unlock()

	if err := l.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("ended:", lease.ended)
	// Output: ended: false
}

func Example_severalLoops() {
	loops := make([]*loop.Loop, max(runtime.GOMAXPROCS(0)/16, 2))
	for i := range loops {
		l, err := loop.New()
		if err != nil {
			log.Fatal(err)
		}
		defer l.Close()
		loops[i] = l
	}
	var turn atomic.Uint64
	nextLoop := func() *loop.Loop { return loops[turn.Add(1)%uint64(len(loops))] }

	for range 10 * len(loops) {
		accepted, _ := net.Pipe()
		c := nextLoop().IdleConn(accepted, time.Minute)
		defer c.Close()
	}
	fmt.Println(loops[0].Stats().Pending, loops[1].Stats().Pending)
	// Output: 10 10
}

// docs/testing.md points here for how to test a timeout in fake time.
func TestSilentPeerIsDroppedInFakeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, err := loop.New() // inside the bubble
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		server, client := net.Pipe()
		defer client.Close()
		c := l.IdleConn(server, time.Hour)

		start := time.Now()
		_, err = c.Read(make([]byte, 1)) // the hour passes at once
		took := time.Since(start)
		if !errors.Is(err, os.ErrDeadlineExceeded) || took < time.Hour || took > time.Hour+time.Hour/16 {
			t.Errorf("Read returned %v after %v", err, took)
		}
	})
}
