package httpserver

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/tickloop/tickloop/bench/integration/internal/echotest"
	"github.com/tickloop/tickloop/loop"
)

const timeout = echotest.Timeout

type fixture struct {
	addr   string
	client *http.Client
	closed chan time.Time // when the server let go of each connection
}

func start(t *testing.T, l *loop.Loop, major int, handler http.HandlerFunc) fixture {
	// httptest has a certificate for 127.0.0.1, and a client that trusts it.
	donor := httptest.NewUnstartedServer(nil)
	donor.EnableHTTP2 = major == 2
	donor.StartTLS()
	donor.Close()

	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f := fixture{ln.Addr().String(), donor.Client(), make(chan time.Time, 16)}
	f.client.Timeout = echotest.Patience
	server := New(handler, donor.TLS.Certificates[0])
	server.ErrorLog = log.New(io.Discard, "", 0)
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			f.closed <- time.Now()
		}
	}
	served := make(chan error)
	go func() { served <- Serve(server, ln, l, timeout) }()
	t.Cleanup(func() {
		f.client.CloseIdleConnections()
		server.Close()
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			t.Errorf("Serve: %v", err)
		}
	})
	return f
}

func (f fixture) get(t *testing.T, major int) io.Reader {
	t.Helper()
	response, err := f.client.Get("https://" + f.addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	if response.ProtoMajor != major {
		t.Fatalf("spoke %s, want HTTP/%d", response.Proto, major)
	}
	return response.Body
}

func eachProtocol(t *testing.T, test func(t *testing.T, l *loop.Loop, major int)) {
	t.Parallel()
	echotest.EachBackend(t, func(t *testing.T, l *loop.Loop) {
		for _, major := range []int{1, 2} {
			t.Run(fmt.Sprint("HTTP", major), func(t *testing.T) {
				t.Parallel()
				test(t, l, major)
			})
		}
	})
}

func TestConnectionIsReusedUntilIdle(t *testing.T) {
	eachProtocol(t, func(t *testing.T, l *loop.Loop, major int) {
		f := start(t, l, major, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
		clientAddr := func() string {
			body, err := io.ReadAll(f.get(t, major))
			if err != nil {
				t.Fatal(err)
			}
			return string(body)
		}
		first := clientAddr()
		var last time.Time
		for begin := time.Now(); time.Since(begin) < 2*timeout; time.Sleep(timeout / 20) {
			last = time.Now()
			if clientAddr() != first {
				t.Fatal("an active connection was replaced")
			}
		}
		if idle := echotest.Receive(t, f.closed).Sub(last); idle < timeout {
			t.Errorf("closed after %v idle", idle)
		}
	})
}

func TestSlowDownloadCompletes(t *testing.T) {
	file := bytes.Repeat([]byte("0123456789abcdef"), 1<<20) // more than the socket buffers hold
	eachProtocol(t, func(t *testing.T, l *loop.Loop, major int) {
		f := start(t, l, major, func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "file", time.Time{}, bytes.NewReader(file))
		})
		body := f.get(t, major)
		var got bytes.Buffer
		for range 60 {
			if _, err := io.CopyN(&got, body, 32<<10); err != nil {
				t.Fatal(err)
			}
			time.Sleep(timeout / 20)
		}
		if _, err := io.Copy(&got, body); err != nil || !bytes.Equal(got.Bytes(), file) {
			t.Errorf("got %d of %d bytes: %v", got.Len(), len(file), err)
		}
	})
}

func TestStalledDownloadFreesItsHandler(t *testing.T) {
	eachProtocol(t, func(t *testing.T, l *loop.Loop, major int) {
		freed := make(chan struct{})
		f := start(t, l, major, func(w http.ResponseWriter, r *http.Request) {
			chunk := make([]byte, 1<<20)
			for err := error(nil); err == nil; {
				_, err = w.Write(chunk)
			}
			<-r.Context().Done()
			close(freed)
		})
		f.client.Timeout = 0 // only the server may end this
		f.get(t, major)
		echotest.Receive(t, freed)
		echotest.Receive(t, f.closed)
	})
}

func TestClientThatNeverShakesHandsIsClosed(t *testing.T) {
	echotest.EachBackend(t, func(t *testing.T, l *loop.Loop) {
		f := start(t, l, 1, http.NotFound)
		if _, err := io.ReadAll(echotest.Dial(t, f.addr)); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("the connection stayed open")
		}
		echotest.Receive(t, f.closed)
	})
}
