package loop

import (
	"context"
	"errors"
	"slices"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// modelJob is a job with the default policies. Its calls are recorded by their scheduled times.
type modelJob struct {
	modelCalls
	job *Job

	onWall         bool
	anchor, period time.Duration  // by the job's own clock, like next and from
	next, from     time.Duration  // the job has gone from there towards next without a gap
	handled        []modelStretch // by the wall clock
	paused         bool
	reason         error

	scheduled, last time.Duration // by the wall clock
	hasFinished     bool
}

// modelStretch is the times after from and up to to. A job runs no occurrence in one that it has handled.
type modelStretch struct{ from, to time.Duration }

// longAgo is before any time that the wall clock is set to.
const longAgo = -1000 * time.Hour

func (m *modelJob) active() bool { return m.reason == nil && !m.paused }

func (m *modelJob) end(reason error) {
	if m.reason == nil {
		m.reason = reason
	}
}

func (m *modelJob) now(w *modelWorld) time.Duration {
	if m.onWall {
		return w.now + w.wallOffset
	}
	return w.now
}

func (m *modelJob) toWall(w *modelWorld, at time.Duration) time.Duration {
	return at - m.now(w) + w.now + w.wallOffset
}

func (m *modelJob) after(at time.Duration) time.Duration {
	next := at + m.period - (at-m.anchor)%m.period
	if m.onWall && slices.ContainsFunc(m.handled, func(s modelStretch) bool { return s.from < next && next <= s.to }) {
		return m.after(next)
	}
	return next
}

// follow draws a new timetable. It returns no trigger for a period of elapsed time.
func (m *modelJob) follow(t *modelRun, w *modelWorld) trigger.Trigger {
	onWall := t.drawBool("by the wall clock")
	if onWall != m.onWall {
		m.handled = nil
	}
	m.onWall, m.anchor = onWall, w.now
	m.period = oneOf(t, "period", []time.Duration{time.Second, 700 * time.Millisecond, 5 * time.Second})
	var schedule trigger.Trigger
	if onWall {
		m.anchor = longAgo
		schedule = trigger.Must(trigger.Every(m.period, trigger.Start(w.loop.engine.Base().Add(longAgo))))
	}
	m.next, m.from = m.after(m.now(w)), m.now(w)
	return schedule
}

func (m *modelJob) start(scheduled time.Duration) {
	m.scheduled = scheduled
	m.expect(scheduled)
	if !m.running {
		m.finish()
	}
}

func (m *modelJob) finish() {
	if m.reason == nil && (!m.hasFinished || m.scheduled > m.last) {
		m.last, m.hasFinished = m.scheduled, true
	}
}

// catchUp deals with the occurrences up to now: one by one, or after a step only with the latest.
func (m *modelJob) catchUp(w *modelWorld, merge bool) {
	for now := m.now(w); m.active() && m.next <= now; {
		due := m.next
		m.next = m.after(due)
		switch {
		case merge && m.next <= now:
			w.missed++
			m.from = m.next - 1
			continue
		case m.running:
			w.skipped++
		default:
			m.start(m.toWall(w, due))
		}
		m.handled, m.from = append(m.handled, modelStretch{m.from, due}), due
	}
}

func (m *modelJob) seeStep(w *modelWorld) {
	if !m.onWall || !m.active() {
		return
	}
	m.catchUp(w, true)
	if next := m.after(m.now(w)); next < m.next {
		m.next, m.from = next, m.now(w)
		m.hasFinished = m.hasFinished && m.last <= m.now(w) // Last follows the job back
	}
}

func (m *modelJob) check(t *modelRun, w *modelWorld, i int) {
	m.catchUp(w, false)
	m.compare(t, "job", i)
	next := m.job.Next()
	agree(t, "whether Next is set", !next.IsZero(), m.active())
	if m.active() {
		agree(t, "Next", next.Sub(w.loop.engine.Base()), m.toWall(w, m.next))
	}
	agree(t, "Last", m.job.Last().Sub(w.loop.engine.Base()), m.last)
	agree(t, "Err", m.job.Err(), m.reason)
	agree(t, "whether Done is closed", hasEnded(m.job.Done()), m.reason != nil && !m.running)
}

// allowed checks the result of a call that fails once the job has ended.
func (m *modelJob) allowed(t *modelRun, w *modelWorld, err error) bool {
	want := m.reason
	if w.closed {
		want = ErrClosed
	}
	if !errors.Is(err, want) {
		t.Fatalf("the error is %v, want %v", err, want)
	}
	return err == nil
}

func (w *modelWorld) addJob(t *modelRun) {
	if len(w.loop.Jobs()) >= 3 {
		t.skipAction("there are enough jobs")
	}
	m := &modelJob{last: w.now + w.wallOffset}
	run := func(ctx context.Context) error {
		m.call(ScheduledTime(ctx).Sub(w.loop.engine.Base()))
		return nil
	}
	var err error
	if schedule := m.follow(t, w); schedule != nil {
		m.job, err = w.loop.Schedule(schedule, run)
	} else {
		m.job, err = w.loop.Every(m.period, run)
	}
	if m.allowed(t, w, err) {
		w.jobs = append([]*modelJob{m}, w.jobs...) // draws favour the front
	}
}

// stepWallClock tells the loop of the step, as the kernel does.
func (w *modelWorld) stepWallClock(t *modelRun) {
	step := time.Duration(t.drawInt("tenths of a second", -200, 200)) * time.Second / 10
	w.clock.step(step)
	w.wallOffset += step
	w.loop.jobs.WallEvent()
	synctest.Wait()
	for _, m := range w.jobs {
		m.seeStep(w)
	}
}

func (w *modelWorld) jobActions() map[string]func(*modelRun) {
	on := func(act func(*modelRun, *modelJob)) func(*modelRun) {
		return func(t *modelRun) { act(t, oneOf(t, "job", w.jobs)) }
	}
	return map[string]func(*modelRun){
		"Add a job":           w.addJob,
		"Step the wall clock": w.stepWallClock,
		"Job.Pause": on(func(t *modelRun, m *modelJob) {
			m.paused = m.allowed(t, w, m.job.Pause())
		}),
		"Job.Resume": on(func(t *modelRun, m *modelJob) {
			if !m.allowed(t, w, m.job.Resume()) || !m.paused {
				return
			}
			m.paused = false
			if m.next < m.now(w) {
				m.next, m.from = m.after(m.now(w)), m.now(w)
			}
			m.seeStep(w)
		}),
		"Job.RunNow": on(func(t *modelRun, m *modelJob) {
			if err := m.job.RunNow(); m.running && m.reason == nil {
				agree(t, "RunNow", err, ErrBusy)
			} else if m.allowed(t, w, err) {
				m.start(w.now + w.wallOffset)
			}
		}),
		"Job.Reschedule": on(func(t *modelRun, m *modelJob) {
			if schedule := m.follow(t, w); schedule != nil {
				m.allowed(t, w, m.job.Reschedule(schedule))
			} else {
				m.allowed(t, w, m.job.RescheduleEvery(m.period))
			}
		}),
		"Job.Cancel": on(func(_ *modelRun, m *modelJob) {
			m.job.Cancel()
			m.end(context.Canceled)
		}),
		"Block or unblock a job's next calls": on(func(_ *modelRun, m *modelJob) { m.setBlocks(!m.blocks) }),
		"Release a job's call": on(func(t *modelRun, m *modelJob) {
			if !m.running {
				t.skipAction("it is not running")
			}
			m.release()
			m.finish()
		}),
	}
}
