package poller

import (
	"errors"
	"math"
	"runtime"
	"sync"
	"testing"
	"time"
)

const (
	patience = 20 * time.Second      // tells "slow" from "never"
	moment   = 10 * time.Millisecond // long enough, as a rule, for a goroutine to park
)

// watched is a poller whose wake-ups a test can receive.
type watched struct {
	Poller
	t     *testing.T
	wakes chan time.Time
	close func() error
}

func watching(t *testing.T, open func(wake func()) (Poller, error)) watched {
	t.Helper()
	wakes := make(chan time.Time, 100)
	p, err := open(func() { wakes <- time.Now() })
	must(t, err)
	w := watched{p, t, wakes, sync.OnceValue(p.Close)}
	t.Cleanup(func() { must(t, w.close()) })
	return w
}

func openPortable(t *testing.T) watched {
	return watching(t, func(wake func()) (Poller, error) { return NewPortable(wake), nil })
}

func openEpoll(t *testing.T, kernel Kernel) watched {
	return watching(t, func(wake func()) (Poller, error) { return NewEpoll(kernel, wake, false) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

func wantNothing[T any](t *testing.T, c <-chan T) {
	t.Helper()
	select {
	case value := <-c:
		t.Fatalf("got %v with nothing due", value)
	case <-time.After(moment):
	}
}

// wantWakeAfter arms the poller, and checks that it wakes, and not too soon.
func (w watched) wantWakeAfter(d time.Duration) {
	w.t.Helper()
	start := time.Now()
	must(w.t, w.Arm(d, true))
	if took := receive(w.t, w.wakes).Sub(start); took < d-w.MaxEarly() {
		w.t.Errorf("armed for %v, it woke after %v", d, took)
	}
}

func onBothPollers(t *testing.T, test func(t *testing.T, p watched)) {
	t.Run("portable", func(t *testing.T) { test(t, openPortable(t)) })
	if runtime.GOOS == "linux" {
		t.Run("epoll", func(t *testing.T) { test(t, openEpoll(t, System())) })
	}
}

func TestWakeComesAtTheArmedTime(t *testing.T) {
	onBothPollers(t, func(t *testing.T, p watched) {
		for _, d := range []time.Duration{-time.Hour, 0, 1, 50 * time.Microsecond, 0, 3 * time.Millisecond} {
			p.wantWakeAfter(d)
		}
	})
}

func TestArmReplacesAFarTime(t *testing.T) {
	onBothPollers(t, func(t *testing.T, p watched) {
		for _, d := range []time.Duration{time.Hour, 1 << 32 * time.Second, math.MaxInt64} {
			must(t, p.Arm(d, true))
			wantNothing(t, p.wakes)
			p.wantWakeAfter(time.Millisecond)
		}
	})
}

func TestDisarmAndCloseCancelTheWake(t *testing.T) {
	onBothPollers(t, func(t *testing.T, p watched) {
		for _, cancel := range []func(){p.Disarm, func() { must(t, p.close()) }} {
			start := time.Now()
			must(t, p.Arm(5*moment, true))
			cancel()
			if time.Since(start) > 4*moment {
				t.Skip("the machine stalled")
			}
			time.Sleep(5 * moment)
			wantNothing(t, p.wakes)
		}
		must(t, p.Arm(time.Hour, true))
		if sources, err := p.Wait(); sources != 0 || err != nil {
			t.Errorf("Wait = %v, %v once closed", sources, err)
		}
	})
}

func TestPortableCannotWatchTheWallClock(t *testing.T) {
	if err := openPortable(t).WatchWall(time.Now()); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("WatchWall = %v, want ErrUnsupported", err)
	}
}
