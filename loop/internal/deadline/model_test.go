package deadline

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/slack"
)

const (
	microsecond = 1_000
	millisecond = 1_000_000
	second      = 1_000_000_000
)

// modelEntry is an entry beside the plain facts that the store must agree with.
type modelEntry struct {
	Entry
	stored bool
	truth  int64 // the deadline; for a lazy entry it runs ahead of Entry.When
	slack  int64
}

// model drives a Store and checks every answer by looking at every entry.
type model struct {
	t       *testing.T
	store   *Store
	now     int64
	entries []*Entry
	facts   map[*Entry]*modelEntry
	all     []*modelEntry

	extensions, sifted int
}

func newModel(t *testing.T, onWheel bool, size int, rule slack.Rule) *model {
	m := &model{t: t, facts: map[*Entry]*modelEntry{}}
	m.store = New(Config{
		Wheel: onWheel, Slack: rule, SortTimePerEntry: 500,
		Postpone: func(e *Entry, _ int64) int64 { return m.facts[e].truth },
	})
	for range size {
		e := new(modelEntry)
		m.facts[&e.Entry], m.entries, m.all = e, append(m.entries, &e.Entry), append(m.all, e)
	}
	return m
}

func onBothIndexes(t *testing.T, test func(t *testing.T, onWheel bool)) {
	t.Run("tree", func(t *testing.T) { test(t, false) })
	t.Run("wheel", func(t *testing.T) { test(t, true) })
}

// set arms e as the loop does.
func (m *model) set(e *modelEntry, when int64) {
	wasDue := m.due(e)
	switch {
	case e.Extend(when):
		m.extensions++
	case e.stored:
		if m.store.Move(&e.Entry, when, m.now) != wasDue {
			m.t.Fatalf("Move did not report %v", wasDue)
		}
	default:
		m.store.Add(&e.Entry, when, m.now)
	}
	e.stored, e.truth, e.slack = true, when, int64(m.store.config.Slack.For(time.Duration(when-m.now)))
}

func (m *model) bucketOf(e *modelEntry) *bucket    { return m.store.arena.bucketOf(&e.Entry) }
func (m *model) in(e *modelEntry, want stage) bool { return e.Stored() && m.bucketOf(e).stage == want }
func (m *model) due(e *modelEntry) bool            { return m.in(e, due) }

func (m *model) remove(e *modelEntry) {
	if e.stored {
		e.stored = false
		if wasDue := m.due(e); m.store.Remove(&e.Entry) != wasDue {
			m.t.Fatalf("Remove did not report %v", wasDue)
		}
	}
}

func (m *model) waiting(e *modelEntry) bool { return e.stored && !m.due(e) }

func (m *model) check() {
	checkShape(m.t, m.store, m.entries)
	for _, e := range m.all {
		switch {
		case e.Stored() != e.stored:
			m.t.Fatalf("Stored() = %v", e.Stored())
		case e.When() > e.truth || !e.Lazy && e.When() != e.truth:
			m.t.Fatalf("When() = %d, want %d", e.When(), e.truth)
		case m.waiting(e) && m.store.NextCheck() > e.When():
			m.t.Fatalf("NextCheck() = %d with an entry at %d", m.store.NextCheck(), e.When())
		}
	}
}

