package loop

import (
	"flag"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// The model test drives a whole loop, in fake time and with no slack, beside a reference that
// knows no store, shard or alarm. After every operation the two must agree. To search further:
//
//	go test ./loop -run Model -model.seeds=10000

var modelSeeds = flag.Uint64("model.seeds", 150, "how many random sequences the model test runs")

func TestLoopAgreesWithItsModel(t *testing.T) {
	const steps = 100
	seeds := *modelSeeds
	if testing.Short() {
		seeds /= 5
	}
	for _, backend := range []Backend{Epoll, Wheel} {
		t.Run(backend.String(), func(t *testing.T) {
			for seed := range seeds {
				synctest.Test(t, func(t *testing.T) {
					run := newModelRun(t, seed)
					w := newModelWorld(run, backend)
					defer w.end()
					run.repeat(steps, w.actions(), w.check)
				})
			}
		})
	}
}

// modelWorld is a loop and its reference. Times are counted from the loop's start.
type modelWorld struct {
	loop  *Loop
	clock jobClock

	now, wallOffset time.Duration
	closed          bool
	skipped, missed uint64

	timers []*modelTimer
	idles  []*modelIdle
	jobs   []*modelJob
}

func newModelWorld(t *modelRun, backend Backend) *modelWorld {
	w := new(modelWorld)
	l, err := New(WithBackend(backend), WithSlack(0), withShards(2), w.clock.option())
	if err != nil {
		t.Fatal(err)
	}
	w.loop = l
	for i := range 4 {
		m := &modelTimer{timer: new(Timer), inline: i == 0}
		m.timer.Init(w.loop, handlerFunc(func(*Timer) { m.call(w.elapsed()) }), m.options()...)
		w.timers = append(w.timers, m)
	}
	for range 2 {
		m := new(modelIdle)
		m.idle = w.loop.IdleFunc(0, func() { m.call(w.elapsed()) })
		w.idles = append(w.idles, m)
	}
	return w
}

func (w *modelWorld) elapsed() time.Duration { return time.Since(w.loop.engine.Base()) }

func (w *modelWorld) end() {
	_ = w.loop.Close() // the portable poller cannot fail
	synctest.Wait()
	for _, m := range w.timers {
		m.release()
	}
	for _, m := range w.jobs {
		m.release()
	}
	synctest.Wait()
}

// modelCalls is a callback that records its calls, and blocks if told to.
type modelCalls struct {
	mu      sync.Mutex
	got     []time.Duration
	blocks  bool
	blocked []chan struct{}

	want    []time.Duration
	running bool
}

func (c *modelCalls) call(at time.Duration) {
	released := make(chan struct{})
	c.mu.Lock()
	c.got = append(c.got, at)
	if c.blocks {
		c.blocked = append(c.blocked, released)
	} else {
		close(released)
	}
	c.mu.Unlock()
	<-released
}

func (c *modelCalls) setBlocks(blocks bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.blocks = blocks
}

func (c *modelCalls) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, released := range c.blocked {
		close(released)
	}
	c.blocked, c.running = nil, false
}

func (c *modelCalls) expect(at time.Duration) { c.want, c.running = append(c.want, at), c.blocks }

func (c *modelCalls) takeCalls() (got []time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	got, c.got = c.got, nil
	return got
}

func (c *modelCalls) compare(t *modelRun, kind string, i int) {
	if got := c.takeCalls(); !slices.Equal(got, c.want) {
		t.Fatalf("%s %d was called for %v, want %v", kind, i, got, c.want)
	}
	c.want = nil
}

func agree[T comparable](t *modelRun, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// drawSpan favours round values, so that deadlines often coincide with each other and with now.
func drawSpan(t *modelRun, what string) time.Duration {
	unit := oneOf(t, "unit", []time.Duration{time.Second, 100 * time.Millisecond, time.Millisecond, 20 * time.Microsecond, 1})
	return time.Duration(t.drawInt(what, 0, 9)) * unit
}

func (w *modelWorld) actions() map[string]func(*modelRun) {
	wait := func(t *modelRun) {
		d := drawSpan(t, "wait")
		time.Sleep(d)
		w.now += d
	}
	actions := map[string]func(*modelRun){
		"Wait":       wait,
		"Wait again": wait,
		"Wait more":  wait,
		"Close": func(t *modelRun) {
			if w.now < 20*time.Second || t.drawInt("chance", 0, 3) != 3 {
				t.skipAction("little happens after Close")
			}
			agree(t, "Close", w.loop.Close(), nil)
			w.closed = true
			for _, m := range w.timers {
				m.pending = false
			}
			for _, m := range w.idles {
				m.pending = false
			}
			for _, m := range w.jobs {
				m.end(ErrClosed)
			}
		},
	}
	maps.Copy(actions, w.timerActions())
	maps.Copy(actions, w.idleActions())
	maps.Copy(actions, w.jobActions())
	return actions
}

func (w *modelWorld) check(t *modelRun) {
	synctest.Wait()
	var pending, running int
	count := func(isPending, isRunning bool) {
		if isPending {
			pending++
		}
		if isRunning {
			running++
		}
	}
	for i, m := range w.timers {
		m.check(t, w, i)
		count(m.pending, m.running)
	}
	for i, m := range w.idles {
		m.check(t, w, i)
		count(m.pending, false)
	}
	for i, m := range w.jobs {
		m.check(t, w, i)
		count(m.active(), m.running)
	}
	stats := w.loop.Stats()
	agree(t, "Stats.Pending", stats.Pending, pending)
	agree(t, "Stats.Running", stats.Running, running)
	agree(t, "Stats.Workers", stats.Workers, running)
	agree(t, "Stats.Skipped", stats.Skipped, w.skipped)
	agree(t, "Stats.Missed", stats.Missed, w.missed)
}
