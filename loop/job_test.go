package loop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// The limits that docs/jobs.md states.
const (
	longestWalk        = 1000
	longestResume      = 100 * 365 * 24 * time.Hour
	maxBlockedTriggers = 4096
	eventQueueLimit    = 8192
	wallPollInterval   = time.Second
)

// jobTrace records what jobs do, with times counted from when it was made.
type jobTrace struct {
	start time.Time

	mu        sync.Mutex
	starts    []time.Duration
	scheduled []time.Time
	events    []JobEvent
}

func newJobTrace() *jobTrace { return &jobTrace{start: time.Now()} }

// work returns a job function that takes d, unless its context ends first.
func (tr *jobTrace) work(d time.Duration) JobFunc {
	return func(ctx context.Context) error {
		tr.mu.Lock()
		tr.starts = append(tr.starts, time.Since(tr.start))
		tr.scheduled = append(tr.scheduled, ScheduledTime(ctx))
		tr.mu.Unlock()
		if d == 0 {
			return nil // in a bubble, two Go timers that are due at once can crash Go 1.26's race detector
		}
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (tr *jobTrace) observer() Option {
	return WithObserver(func(e JobEvent) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.events = append(tr.events, e)
	})
}

func (tr *jobTrace) runs() []time.Time {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clone(tr.scheduled)
}

func (tr *jobTrace) seen() []JobEvent {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clone(tr.events)
}

func (tr *jobTrace) at(d time.Duration) time.Time { return tr.start.Add(d) }

// wantStarts takes a list such as "1s 2s".
func (tr *jobTrace) wantStarts(t *testing.T, want string) {
	t.Helper()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	var starts []time.Duration
	for _, start := range tr.starts {
		starts = append(starts, start.Truncate(time.Millisecond)) // after a stall the reactor steps aside for a moment
	}
	if got := fmt.Sprint(starts); got != "["+want+"]" {
		t.Errorf("runs started at %s, want [%s]", got, want)
	}
}

func (tr *jobTrace) wantScheduled(t *testing.T, want string) {
	t.Helper()
	var offsets []time.Duration
	for _, scheduled := range tr.runs() {
		offsets = append(offsets, scheduled.Sub(tr.start))
	}
	if got := fmt.Sprint(offsets); got != "["+want+"]" {
		t.Errorf("runs were scheduled for %s, want [%s]", got, want)
	}
}

// wantEvents takes a list such as "skipped*2 finished".
func (tr *jobTrace) wantEvents(t *testing.T, want string) {
	t.Helper()
	var words []string
	for _, e := range tr.seen() {
		words = append(words, strings.TrimSuffix(fmt.Sprintf("%v*%d", e.Kind, e.Count), "*1"))
	}
	if got := strings.Join(words, " "); got != want {
		t.Errorf("events are %q, want %q", got, want)
	}
}

func jobMust(j *Job, err error) *Job {
	jobOK(err)
	return j
}

func jobOK(err error) {
	if err != nil {
		panic(err)
	}
}

func jobNothing(context.Context) error { return nil }

func jobCron(spec string) trigger.Trigger {
	return trigger.Must(trigger.Cron(spec, trigger.In(time.UTC)))
}

func jobIsDone(j *Job) bool {
	select {
	case <-j.Done():
		return true
	default:
		return false
	}
}

func jobWantEnded(t *testing.T, j *Job, reason error) {
	t.Helper()
	if !jobIsDone(j) || !errors.Is(j.Err(), reason) || !j.Next().IsZero() {
		t.Errorf("done %v, Err %v, Next %v; want it ended by %v", jobIsDone(j), j.Err(), j.Next(), reason)
	}
}

func jobWantTime(t *testing.T, what string, got, want time.Time) {
	t.Helper()
	if !got.Equal(want) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func jobWantCounts(t *testing.T, l *Loop, skipped, missed uint64) {
	t.Helper()
	if s := l.Stats(); s.Skipped != skipped || s.Missed != missed {
		t.Errorf("%d skipped and %d missed, want %d and %d", s.Skipped, s.Missed, skipped, missed)
	}
}

// jobAdder adds a job with a period, on one of the two clocks.
type jobAdder func(l *Loop, period time.Duration, f JobFunc, opts ...JobOption) *Job

// jobOnBothClocks runs test in fake time, with Every and with Schedule.
func jobOnBothClocks(t *testing.T, test func(t *testing.T, open opener, add jobAdder)) {
	t.Helper()
	for name, add := range map[string]jobAdder{
		"Every": func(l *Loop, period time.Duration, f JobFunc, opts ...JobOption) *Job {
			return jobMust(l.Every(period, f, opts...))
		},
		"Schedule": func(l *Loop, period time.Duration, f JobFunc, opts ...JobOption) *Job {
			anchor := time.Now().Add(-period * 1_000_000) // far enough back for Since
			return jobMust(l.Schedule(trigger.Must(trigger.Every(period, trigger.Start(anchor))), f, opts...))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) { test(t, open, add) })
		})
	}
}

