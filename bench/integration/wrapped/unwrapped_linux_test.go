package wrapped

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"github.com/tickloop/tickloop/bench/integration/internal/echotest"
	"github.com/tickloop/tickloop/loop"
)

// spy shows the connections that a server accepts, and changes none.
type spy struct {
	net.Listener
	accepted chan net.Conn
}

func (s spy) Accept() (net.Conn, error) {
	c, err := s.Listener.Accept()
	if err == nil {
		s.accepted <- c
	}
	return c, err
}

func listenUnwrapped(t *testing.T, l *loop.Loop) spy {
	return spy{l.IdleListener(listen(t), timeout, loop.Unwrapped()), make(chan net.Conn, 100)}
}

// keepBusy makes requests for two timeouts, over one connection, and returns when the last began.
func keepBusy(t *testing.T, ln spy, request func() error) (c *net.TCPConn, last time.Time) {
	t.Helper()
	start := time.Now()
	for last = start; last.Sub(start) < 2*timeout; time.Sleep(timeout / 20) {
		previous := last
		last = time.Now()
		if err := request(); err != nil || len(ln.accepted) != 1 {
			if held := time.Since(previous); held >= timeout {
				t.Skipf("the machine held the client up for %v", held)
			}
			t.Fatalf("a request: %v, after %d connections", err, len(ln.accepted))
		}
	}
	return (<-ln.accepted).(*net.TCPConn), last
}

func wantOneIdleClose(t *testing.T, l *loop.Loop, lastRequest time.Time) {
	t.Helper()
	if took := time.Since(lastRequest); took < timeout || took > timeout*17/8+allowance {
		t.Errorf("closed after %v", took)
	}
	if closes := l.Stats().IdleCloses; closes != 1 {
		t.Errorf("IdleCloses = %d, want 1", closes)
	}
}

func TestUnwrappedUnderNetHTTP(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*httptest.Server){
		"HTTP 1":          (*httptest.Server).Start,
		"HTTP 1 over TLS": (*httptest.Server).StartTLS,
		"HTTP 2 over TLS": func(s *httptest.Server) { s.EnableHTTP2, s.TLS = true, new(tls.Config); s.StartTLS() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			echotest.EachBackend(t, func(t *testing.T, l *loop.Loop) {
				ln := listenUnwrapped(t, l)
				closed := make(chan struct{}, 100)
				server := &httptest.Server{Listener: ln, Config: &http.Server{
					Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "HTTP ", r.ProtoMajor) }),
					ConnState: func(_ net.Conn, state http.ConnState) {
						if state == http.StateClosed {
							closed <- struct{}{}
						}
					},
				}}
				start(server)
				defer server.Close()
				_, last := keepBusy(t, ln, func() error {
					response, err := server.Client().Get(server.URL)
					if err != nil {
						return err
					}
					defer response.Body.Close()
					if body, err := io.ReadAll(response.Body); string(body) != name[:len("HTTP 1")] {
						return errors.Join(fmt.Errorf("served over %q", body), err)
					}
					return nil
				})
				echotest.Receive(t, closed)
				wantOneIdleClose(t, l, last)
			})
		})
	}
}

// grpc-go sets TCP_USER_TIMEOUT only on a *net.TCPConn.
func TestUnwrappedUnderGRPC(t *testing.T) {
	t.Parallel()
	echotest.EachBackend(t, func(t *testing.T, l *loop.Loop) {
		ln := listenUnwrapped(t, l)
		server := grpc.NewServer(grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Hour, Timeout: 77 * time.Second}))
		grpc_health_v1.RegisterHealthServer(server, health.NewServer())
		go func() { _ = server.Serve(ln) }()
		defer server.Stop()
		client := must(grpc.NewClient("passthrough:///"+ln.Addr().String(), grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials())))
		defer client.Close()
		ctx, cancel := context.WithTimeout(t.Context(), echotest.Patience)
		defer cancel()

		c, last := keepBusy(t, ln, func() error {
			_, err := grpc_health_v1.NewHealthClient(client).Check(ctx, new(grpc_health_v1.HealthCheckRequest))
			return err
		})
		_ = must(c.SyscallConn()).Control(func(fd uintptr) {
			if got := must(unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)); got != 77_000 {
				t.Errorf("TCP_USER_TIMEOUT is %d ms, want 77 s", got)
			}
		})
		if !client.WaitForStateChange(ctx, connectivity.Ready) {
			t.Fatal("the idle connection was not closed")
		}
		wantOneIdleClose(t, l, last)
	})
}
