package jobstate

import (
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// The events in this file are for a driver that stores its jobs. Such a driver has one run at a time,
// may ask a trigger while it holds the job, and does not look at a job at each of its occurrences.
// An event that returns a trigger's error has still changed the state: the job has no next time.

// WakeAt returns when the job next has a run to start, or the zero time. While a call is running,
// that is the next occurrence.
func (s *State) WakeAt() time.Time {
	if r := s.Current(); r != nil && r.Stage == Queued {
		if r.NotBefore.IsZero() {
			return r.Scheduled
		}
		return r.NotBefore
	}
	return s.LookAt()
}

// Current returns the run that is queued or running, or nil.
func (s *State) Current() *Run {
	if len(s.Active()) == 0 {
		return nil
	}
	return &s.Work.Active[0]
}

// Tick deals with the occurrences up to now. Those that came while a call was running, or during the
// wait for another attempt, are skipped. The others run, within CatchUp and Grace.
//
// Call it before StartNext, Pause, RunNow, Rerun and Finish, but not before the Finish of a lost
// call. It needs the trigger only if Next has come.
func (m *Machine) Tick() error {
	if !m.isDue(m.Now().Wall) {
		return nil
	}
	if err := m.skipWhileBusy(); err != nil || !m.isDue(m.Now().Wall) {
		return err
	}
	m.behind = true
	return m.look((*Look).Advance).Err
}

func (m *Machine) look(ask func(*Look)) *Look {
	l := new(Look)
	m.Begin(l)
	ask(l)
	m.Apply(l)
	return l
}

// skipWhileBusy skips the occurrences that came while the current run was being called or waited for a retry.
func (m *Machine) skipWhileBusy() error {
	r, until := m.Current(), m.Now().Wall
	if r != nil && r.Stage == Queued {
		until = earlier(until, r.NotBefore)
	}
	if r == nil || m.Trigger == nil || !m.isDue(until) {
		return nil
	}
	if m.OneOff { // it is never skipped, but waits its turn
		return m.look(func(l *Look) {
			if l.now.Sub(m.Next) <= stepTolerance { // any later, and the clock may have jumped over it
				l.now = m.Next
			}
			l.Advance()
		}).Err
	}
	return m.look(func(l *Look) {
		w, err := walk(l.next, m.Next, until, 1, nil)
		m.emit(Action{Kind: Skip, At: m.Next, Count: w.count})
		s, latest := &l.schedule, w.latest[0]
		if w.count > 1 {
			// The clock may have jumped over the earlier ones. If it is set back, they must still run.
			s.startSpan(latest.Add(-1), l.now)
		}
		s.Next, s.Handled.To = w.next, max(s.Handled.To, nanos(latest))
		l.conclude(err)
	}).Err
}

// StartNext starts the run whose turn has come, and returns it, or else nil.
func (m *Machine) StartNext() *Run {
	for r := m.Current(); r != nil && r.Stage == Queued && !r.NotBefore.After(m.Now().Steady); r = m.Current() {
		if m.Start(r.ID) {
			return m.Current()
		}
	}
	return nil
}

// Unstart undoes StartNext, for a run whose function was certainly not called.
func (m *Machine) Unstart() {
	r := m.Current()
	r.Attempt--
	r.again = true
	m.Release(r.ID)
}

// Finish takes the result of the running call, which ended at Now.
func (m *Machine) Finish(result Result) Verdict {
	id := m.Current().ID
	defer m.Release(id)
	return m.Return(id, result)
}

// Resume ends a pause, and drops the occurrences that fell in it, except a one-off's.
func (m *Machine) Resume() (err error) {
	if m.Paused && m.Phase == Live && !m.Broken {
		err = m.look((*Look).Resume).Err
	}
	m.Unpause()
	if err != nil {
		return err
	}
	return m.admitIfBusy()
}

// Review is for a job that was last changed under a clock that has since been set back. It shortens
// waits that the step made longer, finds an earlier next time, and revives a job whose trigger ran out
// only by the wrong clock. It reports whether the next time moved. At any other time it changes nothing.
func (m *Machine) Review() (moved bool, err error) {
	m.eachRun(func(r *Run) {
		waitsTooLong := r.NotBefore.Sub(m.Now().Steady) > r.Wait
		noLongerDue := r.NotBefore.IsZero() && r.Scheduled.After(m.Now().Wall)
		if waitsTooLong || noLongerDue {
			r.NotBefore = m.Now().Steady.Add(r.Wait)
		}
	})
	if m.Paused || m.Phase != Live || m.Broken {
		return false, nil
	}
	l := m.look((*Look).Review)
	return !l.Ahead.IsZero(), l.Err
}

// Follow gives the job, which may be new, the trigger t from now. Trigger is its old one, or nil.
// newWork says that the job's function or its input changes too. After an error, discard the state.
func (m *Machine) Follow(t trigger.Trigger, newWork bool) error {
	_ = m.skipWhileBusy() // an old trigger that fails has no more to skip
	l := new(Look)
	m.Begin(l)
	if err := l.Follow(t, true); err != nil {
		return err
	}
	if l.oneOff && newWork {
		m.abandonWork() // or the one-off's work would be done before its time
	}
	m.Apply(l)
	return m.admitIfBusy()
}

// admitIfBusy takes a one-off that is already due. The driver would not see it before the job's run has ended.
func (m *Machine) admitIfBusy() error {
	if !m.Busy() || !m.isDue(m.Now().Wall) {
		return nil
	}
	return m.look((*Look).Advance).Err
}

// Delete forgets all but a running call, which a new job of the same name must wait for.
func (m *Machine) Delete() {
	m.Stop()
	m.Redefine()
	*m.State = State{Phase: Stopped, Work: m.Work}
}

// Rerun runs an occurrence again. If that waits for another attempt, the wait ends now. The driver
// checks that the job had the occurrence. It returns ErrBusy as RunNow does.
func (m *Machine) Rerun(scheduled time.Time) error {
	isIt := func(r Run) bool { return r.Stage < Running && r.Scheduled.Equal(scheduled) }
	if !slices.ContainsFunc(m.Active(), isIt) && !slices.ContainsFunc(m.Waiting(), isIt) {
		moved := scheduled.Sub(Occurrence(m.Trigger, scheduled))
		return m.addManual(&Run{Scheduled: scheduled, Moved: moved, NotBefore: m.Now().Steady})
	}
	m.eachRun(func(r *Run) {
		if isIt(*r) {
			r.Manual, r.NotBefore, r.Wait = true, m.Now().Steady, 0
		}
	})
	m.settle()
	return nil
}

// CancelRun makes the running call the last of its occurrence, and reports whether there is one. The
// driver ends the call's context.
func (m *Machine) CancelRun() bool {
	r := m.Current()
	if r == nil || r.Stage != Running {
		return false
	}
	r.Final = true
	return true
}
