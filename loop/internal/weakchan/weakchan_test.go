package weakchan

import (
	"runtime"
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

func TestChannelIsCollectedWhileSendsAndOtherRefsComeAndGo(t *testing.T) {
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
