package weakchan

import (
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type owner struct {
	Ref
	collected atomic.Bool
}

func (o *owner) ChannelCollected() { o.collected.Store(true) }

func hold(c chan time.Time) *owner {
	o := new(owner)
	o.Init(o, 0, false)
	o.Hold(c)
	return o
}

func needCollection(t *testing.T) {
	if !LetsGo() {
		t.Skip("with the goroutineleak profile, a Ref keeps its channel")
	}
}

func TestChannelIsCollectedWhileSendsAndOtherRefsComeAndGo(t *testing.T) {
	needCollection(t)
	kept := make(chan time.Time, 1)
	held, dropped := hold(kept), hold(make(chan time.Time, 1))
	var busy sync.WaitGroup
	var done atomic.Bool
	busy.Go(func() {
		for !done.Load() {
			brief := hold(make(chan time.Time, 1))
			dropped.Send(time.Time{})
			runtime.Gosched()
			brief.Release()
		}
	})
	for start := time.Now(); !dropped.collected.Load() && time.Since(start) < 20*time.Second; {
		runtime.GC()
	}
	done.Store(true)
	busy.Wait()

	held.Send(time.Time{})
	if !dropped.collected.Load() || held.collected.Load() || len(kept) != 1 {
		t.Errorf("collected: the dropped one %v, the kept one %v; %d values", dropped.collected.Load(), held.collected.Load(), len(kept))
	}
}

func (o *owner) hasLetGo() bool {
	o.group.mu.Lock()
	defer o.group.mu.Unlock()
	return o.isWeak
}

func within(limit time.Duration, ok func() bool) bool {
	for start := time.Now(); !ok() && time.Since(start) < limit; {
		time.Sleep(time.Millisecond)
	}
	return ok()
}

func TestACollectionIsHastenedOnlyIfMuchOfTheHeapIsDroppedTimers(t *testing.T) {
	needCollection(t)
	const patience = 20 * time.Second
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for _, test := range []struct {
		otherHeap int
		wait      time.Duration
		hastened  bool
	}{{64 << 20, 100 * time.Millisecond, false}, {0, patience, true}} {
		other, owners := make([]byte, test.otherHeap), make([]*owner, 3*dropBatch)
		for i := range owners {
			owners[i] = hold(make(chan time.Time, 1))
		}
		letGo := func() bool { return !slices.ContainsFunc(owners, func(o *owner) bool { return !o.hasLetGo() }) }
		runtime.GC()
		if !within(patience, letGo) {
			t.Fatal("a Ref still holds its channel after a collection")
		}
		before, _ := latestCollection()
		runtime.GC()
		hastened := within(test.wait, func() bool { cycle, _ := latestCollection(); return cycle > before+1 })
		if hastened != test.hastened {
			t.Errorf("beside %d other bytes, hastened = %v", len(other), hastened)
		}
		within(patience, func() bool { return !slices.ContainsFunc(owners, func(o *owner) bool { return !o.collected.Load() }) })
		runtime.KeepAlive(other)
	}
}
