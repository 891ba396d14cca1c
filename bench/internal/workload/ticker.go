package workload

import (
	"errors"
	"fmt"
	"time"
)

// A Pulse calls starting, starts a ticker, and calls tick for each tick that it
// receives until that reports false.
type Pulse func(period time.Duration, starting func(), tick func() bool) error

// ChannelTicks is the [Pulse] of a goroutine that reads an engine's ticker.
func ChannelTicks(engine Engine) Pulse {
	return func(period time.Duration, starting func(), tick func() bool) error {
		timers, err := engine()
		if err != nil {
			return err
		}
		starting()
		for range timers.ticker(period) {
			if !tick() {
				break
			}
		}
		return nil
	}
}

// TickerGaps reads a ticker for span. It measures how far each gap between ticks,
// as the reader sees them, is from the period, and how many ticks never came.
func TickerGaps(pulse Pulse, period, span time.Duration) Func {
	return func(env Env) (Sample, error) {
		gapErrors := make([]time.Duration, 0, span/period+1)
		var elapsed time.Duration
		s, err := env.measure(func() (int, error) {
			var start time.Time
			err := pulse(period, func() { start = time.Now() }, func() bool {
				now := time.Since(start)
				gapErrors = append(gapErrors, (now - elapsed - period).Abs())
				elapsed = now
				return elapsed < span
			})
			return len(gapErrors), err
		})
		if err != nil {
			return nil, err
		}
		due := int(elapsed / period)
		if len(gapErrors) > due {
			return nil, fmt.Errorf("%d ticks came when %d were due", len(gapErrors), due)
		}
		s[Lost] = 100 * float64(due-len(gapErrors)) / float64(due)
		return s, s.addPercentiles(gapErrors)
	}
}

const probePeriod = time.Millisecond

// A probe is a 1 ms ticker that shows how other work delays it. A tick that was
// dropped counts as late until the next one came, so a stall is weighed by its length.
type probe struct {
	start time.Time
	late  []time.Duration // of tick i+1; the reader's until done is closed
	stop  chan struct{}
	done  chan struct{}
}

func startProbe(timers Timers) *probe {
	p := &probe{late: make([]time.Duration, 0, 1<<14), stop: make(chan struct{}), done: make(chan struct{})}
	p.start = time.Now()
	ticks := timers.ticker(probePeriod)
	go func() {
		defer close(p.done)
		for range ticks {
			now := time.Since(p.start)
			for due := probePeriod * time.Duration(len(p.late)+1); due <= now; due += probePeriod {
				p.late = append(p.late, now-due)
			}
			select {
			case <-p.stop:
				return
			default:
			}
		}
	}()
	return p
}

// report ends the probe and adds to s the lateness of the ticks due between two times.
func (p *probe) report(s Sample, from, to time.Time) error {
	close(p.stop)
	if err := await(p.done, 0); err != nil {
		return err
	}
	index := func(t time.Time) int { return min(max(int(t.Sub(p.start)/probePeriod), 0), len(p.late)) }
	return s.addPercentiles(p.late[index(from):min(index(to)+1, len(p.late))])
}

// A Phase is a part of a wave's life.
type Phase int

// The phases.
const (
	Filing   Phase = iota // from the first arming call until just before the first deadline
	Expiring              // from then until the last callback
)

// TickerBeside measures the lateness of a 1 ms ticker during one phase of a wave on the same engine.
func TickerBeside(engine Engine, w Wave, phase Phase) Func {
	return func(env Env) (Sample, error) {
		timers, err := engine()
		if err != nil {
			return nil, err
		}
		p := startProbe(timers)
		var a *armedWave
		s, err := env.measure(func() (int, error) {
			a, err = w.arm(env, timers)
			if err != nil {
				return 0, err
			}
			return w.N, a.wait()
		})
		if err != nil {
			return nil, err
		}
		from, to := p.start, a.first.Add(-2*probePeriod)
		if phase == Expiring {
			from, to = to, a.finished
		}
		return s, errors.Join(p.report(s, from, to), a.check())
	}
}

// ExtendForever arms n timers with one timeout and extends them all four times
// per timeout, so that they come up for filing together but never fire. It
// measures the cost per extension and the lateness of a 1 ms ticker beside them.
func ExtendForever(engine Engine, n int, timeout time.Duration) Func {
	const sweeps = 10
	return func(env Env) (Sample, error) {
		timeout := env.allow(timeout)
		r, err := newResidents(engine, n)
		if err != nil {
			return nil, err
		}
		start := time.Now()
		for i := range n {
			r.bank.start(i, timeout)
		}
		p := startProbe(r.engine)
		s, err := env.measure(func() (int, error) {
			previous := start
			for range sweeps {
				time.Sleep(time.Until(previous.Add(timeout / 4)))
				began, pending := time.Now(), true
				for i := range n {
					pending = r.bank.reset(i, timeout) && pending
				}
				if time.Since(previous) >= timeout {
					return 0, ErrOverrun
				}
				if !pending {
					return 0, errNotPending
				}
				previous = began
			}
			return sweeps * n, nil
		})
		if err != nil {
			return nil, err
		}
		return s, errors.Join(r.check(), p.report(s, p.start, time.Now()))
	}
}
