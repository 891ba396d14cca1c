package deadline

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// midSplit returns a model in which a bucket has been partly dealt to its children.
func midSplit(t *testing.T, onWheel bool) *model {
	m, rng := newModel(t, onWheel, 4*Batch, 0), rand.New(rand.NewPCG(1, 2))
	for _, e := range m.all {
		m.set(e, second+rng.Int64N(millisecond))
	}
	m.now = second + millisecond
	m.advance()
	if m.store.split.parent == nil {
		t.Fatal("no split is in progress")
	}
	return m
}

func TestSplitSurvivesLosingItsEntries(t *testing.T) {
	onBothIndexes(t, func(t *testing.T, onWheel bool) {
		for _, stages := range [][]stage{{forming}, {unsorted}, {forming, unsorted}} {
			m := midSplit(t, onWheel)
			for _, stage := range stages {
				for _, e := range m.all {
					if m.in(e, stage) {
						m.remove(e)
						m.check()
					}
				}
			}
			m.drain()
		}
	})
}

func TestSplitGivesWayToAMoreUrgentBucket(t *testing.T) {
	onBothIndexes(t, func(t *testing.T, onWheel bool) {
		for _, size := range []int{2, Batch + 1} {
			m := midSplit(t, onWheel)
			urgent := m.all[len(m.all)-size:]
			for i, e := range urgent {
				m.set(e, second/2-int64(i))
			}
			for calls := 0; !m.due(urgent[0]); calls++ {
				m.advance()
				if calls > 4*(size/Batch) {
					t.Fatalf("%d urgent entries waited for the split", size)
				}
				m.check()
			}
			if m.store.FirstDue() != &urgent[size-1].Entry {
				t.Errorf("%d urgent entries came out of order", size)
			}
			m.drain()
		}
	})
}

func TestDiscardReleasesEntriesOfEveryStage(t *testing.T) {
	onBothIndexes(t, func(t *testing.T, onWheel bool) {
		m := midSplit(t, onWheel)
		m.set(m.all[0], 0)
		m.set(m.all[1], m.now)
		m.set(m.all[2], Never)
		m.advance()
		stages := map[stage]bool{}
		for _, e := range m.all {
			stages[m.bucketOf(e).stage] = true
		}
		if len(stages) != int(due)+1 {
			t.Fatalf("only stages %v are in use", stages)
		}
		m.set(m.all[2], Never-1)
		m.store.Discard(func(*Entry) {})
		for i, e := range m.entries {
			if e.Stored() || e.Extend(Never) {
				t.Fatalf("entry %d is still in the store", i)
			}
		}
	})
}

func TestEqualDeadlinesExpireInTheOrderSet(t *testing.T) {
	onBothIndexes(t, func(t *testing.T, onWheel bool) {
		for _, size := range []int{Batch, 4 * smallBucket} {
			m := newModel(t, onWheel, size, 0)
			for i, e := range m.all {
				m.set(e, second+int64(i%2))
			}
			m.now = 2 * second
			for !m.advance() {
				m.check()
			}
			for i, e := range entriesOf(m.store.due) {
				if e != m.entries[2*i%size+2*i/size] {
					t.Fatalf("of %d entries, the one at %d is out of turn", size, i)
				}
			}
		}
	})
}

func TestLargeBucketIsOrderedBeforeItIsDue(t *testing.T) {
	onBothIndexes(t, func(t *testing.T, onWheel bool) {
		m, rng := newModel(t, onWheel, 8*smallBucket, 0), rand.New(rand.NewPCG(3, 4))
		for _, e := range m.all {
			m.set(e, second+rng.Int64N(millisecond))
		}
		if look, lead := m.plan().First, int64(len(m.all))*m.store.config.SortTimePerEntry; look > second-lead {
			t.Errorf("the first look is at %d, less than %d before the deadlines", look, lead)
		}
	})
}

func TestTotalWorkIsAFewStepsPerEntry(t *testing.T) {
	onBothIndexes(t, func(t *testing.T, onWheel bool) {
		for name, spread := range spreads {
			s, rng := New(Config{Wheel: onWheel}), rand.New(rand.NewPCG(5, 6))
			entries := make([]Entry, 100_000)
			for i := range entries {
				s.Add(&entries[i], min(spread(rng, 0, i), Never-1), 0)
			}
			for calls := 0; s.DueCount() < len(entries); calls++ {
				s.Advance(Never - 1)
				if calls*Batch > 12*len(entries) {
					t.Fatalf("%s: %d calls expired only %d entries", name, calls, s.DueCount())
				}
			}
		}
	})
}

