package jobstate

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// Machine applies events to one job at one moment. Its exported methods are the events.
type Machine struct {
	*State
	Policy *Policy
	// Now gives the same time throughout an event. Most calls start and end with no need of it, so a
	// driver can put off reading its clocks until it is asked.
	Now func() *Now
	// Trigger is the one that the job follows. Only a Look asks it, so events that need none may leave
	// it nil. Apply replaces it.
	Trigger trigger.Trigger

	Actions []Action // appended to by each event
}

// ActionKind says what a driver must do.
type ActionKind uint8

// The kinds of action. A driver that finds its runs in the state can ignore the first two.
const (
	Queue    ActionKind = iota // start the run when its NotBefore has come
	Withdraw                   // the run is no longer queued
	Skip                       // report that Count occurrences, the first At, found the job busy
	Miss                       // report that Count occurrences, the first At, did not run
	TooLate                    // the occurrence At is one that Grace dropped; a Miss has counted it
)

// Action is one consequence of an event.
type Action struct {
	Kind  ActionKind
	Run   RunID
	Late  time.Duration // for Queue: how long ago the run should have started
	At    time.Time     // by the wall clock
	Count uint64
}

func (m *Machine) emit(a Action) { m.Actions = append(m.Actions, a) }

// Begin fills in l, whose memory it reuses, for a look at the job as it is now.
func (m *Machine) Begin(l *Look) { l.Begin(m.State, m.Policy, m.Trigger, m.Now()) }

// MayAddRun reports whether applying l could give the job a run.
func (m *Machine) MayAddRun(l *Look) bool { return len(l.due) > 0 || m.startOwed }

// Apply takes the result of a look. No other look may have been applied since l began, unless l
// brings a new trigger.
func (m *Machine) Apply(l *Look) {
	if l.replaces {
		m.replaceTrigger(l)
	}
	m.Schedule, m.Trigger, m.dormant, m.Broken = l.schedule, l.Trigger, l.dormant, l.Err != nil
	m.admit(l)
	m.behind = l.behind
	if m.startOwed && !m.Paused && !l.replaces {
		m.startOwed = false
		m.RunAtStart()
	}
	m.settle()
}

func (m *Machine) replaceTrigger(l *Look) {
	if !l.steady && m.Schedule != l.original {
		// The old trigger was looked at meanwhile, and what it had overdue has been dealt with.
		m.startSpan(time.Unix(0, l.schedule.Handled.From), l.now)
		l.schedule.Handled, l.schedule.Others = m.Handled, m.Others
		l.due, l.missed = nil, 0
	}
	if m.OneOff {
		m.abandonWork()
	}
	m.Redefine()
	m.eachRun(func(r *Run) {
		r.restart = l.standIn
		r.restart.none = r.Final
	})
	m.Phase, m.Steady, m.OneOff = Live, l.steady, l.oneOff
}

// Redefine is for a job whose definition has changed. The runs that it has can no longer end it.
func (m *Machine) Redefine() { m.eachRun(func(r *Run) { r.Replaced = true }) }

// abandonWork ends the runs of a definition that is gone. A running call is left to finish.
func (m *Machine) abandonWork() {
	for _, r := range m.takeUnstarted(func(*Run) bool { return true }) {
		if r.Attempt == 0 && !r.Manual {
			m.emit(Action{Kind: Miss, At: r.Scheduled, Count: 1})
		}
	}
	m.eachRun(func(r *Run) { r.Final = true })
}

