package expiry_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

func TestDrainYieldsEveryValueThatExpiredDoesNotGet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 3000
		l, seen, release := newLoop(t, loop.WithWorkers(1)), map[int]int{}, make(chan struct{})
		m := expiry.New(l, func(_, v int) {
			seen[v]++
			<-release
		})
		for key := range keys {
			m.Set(key, key, time.Duration(key%3+1)*time.Second)
		}
		time.Sleep(2 * time.Second) // a third are in a blocked batch, and a third are overdue
		synctest.Wait()
		m.Set(1, keys, time.Hour) // sets an overdue value aside
		first := m.Drain()
		if err := m.Add(-1, 0, time.Hour, 0); !errors.Is(err, expiry.ErrClosed) || l.Stats().Pending != 0 {
			t.Errorf("before the loop over Drain, Add = %v and %d timers are pending", err, l.Stats().Pending)
		}
		for _, v := range first {
			seen[v]++
			break
		}
		close(release)
		synctest.Wait()
		for key, v := range m.Drain() {
			seen[v]++
			m.Delete(key)
		}
		for v := range keys + 1 {
			if seen[v] != 1 {
				t.Fatalf("value %d left %d times", v, seen[v])
			}
		}
	})
}

func TestCloseDropsWhatDrainLeft(t *testing.T) {
	m := expiry.New[int, int](newLoop(t), nil)
	m.Set(1, 1, time.Hour)
	rest := m.Drain()
	m.Close()
	for key := range rest {
		t.Errorf("key %d was yielded after Close", key)
	}
	if v := m.Update(1, time.Hour, func(v int, _ bool) int { return v + 5 }); v != 5 || m.Len() != 0 {
		t.Errorf("on a closed map, Update = %d and Len = %d", v, m.Len())
	}
}

// Each call waits until all have started, so they finish only if they run at once.
func TestShutdownDeliversDueValuesAtOnce(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *loop.Loop) {
		const keys = 3000 // several batches
		var started sync.WaitGroup
		var calls atomic.Int32
		started.Add(keys)
		filled, first := make(chan struct{}), make(chan struct{})
		m := expiry.New(l, func(int, int) {
			if calls.Add(1) == 1 {
				close(first)
			}
			<-filled
			started.Done()
			started.Wait()
		})
		for key := range keys {
			m.Set(key, 0, 0)
		}
		m.Set(-1, 0, time.Hour)
		close(filled)
		<-first
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		if err := l.Shutdown(ctx); err != nil || calls.Load() != keys {
			t.Errorf("Shutdown = %v after %d calls", err, calls.Load())
		}
	})
}

// shutDownDuringFirstCall makes keys due together, and starts Shutdown while only one call of
// expired has started. It returns how long Shutdown took. Call it in a bubble.
func shutDownDuringFirstCall(t *testing.T, workers, keys int, expired func(m *expiry.Map[int, int], key int)) (*loop.Loop, time.Duration) {
	l := newLoop(t, loop.WithWorkers(workers))
	// The other workers are busy until timers have stopped firing.
	others, proceed := make(chan struct{}), make(chan struct{})
	for range workers - 1 {
		l.AfterFunc(0, func() { <-others })
	}
	var m *expiry.Map[int, int]
	m = expiry.New(l, func(key, _ int) {
		<-proceed
		expired(m, key)
	})
	for key := range keys {
		m.Set(key, 0, time.Second)
	}
	time.Sleep(time.Second)
	synctest.Wait()
	start, done := time.Now(), make(chan error)
	go func() { done <- l.Shutdown(context.Background()) }()
	synctest.Wait()
	close(others)
	synctest.Wait()
	close(proceed)
	if err := <-done; err != nil {
		t.Error(err)
	}
	return l, time.Since(start)
}

func TestShutdownKeepsToTheWorkerLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		_, took := shutDownDuringFirstCall(t, 3, 31, func(*expiry.Map[int, int], int) {
			calls.Add(1)
			time.Sleep(time.Second)
		})
		if calls.Load() != 31 || took != 11*time.Second {
			t.Errorf("%d calls in %v, want 31 in 11s", calls.Load(), took)
		}
	})
}

func TestShutdownEndsThoughExpiredSetsKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		shutDownDuringFirstCall(t, 3, 10, func(m *expiry.Map[int, int], key int) {
			if calls.Add(1) < 100 {
				time.Sleep(time.Millisecond)
				m.Set(key, 0, 0)
			}
		})
		if calls.Load() != 10 {
			t.Errorf("%d calls, want 10", calls.Load())
		}
	})
}

func TestPanicsDuringShutdownAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		l, _ := shutDownDuringFirstCall(t, 50, 20, func(*expiry.Map[int, int], int) {
			if calls.Add(1) > 1 {
				panic("in expired")
			}
		})
		if calls.Load() != 20 || l.Stats().Panics != 19 {
			t.Errorf("%d calls and %d panics, want 20 and 19", calls.Load(), l.Stats().Panics)
		}
	})
}

// A call that finds a key overdue sets its value aside for expired, at any time.
func TestShutdownEndsThoughCallsFindKeysOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		shutDownDuringFirstCall(t, 3, 1, func(m *expiry.Map[int, int], key int) {
			if calls.Add(1) < 100 {
				m.Set(key, 0, time.Millisecond)
				time.Sleep(time.Millisecond)
				m.Get(key)
			}
		})
		if calls.Load() > 2 {
			t.Errorf("%d calls, want at most 2", calls.Load())
		}
	})
}

func TestShutdownGoesOnAfterAPanicAtTheWorkerLimit(t *testing.T) {
	for name, fail := range map[string]func(){"panic": func() { panic("in expired") }, "Goexit": runtime.Goexit} {
		for _, workers := range []int{1, 3} {
			synctest.Test(t, func(t *testing.T) {
				var calls atomic.Int32
				shutDownDuringFirstCall(t, workers, 20, func(*expiry.Map[int, int], int) {
					calls.Add(1)
					time.Sleep(time.Second)
					fail()
				})
				if calls.Load() != 20 {
					t.Errorf("%s, %d workers: %d calls, want 20", name, workers, calls.Load())
				}
			})
		}
	}
}