func TestPlanWaitsOnlyForDeadlinesThatItCanShare(t *testing.T) {
	onBothIndexes(t, func(t *testing.T, onWheel bool) {
		m := newModel(t, onWheel, 3, millisecond)
		for i, c := range []struct {
			when int64
			want Plan
		}{
			{millisecond, Plan{millisecond, millisecond, 2 * millisecond}},
			{2*millisecond + 1, Plan{millisecond, millisecond, 2 * millisecond}},
			{millisecond + 7, Plan{millisecond, millisecond + 7, 2 * millisecond}},
		} {
			m.set(m.all[i], c.when)
			m.now = millisecond / 2
			m.advance()
			if got := m.plan(); got != c.want {
				t.Errorf("with %d entries the plan is %+v, want %+v", i+1, got, c.want)
			}
		}
	})
}

func TestScatteredSurvivorsShareChunks(t *testing.T) {
	const n, keepEvery = 100 * chunkSlots, chunkSlots
	for name, order := range map[string]func(i int) int{
		"forward":  func(i int) int { return i },
		"backward": func(i int) int { return n - 1 - i },
		"strided":  func(i int) int { return i * 1021 % n },
	} {
		m := newModel(t, false, n, 0)
		for _, e := range m.all {
			m.set(e, second)
		}
		for i := range n {
			if order(i)%keepEvery != 0 {
				m.remove(m.all[order(i)])
			}
		}
		m.check()
		if chunks := len(m.store.arena.chunks.byID) - 1 - len(m.store.arena.chunks.freeIDs); chunks*4 > n/keepEvery {
			t.Errorf("%s: %d entries take %d chunks", name, n/keepEvery, chunks)
		}
	}
}

func TestEarlierMovesDoNotDragALargeBucketForward(t *testing.T) {
	m := newModel(t, false, smallBucket, 0)
	for _, e := range m.all {
		m.set(e, 8*second)
	}
	for when := int64(8 * second); when > 0; when = when * 3 / 4 {
		m.set(m.all[0], when)
	}
	if first := m.bucketOf(m.all[1]).first; first < 3*second {
		t.Errorf("a bucket of deadlines at 8 s now begins at %d", first)
	}
}

func TestAfterSaturates(t *testing.T) {
	for _, c := range [][3]int64{{1, 2, 3}, {0, Never, Never}, {1, Never, Never}, {Never, Never, Never}, {Never - 2, 1, Never - 1}} {
		if got := gotime.After(c[0], c[1]); got != c[2] {
			t.Errorf("gotime.After(%d, %d) = %d", c[0], c[1], got)
		}
	}
}

func TestSplitLeavesNoCrumbs(t *testing.T) {
	for _, size := range []int{Batch + 1, 2 * Batch, smallBucket} {
		m, rng := newModel(t, false, size, 0), rand.New(rand.NewPCG(7, 8))
		for _, e := range m.all {
			m.set(e, second+rng.Int64N(millisecond))
		}
		m.now = second
		m.store.pull(second + millisecond)
		for len(m.store.unsorted) > 0 {
			m.store.refine(m.store.unsorted[0], m.now, Batch)
		}
		if pieces := len(indexedBuckets(t, m.store)); pieces < 2 || pieces*chunkSlots/2 > size {
			t.Errorf("%d entries were split into %d buckets", size, pieces)
		}
	}
}

func TestShortTimersDoNotScatterASplit(t *testing.T) {
	m, rng := newModel(t, false, 32*Batch, 0), rand.New(rand.NewPCG(9, 10))
	short, long := m.all[:2], m.all[2:]
	for _, e := range long {
		m.set(e, 64*second+rng.Int64N(second))
	}
	m.now = m.plan().First
	for m.advance(); len(m.store.unsorted) > 0; m.advance() {
		m.set(short[0], m.now+1)
		m.set(short[1], m.now)
		m.check()
	}
	if pieces := len(indexedBuckets(t, m.store)); pieces < 2 || pieces > len(m.store.split.children) {
		t.Errorf("one split made %d buckets", pieces)
	}
}

func TestOverdueSeesEntriesAtEveryStage(t *testing.T) {
	for _, onWheel := range []bool{false, true} {
		s, rng := New(Config{Wheel: onWheel}), rand.New(rand.NewPCG(3, 4))
		entries := make([]Entry, 3000)
		for i := range entries {
			s.Add(&entries[i], 1e6+rng.Int64N(1e9), 0)
		}
		for now := int64(0); now < 12e8; now += rng.Int64N(1e8) {
			want, wantOldest := 0, int64(Never)
			for i := range entries {
				switch e := &entries[i]; {
				case !e.Stored():
				case rng.IntN(50) == 0:
					s.Remove(e)
				case e.When() <= now:
					want, wantOldest = want+1, min(wantOldest, e.When())
				}
			}
			if count, oldest := s.Overdue(now); count != want || oldest != wantOldest {
				t.Fatalf("at %d: %d are overdue since %d, want %d since %d", now, count, oldest, want, wantOldest)
			}
			s.Advance(now) // one batch, which leaves a split or a sort half done
		}
	}
}

