package local_test

import (
	"errors"
	"io/fs"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/tickloop/tickloop/loop/local"
)

func newQueue(t *testing.T) *local.Queue[int] {
	q := local.New[int]()
	t.Cleanup(func() {
		if err := q.Close(); err != nil {
			t.Error(err)
		}
	})
	return q
}

func takeDue(q *local.Queue[int], now time.Time) (n int) {
	for range q.Due(now) {
		n++
	}
	return n
}

// A waiter reports whether a queue's signal comes within a time.
type waiter func(limit time.Duration) bool

func channelWaiter(_ *testing.T, q *local.Queue[int]) waiter {
	c := q.C()
	return func(limit time.Duration) bool {
		select {
		case <-c:
			return true
		case <-time.After(limit):
			return false
		}
	}
}

const patience, glance = 30 * time.Second, 20 * time.Millisecond

// testSignal holds what C and Fd have in common.
func testSignal(t *testing.T, newWaiter func(*testing.T, *local.Queue[int]) waiter) {
	run := func(name string, test func(*testing.T, *local.Queue[int], []local.Timer[int])) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newQueue(t), make([]local.Timer[int], 50))
		})
	}
	run("each timer comes once, and never early", func(t *testing.T, q *local.Queue[int], timers []local.Timer[int]) {
		q.Reset(new(local.Timer[int]), math.MaxInt64)
		q.Reset(new(local.Timer[int]), time.Hour)
		wait, start := newWaiter(t, q), time.Now()
		for i := range timers {
			timers[i].Value = (len(timers) - i) * int(300*time.Microsecond)
			q.Reset(&timers[i], time.Duration(timers[i].Value/2))
			q.Reset(&timers[i], time.Duration(timers[i].Value))
		}
		for left := len(timers); left > 0; {
			if !wait(patience) {
				t.Fatalf("no signal for %d timers", left)
			}
			for timer := range q.Due(time.Now()) {
				left--
				if time.Since(start) < time.Duration(timer.Value) {
					t.Fatal("a timer was early")
				}
			}
		}
		if wait(glance) {
			t.Error("a signal with nothing due")
		}
	})
	run("it covers timers armed before it was made", func(t *testing.T, q *local.Queue[int], timers []local.Timer[int]) {
		q.Reset(&timers[0], math.MinInt64)
		q.ResetAt(&timers[1], time.Time{}.Add(1))
		wait := newWaiter(t, q)
		if !wait(patience) || takeDue(q, time.Now()) != 2 || wait(glance) {
			t.Error("want one signal, for two timers")
		}
	})
	run("it stays ready after a break", func(t *testing.T, q *local.Queue[int], timers []local.Timer[int]) {
		wait, when := newWaiter(t, q), time.Now().Add(time.Millisecond)
		for i := range timers {
			q.ResetAt(&timers[i], when)
		}
		for left := len(timers); left > 0; left-- {
			if !wait(patience) || q.Len() != left {
				t.Fatalf("no signal, or Len %d, with %d timers left", q.Len(), left)
			}
			for range q.Due(time.Now()) {
				break
			}
		}
	})
	run("it stays ready after a panic, an old now, or arming for the past", func(t *testing.T, q *local.Queue[int], timers []local.Timer[int]) {
		wait, old := newWaiter(t, q), time.Now()
		q.Reset(&timers[0], time.Millisecond)
		if !wait(patience) || takeDue(q, old) != 0 || !wait(patience) {
			t.Fatal("the signal was lost to an old now")
		}
		panicOf(func() {
			for timer := range q.Due(time.Now()) {
				q.ResetAt(timer, old)
				panic("in the body")
			}
		})
		if !wait(patience) || takeDue(q, time.Now()) != 1 {
			t.Error("the timer was lost")
		}
	})
	run("arming in Due brings it forward", func(t *testing.T, q *local.Queue[int], timers []local.Timer[int]) {
		wait := newWaiter(t, q)
		q.Reset(&timers[0], time.Hour)
		for timer := range q.Due(time.Now().Add(2 * time.Hour)) {
			q.Reset(timer, time.Millisecond)
		}
		if !wait(patience) {
			t.Error("no signal")
		}
	})
	run("the steady state allocates nothing", func(t *testing.T, q *local.Queue[int], timers []local.Timer[int]) {
		newWaiter(t, q)
		// Other tests allocate meanwhile, so take the best of some tries.
		var before, after runtime.MemStats
		for range 100 {
			runtime.ReadMemStats(&before)
			now := time.Now()
			for i := range timers {
				q.Reset(&timers[i], time.Hour)
				q.ResetAt(&timers[i], now.Add(time.Duration(i-20)))
			}
			for timer := range q.Due(now.Add(10)) {
				q.ResetAt(timer, now)
			}
			q.Stop(&timers[0])
			runtime.ReadMemStats(&after)
			if after.Mallocs == before.Mallocs {
				return
			}
			time.Sleep(time.Millisecond)
		}
		t.Errorf("%d allocations", after.Mallocs-before.Mallocs)
	})
}

