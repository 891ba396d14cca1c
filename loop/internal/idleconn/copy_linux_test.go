package idleconn_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

// readAll reads in the background.
func readAll(r io.Reader) <-chan []byte {
	all := make(chan []byte, 1)
	go func() { data, _ := io.ReadAll(r); all <- data }()
	return all
}

// copyEnd is a kind of source or destination.
type copyEnd struct {
	network  string // or "file", or "append"
	wrap     func(*loop.Loop, net.Conn) net.Conn
	inKernel bool
}

func copyEnds() map[string]copyEnd {
	bare := func(_ *loop.Loop, c net.Conn) net.Conn { return c }
	wrapped := func(l *loop.Loop, c net.Conn) net.Conn { return l.IdleConn(c, time.Hour) }
	hidden := func(l *loop.Loop, c net.Conn) net.Conn { return l.IdleConn(embedded{c}, time.Hour) }
	return map[string]copyEnd{
		"file": {"file", nil, true}, "appended file": {"append", nil, false},
		"tcp": {"tcp", bare, true}, "unix": {"unix", bare, true},
		"Conn tcp": {"tcp", wrapped, true}, "Conn unix": {"unix", wrapped, true}, "Conn hidden": {"tcp", hidden, false},
	}
}

func (e copyEnd) source(t *testing.T, l *loop.Loop, data []byte) io.Reader {
	if e.wrap == nil {
		file, _ := e.sink(t, l)
		must(file.Write(data))
		must(file.(*os.File).Seek(0, io.SeekStart))
		return file.(*os.File)
	}
	c, peer := socketPair(t, e.network)
	go func() { _, _ = peer.Write(data); peer.Close() }()
	return e.wrap(l, c)
}

func (e copyEnd) sink(t *testing.T, l *loop.Loop) (w io.Writer, written func() []byte) {
	if e.wrap == nil {
		flags := map[string]int{"append": os.O_APPEND}[e.network] | os.O_RDWR | os.O_CREATE
		file := must(os.OpenFile(filepath.Join(t.TempDir(), "file"), flags, 0o600))
		t.Cleanup(func() { file.Close() })
		return file, func() []byte { return must(os.ReadFile(file.Name())) }
	}
	c, peer := socketPair(t, e.network)
	all := readAll(peer)
	return e.wrap(l, c), func() []byte { c.Close(); return <-all }
}

// threadCalls returns how many calls like write(2) this thread has made, or false. sendfile
// counts as one, and splice as none.
func threadCalls() (int, bool) {
	text, _ := os.ReadFile("/proc/thread-self/io")
	match := regexp.MustCompile(`syscw: (\d+)`).FindSubmatch(text)
	if match == nil {
		return 0, false
	}
	return must(strconv.Atoi(string(match[1]))), true
}

func TestCopiesAreExactAndStayInTheKernel(t *testing.T) {
	needKernelCounts(t)
	const size, limit = 2 << 20, 1<<20 + 12345
	data := randomBytes(size)
	l := newLoop(t)
	for from, source := range copyEnds() {
		for to, sink := range copyEnds() {
			if from[0] != 'C' && to[0] != 'C' {
				continue
			}
			t.Run(from+" to "+to, func(t *testing.T) {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				r := source.source(t, l, data)
				w, written := sink.sink(t, l)
				limited := &io.LimitedReader{R: r, N: limit}
				if n, err := io.Copy(w, limited); n != limit || limited.N != 0 || err != nil {
					t.Fatalf("a limited copy: %d, %v, with %d left", n, err, limited.N)
				}
				before, counted := threadCalls()
				n, err := io.Copy(w, r)
				after, _ := threadCalls()
				if n != size-limit || err != nil || !bytes.Equal(written(), data) {
					t.Fatalf("the rest: %d, %v, or other bytes", n, err)
				}
				// A buffer would take 32 calls.
				if counted && source.inKernel && sink.inKernel && after-before > 24 {
					t.Errorf("%d write calls", after-before)
				}
			})
		}
	}
}

// shouting embeds a socket, and so has its SyscallConn, but reads and writes other bytes.
type shouting struct{ *net.TCPConn }

func (c shouting) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	return copy(p, bytes.ToUpper(p[:n])), err
}

func (c shouting) Write(p []byte) (int, error) { return c.TCPConn.Write(bytes.ToUpper(p)) }

func TestAFileDoesNotBypassAWrapper(t *testing.T) {
	l := newLoop(t)
	for _, opts := range [][]loop.ConnOption{nil, {loop.ReadsOnly()}} {
		sink, peer := socketPair(t, "tcp")
		file := copyEnds()["file"].source(t, l, []byte("quiet"))
		must(io.Copy(l.IdleConn(shouting{sink.(*net.TCPConn)}, time.Hour, opts...), file))
		sink.Close()
		if got := string(must(io.ReadAll(peer))); got != "QUIET" {
			t.Errorf("copied %q", got)
		}
	}
}

func TestACopyDoesNotBypassAWrapper(t *testing.T) {
	l := newLoop(t)
	source, feed := socketPair(t, "tcp")
	must(io.WriteString(feed, "quiet"))
	feed.Close()
	sink, peer := socketPair(t, "tcp")
	must(io.Copy(l.IdleConn(sink, time.Hour), l.IdleConn(shouting{source.(*net.TCPConn)}, time.Hour)))
	sink.Close()
	if got := string(must(io.ReadAll(peer))); got != "QUIET" {
		t.Errorf("copied %q", got)
	}
}

