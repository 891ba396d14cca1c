//go:build yieldpoints

package pool

import (
	"runtime"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// countedQueue is a Queue of equal tasks that yields wherever the pool meets it.
type countedQueue struct {
	o                         *yieldsync.Order
	task                      func()
	waiting, started, running int
	most                      int
}

func (q *countedQueue) Waiting() bool {
	q.o.Yield()
	return q.waiting > 0
}

func (q *countedQueue) Take() (struct{}, bool) {
	if !q.Waiting() {
		return struct{}{}, false
	}
	q.waiting--
	return struct{}{}, true
}

func (q *countedQueue) Run(struct{}, bool) (struct{}, bool) {
	q.started++
	q.running++
	q.most = max(q.most, q.running)
	defer func() { q.running-- }()
	q.o.Yield()
	q.task()
	return struct{}{}, false
}

func TestEveryOrderOfWakingWorkersAndTheirLeaving(t *testing.T) {
	type pool = Pool[struct{}]
	for name, c := range map[string]struct {
		limit, tasks int
		wake         func(*pool) // the second adder's; the first calls Wake
		task         func(*yieldsync.Order)
		block        bool
	}{
		"one worker":        {limit: 1, tasks: 3, wake: (*pool).Wake},
		"two workers":       {limit: 2, tasks: 3, wake: (*pool).Wake},
		"tasks that block":  {limit: 3, tasks: 3, wake: (*pool).Wake, block: true},
		"blocked, at limit": {limit: 2, tasks: 3, wake: (*pool).Wake, block: true},
		"ForceSpawn":        {limit: 2, tasks: 2, wake: (*pool).ForceSpawn, block: true},
		"SpawnLast":         {limit: 1, tasks: 2, wake: (*pool).SpawnLast},
		"Join":              {limit: 3, tasks: 3, wake: func(p *pool) { p.Join(Solo{}) }, block: true},
		"Goexit":            {limit: 1, tasks: 3, wake: (*pool).Wake, task: func(*yieldsync.Order) { runtime.Goexit() }},
		"hand-over":         {limit: 1, tasks: 4, wake: (*pool).Wake, task: func(o *yieldsync.Order) { o.Pass(minTimeSlice) }},
	} {
		t.Run(name, func(t *testing.T) {
			yieldsync.Explore(t, 3, func(t *testing.T, o *yieldsync.Order) {
				blocked, saturated := c.block, false
				q := &countedQueue{o: o, task: func() {
					o.Until(func() bool { return !blocked })
					if c.task != nil {
						c.task(o)
					}
				}}
				p := New(q, c.limit, func() { saturated = true })
				o.Race(func() { q.waiting += c.tasks - 1; p.Wake() }, func() { q.waiting++; c.wake(p) })
				want := c.tasks
				if c.block {
					want = min(want, c.limit)
					if want < c.tasks && !saturated {
						t.Error("a task waits, and saturation was not reported")
					}
				}
				if q.started != want {
					t.Errorf("%d tasks started, want %d", q.started, want)
				}
				blocked = false
				o.Do()
				if q.started != c.tasks || q.most > c.limit || p.state.Load() != 0 {
					t.Errorf("%d tasks ran, %d at once, and the state ends as %#x", q.started, q.most, p.state.Load())
				}
			})
		})
	}
}

func TestEveryOrderOfASoloWorkerAndEndSolo(t *testing.T) {
	yieldsync.Explore(t, 3, func(t *testing.T, o *yieldsync.Order) {
		blocked := true
		q := &countedQueue{o: o, waiting: 3, task: func() { o.Until(func() bool { return !blocked }) }}
		p := New(q, 3, func() {})
		solo := p.EndSolo()
		solo.For = time.Hour
		o.Race(func() { p.Join(solo) }, func() { p.EndSolo(); p.ForceSpawn() })
		blocked = false
		if q.started != 3 {
			t.Errorf("%d of 3 tasks started", q.started)
		}
	})
}
