package durable

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// holdings is the runs that a replica has leased, each from its claim until its end is recorded.
// It starts them within their handlers' limits. The mutex guards every field.
type holdings struct {
	mu         sync.Mutex
	byJob      map[string]*run
	byHandler  map[string]*slots
	passedOver map[string]bool // jobs whose rows a claim left alone because they are held
	suspects   int
	starting   []*run // reserved runs that wait for the renewer
	ended      []*run // runs that wait for the recorder
}

// slots limits the calls of one handler.
//
// A claim takes a millisecond or more, which would starve a handler that takes microseconds. So
// while its calls are quick, a replica claims runs ahead, and they wait here for a slot.
type slots struct {
	limit, taken int
	waiting      []*run
	ahead        int // how many runs may wait
}

const (
	quickCall    = 5 * time.Millisecond
	aheadPerSlot = 32
	// longestWait is how long a run waits for a slot before it is given back, for any replica to take.
	longestWait = 2 * aheadPerSlot * quickCall
)

func newHoldings(limits map[string]int) *holdings {
	h := &holdings{byJob: map[string]*run{}, byHandler: map[string]*slots{}, passedOver: map[string]bool{}}
	for handler, limit := range limits {
		h.byHandler[handler] = &slots{limit: limit}
	}
	return h
}

func (h *holdings) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.byJob)
}

func (h *holdings) all() []*run {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.byJob))
}

// room returns how many more runs of a handler may be claimed.
func (h *holdings) room(handler string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.byHandler[handler]
	return max(min(s.limit-s.taken, batchRows)+s.ahead-len(s.waiting), 0)
}

// passOver reports whether the job is held. If so, release will ask for another look at its row.
func (h *holdings) passOver(job string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byJob[job] == nil {
		return false
	}
	h.passedOver[job] = true
	return true
}

func (h *holdings) hasSuspect() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.suspects > 0
}

// add takes the runs of a claim that has committed.
func (h *holdings) add(runs []*run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	for _, r := range runs {
		h.byJob[r.Job], r.waitsSince = r, now
		if r.suspect {
			h.suspects++
		}
		s := h.byHandler[r.row.handler]
		s.waiting = append(s.waiting, r)
		s.fill()
	}
}

// fill starts waiting runs in the free slots.
func (s *slots) fill() {
	for s.taken < s.limit && len(s.waiting) > 0 {
		r := s.waiting[0]
		s.waiting[0] = nil
		s.waiting = s.waiting[1:]
		if !r.decided.Load() {
			r.hasSlot = true
			s.taken++
			r.host.loop.AfterFunc(0, r.execute)
		}
	}
}

// end frees the slot of a run that has ended, and queues the run for the recorder.
func (h *holdings) end(r *run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ended = append(h.ended, r)
	s := h.byHandler[r.row.handler]
	if !r.hasSlot {
		return
	}
	s.taken--
	switch {
	case r.result == nil || r.ended.Sub(r.began) > quickCall:
		s.ahead /= 2
	case s.ahead/aheadPerSlot < s.limit && s.ahead < batchRows:
		s.ahead++
	}
	s.fill()
}

// takeStalled returns the runs that have waited too long for a slot, and reports whether others still wait.
func (h *holdings) takeStalled() (stalled []*run, more bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.byHandler {
		if len(s.waiting) > 0 && time.Since(s.waiting[0].waitsSince) >= longestWait {
			stalled = append(stalled, s.waiting...)
			s.waiting, s.ahead = nil, 0
		}
		more = more || len(s.waiting) > 0
	}
	return stalled, more
}

func (h *holdings) addStarting(runs ...*run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.starting = append(h.starting, runs...)
}

func (h *holdings) takeStarting() (runs []*run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	runs, h.starting = h.starting, nil
	return runs
}

func (h *holdings) takeEnded() (runs []*run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	runs, h.ended = h.ended, nil
	return runs
}

// release forgets runs whose ends are recorded. It reports whether a row may have been passed over for one of them.
func (h *holdings) release(runs []*run) (lookAgain bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range runs {
		r.lapse.Stop()
		lookAgain = lookAgain || r.suspect || h.passedOver[r.Job]
		if r.suspect {
			h.suspects--
		}
		delete(h.byJob, r.Job)
		delete(h.passedOver, r.Job)
	}
	return lookAgain
}