func TestACopyIsProgressAtBothEndsWhileItMoves(t *testing.T) {
	needKernelCounts(t)
	tests := map[string]func(*testing.T, *loop.Loop){}
	for _, network := range []string{"tcp", "unix"} {
		for _, ends := range []string{"both", "source", "sink", "hidden"} {
			// This starts a copy; run waits for the first end to expire.
			proxy := func(t *testing.T, l *loop.Loop) (run func() error, feed, reader net.Conn) {
				source, feed := socketPair(t, network)
				sink, reader := socketPair(t, network)
				expired := make(chan error, 2)
				wrap := func(inner net.Conn) net.Conn {
					if ends == "hidden" {
						inner = embedded{inner}
					}
					c := l.IdleConn(inner, socketTimeout)
					go func() { expired <- untilExpiry(c)() }()
					return c
				}
				if ends != "sink" {
					source = wrap(source)
				}
				if ends != "source" {
					sink = wrap(sink)
				}
				go func() { _, _ = io.Copy(sink, source) }()
				return func() error { return <-expired }, feed, reader
			}
			tests[network+" slow source, wrapping "+ends] = func(t *testing.T, l *loop.Loop) {
				run, feed, reader := proxy(t, l)
				go discard(reader)
				wantOpenWhileActive(t, run, func() error { _, err := feed.Write([]byte("x")); return err })
			}
			tests[network+" slow reader, wrapping "+ends] = func(t *testing.T, l *loop.Loop) {
				run, feed, reader := proxy(t, l)
				go func() { _ = writeLarge(feed)() }()
				wantOpenWhileActive(t, run, sip(reader))
			}
		}
	}
	for _, stalled := range []string{"source", "sink"} {
		tests["a splice fails with its stalled "+stalled] = func(t *testing.T, l *loop.Loop) {
			source, feed := socketPair(t, "tcp")
			sink, _ := socketPair(t, "tcp")
			if stalled == "source" {
				source = l.IdleConn(source, socketTimeout)
			} else {
				sink = l.IdleConn(sink, socketTimeout)
				go func() { _ = writeLarge(feed)() }()
			}
			_, err := io.Copy(sink, source)
			wantIdleError(t, "Copy", err)
		}
	}
	together(t, tests)
}

func TestACopyReportsTheUsersDeadlinesAndThePeersReset(t *testing.T) {
	l := newLoop(t)
	inner, feed := socketPair(t, "tcp")
	source := l.IdleConn(inner, time.Hour)
	inner, reader := socketPair(t, "tcp")
	sink := l.IdleConn(inner, time.Hour)
	failedCopy := func(op string) error {
		t.Helper()
		_, err := io.Copy(sink, source)
		if failure := new(net.OpError); !errors.As(err, &failure) || failure.Op != op {
			t.Errorf("Copy: %v, want a net.OpError of a %s", err, op)
		}
		return err
	}
	wantDeadline := func(op string, set func(time.Time) error) {
		t.Helper()
		_ = set(time.Now().Add(20 * time.Millisecond))
		if err := failedCopy(op); !errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
			t.Errorf("Copy: %v, want the socket's own timeout", err)
		}
		_ = set(time.Now().Add(patience))
	}
	wantDeadline("read", source.SetReadDeadline)
	go func() { _ = writeLarge(feed)() }()
	wantDeadline("write", sink.SetWriteDeadline)
	reader.Close()
	if err := failedCopy("write"); !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
		t.Errorf("Copy to a peer that has gone: %v", err)
	}
}

func TestWriteBuffersOnSockets(t *testing.T) {
	data := randomBytes(1 << 20)
	tests := map[string]func(*testing.T, *loop.Loop){}
	for _, network := range []string{"tcp", "unix"} {
		tests[network] = func(t *testing.T, l *loop.Loop) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			inner, peer := socketPair(t, network)
			c := l.IdleConn(inner, time.Hour)
			var b net.Buffers
			rest, rng := data, rand.New(rand.NewPCG(1, 2))
			for ; len(b) < 800; rest = rest[1:] {
				b = append(b, rest[:1])
			}
			before, counted := threadCalls()
			must(c.WriteBuffers(&b))
			if after, _ := threadCalls(); counted && after-before > 9 { // the runtime makes a few
				t.Errorf("%d write calls for small buffers", after-before)
			}
			for len(rest) > 0 {
				n := min(rng.IntN(1<<rng.IntN(17)), len(rest))
				b, rest = append(b, rest[:n]), rest[n:]
			}
			// The first attempt fills the socket and fails, unless that holds it all.
			_ = c.SetWriteDeadline(time.Now().Add(20 * time.Millisecond))
			first, _ := c.WriteBuffers(&b)
			_ = c.SetWriteDeadline(time.Now().Add(patience))
			all := readAll(peer)
			second := must(c.WriteBuffers(&b))
			c.Close()
			if !bytes.Equal(<-all, data) || len(b) != 0 || 800+first+second != int64(len(data)) {
				t.Errorf("wrote %d and %d, left %d buffers, or sent other bytes", first, second, len(b))
			}
		}
	}
	together(t, tests)
}
