package loop

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// patience bounds every wait in real time. It only has to tell "slow" from "never".
const patience = 20 * time.Second

// withShards sets the shard count, unless TICKLOOP_TEST_SHARDS does. It also lets a bubble keep
// the backend's store and the slack. Zero is the count that New would choose.
func withShards(n int) Option {
	return func(c *config) error {
		forced, _ := strconv.Atoi(os.Getenv("TICKLOOP_TEST_SHARDS"))
		c.Shards, c.KeepInBubble = cmp.Or(forced, n), true
		return nil
	}
}

// opener makes a loop that is shut down when the test ends.
type opener func(opts ...Option) *Loop

func realBackends() []Backend {
	if runtime.GOOS == "linux" {
		return []Backend{Epoll, Wheel}
	}
	return []Backend{Wheel}
}

// inRealTime runs test on each backend of this system.
func inRealTime(t *testing.T, test func(t *testing.T, open opener)) {
	t.Helper()
	for _, backend := range realBackends() {
		t.Run(backend.String(), func(t *testing.T) {
			test(t, func(opts ...Option) *Loop {
				l, err := New(append([]Option{WithBackend(backend), withShards(0)}, opts...)...)
				if err != nil {
					t.Fatal(err)
				}
				shutDownAtEnd(t, l)
				return l
			})
		})
	}
}

// inFakeTime runs test in a synctest bubble on each backend's store. A bubble cannot drive a
// descriptor, so the Epoll backend's B-trees wait on the portable poller here.
func inFakeTime(t *testing.T, test func(t *testing.T, open opener)) {
	t.Helper()
	for _, backend := range []Backend{Epoll, Wheel} {
		t.Run("fake-"+backend.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, func(opts ...Option) *Loop {
					l, err := New(append([]Option{WithBackend(backend), WithSlack(0), withShards(4)}, opts...)...)
					if err != nil {
						t.Fatal(err)
					}
					shutDownAtEnd(t, l)
					return l
				})
			})
		})
	}
}

// shutDownAtEnd also fails a test that leaves a callback blocked.
func shutDownAtEnd(t *testing.T, l *Loop) {
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := l.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
		if err := l.Shutdown(ctx); err != nil {
			t.Errorf("a callback is still running: %v", err)
		}
	})
}

// pass lets d of fake time go by, and everything due by then happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// eventually polls until ok reports true.
func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for start := time.Now(); !ok(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// receive takes a value from c, or fails the test.
func receive[T any](t *testing.T, what string, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// logBook collects what a loop logs.
type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBook) option() Option { return WithLogger(slog.New(slog.NewTextHandler(b, nil))) }

func (b *logBook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBook) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBook) count(text string) int { return strings.Count(b.String(), text) }

// handlerFunc is a Handler made of a function.
type handlerFunc func(*Timer)

func (f handlerFunc) OnTimer(t *Timer) { f(t) }
