package jobstate

import "time"

// Start is for a queued run whose turn has come. It reports whether to call the job's function. If
// not, Grace has dropped the run.
func (m *Machine) Start(id RunID) bool {
	defer m.settle()
	if m.DropIfTooLate(id) {
		return false
	}
	r := m.Run(id)
	r.Stage = Running
	r.Attempt++
	if m.Policy.MaxRuns > 0 && r.Attempt == 1 {
		m.needCounts().started++
		if m.counts.started == m.Policy.MaxRuns {
			m.end(LastRuns)
		}
	}
	return true
}

// DropIfTooLate misses a queued run that has not started within Grace, and reports whether it did.
func (m *Machine) DropIfTooLate(id RunID) bool {
	r := m.Run(id)
	if m.Policy.Grace == 0 || r.Manual || r.Attempt > 0 || !m.Policy.TooLate(r.lateness(m.Now())) {
		return false
	}
	m.emit(Action{Kind: Miss, At: r.Scheduled, Count: 1})
	m.emit(Action{Kind: TooLate, At: r.Scheduled})
	m.takeQueued(func(r *Run) bool { return r.ID == id })
	m.settle()
	return true
}

func (m *Machine) needCounts() *counts {
	if m.counts == nil {
		m.counts = new(counts)
	}
	return m.counts
}

// Verdict is what became of a run when a call of it ended.
type Verdict struct {
	Again     bool // it gets another attempt
	Completed bool // its occurrence is over, well or not
	Stopped   bool // it has stopped its job, by ErrStop or else by MaxFailures
}

// Return takes the result of a running call. The job stays busy until Release.
func (m *Machine) Return(id RunID, result Result) Verdict {
	r := m.Run(id)
	r.Stage = Returned
	wait, again := m.retry(r, result)
	switch {
	case result.CutOff, again && r.Final && m.Phase == Stopped:
		// The job has ended before the run could. The run stays unfinished, for a restart to find.
	case again && !r.Final:
		r.again = true
		m.delay(r, wait)
	default:
		r.completed = true
	}
	if r.completed && m.Policy.FixedDelay && m.Steady {
		m.mark = m.Now().Steady
	}
	v := Verdict{Again: r.again, Completed: r.completed}
	if r.Replaced || r.again || m.Phase == Stopped {
		return v
	}
	v.Stopped = result.Kind == AskedToStop || m.countFailure(result.Failed())
	if v.Stopped {
		m.Stop()
	}
	return v
}

// retry counts a result, and says whether it calls for another attempt, and how soon.
func (m *Machine) retry(r *Run, result Result) (wait time.Duration, again bool) {
	switch result.Kind {
	case Lost:
		r.Lost++
		return 0, !m.Policy.AtMostOnce && r.Lost < MaxLost
	case HandedOver:
		return 0, !m.Policy.AtMostOnce
	}
	r.Lost = 0
	if result.Failed() {
		r.Failures++
	}
	if result.Kind == Failed && r.Failures < m.Policy.Retry.Attempts {
		return m.Policy.Retry.wait(r.Failures), true
	}
	return result.Snooze, result.Kind == Snoozed
}

// countFailure counts the end of an occurrence, and reports whether MaxFailures is reached.
func (m *Machine) countFailure(failed bool) bool {
	if m.Policy.MaxFailures == 0 {
		return false
	}
	c := m.needCounts()
	if !failed {
		c.failuresInARow = 0
		return false
	}
	c.failuresInARow++
	return c.failuresInARow == m.Policy.MaxFailures
}

// Release follows Return. It frees the job, unless the run gets another attempt.
func (m *Machine) Release(id RunID) {
	switch r := m.Run(id); {
	case r.again && !r.Final: // the job may have been stopped since Return
		m.tryAgain(id)
	case !r.completed && m.Phase != Live:
		m.leaveUnfinished(r)
		m.remove(id)
	default:
		m.remove(id)
	}
	m.settle()
}

// tryAgain queues a run that has returned, or holds it if the job is paused.
func (m *Machine) tryAgain(id RunID) {
	r := *m.Run(id)
	m.remove(id)
	r.again = false
	if m.mayQueue(&r) {
		m.queue(&r, 0)
	} else {
		m.hold(r)
	}
}

// leaveUnfinished is for a run that an ended job drops. It moves the mark back, so that a restart finds the run.
func (m *Machine) leaveUnfinished(r *Run) {
	mark := m.holdBack(m.wallMark(m.Now()), r, m.Policy, m.Now())
	m.mark = m.Now().fromWall(mark, m.Steady)
}

// Pause starts no more scheduled runs. Those that are queued wait for Unpause.
func (m *Machine) Pause() {
	m.Paused = true
	for _, r := range m.takeQueued(func(r *Run) bool { return !r.Manual }) {
		m.hold(r)
	}
	m.settle()
}

// Unpause lets the held runs start. The driver also applies a Look.Resume, begun before this event.
func (m *Machine) Unpause() {
	m.Paused = false
	m.settle()
}

// RunNow adds a run outside the schedule. It returns ErrBusy where an occurrence would be skipped.
func (m *Machine) RunNow() error {
	now := m.Now().On(m.Steady)
	r := m.newRun(&occurrence{due: now, own: now})
	return m.addManual(&r)
}

func (m *Machine) addManual(r *Run) error {
	if m.full(true) {
		return ErrBusy
	}
	r.Manual = true
	m.accept(r)
	m.settle()
	return nil
}

// RunAtStart is RunNow for a job that was just started. An overdue occurrence takes the place of
// that run, and a pause puts it off.
func (m *Machine) RunAtStart() {
	if m.Busy() {
		return
	}
	if m.Paused || m.isDue(m.Now().On(m.Steady)) {
		m.startOwed = true
		return
	}
	_ = m.RunNow() // the job is not busy
}

// Stop ends the job, and drops the runs that have not started. A running call is left to finish.
func (m *Machine) Stop() { m.end(Stopped) }

func (m *Machine) end(phase Phase) {
	m.Phase, m.Next, m.dormant, m.startOwed = phase, time.Time{}, false, false
	for _, r := range m.takeUnstarted(func(r *Run) bool { return phase == Stopped || r.Attempt == 0 }) {
		m.leaveUnfinished(&r)
	}
	if phase == Stopped {
		m.eachRun(func(r *Run) { r.Final = true })
	}
}
