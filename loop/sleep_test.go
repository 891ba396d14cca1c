package loop

import (
	"context"
	"errors"
	"testing"
	"time"
)

// On Epoll these sleeps are short enough to be naps, as long as the process is otherwise idle.
func TestShortSleepIsNeverEarlyAndReportsAnInterruption(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		for d := time.Microsecond; d < time.Millisecond; d += 23 * time.Microsecond {
			start := time.Now()
			if err := l.Sleep(t.Context(), d); err != nil || time.Since(start) < d {
				t.Fatalf("a sleep of %v took %v, with error %v", d, time.Since(start), err)
			}
		}
		sleepUntilError := func(ctx context.Context) (err error) {
			for err == nil {
				err = l.Sleep(ctx, 200*time.Microsecond)
			}
			return err
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Millisecond)
		defer cancel()
		if err := sleepUntilError(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("after the context's end, Sleep = %v", err)
		}
		l.AfterFunc(3*time.Millisecond, func() { _ = l.Close() })
		if err := sleepUntilError(t.Context()); !errors.Is(err, ErrClosed) {
			t.Errorf("after Close, Sleep = %v", err)
		}
	})
}
