package local

import (
	"testing"
	"time"
)

func TestWallClockStepsChangeNothing(t *testing.T) {
	for _, step := range []time.Duration{-time.Hour, time.Hour} {
		q := New[int]()
		var before, after Timer[int]
		q.Reset(&before, 10*time.Minute)
		q.timeline.wallNow = func() time.Time { return time.Now().Round(0).Add(step) }
		q.ResetAt(&after, q.timeline.wallNow().Add(20*time.Minute))

		for range q.Due(q.timeline.wallNow().Add(5 * time.Minute)) {
			t.Errorf("step %v: a timer was early", step)
		}
		for range q.Due(time.Now().Add(15 * time.Minute)) {
		}
		if q.Stop(&before) || q.Len() != 1 {
			t.Errorf("step %v: after 15 minutes, want only the second timer left", step)
		}
		for range q.Due(time.Now().Add(25 * time.Minute)) {
		}
		if q.Len() != 0 {
			t.Errorf("step %v: the second timer is late", step)
		}
	}
}

func TestASimulationIgnoresTheWallClock(t *testing.T) {
	q, when := New[int](), time.Unix(1e9, 0)
	q.timeline.wallNow = func() time.Time { return time.Now().Round(0).Add(time.Hour) }
	q.ResetAt(new(Timer[int]), when)
	if next, _ := q.Next(); !next.Equal(when) {
		t.Errorf("Next = %v, want %v", next, when)
	}
}
