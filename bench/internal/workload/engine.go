package workload

import (
	"context"
	"runtime"
	"time"

	"github.com/zeromicro/go-zero/core/collection"

	"github.com/tickloop/tickloop/loop"
)

// An Engine opens one timer implementation. Nothing is ever closed: the
// process ends with the measurement.
type Engine func() (Timers, error)

// Timers is an open [Engine].
type Timers struct {
	// bank makes n unarmed slots whose timers all call fire.
	bank func(n int, fire func()) bank
	// ticker is nil where the implementation has none.
	ticker func(period time.Duration) <-chan time.Time
	// sleep is nil where the implementation has none.
	sleep func(time.Duration) error
	// armingCost, per timer, stretches a lead time that is too short for a slow implementation.
	armingCost time.Duration
}

// afterFunc starts a timer with a callback of its own.
func (t Timers) afterFunc(d time.Duration, f func()) { t.bank(1, f).start(0, d) }

// A bank is a row of timer handles. Every side pays the same single interface
// call per operation. Different slots may be used from different goroutines.
type bank interface {
	start(i int, d time.Duration)
	// reset and stop report whether the timer was pending.
	reset(i int, d time.Duration) bool
	stop(i int) bool
}

// Std is time.AfterFunc.
func Std() (Timers, error) {
	return Timers{
		bank:   func(n int, fire func()) bank { return &stdBank{make([]*time.Timer, n), fire} },
		ticker: time.Tick,
		sleep:  func(d time.Duration) error { time.Sleep(d); return nil },
	}, nil
}

type stdBank struct {
	timers []*time.Timer
	fire   func()
}

func (b *stdBank) start(i int, d time.Duration)      { b.timers[i] = time.AfterFunc(d, b.fire) }
func (b *stdBank) reset(i int, d time.Duration) bool { return b.timers[i].Reset(d) }
func (b *stdBank) stop(i int) bool                   { return b.timers[i].Stop() }

// StdReused keeps one time.Timer per slot and starts it with Reset.
func StdReused() (Timers, error) {
	return Timers{bank: func(n int, fire func()) bank {
		b := &reusedBank{stdBank{make([]*time.Timer, n), fire}}
		for i := range n {
			b.stdBank.start(i, time.Hour)
			b.stop(i)
		}
		return b
	}}, nil
}

type reusedBank struct{ stdBank }

func (b *reusedBank) start(i int, d time.Duration) { b.timers[i].Reset(d) }

// Loop is Loop.AfterFunc on a loop with the given options.
func Loop(opts ...loop.Option) Engine { return loopEngine(opts) }

// LoopInline is [Loop] with callbacks run on the reactor.
func LoopInline(opts ...loop.Option) Engine { return loopEngine(opts, loop.Inline()) }

func loopEngine(opts []loop.Option, timerOpts ...loop.TimerOption) Engine {
	return func() (Timers, error) {
		l, err := loop.New(opts...)
		return loopTimers(l, timerOpts...), err
	}
}

func loopTimers(l *loop.Loop, opts ...loop.TimerOption) Timers {
	return Timers{
		bank:   func(n int, fire func()) bank { return &loopBank{l, make([]*loop.Timer, n), fire, opts} },
		ticker: func(period time.Duration) <-chan time.Time { return l.NewTicker(period).C },
		sleep:  func(d time.Duration) error { return l.Sleep(context.Background(), d) },
	}
}

// MadeFor is engine, opened while GOMAXPROCS is procs.
func MadeFor(procs int, engine Engine) Engine {
	return func() (Timers, error) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
		return engine()
	}
}

type loopBank struct {
	loop   *loop.Loop
	timers []*loop.Timer
	fire   func()
	opts   []loop.TimerOption
}

func (b *loopBank) start(i int, d time.Duration) {
	b.timers[i] = b.loop.AfterFunc(d, b.fire, b.opts...)
}
func (b *loopBank) reset(i int, d time.Duration) bool { return b.timers[i].Reset(d) }
func (b *loopBank) stop(i int) bool                   { return b.timers[i].Stop() }

// LoopEmbedded keeps a loop.Timer by value in each slot.
func LoopEmbedded(opts ...loop.Option) Engine {
	return func() (Timers, error) {
		l, err := loop.New(opts...)
		return Timers{bank: func(n int, fire func()) bank {
			b := &embeddedBank{make([]loop.Timer, n), fire}
			for i := range b.timers {
				b.timers[i].Init(l, b)
			}
			return b
		}}, err
	}
}

type embeddedBank struct {
	timers []loop.Timer
	fire   func()
}

func (b *embeddedBank) OnTimer(*loop.Timer)               { b.fire() }
func (b *embeddedBank) start(i int, d time.Duration)      { b.timers[i].Reset(d) }
func (b *embeddedBank) reset(i int, d time.Duration) bool { return b.timers[i].Reset(d) }
func (b *embeddedBank) stop(i int) bool                   { return b.timers[i].Stop() }

const goZeroTick = 10 * time.Millisecond

// GoZero is go-zero's TimingWheel, with a 10 ms tick and enough slots that no
// timer goes round twice. It does not say whether a timer was pending, so its
// work is checked by what fires alone.
func GoZero() (Timers, error) {
	w, err := collection.NewTimingWheel(goZeroTick, 8192, func(_, fire any) { fire.(func())() })
	keys := 0
	return Timers{armingCost: 4 * time.Microsecond, bank: func(n int, fire func()) bank {
		keys += n
		return &goZeroBank{w, keys - n, fire}
	}}, err
}

type goZeroBank struct {
	wheel    *collection.TimingWheel
	firstKey int
	fire     func()
}

func (b *goZeroBank) start(i int, d time.Duration) {
	// The wheel refuses a delay that is not positive.
	if err := b.wheel.SetTimer(b.firstKey+i, b.fire, max(d, 1)); err != nil {
		panic(err)
	}
}

func (b *goZeroBank) reset(i int, d time.Duration) bool {
	return b.wheel.MoveTimer(b.firstKey+i, d) == nil
}
func (b *goZeroBank) stop(i int) bool { return b.wheel.RemoveTimer(b.firstKey+i) == nil }
