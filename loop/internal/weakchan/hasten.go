package weakchan

import (
	"runtime"
	"runtime/metrics"
	"sync"
)

// A dropped timer counts as live in two collections: the one after which its Ref lets go, and the
// one that finds its channel unreachable. The collector waits for the heap to grow in proportion to
// what is live. So in a program that allocates little but such timers, each wait would be longer
// than the last, and the heap would grow without bound.
//
// To prevent that, a collection that finds much of the heap to be dropped timers is followed by
// another at once. Other programs never get an extra collection.
const (
	timerBytes = 400     // about what a timer, its channel and its finalizer take
	heapShare  = 8       // "much" is one part in this many
	dropBatch  = 1 << 12 // the heap is looked at once in this many dropped timers
)

// dropped counts the channels that the latest collection has found unreachable.
var dropped struct {
	mu       sync.Mutex
	count    uint64
	cycle    uint64 // the number of that collection
	hastened bool   // the next one has been started
}

// countDropped is called for each channel that is collected.
func countDropped() {
	dropped.mu.Lock()
	defer dropped.mu.Unlock()
	dropped.count++
	if dropped.count%dropBatch != 0 {
		return
	}
	cycle, liveBytes := latestCollection()
	if cycle != dropped.cycle {
		dropped.count, dropped.cycle, dropped.hastened = 0, cycle, false // most of that batch may be older
	}
	if !dropped.hastened && dropped.count*timerBytes >= liveBytes/heapShare {
		dropped.hastened = true
		go runtime.GC()
	}
}

func latestCollection() (cycle, liveBytes uint64) {
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64(), samples[1].Value.Uint64()
}
