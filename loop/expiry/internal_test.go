package expiry

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// A call can arm the timer again between the start of a firing and its taking of the lock.
func TestFiringStopsItsTimerThatACallArmedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := loop.Default()
		m := New[int, int](l, nil)
		defer m.Close()
		m.Set(1, 1, time.Hour)
		m.dispatcher.OnTimer(m.dispatcher.timer)
		if pending := l.Stats().Pending; pending != 1 {
			t.Errorf("%d timers are pending, want 1", pending)
		}
	})
}

// contend makes many calls wait for the shard of key 0.
func contend(m *Map[int, int]) {
	const waiters = 4 * contendedAt / waitWeight
	done := make(chan struct{})
	m.Update(0, time.Hour, func(int, bool) int {
		for range waiters {
			started := make(chan struct{})
			go func() {
				close(started)
				m.Get(0)
				done <- struct{}{}
			}()
			<-started
		}
		runtime.Gosched()
		return 0
	})
	for range waiters {
		<-done
	}
}

func TestShardsFollowKeysAndContention(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	if runtime.GOMAXPROCS(0) != 4 {
		t.Skip("needs several processors")
	}
	m := New[int, int](loop.Default(), nil)
	defer m.Close()
	size := 0
	for _, step := range []struct {
		keys      int
		contended bool
		shards    int
	}{
		{keys: 1, contended: true, shards: 1},
		{keys: 10, shards: 1},
		{keys: 10, contended: true, shards: 8},
		{keys: 1, shards: 1},
		{keys: 63, shards: 1},
		{keys: 64, shards: 8},
		{keys: 5000, contended: true, shards: 32},
		{keys: 100, shards: 8},
		{keys: 10, shards: 1},
	} {
		for ; size < step.keys; size++ {
			if err := m.Add(size, 0, time.Hour, 1e6); err != nil {
				t.Fatal(err)
			}
		}
		for ; size > step.keys; size-- {
			m.Delete(size - 1)
		}
		if step.contended {
			contend(m)
		}
		if shards := len(m.layout.Load().shards); shards != step.shards || m.Len() != size {
			t.Fatalf("%+v: %d shards hold %d keys", step, shards, m.Len())
		}
	}
}

// Go raises GOMAXPROCS by itself when a container gets more processors.
func TestLargeMapKeepsItsShardsWhenProcessorsAreAdded(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	m := New[int, int](loop.Default(), nil)
	defer m.Close()
	for key := range 5000 {
		m.Set(key, 0, time.Hour)
	}
	before := m.layout.Load()
	runtime.GOMAXPROCS(4)
	m.adapt(true)
	if m.layout.Load() != before {
		t.Error("every key was moved in one step")
	}
}

// Refresh asks for its wake-up after it has unlocked the key, so a Delete can come between.
func TestWakeUpForADeletedKeyLeavesNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := loop.Default()
		m := New[int, int](l, nil)
		m.Set(1, 1, time.Hour)
		m.Delete(1)
		now := m.engine.Now()
		m.dispatcher.expect(now, now+int64(time.Hour))
		if pending := l.Stats().Pending; pending != 0 {
			t.Errorf("%d timers are pending", pending)
		}
	})
}