func TestJobDoesNotDrift(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		period, runs := 50*time.Millisecond, 10_000
		if testing.Short() {
			runs = 500
		}
		l, tr := open(), newJobTrace()
		add(l, period, tr.work(17*time.Millisecond))
		pass(time.Duration(runs) * period)
		scheduled := tr.runs()
		if len(scheduled) != runs {
			t.Fatalf("%d runs, want %d", len(scheduled), runs)
		}
		for k, when := range scheduled {
			if want := time.Duration(k+1) * period; tr.starts[k] != want || !when.Equal(tr.at(want)) {
				t.Fatalf("run %d started at %v for %v, want %v", k+1, tr.starts[k], when, want)
			}
		}
	})
}

func TestJobsAreNeverEarlyInRealTime(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		const period = 3 * time.Millisecond
		l, tr := open(), newJobTrace()
		check := func(ctx context.Context) error {
			if early := time.Until(ScheduledTime(ctx)); early > 0 {
				t.Errorf("a run was %v early", early)
			}
			return nil
		}
		for _, j := range []*Job{
			jobMust(l.Every(period, check, MaxRuns(20), Spread(0.2))),
			jobMust(l.Every(period, check, MaxRuns(20), FixedDelay())),
			jobMust(l.Schedule(trigger.Must(trigger.Every(period)), check, MaxRuns(20))),
			jobMust(l.Every(period, tr.work(0), MaxRuns(20))),
		} {
			receive(t, "twenty runs", j.Done())
		}
		runs := tr.runs()
		for _, when := range runs {
			if off := when.Sub(runs[0]) % period; off != 0 {
				t.Errorf("a run is %v off the grid", off)
			}
		}
	})
}

func TestJobFixedDelay(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(), newJobTrace()
		j := jobMust(l.Every(30*time.Second, tr.work(35*time.Second), FixedDelay()))
		pass(31 * time.Second)
		jobWantTime(t, "Next during a run", j.Next(), time.Time{})
		pass(169 * time.Second)
		jobWantTime(t, "Next", j.Next(), tr.at(225*time.Second))
		jobOK(j.RunNow())
		pass(70 * time.Second)
		tr.wantStarts(t, "30s 1m35s 2m40s 3m20s 4m25s")
		jobWantCounts(t, l, 0, 0)
	})
}

func TestJobFixedDelayAcrossPauseAndRestart(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(), newJobTrace()
		j := jobMust(l.Every(10*time.Second, tr.work(time.Second), FixedDelay(), Since(tr.at(-time.Hour))))
		pass(2 * time.Second)
		jobOK(errors.Join(j.Pause(), j.Resume()))
		pass(11 * time.Second)
		jobOK(j.Pause())
		pass(17 * time.Second)
		jobOK(j.Resume())
		pass(10 * time.Second)
		tr.wantStarts(t, "0s 11s 40s")
	})
}

func TestJobSpreadStaysOnTheGrid(t *testing.T) {
	for _, fraction := range []float64{0.2, 0.95} {
		inFakeTime(t, func(t *testing.T, open opener) {
			const runs = 500
			l, tr := open(), newJobTrace()
			<-jobMust(l.Every(time.Hour, tr.work(0), Spread(fraction), MaxRuns(runs))).Done()
			var moves []time.Duration
			for k, when := range tr.runs() {
				moves = append(moves, tr.starts[k]-time.Duration(k+1)*time.Hour)
				jobWantTime(t, "the scheduled time", when, tr.at(tr.starts[k]))
			}
			reach := time.Duration(fraction * float64(time.Hour))
			if least, most := slices.Min(moves), slices.Max(moves); least < -reach || least > -reach/2 || most > reach || most < reach/2 {
				t.Errorf("runs moved by %v to %v, want most of ±%v", least, most, reach)
			}
		})
	}
}

func TestJobSpreadWithFixedDelay(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(), newJobTrace()
		<-jobMust(l.Every(10*time.Second, tr.work(time.Minute), Spread(0.2), FixedDelay(), MaxRuns(200))).Done()
		var rests []time.Duration
		for k := range tr.starts[1:] {
			rests = append(rests, tr.starts[k+1]-tr.starts[k]-time.Minute)
		}
		if least, most := slices.Min(rests), slices.Max(rests); least < 8*time.Second || most > 12*time.Second || most-least < 2*time.Second {
			t.Errorf("rests are %v to %v, want most of 8s to 12s", least, most)
		}
	})
}

