package idleconn_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"runtime"
	"syscall"
	"testing"
	"time"
	"weak"

	"golang.org/x/sys/unix"

	"github.com/tickloop/tickloop/loop"
)

// listenerFunc is a listener whose connections come from a function.
type listenerFunc func() net.Conn

func (f listenerFunc) Accept() (net.Conn, error) { return f(), nil }
func (listenerFunc) Close() error                { return nil }
func (listenerFunc) Addr() net.Addr              { return nil }

// accept passes c through an idle listener that has the option Unwrapped.
func accept(l *loop.Loop, c net.Conn, timeout time.Duration, opts ...loop.ConnOption) net.Conn {
	ln := listenerFunc(func() net.Conn { return c })
	return must(l.IdleListener(ln, timeout, append(opts, loop.Unwrapped())...).Accept())
}

func unwrappedPair(t *testing.T, l *loop.Loop, timeout time.Duration, opts ...loop.ConnOption) (c, peer *net.TCPConn) {
	inner, dialed := socketPair(t, "tcp")
	return accept(l, inner, timeout, opts...).(*net.TCPConn), dialed.(*net.TCPConn)
}

func control(c syscall.Conn, f func(fd int)) error {
	return must(c.SyscallConn()).Control(func(fd uintptr) { f(int(fd)) })
}

// untilClosed waits for the timeout to close c, without using it.
func untilClosed(c *net.TCPConn) func() error {
	return func() (err error) {
		for start := time.Now(); err == nil && time.Since(start) < patience; time.Sleep(5 * time.Millisecond) {
			err = control(c, func(int) {})
		}
		return err
	}
}

func wantClosedError(t *testing.T, call string, err error) {
	t.Helper()
	if !errors.Is(err, net.ErrClosed) {
		t.Errorf("%s: %v, want net.ErrClosed", call, err)
	}
}

func send(c net.Conn) func() error {
	return func() error { _, err := c.Write([]byte("x")); return err }
}

func untilReadFails(c net.Conn) func() error {
	return func() error { _, err := io.Copy(io.Discard, c); return err }
}

// repeat calls step until it fails.
func repeat(step func() error) {
	for step() == nil {
		time.Sleep(20 * time.Millisecond)
	}
}

// die makes a peer drop every packet, as a host that has lost power does.
func die(t *testing.T, peer *net.TCPConn) {
	_ = control(peer, func(fd int) {
		dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
		if err := unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll); err != nil {
			t.Skip("no socket filter:", err)
		}
	})
}

func TestWhichConnectionsStayUnwrapped(t *testing.T) {
	needKernelCounts(t)
	l := newLoop(t)
	tcp := func() net.Conn { c, _ := socketPair(t, "tcp"); return c }
	unixConn, _ := socketPair(t, "unix")
	pipe, _ := net.Pipe()
	for name, test := range map[string]struct {
		c         net.Conn
		option    loop.ConnOption
		unwrapped bool
	}{
		"TCP":             {c: tcp(), unwrapped: true},
		"TLS":             {c: tls.Server(tcp(), nil), unwrapped: true},
		"ReadsOnly":       {tcp(), loop.ReadsOnly(), true},
		"WholeWrites":     {tcp(), loop.WholeWrites(), true},
		"SplitWrites":     {tcp(), loop.SplitWrites(), false},
		"OnIdle":          {tcp(), loop.OnIdle(func(*loop.Conn) {}), false},
		"a hidden socket": {c: embedded{tcp()}},
		"a Unix socket":   {c: unixConn},
		"a pipe":          {c: pipe},
	} {
		got := accept(l, test.c, time.Hour, test.option)
		if _, wrapped := got.(*loop.Conn); wrapped == test.unwrapped || (got == test.c) != test.unwrapped {
			t.Errorf("%s: Accept returned a %T", name, got)
		}
	}
	before := l.Stats().Pending
	if c := tcp(); accept(l, c, 0) != c || l.Stats().Pending != before {
		t.Error("a connection with no timeout was wrapped or watched")
	}
}

func TestAMultipathConnectionIsWrapped(t *testing.T) {
	var config net.ListenConfig
	var dialer net.Dialer
	config.SetMultipathTCP(true)
	dialer.SetMultipathTCP(true)
	ln := newLoop(t).IdleListener(must(config.Listen(t.Context(), "tcp", "127.0.0.1:0")), time.Hour, loop.Unwrapped())
	defer ln.Close()
	peer := must(dialer.Dial("tcp", ln.Addr().String())).(*net.TCPConn)
	defer peer.Close()
	c := must(ln.Accept())
	defer c.Close()
	if multipath, _ := peer.MultipathTCP(); !multipath {
		t.Skip("this kernel has no Multipath TCP")
	}
	if _, wrapped := c.(*loop.Conn); !wrapped {
		t.Errorf("Accept returned a %T", c)
	}
}

