package workload

import "time"

// BehindSleepers measures the lateness of one timer that is due gap after n callbacks, which are due
// together and each sleep for nap. It fails unless all of them finish.
func BehindSleepers(engine Engine, n int, lead, nap, gap time.Duration) Func {
	return func(env Env) (Sample, error) {
		timers, err := engine()
		if err != nil {
			return nil, err
		}
		due := time.Now().Add(env.allow(lead))
		sleepers, probe := newArrivals(n), newArrivals(1)
		for i := range n {
			timers.afterFunc(time.Until(due), func() {
				time.Sleep(nap)
				sleepers.record(i, due.Add(nap))
			})
		}
		probeDue := due.Add(gap)
		timers.afterFunc(time.Until(probeDue), func() { probe.record(0, probeDue) })
		if time.Now().After(due) {
			return nil, ErrOverrun
		}
		s, err := env.measure(func() (int, error) {
			if err := await(probe.done, time.Until(probeDue)); err != nil {
				return 0, err
			}
			return n, await(sleepers.done, nap)
		})
		if err != nil {
			return nil, err
		}
		s[Wall] = float64(time.Since(due))
		return s, s.addLateness(probe.late)
	}
}
