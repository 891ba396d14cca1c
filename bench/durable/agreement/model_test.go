//go:build !nosqlite

package agreement

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

var seeds = flag.Uint64("seeds", 30, "how many random sequences the model test plays")

// Both drivers get the same job, and the same random events at the same moments of fake time. Any
// event may follow any other. After each, they must have made the same calls and report the same.
//
// Events come in the first quarter of a second, and the comparison after that waits for its last
// tenth. A retry's random wait always ends in between.
//
// Every other seed also steps the clock. The drivers see a step at different moments of one second,
// so those seeds have no Timeout and no jitter, whose results depend on that moment.
func TestAJobBehavesTheSameInMemoryAndStored(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count /= 5
	}
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newModel(t, seed)
				for range 40 {
					m.step()
					if m.stepsClock && m.rng.IntN(6) == 0 {
						m.wrongClock()
					}
				}
			})
		})
	}
}

const retryWait = 600 * time.Millisecond // jitter takes up to half off

type model struct {
	*testing.T
	rng     *rand.Rand
	policy  durable.Job
	memory  *inMemory
	stored  *stored
	history []string

	clock         wallClock
	stepsClock    bool
	clockSteps    int
	ranEarlyUntil time.Time // a jump may have run occurrences up to this time
	beganAhead    bool      // the job was added or restarted under a wrong clock

	trigger         trigger.Trigger
	rescheduledAt   time.Time
	pausedWhileBusy bool               // so the pause may hold runs back
	latest          call               // that both drivers made
	manual          map[time.Time]bool // when RunNow was called
	done            map[time.Time]bool // the scheduled times of the runs that have succeeded

	// A restart in mid-run leaves the drivers with different counts, and any restart makes the job in
	// memory forget that it was failing.
	extraSkipped, extraMissed uint64
	failingIsKnown            bool
}

func newModel(t *testing.T, seed uint64) *model {
	rng := rand.New(rand.NewPCG(seed, 22))
	m := &model{T: t, rng: rng, policy: durable.Job{
		CatchUp: 1 + 2*rng.IntN(2),
		Grace:   time.Duration(rng.IntN(2)) * 2700 * time.Millisecond,
		Timeout: time.Duration(rng.IntN(2)) * 5030 * time.Millisecond,
		Retry:   durable.Retry{Attempts: 1 + 2*rng.IntN(2), First: retryWait, Longest: retryWait},
	}}
	m.stepsClock = seed%2 == 1
	if m.stepsClock {
		m.policy.Timeout = 0
	}
	m.memory, m.stored = newInMemory(m.policy, &m.clock), newStored(m.policy, &m.clock)
	t.Cleanup(func() {
		m.memory.stop()
		m.stored.stop()
		check(m.stored.db.Close())
		if t.Failed() {
			t.Logf("%+v\n%s", m.policy, strings.Join(m.history, "\n"))
		}
	})
	m.add()
	return m
}

func (m *model) note(args ...any) {
	m.history = append(m.history, strings.TrimSpace(time.Now().Format("04:05.000 ")+fmt.Sprintln(args...)))
}

// both gives each driver an event. They must return the same error, which it returns.
func (m *model) both(event func(driver) error) error {
	inMemory, stored := event(m.memory), event(m.stored)
	synctest.Wait()
	for _, kind := range []error{nil, loop.ErrBusy, loop.ErrFinished, errNoCall} {
		if errors.Is(inMemory, kind) && errors.Is(stored, kind) {
			return kind
		}
	}
	m.Fatalf("in memory it returned %v, and stored %v", inMemory, stored)
	return nil
}

// waitFor goes on to the next time that is so far into a second.
func waitFor(offset time.Duration) {
	next := time.Now().Truncate(time.Second).Add(offset)
	if !next.After(time.Now()) {
		next = next.Add(time.Second)
	}
	time.Sleep(time.Until(next))
	synctest.Wait()
}

// step makes one event or two. The second can meet a run that waits for its retry.
func (m *model) step() {
	waitFor(100 * time.Millisecond)
	m.event()
	if m.rng.IntN(2) == 0 {
		waitFor(200 * time.Millisecond)
		m.compare()
		m.event()
	}
	time.Sleep(time.Duration(m.rng.IntN(3)*m.rng.IntN(4)) * time.Second)
	waitFor(900 * time.Millisecond)
	m.compare()
}