func TestJobFarDeadlinesNeverFire(t *testing.T) {
	test := func(t *testing.T, open opener) {
		var log logBook
		l, far := open(log.option()), newJobTrace()
		end := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
		last := jobMust(l.Schedule(trigger.At(end), far.work(0)))
		first := jobMust(l.Every(math.MaxInt64, far.work(0)))
		receive(t, "a near job", jobMust(l.Every(time.Millisecond, jobNothing, MaxRuns(2))).Done())
		receive(t, "a near date", jobMust(l.Schedule(trigger.At(time.Now().Add(time.Millisecond)), jobNothing)).Done())
		jobWantTime(t, "Next", last.Next(), end)
		if !slices.Equal(l.Jobs(), []*Job{first, last}) || time.Until(first.Next()) < 290*365*24*time.Hour {
			t.Errorf("jobs are %v, the first due at %v", l.Jobs(), first.Next())
		}
		jobMust(l.Every(math.MaxInt64, far.work(0), Spread(0.5)))
		time.Sleep(5 * time.Millisecond)
		if len(far.runs()) > 0 || log.String() != "" {
			t.Errorf("runs %v, log %q", far.runs(), log.String())
		}
	}
	inRealTime(t, test)
	inFakeTime(t, test)
}

func TestJobBadInputNamesTheCause(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		live := jobMust(l.Every(time.Hour, jobNothing, Name("taken")))
		errOf := func(j *Job, err error) error {
			if j != nil {
				t.Errorf("got a job and %v", err)
			}
			return err
		}
		every := func(opts ...JobOption) error { return errOf(l.Every(time.Second, jobNothing, opts...)) }
		_, observerErr := New(WithObserver(nil))
		for want, err := range map[string]error{
			"Every(0s)":                errOf(l.Every(0, jobNothing)),
			"Every(-1s)":               errOf(l.Every(-time.Second, jobNothing)),
			"nil JobFunc":              errOf(l.Every(time.Second, nil)),
			"nil Trigger":              errOf(l.Schedule(nil, jobNothing)),
			"FixedDelay is for":        errOf(l.Schedule(jobCron("@daily"), jobNothing, FixedDelay())),
			"Spread is for":            errOf(l.Schedule(jobCron("@daily"), jobNothing, Spread(0))),
			"nil JobOption":            every(nil),
			`Name("")`:                 every(Name("")),
			`"taken" is in use`:        every(Name("taken")),
			"Spread(-0.1)":             every(Spread(-0.1)),
			"Spread(1)":                every(Spread(1)),
			"Spread(NaN)":              every(Spread(math.NaN())),
			"AllowOverlap(0)":          every(AllowOverlap(0)),
			"CatchUp(0)":               every(CatchUp(0)),
			"CatchUp(1001)":            every(CatchUp(1001)),
			"Grace(0s)":                every(Grace(0)),
			"Timeout(-1ns)":            every(Timeout(-1)),
			"MaxRuns(0)":               every(MaxRuns(0)),
			"MaxFailures(-1)":          every(MaxFailures(-1)),
			"cannot go with":           every(FixedDelay(), KeepOneWaiting()),
			"RescheduleEvery(0s)":      live.RescheduleEvery(0),
			"loop: nil Trigger":        live.Reschedule(nil),
			"WithObserver(nil): want ": observerErr,
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
		if found, _ := l.Job("taken"); found != live || len(l.Jobs()) != 1 || time.Until(live.Next()) != time.Hour {
			t.Errorf("a refused call changed something: jobs %v, Next %v", l.Jobs(), live.Next())
		}
	})
}

func TestJobWithJitterRunsOnceForEachOccurrence(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(), newJobTrace()
		jittered := trigger.Must(trigger.Jitter(trigger.Must(trigger.Every(time.Hour)), 2*time.Minute))
		jobMust(l.Schedule(jittered, tr.work(0)))
		pass(1000*time.Hour + 30*time.Minute)
		want := slices.Collect(trigger.Times(jittered, tr.start, time.Now()))
		if got := tr.runs(); len(got) != 1000 || !slices.EqualFunc(got, want, time.Time.Equal) {
			t.Errorf("runs were scheduled for %v, want %v", got, want)
		}
		if wakeups := l.Stats().Wakeups; wakeups > 20_000 {
			t.Errorf("%d wake-ups: a bubble's clock cannot be set, and needs no polling", wakeups)
		}
		jobWantTime(t, "outside a run", ScheduledTime(t.Context()), time.Time{})
	})
}