func TestOrderWithinSlackIsOffByNoMoreThanAFewTimesThat(t *testing.T) {
	const n, slack, step = 20000, 1e6, 2e7
	s, rng := New(Config{Slack: slack}), rand.New(rand.NewPCG(5, 6))
	s.OrderWithinSlack = true
	entries := make([]Entry, n)
	for i := range entries {
		s.Add(&entries[i], 1e9+rng.Int64N(4*step), rng.Int64N(1e9)) // buckets of many widths overlap
	}
	var taken int
	var latest int64
	for now := int64(1e9); taken < n; now += step {
		for s.Advance(now) < now {
		}
		for e := s.FirstDue(); e != nil; e = s.FirstDue() {
			if e.When() > now || e.When() <= now-step-slack || e.When() < latest-(maxSiftedSlacks+2)*slack {
				t.Fatalf("at %d, %d is due after %d", now, e.When(), latest)
			}
			latest, taken = max(latest, e.When()), taken+1
			s.PopDue()
		}
	}
}

func TestOnlyASmallStepBackStartsAnotherBucket(t *testing.T) {
	const n, run, start = 3000, 100, 8 << 30
	for name, c := range map[string]struct {
		deadline func(i int64) int64
		buckets  int
		inOrder  bool
	}{
		"jitter":   {func(i int64) int64 { return start + i*1000 - i/run*1500 }, n / run, true},
		"sawtooth": {func(i int64) int64 { return start + i%run*1000 }, 1, false},
	} {
		s, entries := New(Config{}), make([]Entry, n)
		for i := range entries {
			s.Add(&entries[i], c.deadline(int64(i)), 0)
		}
		buckets := indexedBuckets(t, s)
		if len(buckets) != c.buckets || slices.ContainsFunc(buckets, func(b *bucket) bool { return b.inOrder != c.inOrder }) {
			t.Errorf("%s: %d buckets, want %d with inOrder %t", name, len(buckets), c.buckets, c.inOrder)
		}
	}
}

func TestADenseBucketOfLazyEntriesIsStillAskedForItsDeadlines(t *testing.T) {
	const start = 1e9
	var truth int64
	s, rng := New(Config{Slack: 1e6, Postpone: func(*Entry, int64) int64 { return truth }}), rand.New(rand.NewPCG(7, 8))
	s.OrderWithinSlack = true
	entries := make([]Entry, 1000)
	for i := range entries {
		entries[i].Lazy = true
		s.Add(&entries[i], start+rng.Int64N(1e6), 0)
	}
	for s.Advance(start - 1); s.Plan().First < start; { // splits the bucket
		s.Advance(start - 1)
	}
	for truth = 2 * start; s.Plan().First < truth; {
		s.Advance(start + 1e6)
	}
	if n := s.DueCount(); n != 0 {
		t.Errorf("%d postponed entries are due", n)
	}
}

func TestOverlappingDenseBucketsLetTheCallerSleep(t *testing.T) {
	const start, width, passTime = 1 << 30, 1 << 20, 5_000
	s, rng := New(Config{Slack: 1e6}), rand.New(rand.NewPCG(9, 10))
	s.OrderWithinSlack = true
	entries := make([]Entry, 300_000)
	for i := range entries {
		s.Add(&entries[i], start+rng.Int64N(100*width), int64(i%2)*start*3/4) // two parents, with children alike
	}
	for s.Advance(start - 1); s.Plan().First < start; {
		s.Advance(start - 1)
	}
	passes := 0
	for now := int64(start); now < start+50*width; now += passTime {
		passes++
		if s.Advance(now) == now {
			now = max(now, s.Plan().Best-passTime)
		}
	}
	if passes > 50*8 {
		t.Errorf("%d passes in 50 ms", passes)
	}
}

func TestOrderAndLatenessStayWithinSlackForACallerThatKeepsUp(t *testing.T) {
	const n, slack, start = 100_000, 1e6, 1e9
	onBothIndexes(t, func(t *testing.T, onWheel bool) {
		s, rng := New(Config{Wheel: onWheel, Slack: slack}), rand.New(rand.NewPCG(5, 6))
		s.OrderWithinSlack = true
		entries := make([]Entry, n)
		for i := range entries {
			s.Add(&entries[i], start+rng.Int64N(2e8), rng.Int64N(start)) // buckets of many widths overlap
		}
		var taken int
		var now, latest int64
		for taken < n {
			now = max(now, s.Plan().Best)
			s.Advance(now)
			for e := s.FirstDue(); e != nil; e = s.FirstDue() {
				if e.When() > now || e.When() < now-slack || e.When() < latest-slack {
					t.Fatalf("at %d, %d is due after %d", now, e.When(), latest)
				}
				latest, taken = max(latest, e.When()), taken+1
				s.PopDue()
			}
		}
	})
}
