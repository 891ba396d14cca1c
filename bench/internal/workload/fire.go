package workload

import (
	"fmt"
	"sync/atomic"
	"time"
)

// A Wave is N timers that all fire. Arming begins Lead before the first is due,
// and the deadlines are spaced evenly over Span.
type Wave struct {
	N          int
	Lead, Span time.Duration
	Order      Order
}

// Order is the order in which a wave's deadlines are armed.
type Order int

// The orders.
const (
	Ascending Order = iota
	Descending
	Scattered
)

// ranks returns a function from the order of arming to the order of the deadlines.
func (w Wave) ranks(env Env) func(i int) int {
	switch w.Order {
	case Descending:
		return func(i int) int { return w.N - 1 - i }
	case Scattered:
		shuffled := env.rand(orderStream).Perm(w.N)
		return func(i int) int { return shuffled[i] }
	default:
		return func(i int) int { return i }
	}
}

// An armedWave is a wave under way.
type armedWave struct {
	n           int64
	first, last time.Time     // deadlines
	startCPU    time.Duration // of the process, before arming
	fired       atomic.Int64
	finished    time.Time // of the last callback; set before done is closed
	done        chan struct{}
}

func (w Wave) arm(env Env, timers Timers) (*armedWave, error) {
	rank := w.ranks(env)
	a := &armedWave{n: int64(w.N), startCPU: processCPU(), done: make(chan struct{})}
	b := timers.bank(w.N, func() {
		if a.fired.Add(1) == a.n {
			a.finished = time.Now()
			close(a.done)
		}
	})
	gap := w.Span / time.Duration(w.N)
	a.first = time.Now().Add(env.allow(max(w.Lead, timers.armingCost*time.Duration(w.N))))
	a.last = a.first.Add(gap * time.Duration(w.N-1))
	for i := range w.N {
		b.start(i, time.Until(a.first.Add(gap*time.Duration(rank(i)))))
	}
	if time.Now().After(a.first) {
		return nil, ErrOverrun
	}
	return a, nil
}

func (a *armedWave) wait() error { return await(a.done, time.Until(a.last)) }

// check looks for callbacks that ran twice, or earlier than the coarsest peer's tick explains.
func (a *armedWave) check() error {
	if early := a.last.Sub(a.finished); early > 2*goZeroTick {
		return fmt.Errorf("the last timer fired %v early", early)
	}
	time.Sleep(10 * time.Millisecond)
	if n := a.fired.Load(); n != a.n {
		return fmt.Errorf("%d timers fired %d times", a.n, n)
	}
	return nil
}

// Fire measures a wave. CPU runs from the end of arming, so it includes whatever
// filing was put off; Wall is the time from the last deadline until all have run.
func Fire(engine Engine, w Wave) Func {
	return func(env Env) (Sample, error) {
		timers, err := engine()
		if err != nil {
			return nil, err
		}
		a, err := w.arm(env, timers)
		if err != nil {
			return nil, err
		}
		s, err := env.measure(func() (int, error) { return w.N, a.wait() })
		if err != nil {
			return nil, err
		}
		s[CPUArming] = float64(processCPU()-a.startCPU) / float64(w.N)
		s[Wall] = float64(a.finished.Sub(a.last))
		return s, a.check()
	}
}