func (m *model) event() {
	s := m.memory.standing()
	switch choice := m.rng.IntN(16); {
	case s.finished:
		m.add()
	case choice == 0 || choice < 4 && s.paused:
		m.setPaused(!s.paused)
	case choice == 4:
		m.manual[m.clock.now()] = true
		m.note("RunNow:", m.both(driver.runNow))
	case choice == 5 || choice == 6:
		m.reschedule()
	case (choice == 7 || choice == 8) && m.mayRestart():
		m.restart()
	default:
		m.finish()
	}
}

func (m *model) setPaused(paused bool) {
	m.note("paused:", paused)
	m.pausedWhileBusy = paused && (m.pausedWhileBusy || isBusy(m.memory.status()))
	if paused {
		check(m.both(driver.pause))
	} else {
		check(m.both(driver.resume))
	}
}

func (m *model) drawTrigger() trigger.Trigger {
	in := func(seconds int) time.Time {
		return m.clock.now().Truncate(time.Second).Add(time.Duration(seconds) * time.Second)
	}
	cron := trigger.Must(trigger.Cron(fmt.Sprintf("*/%d * * * * *", 2+m.rng.IntN(5)), trigger.In(time.UTC)))
	switch kind := m.rng.IntN(6); {
	case kind == 0:
		return trigger.At(in(m.rng.IntN(12) - 3))
	case kind == 1 && m.clock.skew() == 0: // or its times would be far off once the clock is right
		return trigger.Must(trigger.Every(3*time.Second, trigger.Start(in(-9)), trigger.End(in(3+m.rng.IntN(20)))))
	case kind == 2 && !m.stepsClock:
		jittered := trigger.Must(trigger.Jitter(cron, 50*time.Millisecond, trigger.LaterOnly(), trigger.Seed(m.rng.Uint64())))
		return must(trigger.Unmarshal(must(trigger.Marshal(jittered))))
	}
	return cron
}

func (m *model) add() {
	m.trigger, m.manual, m.done = m.drawTrigger(), map[time.Time]bool{}, map[time.Time]bool{}
	m.extraSkipped, m.extraMissed, m.failingIsKnown, m.pausedWhileBusy = 0, 0, true, false
	m.beganAhead = m.clock.skew() > 0
	m.note("add", m.trigger)
	check(m.both(func(d driver) error { return d.add(m.trigger) }))
}

// reschedule follows the manual's way to reload a configuration.
func (m *model) reschedule() {
	t := m.drawTrigger()
	if trigger.Same(m.trigger, t) {
		return
	}
	m.note("reschedule", t)
	if m.both(func(d driver) error { return d.reschedule(t) }) == nil {
		m.trigger, m.rescheduledAt = t, m.clock.now()
	}
}

var (
	errBroken = errors.New("broken")
	errNoCall = errors.New("no call is running")
)

func (m *model) finish() {
	results := []error{
		nil, nil, nil, nil, errBroken, errBroken, errBroken, loop.Permanent(errBroken), loop.ErrStop,
		loop.Snooze(350 * time.Millisecond), loop.Snooze(4350 * time.Millisecond),
	}
	result := results[m.rng.IntN(len(results))]
	m.compare() // to know which call this is
	err := m.both(func(d driver) error {
		if !d.handler().finish(result) {
			return errNoCall
		}
		return nil
	})
	if err != nil {
		return
	}
	m.note("return", result)
	if last, _ := m.memory.job.LastRun(); last.Kind == loop.RunFinished {
		m.done[m.latest.scheduled], m.failingIsKnown = true, true
	}
}

func (m *model) compare() {
	m.Helper()
	calls, storedCalls := m.memory.h.takeCalls(), m.stored.h.takeCalls()
	if !slices.Equal(calls, storedCalls) {
		m.Fatalf("in memory it made the calls %v, and stored %v", calls, storedCalls)
	}
	for _, c := range calls {
		m.latest = c
		m.note("was called for", c)
	}
	got, stored := m.memory.standing(), m.stored.standing()
	got.skipped, got.missed = got.skipped+m.extraSkipped, got.missed+m.extraMissed
	if got.running || m.memory.status().Retrying {
		stored.next = got.next // that of a stored job is its next run's, which may be a retry or one that waits
	}
	if !m.failingIsKnown {
		stored.failing = got.failing
	}
	if got != stored {
		m.Fatalf("in memory it is %+v, and stored %+v", got, stored)
	}
}