func TestAnUnwrappedConnectionStaysOpenWhileItMakesProgress(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds of real time")
	}
	needKernelCounts(t)
	type roles func(c, peer *net.TCPConn) (call, step func() error)
	active := func(roles roles, opts ...loop.ConnOption) func(*testing.T, *loop.Loop) {
		return func(t *testing.T, l *loop.Loop) {
			call, step := roles(unwrappedPair(t, l, socketTimeout, opts...))
			wantClosedError(t, "once the peer has stopped", callWhileActive(t, call, step))
		}
	}
	requests := func(c, peer *net.TCPConn) (call, step func() error) { return untilReadFails(c), send(peer) }
	togetherOnEachBackend(t, map[string]func(*testing.T, *loop.Loop){
		"requests":                active(requests),
		"requests with ReadsOnly": active(requests, loop.ReadsOnly()),
		"unread input":            active(func(c, peer *net.TCPConn) (call, step func() error) { return untilClosed(c), send(peer) }),
		"the server's own writes": active(func(c, _ *net.TCPConn) (call, step func() error) { return untilReadFails(c), send(c) }),
		"a slow reader":           active(func(c, peer *net.TCPConn) (call, step func() error) { return writeLarge(c), sip(peer) }),
		"a server that reads old input slowly": active(func(c, peer *net.TCPConn) (call, step func() error) {
			must(peer.Write(large[:1000]))
			return untilClosed(c), func() error { _, err := c.Read(make([]byte, 1)); return err }
		}),
		"a slow reader over TLS": func(t *testing.T, l *loop.Loop) {
			c, peer := tlsPair(t)
			wantClosedError(t, "Write", callWhileActive(t, writeLarge(accept(l, c, socketTimeout)), sip(peer)))
		},
	})
}

func TestAnUnwrappedConnectionWithoutProgressIsClosed(t *testing.T) {
	needKernelCounts(t)
	type setUp func(t *testing.T, c, peer *net.TCPConn) (call func() error)
	idle := func(timeout time.Duration, setUp setUp, opts ...loop.ConnOption) func(*testing.T, *loop.Loop) {
		return func(t *testing.T, l *loop.Loop) {
			start := time.Now()
			c, peer := unwrappedPair(t, l, timeout, opts...)
			wantClosedError(t, "the call", setUp(t, c, peer)())
			if took := time.Since(start); took < timeout {
				t.Errorf("closed after %v", took)
			}
			wantDroppedInTime(t, start.Add(timeout-socketTimeout))
		}
	}
	tests := map[string]func(*testing.T, *loop.Loop){
		"silence": idle(socketTimeout, func(_ *testing.T, c, _ *net.TCPConn) func() error { return untilReadFails(c) }),
		"input that stays unread": idle(socketTimeout, func(_ *testing.T, c, peer *net.TCPConn) func() error {
			must(peer.Write([]byte("x")))
			return untilClosed(c)
		}),
		"a reader that has stopped": idle(socketTimeout, func(_ *testing.T, c, _ *net.TCPConn) func() error { return writeLarge(c) }),
		"retransmissions to a dead peer": idle(socketTimeout, func(t *testing.T, c, peer *net.TCPConn) func() error {
			die(t, peer)
			must(c.Write([]byte("x")))
			return untilReadFails(c)
		}),
		"the server's pings with ReadsOnly": idle(socketTimeout, func(_ *testing.T, c, _ *net.TCPConn) func() error {
			go repeat(send(c))
			return untilReadFails(c)
		}, loop.ReadsOnly()),
	}
	if !testing.Short() {
		tests["keep-alive probes"] = idle(1500*time.Millisecond, func(t *testing.T, c, peer *net.TCPConn) func() error {
			config := net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second}
			if err := errors.Join(send(c)(), send(peer)(), c.SetKeepAliveConfig(config), peer.SetKeepAliveConfig(config)); err != nil {
				t.Fatal(err)
			}
			return untilReadFails(c)
		})
	}
	togetherOnEachBackend(t, tests)
}

func TestAnUnwrappedTimeoutCountsFromTheLastByte(t *testing.T) {
	needKernelCounts(t)
	togetherOnEachBackend(t, map[string]func(*testing.T, *loop.Loop){"": func(t *testing.T, l *loop.Loop) {
		const timeout = 200 * time.Millisecond
		c, peer := unwrappedPair(t, l, timeout)
		time.Sleep(timeout / 4)
		last := time.Now()
		_ = send(peer)()
		n, err := io.Copy(io.Discard, c)
		wantClosedError(t, "Read", err)
		if took := time.Since(last); n == 1 && took < timeout {
			t.Errorf("closed %v after the last byte", took)
		}
		if _, err := peer.Read(make([]byte, 1)); n == 1 && !errors.Is(err, io.EOF) {
			t.Errorf("the peer's Read: %v, want EOF", err)
		}
		if stats := l.Stats(); stats.IdleCloses != 1 || stats.Pending != 0 {
			t.Errorf("Stats = %+v", stats)
		}
	}})
}

