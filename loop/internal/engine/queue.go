package engine

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/mintree"
	"github.com/tickloop/tickloop/loop/internal/slack"
	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// Queue is a class of timers whose callbacks run in the same place. Its timers are spread over
// shards, so that callers seldom share a lock.
type Queue struct {
	engine *Engine
	slack  slack.Rule
	shards []*shard // allocated one by one: every timer points to its shard, and the collector marks small objects faster

	// These belong to the reactor.
	nextChecks mintree.Tree // each shard's nextCheck, unless the shard is in changed
	firstDues  mintree.Tree // used by runDue, to merge the due lists

	_       [64]byte
	changed yieldsync.Uint64 // the shards whose nextCheck a caller has lowered
	ready   yieldsync.Uint64 // the shards with a due timer; a bit changes under its shard's lock
	_       [64]byte
}

func newQueue(e *Engine, shards int, rule slack.Rule) *Queue {
	q := &Queue{engine: e, slack: rule, shards: make([]*shard, shards)}
	q.nextChecks, q.firstDues = mintree.New(shards), mintree.New(shards)
	for i := range q.shards {
		s := &shard{engine: e, queue: q, number: i}
		q.shards[i] = s
		s.nextCheck.Store(deadline.Never)
		s.firstDue.Store(deadline.Never)
	}
	return q
}

func (q *Queue) start(t *Timer, kindFlags uint8, r gotime.Reading, d time.Duration) {
	s := q.shards[shardOfNew(t)&(len(q.shards)-1)]
	t.shard, t.entry.Flags = s, kindFlags
	now := q.engine.At(r)
	t.Arm(After(now, d), now)
}

func (q *Queue) onWorkers() bool { return q == q.engine.Worker || q == q.engine.Job }

// nearShards returns the shards that need attention within the slack's horizon, and the earliest
// next check among the others.
func (q *Queue) nearShards(now int64) (near shardSet, later int64) {
	if q.changed.Load() != 0 {
		for i := range members(q.changed.Swap(0)) {
			q.nextChecks.Set(i, q.shards[i].nextCheck.Load())
		}
	}
	later = q.nextChecks.UpTo(q.slack.Horizon(now), func(shard int) { near |= 1 << shard })
	return near, later
}

// advance makes a batch of expired timers due in each shard. It returns the watermark: no timer
// with an earlier deadline is still waiting. That is now, unless a batch ran out.
func (q *Queue) advance(now int64) (watermark int64) {
	near, _ := q.nearShards(now)
	// Callbacks on workers start in parallel, so their exact order matters only if this batch could
	// reach the worker limit.
	exact := !q.onWorkers() || q.engine.pool.Workers()+deadline.Batch+deadline.MaxSifted >= q.engine.config.Workers
	watermark = now
	for i := range members(near) {
		watermark = min(watermark, q.shards[i].advance(now, exact))
	}
	return watermark
}

// plan says when the queue next needs advance.
func (q *Queue) plan(now int64) deadline.Plan {
	near, later := q.nearShards(now)
	plan := deadline.Exactly(deadline.Never)
	for i := range members(near) {
		part := q.shards[i].plan()
		q.nextChecks.Set(i, part.First)
		plan = plan.Merge(part)
	}
	return plan.Merge(deadline.Exactly(later))
}

func (q *Queue) close(hold bool) {
	for i := range q.shards {
		q.shards[i].close(hold)
	}
}

// sortTime is a generous time to put one timer in order, cache misses included.
const sortTime = time.Microsecond

func (q *Queue) newStore() *deadline.Store {
	e := q.engine
	return deadline.New(deadline.Config{
		Wheel: e.config.Backend == Wheel && q != e.Internal, // Internal has few timers, and an empty tree is smaller than a wheel
		Slack: q.slack,
		// Every shard may have as much to sort at the same moment.
		SortTimePerEntry: int64(sortTime) * int64(len(q.shards)),
		TickBefore:       e.tickBefore,
		Postpone: func(entry *deadline.Entry, now int64) int64 {
			t := timerOf(entry)
			return e.kindOf(t).postpone(t, now)
		},
	})
}
