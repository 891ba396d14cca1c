package expiry

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// checkShape verifies what the table's speed and its sweeps rest on.
func checkShape(t *testing.T, either *table[int, int]) {
	t.Helper()
	tb := either.large
	if len(either.small) > maxSmall || tb != nil && (either.small != nil || either.len() < minLarge) {
		t.Fatalf("%d entries, of which %d are in the small form", either.len(), len(either.small))
	}
	if tb == nil {
		return
	}
	total := 0
	recent := len(tb.index.segments)
	for i, s := range append(slices.Clone(tb.index.segments), tb.index.recent) {
		count := 0
		for _, each := range s.slots {
			if each.hash == 0 {
				continue
			}
			e, c := tb.at(each.entry), int(each.entry/chunkSize)
			groupBound, chunkBound := tb.chunks[c].bounds[each.entry%chunkSize/groupSize], tb.bounds[tb.bounds.Leaves()+c]
			count++
			if e.hash != each.hash || i != recent && tb.index.segmentNumber(each.hash) != i {
				t.Fatalf("%v is indexed by %v in segment %d", e, each, i)
			}
			if !slices.IsSorted([]int64{tb.earliest(), chunkBound, groupBound, e.deadline}) {
				t.Fatalf("%v has bounds %d, %d and %d", e, tb.earliest(), chunkBound, groupBound)
			}
		}
		if count != s.count || count > 0 && count == len(s.slots) || i != recent && len(s.slots) == 0 {
			t.Fatalf("segment %d counts %d, and holds %d in %d slots", i, s.count, count, len(s.slots))
		}
		total += count
	}
	if n := len(tb.index.segments); total != tb.index.count || total > n*splitAbove || n > 1 && total < n*mergeBelow {
		t.Fatalf("the index counts %d, and holds %d in %d segments", tb.index.count, total, n)
	}
	if len(tb.chunks) > (2*total+fewHoles)/chunkSize+2 || len(tb.holes.pages) > len(tb.chunks)*chunkSize/pageSize+1 {
		t.Fatalf("%d chunks for %d entries", len(tb.chunks), total)
	}
}

func scatter(key int) uint32 { return uint32(rand.NewPCG(uint64(key), 1).Uint64()) | 1<<20 }

// The map's hashes differ from run to run. Here they are fixed, and some are bad on purpose.
func TestTableAgainstBruteForce(t *testing.T) {
	for name, c := range map[string]struct {
		peak int
		hash func(key int) uint32
	}{
		"scattered":          {20000, scatter},
		"tiny":               {7, scatter},
		"small and large":    {30, scatter},
		"probes wrap round":  {700, func(key int) uint32 { return scatter(key) | 0xf<<28 }},
		"all in one segment": {4000, func(key int) uint32 { return scatter(key) &^ 0xff }},
		"equal hashes":       {700, func(key int) uint32 { return scatter(key % 50) }},
	} {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, uint64(c.peak)))
			var (
				tb    table[int, int]
				model = map[int]entry[int, int]{}
				now   int64
			)
			const steps = 24000
			for step := range steps {
				growing := step/(steps/4)%2 == 0
				key := rng.IntN(c.peak)
				want, present := model[key]
				e, at := tb.find(c.hash(key), key)
				if present != (e != nil) || present && *e != want {
					t.Fatalf("step %d: find(%d) = %v, want %v", step, key, e, want)
				}
				fresh := entry[int, int]{key: key, hash: c.hash(key), value: step, deadline: now + rng.Int64N(1000)}
				switch {
				case !present && (growing || rng.IntN(50) == 0):
					tb.insert(at, fresh)
					model[key] = fresh
				case present && rng.IntN(4) == 0:
					tb.remove(at)
					delete(model, key)
				case present:
					e.value, model[key] = fresh.value, fresh
					tb.setDeadline(at, fresh.deadline)
				}
				if rng.IntN(min(c.peak, 200)) != 0 {
					continue
				}
				now += rng.Int64N(10)
				if !growing {
					now += rng.Int64N(150)
				}
				live := tb.live(now)
				var due []entry[int, int]
				for tb.earliest() <= now {
					due = tb.sweep(now, due)
				}
				for _, e := range due {
					if e != model[e.key] || e.deadline > now {
						t.Fatalf("step %d: swept %v at %d; the model has %v", step, e, now, model[e.key])
					}
					delete(model, e.key)
				}
				for _, e := range model {
					if e.deadline <= now {
						t.Fatalf("step %d: %v was not swept at %d", step, e, now)
					}
				}
				if live != len(model) {
					t.Fatalf("step %d: live = %d, want %d", step, live, len(model))
				}
				checkShape(t, &tb)
			}
		})
	}
}

