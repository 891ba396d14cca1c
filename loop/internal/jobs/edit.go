package jobs

import (
	"log/slog"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// Every change to a job is one hold of its shard's lock, in which the driver calls edit, gives the
// machine its events, and calls commit.

// edit returns the machine, set up for j.
func (j *Job) edit() *jobstate.Machine {
	sh := j.shard
	m := &sh.machine
	m.State, m.Policy, m.Trigger, sh.filedAt = &j.state, &j.limits.Policy, j.trigger, j.state.Next
	return m
}

// endEdit makes the machine let go of its job. It replaces commit where nothing was changed.
func (sh *shard) endEdit() {
	m := &sh.machine
	m.State, m.Trigger, m.Actions = nil, nil, m.Actions[:0]
}

// needWork gives the job memory for its runs. Call it before each event that may add one.
func (j *Job) needWork() {
	if j.work == nil {
		w := popOrNew(&j.shard.spareWork)
		w.runs.Active, w.calls = w.oneRun[:0], w.oneCall[:0]
		j.work, j.state.Work = w, &w.runs
	}
}

// apply gives the machine the result of a look at the job's trigger.
func (j *Job) apply(m *jobstate.Machine, l *jobstate.Look) {
	if m.MayAddRun(l) {
		j.needWork()
	}
	m.Apply(l)
	j.shard.queue(j.state.Steady).saw(l.Now())
	if l.Err != nil {
		j.needRare().reason = l.Err
	}
	if l.Reached.After(j.last) {
		j.last, j.lastIsSet = l.Reached, true
	}
	if !l.Ahead.IsZero() && j.last.After(m.Now().Wall) {
		j.lastIsSet = false // so that the next run replaces it
	}
}

// warnOfWrongClock calls the user's logger, so no lock is held.
func (j *Job) warnOfWrongClock(l *jobstate.Look) {
	if l.Ahead.IsZero() {
		return
	}
	h, message := j.shard.host, "tickloop: a job's time is ahead of the clock, going by the clock"
	if !jobstate.Believed(l.Ahead, h.engine.WallNow()) {
		message = "tickloop: a job's time is more than a day ahead of the clock, going by the clock"
	}
	h.engine.Warn(&h.wrongClocks, message, j.logAttrs(slog.Time("ahead", l.Ahead))...)
}

// commit carries out what the machine has decided.
func (j *Job) commit() {
	sh, m := j.shard, &j.shard.machine
	if j.state.Phase == jobstate.Live && j.state.Finished() && !j.evaluating {
		j.stop(m, j.reason())
	}
	for i := range m.Actions {
		j.act(&m.Actions[i])
	}
	j.trigger = m.Trigger
	sh.endEdit()

	if j.state.Phase != jobstate.Live && j.trigger != nil {
		j.trigger = nil
		j.voidEvaluation()
	}
	if j.state.Phase == jobstate.Stopped {
		j.f = nil
	}
	if j.work != nil && !j.state.Busy() {
		j.releaseWork()
	}
	sh.setFollowsWall(j, j.trigger != nil && !j.state.Steady)
	j.refile()
	if j.state.Phase != jobstate.Live && j.work == nil && !j.retired {
		j.retire()
	}
}

func (j *Job) voidEvaluation() {
	j.evaluating = false
	j.revision.Add(1)
}

// unfile takes the job that is being edited out of its queue.
func (j *Job) unfile() {
	if j.inQueue {
		j.inQueue = false
		j.shard.queue(j.state.Steady).remove(j, j.shard.filedAt)
	}
}

// refile keeps the job in its queue while it has a time to be looked at, and counts it as pending.
func (j *Job) refile() {
	sh, at := j.shard, j.state.LookAt()
	if j.inQueue && (j.evaluating || !at.Equal(sh.filedAt)) {
		j.unfile()
	}
	if !j.inQueue && !j.evaluating && !at.IsZero() && !sh.closed {
		sh.file(j)
	}
	// The engine counts a queued call as a pending timer, and that stands for its job.
	pending := !at.IsZero() && (j.work == nil || j.work.queued == 0)
	switch {
	case pending && !j.pending:
		sh.pending.Add(1)
	case !pending && j.pending:
		sh.pending.Add(-1)
	}
	j.pending = pending
}

// reason returns why the job has ended, or will when it has nothing left to run.
func (j *Job) reason() error {
	if j.rare == nil || j.rare.reason == nil {
		return jobstate.ErrFinished
	}
	return j.rare.reason
}

// stop ends the job and frees its name.
func (j *Job) stop(m *jobstate.Machine, reason error) {
	j.shard.releaseName(j)
	j.stopKeepingName(m, reason)
}

// stopKeepingName ends the job. If that had ended before, the first reason stands.
func (j *Job) stopKeepingName(m *jobstate.Machine, reason error) {
	if j.state.Phase == jobstate.Live && reason != jobstate.ErrFinished { //nolint:errorlint // an error that wraps it says more, and is kept
		j.needRare().reason = reason
	}
	m.Stop()
}

func (j *Job) retire() {
	j.retired, j.f = true, nil
	j.report(&Event{Kind: JobEnded, Count: 1, Err: j.reason()})
	j.shard.remove(j)
	if j.rare != nil && j.rare.done != nil {
		close(j.rare.done)
	}
}

func (j *Job) releaseWork() {
	j.flushSkips()
	w, sh := j.work, j.shard
	j.work, j.state.Work = nil, nil
	if sh.wantsSpares() {
		*w = work{}
		sh.spareWork = append(sh.spareWork, w)
	}
}

func (j *Job) act(a *jobstate.Action) {
	switch a.Kind {
	case jobstate.Queue:
		if r := j.state.Run(a.Run); r != nil { // a later action may withdraw it
			j.enqueue(r, a.Late)
		}
	case jobstate.Withdraw:
		j.withdraw(a.Run)
	case jobstate.Skip:
		j.shard.skipped.Add(a.Count)
		j.reportSkip(a.At)
	case jobstate.Miss:
		j.shard.missed.Add(a.Count)
		j.report(&Event{Kind: RunMissed, Scheduled: a.At, Count: a.Count})
	}
}

// enqueue makes the call for a queued run. late is how long ago the run should have started.
func (j *Job) enqueue(r *jobstate.Run, late time.Duration) {
	sh := j.shard
	c := popOrNew(&sh.spareCalls)
	c.job, c.run, c.queued = j, r.ID, true
	c.named.Store(j.settings)
	j.work.calls = append(j.work.calls, c)
	j.work.queued++
	if !c.timer.Bound() { // a spare stays bound, as its last callback may not quite have returned
		sh.host.calls.BindShard(c, sh.host.engine.Job, sh.number)
	}
	if g := j.limits.Group; g != nil {
		c.seat = &seatRequest{group: g, timer: &c.timer, waiters: &sh.waitingForGroups, scheduled: r.Scheduled.Round(0), job: j.serial}
	}
	steady := sh.now().Steady
	now := steady.UnixNano() // by the engine's clock
	if r.NotBefore.After(steady) {
		c.timer.Arm(engine.After(now, r.NotBefore.Sub(steady)), now)
		return
	}
	if c.seat.enter() {
		c.timer.Enqueue(now - min(max(int64(late), 0), now))
	}
}

// withdraw stops the call of a run that is no longer queued.
func (j *Job) withdraw(run jobstate.RunID) {
	i := slices.IndexFunc(j.work.calls, func(c *call) bool { return c.run == run })
	if i < 0 {
		return
	}
	c := j.work.calls[i]
	c.queued = false
	c.seat.leave() // first, since until then the group may enqueue the timer
	c.timer.Stop()
	j.work.calls = slices.Delete(j.work.calls, i, i+1)
	j.work.queued--
}

func (j *Job) report(e *Event) {
	j.flushSkips()
	j.shard.host.events.push(j, e)
}

// reportSkip reports the first skip of a series at once, and collects the others.
func (j *Job) reportSkip(scheduled time.Time) {
	switch w := j.work; {
	case w.skips == nil:
		j.report(&Event{Kind: RunSkipped, Scheduled: scheduled, Count: 1})
		w.skips = &Event{Kind: RunSkipped}
	case w.skips.Count == 0:
		w.skips.Scheduled, w.skips.Count = scheduled, 1
	default:
		w.skips.Count++
	}
}

func (j *Job) flushSkips() {
	if j.work == nil || j.work.skips == nil {
		return
	}
	if series := j.work.skips; series.Count > 0 {
		j.shard.host.events.push(j, series)
	}
	j.work.skips = nil
}
