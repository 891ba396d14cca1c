package workload

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// Idle timeouts of random length are between these.
const (
	idleMin = 60 * time.Second
	idleMax = 70 * time.Second
)

// LoopIdle is Loop.IdleFunc on a loop with the given options.
func LoopIdle(opts ...loop.Option) Engine {
	return func() (Timers, error) {
		l, err := loop.New(opts...)
		return Timers{bank: func(n int, fire func()) bank { return &idleBank{l, make([]*loop.Idle, n), fire} }}, err
	}
}

type idleBank struct {
	loop  *loop.Loop
	idles []*loop.Idle
	fire  func()
}

func (b *idleBank) start(i int, d time.Duration)      { b.idles[i] = b.loop.IdleFunc(d, b.fire) }
func (b *idleBank) reset(i int, d time.Duration) bool { return b.idles[i].Reset(d) }
func (b *idleBank) stop(i int) bool                   { return b.idles[i].Stop() }

// ResetTimeouts measures resetting n timeouts, in random order, each time to a random
// 60 to 70 s. Each goroutine has its own share of them.
func ResetTimeouts(engine Engine, n, steps, goroutines int) Func {
	return func(env Env) (Sample, error) {
		r, err := newResidents(engine, n)
		if err != nil {
			return nil, err
		}
		rng, timeouts := env.rand(delayStream), make([]time.Duration, steps)
		for i := range n {
			r.bank.start(i, between(rng, idleMin, idleMax))
		}
		for k := range timeouts {
			timeouts[k] = between(rng, idleMin, idleMax)
		}
		share := n / goroutines
		order := randomOrder(env, share, steps)
		liveHeap()
		s, err := env.measure(func() (int, error) {
			return steps, inParallel(goroutines, func(g int) bool {
				for k := g * steps / goroutines; k < (g+1)*steps/goroutines; k++ {
					if !r.bank.reset(g*share+int(order[k]), timeouts[k]) {
						return false
					}
				}
				return true
			})
		})
		if err != nil {
			return nil, err
		}
		return s, r.check()
	}
}

// StartStopLone measures starting and stopping one timeout in each goroutine, with nothing else pending.
func StartStopLone(engine Engine, steps, goroutines int) Func {
	return func(env Env) (Sample, error) {
		timers, err := engine()
		if err != nil {
			return nil, err
		}
		return env.measure(func() (int, error) {
			return steps / goroutines * goroutines, inParallel(goroutines, func(int) bool {
				lone := timers.bank(1, func() {})
				lone.start(0, idleMin)
				for range steps / goroutines {
					if !lone.stop(0) || lone.reset(0, idleMin) {
						return false
					}
				}
				return true
			})
		})
	}
}

// inParallel runs work in n goroutines. Each reports whether it found its timers as they should be.
func inParallel(n int, work func(g int) bool) error {
	var (
		wg     sync.WaitGroup
		failed atomic.Bool
	)
	for g := range n {
		wg.Go(func() {
			if !work(g) {
				failed.Store(true)
			}
		})
	}
	wg.Wait()
	if failed.Load() {
		return errNotPending
	}
	return nil
}
