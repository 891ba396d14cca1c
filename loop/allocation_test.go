package loop

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"time"
	"unsafe"
	"weak"
)

func TestTimerIs48Bytes(t *testing.T) {
	if size := unsafe.Sizeof(Timer{}); size > 48 {
		t.Errorf("a Timer is %d bytes", size)
	}
}

func TestTimerOperationsAllocateNothingInTheSteadyState(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inRealTime(t, func(t *testing.T, open opener) {
			l, fired := open(), make(chan struct{}, 1)
			handler := handlerFunc(func(*Timer) { fired <- struct{}{} })
			timer, others := new(Timer), make([]Timer, 200)
			timer.Init(l, handler, opts...)
			for i := range others {
				others[i].Init(l, handler, opts...)
			}
			for name, operation := range map[string]func(){
				"Init":           func() { timer.Init(l, handler, opts...) },
				"Reset and Stop": func() { timer.Reset(time.Hour); timer.Reset(2 * time.Hour); timer.Reset(time.Minute); timer.Stop() },
				"ResetAt, When and StopWait": func() {
					timer.ResetAt(time.Now().Add(time.Hour))
					timer.When()
					_, _ = timer.StopWait(t.Context())
				},
				"many timers": func() {
					for i := range others {
						others[i].Reset(time.Minute << (i % 20))
					}
					for i := range others {
						others[i].Stop()
					}
				},
				"firing at once":       func() { timer.Reset(0); <-fired },
				"firing after a sleep": func() { timer.Reset(50 * time.Microsecond); <-fired },
			} {
				if name == "firing after a sleep" && runtime.GOOS == "js" {
					continue // there Go's own scheduler allocates to go to sleep
				}
				if allocs := testing.AllocsPerRun(50, operation); allocs != 0 {
					t.Errorf("%s: %v allocations", name, allocs)
				}
				if _, err := timer.StopWait(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
		})
	})
}

func TestAfterFuncAllocatesOnlyTheTimer(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		if allocs := testing.AllocsPerRun(1000, func() { l.AfterFunc(time.Hour, doNothing, Inline()).Stop() }); allocs != 1 {
			t.Errorf("%v allocations", allocs)
		}
	})
}

func TestLoopDropsItsReferencesToATimer(t *testing.T) {
	for name, end := range map[string]func(*Loop, *Timer){
		"stopped": func(_ *Loop, timer *Timer) { timer.Stop() },
		"fired":   func(_ *Loop, timer *Timer) { timer.Reset(time.Millisecond) },
		"closed":  func(l *Loop, _ *Timer) { _ = l.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
				inRealTime(t, func(t *testing.T, open opener) {
					l := open()
					// Neighbours in the store stay alive, and must not point to the timers that go.
					var kept []*Timer
					refs := make([]weak.Pointer[Timer], 300)
					for i := range refs {
						kept = append(kept, l.AfterFunc(time.Hour, doNothing, opts...))
						refs[i] = weak.Make(l.AfterFunc(time.Hour, doNothing, opts...))
					}
					for _, ref := range refs {
						end(l, ref.Value())
					}
					eventually(t, "the timers to be collected", func() bool {
						runtime.GC()
						for _, ref := range refs {
							if ref.Value() != nil {
								return false
							}
						}
						return true
					})
					runtime.KeepAlive(kept)
				})
			})
		})
	}
}

func TestMemoryReturnsAfterManyTimersAreStopped(t *testing.T) {
	if testing.Short() {
		t.Skip("needs many timers to tell")
	}
	liveHeap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	inRealTime(t, func(t *testing.T, open opener) {
		l, rng := open(), rand.New(rand.NewPCG(9, 10))
		before := liveHeap()
		timers := make([]*Timer, 300_000)
		for i := range timers {
			timers[i] = l.AfterFunc(time.Hour+time.Duration(rng.Int64N(int64(time.Hour))), doNothing)
		}
		held := liveHeap() - before
		for _, timer := range timers {
			timer.Stop()
		}
		clear(timers)
		slice := int64(len(timers)) * int64(unsafe.Sizeof(timers[0]))
		if left := liveHeap() - before - slice; left > held/20 {
			t.Errorf("%d of %d bytes are still held", left, held)
		}
		runtime.KeepAlive(timers)
	})
}
