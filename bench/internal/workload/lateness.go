package workload

import (
	"errors"
	"fmt"
	"time"
)

// A Chain waits out each delay in turn, arming the next timer from the callback
// of the last, and returns how late each callback was entered.
type Chain func(delays []time.Duration) ([]time.Duration, error)

// Callbacks chains an engine's timers.
func Callbacks(engine Engine) Chain {
	return func(delays []time.Duration) ([]time.Duration, error) {
		timers, err := engine()
		if err != nil {
			return nil, err
		}
		var (
			b     bank
			due   time.Duration
			start = time.Now()
			late  = make([]time.Duration, 0, len(delays))
			done  = make(chan struct{})
		)
		// The limit cuts the chain short on an engine that is very late every time.
		limit := 5*time.Second + 3*time.Millisecond*time.Duration(len(delays))
		arm := func() {
			i := len(late)
			due = time.Since(start) + delays[i]
			b.start(i, delays[i])
		}
		b = timers.bank(len(delays), func() {
			late = append(late, time.Since(start)-due)
			if len(late) == len(delays) || due > limit {
				close(done)
				return
			}
			arm()
		})
		arm()
		if err := await(done, limit); err != nil {
			return nil, err
		}
		return late, nil
	}
}

// Lateness measures n chained timers of 0.1 to 2 ms while load runs in the same process.
func Lateness(chain Chain, load Load, n int) Func {
	return func(env Env) (Sample, error) {
		rng, delays := env.rand(delayStream), make([]time.Duration, n)
		for i := range delays {
			delays[i] = between(rng, 100*time.Microsecond, 2*time.Millisecond)
		}
		checkLoad, err := load()
		if err != nil {
			return nil, err
		}
		var late []time.Duration
		s, err := env.measure(func() (int, error) {
			late, err = chain(delays)
			return len(late), err
		})
		if err := errors.Join(err, checkLoad()); err != nil {
			return nil, err
		}
		return s, s.addLateness(late)
	}
}

// addLateness is addPercentiles, and fails if a timer was early.
func (s Sample) addLateness(late []time.Duration) error {
	if err := s.addPercentiles(late); err != nil {
		return err
	}
	if earliest := late[0]; earliest < 0 {
		return fmt.Errorf("a timer fired %v early", -earliest)
	}
	return nil
}