// restart stops both programs, and starts them again at once or a few seconds later.
func (m *model) restart() {
	m.compare()
	status, stopped := m.memory.status(), m.clock.now()
	downtime := time.Duration(m.rng.IntN(2)*m.rng.IntN(12)) * time.Second
	m.beganAhead = m.beganAhead || m.clock.skew() > 0
	m.note("restart after", downtime)
	check(m.both(func(d driver) error { d.stop(); return nil }))
	time.Sleep(downtime)
	check(m.both(func(d driver) error { d.start(); return nil }))
	m.failingIsKnown = false
	if isBusy(status) || m.pausedWhileBusy {
		m.checkRecovery(status, stopped)
	}
}

func isBusy(s loop.JobStatus) bool { return s.Running > 0 || s.Retrying }

// checkRecovery follows a restart in mid-run. A stored job keeps each run, with its attempts and its
// wait. A job in memory has only its checkpoint, so it finds the run as a missed one, and forgets a
// RunNow. But both take up the same work, neither repeats a success, and afterwards they agree again.
func (m *model) checkRecovery(before loop.JobStatus, stopped time.Time) {
	started := m.clock.now()
	if before.Paused && m.memory.standing().running {
		m.Fatal("a paused job runs after its restart")
	}
	if before.Paused && m.memory.job != nil {
		m.setPaused(false)
	}
	calls, storedCalls := m.converge()

	upTo := func(calls []call, limit time.Time) []call {
		return slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.scheduled.After(limit) || m.manual[c.scheduled] })
	}
	unfinished, madeUp := upTo(storedCalls, stopped), upTo(calls, started)
	for _, c := range slices.Concat(unfinished, madeUp) {
		if m.done[c.scheduled] && !m.followsOneOff() { // a one-off may be given the time of an old run
			m.Fatalf("the run for %v succeeded, and was repeated", c.scheduled)
		}
	}
	if m.policy.Grace > 0 {
		return // a job in memory does not know that the run had started in time
	}
	if len(unfinished) == 0 {
		if extra := upTo(calls, stopped); len(extra) > 0 {
			m.Fatalf("nothing was unfinished, but in memory it made up %v", extra)
		}
		return
	}
	cutOff := unfinished[0].scheduled
	if len(madeUp) == 0 {
		m.Fatalf("in memory the run for %v was lost", cutOff)
	}
	next := m.trigger.Next(cutOff)
	standsAlone := cutOff.After(m.rescheduledAt) && (next.IsZero() || next.After(started))
	if standsAlone && (len(madeUp) > 1 || !madeUp[0].occurrence.Equal(unfinished[0].occurrence)) {
		m.Fatalf("in memory it made up %v for the run of %v", madeUp, cutOff)
	}
}

func (m *model) followsOneOff() bool {
	_, oneOff := m.trigger.(interface{ Instant() time.Time })
	return oneOff
}

// converge lets every call succeed until no run is left over, and returns each driver's calls.
func (m *model) converge() (calls, storedCalls []call) {
	calls, storedCalls = m.drain(m.memory), m.drain(m.stored)
	for range 5 { // longer than any snooze
		time.Sleep(time.Second)
		calls, storedCalls = append(calls, m.drain(m.memory)...), append(storedCalls, m.drain(m.stored)...)
	}
	m.note("in memory it made up", calls, "and stored", storedCalls)
	got, stored := m.memory.standing(), m.stored.standing()
	m.extraSkipped, m.extraMissed = stored.skipped-got.skipped, stored.missed-got.missed
	m.failingIsKnown = false
	return calls, storedCalls
}

// drain lets a driver's calls succeed until it starts no other, and returns them.
func (m *model) drain(d driver) []call {
	synctest.Wait()
	for d.handler().finish(nil) {
		synctest.Wait()
	}
	return d.handler().takeCalls()
}
