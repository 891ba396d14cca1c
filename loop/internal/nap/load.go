package nap

import (
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// load is what the scheduler is doing. It is all zero under Go 1.25, which does not say.
type load struct {
	processors uint64
	running    uint64 // the caller, other goroutines, and threads that are looking for work
	runnable   uint64
	inSyscall  uint64
}

// A gauge reads the load without allocating. It is not safe for concurrent use.
type gauge struct{ samples []metrics.Sample }

func (g *gauge) load() load {
	if g.samples == nil {
		g.samples = []metrics.Sample{
			{Name: "/sched/gomaxprocs:threads"},
			{Name: "/sched/goroutines/running:goroutines"},
			{Name: "/sched/goroutines/runnable:goroutines"},
			{Name: "/sched/goroutines/not-in-go:goroutines"},
		}
	}
	metrics.Read(g.samples)
	var values [4]uint64
	for i, sample := range g.samples {
		if sample.Value.Kind() != metrics.KindUint64 {
			return load{}
		}
		values[i] = sample.Value.Uint64()
	}
	return load{processors: values[0], running: values[1], runnable: values[2], inSyscall: values[3]}
}

// busyInterval is how long Busy keeps its answer. Reading the load takes the scheduler's lock.
const busyInterval = 2 * time.Millisecond

var busy struct {
	answer     atomic.Bool
	validUntil atomic.Int64
	mu         sync.Mutex // guards gauge
	gauge      gauge
}

// Busy reports whether goroutines have lately been waiting for a processor. now is a reading of the
// real clock that was just taken.
func Busy(now gotime.Reading) bool {
	if int64(now) >= busy.validUntil.Load() && busy.mu.TryLock() {
		defer busy.mu.Unlock()
		busy.validUntil.Store(int64(now) + int64(busyInterval))
		busy.answer.Store(busy.gauge.load().runnable > 0)
	}
	return busy.answer.Load()
}