// admit decides, for each occurrence that has come due, whether it runs, is missed or is skipped.
func (m *Machine) admit(l *Look) {
	if l.missed > 0 {
		m.emit(Action{Kind: Miss, At: m.Now().toWall(l.firstMissed, l.steady), Count: l.missed})
	}
	if !l.tooLate.IsZero() {
		m.emit(Action{Kind: TooLate, At: m.Now().toWall(l.tooLate, l.steady)})
	}
	if len(l.due) == 0 {
		return
	}
	switch {
	case len(l.due) > 1 || m.behind || l.replaces:
		m.makeUp(l)
	case m.Busy() && !m.OneOff && m.full(false): // a one-off waits, as no later occurrence can stand for it
		m.emit(Action{Kind: Skip, At: m.Now().toWall(l.due[0].due, l.steady), Count: 1})
	default:
		r := m.newRun(&l.due[0])
		if m.Policy.SpreadMissed > 0 && (l.missed > 0 || r.lateness(m.Now()) > missedAfter) {
			m.delay(&r, m.spread(l.due[0].due))
		}
		m.accept(&r)
	}
}

// missedAfter is how late an occurrence must be found for SpreadMissed to take it for a missed one.
const missedAfter = time.Second

// makeUp accepts missed occurrences, whatever else the job has to do. So that they do not pile up
// over several stalls, only the latest CatchUp of them are kept waiting.
func (m *Machine) makeUp(l *Look) {
	due := l.due
	if !l.takenUp {
		due = m.dropExcess(due)
	}
	wait := m.spread(due[0].due)
	for i := range due {
		r := m.newRun(&due[i])
		r.MadeUp = !l.takenUp
		m.delay(&r, wait)
		m.accept(&r)
	}
}

// dropExcess keeps the latest CatchUp among the made-up runs that wait and the occurrences in due.
// It reports the older ones as missed, and returns what is left of due.
func (m *Machine) dropExcess(due []occurrence) []occurrence {
	droppable := func(r Run) bool { return r.MadeUp && r.Attempt == 0 }
	excess := count(m.Waiting(), droppable) + len(due) - m.Policy.catchUp()
	if excess <= 0 {
		return due
	}
	first := m.Now().toWall(due[0].due, m.Steady)
	if i := slices.IndexFunc(m.Waiting(), droppable); i >= 0 {
		first = m.Work.Waiting[i].Scheduled
	}
	m.emit(Action{Kind: Miss, At: first, Count: uint64(excess)})
	if m.Work != nil {
		m.Work.Waiting = slices.DeleteFunc(m.Work.Waiting, func(r Run) bool {
			if excess == 0 || !droppable(r) {
				return false
			}
			excess--
			return true
		})
	}
	return due[excess:]
}

func count(runs []Run, f func(Run) bool) (n int) {
	for _, r := range runs {
		if f(r) {
			n++
		}
	}
	return n
}

// spread returns a random wait before making up for an occurrence. It ends before the next
// occurrence, and well within what is left of Grace.
func (m *Machine) spread(due time.Time) time.Duration {
	now, within := m.Now().On(m.Steady), m.Policy.SpreadMissed
	if m.Next.After(now) {
		within = min(within, m.Next.Sub(now))
	}
	if m.Policy.Grace > 0 {
		within = min(within, (m.Policy.Grace-now.Sub(due))/2)
	}
	if within <= 0 {
		return 0
	}
	return rand.N(within)
}

// delay makes r wait. A retry gets a NotBefore even with no wait, since a stored job wakes by it.
func (m *Machine) delay(r *Run, wait time.Duration) {
	if wait > 0 || r.Attempt > 0 {
		r.NotBefore, r.Wait = m.Now().Steady.Add(wait), wait
	}
}

func (m *Machine) newRun(o *occurrence) Run {
	r := Run{Scheduled: m.Now().toWall(o.due, m.Steady), restart: o.restart}
	if m.Steady {
		r.steadyDue = o.due
	}
	if !o.own.Equal(o.due) {
		r.Moved = o.due.Sub(o.own)
	}
	return r
}

