package wrapped

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/nettest"
	"golang.org/x/net/netutil"
	"golang.org/x/net/websocket"

	"github.com/tickloop/tickloop/bench/integration/internal/echotest"
	"github.com/tickloop/tickloop/loop"
)

const (
	timeout = echotest.Timeout
	// allowance is for a machine that stalls. The library's own tests hold the bounds closely.
	allowance = 5 * time.Second
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newLoop(t *testing.T) *loop.Loop {
	l := must(loop.New())
	t.Cleanup(func() { l.Close() })
	return l
}

func listen(t *testing.T) net.Listener {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { ln.Close() })
	return ln
}

// wantDropped checks the time since a peer was last active against the documented two timeouts
// and their sixteenths.
func wantDropped(t *testing.T, err error, active time.Time, timeout time.Duration) {
	t.Helper()
	if !errors.Is(err, net.ErrClosed) || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v, want the idle error", err)
	}
	if took := time.Since(active); took < timeout || took > timeout*17/8+allowance {
		t.Errorf("dropped after %v", took)
	}
}

func TestConnConforms(t *testing.T) {
	t.Parallel()
	l := newLoop(t)
	tcp := func(wrap func(net.Listener) net.Listener) func() (c1, c2 net.Conn) {
		return func() (c1, c2 net.Conn) {
			ln := wrap(listen(t))
			c2 = must(net.Dial("tcp", ln.Addr().String()))
			return must(ln.Accept()), c2
		}
	}
	for name, test := range map[string]struct {
		pair func() (c1, c2 net.Conn)
		opts []loop.ConnOption
	}{
		"tcp":    {tcp(func(ln net.Listener) net.Listener { return ln }), nil},
		"hidden": {tcp(func(ln net.Listener) net.Listener { return netutil.LimitListener(ln, 1) }), []loop.ConnOption{loop.SplitWrites()}},
		"pipe":   {net.Pipe, nil},
	} {
		t.Run(name, func(t *testing.T) {
			nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
				c1, c2 = test.pair()
				c1, c2 = l.IdleConn(c1, time.Minute, test.opts...), l.IdleConn(c2, time.Minute, test.opts...)
				return c1, c2, func() { c1.Close(); c2.Close() }, nil
			})
		})
	}
}

// connKey finds a request's connection in its context.
type connKey struct{}

// serveWebSocket returns a client of handler.
func serveWebSocket(t *testing.T, ln net.Listener, handler func(*websocket.Conn)) *websocket.Conn {
	server := &httptest.Server{Listener: ln, Config: &http.Server{Handler: websocket.Handler(handler)}}
	server.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	server.Start()
	t.Cleanup(server.Close)
	config := must(websocket.NewConfig(strings.Replace(server.URL, "http", "ws", 1), server.URL))
	return must(websocket.NewClient(config, echotest.Dial(t, ln.Addr().String())))
}

func wantOneMessageForEachWrite(t *testing.T, sizes []int, opts ...loop.ConnOption) {
	l := newLoop(t)
	done := make(chan struct{})
	client := serveWebSocket(t, listen(t), func(ws *websocket.Conn) {
		defer close(done)
		c := l.IdleConn(ws, time.Hour, opts...)
		for _, size := range sizes {
			if _, err := c.Write(make([]byte, size)); err != nil {
				t.Error(err)
			}
		}
		last := time.Now()
		c.SetIdleTimeout(timeout)
		_, err := c.Read(make([]byte, 1))
		wantDropped(t, err, last, timeout)
	})
	for _, size := range sizes {
		var message []byte
		if err := websocket.Message.Receive(client, &message); len(message) != size || err != nil {
			t.Errorf("received %d bytes, %v; want %d", len(message), err, size)
		}
	}
	echotest.Receive(t, done)
}

func TestAWebSocketWriteIsOneMessage(t *testing.T) {
	t.Parallel()
	wantOneMessageForEachWrite(t, []int{40000, 64 << 10})
	wantOneMessageForEachWrite(t, []int{1 << 20}, loop.WholeWrites())
}

func TestAnIdleWebSocketGetsACloseFrame(t *testing.T) {
	t.Parallel()
	const goingAway = 1001
	sockets := make(chan *websocket.Conn, 1)
	ln := newLoop(t).IdleListener(listen(t), time.Hour, loop.OnIdle(func(*loop.Conn) {
		if err := (<-sockets).WriteClose(goingAway); err != nil {
			t.Error(err)
		}
	}))
	start := time.Now()
	ended := make(chan error, 1)
	client := serveWebSocket(t, ln, func(ws *websocket.Conn) {
		sockets <- ws
		ws.Request().Context().Value(connKey{}).(*loop.Conn).SetIdleTimeout(timeout) // the handshake may take any time
		_, err := ws.Read(make([]byte, 1))
		ended <- err
	})
	frame := must(client.NewFrameReader())
	if status := must(io.ReadAll(frame)); frame.PayloadType() != websocket.CloseFrame || !bytes.Equal(status, []byte{goingAway >> 8, goingAway & 0xff}) {
		t.Errorf("a frame of type %d with %v", frame.PayloadType(), status)
	}
	wantDropped(t, echotest.Receive(t, ended), start, timeout) // the client never answers
}
