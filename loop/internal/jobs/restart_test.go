package jobs

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/trigger"
)

// Two programs get the same job and the same calls at the same moments. One is never interrupted.
// The other is closed or killed at random, and restarted from the checkpoint that it stored.
//
// It is restarted at any moment: idle or in mid-run, paused or not, before or after a Reschedule.
//
// Every restart must take up an unfinished run, and complete no occurrence twice unless it lay between
// the stored checkpoint and that restart. A job that skips nothing must also complete every occurrence.
// For a job that may skip, the two programs must make the very same calls. A run that is cut off and
// repeated keeps its job busy for longer, so those calls are compared again once both programs are idle.

var restartSeeds = flag.Uint64("restart.seeds", 200, "how many scenarios the restart model plays")

func TestRestartsAgreeWithAnUninterruptedRun(t *testing.T) {
	seeds := *restartSeeds
	if testing.Short() {
		seeds /= 5
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScenario(seed)
				s.play()
				if err := s.compare(); err != nil {
					t.Errorf("%v\noptions: %+v\nsteps: %q", err, s.options, s.steps)
				}
			})
		})
	}
}

// plan is a schedule as a program's configuration states it.
type plan struct {
	kind   planKind
	period time.Duration
	jitter time.Duration   // of kept
	kept   trigger.Trigger // for the kinds that are not rebuilt at each start
}

type planKind int

const (
	byEvery planKind = iota
	byCron
	byRebuiltInterval
	byKeptJitter
	byRebuiltJitter // with a new seed each time, so the two programs differ by up to reach
)

const reach = 3 * time.Second

func (p plan) trigger() trigger.Trigger {
	switch p.kind {
	case byRebuiltInterval:
		return must(trigger.Every(p.period))
	case byRebuiltJitter:
		return must(trigger.Jitter(must(trigger.Every(p.period)), reach))
	}
	return p.kept
}

type scenario struct {
	seed         uint64
	rng          *rand.Rand
	start, calm  time.Time // from calm on, runs take no time
	options      Options
	groupLimit   int
	skipsNothing bool

	plan          plan
	paused        bool
	shifted       bool // a paused restart may have moved the schedule by less than a second
	rescheduledAt time.Time
	errs          []error

	steady, restarted program
	steps             []string
	changes, extras   []time.Time // see noteChange; and when RunNow was called
	reopened          []window    // from a restart's checkpoint to that restart
	merged            []window    // the unfinished runs of replaced schedules, for which a restart made one
	apart             []window    // the programs may make different calls; the last may be open
}

// window is the times from from to to, or with a zero to, all from from on.
type window struct{ from, to time.Time }

func within(windows []window, t time.Time) bool {
	return slices.ContainsFunc(windows, func(w window) bool { return !t.Before(w.from) && (w.to.IsZero() || !t.After(w.to)) })
}

func newScenario(seed uint64) *scenario {
	s := &scenario{seed: seed, rng: rand.New(rand.NewPCG(seed, 13)), skipsNothing: seed%2 == 0}
	time.Sleep(s.upTo(time.Minute))
	s.start, s.calm = time.Now(), time.Now().Add(10*time.Minute)
	o, pick := &s.options, s.rng.IntN
	o.AtOnce, s.groupLimit, o.Timeout = 1+pick(3), pick(3), time.Duration(pick(2))*20101*time.Millisecond
	o.Retry = jobstate.Retry{Attempts: 1 + pick(3), First: 1, Longest: 1} // too short for jitter
	switch {
	case s.skipsNothing:
		o.KeepWaiting, o.CatchUp, o.Spread = 1000, 1000, float64(pick(2))*0.2
		o.Retry.First, o.Retry.Longest, o.SpreadMissed = time.Second, time.Minute, time.Duration(pick(2))*time.Minute
	case pick(4) == 0:
		o.FixedDelay, o.AtOnce = true, 1
	default:
		o.KeepWaiting, o.CatchUp, o.Grace = pick(3), 1+pick(3), time.Duration(pick(2))*4*time.Second
	}
	s.plan = s.drawPlan()
	s.steady.scenario, s.restarted.scenario = s, s
	return s
}

