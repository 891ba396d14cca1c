package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// MaxCatchUp is the largest CatchUp. It is also how many further occurrences are visited one by
// one, which bounds the work after a long gap and is where the count of missed ones stops.
const MaxCatchUp = 1000

// Missed says what becomes of occurrences that are found late. The zero value merges them into one run.
type Missed struct {
	CatchUp int           // how many of the latest ones run; 0 means 1
	Grace   time.Duration // later than this, none runs; 0 means no limit
}

// CheckCatchUp refuses a CatchUp that is out of range.
func CheckCatchUp(n int) error {
	if n < 1 || n > MaxCatchUp {
		return fmt.Errorf("CatchUp(%d): want 1 to %d", n, MaxCatchUp)
	}
	return nil
}

// TooLate reports whether Grace drops, at now, a run that was due at due.
func (m Missed) TooLate(due, now time.Time) bool { return m.Grace > 0 && now.Sub(due) > m.Grace }

// NextFunc answers as [Ask] does for one trigger.
type NextFunc func(after time.Time) (time.Time, error)

// Asking returns the NextFunc of t.
func Asking(t trigger.Trigger) NextFunc {
	return func(after time.Time) (time.Time, error) { return Ask(t, after) }
}

// Due is the occurrences of one trigger that have come due.
type Due struct {
	Run    []time.Time // those to run, oldest first
	Missed uint64      // how many others there were, all before Run's
	Capped bool        // there were too many to count, and Missed is a lower bound
	Latest time.Time   // the last that came due, run or not; zero if none did
	Next   time.Time   // the first after now; zero if none is left, or after an error
}

// Collect finds the occurrences from first, which is one, up to now. It asks once for a job that
// is on time, and a bounded number of times after a gap of any length. With an error it returns
// what it had found. Run reuses the memory of buffer, which may be nil.
func (m Missed) Collect(next NextFunc, first, now time.Time, buffer []time.Time) (Due, error) {
	keep := max(m.CatchUp, 1)
	due := Due{Run: buffer[:0], Next: first}
	var passed int
	var err error
	for err == nil && !due.Next.IsZero() && !due.Next.After(now) {
		if passed == keep+MaxCatchUp {
			due.Capped = true
			due.Next, err = fillWithLatest(due.Run, next, first, now)
			break
		}
		if len(due.Run) == keep {
			due.Run = slices.Delete(due.Run, 0, 1)
		}
		due.Run = append(due.Run, due.Next)
		passed++
		due.Next, err = next(due.Next)
	}
	if len(due.Run) > 0 {
		due.Latest = due.Run[len(due.Run)-1]
	}
	due.Run = slices.DeleteFunc(due.Run, func(t time.Time) bool { return m.TooLate(t, now) })
	due.Missed = uint64(passed - len(due.Run))
	return due, err
}

// fillWithLatest overwrites run with the last occurrences up to now, and returns the one after
// them. After an error run is unchanged.
func fillWithLatest(run []time.Time, next NextFunc, first, now time.Time) (after time.Time, err error) {
	latest, until := make([]time.Time, len(run)), now
	for i := len(latest) - 1; i >= 0; i-- {
		if latest[i], err = LastUpTo(next, first, until); err != nil {
			return time.Time{}, err
		}
		until = latest[i].Add(-1)
	}
	copy(run, latest)
	return next(now)
}

// LastUpTo bisects for the last occurrence that is not after until, given one that is not.
func LastUpTo(next NextFunc, known, until time.Time) (time.Time, error) {
	for known.Before(until) {
		middle := known.Add(until.Sub(known) / 2)
		if seconds := until.Unix()/2 - known.Unix()/2; seconds > 1 { // a Duration may not hold the span
			middle = time.Unix(known.Unix()+seconds, 0).In(until.Location())
		}
		found, err := next(middle)
		switch {
		case err != nil:
			return known, err
		case found.IsZero() || found.After(until):
			until = middle
		default:
			known = found
		}
	}
	return known, nil
}
