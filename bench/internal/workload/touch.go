package workload

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// The sides here make their calls directly, not through a bank: one interface
// call would cost as much as a Touch.

// Touch measures Idle.Touch on n idle timeouts in random order. It goes through
// the order several times, since once is over too soon to time.
func Touch(n, steps int, opts ...loop.Option) Func {
	const passes = 16
	return func(env Env) (Sample, error) {
		l, err := loop.New(opts...)
		if err != nil {
			return nil, err
		}
		var fired atomic.Bool
		idles := make([]*loop.Idle, n)
		for i := range idles {
			idles[i] = l.IdleFunc(residentMax, func() { fired.Store(true) })
		}
		order := randomOrder(env, n, steps)
		s, err := env.measure(func() (int, error) {
			for range passes {
				touchInOrder(idles, order)
			}
			return passes * steps, nil
		})
		for _, idle := range idles {
			if !idle.Stop() || fired.Load() {
				return nil, errNotPending
			}
		}
		return s, err
	}
}

// touchInOrder stands apart because the compiler inlines nothing into a closure that it has copied
// to another package.
//
//go:noinline
func touchInOrder(idles []*loop.Idle, order []int32) {
	for _, i := range order {
		idles[i].Touch()
	}
}

// TouchByReset is [Touch] done with time.Timer.Reset.
func TouchByReset(n, steps int) Func {
	return withResidents(Std, n, func(env Env, r *residents) (Sample, error) {
		order, timers := randomOrder(env, n, steps), r.bank.(*stdBank).timers
		return env.measure(func() (int, error) {
			for _, i := range order {
				if !timers[i].Reset(residentMax) {
					return 0, errNotPending
				}
			}
			return steps, nil
		})
	})
}

// TouchByDeadline is [Touch] done with SetDeadline on TCP connections.
func TouchByDeadline(n, steps int) Func {
	return func(env Env) (Sample, error) {
		clients, servers, err := connectedPairs((n + 1) / 2)
		if err != nil {
			return nil, err
		}
		conns := append(clients, servers...)
		order := randomOrder(env, n, steps)
		s, err := env.measure(func() (int, error) {
			for _, i := range order {
				if err := conns[i].SetDeadline(time.Now().Add(residentMax)); err != nil {
					return 0, err
				}
			}
			return steps, nil
		})
		_, expired := conns[order[0]].Write([]byte{0})
		return s, errors.Join(err, expired)
	}
}
