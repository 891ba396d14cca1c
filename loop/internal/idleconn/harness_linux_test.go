package idleconn_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/internal/socket"
)

const (
	// patience only has to tell "slow" from "never".
	patience = 20 * time.Second
	// socketTimeout covers many steps of an active peer. See stalledSince for a machine that stalls.
	socketTimeout = 600 * time.Millisecond
	// dropBound is the documented two timeouts and their sixteenths, and an allowance for the load.
	dropBound = socketTimeout*17/8 + time.Second
)

// together runs tests that mostly sleep at the same time, however few the processors. What the
// kernel shows does not depend on the backend, so they share one loop.
func together(t *testing.T, tests map[string]func(*testing.T, *loop.Loop)) {
	t.Parallel()
	watchForStalls(t)
	runAll(t, "", newLoop(t), tests)
}

var backends = []loop.Backend{loop.Epoll, loop.Wheel}

// togetherOnEachBackend is together, with a loop for each backend.
func togetherOnEachBackend(t *testing.T, tests map[string]func(*testing.T, *loop.Loop)) {
	t.Parallel()
	watchForStalls(t)
	var running sync.WaitGroup
	defer running.Wait()
	for _, backend := range backends {
		l := newLoop(t, loop.WithBackend(backend))
		running.Go(func() { runAll(t, backend.String()+" ", l, tests) })
	}
}