func TestC(t *testing.T) { testSignal(t, channelWaiter) }

func TestFakeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, start := newQueue(t), time.Now()
		var timer local.Timer[int]
		for _, d := range []time.Duration{0, 1, time.Millisecond, 24 * time.Hour} {
			q.Reset(&timer, d)
			if n := takeDue(q, <-q.C()); n != 1 || time.Since(start) != d {
				t.Errorf("%d timers after %v, want one after %v", n, time.Since(start), d)
			}
			start = time.Now()
		}
		if _, err := q.Fd(); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("Fd: %v", err)
		}
	})
}

func TestTimeoutsThatKeepMovingShareWakeUps(t *testing.T) {
	q, timers := newQueue(t), make([]local.Timer[int], 1000)
	now, wakeups := time.Unix(0, 0), 0
	const timeouts, timeout, step = 10, time.Minute, 10 * time.Millisecond
	for i := range int(timeouts * timeout / step) {
		now = now.Add(step)
		q.ResetAt(&timers[i%len(timers)], now.Add(timeout))
		if next, _ := q.Next(); !next.After(now) {
			wakeups++
			if takeDue(q, now) != 0 {
				t.Fatal("a timer was early")
			}
		}
	}
	if most := len(timers) + 20*timeouts; wakeups > most {
		t.Errorf("%d wake-ups, want %d at most", wakeups, most)
	}
}

func TestNestedDueEnds(t *testing.T) {
	q, timers, now := newQueue(t), make([]local.Timer[int], 3), time.Now()
	for i := range timers {
		q.ResetAt(&timers[i], now)
	}
	yielded := 0
	for outer := range q.Due(now) {
		q.ResetAt(outer, now)
		yielded += 1 + takeDue(q, now)
		if yielded > len(timers) {
			t.Fatal("a timer was yielded twice")
		}
	}
	if q.Len() != 1 {
		t.Errorf("Len = %d", q.Len())
	}
}

func TestCloseFreesTheTimers(t *testing.T) {
	q, other, timers := newQueue(t), newQueue(t), make([]local.Timer[int], 4)
	wait := channelWaiter(t, q)
	for i, d := range []time.Duration{0, 0, time.Hour, math.MaxInt64} {
		q.Reset(&timers[i], d)
	}
	for timer := range q.Due(time.Now()) {
		q.ResetAt(timer, time.Unix(1, 0))
		q.Close()
	}
	for i := range timers {
		if q.Reset(&timers[i], 0) || q.Stop(&timers[i]) || other.Reset(&timers[i], 0) {
			t.Errorf("timer %d was pending", i)
		}
	}
	_, pending := q.Next()
	if _, err := q.Fd(); !errors.Is(err, fs.ErrClosed) || pending || q.Len() != 0 || wait(glance) {
		t.Errorf("after Close: Fd's error %v, Next %t, Len %d, or C was ready", err, pending, q.Len())
	}
}

func panicOf(f func()) (message string) {
	defer func() { message, _ = recover().(string) }()
	f()
	return ""
}

func TestMisuseSaysWhatIsWrong(t *testing.T) {
	q, other := newQueue(t), newQueue(t)
	var timer, copied local.Timer[int]
	q.Reset(&timer, time.Minute)
	reflect.ValueOf(&copied).Elem().Set(reflect.ValueOf(&timer).Elem()) // go vet refuses the assignment
	for _, c := range []struct {
		want string
		call func()
	}{
		{"another Queue", func() { other.Reset(&timer, time.Hour) }},
		{"another Queue", func() { other.Stop(&timer) }},
		{"copied", func() { q.Reset(&copied, time.Hour) }},
	} {
		if message := panicOf(c.call); !strings.Contains(message, c.want) {
			t.Errorf("panic %q, want one with %q", message, c.want)
		}
	}
	if q.Len() != 1 || other.Len() != 0 || !q.Stop(&timer) {
		t.Error("the misuse changed a queue")
	}
}

func TestResetFromDoesNotWrapAround(t *testing.T) {
	q, now := newQueue(t), time.Now().Add(time.Hour)
	q.ResetFrom(new(local.Timer[int]), now, math.MaxInt64)
	if takeDue(q, now) != 0 {
		t.Error("a timer for 292 years was due")
	}
}

func TestRemovedTimersAreCollected(t *testing.T) {
	q := newQueue(t)
	now := time.Now()
	takeDue(q, now)
	var removed []weak.Pointer[local.Timer[int]]
	armPast := func() *local.Timer[int] {
		timer := new(local.Timer[int])
		removed = append(removed, weak.Make(timer))
		q.ResetAt(timer, now)
		return timer
	}
	q.Stop(armPast())
	armPast()
	for range q.Due(now) {
		armPast()
	}
	takeDue(q, now)
	runtime.GC()
	for i, timer := range removed {
		if timer.Value() != nil {
			t.Errorf("the queue still holds timer %d", i)
		}
	}
	runtime.KeepAlive(q)
}
