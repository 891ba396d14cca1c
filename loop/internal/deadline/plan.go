package deadline

// Plan says when a store next needs Advance: First <= Best <= Limit.
type Plan struct {
	First int64 // nothing is due before this
	Best  int64 // the last deadline by Limit: waking later gains nothing
	Limit int64 // waking after this makes some entry later than its slack allows
}

// Exactly returns the plan to wake at t, with no slack.
func Exactly(t int64) Plan { return Plan{t, t, t} }

// Merge returns a plan for one wake-up that serves both p and q.
func (p Plan) Merge(q Plan) Plan {
	merged := Plan{First: min(p.First, q.First), Limit: min(p.Limit, q.Limit)}
	for _, part := range [...]Plan{p, q} {
		if part.First <= merged.Limit {
			merged.Best = max(merged.Best, min(part.Best, merged.Limit))
		}
	}
	return merged
}

// Plan says when to call Advance next, and brings NextCheck up to date.
func (s *Store) Plan() Plan {
	s.dropSpare()
	plan := Exactly(0)
	if len(s.unsorted) == 0 {
		plan = s.mergeSorted(Exactly(s.index.next()), 0)
	}
	s.nextCheck = plan.First
	return plan
}

// mergeSorted merges into plan each sorted bucket whose first deadline is within plan.Limit. It visits
// the subtree of the heap that starts at position i.
func (s *Store) mergeSorted(plan Plan, i int) Plan {
	if i >= len(s.sorted) || s.sorted[i].first > plan.Limit {
		return plan
	}
	b := s.sorted[i]
	limit := min(s.config.Slack.Limit(b.first, b.slack), plan.Limit)
	plan = plan.Merge(Plan{First: b.first, Best: b.lastBy(limit), Limit: limit})
	return s.mergeSorted(s.mergeSorted(plan, 2*i+1), 2*i+2)
}

// lastBy returns the last deadline in a sorted bucket that is at most limit. Where deadlines
// are so dense that it lies past the first two chunks, limit itself is near enough.
func (b *bucket) lastBy(limit int64) int64 {
	if !b.inOrder || b.denseWithin(limit-b.first) {
		return min(b.last, limit) // near enough, and it reads no entry
	}
	if last := b.back().key; last <= limit {
		return last
	}
	last := b.first
	for _, c := range [...]*chunk{b.head, b.head.next} {
		for _, e := range c.slots[c.lo:c.hi] {
			if e == nil {
				continue
			}
			if e.key > limit {
				return last
			}
			last = e.key
		}
	}
	return limit
}