func (s *scenario) upTo(d time.Duration) time.Duration { return time.Duration(s.rng.Int64N(int64(d))) }

func (s *scenario) drawPlan() plan {
	p := plan{kind: planKind(s.rng.IntN(int(byRebuiltJitter))), period: []time.Duration{10, 12, 15}[s.rng.IntN(3)] * time.Second}
	if s.skipsNothing && s.rng.IntN(5) == 0 {
		p.kind = byRebuiltJitter
	}
	p.kept = must(trigger.Cron(fmt.Sprintf("*/%d * * * * *", p.period/time.Second)))
	if p.kind == byKeptJitter { // also wide enough for occurrences to pass each other
		p.jitter = []time.Duration{reach, 2 * p.period}[s.rng.IntN(2)]
		if s.skipsNothing {
			p.jitter = reach
		}
		p.kept = must(trigger.Unmarshal(must(trigger.Marshal(must(trigger.Jitter(p.kept, p.jitter, trigger.Seed(s.seed)))))))
	}
	return p
}

func (s *scenario) play() {
	s.note(fmt.Sprint("schedule ", s.plan.kind, s.plan.period))
	s.steady.begin()
	s.restarted.begin()
	for time.Now().Before(s.calm) {
		pass(s.upTo(20 * time.Second))
		s.rejoin()
		switch choice := s.rng.IntN(12); {
		case choice == 0 || choice < 4 && s.paused:
			s.setPaused(!s.paused)
		case choice == 1:
			s.noteChange()
			// Jitter may have run an occurrence early, which the next schedule has too.
			s.reopened = append(s.reopened, window{time.Now(), time.Now().Add(s.plan.jitter)})
			s.plan, s.rescheduledAt = s.drawPlan(), time.Now()
			s.both(fmt.Sprint("reschedule ", s.plan.kind, s.plan.period), func(j *Job) error {
				if s.plan.kind == byEvery {
					return j.RescheduleEvery(s.plan.period)
				}
				return j.Reschedule(s.plan.trigger())
			})
		case choice == 2:
			s.extras = append(s.extras, time.Now())
			s.both("run now", func(j *Job) error { _ = j.RunNow(); return nil }) // being busy shows in the calls
		default:
			s.restart()
		}
	}
	s.setPaused(false)
	pass(5 * time.Minute)
	s.rejoin()
	s.steady.scheduler.shut()
	s.restarted.scheduler.shut()
}

func (s *scenario) note(step string) {
	s.steps = append(s.steps, fmt.Sprint(time.Since(s.start), " ", step))
}

// noteChange is for a schedule whose moves are random. An occurrence near a change may then fall on
// one side of it in one program, and on the other side in the other.
func (s *scenario) noteChange() {
	if s.plan.kind == byRebuiltJitter || s.plan.kind == byEvery && s.options.Spread > 0 || s.shifted {
		s.changes = append(s.changes, time.Now())
	}
}

func (s *scenario) both(step string, call func(*Job) error) {
	s.note(step)
	s.noteChange()
	for _, p := range []*program{&s.steady, &s.restarted} {
		check(call(p.job))
		synctest.Wait()
		p.store()
	}
}

// rejoin ends the time in which the programs may differ, once both are idle.
func (s *scenario) rejoin() {
	last := len(s.apart) - 1
	if last < 0 || !s.apart[last].to.IsZero() || s.paused || len(s.steady.runs())+len(s.restarted.runs()) > 0 {
		return
	}
	want, got := s.steady.job.Status().Next, s.restarted.job.Status().Next
	switch off := want.Sub(got).Abs() % s.plan.period; {
	case want.Equal(got):
		s.apart[last].to = time.Now()
	case s.options.FixedDelay && s.plan.kind == byEvery:
	case !s.shifted || min(off, s.plan.period-off) >= time.Second:
		s.errs = append(s.errs, fmt.Errorf("at %v the next time is %v, want %v", time.Since(s.start), got, want))
	}
}