// advance calls Advance once, and reports whether that left nothing to do.
func (m *model) advance() (caughtUp bool) {
	type place struct {
		bucket *bucket
		when   int64
	}
	before := make([]place, len(m.all))
	for i, e := range m.all {
		before[i] = place{m.bucketOf(e), e.When()}
	}
	wereDue, exact, mayMove := m.store.DueCount(), !m.store.OrderWithinSlack, 2*Batch
	if !exact {
		mayMove += MaxSifted
	}
	if len(m.store.sorted) > 0 && !m.store.sorted[0].inOrder && m.store.sorted.first() <= m.now {
		m.sifted++
	}
	complete := m.store.Advance(m.now)

	var last int64
	for _, e := range entriesOf(m.store.due)[wereDue:] {
		if e.When() > m.now || exact && e.When() < last || e.When() != m.facts[e].truth {
			m.t.Fatalf("at %d, after %d, expired %d (truly %d)", m.now, last, e.When(), m.facts[e].truth)
		}
		last = e.When()
	}
	moved, overdue := 0, false
	for i, e := range m.all {
		if before[i] != (place{m.bucketOf(e), e.When()}) {
			moved++
		}
		if m.waiting(e) {
			overdue = overdue || e.When() <= m.now
			if exact && e.truth < max(complete, last) || gotime.After(e.truth, millisecond) < complete {
				m.t.Fatalf("complete to %d and expired to %d, but %d is left", complete, last, e.truth)
			}
		}
	}
	// A sort that is begun on the last of a batch takes up to one more.
	if moved > mayMove || complete > m.now {
		m.t.Fatalf("Advance(%d) = %d, and moved %d entries", m.now, complete, moved)
	}
	return !overdue && len(m.store.unsorted) == 0
}

func (m *model) plan() Plan {
	plan, empty := m.store.Plan(), true
	if plan.First > plan.Best || plan.Best > plan.Limit || m.store.NextCheck() != plan.First {
		m.t.Fatalf("plan %+v, NextCheck() = %d", plan, m.store.NextCheck())
	}
	for _, e := range m.all {
		if m.waiting(e) {
			empty = false
			if plan.First > e.When() || plan.Limit > gotime.After(e.When(), e.slack) {
				m.t.Fatalf("plan %+v is late for %d with slack %d", plan, e.When(), e.slack)
			}
		}
	}
	if empty && len(m.store.unsorted) == 0 && plan.First != Never {
		m.t.Fatalf("plan %+v for an empty store", plan)
	}
	return plan
}

// take empties the due list as the loop does.
func (m *model) take(limit int) {
	for e := m.store.FirstDue(); e != nil && limit > 0; e, limit = m.store.FirstDue(), limit-1 {
		fact := m.facts[e]
		moved := fact.truth > e.When()
		if m.store.ReinsertIfPostponed(e, m.now) != moved {
			m.t.Fatalf("ReinsertIfPostponed did not report %v", moved)
		}
		if !moved {
			m.remove(fact)
		}
	}
}

// drain follows the store's plans to the end, and fails if they lead nowhere.
func (m *model) drain() {
	for steps := 0; ; steps++ {
		m.take(len(m.all))
		plan := m.plan()
		if plan.First == Never {
			break
		}
		if steps > 10*len(m.all)+100 {
			m.t.Fatalf("no end after %d steps; now %d, plan %+v", steps, m.now, plan)
		}
		// Long strides keep the steps few where there are many entries.
		m.now = min(max(gotime.After(m.now, m.now/64), plan.Best), Never-1)
		m.advance()
	}
	m.check()
	for _, e := range m.all {
		if e.stored && e.truth != Never {
			m.t.Fatalf("an entry at %d was lost", e.truth)
		}
	}
}

// spreads give the deadline of the nth arming.
var spreads = map[string]func(rng *rand.Rand, now int64, n int) int64{
	"equal":      func(_ *rand.Rand, now int64, _ int) int64 { return (now>>26 + 1) << 26 },
	"ascending":  func(_ *rand.Rand, now int64, n int) int64 { return now + 50*millisecond + int64(n) },
	"descending": func(_ *rand.Rand, now int64, n int) int64 { return (now>>26+2)<<26 - int64(n)*500 },
	"uniform":    func(rng *rand.Rand, now int64, _ int) int64 { return now + 40*millisecond + rng.Int64N(8*millisecond) },
	"clustered": func(rng *rand.Rand, now int64, _ int) int64 {
		return (now>>26+1)<<26 + rng.Int64N(3)*millisecond + rng.Int64N(100)
	},
	"far":       func(rng *rand.Rand, now int64, _ int) int64 { return now + second/2 + rng.Int64N(second) },
	"any scale": func(rng *rand.Rand, now int64, _ int) int64 { return max(now-50, 0) + rng.Int64N(1<<rng.IntN(36)) },
	"huge": func(rng *rand.Rand, now int64, _ int) int64 {
		return []int64{Never, Never - 1, Never - rng.Int64N(second), gotime.After(now, rng.Int64()), now}[rng.IntN(5)]
	},
}

