//go:build yieldpoints

package yieldsync

import (
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// Explore plays a scenario once for each order in which its goroutines can take their steps, and
// returns how many there were. A step runs from one operation of this package to the next.
//
// By default a goroutine runs until it blocks or ends, and then the oldest one that can go on
// does. An order departs from that at most bound times, each time to any other goroutine. Most
// races need one or two departures, and the number of orders grows as steps to the power of bound.
//
// The scenario runs in a synctest bubble. It must do the same whenever it is given the same order,
// report with t.Error and not t.Fatal, and leave no goroutine blocked. The first order that fails is
// logged, and ends the search. Explorations must not run in parallel.
func Explore(t *testing.T, bound int, scenario func(t *testing.T, o *Order)) (orders int) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // a switch then wakes no thread
	synctest.Test(t, func(t *testing.T) {
		defer active.Store(nil)
		for choices, more := []choice(nil), true; more; orders++ {
			o := &Order{choices: choices, departuresLeft: bound, settled: make(chan struct{}, 1)}
			active.Store(o)
			scenario(t, o)
			o.Do()
			if len(o.goroutines) > 0 {
				t.Errorf("%d goroutines are blocked for good", len(o.goroutines))
			} else if o.made < len(choices) && !t.Failed() {
				t.Error("the scenario did not repeat itself")
			}
			if t.Failed() {
				t.Fatalf("in order %d:\n%s", orders+1, o.describe())
			}
			choices, more = nextChoices(o.choices)
		}
	})
	t.Logf("%d orders", orders)
	return orders
}

// choice is which of several goroutines took a step.
type choice struct{ taken, of int }

// nextChoices returns the choices that begin the next order, in a depth-first search.
func nextChoices(choices []choice) (next []choice, ok bool) {
	for i := len(choices) - 1; i >= 0; i-- {
		choices[i].taken++
		if choices[i].taken < choices[i].of {
			return choices[:i+1], true
		}
	}
	return nil, false
}

var active atomic.Pointer[Order]

// exploring returns the order being played. It returns nil if there is none, or if the caller is
// outside its bubble.
func exploring() *Order {
	o := active.Load()
	if o == nil {
		return nil
	}
	if gotime.HasMonotonic(time.Now()) {
		return nil
	}
	return o
}

// Order is one play of a scenario. One goroutine runs at a time, and owns these fields. Outside Race
// and Do that is the scenario's own, which never yields.
type Order struct {
	choices        []choice // those to repeat, and then those newly made
	made           int
	departuresLeft int
	racing         bool
	steps          int

	running    *goroutine   // nil for the scenario's own
	goroutines []*goroutine // those that have not ended, oldest first
	runnable   []*goroutine // scratch space for choose
	spawning   sync.Mutex   // Go timers spawn side by side
	spawned    int
	settled    chan struct{}
	switches   []contextSwitch
}

type goroutine struct {
	number int
	body   func() // nil once started
	turn   chan struct{}
	ready  func() bool // nil if it is not blocked
}

type contextSwitch struct {
	from, to int
	stack    [8]uintptr
}

// maxSteps is far more than any scenario takes that makes progress.
const maxSteps = 1_000_000

// Race runs each function on a goroutine of its own, in the order being explored. Goroutines that
// were started before or meanwhile take part. It returns when none of them can go on.
func (o *Order) Race(fs ...func()) {
	o.racing = true
	o.Do(fs...)
	o.racing = false
}

// Do is Race in the default order, for preparing and for cleaning up.
func (o *Order) Do(fs ...func()) {
	for _, f := range fs {
		o.spawn(f)
	}
	o.switchTo(o.choose(nil))
	<-o.settled
}

// Yield lets other goroutines go first.
func (o *Order) Yield() { o.Until(nil) }

// Until yields, and blocks until ready, which must not yield, reports true.
func (o *Order) Until(ready func() bool) {
	g := o.running
	if g == nil {
		if ready != nil && !ready() {
			panic("yieldsync: the scenario's own goroutine would block\n" + o.describe())
		}
		return
	}
	o.steps++
	if o.steps > maxSteps {
		panic("yieldsync: livelock\n" + o.describe())
	}
	g.ready = ready
	if next := o.choose(g); next != g {
		o.switchTo(next)
		<-g.turn
	}
}

// Pass yields, and then moves the clock on by d while every goroutine stands still.
func (o *Order) Pass(d time.Duration) {
	o.Yield()
	time.Sleep(d)
	synctest.Wait()
}

func (o *Order) spawn(f func()) {
	o.spawning.Lock()
	defer o.spawning.Unlock()
	o.spawned++
	o.goroutines = append(o.goroutines, &goroutine{number: o.spawned, body: f, turn: make(chan struct{}, 1)})
}

// choose returns the goroutine that takes the next step, or nil if none can.
func (o *Order) choose(current *goroutine) *goroutine {
	mayDepart := o.racing && o.departuresLeft > 0
	runnable := o.runnable[:0]
	if current != nil && current.canRun() {
		if !mayDepart {
			return current
		}
		runnable = append(runnable, current)
	}
	for _, g := range o.goroutines {
		if g != current && g.canRun() {
			runnable = append(runnable, g)
		}
	}
	o.runnable = runnable
	if len(runnable) == 0 {
		return nil
	}
	if len(runnable) == 1 || !mayDepart {
		return runnable[0]
	}
	if o.made == len(o.choices) {
		o.choices = append(o.choices, choice{0, len(runnable)})
	}
	c := o.choices[o.made]
	if c.of != len(runnable) {
		panic("yieldsync: the scenario did not repeat itself\n" + o.describe())
	}
	o.made++
	if c.taken > 0 {
		o.departuresLeft--
	}
	return runnable[c.taken]
}

func (g *goroutine) canRun() bool { return g.ready == nil || g.ready() }

// switchTo lets next run, or the scenario's own goroutine if next is nil. The caller must not touch
// o until its own turn comes again.
func (o *Order) switchTo(next *goroutine) {
	if o.racing && o.running != nil && next != nil {
		s := contextSwitch{from: o.running.number, to: next.number}
		runtime.Callers(3, s.stack[:])
		o.switches = append(o.switches, s)
	}
	o.running = next
	switch {
	case next == nil:
		o.settled <- struct{}{}
	case next.body == nil:
		next.turn <- struct{}{}
	default:
		body := next.body
		next.body = nil
		go func() {
			defer o.end(next) // also after runtime.Goexit
			body()
		}()
	}
}

func (o *Order) end(g *goroutine) {
	o.goroutines = slices.DeleteFunc(o.goroutines, func(other *goroutine) bool { return other == g })
	o.switchTo(o.choose(nil))
}

// describe lists the switches between goroutines, which are numbered as they were started.
func (o *Order) describe() string {
	var b strings.Builder
	for _, s := range o.switches {
		place := "its end"
		for frames, more := runtime.CallersFrames(s.stack[:]), true; more; {
			var f runtime.Frame
			f, more = frames.Next()
			if strings.Contains(f.Function, "/loop") && !strings.Contains(f.Function, "/yieldsync.") {
				place = fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
				break
			}
		}
		fmt.Fprintf(&b, "goroutine %d runs up to %s, then %d\n", s.from, place, s.to)
	}
	return b.String()
}
