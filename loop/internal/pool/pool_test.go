package pool

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// queue is a Queue of functions. It calls missed, if set, when Take has found nothing.
type queue struct {
	tasks  chan func()
	missed func()
}

func newQueue() *queue { return &queue{tasks: make(chan func(), 1000)} }

func (q *queue) Waiting() bool { return len(q.tasks) > 0 }

func (q *queue) Run(task func(), _ bool) (next func(), ok bool) {
	task()
	return nil, false
}

func (q *queue) Take() (func(), bool) {
	select {
	case task := <-q.tasks:
		return task, true
	default:
	}
	if q.missed != nil {
		q.missed()
	}
	return nil, false
}

func TestOneWakeStartsBlockingTasksUpToTheLimit(t *testing.T) {
	for _, limit := range []int{1, 99, 100, 101} {
		synctest.Test(t, func(t *testing.T) {
			const tasks = 100
			var started, saturations atomic.Int64
			q, release := newQueue(), make(chan struct{})
			c := New(q, limit, func() { saturations.Add(1) })
			for range tasks {
				q.tasks <- func() { started.Add(1); <-release }
			}
			c.Wake()
			synctest.Wait()
			want := min(limit, tasks)
			if started.Load() != int64(want) || c.Workers() != want || (saturations.Load() > 0) != (limit < tasks) {
				t.Errorf("limit %d: %d started on %d workers, %d saturations", limit, started.Load(), c.Workers(), saturations.Load())
			}
			close(release)
			synctest.Wait()
			if started.Load() != tasks || c.state.Load() != 0 {
				t.Errorf("limit %d: %d started, and the state ends as %#x", limit, started.Load(), c.state.Load())
			}
		})
	}
}

func TestWakeWithNoTaskStartsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue()
		q.missed = func() { t.Error("a worker was started") }
		New(q, 1, func() { t.Error("saturated") }).Wake()
		synctest.Wait()
	})
}

func TestTaskAddedAsTheLastSearchingWorkerGivesUpIsRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran atomic.Bool
		q := newQueue()
		c := New(q, 1, func() {})
		q.missed = sync.OnceFunc(func() {
			q.tasks <- func() { ran.Store(true) }
			c.Wake() // sees a searching worker, and leaves the task to it
		})
		q.tasks <- func() {}
		c.Wake()
		synctest.Wait()
		if !ran.Load() {
			t.Error("the task was stranded")
		}
	})
}

func TestGoexitHandsTheQueueToAnotherWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue()
		c := New(q, 1, func() {})
		for range 10 {
			q.tasks <- runtime.Goexit
		}
		c.Wake()
		synctest.Wait()
		if q.Waiting() || c.state.Load() != 0 {
			t.Errorf("%d tasks are left, and the state is %#x", len(q.tasks), c.state.Load())
		}
	})
}

func TestRacingAddersStrandNothingAndKeepTheLimit(t *testing.T) {
	for _, limit := range []int{1, 2, 64} {
		var (
			inside atomic.Int64
			adders sync.WaitGroup
		)
		q := newQueue()
		c := New(q, limit, func() {})
		for range 3 {
			adders.Go(func() {
				done := make(chan struct{}, 1)
				for range 3000 {
					q.tasks <- func() {
						if n := inside.Add(1); n > int64(limit) {
							t.Errorf("%d tasks at once, with a limit of %d", n, limit)
						}
						runtime.Gosched()
						inside.Add(-1)
						done <- struct{}{}
					}
					c.Wake()
					select {
					case <-done:
					case <-time.After(20 * time.Second):
						t.Error("a task was stranded")
						return
					}
				}
			})
		}
		adders.Wait()
	}
}

func TestForceSpawnAndJoinAddAWorkerBesideOneThatIsFreeButStalled(t *testing.T) {
	for name, add := range map[string]func(*Pool[func()]){
		"ForceSpawn": (*Pool[func()]).ForceSpawn,
		"Join":       func(p *Pool[func()]) { p.Join(Solo{}) },
	} {
		synctest.Test(t, func(t *testing.T) {
			q, resume := newQueue(), make(chan struct{})
			c := New(q, 4, func() {})
			var stalled atomic.Bool
			q.missed = func() {
				if stalled.CompareAndSwap(false, true) {
					<-resume
				}
			}
			q.tasks <- func() {}
			c.Wake()
			synctest.Wait()

			q.tasks <- func() {}
			c.Wake()
			synctest.Wait()
			if !q.Waiting() {
				t.Error("Wake started a worker though one was free")
			}
			add(c)
			add(c)
			synctest.Wait()
			if q.Waiting() {
				t.Errorf("%s left the task to the stalled worker", name)
			}
			close(resume)
			synctest.Wait()
			if c.Workers() != 0 {
				t.Errorf("%d workers are left", c.Workers())
			}
		})
	}
}

func TestJoinedWorkerRunsAloneOnlyForItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue()
		c := New(q, 4, func() {})
		var firstTwo, most atomic.Int64
		for i := range 20 {
			q.tasks <- func() {
				time.Sleep(time.Millisecond)
				if workers := int64(c.Workers()); i < 2 {
					firstTwo.Add(workers)
				} else if workers == 4 {
					most.Store(workers)
				}
			}
		}
		c.Join(Solo{For: 2 * time.Millisecond})
		time.Sleep(time.Second)
		if firstTwo.Load() != 2 || most.Load() != 4 {
			t.Errorf("the first two tasks saw %d workers between them, and later ones %d", firstTwo.Load(), most.Load())
		}
	})
}

func TestBacklogLetsOtherGoroutinesRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	q, done := newQueue(), make(chan int)
	var otherRan atomic.Bool
	var task func()
	count := 0
	task = func() {
		for start := time.Now(); time.Since(start) < 10*time.Microsecond; {
		}
		count++
		if count == 1 {
			go otherRan.Store(true)
		}
		if otherRan.Load() {
			done <- count
		} else {
			q.tasks <- task
		}
	}
	q.tasks <- task
	New(q, 1, func() {}).Wake()
	// The scheduler may come straight back to a goroutine that yields, but not twice running.
	if ran := <-done; ran > 10*int(minTimeSlice/(10*time.Microsecond)) {
		t.Errorf("another goroutine waited for %d tasks", ran)
	}
}
