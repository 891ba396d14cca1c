package idleconn_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/internal/socket"
)

func TestAMovingSendQueueIsProgress(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds of real time")
	}
	needKernelCounts(t)
	tests := map[string]func(*testing.T, *loop.Loop){}
	for _, network := range []string{"tcp", "unix"} {
		add := func(name string, wrap func(net.Conn) net.Conn, call func(*testing.T, *loop.Conn) error) {
			tests[network+" "+name] = func(t *testing.T, l *loop.Loop) {
				inner, peer := socketPair(t, network)
				c := l.IdleConn(wrap(inner), socketTimeout)
				wantOpenWhileActive(t, func() error { return call(t, c) }, sip(peer))
			}
		}
		for name, wrap := range wrappers {
			add(name, wrap, func(_ *testing.T, c *loop.Conn) error { return writeLarge(c)() })
		}
		add("wrapped twice", func(c net.Conn) net.Conn { return embedded{&embedded{c}} }, func(_ *testing.T, c *loop.Conn) (err error) {
			for err == nil {
				_, err = c.Write(large[:4096])
			}
			return err
		})
		add("file", wrappers["bare"], func(t *testing.T, c *loop.Conn) error { _, err := c.ReadFrom(largeFile(t)); return err })
		add("buffers", wrappers["bare"], func(_ *testing.T, c *loop.Conn) error {
			_, err := c.WriteBuffers(&net.Buffers{large[:9], large[:9], large})
			return err
		})
	}
	for _, name := range []string{"bare", "embedded"} {
		tests["TLS "+name] = func(t *testing.T, l *loop.Loop) {
			inner, peer := tlsPair(t)
			wantOpenWhileActive(t, writeLarge(l.IdleConn(wrappers[name](inner), socketTimeout)), sip(peer))
		}
	}
	together(t, tests)
}

func TestBytesThatArriveAreProgressUnread(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds of real time")
	}
	needKernelCounts(t)
	tests := map[string]func(*testing.T, *loop.Loop){}
	add := func(name, network string, wrap func(net.Conn) net.Conn, opts ...loop.ConnOption) {
		tests[network+" "+name] = func(t *testing.T, l *loop.Loop) {
			inner, peer := socketPair(t, network)
			c := l.IdleConn(wrap(inner), socketTimeout, opts...)
			wantOpenWhileActive(t, untilExpiry(c), func() (err error) {
				if udp, ok := peer.(*net.UDPConn); ok {
					_, err = udp.WriteTo([]byte("x"), inner.LocalAddr())
				} else {
					_, err = peer.Write([]byte("x"))
				}
				return err
			})
		}
	}
	for name, wrap := range wrappers {
		add(name, "tcp", wrap)
		add(name, "unix", wrap)
	}
	add("bare", "udp", wrappers["bare"])
	add("bare", "unixpacket", wrappers["bare"])
	add("ReadsOnly", "tcp", wrappers["bare"], loop.ReadsOnly())
	tests["a late first Read"] = func(t *testing.T, l *loop.Loop) {
		inner, peer := socketPair(t, "tcp")
		c := l.IdleConn(inner, socketTimeout)
		sent := make(chan activity, 1)
		go func() { sent <- steadily(func() error { _, err := peer.Write([]byte("x")); return err }) }()
		time.Sleep(socketTimeout * 3 / 2)
		if n, err := c.Read(make([]byte, 1)); n != 1 || err != nil {
			(<-sent).takenForIdle(t, err)
		}
	}
	together(t, tests)
}

// sharedStream is a stream of a multiplexer that holds the shared socket itself.
type sharedStream struct {
	net.Conn
	shared net.Conn
}

