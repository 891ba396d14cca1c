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
// A job that may skip is restarted at any moment when it has no run, and the two must make the very
// same calls. A run that is cut off and repeated keeps its job busy for longer, so only a job that
// skips nothing can be compared after a restart in the middle of one. It must complete every
// occurrence, and may repeat or add only those that lay between its oldest unfinished run and a restart.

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

	plan        plan
	paused      bool
	rescheduled bool // since the last restart

	steady, restarted program
	steps             []string
	changes, extras   []time.Time    // see noteChange; and when RunNow was called
	reopened          [][2]time.Time // from a restart's oldest unfinished run to that restart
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
		wide := []time.Duration{reach, 2 * p.period}[s.rng.IntN(2)]
		if s.skipsNothing {
			wide = reach
		}
		p.kept = must(trigger.Unmarshal(must(trigger.Marshal(must(trigger.Jitter(p.kept, wide, trigger.Seed(s.seed)))))))
	}
	return p
}

func (s *scenario) play() {
	s.note(fmt.Sprint("schedule ", s.plan.kind, s.plan.period))
	s.steady.begin()
	s.restarted.begin()
	for time.Now().Before(s.calm) {
		pass(s.upTo(20 * time.Second))
		switch choice := s.rng.IntN(12); {
		case choice == 0 || choice < 4 && s.paused:
			s.setPaused(!s.paused)
		case choice == 1:
			s.noteChange()
			s.plan, s.rescheduled = s.drawPlan(), true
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
	s.steady.scheduler.shut()
	s.restarted.scheduler.shut()
}

func (s *scenario) note(step string) {
	s.steps = append(s.steps, fmt.Sprint(time.Since(s.start), " ", step))
}

// noteChange is for a schedule whose moves are random. An occurrence near a change may then fall on
// one side of it in one program, and on the other side in the other.
func (s *scenario) noteChange() {
	if s.plan.kind == byRebuiltJitter || s.plan.kind == byEvery && s.options.Spread > 0 {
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

func (s *scenario) setPaused(paused bool) {
	if s.paused = paused; paused {
		s.both("pause", (*Job).Pause)
	} else {
		s.both("resume", (*Job).Resume)
	}
}

func (s *scenario) restart() {
	p := &s.restarted
	oldest, busy := p.oldestUnfinished()
	// The two stated limits: a run of a schedule that was replaced, and one that a pause holds on a
	// schedule without fixed times, cannot be found again.
	if busy && (!s.skipsNothing || s.rescheduled || s.paused && s.plan.kind != byCron) {
		return
	}
	// No AfterRun follows a run that Grace drops, so a kill would find the checkpoint not yet stored.
	p.killed = s.rng.IntN(2) == 0 && s.options.Grace == 0
	s.rescheduled = false
	s.note(fmt.Sprint("restart, killed ", p.killed, ", busy ", busy))
	p.scheduler.shut()
	p.store()
	if s.skipsNothing && s.rng.IntN(3) == 0 {
		pass(s.upTo(time.Minute))
	}
	if !oldest.IsZero() {
		s.reopened = append(s.reopened, [2]time.Time{oldest, time.Now().Add(reach)})
	}
	p.begin()
}

func (s *scenario) compare() error {
	want, got := &s.steady, &s.restarted
	if len(want.calls) < 3 {
		return errors.New("the scenario has next to no runs")
	}
	if !s.skipsNothing {
		slices.Sort(want.calls)
		slices.Sort(got.calls)
		if !slices.Equal(want.calls, got.calls) {
			return fmt.Errorf("the calls %q were added, and %q lost", without(got.calls, want.calls), without(want.calls, got.calls))
		}
		return nil
	}
	all := maps.Clone(want.completed)
	maps.Copy(all, got.completed)
	for _, since := range slices.Sorted(maps.Keys(all)) {
		o := s.start.Add(since)
		nearChange := slices.ContainsFunc(s.changes, func(t time.Time) bool { return t.Sub(o).Abs() <= reach })
		mayRepeat := slices.ContainsFunc(s.reopened, func(r [2]time.Time) bool { return !o.Before(r[0]) && !o.After(r[1]) })
		switch n, once := got.completed[since], want.completed[since]; {
		case n == once || o.After(s.calm) || nearChange || slices.ContainsFunc(s.extras, o.Equal):
		case n < once:
			return fmt.Errorf("the occurrence at %v was lost", since)
		case !mayRepeat:
			return fmt.Errorf("the occurrence at %v was completed %d times, want %d", since, n, once)
		}
	}
	return nil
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
	calls     []string
	completed map[time.Duration]int // by occurrence, counted from the start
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
		p.completed = make(map[time.Duration]int)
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
	p.calls = append(p.calls, fmt.Sprintf("%v%+d #%d at %v", since, info.Scheduled.Sub(info.Occurrence()), info.Attempt, time.Since(s.start)))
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
		p.completed[since]++
	}
	return err
}

// oldestUnfinished looks at the runs themselves, not at the marks that the checkpoint is made of.
func (p *program) oldestUnfinished() (oldest time.Time, busy bool) {
	j := p.job
	j.shard.lock()
	defer j.shard.unlock()
	if j.work == nil {
		return oldest, false
	}
	for _, r := range slices.Concat(j.state.Active(), j.state.Waiting()) {
		if own := r.Info().Occurrence(); !r.Manual && (oldest.IsZero() || own.Before(oldest)) {
			oldest = own
		}
	}
	return oldest, true
}
