package poller

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tickloop/tickloop/timerfd"
)

func (w watched) epoll() *epoll { return w.Poller.(*epoll) }

// wait calls Wait in the background.
func (w watched) wait() <-chan Source {
	results := make(chan Source, 1)
	go func() {
		sources, err := w.Wait()
		if err != nil {
			w.t.Error(err)
		}
		results <- sources
	}()
	return results
}

// parked is wait, and returns once the goroutine is in Wait.
func (w watched) parked() <-chan Source {
	w.t.Helper()
	results := w.wait()
	for wantNothing(w.t, results); !w.epoll().waiting.Load(); {
		wantNothing(w.t, results)
	}
	return results
}

func (w watched) want(results <-chan Source, want Source) {
	w.t.Helper()
	if got := receive(w.t, results); got != want {
		w.t.Errorf("Wait = %v, want %v", got, want)
	}
}

// expireElapsed makes the timerfd fire with no Go timer, and waits until it has.
func (w watched) expireElapsed() {
	w.t.Helper()
	must(w.t, w.epoll().elapsed.Arm(1, 0))
	for fds := []unix.PollFd{{Fd: int32(w.epoll().elapsed.Fd()), Events: unix.POLLIN}}; fds[0].Revents == 0; {
		if n, err := unix.Poll(fds, int(patience.Milliseconds())); n != 1 && !errors.Is(err, unix.EINTR) {
			w.t.Fatalf("poll = %d, %v", n, err)
		}
	}
}

func (w watched) wantReady(want Source) {
	w.t.Helper()
	must(w.t, w.epoll().conn.Control(func(epfd uintptr) {
		if got, err := ready(int(epfd)); got != want || err != nil {
			w.t.Errorf("ready = %v, %v; want %v", got, err, want)
		}
	}))
}

func TestUnreadTimerfdIsReportedOnceForEachArming(t *testing.T) {
	p := openEpoll(t, System())
	for range 3 {
		p.wantReady(0)
		p.expireElapsed()
		p.wantReady(Elapsed)
	}
}

func TestArmingWithdrawsAnExpiryFromTheSet(t *testing.T) {
	p := openEpoll(t, System())
	p.expireElapsed()
	must(t, p.epoll().elapsed.Arm(time.Hour, 0))
	p.wantReady(0)
}

func TestTimerfdAloneWakesAGoroutineParkedOnTheSet(t *testing.T) {
	p := openEpoll(t, System())
	for range 3 {
		results := p.parked()
		must(t, p.epoll().elapsed.Arm(time.Millisecond, 0))
		p.want(results, Elapsed)
	}
}

// Go's poller hears of the set once, and RawConn.Read forgets that before it calls back.
func TestExpiryBeforeWaitIsNotLostToTheEdgeTrigger(t *testing.T) {
	p := openEpoll(t, System())
	p.expireElapsed()
	time.Sleep(moment)
	p.want(p.wait(), Elapsed)
}

func TestExpiryJustAfterAnEmptyPollWakesWait(t *testing.T) {
	kernel, polled, expired := System(), make(chan struct{}), make(chan struct{})
	var polls atomic.Int64
	kernel.Ready = func(epfd int) (Source, error) {
		sources, err := ready(epfd)
		if polls.Add(1) == 1 {
			close(polled)
			<-expired
		}
		return sources, err
	}
	p := openEpoll(t, kernel)
	results := p.wait()
	<-polled
	p.expireElapsed()
	time.Sleep(moment)
	close(expired)
	p.want(results, Elapsed)
}

func TestArmSetsTheTimerfdWithinIts32BitRange(t *testing.T) {
	p := openEpoll(t, System())
	for _, c := range []struct {
		delay       time.Duration
		least, most time.Duration
	}{
		{time.Hour, time.Hour - time.Minute, time.Hour},
		{200 * 365 * 24 * time.Hour, furthest - time.Minute, furthest},
	} {
		must(t, p.Arm(c.delay, true))
		var spec unix.ItimerSpec
		must(t, unix.TimerfdGettime(p.epoll().elapsed.Fd(), &spec))
		if left := time.Duration(spec.Value.Nano()); left < c.least || left > c.most+goTimerMargin {
			t.Errorf("armed for %v, the timerfd has %v left", c.delay, left)
		}
	}
}

