package workload

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// arrivals records how late each of several timers was. Each has its own element of late.
type arrivals struct {
	late []time.Duration
	left atomic.Int64
	done chan struct{} // closed by the last to arrive
}

func newArrivals(n int) *arrivals {
	a := &arrivals{late: make([]time.Duration, n), done: make(chan struct{})}
	a.left.Store(int64(n))
	return a
}

func (a *arrivals) record(i int, due time.Time) {
	a.late[i] = time.Since(due)
	if a.left.Add(-1) == 0 {
		close(a.done)
	}
}

// A Crowd is N waits that end evenly over Span, the first of them Lead after arming begins.
type Crowd struct {
	N          int
	Lead, Span time.Duration
	// Work is how long each computes when its wait has ended.
	Work time.Duration
	// Sleep makes each a sleeping goroutine in place of a callback.
	Sleep bool
}

// loadLead is how long the load runs before a crowd's first deadline. It starts after the
// arming, which it would slow down many times over.
const loadLead = 100 * time.Millisecond

// CrowdLateness measures how late the waits of a crowd end while load runs in the same process.
func CrowdLateness(engine Engine, c Crowd, load Load) Func {
	return func(env Env) (Sample, error) {
		timers, err := engine()
		if err != nil {
			return nil, err
		}
		loadStart := time.Now().Add(env.allow(c.Lead))
		first := loadStart.Add(loadLead)
		arrived := c.arm(timers, first)
		if time.Now().After(loadStart) {
			return nil, ErrOverrun
		}
		time.Sleep(time.Until(loadStart))
		checkLoad, err := load()
		if err != nil {
			return nil, err
		}
		s, err := env.measure(func() (int, error) { return c.N, await(arrived.done, loadLead+c.Span) })
		if err := errors.Join(err, checkLoad()); err != nil {
			return nil, err
		}
		return s, s.addLateness(arrived.late)
	}
}

func (c Crowd) arm(timers Timers, first time.Time) *arrivals {
	arrived := newArrivals(c.N)
	var sleepers sync.WaitGroup
	for i := range c.N {
		due := first.Add(c.Span / time.Duration(c.N) * time.Duration(i))
		arrive := func() {
			arrived.record(i, due)
			compute(c.Work)
		}
		if !c.Sleep {
			timers.afterFunc(time.Until(due), arrive)
			continue
		}
		sleepers.Add(1)
		go func() {
			sleepers.Done()
			// A sleep that fails never arrives, which fails the measurement.
			if timers.sleep(time.Until(due)) == nil {
				arrive()
			}
		}()
	}
	sleepers.Wait()
	return arrived
}
