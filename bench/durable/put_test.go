package durable

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

func TestPutAtEveryStartKeepsEachJobsPlace(t *testing.T) {
	onBoth(t, func(f *fixture) {
		past := time.Now().Add(-time.Hour)
		jobs := func(payload string) []durable.Job {
			all := []durable.Job{
				job("grid", every(time.Hour)),
				job("seed", trigger.Must(trigger.Jitter(trigger.Must(trigger.Cron("0 0 1 1 *")), time.Hour))),
				job("now", now()),
				job("past", trigger.At(past)),
				job("jittered", trigger.Must(trigger.Jitter(trigger.At(past), time.Minute))),
			}
			all[0].Payload, all[1].Payload = []byte(payload), []byte(payload)
			return all
		}
		runs := f.recorder()
		first := f.open(runs.handle)
		first.put(jobs("a")...)
		for _, name := range []string{"now", "past", "jittered"} {
			first.await(name, finished)
			runs.next()
		}
		grid, seed := first.get("grid").Next, first.get("seed").Next
		first.shutdown()

		for _, payload := range []string{"a", "b"} {
			r := f.open(runs.handle)
			r.put(jobs(payload)...)
			r.flush()
			if got := r.get("grid"); !got.Next.Equal(grid) || !got.Trigger.Next(grid).Equal(grid.Add(time.Hour)) || string(got.Payload) != payload {
				f.Errorf("the interval is next at %v with payload %q, want %v with %q", got.Next, got.Payload, grid, payload)
			}
			if got := r.get("seed").Next; !got.Equal(seed) {
				f.Errorf("the jittered job is next at %v, want %v", got, seed)
			}
			r.shutdown()
			runs.expectNone()
		}
	})
}

func TestPutOfAnotherTriggerFollowsItFromNow(t *testing.T) {
	onBoth(t, func(f *fixture) {
		start := time.Now().Add(-150 * time.Minute)
		producer := f.open(nil)
		producer.put(job("j", every(time.Hour, trigger.Start(start))), job("later", at(time.Hour)))
		f.setNext("j", start)
		producer.put(job("j", every(4*time.Hour, trigger.Start(start.Add(time.Minute)))), job("later", now()))
		if got := producer.get("j"); !got.Next.Equal(start.Add(241*time.Minute)) || got.Missed != 3 {
			f.Errorf("next at %v with %d missed, want %v with 3", got.Next, got.Missed, start.Add(241*time.Minute))
		}
		runs := f.recorder()
		r := f.open(runs.handle)
		runs.expect("later", 1)
		r.flush()
		runs.expectNone()
	})
}

func TestPutCountsWhatWasOverdueBeforeAPause(t *testing.T) {
	onBoth(t, func(f *fixture) {
		start := time.Now().Add(-150 * time.Minute)
		r := f.open(nil)
		r.put(job("j", every(time.Hour, trigger.Start(start))))
		f.setNext("j", start)
		must(f.T, r.Pause(f.Context(), "j"))
		r.put(job("j", every(2*time.Hour)))
		if got := r.get("j"); !got.Paused || got.Missed != 2 {
			f.Errorf("paused %v with %d missed, want 2, and the latest held for Resume", got.Paused, got.Missed)
		}
	})
}

func TestAOneOffThatIsPutWhileItRunsRunsAgainAfterwards(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle)
		r.put(job("j", now()))
		first, again := runs.next(), time.Now()
		r.put(job("j", trigger.At(again)))
		r.flush()
		runs.expectNone()
		first.result <- nil
		if got := runs.expect("j", 1); !got.Scheduled.Equal(again) {
			f.Errorf("scheduled for %v, want %v", got.Scheduled, again)
		}
	})
}

type ownTrigger struct{}

func (ownTrigger) Next(after time.Time) time.Time { return after.Add(time.Hour) }