// faultyTimer arms nothing on the elapsed clock, and reports a step of the wall clock.
type faultyTimer struct{ Timer }

func (faultyTimer) Arm(_, _ time.Duration) error { return unix.EINVAL }

func (f faultyTimer) ArmWall(when time.Time, period time.Duration) error {
	return errors.Join(f.Timer.ArmWall(when, period), timerfd.ErrClockSet)
}

func withFaultyTimers() Kernel {
	kernel := System()
	kernel.NewTimer = func(clock timerfd.Clock) (Timer, error) {
		timer, err := newTimer(clock)
		return faultyTimer{timer}, err
	}
	return kernel
}

func TestGoTimerAloneWakesWhenSettimeFails(t *testing.T) {
	p := openEpoll(t, withFaultyTimers())
	if err := p.Arm(moment, true); !errors.Is(err, unix.EINVAL) {
		t.Errorf("Arm = %v, want EINVAL", err)
	}
	receive(t, p.wakes)
}

func TestOneGoroutineWaitsAtATimeUntilClose(t *testing.T) {
	p := openEpoll(t, System())
	first := p.parked()
	p.want(p.wait(), 0)
	must(t, p.close())
	p.want(first, 0)
}

func TestWatchWallReportsItsTimeOnceAlsoAfterECANCELED(t *testing.T) {
	for _, kernel := range []Kernel{System(), withFaultyTimers()} {
		p := openEpoll(t, kernel)
		for _, d := range []time.Duration{-time.Hour, 2 * time.Millisecond} {
			when := time.Now().Round(0).Add(d)
			must(t, p.WatchWall(when))
			p.want(p.wait(), Wall)
			if time.Now().Before(when) {
				t.Error("Wait returned before its time")
			}
		}
		p.parked()
	}
}

func TestZeroTimeEndsTheWallWatch(t *testing.T) {
	p := openEpoll(t, System())
	must(t, p.WatchWall(time.Now()))
	must(t, p.WatchWall(time.Time{}))
	p.parked()
}

func TestWallWatchAsksForAWaiterUnlessThereIsOne(t *testing.T) {
	p := openEpoll(t, System())
	must(t, p.WatchWall(time.Now().Add(time.Hour)))
	receive(t, p.wakes)
	if !p.NeedsWaiter() {
		t.Error("nobody waits, and NeedsWaiter is false")
	}
	p.parked()
	must(t, p.WatchWall(time.Now().Add(time.Hour)))
	wantNothing(t, p.wakes)
	if p.NeedsWaiter() {
		t.Error("somebody waits, and NeedsWaiter is true")
	}
}

func TestTransientPollerHoldsAWaiterOnlyWhileItNeedsOne(t *testing.T) {
	p := watching(t, func(wake func()) (Poller, error) { return NewEpoll(withFaultyTimers(), wake, true) })
	p.want(p.wait(), 0)

	_ = p.Arm(nearWakeup, true) // the faulty timerfd never fires
	results := p.parked()
	_ = p.Arm(time.Hour, true)
	p.want(results, 0)

	_ = p.Arm(nearWakeup, true)
	results = p.parked()
	p.Disarm()
	p.want(results, 0)

	must(t, p.WatchWall(time.Now().Add(time.Hour)))
	results = p.parked()
	must(t, p.WatchWall(time.Time{}))
	p.want(results, 0)
}

// With nobody in Wait, only the Go timer can bring these wake-ups.
func TestBackstopBringsAWakeupThatNobodyWaitsFor(t *testing.T) {
	for name, meanwhile := range map[string]func(watched){
		"left as it was":      func(watched) {},
		"after Disarm":        watched.Disarm,
		"after a far wake-up": func(p watched) { must(p.t, p.Arm(time.Hour, true)) },
		"after one at once": func(p watched) {
			must(p.t, p.Arm(0, false))
			receive(p.t, p.wakes)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := openEpoll(t, System())
			p.epoll().backstop.seeIdle(time.Now())
			must(t, p.Arm(time.Millisecond, false))
			meanwhile(p)
			must(t, p.Arm(time.Millisecond, false))
			receive(t, p.wakes)
		})
	}
}
