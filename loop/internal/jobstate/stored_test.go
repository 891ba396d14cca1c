package jobstate

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// storedJob drives the machine as a stored driver does. Its state goes through JSON at each event.
type storedJob struct {
	t *testing.T
	Machine
	skipped, missed uint64
}

func newStoredJob(t *testing.T, p Policy, schedule trigger.Trigger) *storedJob {
	j := &storedJob{t: t, Machine: Machine{State: new(State), Policy: &p}}
	j.ok(j.at(0).Follow(schedule, true))
	return j
}

func (j *storedJob) ok(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

// at sets the clock to so many seconds after start.
func (j *storedJob) at(seconds int64) *storedJob {
	for _, a := range j.Actions {
		switch a.Kind {
		case Skip:
			j.skipped += a.Count
		case Miss:
			j.missed += a.Count
		}
	}
	stored, err := json.Marshal(j.State)
	j.State, j.Now, j.Actions = new(State), At(second(seconds)), nil
	j.ok(errors.Join(err, json.Unmarshal(stored, j.State)))
	return j
}

// claim returns the run that starts, as "seconds#attempt", or "".
func (j *storedJob) claim() string {
	j.ok(j.Tick())
	if r := j.StartNext(); r != nil {
		return fmt.Sprintf("%d#%d", r.Scheduled.Unix()-start.Unix(), r.Attempt)
	}
	return ""
}

func (j *storedJob) wantClaim(want string) {
	j.t.Helper()
	if got := j.claim(); got != want {
		j.t.Fatalf("at %v it starts %q, want %q", j.Now().Wall.Sub(start), got, want)
	}
}

// runUntil lets every run up to the given second succeed on time, and lists them.
func (j *storedJob) runUntil(end int64) (runs []string) {
	for wake := j.WakeAt(); !wake.IsZero() && !wake.After(second(end)); wake = j.WakeAt() {
		if run := j.at(later(wake, j.Now().Wall).Unix() - start.Unix()).claim(); run != "" {
			runs = append(runs, run)
			j.Finish(Result{})
		}
	}
	j.at(end)
	return runs
}

func (j *storedJob) wantRuns(end int64, want string) {
	j.t.Helper()
	if got := fmt.Sprint(j.runUntil(end)); got != "["+want+"]" {
		j.t.Fatalf("it runs %s, want [%s]", got, want)
	}
}

func (j *storedJob) review() {
	_, err := j.Review()
	j.ok(err)
}

func every(seconds time.Duration, opts ...trigger.Option) trigger.Trigger {
	return trigger.Must(trigger.Every(seconds*time.Second, append(opts, trigger.Start(start.Add(-1000*seconds*time.Second)))...))
}

var (
	retryOnce = Policy{Retry: Retry{Attempts: 2, First: 4 * time.Second, Longest: 4 * time.Second}}
	failed    = Result{Kind: Failed}
)

func TestAOneOffThatGetsAnotherTimeRunsOnlyThen(t *testing.T) {
	for name, running := range map[string]bool{"waiting for a retry": false, "running": true} {
		t.Run(name, func(t *testing.T) {
			j := newStoredJob(t, retryOnce, trigger.At(second(10)))
			j.at(10).wantClaim("10#1")
			if !running {
				j.Finish(failed)
			}
			j.ok(j.at(11).Follow(trigger.At(second(500)), true))
			if running && j.at(11).Finish(failed).Again {
				t.Error("the old run is to be tried again")
			}
			j.wantRuns(1000, "500#1")
		})
	}
}

func TestErrStopEndsOnlyItsOwnDefinition(t *testing.T) {
	for want, change := range map[string]func(*storedJob){
		"":          func(*storedJob) {},
		"20#1 30#1": func(j *storedJob) { j.Redefine() },
		"15#1 30#1": func(j *storedJob) { j.ok(j.Follow(every(15), false)) },
		"25#1":      func(j *storedJob) { j.Delete(); j.ok(j.Follow(every(25), true)) },
	} {
		j := newStoredJob(t, Policy{}, every(10))
		j.at(10).wantClaim("10#1")
		change(j.at(11))
		j.at(12).Finish(Result{Kind: AskedToStop})
		j.wantRuns(30, want)
	}
}

func TestAnOverdueOccurrenceRunsIfTheNewTriggerHasItToo(t *testing.T) {
	j := newStoredJob(t, Policy{CatchUp: 5}, every(10))
	j.ok(j.at(41).Follow(every(4), false))
	j.wantRuns(44, "20#1 40#1 44#1")
	if j.missed != 2 {
		t.Errorf("%d missed", j.missed)
	}
}

func TestAOneOffDoesNotRepeatTheOccurrenceThatJustRan(t *testing.T) {
	j := newStoredJob(t, Policy{}, every(10))
	j.wantRuns(21, "10#1 20#1")
	j.ok(j.Follow(trigger.At(second(20)), false))
	j.wantRuns(22, "")
	j.ok(j.Follow(trigger.At(second(5)), false))
	j.wantRuns(30, "5#1")
	j.ok(j.Follow(trigger.At(second(40)), false))
	j.wantRuns(41, "40#1")
	j.ok(j.Follow(trigger.At(second(500)), false))
	j.ok(j.at(42).Follow(trigger.At(second(40)), false)) // as an old replica does in a rolling deploy
	j.wantRuns(1000, "")
}

func TestLostAttemptsAreGivenUpAndSpendNoRetry(t *testing.T) {
	j := newStoredJob(t, retryOnce, trigger.At(start))
	results := []ResultKind{Lost, Lost, Lost, Lost, Failed, Lost, HandedOver, Lost, Lost, HandedOver, Lost, Lost}
	for i, kind := range results {
		j.at(int64(10 * i)).wantClaim(fmt.Sprintf("0#%d", i+1))
		if got, want := j.Current().Suspect(), i >= 2 && i <= 4 || i >= 8; got != want {
			t.Errorf("attempt %d: Suspect is %v", i+1, got)
		}
		if again := j.Finish(Result{Kind: kind}).Again; again != (i < len(results)-1) {
			t.Fatalf("attempt %d: Again is %v", i+1, again)
		}
	}
	if !j.Finished() {
		t.Error("the job goes on")
	}
}

func TestRerunAndCancel(t *testing.T) {
	j := newStoredJob(t, retryOnce, every(100))
	j.at(100).wantClaim("100#1")
	if err := j.Rerun(second(100)); !errors.Is(err, ErrBusy) {
		t.Errorf("Rerun of the running occurrence returned %v", err)
	}
	j.Finish(failed)
	j.Pause()
	j.ok(j.at(101).Rerun(second(100)))
	j.wantClaim("100#2")
	j.Finish(Result{})
	j.ok(j.at(110).Rerun(second(0)))
	j.wantClaim("0#1")
	if !j.CancelRun() || j.at(111).Finish(failed).Again || j.CancelRun() {
		t.Error("the canceled run goes on")
	}
	j.ok(j.Resume())
	j.wantRuns(200, "200#1")
}

func TestAfterAClockThatWasAheadOnlyWhatRanIsPassedOver(t *testing.T) {
	const year = 365 * 24 * 3600
	for _, ahead := range []int64{40, 3 * 3600, 60 * 24 * 3600, 5000 * year} {
		for _, end := range []int64{0, 60} {
			schedule := every(10)
			if end > 0 {
				schedule = every(10, trigger.End(second(end)))
			}
			j := newStoredJob(t, Policy{}, schedule)
			j.wantRuns(15, "10#1")
			ran := j.at(15 + ahead).runUntil(15 + ahead)
			j.at(16).review()
			want := slices.DeleteFunc([]string{"20#1", "30#1", "40#1", "50#1", "60#1"}, func(run string) bool { return run == ran[0] })
			if got := j.runUntil(65); !slices.Equal(got, want) {
				t.Errorf("%d s ahead, end %d: it ran %v, and then %v", ahead, end, ran, got)
			}
		}
	}
}

func TestAJumpDuringARunSilencesNothingOnceItIsUndone(t *testing.T) {
	j := newStoredJob(t, Policy{}, every(10))
	j.at(10).wantClaim("10#1")
	j.ok(j.at(3 * 3600).Tick())
	j.Finish(Result{})
	j.at(16).review()
	j.wantRuns(35, "20#1 30#1")
}

func TestAnOutageAcrossWhatRanUnderAWrongClockIsMadeUp(t *testing.T) {
	j := newStoredJob(t, Policy{CatchUp: 3}, every(100))
	j.at(1000).wantRuns(1000, "800#1 900#1 1000#1")
	j.at(50).review()
	j.wantRuns(450, "100#1 200#1 300#1 400#1")
	j.at(1050).wantRuns(1050, "500#1 600#1 700#1")
}

func TestAClockAt1970RepeatsNothingOnceItIsSet(t *testing.T) {
	boot := -start.Unix()
	j := newStoredJob(t, Policy{CatchUp: 5}, everyTen)
	j.wantRuns(25, "10#1 20#1")
	j.at(boot).review()
	if runs := j.runUntil(boot + 20); len(runs) != 2 {
		t.Errorf("in 1970 it runs %v", runs)
	}
	j.at(45).wantRuns(45, "30#1 40#1")

	finished := newStoredJob(t, Policy{}, trigger.At(second(10)))
	finished.wantRuns(20, "10#1")
	finished.at(boot).review()
	finished.at(5).review()
	finished.wantRuns(100, "")
}

func TestAWaitIsNoLongerAfterTheClockIsSetBack(t *testing.T) {
	j := newStoredJob(t, Policy{}, trigger.At(second(1000)))
	j.at(1000).wantClaim("1000#1")
	j.Finish(Result{Kind: Snoozed, Snooze: 7 * time.Second})
	j.at(1).review()
	j.wantRuns(7, "")
	j.wantRuns(8, "1000#2")
}

func TestManyGapsAreBoundedAndKeepTheJumpsOwn(t *testing.T) {
	j := newStoredJob(t, Policy{}, every(10))
	for now := int64(100_000); now < 103_000; now += 30 {
		j.at(now).runUntil(now)
	}
	j.at(1).review()
	j.wantRuns(20, "10#1 20#1")
	if len(j.others()) > maxSpans {
		t.Errorf("%d spans", len(j.others()))
	}
}

// This takes a job through random claims, results and deaths, and accounts for every occurrence.
func TestEveryOccurrenceEndsOnceOrIsCounted(t *testing.T) {
	const occurrences = 60
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		p := Policy{CatchUp: rng.IntN(5), Grace: time.Duration(rng.IntN(3)) * time.Minute, AtMostOnce: rng.IntN(3) == 0}
		p.Retry = Retry{Attempts: 1 + 2*rng.IntN(2), First: 20 * time.Second, Longest: 2 * time.Minute}
		j := newStoredJob(t, p, every(60, trigger.End(second(occurrences*60))))

		attempts, over := map[int64]int{}, map[int64]bool{}
		for now, steps := int64(0), 0; !j.Finished(); steps++ {
			if j.WakeAt().IsZero() || steps > 1000 {
				t.Fatalf("seed %d: stuck at %+v", seed, j.State)
			}
			now = max(now, j.WakeAt().Unix()-start.Unix()+1)
			if rng.IntN(5) == 0 {
				now += rng.Int64N(300) // no replica is up
			}
			if j.at(now).claim() == "" {
				continue
			}
			run := *j.Current()
			key, late := run.Scheduled.Unix(), j.Now().Wall.Sub(run.Scheduled)
			if over[key] || run.Attempt != attempts[key]+1 || late < 0 || run.Attempt == 1 && p.TooLate(late) || j.StartNext() != nil {
				t.Fatalf("seed %d: at %d it started %+v, after %d attempts", seed, now, run, attempts[key])
			}
			if rng.IntN(6) == 0 {
				j.Unstart()
				continue
			}
			now += rng.Int64N(120)
			j.at(now)
			result := Result{Kind: ResultKind(rng.IntN(int(HandedOver) + 1)), Snooze: time.Minute}
			if result.Kind == AskedToStop {
				result.Kind = Succeeded
			}
			if result.Kind != Lost {
				j.ok(j.Tick())
			}
			attempts[key], over[key] = run.Attempt, !j.Finish(result).Again
		}
		for key, ended := range over {
			if !ended {
				t.Errorf("seed %d: the run for %v was not tried again", seed, time.Unix(key, 0))
			}
		}
		j.at(0)
		if uint64(len(over))+j.skipped+j.missed != occurrences {
			t.Errorf("seed %d: %d ran, %d were skipped and %d missed, of %d", seed, len(over), j.skipped, j.missed, occurrences)
		}
	}
}