func runAll(t *testing.T, prefix string, l *loop.Loop, tests map[string]func(*testing.T, *loop.Loop)) {
	var running sync.WaitGroup
	defer running.Wait()
	for name, test := range tests {
		running.Go(func() { t.Run(prefix+name, func(t *testing.T) { test(t, l) }) })
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// socketPair returns two connected sockets, which last for patience.
func socketPair(t *testing.T, network string) (c, peer net.Conn) {
	switch network {
	case "tcp":
		ln := must(net.Listen("tcp", "127.0.0.1:0"))
		defer ln.Close()
		peer = must(net.Dial("tcp", ln.Addr().String()))
		c = must(ln.Accept())
	case "udp":
		listener := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		c, peer = must(net.Dial("udp", listener.LocalAddr().String())), listener
	default:
		kind := map[string]int{"unix": unix.SOCK_STREAM, "unixpacket": unix.SOCK_SEQPACKET}[network]
		fds := must(unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0))
		adopt := func(fd int) net.Conn {
			file := os.NewFile(uintptr(fd), network)
			defer file.Close()
			return must(net.FileConn(file))
		}
		c, peer = adopt(fds[0]), adopt(fds[1])
	}
	for _, end := range []net.Conn{c, peer} {
		_ = end.SetDeadline(time.Now().Add(patience))
		t.Cleanup(func() { end.Close() })
	}
	return c, peer
}

func needKernelCounts(t *testing.T) {
	if c, _ := socketPair(t, "tcp"); !socket.Find(c).Queues().Counted {
		t.Skip("this kernel or emulator does not fill in TCP_INFO")
	}
}

// embedded hides a socket as netutil.LimitListener does.
type embedded struct{ net.Conn }

// private hides it better, and has addresses that lead nowhere.
type private struct {
	addresses
	conn net.Conn
}

type addresses struct{}

func (addresses) LocalAddr() net.Addr                { panic("asked for an address") }
func (addresses) RemoteAddr() net.Addr               { panic("asked for an address") }
func (c private) Read(p []byte) (int, error)         { return c.conn.Read(p) }
func (c private) Write(p []byte) (int, error)        { return c.conn.Write(p) }
func (c private) Close() error                       { return c.conn.Close() }
func (c private) SetDeadline(t time.Time) error      { return c.conn.SetDeadline(t) }
func (c private) SetReadDeadline(t time.Time) error  { return c.conn.SetReadDeadline(t) }
func (c private) SetWriteDeadline(t time.Time) error { return c.conn.SetWriteDeadline(t) }

var wrappers = map[string]func(net.Conn) net.Conn{
	"bare":     func(c net.Conn) net.Conn { return c },
	"embedded": func(c net.Conn) net.Conn { return embedded{c} },
	"private":  func(c net.Conn) net.Conn { return private{conn: c} },
}

// activity is what a peer that meant to be steady really did.
type activity struct {
	start, last time.Time
	longestGap  time.Duration // between the starts of two steps
	err         error
}

// steadily calls step for three timeouts.
func steadily(step func() error) activity {
	a := activity{start: time.Now()}
	for a.last = a.start; a.last.Sub(a.start) < 3*socketTimeout && a.err == nil; time.Sleep(20 * time.Millisecond) {
		a.longestGap = max(a.longestGap, time.Since(a.last))
		a.last, a.err = time.Now(), step()
	}
	return a
}

// takenForIdle fails the test, unless the peer was held up for so long that it was idle indeed.
func (a activity) takenForIdle(t *testing.T, errs ...error) {
	t.Helper()
	if held := max(a.longestGap, stalledSince(a.start)); held > socketTimeout/2 {
		t.Skipf("the machine held the peer up for %v", held)
	}
	t.Fatalf("an active peer was taken for idle: %v", errors.Join(append(errs, a.err)...))
}

// wantDroppedInTime allows for a stall twice: it delays the check, and is then given back.
func wantDroppedInTime(t *testing.T, silentSince time.Time) {
	t.Helper()
	if took, stalled := time.Since(silentSince), stalledSince(silentSince); took-2*stalled > dropBound {
		t.Errorf("dropped after %v, of which the process was stalled for %v", took, stalled)
	}
}

// sip reads too slowly for Linux to wake a blocked writer within the timeout, which it does only
// once much of the send buffer is free.
func sip(peer net.Conn) func() error {
	size := int64(16 << 10)
	if _, ok := peer.(*net.UnixConn); ok {
		size = 4 << 10
	}
	return func() error { _, err := io.CopyN(io.Discard, peer, size); return err }
}

// wantOpenWhileActive checks that call goes on while the peer takes steps, and then expires.
func wantOpenWhileActive(t *testing.T, call, step func() error) {
	t.Helper()
	wantIdleError(t, "once the peer has stopped", callWhileActive(t, call, step))
}

// callWhileActive is wantOpenWhileActive, but returns the error that ends the call.
func callWhileActive(t *testing.T, call, step func() error) error {
	t.Helper()
	ended := make(chan error, 1)
	go func() { ended <- call() }()
	peer := steadily(step)
	if peer.err != nil || len(ended) > 0 {
		peer.takenForIdle(t, receive(t, "the call", ended))
	}
	err := receive(t, "the expiry", ended)
	wantDroppedInTime(t, peer.last)
	return err
}

// large is more than socket buffers hold.
var large = make([]byte, 48<<20)

func writeLarge(c net.Conn) func() error {
	return func() error { _, err := c.Write(large); return err }
}

func largeFile(t *testing.T) *os.File {
	file := must(os.Create(filepath.Join(t.TempDir(), "large")))
	t.Cleanup(func() { file.Close() })
	if err := file.Truncate(int64(len(large))); err != nil {
		t.Fatal(err)
	}
	return file
}

// untilExpiry waits for the timeout to close c, without using it.
func untilExpiry(c *loop.Conn) func() error {
	return func() (err error) {
		for start := time.Now(); err == nil && time.Since(start) < patience; time.Sleep(5 * time.Millisecond) {
			err = c.SetNoDelay(true)
		}
		return err
	}
}

func tlsPair(t *testing.T) (c, peer net.Conn) {
	c, peer = socketPair(t, "tcp")
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{}
	cert := tls.Certificate{PrivateKey: key, Certificate: [][]byte{must(x509.CreateCertificate(rand.Reader, template, template, public, key))}}
	return tls.Server(c, &tls.Config{Certificates: []tls.Certificate{cert}}), tls.Client(peer, &tls.Config{InsecureSkipVerify: true})
}

func newLoop(t *testing.T, opts ...loop.Option) *loop.Loop {
	l := must(loop.New(opts...))
	t.Cleanup(func() { l.Close() })
	return l
}

func receive[T any](t *testing.T, what string, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("no sign of", what)
	}
	return value
}

func wantIdleError(t *testing.T, call string, err error) {
	t.Helper()
	if !errors.Is(err, os.ErrDeadlineExceeded) || !errors.Is(err, net.ErrClosed) {
		t.Errorf("%s: %v, want the idle error", call, err)
	}
}

func discard(c net.Conn) { _, _ = io.Copy(io.Discard, c) }

// recorder notes the size of each Write, and drops its bytes.
type recorder struct {
	net.Conn
	sizes []int
}

func (r *recorder) Write(p []byte) (int, error) {
	r.sizes = append(r.sizes, len(p))
	return len(p), nil
}