// driver makes random calls, and counts those on entries of each stage.
type driver struct {
	*model
	rng     *rand.Rand
	spread  func(*rand.Rand, int64, int) int64
	armings int
	touched *[due + 1]struct{ moves, removals int }
	relaxes bool // it sets OrderWithinSlack most of the time
}

func (d *driver) arm(e *modelEntry) {
	d.armings++
	d.set(e, d.spread(d.rng, d.now, d.armings))
}

// pick favours the stages that few entries are in at a time.
func (d *driver) pick() *modelEntry {
	want, from := stage(d.rng.IntN(int(due)+3)), d.rng.IntN(len(d.all))
	for i := range d.all {
		if e := d.all[(from+i)%len(d.all)]; d.in(e, want) || !e.stored && want > due {
			return e
		}
	}
	return d.all[from]
}

func (d *driver) step() {
	d.store.OrderWithinSlack = d.relaxes && d.rng.IntN(16) != 0
	switch e, action := d.pick(), d.rng.IntN(16); {
	case action < 5:
		if e.stored {
			d.touched[d.bucketOf(e).stage].moves++
		}
		d.arm(e)
		if action == 0 { // more urgent than any split in progress
			d.set(e, d.now+d.rng.Int64N(microsecond))
		}
	case action == 5 && e.stored && e.truth < Never-second:
		d.set(e, e.truth+1)
		d.set(e, e.truth+d.rng.Int64N(1<<d.rng.IntN(28)))
	case action < 7 && e.stored:
		d.touched[d.bucketOf(e).stage].removals++
		d.remove(e)
	case action < 9 && e.Lazy:
		e.truth = gotime.After(e.truth, d.rng.Int64N(1<<d.rng.IntN(28)))
	case action < 12:
		d.advance()
	case action == 12:
		d.take(d.rng.IntN(Batch))
	case action == 13 && d.due(e):
		first := d.store.FirstDue()
		d.store.PopDue()
		d.store.ReturnDue(first)
	case action == 14:
		d.now += min(max(d.plan().Best-d.now, 0), second)
	default:
		d.now += d.rng.Int64N(1 << d.rng.IntN(22))
	}
	d.check()
}

func TestStoreAgreesWithBruteForce(t *testing.T) {
	onBothIndexes(t, func(t *testing.T, onWheel bool) {
		var touched [due + 1]struct{ moves, removals int }
		extensions, sifted := 0, 0
		for name, spread := range spreads {
			for _, size := range []int{1, 7, coarseCount + 8, Batch, Batch + 1, smallBucket + 1, 3 * smallBucket} {
				for seed := range uint64(7) {
					t.Run(fmt.Sprintf("%s/size=%d/seed=%d", name, size, seed), func(t *testing.T) {
						d := driver{
							model: newModel(t, onWheel, size, []slack.Rule{0, millisecond, slack.Proportional}[(seed+uint64(size))%3]),
							rng:   rand.New(rand.NewPCG(seed, uint64(size))), spread: spread, touched: &touched, relaxes: seed >= 4,
						}
						for _, e := range d.all {
							e.Lazy = seed&2 != 0 && d.rng.IntN(2) == 0
							d.arm(e)
						}
						for range 200 {
							d.step()
						}
						d.drain()
						extensions, sifted = extensions+d.extensions, sifted+d.sifted
					})
				}
			}
		}
		if !t.Failed() && (extensions == 0 || sifted == 0) {
			t.Errorf("Extend succeeded %d times, and %d buckets were sifted", extensions, sifted)
		}
		for stage, count := range touched {
			if !t.Failed() && (count.moves == 0 || count.removals == 0) {
				t.Errorf("stage %d was not exercised: %+v", stage, count)
			}
		}
	})
}
