package loop

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// pingOnIdle returns a handler that writes a byte, and counts its calls.
func pingOnIdle(calls *atomic.Int32) ConnOption {
	return OnIdle(func(c *Conn) {
		calls.Add(1)
		_, _ = c.Write([]byte("?"))
	})
}

func drainConn(c net.Conn) { _, _ = io.Copy(io.Discard, c) }

func TestOnIdleGivesOneMoreTimeout(t *testing.T) {
	for name, handler := range map[string]func(*Conn){
		"does nothing":     func(*Conn) {},
		"pings":            func(c *Conn) { _, _ = c.Write([]byte("?")) },
		"panics":           func(*Conn) { panic("in the handler") },
		"blocks":           func(c *Conn) { _, _ = c.Read(make([]byte, 1)) },
		"sets the timeout": func(c *Conn) { c.SetIdleTimeout(connTimeout) },
		"keeps pinging": func(c *Conn) {
			for err := error(nil); err == nil; time.Sleep(time.Second) {
				_, err = c.WriteBuffers(&net.Buffers{[]byte("?")})
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				l := open(new(logBook).option())
				start := time.Now()
				called := make(chan time.Time, 9)
				c, peer := idlePipe(t, l, connTimeout, OnIdle(func(c *Conn) { called <- time.Now(); handler(c) }))
				go drainConn(peer)
				at := <-called
				wantIdleBounds(t, at.Sub(start), connTimeout)
				wantReadExpires(t, c, connTimeout)
				if closes := l.Stats().IdleCloses; len(called) != 0 || closes != 1 {
					t.Errorf("%d more calls and %d idle closes, want 0 and 1", len(called), closes)
				}
			})
		})
	}
}

func TestAnAnsweredPingKeepsTheConnection(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		const answers = 5
		var calls atomic.Int32
		c, peer := idlePipe(t, open(), connTimeout, pingOnIdle(&calls))
		go func() {
			for range answers {
				_, _ = peer.Read(make([]byte, 1))
				time.Sleep(connTimeout - 1)
				_, _ = peer.Write([]byte("!"))
			}
			drainConn(peer)
		}()
		n, err := io.Copy(io.Discard, c)
		wantIdleError(t, "Read", err)
		if n != answers || calls.Load() != answers+1 {
			t.Errorf("%d answers to %d pings, want %d to %d", n, calls.Load(), answers, answers+1)
		}
	})
}

func TestWhatFollowsTheHandlerStartsAnew(t *testing.T) {
	for name, act := range map[string]func(*Conn){
		"a write":       func(c *Conn) { _, _ = c.Write([]byte("news")) },
		"a new timeout": func(c *Conn) { c.SetIdleTimeout(connTimeout) },
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				var calls atomic.Int32
				c, peer := idlePipe(t, open(), connTimeout, pingOnIdle(&calls))
				go drainConn(peer)
				pass(connTimeout * 3 / 2)
				act(c)
				wantReadExpires(t, c, 2*connTimeout)
				if calls.Load() != 2 {
					t.Errorf("%d calls, want 2", calls.Load())
				}
			})
		})
	}
}

func TestAWriteThatOutlastsTheHandlerIsProgress(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		const pieces = 10
		var calls atomic.Int32
		called := make(chan struct{})
		c, peer := idlePipe(t, open(), connTimeout, OnIdle(func(*Conn) {
			if calls.Add(1) == 1 {
				close(called)
			}
			time.Sleep(connTimeout / 4)
		}))
		<-called
		go func() {
			for err := error(nil); err == nil; {
				time.Sleep(connTimeout / 2)
				_, err = io.CopyN(io.Discard, peer, smallPiece)
			}
		}()
		if n, err := c.Write(make([]byte, pieces*smallPiece)); err != nil || calls.Load() != 1 {
			t.Errorf("Write = %d, %v, with %d calls of the handler", n, err, calls.Load())
		}
		wantReadExpires(t, c, 2*connTimeout)
		pass(connTimeout)
	})
}

func TestAHandlerThatGetsNoWorker(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open(WithWorkers(1), new(logBook).option())
		release := make(chan struct{})
		l.AfterFunc(0, func() { <-release })
		var calls atomic.Int32
		dead, _ := idlePipe(t, l, connTimeout, pingOnIdle(&calls))
		revived, peer := idlePipe(t, l, connTimeout*3/2, pingOnIdle(&calls))
		wantReadExpires(t, dead, 2*connTimeout)
		wantPipeWorks(t, revived, peer)
		close(release)
		pass(time.Second)
		if calls.Load() != 0 {
			t.Errorf("%d calls for connections that are no longer idle", calls.Load())
		}
		wantReadExpires(t, revived, 3*connTimeout-time.Second)
		if calls.Load() != 1 {
			t.Errorf("%d calls for the next silence, want 1", calls.Load())
		}
	})
}

func TestOnlyTheTimeoutsClosesAreCounted(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		idlePipe(t, l, connTimeout)
		idlePipe(t, l, connTimeout, OnIdle(func(c *Conn) { c.Close() }))
		closed, _ := idlePipe(t, l, connTimeout)
		closed.Close()
		pass(time.Hour)
		if l.Stats().IdleCloses != 1 {
			t.Errorf("IdleCloses = %d, want 1", l.Stats().IdleCloses)
		}
	})
}