func TestWhatIsNoProgress(t *testing.T) {
	needKernelCounts(t)
	wantDropped := func(t *testing.T, call func() error) {
		start := time.Now()
		wantIdleError(t, "the call", call())
		wantDroppedInTime(t, start)
	}
	shared := func(call func(*loop.Conn) func() error) func(*testing.T, *loop.Loop) {
		return func(t *testing.T, l *loop.Loop) {
			inner, peer := socketPair(t, "tcp")
			go func() { _, _ = io.Copy(peer, peer) }()
			go discard(inner)
			go func() {
				for err := error(nil); err == nil; time.Sleep(5 * time.Millisecond) {
					_, err = inner.Write(large[:1000])
				}
			}()
			stream, _ := net.Pipe()
			wantDropped(t, call(l.IdleConn(sharedStream{stream, inner}, socketTimeout)))
		}
	}
	tests := map[string]func(*testing.T, *loop.Loop){
		"a neighbour's traffic": shared(untilExpiry),
		"a neighbour's traffic beside a blocked Write": shared(func(c *loop.Conn) func() error {
			return func() error { _, err := c.Write(large[:1000]); return err }
		}),
		"a moving send queue with ReadsOnly": func(t *testing.T, l *loop.Loop) {
			inner, peer := socketPair(t, "tcp")
			go func() {
				for sip(peer)() == nil {
					time.Sleep(20 * time.Millisecond)
				}
			}()
			wantDropped(t, writeLarge(l.IdleConn(inner, socketTimeout, loop.ReadsOnly())))
		},
		"probes of the raw connection": func(t *testing.T, l *loop.Loop) {
			inner, _ := socketPair(t, "tcp")
			raw := must(l.IdleConn(inner, socketTimeout).SyscallConn())
			wantDropped(t, func() (err error) {
				for ; err == nil; time.Sleep(20 * time.Millisecond) {
					err = raw.Read(func(fd uintptr) bool {
						if _, err := unix.Read(int(fd), make([]byte, 1)); !errors.Is(err, syscall.EAGAIN) {
							t.Errorf("the probe found %v", err)
						}
						return true
					})
				}
				return err
			})
		},
	}
	for _, network := range []string{"tcp", "unix"} {
		tests[network+" bytes that still wait"] = func(t *testing.T, l *loop.Loop) {
			inner, peer := socketPair(t, network)
			must(peer.Write([]byte("x")))
			wantDropped(t, untilExpiry(l.IdleConn(inner, socketTimeout)))
		}
		tests[network+" pings through the connection inside"] = func(t *testing.T, l *loop.Loop) {
			inner, _ := socketPair(t, network)
			var calls atomic.Int32
			wantDropped(t, untilExpiry(l.IdleConn(inner, socketTimeout, loop.OnIdle(func(*loop.Conn) {
				calls.Add(1)
				time.Sleep(socketTimeout / 4)
				_, _ = inner.Write([]byte("?"))
			}))))
			if calls.Load() > 1 {
				t.Errorf("%d calls of the handler", calls.Load())
			}
		}
		tests[network+" the handler's pings"] = func(t *testing.T, l *loop.Loop) {
			inner, peer := socketPair(t, network)
			go discard(peer)
			var calls atomic.Int32
			start := time.Now()
			wantDropped(t, untilExpiry(l.IdleConn(inner, socketTimeout, loop.OnIdle(func(c *loop.Conn) {
				calls.Add(1)
				for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
					_, err = c.Write([]byte("?"))
				}
			}))))
			if n := calls.Load(); n > 1 || n == 0 && stalledSince(start) < socketTimeout/2 {
				t.Errorf("%d calls of the handler", n)
			}
		}
	}
	together(t, tests)
}

func TestADownloadThatResumesAfterTheHandlerGoesOn(t *testing.T) {
	needKernelCounts(t)
	resume := func(handler func(*loop.Conn)) func(*testing.T, *loop.Loop) {
		return func(t *testing.T, l *loop.Loop) {
			inner, peer := socketPair(t, "tcp")
			called := make(chan struct{}, 9)
			c := l.IdleConn(inner, socketTimeout, loop.OnIdle(func(c *loop.Conn) { called <- struct{}{}; handler(c) }))
			ended := make(chan error, 1)
			go func() { ended <- writeLarge(c)() }()
			start := time.Now()
			select {
			case <-called:
			case err := <-ended:
				activity{start: start}.takenForIdle(t, errors.New("no call of the handler"), err)
			}
			// This takes more than was queued by then.
			reader := steadily(func() error { _, err := io.CopyN(io.Discard, peer, 256<<10); return err })
			if reader.err != nil || len(ended) > 0 || len(called) > 0 {
				reader.takenForIdle(t, fmt.Errorf("%d more calls of the handler", len(called)))
			}
			c.Close()
		}
	}
	together(t, map[string]func(*testing.T, *loop.Loop){
		"that returns":        resume(func(*loop.Conn) {}),
		"that waits its turn": resume(func(c *loop.Conn) { _, _ = c.Write([]byte("?")) }),
	})
}

