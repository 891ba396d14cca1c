package jobs

import (
	"fmt"
	"log/slog"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/loop/internal/pool"
	"github.com/tickloop/tickloop/trigger"
)

// evaluation is one look at a job's trigger: begun under the shard's lock, made without it, and
// applied under it again. A job has at most one for its current trigger.
type evaluation struct {
	look     jobstate.Look
	ask      func(*jobstate.Look)
	job      *Job
	revision uint32
}

func newEvaluation() *evaluation {
	v := new(evaluation)
	v.look.Void = v.void
	return v
}

// begin is for the job that is being edited. It reuses v's memory.
func (v *evaluation) begin(j *Job, m *jobstate.Machine, ask func(*jobstate.Look)) {
	j.evaluating = true
	j.shard.evaluations++
	v.job, v.revision, v.ask = j, j.revision.Load(), ask
	m.Begin(&v.look)
}

// void reports whether the job has ended, or has another trigger, since the evaluation began.
func (v *evaluation) void() bool { return v.job.revision.Load() != v.revision }

// complete asks the trigger and applies the result, even if the trigger panics or ends the
// goroutine. If all went well, it calls then before it unlocks the shard.
func (v *evaluation) complete(then func()) {
	sh, returned := v.job.shard, false
	defer func() {
		sh.lock()
		defer sh.unlock()
		v.apply()
		if v.look.Err == nil {
			then()
		}
	}()
	defer func() {
		if !returned {
			p := sh.host.engine.Recovered(recover())
			v.look.Panicked(sh.host.triggerPanic(v.look.Trigger, p))
			v.logFailure(slog.String("stack", string(p.Stack)))
		}
	}()
	v.ask(&v.look)
	returned = true
	if v.look.Err != nil {
		v.look.Err = fmt.Errorf("loop: %w", v.look.Err)
		v.logFailure()
	}
	v.job.warnOfWrongClock(&v.look)
}

func (h *host) triggerPanic(t trigger.Trigger, p *engine.Panic) error {
	return fmt.Errorf("loop: trigger %T: %w", t, h.config.PanicError(p))
}

func (v *evaluation) logFailure(more ...slog.Attr) {
	e := v.job.shard.host.engine
	attrs := append(v.job.logAttrs(slog.Any("error", v.look.Err)), more...)
	e.Logger().LogAttrs(e.Context(), slog.LevelError, "tickloop: a trigger failed, ending its job", attrs...)
}

func (v *evaluation) apply() {
	j, sh := v.job, v.job.shard
	sh.evaluations--
	if sh.closed {
		defer sh.host.engine.Release()
	}
	if !v.void() {
		j.evaluating = false
		j.apply(j.edit(), &v.look)
		j.commit()
	}
}

// maxEvaluators is how many triggers may block at once before other jobs wait for them.
const maxEvaluators = 4096

// evaluators is the goroutines that ask the triggers of one clock's jobs, and their source of tasks.
type evaluators struct {
	due         dueShards
	shards      []shard
	steady      bool
	turn        atomic.Uint32 // where the search for a due shard starts
	saturations engine.Throttle
}

func (ev *evaluators) init(e *engine.Engine, shards []shard, steady bool) {
	p := pool.New(ev, maxEvaluators, func() {
		e.Warn(&ev.saturations, "tickloop: too many triggers are blocked, due jobs are waiting", slog.Int("triggers", maxEvaluators))
	})
	ev.shards, ev.steady, ev.due.spawn, ev.due.wake = shards, steady, p.ForceSpawn, p.Wake
}

// Waiting reports whether a queue is notified.
func (ev *evaluators) Waiting() bool { return ev.due.set.Load() != 0 }

// Take begins the evaluation of one job. The notified shards take turns.
func (ev *evaluators) Take() (*evaluation, bool) {
	for set := ev.due.set.Load(); set != 0; set = ev.due.set.Load() {
		passOver := ev.turn.Add(1) % uint32(bits.OnesCount64(set))
		for range passOver {
			set &= set - 1 // clears the lowest bit
		}
		sh := &ev.shards[bits.TrailingZeros64(set)]
		sh.lock()
		v := ev.begin(sh, nil)
		sh.unlock()
		if v != nil {
			return v, true
		}
	}
	return nil, false
}

// begin returns the evaluation of the shard's next job that needs one, or nil. It reuses v, unless that is nil.
func (ev *evaluators) begin(sh *shard, v *evaluation) *evaluation {
	q := sh.queue(ev.steady)
	j, due, ok := q.take()
	var taken time.Time
	if !ok {
		v = nil
	} else {
		ask := (*jobstate.Look).Review
		if due {
			ask, taken = (*jobstate.Look).Advance, j.state.Next
		}
		if v == nil {
			v = newEvaluation()
		}
		j.inQueue = false
		v.begin(j, j.edit(), ask)
		sh.endEdit()
	}
	if q.isDrained() {
		// The clock is read again after the notification is cleared, so that no step is lost.
		ev.due.set.And(^sh.bit())
		sh.hasNow, sh.spareCalls, sh.spareWork = false, nil, nil
		q.arm(taken)
	}
	return v
}

// Run completes an evaluation. With more, one hold of the lock also begins the shard's next.
func (ev *evaluators) Run(v *evaluation, more bool) (next *evaluation, ok bool) {
	sh := v.job.shard
	v.complete(func() {
		if more && sh.queue(ev.steady).notified() {
			next = ev.begin(sh, v)
		}
	})
	return next, next != nil
}
