package expiry_test

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/tickloop/tickloop/loop/expiry"
)

// These tests read the whole process's heap, so they do not run in parallel.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("needs many keys")
	}
}

func readMetric(name string) int {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

func collectedHeap() (live, scanned int) {
	runtime.GC()
	runtime.GC()
	return readMetric("/gc/heap/live:bytes"), readMetric("/gc/scan/heap:bytes")
}

func TestMemoryFollowsTheKeys(t *testing.T) {
	skipIfShort(t)
	const keys = 200000
	for name, drain := range map[string]func(*expiry.Map[uint64, uint64]){
		"expiry": func(*expiry.Map[uint64, uint64]) { time.Sleep(time.Hour) },
		"Close":  (*expiry.Map[uint64, uint64]).Close,
		"Delete": func(m *expiry.Map[uint64, uint64]) {
			for key := range uint64(keys) {
				m.Delete(key)
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := expiry.New(newLoop(t), func(uint64, uint64) {})
			live0, scanned0 := collectedHeap()
			for key := range uint64(keys) {
				m.Set(key, key, time.Minute)
			}
			if live, scanned := collectedHeap(); live-live0 > 64*keys || scanned-scanned0 > keys {
				t.Errorf("%d keys take %d bytes, of which %d are scanned", keys, live-live0, scanned-scanned0)
			}
			drain(m)
			if live, _ := collectedHeap(); live-live0 > keys/4 {
				t.Errorf("%d bytes are left after %s", live-live0, name)
			}
			m.Close()
		})
	}
}

// A resize shows in what it allocates, which unlike its time does not depend on the machine.
func TestNoCallResizesTheWholeTable(t *testing.T) {
	skipIfShort(t)
	const keys = 500000
	m := expiry.New[int, int](newLoop(t), nil)
	defer m.Close()
	large := func() (count uint64) {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs-by-size:bytes"}}
		metrics.Read(sample)
		counts := sample[0].Value.Float64Histogram().Counts
		return counts[len(counts)-1] // above 32 KiB
	}
	before := large()
	for key := range keys {
		m.Set(key, key, time.Hour)
	}
	for key := range keys {
		m.Delete(key)
	}
	if n := large() - before; n > 4 {
		t.Errorf("%d allocations above 32 KiB", n)
	}
}

func TestSteadyStateAllocatesNothingPerKey(t *testing.T) {
	skipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		const perRound = 2000
		m := expiry.New(newLoop(t), func(int, int) {})
		key := 0
		round := func() {
			for range perRound {
				key++
				m.Set(key, 0, 10*time.Second)
				m.Reset(key, 5*time.Second)
				m.Get(key)
				m.Delete(key - key%2*perRound)
			}
			time.Sleep(time.Second)
		}
		for range 30 {
			round()
		}
		if allocs := testing.AllocsPerRun(20, round); allocs > perRound/200 { // a few for each wake-up
			t.Errorf("%v allocations for %d keys", allocs, perRound)
		}
	})
}

// Garbage would start a collection just when the map has the most to do.
func TestMassExpiryMakesLittleGarbage(t *testing.T) {
	skipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		const keys, wakeUps = 50000, 100
		m := expiry.New[int, int](newLoop(t), nil)
		defer m.Close()
		for key := range keys {
			m.Set(key, 0, time.Duration(1+key%wakeUps)*time.Second)
			m.Set(keys+2*key, 0, expiry.Never)
			m.Set(keys+2*key+1, 0, expiry.Never)
		}
		before := readMetric("/gc/heap/allocs:bytes")
		time.Sleep(time.Hour)
		if bytes := readMetric("/gc/heap/allocs:bytes") - before; bytes > 40*keys {
			t.Errorf("%d bytes were allocated while %d keys expired", bytes, keys)
		}
	})
}

// bytesEach returns the mean size of the maps that build returns. It measures what closing and
// dropping them frees, because the runtime's own memory grows while they are built.
func bytesEach[K comparable, V any](maps int, build func() *expiry.Map[K, V]) int {
	kept := make([]*expiry.Map[K, V], maps)
	for i := range kept {
		kept[i] = build()
	}
	with, _ := collectedHeap()
	for i := range kept {
		kept[i].Close()
		kept[i] = nil
	}
	without, _ := collectedHeap()
	return (with - without) / maps
}

