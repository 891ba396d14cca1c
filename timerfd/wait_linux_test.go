package timerfd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// startWait returns the outcome of a Wait in the background.
func startWait(ctx context.Context, timer *Timer) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		count, err := timer.Wait(ctx)
		if (count > 0) != (err == nil) {
			err = errors.New(fmt.Sprint("Wait = ", count, ", ", err))
		}
		outcome <- err
	}()
	return outcome
}

func expectOutcome(t *testing.T, outcome <-chan error, want error) {
	t.Helper()
	select {
	case err := <-outcome:
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	case <-time.After(patience):
		t.Fatalf("still waiting, want %v", want)
	}
}

// park is like startWait, and returns once the first read has found nothing.
// It must be the timer's first Wait.
func park(ctx context.Context, timer *Timer) <-chan error {
	parked := make(chan struct{})
	signal := sync.OnceFunc(func() { close(parked) })
	timer.desc.fetch = func(fd int) (uint64, int, unix.Errno) {
		defer signal()
		return rawRead(fd)
	}
	outcome := startWait(ctx, timer)
	<-parked
	return outcome
}

func TestWaitersKeepTheirOwnContexts(t *testing.T) {
	t.Parallel()
	timer := newTimer(t, Monotonic)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first := park(ctx, timer)
	patient := startWait(t.Context(), timer)

	brief, cancelBrief := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancelBrief()
	expectOutcome(t, startWait(brief, timer), context.DeadlineExceeded)
	cancel()
	expectOutcome(t, first, context.Canceled)
	check(t, timer.Arm(time.Millisecond, 0))
	expectOutcome(t, patient, nil)
}

func TestPeriodicTimerServesEveryWaiter(t *testing.T) {
	t.Parallel()
	timer := newTimer(t, Monotonic)
	var outcomes []<-chan error
	for range 20 {
		outcomes = append(outcomes, startWait(t.Context(), timer))
	}
	check(t, timer.Arm(0, 200*time.Microsecond))
	for _, outcome := range outcomes {
		expectOutcome(t, outcome, nil)
	}
}

func TestCancelRacingExpiryLosesNothing(t *testing.T) {
	t.Parallel()
	timer := newTimer(t, Monotonic)
	for i := range 500 {
		ctx, cancel := context.WithCancel(t.Context())
		check(t, timer.Arm(time.Duration(i%100)*time.Microsecond, 0))
		go cancel()
		count, err := timer.Wait(ctx)
		if errors.Is(err, context.Canceled) {
			count, err = count+wait(t, timer), nil
		}
		if count != 1 || err != nil {
			t.Fatalf("round %d: %d, %v", i, count, err)
		}
	}
}

func TestWaitHoldsNoThreadAndEndsOnClose(t *testing.T) {
	const waiters = 200
	threads := pprof.Lookup("threadcreate")
	before := threads.Count()
	outcomes := map[*Timer]<-chan error{}
	for range waiters {
		timer := newTimer(t, Monotonic)
		outcomes[timer] = park(t.Context(), timer)
	}
	if added := threads.Count() - before; added > waiters/2 {
		t.Errorf("%d waiters took %d threads", waiters, added)
	}
	for timer, outcome := range outcomes {
		check(t, timer.Close())
		expectOutcome(t, outcome, ErrClosed)
	}
}

func TestCloseRacesEveryCall(t *testing.T) {
	for round := range 200 {
		timer := newTimer(t, Monotonic)
		calls := []func() error{
			func() error { _, err := timer.Wait(t.Context()); return err },
			func() error { _, err := timer.Wait(context.Background()); return err },
			func() error { _, err := timer.Read(); return err },
			func() error { _, _, err := timer.Remaining(); return err },
			func() error { return timer.Arm(0, time.Hour) },
		}
		outcomes := make(chan error, len(calls))
		for _, call := range calls {
			go func() {
				err := call()
				for ; err == nil; err = call() {
					runtime.Gosched()
				}
				outcomes <- err
			}()
		}
		for range round % 20 {
			runtime.Gosched()
		}
		secondClose := make(chan error, 1)
		go func() { secondClose <- timer.Close() }()
		check(t, timer.Close())
		heir := newTimer(t, Monotonic) // likely to get the same number
		for range calls {
			expectOutcome(t, outcomes, ErrClosed)
		}
		expectOutcome(t, secondClose, nil)
		expectRemaining(t, heir, 0, 0, 0)
		check(t, heir.Close())
	}
}

// inEpollSet reports whether any epoll set of this process holds fd.
func inEpollSet(t *testing.T, fd int) bool {
	member := regexp.MustCompile(fmt.Sprintf(`(?m)^tfd: +%d `, fd))
	paths, err := filepath.Glob("/proc/self/fdinfo/*")
	check(t, err)
	for _, path := range paths {
		if info, err := os.ReadFile(path); err == nil && member.Match(info) {
			return true
		}
	}
	return false
}

func TestGoPollerIsJoinedOnFirstWait(t *testing.T) {
	timer := newTimer(t, Monotonic)
	expectRead(t, timer, 0)
	check(t, timer.Arm(0, 0))
	if inEpollSet(t, timer.Fd()) {
		t.Fatal("polled before the first Wait")
	}
	wait(t, timer)
	if !inEpollSet(t, timer.Fd()) {
		t.Fatal("not polled after a Wait")
	}
}
