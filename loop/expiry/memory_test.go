package expiry_test

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"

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
			if live, _ := collectedHeap(); live-live0 > 5*keys {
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
		if allocs := testing.AllocsPerRun(20, round); allocs > perRound/200 {
			t.Errorf("%v allocations for %d keys", allocs, perRound)
		}
	})
}