func TestSmallMapIsSmallOnManyProcessors(t *testing.T) {
	skipIfShort(t)
	l := newLoop(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(64))
	for _, c := range []struct{ peak, left, most int }{
		{peak: 2, left: 1, most: 1000},
		{peak: 3000, left: 1, most: 1000},
		{peak: 3000, left: 100, most: 30000},
	} {
		size := bytesEach(50, func() *expiry.Map[int, int] {
			m := expiry.New[int, int](l, nil)
			for key := range c.peak {
				m.Set(key, 0, time.Hour)
			}
			for key := range c.peak - c.left {
				m.Delete(key)
			}
			return m
		})
		if size > c.most {
			t.Errorf("a map with %d of %d keys left takes %d bytes", c.left, c.peak, size)
		}
	}
}

func TestLargeValuesLeaveNoMemoryBehind(t *testing.T) {
	skipIfShort(t)
	type value [4 << 10]byte
	const keys, expiring = 10000, 500
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(t)
		size := bytesEach(1, func() *expiry.Map[int, value] {
			m := expiry.New[int, value](l, nil)
			for key := range keys {
				m.Set(key, value{}, time.Hour)
			}
			for key := range expiring {
				m.Reset(key, time.Second)
			}
			time.Sleep(time.Minute)
			for key := range keys {
				m.Delete(key)
			}
			return m
		})
		if size > 25*len(value{}) {
			t.Errorf("%d bytes are left", size)
		}
	})
}

func TestEmptyMapHoldsNoTimerAndIsCollected(t *testing.T) {
	for name, empty := range map[string]func(m *expiry.Map[int, int], key int){
		"Delete":   func(m *expiry.Map[int, int], key int) { m.Delete(key) },
		"DeleteIf": func(m *expiry.Map[int, int], key int) { m.DeleteIf(key, func(int) bool { return true }) },
		"expiry":   func(m *expiry.Map[int, int], key int) { m.Reset(key, time.Millisecond) },
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLoop(t)
			var refs []weak.Pointer[expiry.Map[int, int]]
			for _, keys := range []int{1, 20, 3000} {
				m := expiry.New(l, func(int, int) {})
				refs = append(refs, weak.Make(m))
				for key := range keys {
					m.Set(key, 0, time.Hour)
				}
				for key := range keys {
					empty(m, key)
				}
			}
			time.Sleep(time.Second)
			runtime.GC()
			for i, ref := range refs {
				if ref.Value() != nil || l.Stats().Pending != 0 {
					t.Errorf("%s: map %d is held: %t; %d timers are pending", name, i, ref.Value() != nil, l.Stats().Pending)
				}
			}
		})
	}
}

func TestRefusedAddAllocatesNothing(t *testing.T) {
	const limit = 5000
	m := expiry.New[int, int](newLoop(t), nil)
	key := 0
	flood := func() {
		for range limit {
			key++
			_ = m.Add(key, 0, time.Hour, limit)
		}
	}
	if allocs := testing.AllocsPerRun(5, flood); allocs != 0 || m.Len() != limit { // the first run fills the map, and is not counted
		t.Errorf("%v allocations for %d refusals; Len %d", allocs, limit, m.Len())
	}
}

// Keys that move to many small pieces make no large allocation, so this counts each call's bytes.
func TestNoCallAllocatesForMoreThanAFewThousandKeys(t *testing.T) {
	skipIfShort(t)
	const keys, most = 200000, 2 << 20 // all the keys take 8 MB
	m := expiry.New[int, int](newLoop(t), nil)
	defer m.Close()
	// The runtime counts small objects late, many at once. A batch of calls also takes fewer readings.
	const batch = 100
	for _, call := range []func(int){func(key int) { m.Set(key, key, time.Hour) }, func(key int) { m.Delete(key) }} {
		for first := 0; first < keys; first += batch {
			before := readMetric("/gc/heap/allocs:bytes")
			for i := range batch {
				call(first + i)
			}
			if n := readMetric("/gc/heap/allocs:bytes") - before; n > most {
				t.Fatalf("%d calls allocated %d bytes, with %d keys in the map", batch, n, m.Len())
			}
		}
	}
}
