package workload

import (
	"errors"
	"runtime"
	"time"

	"github.com/tickloop/tickloop/loop/timers"
)

// PackageTimers is timers.AfterFunc.
func PackageTimers() (Timers, error) {
	return Timers{
		bank:   func(n int, fire func()) bank { return &timersBank{make([]*timers.Timer, n), fire} },
		ticker: timers.Tick,
	}, nil
}

type timersBank struct {
	timers []*timers.Timer
	fire   func()
}

func (b *timersBank) start(i int, d time.Duration)      { b.timers[i] = timers.AfterFunc(d, b.fire) }
func (b *timersBank) reset(i int, d time.Duration) bool { return b.timers[i].Reset(d) }
func (b *timersBank) stop(i int) bool                   { return b.timers[i].Stop() }

// StdChannels is time.NewTimer, with every delay cut to longest. Nobody receives, so a timer
// counts as pending until it is stopped.
func StdChannels(longest time.Duration) Engine {
	return func() (Timers, error) {
		return Timers{bank: func(n int, _ func()) bank { return &stdChannelBank{make([]*time.Timer, n), longest} }}, nil
	}
}

type stdChannelBank struct {
	timers  []*time.Timer
	longest time.Duration
}

func (b *stdChannelBank) start(i int, d time.Duration) {
	b.timers[i] = time.NewTimer(min(d, b.longest))
}
func (b *stdChannelBank) reset(i int, d time.Duration) bool {
	return b.timers[i].Reset(min(d, b.longest))
}
func (b *stdChannelBank) stop(i int) bool { return b.timers[i].Stop() }

// PackageTimersChannels is [StdChannels] with timers.NewTimer.
func PackageTimersChannels(longest time.Duration) Engine {
	return func() (Timers, error) {
		return Timers{bank: func(n int, _ func()) bank { return &timersChannelBank{make([]*timers.Timer, n), longest} }}, nil
	}
}

type timersChannelBank struct {
	timers  []*timers.Timer
	longest time.Duration
}

func (b *timersChannelBank) start(i int, d time.Duration) {
	b.timers[i] = timers.NewTimer(min(d, b.longest))
}
func (b *timersChannelBank) reset(i int, d time.Duration) bool {
	return b.timers[i].Reset(min(d, b.longest))
}
func (b *timersChannelBank) stop(i int) bool { return b.timers[i].Stop() }

// SleepChain is the [Chain] of a goroutine that sleeps.
func SleepChain(sleep func(time.Duration)) Chain {
	return func(delays []time.Duration) ([]time.Duration, error) {
		late := make([]time.Duration, len(delays))
		for i, d := range delays {
			start := time.Now()
			sleep(d)
			late[i] = time.Since(start) - d
		}
		return late, nil
	}
}

// OtherWaits are the ways to wait with package timers, apart from Sleep.
var OtherWaits = []struct {
	Name string
	Wait func(time.Duration)
}{
	{"After", func(d time.Duration) { <-timers.After(d) }},
	{"NewTimer", func(d time.Duration) { <-timers.NewTimer(d).C }},
	{"AfterFunc", func(d time.Duration) {
		done := make(chan struct{})
		timers.AfterFunc(d, func() { close(done) })
		<-done
	}},
	{"NewTicker", func(d time.Duration) {
		ticker := timers.NewTicker(d)
		defer ticker.Stop()
		<-ticker.C
	}},
}

// UnreadTickers measures the process for span while it holds n tickers that nobody reads.
func UnreadTickers(engine Engine, n int, period, span time.Duration) Func {
	return func(env Env) (Sample, error) {
		e, err := engine()
		if err != nil {
			return nil, err
		}
		tickers := make([]<-chan time.Time, n)
		for i := range tickers {
			tickers[i] = e.ticker(period)
		}
		runtime.GC()
		s, err := env.measure(func() (int, error) {
			time.Sleep(max(span, period))
			return 1, nil
		})
		for _, ticks := range tickers {
			select {
			case <-ticks:
			default:
				return nil, errors.New("a ticker had not ticked")
			}
		}
		return s, err
	}
}
