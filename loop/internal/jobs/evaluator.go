package jobs

import (
	"log/slog"
	"math/bits"
	"sync/atomic"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/pool"
)

// maxEvaluators is how many triggers may block at once before other jobs wait for them.
const maxEvaluators = 4096

// shardSet has one bit for each shard.
type shardSet = uint64

func (sh *shard) bit() shardSet { return 1 << sh.number }

// evaluators is the goroutines that ask the triggers of one clock's jobs, and their source of tasks.
type evaluators struct {
	scheduler *Scheduler
	clock     clock
	pool      *pool.Pool[*evaluation]

	notified    atomic.Uint64 // the shards whose queues may have a job to evaluate
	turn        atomic.Uint32 // where the search for one of them starts
	saturations engine.Throttle
}

func (ev *evaluators) init(s *Scheduler, c clock) {
	ev.scheduler, ev.clock = s, c
	ev.pool = pool.New(ev, maxEvaluators, func() {
		s.engine.Warn(&ev.saturations, "tickloop: too many triggers are blocked, due jobs are waiting",
			slog.Int("triggers", maxEvaluators))
	})
}

// notify never blocks. The first of several queues that fire together starts an evaluator even if
// one is free, since in a busy process that one may wait long for a processor.
func (ev *evaluators) notify(shards shardSet) {
	if ev.notified.Or(shards) == 0 {
		ev.pool.ForceSpawn()
	} else {
		ev.pool.Wake()
	}
}

// Waiting reports whether a queue is notified.
func (ev *evaluators) Waiting() bool { return ev.notified.Load() != 0 }

// Take begins the evaluation of one job. The notified shards take turns.
func (ev *evaluators) Take() (*evaluation, bool) {
	for set := ev.notified.Load(); set != 0; set = ev.notified.Load() {
		for range ev.turn.Add(1) % uint32(bits.OnesCount64(set)) {
			set &= set - 1
		}
		sh, v := &ev.scheduler.shards[bits.TrailingZeros64(set)], new(evaluation)
		sh.lock()
		ok := ev.begin(sh, v)
		sh.unlock()
		if ok {
			return v, true
		}
	}
	return nil, false
}

func (ev *evaluators) begin(sh *shard, v *evaluation) bool {
	j, why := sh.queues[ev.clock].take()
	if j != nil {
		v.begin(j, why, sh.queues[ev.clock].seen)
	}
	return j != nil
}

// Run completes an evaluation. With more, one hold of the lock also begins the shard's next.
func (ev *evaluators) Run(v *evaluation, more bool) (next *evaluation, ok bool) {
	sh := v.job.shard
	v.complete(func() { ok = more && sh.queues[ev.clock].notified() && ev.begin(sh, v) })
	return v, ok
}
