package jobstate

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Package loop exports and documents these. Other errors of this package have no prefix: the driver adds its own.
var (
	ErrStop     = errors.New("loop: job stopped itself")
	ErrFinished = errors.New("loop: nothing left to run")
	ErrBusy     = errors.New("loop: job is already queued or running")
)

// SnoozeError is what loop.Snooze returns.
type SnoozeError struct{ Wait time.Duration }

func (e *SnoozeError) Error() string { return fmt.Sprintf("loop: the run is snoozed for %v", e.Wait) }

// PermanentError is what loop.Permanent returns.
type PermanentError struct{ Err error }

func (e *PermanentError) Error() string { return e.Err.Error() }

func (e *PermanentError) Unwrap() error { return e.Err }

// ResultKind is how a call ended.
type ResultKind uint8

// The kinds of result.
const (
	Succeeded     ResultKind = iota
	Failed                   // it may be retried
	FailedForGood            // by loop.Permanent
	Snoozed
	AskedToStop // by ErrStop
	Lost        // its process died, or its lease ended
	HandedOver  // a shutdown cut it off, or its process died before the function was called
)

// Result is the end of one call.
type Result struct {
	Kind   ResultKind
	Snooze time.Duration
	Err    error // why it failed, or the ErrStop
	CutOff bool  // the job was canceled or its loop closed meanwhile, so a restart repeats the run
}

// Failed reports whether the call counts as a failure.
func (r *Result) Failed() bool { return r.Kind == Failed || r.Kind == FailedForGood }

// ResultOf interprets what a job's function returned. exceeded is the job's Timeout if the call took
// longer, and otherwise zero. ResultOf calls err's methods, which may panic.
func ResultOf(err error, exceeded time.Duration) Result {
	if err != nil {
		var permanent *PermanentError
		var snooze *SnoozeError
		switch {
		case errors.Is(err, ErrStop):
			return Result{Kind: AskedToStop, Err: err}
		case errors.As(err, &permanent):
			return Result{Kind: FailedForGood, Err: err}
		case !errors.As(err, &snooze):
			return Result{Kind: Failed, Err: err}
		case exceeded == 0:
			return Result{Kind: Snoozed, Snooze: max(snooze.Wait, 0)}
		}
	}
	if exceeded > 0 {
		return Result{Kind: Failed, Err: fmt.Errorf("loop: the run took more than its Timeout of %v: %w", exceeded, context.DeadlineExceeded)}
	}
	return Result{Kind: Succeeded}
}

// Info is what a call can learn from its context.
type Info struct {
	Scheduled time.Time
	Moved     time.Duration
	Attempt   int
}

// Occurrence returns Scheduled before any jitter or spread.
func (i Info) Occurrence() time.Time { return i.Scheduled.Round(0).Add(-i.Moved) }

// InfoKey is the key under which a run's context holds an *Info.
type InfoKey struct{}

// WithInfo returns a context in which loop.ScheduledTime, Occurrence and Attempt work.
func WithInfo(ctx context.Context, info Info) context.Context {
	return context.WithValue(ctx, InfoKey{}, &info)
}

// InfoOf returns the zero Info for a context that is not derived from a run's.
func InfoOf(ctx context.Context) Info {
	if info, ok := ctx.Value(InfoKey{}).(*Info); ok {
		return *info
	}
	return Info{}
}
