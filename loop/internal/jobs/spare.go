package jobs

// spares keeps a shard's used runs and work while it has more jobs due. Allocating them anew would
// make a burst of jobs start the collector, which then costs as much as the runs do.
type spares struct {
	runs stack[run] // their timers stay bound: a callback may not quite have returned
	work stack[work]
}

type stack[T any] []*T

func (s *stack[T]) popOrNew() *T {
	last := len(*s) - 1
	if last < 0 {
		return new(T)
	}
	top := (*s)[last]
	(*s)[last], *s = nil, (*s)[:last]
	return top
}

// wantsSpares reports whether an evaluator is yet to visit the shard. That one drops them at the end.
func (sh *shard) wantsSpares() bool {
	return sh.queues[wallClock].notified() || sh.queues[elapsedClock].notified()
}

// recycleRun is for a run that has left after its call, so that no other callback of its timer is under way.
func (sh *shard) recycleRun(r *run) {
	if sh.wantsSpares() {
		r.task, r.ctx, r.state, r.completed = task{}, nil, waiting, false
		sh.spares.runs = append(sh.spares.runs, r)
	}
}

func (sh *shard) recycleWork(w *work) {
	if sh.wantsSpares() {
		*w = work{}
		sh.spares.work = append(sh.spares.work, w)
	}
}