func (s *scenario) setPaused(paused bool) {
	s.paused = paused
	if paused {
		s.both("pause", (*Job).Pause)
	} else {
		s.both("resume", (*Job).Resume)
	}
}

func (s *scenario) restart() {
	p, now := &s.restarted, time.Now()
	runs := p.runs()
	unfinished := slices.DeleteFunc(slices.Clone(runs), func(r jobstate.Run) bool { return r.Manual })
	p.killed = s.rng.IntN(2) == 0
	s.note(fmt.Sprint("restart, killed ", p.killed, ", runs ", len(runs)))
	unstored := !p.stored.Equal(p.job.Checkpoint()) // no AfterRun follows a skip, or a run that Grace drops
	p.scheduler.shut()
	p.store()
	if s.skipsNothing && s.rng.IntN(3) == 0 {
		pass(s.upTo(time.Minute))
	}
	if len(unfinished) > 0 {
		s.reopened = append(s.reopened, window{p.stored.Add(-time.Second - s.plan.jitter), time.Now().Add(reach + s.plan.jitter)})
		s.shifted = s.shifted || s.paused && s.plan.kind != byCron
	}
	if !s.skipsNothing && (len(runs) > 0 || unstored && p.killed) && !within(s.apart, now.Add(1)) {
		s.apart = append(s.apart, window{from: now})
	}
	replaced := 0
	for _, r := range unfinished {
		if own := r.Info().Occurrence(); r.Replaced {
			s.merged = append(s.merged, window{own.Truncate(time.Second), own})
			replaced = 1
		}
	}
	before := len(p.calls)
	p.begin()
	s.checkTakenUp(len(unfinished), replaced, p.calls[before:])
}

// checkTakenUp looks at a job that was just restarted with so many unfinished runs. It must make one
// run, and no more, for those of replaced schedules. calls is those that it has already started.
func (s *scenario) checkTakenUp(unfinished, replaced int, calls []recordedCall) {
	p := &s.restarted
	times := map[time.Time]bool{}
	for _, r := range p.runs() {
		times[r.Info().Occurrence().UTC()] = true
	}
	for _, c := range calls {
		times[s.start.Add(c.occurrence).UTC()] = true
	}
	// A new random move may put the run off, by up to twice the reach.
	if unfinished > 0 && len(times) == 0 && p.scheduler.Stats().Missed == 0 && time.Until(p.job.Status().Next).Abs() > 2*reach {
		s.errs = append(s.errs, fmt.Errorf("at %v the restart did not take up a run", time.Since(s.start)))
	}
	maps.DeleteFunc(times, func(t time.Time, _ bool) bool { return t.After(s.rescheduledAt) })
	if replaced > 0 && len(times) > 1 && s.plan.kind != byKeptJitter {
		s.errs = append(s.errs, fmt.Errorf("at %v the restart made %d runs from before the Reschedule", time.Since(s.start), len(times)))
	}
}

func (s *scenario) compare() error {
	want, got := &s.steady, &s.restarted
	if len(want.calls) < 3 {
		return errors.New("the scenario has next to no runs")
	}
	if !s.skipsNothing {
		if wantCalls, gotCalls := s.comparable(want.calls), s.comparable(got.calls); !slices.Equal(wantCalls, gotCalls) {
			return fmt.Errorf("the calls %q were added, and %q lost", without(gotCalls, wantCalls), without(wantCalls, gotCalls))
		}
	}
	all := maps.Clone(want.completed)
	maps.Copy(all, got.completed)
	for _, second := range slices.Sorted(maps.Keys(all)) {
		o := time.Unix(second, 0)
		near := func(t time.Time) bool { return t.Sub(o).Abs() <= reach+time.Second }
		n, once := got.completed[second], want.completed[second]
		switch {
		case n == once || o.After(s.calm) || slices.ContainsFunc(s.extras, func(t time.Time) bool { return t.Unix() == second }):
		case n < 2 && (!s.skipsNothing || slices.ContainsFunc(s.changes, near)):
		case n < once && !within(s.merged, o):
			return fmt.Errorf("the occurrence at %v was lost", o.Sub(s.start))
		case n > once && !within(s.reopened, o):
			return fmt.Errorf("the occurrence at %v was completed %d times, want %d", o.Sub(s.start), n, once)
		}
	}
	return errors.Join(s.errs...)
}