func TestAReusedDescriptorIsLeftAlone(t *testing.T) {
	needKernelCounts(t)
	const timeout = 200 * time.Millisecond
	for _, backend := range backends {
		l := newLoop(t, loop.WithBackend(backend))
		quiet, _ := socketPair(t, "tcp")
		file := must(quiet.(*net.TCPConn).File())
		defer file.Close()
		c, _ := socketPair(t, "tcp")
		var number int
		_ = control(c.(syscall.Conn), func(fd int) { number = fd })
		accept(l, c, timeout).Close()

		// Put a socket that is just as quiet under the same number.
		var reused int
		_ = control(file, func(fd int) { reused = must(unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, number)) })
		defer unix.Close(reused)
		if reused != number {
			t.Skip("another goroutine took the descriptor")
		}
		for start := time.Now(); l.Stats().Fired == 0 && time.Since(start) < patience; {
			time.Sleep(timeout / 4)
		}
		time.Sleep(timeout / 4)
		if _, err := unix.Write(reused, []byte("x")); err != nil {
			t.Errorf("%v: the new socket: %v", backend, err)
		}
		if stats := l.Stats(); stats.IdleCloses != 0 || stats.Pending != 0 {
			t.Errorf("%v: Stats = %+v", backend, stats)
		}
	}
}

func TestAClosedLoopClosesNoUnwrappedConnection(t *testing.T) {
	needKernelCounts(t)
	togetherOnEachBackend(t, map[string]func(*testing.T, *loop.Loop){"": func(t *testing.T, l *loop.Loop) {
		before, _ := unwrappedPair(t, l, socketTimeout)
		l.Close()
		after, _ := unwrappedPair(t, l, socketTimeout)
		time.Sleep(socketTimeout * 5 / 4)
		if err := errors.Join(send(before)(), send(after)()); err != nil {
			t.Error(err)
		}
	}})
}

func countReachable(conns []weak.Pointer[net.TCPConn]) (n int) {
	runtime.GC()
	for _, c := range conns {
		if c.Value() != nil {
			n++
		}
	}
	return n
}

// The connections are duplicates of one socket, which come and go faster than real ones can.
func TestMemoryFollowsTheOpenUnwrappedConnections(t *testing.T) {
	needKernelCounts(t)
	const open = 200
	total := 5000
	if testing.Short() {
		total = 2000
	}
	socket, _ := socketPair(t, "tcp")
	file := must(socket.(*net.TCPConn).File())
	defer file.Close()
	for _, backend := range backends {
		t.Run(backend.String(), func(t *testing.T) {
			l := newLoop(t, loop.WithBackend(backend))
			ln := l.IdleListener(listenerFunc(func() net.Conn { return must(net.FileConn(file)) }), time.Hour, loop.Unwrapped())
			var conns [open]*net.TCPConn
			var closed []weak.Pointer[net.TCPConn]
			start := time.Now()
			for i := range total {
				if old := conns[i%open]; old != nil {
					old.Close()
					closed = append(closed, weak.Make(old))
				}
				conns[i%open] = must(ln.Accept()).(*net.TCPConn)
			}
			t.Logf("%.0f connections a second", float64(total)/time.Since(start).Seconds())
			if pending := l.Stats().Pending; pending < open || pending > 2*open {
				t.Errorf("%d timeouts are pending for %d open connections", pending, open)
			}
			if kept := countReachable(closed); kept > open {
				t.Errorf("%d closed connections are kept for %d open ones", kept, open)
			}
			for _, c := range conns {
				c.Close()
			}
		})
	}
}

func TestClosedUnwrappedConnectionsAreForgottenAfterAPeak(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds of real time")
	}
	needKernelCounts(t)
	socket, _ := socketPair(t, "tcp")
	file := must(socket.(*net.TCPConn).File())
	t.Cleanup(func() { file.Close() })
	togetherOnEachBackend(t, map[string]func(*testing.T, *loop.Loop){"": func(t *testing.T, l *loop.Loop) {
		const peak, staying = 300, 10
		var conns []net.Conn
		for range peak {
			c := accept(l, must(net.FileConn(file)), time.Hour)
			defer c.Close()
			conns = append(conns, c)
		}
		time.Sleep(1100 * time.Millisecond) // the first sweep finds nothing
		for _, c := range conns[staying:] {
			c.Close()
		}
		for start := time.Now(); l.Stats().Pending > 2*staying && time.Since(start) < patience; {
			time.Sleep(50 * time.Millisecond)
		}
		if pending := l.Stats().Pending; pending < staying || pending > 2*staying {
			t.Errorf("%d timeouts are pending for %d open connections", pending, staying)
		}
	}})
}