func TestPutStoresAllOrNone(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.open(nil)
		var good []durable.Job
		for i := range 1100 { // more than one statement's worth
			good = append(good, job(fmt.Sprint("good", i), every(time.Hour)))
		}
		over := trigger.End(time.Now().Add(-time.Hour))
		for want, spoil := range map[string]func(*durable.Job){
			"name is empty":               func(j *durable.Job) { j.Name = "" },
			"handler's name is empty":     func(j *durable.Job) { j.Handler = "" },
			"513 bytes; the limit is 512": func(j *durable.Job) { j.Name = strings.Repeat("z", 513) },
			"without NUL":                 func(j *durable.Job) { j.Name = "z\x00" },
			"not UTF-8":                   func(j *durable.Job) { j.Name = "z\xff" },
			"given twice":                 func(j *durable.Job) { j.Name = "good1" },
			"the limit is 1048576":        func(j *durable.Job) { j.Payload = make([]byte, 1<<20+1) },
			"nil":                         func(j *durable.Job) { j.Trigger = nil },
			"cannot store":                func(j *durable.Job) { j.Trigger = ownTrigger{} },
			"CatchUp(1001)":               func(j *durable.Job) { j.CatchUp = 1001 },
			"Grace":                       func(j *durable.Job) { j.Grace = -1 },
			"Timeout":                     func(j *durable.Job) { j.Timeout = -1 },
			"a positive first wait":       func(j *durable.Job) { j.Retry.Attempts = 3 },
			loop.ErrFinished.Error():      func(j *durable.Job) { j.Trigger = trigger.Must(trigger.Cron("* * * * *", over)) },
		} {
			bad := job("zzz", now())
			spoil(&bad)
			wantError(f.T, r.Put(f.Context(), append(good, bad)...), want)
		}
		if page, _, err := r.List(f.Context(), "", 10); err != nil || len(page) > 0 {
			f.Errorf("List gives %d jobs and error %v, want none", len(page), err)
		}
	})
}

func TestNamesAndPayloadsStayData(t *testing.T) {
	onBoth(t, func(f *fixture) {
		large := make([]byte, 1<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(large) // never fails
		want := map[string][]byte{
			`'); DROP TABLE tickloop_jobs; --`: []byte("\x00\xff'\""),
			`"\u0000\ $1 ?1 %s <&> ` + "\n\t":  nil,
			"名前\u2028🙂":                        {0},
			"1":                                large,
			"01":                               large[1:],
			"a":                                large[2:],
			"A":                                []byte("case matters"),
			"null":                             []byte("null"),
			strings.Repeat("é", 256):           {},
		}
		runs := f.recorder()
		r := f.open(runs.handle)
		var jobs []durable.Job
		for name, payload := range want {
			jobs = append(jobs, durable.Job{Name: name, Handler: "h", Trigger: now(), Payload: payload})
		}
		r.put(jobs...)
		for range want {
			got := runs.next()
			stored := r.await(got.Job, finished)
			if payload, ok := want[got.Job]; !ok || !bytes.Equal(got.Payload, payload) || !bytes.Equal(stored.Payload, payload) {
				f.Errorf("job %q ran with %d bytes and stores %d, want %d", got.Job, len(got.Payload), len(stored.Payload), len(payload))
			}
			if found, err := r.Delete(f.Context(), got.Job); !found || err != nil {
				f.Errorf("Delete(%q) = %v, %v", got.Job, found, err)
			}
		}
		if _, err := r.Get(f.Context(), "a\x00\xff"); !errors.Is(err, durable.ErrNotFound) {
			f.Errorf("Get of an impossible name: %v, want ErrNotFound", err)
		}
	})
}

func TestReplicasMayPutTheSameJobsAtOnce(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const n = 1100
		runs := f.recorder()
		replicas := []*replica{f.open(runs.handle), f.open(runs.handle), f.open(runs.handle)}
		var putting sync.WaitGroup
		for i, r := range replicas {
			putting.Go(func() {
				var jobs []durable.Job
				for _, k := range rand.New(rand.NewPCG(uint64(i), 0)).Perm(n) {
					jobs = append(jobs, durable.Job{Name: fmt.Sprint(k), Handler: "h", Trigger: now(), Grace: time.Duration(i+1) * time.Hour})
				}
				if err := r.Put(f.Context(), jobs...); err != nil {
					f.Error(err)
				}
			})
		}
		putting.Wait()
		ran := map[string]bool{}
		for range n {
			ran[runs.next().Job] = true
		}
		replicas[0].flush()
		runs.expectNone()
		if len(ran) != n {
			f.Errorf("%d jobs ran, want %d", len(ran), n)
		}
	})
}

func TestFinishedOneOffsAreRemovedAndStillDoNotRunAgain(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.recorder()
		r := f.open(runs.handle, durable.WithRetention(200*time.Millisecond))
		when := time.Now().Add(-time.Hour)
		r.put(job("once", trigger.At(when)))
		ran := runs.next()
		f.eventually("the job to be removed", func() bool {
			_, err := r.Get(f.Context(), "once")
			return errors.Is(err, durable.ErrNotFound)
		})
		if kept := time.Since(ran.started); kept < 200*time.Millisecond {
			f.Errorf("it was kept for only %v", kept)
		}
		r.shutdown()

		r = f.open(runs.handle)
		r.put(job("once", trigger.At(when)), job("newer", trigger.At(when.Add(time.Second))))
		runs.expect("newer", 1)
		r.flush()
		runs.expectNone()
	})
}
