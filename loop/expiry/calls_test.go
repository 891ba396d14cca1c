package expiry_test

import (
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

func panics(f func()) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	f()
	return false
}

func inParallel(goroutines int, f func(goroutine int)) {
	var group sync.WaitGroup
	for goroutine := range goroutines {
		group.Go(func() { f(goroutine) })
	}
	group.Wait()
}

// blockOnlyWorker keeps a loop with one worker from calling expired, until release is called.
func blockOnlyWorker(l *loop.Loop) (release func()) {
	released := make(chan struct{})
	l.AfterFunc(0, func() { <-released })
	synctest.Wait()
	return func() {
		close(released)
		synctest.Wait()
	}
}

func TestUpdateLosesNoIncrement(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *loop.Loop) {
		total := unlessShort(1e6, 2e4)
		m := expiry.New[string, int](l, nil)
		inParallel(4, func(int) {
			for range total / 4 {
				m.Update("hits", time.Hour, func(n int, _ bool) int { return n + 1 })
			}
		})
		if n, _ := m.Get("hits"); n != total {
			t.Errorf("counted %d, want %d", n, total)
		}
	})
}

func TestDeleteIfSparesTheValueThatTookOver(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *loop.Loop) {
		m := expiry.New[string, int](l, nil)
		m.Set("ada", 0, time.Hour)
		for old := range unlessShort(20000, 1000) {
			var replaced, deleted bool
			inParallel(2, func(goroutine int) {
				if goroutine == old%2 {
					_, replaced = m.Set("ada", old+1, time.Hour)
				} else {
					_, deleted = m.DeleteIf("ada", func(v int) bool { return v == old })
				}
			})
			if v, _ := m.Get("ada"); v != old+1 || replaced == deleted {
				t.Fatalf("the key holds %d, want %d; replaced %t, deleted %t", v, old+1, replaced, deleted)
			}
		}
	})
}

func TestPanicInAFunctionLeavesTheMapUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := expiry.New[int, int](newLoop(t), nil)
		m.Set(1, 7, time.Second)
		for _, call := range []func(){
			func() { m.Update(1, time.Hour, func(int, bool) int { panic("in f") }) },
			func() { m.Update(2, time.Hour, func(int, bool) int { panic("in f") }) },
			func() { m.DeleteIf(1, func(int) bool { panic("in f") }) },
		} {
			if !panics(call) {
				t.Error("the panic did not reach the caller")
			}
			left, _ := m.TTL(1)
			if all := maps.Collect(m.All()); !maps.Equal(all, map[int]int{1: 7}) || left != time.Second {
				t.Fatalf("the map holds %v, with %v left", all, left)
			}
		}
	})
}

func TestCallFromABubblePanicsAndTheMapGoesOn(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *loop.Loop) {
		var expired atomic.Int32
		m := expiry.New(l, func(int, int) { expired.Add(1) })
		m.Set(1, 1, time.Hour)
		synctest.Test(t, func(t *testing.T) {
			for name, call := range map[string]func(){
				"Set":     func() { m.Set(1, 2, time.Second) },
				"Add":     func() { _ = m.Add(2, 2, time.Second, 2) },
				"Refresh": func() { m.Refresh(1, time.Second) },
			} {
				if !panics(call) {
					t.Errorf("%s did not panic", name)
				}
			}
		})
		if err := m.Add(2, 2, time.Millisecond, 2); err != nil {
			t.Fatal(err)
		}
		eventually(t, "a later key has expired", func() bool { return expired.Load() == 1 })
		if v, _ := m.Get(1); v != 1 {
			t.Errorf("the first key holds %d, want 1", v)
		}
	})
}

func TestAddFillsTheMapExactlyToItsLimit(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *loop.Loop) {
		for _, limit := range []int{1, 10, 1000, unlessShort(20000, 3000)} {
			m := expiry.New[int, int](l, nil)
			inParallel(4, func(goroutine int) {
				for i := range limit {
					_ = m.Add(4*i+goroutine, 0, time.Hour, limit)
				}
			})
			if m.Len() != limit {
				t.Fatalf("%d keys with a limit of %d", m.Len(), limit)
			}
			for key := range m.All() {
				if err := m.Add(key, 0, time.Hour, limit); !errors.Is(err, expiry.ErrExists) {
					t.Errorf("Add of a live key to a full map = %v", err)
				}
				m.Delete(key)
				break
			}
			if first, second := m.Add(-1, 0, time.Hour, limit), m.Add(-2, 0, time.Hour, limit); first != nil || !errors.Is(second, expiry.ErrFull) {
				t.Errorf("with room for one of %d keys, Add = %v and then %v", limit, first, second)
			}
		}
	})
}

func TestAddCountsKeysThatSetStored(t *testing.T) {
	const keys = 20000
	m := expiry.New[int, int](newLoop(t), nil)
	for key := range keys {
		m.Set(key, 0, time.Hour)
	}
	if full, free := m.Add(-1, 0, time.Hour, keys), m.Add(-1, 0, time.Hour, keys+keys/15); !errors.Is(full, expiry.ErrFull) || free != nil {
		t.Errorf("Add at the limit = %v; a sixteenth below it = %v", full, free)
	}
}

func TestAddMakesRoomFromOverdueKeysInBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 600
		l, expired, added := newLoop(t, loop.WithWorkers(1)), 0, 0
		m := expiry.New(l, func(int, int) { expired++ })
		release := blockOnlyWorker(l)
		for round := range 10 {
			for m.Add(added, 0, time.Second, limit) == nil {
				added++
			}
			if round < 2 && m.Len() != limit {
				t.Fatalf("round %d: Add refused with %d live keys", round, m.Len())
			}
			time.Sleep(time.Second)
		}
		if added > 2*limit+1024+limit {
			t.Errorf("the map holds %d values", added)
		}
		release()
		if err := m.Add(added, 0, expiry.Never, limit); expired != added || err != nil {
			t.Errorf("%d of %d values expired, and then Add = %v", expired, added, err)
		}
	})
}

func TestOverdueValueThatACallFindsStillExpires(t *testing.T) {
	for name, call := range map[string]func(*expiry.Map[int, int]){
		"Set":    func(m *expiry.Map[int, int]) { m.Set(0, 2, expiry.Never) },
		"Delete": func(m *expiry.Map[int, int]) { m.Delete(0) },
		"Set, and the map grows": func(m *expiry.Map[int, int]) {
			for key := range 100 {
				m.Set(key, 2, expiry.Never)
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			l, expired := newLoop(t, loop.WithWorkers(1)), 0
			m := expiry.New(l, func(_, v int) { expired += v })
			release := blockOnlyWorker(l)
			m.Set(0, 1, time.Second)
			time.Sleep(time.Second)
			call(m)
			release()
			if expired != 1 {
				t.Errorf("%s: the expired values add up to %d, want 1", name, expired)
			}
		})
	}
}

func TestAllAndLenSkipAnOverdueNaN(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(t, loop.WithWorkers(1))
		m := expiry.New[float64, int](l, nil)
		release := blockOnlyWorker(l)
		defer release()
		m.Set(math.NaN(), 1, time.Second)
		m.Set(math.NaN(), 2, time.Hour)
		time.Sleep(time.Second)
		values := slices.Collect(maps.Values(maps.Collect(m.All())))
		if !slices.Equal(values, []int{2}) || m.Len() != 1 {
			t.Errorf("All yielded %v, and Len is %d", values, m.Len())
		}
	})
}
