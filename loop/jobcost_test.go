package loop

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/tickloop/tickloop/trigger"
)

func jobLiveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// jobFootprint returns the bytes for each of n waiting jobs, and what is left once they are canceled.
func jobFootprint(l *Loop, n int, named bool) (waiting, left float64) {
	before := jobLiveHeap()
	for i := range n {
		var opts []JobOption
		if named {
			opts = []JobOption{Name("job " + strconv.Itoa(i)), Spread(0.2)}
		}
		jobMust(l.Every(time.Hour, jobNothing, opts...))
	}
	waiting = float64(jobLiveHeap()-before) / float64(n)
	for _, j := range l.Jobs() {
		j.Cancel()
	}
	left = float64(jobLiveHeap()-before) / float64(n)
	runtime.KeepAlive(l)
	return waiting, left
}

func TestJobsAreSmallAndGiveTheirMemoryBack(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		for _, named := range []bool{false, true} {
			if waiting, left := jobFootprint(open(), 10_000, named); waiting >= 400 || left > 20 {
				t.Errorf("named %v: %.0f bytes a job, and %.0f after Cancel", named, waiting, left)
			}
		}
	})
}

func TestAPlainJobTakesAtMost300Bytes(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		const n = 30_000
		l := open()
		jobMust(l.Every(time.Hour, jobNothing))
		before := jobLiveHeap()
		for range n {
			jobMust(l.Every(time.Hour, jobNothing))
		}
		waiting := (jobLiveHeap() - before) / n
		if waiting > 300 {
			t.Errorf("%d bytes a job", waiting)
		}
	})
}

func TestJobsCostNoGoroutineWhileTheyWait(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l := open(WithObserver(func(JobEvent) {}))
		before := runtime.NumGoroutine()
		for range 1000 {
			add(l, time.Second, jobNothing)
		}
		pass(1500 * time.Millisecond)
		if s := l.Stats(); s.Fired != 1000 || s.Pending != 1000 {
			t.Errorf("%+v", s)
		}
		eventually(t, "the goroutines to go", func() bool { return runtime.NumGoroutine() <= before+10 })
	})
}

func TestJobCancelReleasesTheFunctionAndTrigger(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		held := new([1024]time.Duration)
		watch := weak.Make(held)
		j := func(held *[1024]time.Duration) *Job {
			next := jobTriggerFunc(func(after time.Time) time.Time { return after.Add(time.Hour + held[0]) })
			return jobMust(open().Schedule(next, func(context.Context) error { held[1]++; return nil }))
		}(held)
		runtime.GC()
		if watch.Value() == nil {
			t.Fatal("a waiting job does not hold its function")
		}
		j.Cancel()
		eventually(t, "the collector", func() bool { runtime.GC(); return watch.Value() == nil })
		runtime.KeepAlive(j)
	})
}

func jobBenchLoop(b *testing.B) *Loop {
	l, err := New()
	jobOK(err)
	b.Cleanup(func() { jobOK(l.Close()) })
	b.ReportAllocs()
	return l
}

func BenchmarkJobFootprint(b *testing.B) {
	for _, named := range []bool{false, true} {
		b.Run("named="+strconv.FormatBool(named), func(b *testing.B) {
			for b.Loop() {
				waiting, left := jobFootprint(jobBenchLoop(b), scaled(scaled(1_000_000)), named)
				b.ReportMetric(waiting, "B/job")
				b.ReportMetric(left, "B/canceled")
			}
		})
	}
}

func BenchmarkJobEvery(b *testing.B) {
	l := jobBenchLoop(b)
	for b.Loop() {
		jobMust(l.Every(time.Hour, jobNothing))
	}
}

func BenchmarkJobSchedule(b *testing.B) {
	l := jobBenchLoop(b)
	var daily []trigger.Trigger
	for minute := range 1440 {
		daily = append(daily, jobCron(strconv.Itoa(minute%60)+" "+strconv.Itoa(minute/60)+" * * *"))
	}
	for i := 0; b.Loop(); i++ {
		jobMust(l.Schedule(daily[i*613%len(daily)], jobNothing))
	}
}

func BenchmarkJobRun(b *testing.B) {
	l := jobBenchLoop(b)
	const together = 1000
	jobs := make([]*Job, together)
	b.ResetTimer()
	for i := range jobs {
		jobs[i] = jobMust(l.Every(1, jobNothing, FixedDelay(), MaxRuns(b.N/together+1)))
	}
	for _, j := range jobs {
		<-j.Done()
	}
}

// BenchmarkJobBurst times 100,000 runs that are due together.
func BenchmarkJobBurst(b *testing.B) {
	const together = 100_000
	for range b.N {
		b.StopTimer()
		l := jobBenchLoop(b)
		var left sync.WaitGroup
		left.Add(together)
		at := time.Now().Add(600 * time.Millisecond)
		hourly := trigger.Must(trigger.Every(time.Hour, trigger.Start(at)))
		for range together {
			jobMust(l.Schedule(hourly, func(context.Context) error { left.Done(); return nil }))
		}
		runtime.GC()
		time.Sleep(time.Until(at))
		b.StartTimer()
		left.Wait()
		b.StopTimer()
		jobOK(l.Close())
	}
}
