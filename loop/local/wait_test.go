package local_test

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop/local"
)

func TestWaitDeliversEachTimerAndNeverEarly(t *testing.T) {
	t.Parallel()
	q := newQueue(t)
	var timer local.Timer[int]
	for i := range 100 {
		d, start := time.Duration(i-2)*10*time.Microsecond, time.Now()
		q.Reset(&timer, d)
		if err := q.Wait(t.Context()); err != nil || takeDue(q, time.Now()) != 1 || time.Since(start) < d {
			t.Fatalf("for a timer of %v, Wait = %v after %v, with %d pending", d, err, time.Since(start), q.Len())
		}
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	for name, arm := range map[string]func(*local.Queue[int]){
		"nothing pending":    func(*local.Queue[int]) {},
		"a later timer":      func(q *local.Queue[int]) { q.Reset(new(local.Timer[int]), time.Hour) },
		"a timer for never":  func(q *local.Queue[int]) { q.Reset(new(local.Timer[int]), math.MaxInt64) },
		"a timer in year 9k": func(q *local.Queue[int]) { q.ResetAt(new(local.Timer[int]), time.Now().AddDate(7000, 0, 0)) },
	} {
		synctest.Test(t, func(t *testing.T) {
			q, start := newQueue(t), time.Now()
			arm(q)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err := q.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Minute {
				t.Errorf("%s: Wait = %v after %v", name, err, time.Since(start))
			}
			// A loop that always has a timer due must still end.
			q.Reset(new(local.Timer[int]), 0)
			if err := q.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: with a timer due, Wait = %v", name, err)
			}
		})
	}
}

func TestWaitFailsAfterClose(t *testing.T) {
	q := newQueue(t)
	q.Close()
	if err := q.Wait(t.Context()); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Wait = %v", err)
	}
}

func TestSlackSharesWakeupsHoweverTheOwnerWaits(t *testing.T) {
	const ms = time.Millisecond
	for name, wait := range map[string]func(*local.Queue[int]){
		"Wait": func(q *local.Queue[int]) { _ = q.Wait(context.Background()) },
		"C":    func(q *local.Queue[int]) { <-q.C() },
		"Next": func(q *local.Queue[int]) { next, _ := q.Next(); time.Sleep(time.Until(next)) },
	} {
		for slack, want := range map[time.Duration][]time.Duration{
			-ms:    {ms, 2 * ms, 6 * ms, 7 * ms, 30 * ms},
			5 * ms: {6 * ms, 12 * ms, 35 * ms},
		} {
			synctest.Test(t, func(t *testing.T) {
				q, start := newQueue(t), time.Now()
				q.C()
				q.SetSlack(time.Hour)
				for _, d := range []time.Duration{30 * ms, 7 * ms, 6 * ms, 2 * ms, ms} {
					q.Reset(new(local.Timer[int]), d)
				}
				q.SetSlack(slack) // applies to pending timers too
				var wakeups []time.Duration
				for q.Len() > 0 {
					wait(q)
					takeDue(q, time.Now())
					wakeups = append(wakeups, time.Since(start))
				}
				if !slices.Equal(wakeups, want) {
					t.Errorf("%s with a slack of %v woke at %v, want %v", name, slack, wakeups, want)
				}
			})
		}
	}
}

func TestEarlierTimerBringsASlackWakeupForward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, start := newQueue(t), time.Now()
		q.SetSlack(time.Second)
		c := q.C()
		q.Reset(new(local.Timer[int]), time.Minute)
		q.Reset(new(local.Timer[int]), time.Minute-time.Millisecond)
		if n := takeDue(q, <-c); n != 2 || time.Since(start) != time.Minute+999*time.Millisecond {
			t.Errorf("%d timers after %v", n, time.Since(start))
		}
	})
}

func TestLargestSlackDoesNotOverflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(t)
		q.SetSlack(math.MaxInt64)
		q.Reset(new(local.Timer[int]), time.Hour)
		if channelWaiter(t, q)(24 * time.Hour) {
			t.Error("C was ready")
		}
	})
}
