package durable

import (
	"cmp"
	"database/sql"
	"log/slog"
	"math"
	"slices"
	"time"
)

// queue is one handler's jobs, in the order of wake_at and name. All that a replica keeps of it is
// the first wake_at, and how far it has passed over rows that it cannot run. No row is written
// with a wake_at in the past, so new ones land after that position. Every rescanPolls polls the
// position goes back to the start.
type queue struct {
	queuePosition
	first int64
}

type queuePosition struct {
	Handler string
	WakeAt  int64
	Name    string
}

const (
	rescanPolls = 10
	maxReported = 10_000
)

// survey is what a replica knows of the table between transactions.
type survey struct {
	queues            []*queue
	clock             clockReading
	polled, rescanned time.Time
	claimAfter        time.Time     // set back while the due rows are locked by others
	contention        time.Duration // by how much
	reported          map[report]bool
}

// report is a warning that is logged once.
type report struct{ message, subject string }

func newSurvey(handlers map[string]Handler) survey {
	s := survey{reported: map[report]bool{}}
	for name := range handlers {
		s.queues = append(s.queues, &queue{queuePosition{name, math.MinInt64, ""}, never})
	}
	return s
}

// look reads when each queue is next due. Once in a poll interval it also looks for handlers that
// this replica lacks.
func (d *dispatcher) look() error {
	now := localNow()
	if d.rescan.Swap(false) || now.Sub(d.rescanned)/rescanPolls >= d.poll {
		d.rescanned = now
		for _, q := range d.queues {
			q.WakeAt, q.Name = math.MinInt64, ""
		}
	}
	if len(d.queues) == 0 && now.Sub(d.polled) < d.poll {
		return nil
	}
	positions := make([]queuePosition, len(d.queues))
	for i, q := range d.queues {
		positions[i] = q.queuePosition
	}
	var firsts []sql.NullInt64
	var handlers []string
	err := d.transact(d.db.beginRead, func(t *tx) (err error) {
		d.clock = t.clockReading
		if firsts, err = column[sql.NullInt64](t, t.firstWake, toJSON(positions)); err == nil && now.Sub(d.polled) >= d.poll {
			handlers, err = column[string](t, t.handlers)
		}
		return err
	})
	if err != nil {
		return err
	}
	if now.Sub(d.polled) >= d.poll {
		d.polled = now
	}
	for i, q := range d.queues {
		if q.first = never; firsts[i].Valid {
			q.first = firsts[i].Int64
		}
	}
	slices.SortFunc(d.queues, func(a, b *queue) int { return cmp.Compare(a.first, b.first) })
	for _, name := range handlers {
		if d.handlers[name] == nil {
			d.warnOnce("tickloop: this replica lacks a handler, and leaves its jobs to the others", slog.String("handler", name))
		}
	}
	return nil
}

// until returns the time left before a wake_at, erring late.
func (s *survey) until(wakeAt int64) time.Duration {
	if wakeAt == never {
		return math.MaxInt64
	}
	return time.UnixMicro(wakeAt).Sub(s.clock.atLeast(localNow()))
}

// untilDue returns the time left before the next claim.
func (s *survey) untilDue() time.Duration {
	if len(s.queues) == 0 {
		return math.MaxInt64
	}
	return max(s.until(s.queues[0].first), s.claimAfter.Sub(localNow()))
}

func (d *dispatcher) warnOnce(message string, subject slog.Attr, details ...any) {
	key := report{message, subject.Value.String()}
	if !d.reported[key] && len(d.reported) < maxReported {
		d.reported[key] = true
		d.log.With(subject).Warn(message, details...)
	}
}
