package loop

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/slack"
)

// inBothTimes runs a test that does not depend on how long things take.
func inBothTimes(t *testing.T, test func(t *testing.T, open opener)) {
	t.Helper()
	inRealTime(t, test)
	inFakeTime(t, test)
}

// onWorkerAndInline runs test once for each place that a callback can run.
func onWorkerAndInline(t *testing.T, test func(t *testing.T, opts ...TimerOption)) {
	t.Helper()
	t.Run("worker", func(t *testing.T) { test(t) })
	t.Run("inline", func(t *testing.T) { test(t, Inline()) })
}

// withDefaultSlack undoes the WithSlack(0) of inFakeTime.
func withDefaultSlack(c *config) error {
	c.Slack = slack.Proportional
	return nil
}

// stopwatch notes how long after its making each call of record came.
type stopwatch struct {
	start time.Time
	mu    sync.Mutex
	laps  []time.Duration
}

func newStopwatch() *stopwatch { return &stopwatch{start: time.Now()} }

func (w *stopwatch) record() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.laps = append(w.laps, time.Since(w.start))
}

func (w *stopwatch) OnTimer(*Timer) { w.record() }

func (w *stopwatch) times() []time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.laps)
}

func (w *stopwatch) want(t *testing.T, want ...time.Duration) {
	t.Helper()
	if got := w.times(); !slices.Equal(got, want) {
		t.Errorf("fired at %v, want %v", got, want)
	}
}

// blockCallback returns once a callback is blocked: on a worker, or with Inline on the reactor.
func blockCallback(t *testing.T, l *Loop, opts ...TimerOption) (timer *Timer, release func()) {
	t.Helper()
	entered, released := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	timer = l.AfterFunc(0, func() { enter(); <-released }, opts...)
	receive(t, "a callback to start", entered)
	return timer, release
}

// mustFireAfter arms a timer, waits for it, and fails the test if it was early.
func mustFireAfter(t *testing.T, l *Loop, d time.Duration, opts ...TimerOption) (took time.Duration) {
	t.Helper()
	fired := make(chan time.Duration, 1)
	start := time.Now()
	l.AfterFunc(d, func() { fired <- time.Since(start) }, opts...)
	took = receive(t, "a timer to fire", fired)
	if took < d {
		t.Errorf("a timer for %v fired after %v", d, took)
	}
	return took
}

// panicMessage returns what f panics with, or "".
func panicMessage(f func()) (message string) {
	defer func() {
		if value := recover(); value != nil {
			message = fmt.Sprint(value)
		}
	}()
	f()
	return ""
}

func hasEnded(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// scaled returns n, or a tenth of it with -short.
func scaled(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

func doNothing() {}