// comparable describes, in order, the calls that both programs must make.
func (s *scenario) comparable(calls []recordedCall) (texts []string) {
	for _, c := range calls {
		if !within(s.apart, c.started) {
			texts = append(texts, fmt.Sprintf("%v%+d #%d at %v", c.occurrence, c.moved, c.attempt, c.started.Sub(s.start)))
		}
	}
	slices.Sort(texts)
	return texts
}

type recordedCall struct {
	occurrence, moved time.Duration // the first is counted from the start
	attempt           int
	started           time.Time
}

func without(calls, others []string) []string {
	return slices.DeleteFunc(slices.Clone(calls), func(call string) bool { return slices.Contains(others, call) })
}

// program runs the scenario's job, and stores its checkpoint as docs/jobs.md says.
type program struct {
	scenario  *scenario
	scheduler *Scheduler
	job       *Job

	mu        sync.Mutex
	killed    bool
	stored    time.Time
	calls     []recordedCall
	completed map[int64]int // by the second of the occurrence
}

func (p *program) begin() {
	s := p.scenario
	o := s.options
	afterRun := func(j *Job, _ Event) { p.storeOf(j) }
	o.Since, o.StartPaused, o.AfterRun = p.stored, s.paused, afterRun
	if s.groupLimit > 0 {
		o.Group = NewGroup(s.groupLimit)
	}
	if p.completed == nil {
		p.completed = make(map[int64]int)
	}
	p.scheduler, p.killed = open(), false
	if s.plan.kind == byEvery {
		p.job = must(p.scheduler.Every(s.plan.period, p.run, &o))
	} else {
		p.job = must(p.scheduler.Schedule(s.plan.trigger(), p.run, &o))
	}
	synctest.Wait()
	p.store()
}

func (p *program) store() { p.storeOf(p.job) }

func (p *program) storeOf(j *Job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.killed {
		p.stored = time.Unix(0, j.Checkpoint().UnixNano())
	}
}

// run takes a time, and fails or not, by its occurrence and attempt alone.
func (p *program) run(ctx context.Context) (err error) {
	s, info := p.scenario, jobstate.InfoOf(ctx)
	since := info.Occurrence().Sub(s.start)
	p.mu.Lock()
	p.calls = append(p.calls, recordedCall{since, info.Moved, info.Attempt, time.Now()})
	p.mu.Unlock()

	rng := rand.New(rand.NewPCG(s.seed+uint64(info.Attempt)<<32, uint64(since)))
	takes := time.Duration(rng.Int64N(int64([]time.Duration{1, 1, 5, 30}[rng.IntN(4)] * time.Second)))
	if time.Now().After(s.calm) {
		takes = 0
	}
	// Two Go timers that are due on creation can crash Go 1.26's race detector in a bubble.
	finished := make(chan struct{})
	if takes > 0 {
		defer time.AfterFunc(takes, func() { close(finished) }).Stop()
	} else {
		close(finished)
	}
	select {
	case <-finished:
		if rng.IntN(4) == 0 {
			err = errors.New("it failed")
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil || !errors.Is(err, context.Canceled) && info.Attempt == s.options.Retry.Attempts {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.completed[info.Occurrence().Unix()]++
	}
	return err
}

// runs looks at the runs themselves, not at the marks that the checkpoint is made of.
func (p *program) runs() []jobstate.Run {
	p.job.shard.lock()
	defer p.job.shard.unlock()
	return slices.Concat(p.job.state.Active(), p.job.state.Waiting())
}
