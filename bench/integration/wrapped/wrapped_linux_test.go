package wrapped

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lesismal/nbio"
	"github.com/valyala/fasthttp"
	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"

	"github.com/tickloop/tickloop/bench/integration/internal/echotest"
	"github.com/tickloop/tickloop/loop"
)

func TestALargeWebSocketMessageNeedsNoOptionOverTCP(t *testing.T) {
	t.Parallel()
	wantOneMessageForEachWrite(t, []int{1 << 20})
}

func TestSlowDownloadBeneathLimitListener(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds of real time")
	}
	t.Parallel()
	const size, timeout = 8 << 20, time.Second
	l := newLoop(t)
	written := make(chan error, 2)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(size))
		_, err := w.Write(make([]byte, size))
		written <- err
	}))
	server.Listener = l.IdleListener(netutil.LimitListener(server.Listener, 10), timeout)
	server.Start()
	defer server.Close()

	start := time.Now()
	stalled, steady := must(http.Get(server.URL)).Body, must(http.Get(server.URL)).Body
	defer stalled.Close()
	defer steady.Close()
	var stalling sync.WaitGroup
	defer stalling.Wait()
	stalling.Go(func() { wantDropped(t, <-written, start, timeout) })

	// 640 KiB a second for four timeouts, and then the rest at once.
	var got int64
	var heldUp time.Duration
	for last := start; last.Sub(start) < 4*timeout; time.Sleep(50 * time.Millisecond) {
		n, _ := io.CopyN(io.Discard, steady, 32<<10)
		got += n
		if gap := time.Since(last); gap > timeout/8 {
			heldUp += gap
		}
		last = time.Now()
	}
	if n, err := io.Copy(io.Discard, steady); got+n != size || err != nil {
		if heldUp > timeout/2 {
			t.Skipf("the machine held the reader up for %v", heldUp)
		}
		t.Errorf("got %d of %d bytes: %v", got+n, size, err)
	}
}

// nbio duplicates the descriptor and closes the Conn, so timing it out is up to nbio from then on.
// It accepts any connection with a SyscallConn, but reads only those whose type is one of net's.
func TestNbioAdoptsAWrappedConnection(t *testing.T) {
	t.Parallel()
	engine := nbio.NewEngine(nbio.Config{NPoller: 1})
	engine.OnData(func(c *nbio.Conn, data []byte) { _, _ = c.Write(data) })
	if err := engine.Start(); err != nil {
		t.Fatal(err)
	}
	defer engine.Stop()
	ln := newLoop(t).IdleListener(listen(t), time.Hour)
	echotest.Dial(t, ln.Addr().String())
	if _, err := engine.AddConn(must(ln.Accept())); err != nil {
		t.Errorf("AddConn: %v", err)
	}
	client := echotest.Dial(t, ln.Addr().String())
	c := must(ln.Accept()).(*loop.Conn)
	must(engine.AddConn(c.NetConn()))
	c.SetIdleTimeout(timeout)
	c.Close()

	start := time.Now()
	echotest.Dial(t, ln.Addr().String())
	silent := must(ln.Accept()).(*loop.Conn)
	silent.SetIdleTimeout(timeout)
	_, err := silent.Read(make([]byte, 1))
	wantDropped(t, err, start, timeout)
	if err := echotest.Echo(client, []byte("hello")); err != nil {
		t.Error(err)
	}
}

func TestFasthttpSetsKeepAlive(t *testing.T) {
	t.Parallel()
	l := newLoop(t)
	serve := func(ln net.Listener) (report string) {
		server := &fasthttp.Server{TCPKeepalive: true, TCPKeepalivePeriod: 77 * time.Second}
		server.Handler = func(ctx *fasthttp.RequestCtx) {
			defer ctx.Conn().(*loop.Conn).SetIdleTimeout(2 * timeout) // the request may take any time
			_ = must(ctx.Conn().(syscall.Conn).SyscallConn()).Control(func(fd uintptr) {
				seconds, _ := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPIDLE)
				ctx.SetBodyString("keep-alive " + strconv.Itoa(seconds))
			})
		}
		go func() { _ = server.Serve(l.IdleListener(ln, time.Hour)) }()
		defer ln.Close()
		client := must(net.Dial(ln.Addr().Network(), ln.Addr().String()))
		defer client.Close()
		_ = client.SetDeadline(time.Now().Add(2*timeout*17/8 + allowance))
		must(io.WriteString(client, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"))
		response, err := io.ReadAll(client)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("the silent client was not dropped")
		}
		return string(response)
	}
	if got := serve(listen(t)); !strings.HasSuffix(got, "keep-alive 77") {
		t.Errorf("over TCP: %q", got)
	}
	// fasthttp stops serving if the setting fails.
	if got := serve(must(net.Listen("unix", filepath.Join(t.TempDir(), "s")))); !strings.HasPrefix(got, "HTTP/1.1 200") {
		t.Errorf("over a Unix socket: %q", got)
	}
}