func TestScanSurvivesSplitsAndMerges(t *testing.T) {
	hash := func(key int) uint32 { return bits.RotateLeft32(uint32(key+1)*2654435769, 16) }
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 2))
		var tb table[int, int]
		const steady = 300
		size := 0
		resize := func(want int) {
			for ; size < want; size++ {
				_, at := tb.find(hash(size), size)
				tb.insert(at, entry[int, int]{key: size, hash: hash(size)})
			}
			for ; size > want; size-- {
				_, at := tb.find(hash(size-1), size-1)
				tb.remove(at)
			}
		}
		seen := map[int]int{}
		for cursor, more := uint32(0), true; more; more = cursor != 0 {
			resize(steady + rng.IntN(1<<rng.IntN(16)))
			var entries []entry[int, int]
			entries, cursor = tb.scan(cursor, nil)
			for _, e := range entries {
				seen[e.key]++
			}
		}
		for key := range 1 << 16 {
			if seen[key] > 1 || key < steady && seen[key] == 0 {
				t.Fatalf("seed %d: key %d was seen %d times", seed, key, seen[key])
			}
		}
	}
}

// Short-lived keys beside many old ones: the recent segment fills, empties, and goes when they do.
func TestTableFindsEveryKeyAsItGrowsLargeAndShrinks(t *testing.T) {
	var (
		tb   table[int, int]
		keys []int
		next int
	)
	rng := rand.New(rand.NewPCG(1, 3))
	for _, phase := range []struct{ steps, insertsOf10 int }{{30000, 7}, {60000, 5}, {40000, 3}} {
		for range phase.steps {
			if len(keys) == 0 || rng.IntN(10) < phase.insertsOf10 {
				e, at := tb.find(scatter(next), next)
				if e != nil {
					t.Fatalf("found %v for the new key %d", e, next)
				}
				tb.insert(at, entry[int, int]{key: next, hash: scatter(next)})
				keys, next = append(keys, next), next+1
				continue
			}
			i := len(keys) - 1 - rng.IntN(len(keys))>>rng.IntN(3)
			e, at := tb.find(scatter(keys[i]), keys[i])
			if e == nil || e.key != keys[i] {
				t.Fatalf("found %v for key %d, among %d", e, keys[i], len(keys))
			}
			tb.remove(at)
			keys = slices.Delete(keys, i, i+1)
		}
		checkShape(t, &tb)
		hasRecent := tb.large != nil && len(tb.large.index.recent.slots) == recentSlots
		if hasRecent != (phase.insertsOf10 >= 5) {
			t.Errorf("with %d keys, the recent segment has slots: %t", len(keys), hasRecent)
		}
		entries, cursor := tb.scan(0, nil)
		for cursor != 0 {
			entries, cursor = tb.scan(cursor, entries)
		}
		var scanned []int
		for _, e := range entries {
			scanned = append(scanned, e.key)
		}
		slices.Sort(scanned)
		if !slices.Equal(scanned, keys) {
			t.Errorf("a scan gave %d of %d keys", len(scanned), len(keys))
		}
	}
}

func TestFilterStaysSelectiveWhileKeysComeAndGo(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 4))
	s, held := newSegment(splitAbove), make([]slot, splitAbove)
	for step := range 50 * splitAbove {
		each := &held[step%len(held)]
		if each.hash != 0 {
			s.remove(s.locate(*each))
		}
		*each = slot{rng.Uint32() | 1, uint32(step)}
		s.insert(*each)
	}
	passed := 0
	for _, each := range held {
		if !s.filter.mayHold(each.hash) {
			t.Fatalf("the filter has lost %v", each)
		}
		if s.filter.mayHold(rng.Uint32()) {
			passed++
		}
	}
	if passed > len(held)/5 {
		t.Errorf("%d of %d absent hashes pass the filter", passed, len(held))
	}
}
