package engine

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// Panic describes a callback that panicked or called runtime.Goexit. It converts to a loop.PanicError.
type Panic struct {
	Value any // nil for runtime.Goexit
	Stack []byte
}

// Error returns the panic's value, without the stack.
func (p *Panic) Error() string {
	if p.Value == nil {
		return "callback called runtime.Goexit"
	}
	return fmt.Sprintf("callback panicked: %v", p.Value)
}

// reports is the state of what an engine tells its user.
type reports struct {
	panics      atomic.Uint64
	unreported  atomic.Int64 // panics on the reactor whose report has not ended
	crashing    atomic.Bool  // the panic handler has panicked
	saturations Throttle
}

// Recovered describes a panic. Call it from the deferred function that recovered value, so that the
// stack is the panic's. A panic handler crashes the program by panicking. After it has done so,
// Recovered panics again, so that no outer recover stops the crash.
func (e *Engine) Recovered(value any) *Panic {
	if value != nil && e.reports.crashing.Load() {
		panic(value)
	}
	return &Panic{Value: value, Stack: debug.Stack()}
}

// ReportPanic counts p, and hands it to the panic handler or the log. Do not call it on the reactor.
func (e *Engine) ReportPanic(p *Panic, attrs ...slog.Attr) {
	e.reports.panics.Add(1)
	e.deliverPanic(p, attrs)
}

// maxUnreported bounds the goroutines that a blocked logger can hold. Further panics are only counted.
const maxUnreported = 1024

// reportPanicLater is ReportPanic for the reactor, which must not wait for the user's code.
func (e *Engine) reportPanicLater(p *Panic, attrs ...slog.Attr) {
	e.reports.panics.Add(1)
	if e.reports.unreported.Load() >= maxUnreported {
		return
	}
	e.reports.unreported.Add(1)
	e.Hold()
	yieldsync.Go(func() {
		defer e.Release()
		defer e.reports.unreported.Add(-1)
		e.deliverPanic(p, attrs)
	})
}

func (e *Engine) deliverPanic(p *Panic, attrs []slog.Attr) {
	if e.config.OnPanic == nil {
		attrs = append(attrs, slog.String("error", p.Error()), slog.String("stack", string(p.Stack)))
		e.Logger().LogAttrs(e.ctx, slog.LevelError, "tickloop: panic in a callback", attrs...)
		return
	}
	defer func() {
		if value := recover(); value != nil {
			e.reports.crashing.Store(true)
			panic(value)
		}
	}()
	e.config.OnPanic(p)
}

// Logger returns where failures are logged. Do not log on the reactor.
func (e *Engine) Logger() *slog.Logger {
	if e.config.Log == nil {
		return slog.Default()
	}
	return e.config.Log
}

// Throttle limits one kind of warning to one in each ThrottleInterval.
type Throttle struct{ notBefore atomic.Int64 }

// ThrottleInterval is the least time between two warnings of a kind.
const ThrottleInterval = 10 * time.Second

// Warn logs from a goroutine of its own, so it may be called on the reactor or under a lock.
func (e *Engine) Warn(t *Throttle, message string, attrs ...slog.Attr) {
	now, notBefore := e.Now(), t.notBefore.Load()
	if now >= notBefore && t.notBefore.CompareAndSwap(notBefore, now+int64(ThrottleInterval)) {
		go e.Logger().LogAttrs(context.Background(), slog.LevelWarn, message, append([]slog.Attr(nil), attrs...)...)
	}
}

func (e *Engine) warnSaturated() {
	e.Warn(&e.reports.saturations, "tickloop: worker limit reached, due timers are waiting", slog.Int("workers", e.config.Workers))
}