// full reports whether a new run could neither start under AtOnce nor wait under KeepWaiting.
// Made-up runs keep the job busy, but do not count against KeepWaiting. Runs that a pause holds
// back do not count against a manual run.
func (m *Machine) full(manual bool) bool {
	waiting, free := len(m.Waiting()), m.Policy.atOnce()-len(m.Active())
	switch {
	case waiting < m.Policy.KeepWaiting:
		return false
	case manual && m.Paused:
		waiting = count(m.Waiting(), func(r Run) bool { return r.Manual })
	default:
		madeUp := count(m.Waiting(), func(r Run) bool { return r.MadeUp })
		waiting, free = waiting-madeUp, free-madeUp
	}
	return waiting-max(free, 0) >= m.Policy.KeepWaiting
}

// mayQueue reports whether no pause holds r back. A job in LastRuns cannot be resumed, so it ignores a pause.
func (m *Machine) mayQueue(r *Run) bool { return r.Manual || !m.Paused || m.Phase == LastRuns }

// accept gives r its ID, and queues it or makes it wait.
func (m *Machine) accept(r *Run) {
	if m.Work == nil {
		m.Work = new(Work)
	}
	w := m.Work
	w.LastID++
	r.ID = w.LastID
	if len(w.Waiting) == 0 && len(w.Active) < m.Policy.atOnce() && m.mayQueue(r) {
		m.queue(r, r.lateness(m.Now()))
	} else {
		w.Waiting = append(w.Waiting, *r)
	}
}

func (m *Machine) queue(r *Run, late time.Duration) {
	r.Stage = Queued
	m.Work.Active = append(m.Work.Active, *r)
	m.emit(Action{Kind: Queue, Run: r.ID, Late: late})
}

// hold puts a run that was active back among the waiting ones, in the order of their times.
func (m *Machine) hold(r Run) {
	w, at := m.Work, 0
	for at < len(w.Waiting) && w.Waiting[at].Scheduled.Before(r.Scheduled) {
		at++
	}
	r.Stage = Waiting
	w.Waiting = slices.Insert(w.Waiting, at, r)
}

// remove takes out an active run.
func (m *Machine) remove(id RunID) {
	w := m.Work
	for i := range w.Active {
		if w.Active[i].ID == id {
			w.Active = slices.Delete(w.Active, i, i+1)
			return
		}
	}
}

// takeQueued withdraws and returns the queued runs that match.
func (m *Machine) takeQueued(match func(*Run) bool) (taken []Run) {
	for _, r := range slices.Backward(m.Active()) {
		if r.Stage == Queued && match(&r) {
			m.emit(Action{Kind: Withdraw, Run: r.ID})
			m.remove(r.ID)
			taken = append(taken, r)
		}
	}
	return taken
}

// takeUnstarted is takeQueued, for waiting runs as well.
func (m *Machine) takeUnstarted(match func(*Run) bool) []Run {
	taken := m.takeQueued(match)
	if m.Work != nil {
		m.Work.Waiting = slices.DeleteFunc(m.Work.Waiting, func(r Run) bool {
			if !match(&r) {
				return false
			}
			taken = append(taken, r)
			return true
		})
	}
	return taken
}

// settle is the last step of every event. It queues the waiting runs that may start. Under
// FixedDelay it also sets the next time: none while the job is busy, and a period on once it is free.
func (m *Machine) settle() {
	if len(m.Waiting()) > 0 {
		m.queueWaiting()
	}
	if g, ok := m.Trigger.(*grid); ok && m.Policy.FixedDelay && m.Phase == Live {
		if m.Busy() {
			m.Next = time.Time{}
		} else if m.Next.IsZero() {
			m.Next, m.mark = g.afterDelay(m.Now().Steady), m.Now().Steady
		}
	}
}

// queueWaiting queues the waiting runs that may start, in order.
func (m *Machine) queueWaiting() {
	for w := m.Work; len(w.Active) < m.Policy.atOnce(); {
		i := slices.IndexFunc(w.Waiting, func(r Run) bool { return m.mayQueue(&r) })
		if i < 0 {
			return
		}
		r := w.Waiting[i]
		copy(w.Waiting[1:], w.Waiting[:i]) // unlike slices.Delete, this moves nothing when i is 0
		w.Waiting = w.Waiting[1:]
		m.queue(&r, 0)
	}
}