func TestAnEmptySendQueueAddsNoTimeout(t *testing.T) {
	l := newLoop(t)
	inner, peer := socketPair(t, "tcp")
	c := l.IdleConn(inner, 0)
	must(io.WriteString(peer, "greeting"))
	must(io.CopyN(c, c, 8))
	for socket.Find(c).Queues().Unacked > 0 {
		time.Sleep(time.Millisecond)
	}
	time.Sleep(20 * time.Millisecond) // two of the kernel's ticks
	watchForStalls(t)
	start := time.Now()
	c.SetIdleTimeout(50 * time.Millisecond)
	_, err := c.Read(make([]byte, 1))
	wantIdleError(t, "Read", err)
	if fired := l.Stats().Fired; fired != 1 && stalledSince(start) == 0 {
		t.Errorf("it took %d timeouts, want 1", fired)
	}
}

func TestMessagesStayWhole(t *testing.T) {
	tests := map[string]func(*testing.T, *loop.Loop){
		"framed over TCP": func(t *testing.T, l *loop.Loop) {
			needKernelCounts(t)
			c, _ := socketPair(t, "tcp")
			inner := &recorder{Conn: c}
			must(l.IdleConn(inner, time.Hour).Write(large))
			if len(inner.sizes) != 1 {
				t.Errorf("%d writes", len(inner.sizes))
			}
		},
	}
	for network, size := range map[string]int{"udp": 60000, "unixpacket": 100000} {
		for name, wrap := range wrappers {
			tests[network+" "+name] = func(t *testing.T, l *loop.Loop) {
				inner, peer := socketPair(t, network)
				c := l.IdleConn(wrap(inner), time.Hour)
				must(c.Write(large[:size]))
				if name == "bare" {
					must(c.WriteBuffers(&net.Buffers{large[:size/2], large[:size/2]}))
				} else {
					must(c.Write(large[:size]))
				}
				for range 2 {
					if n := must(peer.Read(make([]byte, 2*size))); n != size {
						t.Errorf("received %d bytes, want %d", n, size)
					}
				}
			}
		}
	}
	tests["copied from"] = func(t *testing.T, l *loop.Loop) {
		inner, peer := socketPair(t, "unixpacket")
		must(peer.Write(large[:60000]))
		peer.Close()
		sink := new(recorder)
		must(io.Copy(sink, l.IdleConn(inner, time.Hour)))
		if len(sink.sizes) != 1 || sink.sizes[0] != 60000 {
			t.Errorf("copied in writes of %v", sink.sizes)
		}
	}
	together(t, tests)
}

func TestTCPSettingsReachTheSocket(t *testing.T) {
	tests := map[string]func(*testing.T, *loop.Loop){}
	for name, wrap := range wrappers {
		tests[name] = func(t *testing.T, l *loop.Loop) {
			inner, _ := socketPair(t, "tcp")
			c := l.IdleConn(wrap(inner), time.Hour)
			want := func(err error, level, option, want int) {
				t.Helper()
				_ = must(inner.(syscall.Conn).SyscallConn()).Control(func(fd uintptr) {
					if got := must(unix.GetsockoptInt(int(fd), level, option)); got != want || err != nil {
						t.Errorf("the option is %d, want %d: %v", got, want, err)
					}
				})
			}
			want(c.SetKeepAlive(false), unix.SOL_SOCKET, unix.SO_KEEPALIVE, 0)
			want(c.SetKeepAlivePeriod(77*time.Second), unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 77)
			want(c.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Count: 3}), unix.IPPROTO_TCP, unix.TCP_KEEPCNT, 3)
			want(c.SetNoDelay(false), unix.IPPROTO_TCP, unix.TCP_NODELAY, 0)
			if _, err := c.SyscallConn(); errors.Is(err, errors.ErrUnsupported) != (name != "bare") {
				t.Errorf("SyscallConn: %v; want it only for a bare socket", err)
			}
		}
	}
	together(t, tests)
}
