package expiry_test

import (
	"errors"
	"log/slog"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

func newLoop(t testing.TB, opts ...loop.Option) *loop.Loop {
	t.Helper()
	l, err := loop.New(append(opts, loop.WithLogger(slog.New(slog.DiscardHandler)))...)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func eachBackend(t *testing.T, test func(*testing.T, *loop.Loop)) {
	t.Parallel()
	for _, backend := range []loop.Backend{loop.Epoll, loop.Wheel} {
		t.Run(backend.String(), func(t *testing.T) {
			t.Parallel()
			test(t, newLoop(t, loop.WithBackend(backend)))
		})
	}
}

func unlessShort(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func TestBlockedCallsHoldUpNoOther(t *testing.T) {
	test := func(t *testing.T, l *loop.Loop) {
		const keys = 2500 // several batches
		var started atomic.Int32
		release := make(chan struct{})
		defer close(release)
		m := expiry.New(l, func(int, struct{}) {
			started.Add(1)
			<-release
		})
		for key := range keys {
			m.Set(key, struct{}{}, 20*time.Millisecond)
		}
		m.Set(keys, struct{}{}, 50*time.Millisecond)
		eventually(t, "all have started", func() bool { return started.Load() == keys+1 })
	}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		test(t, newLoop(t))
		if time.Since(start) > 51*time.Millisecond {
			t.Errorf("it took %v of fake time", time.Since(start))
		}
	})
	eachBackend(t, test)
}

func TestWorkerLimitHoldsAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var finished atomic.Int32
		m := expiry.New(newLoop(t, loop.WithWorkers(3)), func(int, int) {
			time.Sleep(time.Second)
			finished.Add(1)
		})
		for key := range 30 {
			m.Set(key, 0, 0)
		}
		for second := range int32(10) {
			time.Sleep(time.Second)
			synctest.Wait()
			if finished.Load() != 3*(second+1) {
				t.Fatalf("%d calls finished in %d s", finished.Load(), second+1)
			}
		}
	})
}

func TestPanicAndGoexitLoseNoOtherValue(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *loop.Loop) {
		var calls atomic.Int32
		m := expiry.New(l, func(key, _ int) {
			calls.Add(1)
			switch key % 3 {
			case 0:
				panic("in expired")
			case 1:
				runtime.Goexit()
			}
		})
		for key := range 300 {
			m.Set(key, 0, 5*time.Millisecond)
		}
		eventually(t, "all were called and counted", func() bool { return calls.Load() == 300 && l.Stats().Panics == 200 })
	})
}

func TestExpiredMayCallTheMap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m *expiry.Map[string, int]
		done := make(chan time.Time)
		m = expiry.New(newLoop(t), func(key string, left int) {
			if left > 0 {
				m.Set(key, left-1, time.Duration(left%2)*time.Second)
				return
			}
			m.Close()
			done <- time.Now()
		})
		start := time.Now()
		m.Set("again", 10, 0)
		if took := (<-done).Sub(start); took != 5*time.Second {
			t.Errorf("took %v, want 5s", took)
		}
	})
}

func TestCloseDropsEverythingAndLeavesNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(t, loop.WithWorkers(1))
		var calls atomic.Int32
		release := make(chan struct{})
		m := expiry.New(l, func(int, int) {
			calls.Add(1)
			<-release
		})
		for key := range 100 {
			m.Set(key, key, time.Duration(key/10+1)*time.Second)
		}
		time.Sleep(5 * time.Second) // one call blocks; some values are in its batch, and some overdue
		m.Set(20, 0, time.Second)   // displaces one
		m.Close()
		m.Close()
		close(release)
		_, replaced := m.Set(99, 0, time.Second)
		_, found := m.GetOrSet(99, 0, time.Second)
		synctest.Wait()
		if replaced || found || m.Reset(99, time.Second) || m.Len() != 0 || l.Stats().Pending != 0 {
			t.Errorf("after Close: replaced %t, found %t, Len %d, Pending %d", replaced, found, m.Len(), l.Stats().Pending)
		}
		time.Sleep(time.Hour)
		if calls.Load() != 1 {
			t.Errorf("%d calls, want only the one from before Close", calls.Load())
		}
	})
}

func TestDeadlinesHoldOnAClosedLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(t)
		m := expiry.New(l, func(int, int) { t.Error("expired ran") })
		l.Close()
		m.Set(1, 1, time.Second)
		_, before := m.Get(1)
		time.Sleep(time.Second)
		if _, after := m.Get(1); !before || after {
			t.Errorf("found before the deadline: %t; at it: %t", before, after)
		}
	})
}

func TestClosingTheLoopEndsABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(t, loop.WithWorkers(1))
		calls := 0
		m := expiry.New(l, func(int, int) { calls++; l.Close() })
		for key := range 100 {
			m.Set(key, key, time.Second)
		}
		<-l.Done()
		synctest.Wait()
		if calls != 1 {
			t.Errorf("%d calls, want only the one that closed the loop", calls)
		}
	})
}

func TestAllLetsTheBodyChangeTheMap(t *testing.T) {
	m := expiry.New[int, int](newLoop(t), nil)
	const keys = 20000
	for key := range keys {
		m.Set(key, key^1, time.Hour)
	}
	yielded := 0
	for key, partner := range m.All() {
		_, first := m.Delete(key)
		if _, second := m.Delete(partner); !first || !second {
			t.Fatalf("key %d was yielded after its deletion", key)
		}
		yielded++
	}
	if yielded != keys/2 {
		t.Errorf("%d keys were yielded, want %d", yielded, keys/2)
	}
	m.Set(1, 1, time.Hour)
	m.Set(2, 2, time.Hour)
	for range m.All() {
		break // the runtime panics if All goes on
	}
}

func TestOddKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		m := expiry.New(newLoop(t), func(any, int) { calls.Add(1) })
		for _, key := range []any{math.NaN(), math.NaN(), nil, 0.0, math.Copysign(0, -1)} {
			m.Set(key, 0, time.Second)
		}
		func() {
			defer func() {
				if recover() == nil {
					t.Error("a slice was taken as a key")
				}
			}()
			m.Set([]int{}, 0, time.Second)
		}()
		yielded := 0
		for range m.All() {
			yielded++
		}
		if yielded != 4 || m.Len() != 4 {
			t.Errorf("All yielded %d keys, and Len is %d; want 4", yielded, m.Len())
		}
		time.Sleep(2 * time.Second)
		if calls.Load() != 4 || m.Len() != 0 {
			t.Errorf("%d values expired, want 4; Len %d", calls.Load(), m.Len())
		}
	})
}

func TestValuesThatLeftAreCollected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type session [64]byte // too large to share an allocation
		m := expiry.New(newLoop(t), func(int, *session) {})
		var refs []weak.Pointer[session]
		for key := range 300 {
			s := new(session)
			refs = append(refs, weak.Make(s))
			m.Set(key/2, s, time.Duration(key%3)*time.Second)
			m.Delete(key / 5)
		}
		time.Sleep(time.Minute)
		runtime.GC()
		for i, ref := range refs {
			if ref.Value() != nil {
				t.Fatalf("value %d is still held", i)
			}
		}
		m.Close()
	})
}

// A slow machine merges more wake-ups, never fewer.
func TestDenseDeadlinesShareWakeUps(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *loop.Loop) {
		const keys, span = 20000, 200 * time.Millisecond
		var calls atomic.Int32
		m := expiry.New(l, func(int, int) { calls.Add(1) })
		first := time.Now().Add(1500 * time.Millisecond)
		for key := range keys {
			m.Set(key, 0, max(time.Until(first)+span/keys*time.Duration(key), 1100*time.Millisecond))
		}
		eventually(t, "all have expired", func() bool { return calls.Load() == keys })
		if fired := l.Stats().Fired; fired > keys/10 {
			t.Errorf("%d firings for %d keys in %v", fired, keys, span)
		}
	})
}

func TestNoWakeUpsWhileNothingIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(t)
		m := expiry.New[int, int](l, nil)
		m.Set(0, 0, math.MaxInt64)
		for key := range 1000 {
			m.Set(key+1, 0, 12*time.Hour)
		}
		time.Sleep(11 * time.Hour)
		if l.Stats().Fired != 0 {
			t.Errorf("%d firings", l.Stats().Fired)
		}
		time.Sleep(2 * time.Hour)
		if m.Len() != 1 || l.Stats().Pending != 0 {
			t.Errorf("Len %d, Pending %d; want 1 and 0", m.Len(), l.Stats().Pending)
		}
	})
}

func TestCallsThatWaitForTimersAllFinish(t *testing.T) {
	const keys = 5000
	test := func(t *testing.T, l *loop.Loop, wait time.Duration) {
		var started, finished sync.WaitGroup
		started.Add(keys)
		finished.Add(keys)
		m := expiry.New(l, func(int, int) {
			defer finished.Done()
			started.Done()
			started.Wait()
			fired := make(chan struct{})
			l.AfterFunc(wait, func() { close(fired) })
			<-fired
		})
		for key := range keys {
			m.Set(key, 0, time.Millisecond)
		}
		finished.Wait()
	}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		test(t, newLoop(t), time.Second)
		if took := time.Since(start); took != time.Second+time.Millisecond {
			t.Errorf("it took %v of fake time", took)
		}
	})
	if !testing.Short() {
		eachBackend(t, func(t *testing.T, l *loop.Loop) { test(t, l, 10*time.Millisecond) })
	}
}

func TestAllYieldsSteadyKeysOnceWhileShardsChange(t *testing.T) {
	const steady = 20
	for _, sizes := range [][]int{{0, 3000}, {3000, 0}, {100, 0, 600, 0, 3000, 200}} {
		m := expiry.New[int, int](newLoop(t), nil)
		size := 0
		resize := func(extra int) {
			for ; size < steady+extra; size++ {
				m.Set(size, 0, time.Hour)
			}
			for ; size > steady+extra; size-- {
				m.Delete(size - 1)
			}
		}
		resize(sizes[0])
		seen, steadySeen := map[int]int{}, 0
		for key := range m.All() {
			seen[key]++
			if key < steady {
				steadySeen++
				resize(sizes[steadySeen/3%len(sizes)])
			}
			if seen[key] > 1 {
				t.Fatalf("sizes %v: key %d was yielded twice", sizes, key)
			}
		}
		if steadySeen != steady {
			t.Errorf("sizes %v: %d of %d steady keys were yielded", sizes, steadySeen, steady)
		}
	}
}

// A large map reuses its batches, and here several slow calls share each one.
func TestSlowCallsInALargeMapGetEachValueOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const staying, expiring = 3000, 500
		var calls [expiring]atomic.Int32
		m := expiry.New(newLoop(t), func(key, _ int) {
			calls[key].Add(1)
			time.Sleep(time.Duration(key%7) * time.Second)
		})
		for key := range staying {
			m.Set(expiring+key, 0, expiry.Never)
		}
		for key := range expiring {
			m.Set(key, 0, time.Duration(key/10+1)*time.Second)
		}
		time.Sleep(time.Hour)
		for key := range calls {
			if n := calls[key].Load(); n != 1 {
				t.Fatalf("key %d expired %d times", key, n)
			}
		}
	})
}
