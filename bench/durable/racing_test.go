package durable

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
)

// attempts notices calls that overlap or repeat. Its handlers use the pool, and fail each first attempt.
type attempts struct {
	f *fixture

	mu        sync.Mutex
	running   map[string]bool
	seen      map[string]bool // by job, payload, occurrence and attempt
	succeeded map[string]int  // by job and payload
}

func (a *attempts) handlerOf(r *replica) durable.Handler {
	return func(ctx context.Context, run durable.Run) error {
		work := run.Job + " " + string(run.Payload)
		key := fmt.Sprint(work, " ", run.Scheduled.UnixNano(), " ", run.Attempt)
		a.mu.Lock()
		if a.running[run.Job] || a.seen[key] {
			a.f.Errorf("%s: overlaps %v, repeats %v", key, a.running[run.Job], a.seen[key])
		}
		a.running[run.Job], a.seen[key] = true, true
		a.mu.Unlock()

		_, err := r.Get(ctx, run.Job)
		if err == nil && run.Attempt == 1 {
			err = errors.New("first attempt")
		}

		a.mu.Lock()
		defer a.mu.Unlock()
		a.running[run.Job] = false
		if err == nil {
			a.succeeded[work]++
		}
		return err
	}
}

// callAtRandom makes one of the calls that change a job. It returns only errors that no race explains.
func (r *replica) callAtRandom(rng *rand.Rand, j durable.Job) (err error) {
	ctx := r.f.Context()
	switch rng.IntN(10) {
	case 0:
		err = r.Pause(ctx, j.Name)
	case 1, 2:
		err = r.Resume(ctx, j.Name)
	case 3:
		err = r.CancelRun(ctx, j.Name)
	case 4:
		err = r.RunNow(ctx, j.Name)
	case 5:
		_, err = r.Delete(ctx, j.Name)
	case 6:
		j.Trigger = every(5 * time.Millisecond)
		err = r.Put(ctx, j)
	case 7:
		err = r.Put(ctx, j)
	default:
		tx, err := r.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		err = r.PutTx(ctx, tx, j)
		time.Sleep(time.Duration(rng.IntN(3)) * time.Millisecond)
		return errors.Join(err, tx.Commit())
	}
	for _, explained := range []error{durable.ErrNotFound, durable.ErrNotRunning, loop.ErrBusy} {
		if errors.Is(err, explained) {
			return nil
		}
	}
	return err
}

func TestCallsThatRaceRunsInPoolsOfOneAndTwoLoseAndRepeatNothing(t *testing.T) {
	onBoth(t, func(f *fixture) {
		if f.Driver == sqlite {
			f.Source = "file:" + f.Source + "?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_txlock=immediate"
		}
		a := &attempts{f: f, running: map[string]bool{}, seen: map[string]bool{}, succeeded: map[string]int{}}
		replicas := []*replica{f.newReplica(), f.newReplica()}
		for i, r := range replicas {
			r.db.SetMaxOpenConns(i + 1)
			r.start(a.handlerOf(r), durable.WithPollInterval(5*time.Millisecond))
		}
		names := []string{"a", "b", "c"}
		version := func(name, payload string) durable.Job {
			j := job(name, now())
			j.Payload, j.Retry = []byte(payload), durable.Retry{Attempts: 3, First: time.Millisecond, Longest: time.Millisecond}
			return j
		}
		var callers sync.WaitGroup
		for caller := range 4 {
			callers.Go(func() {
				rng := rand.New(rand.NewPCG(uint64(caller), 0))
				for i := range sized(60, 1000) {
					j := version(names[rng.IntN(len(names))], fmt.Sprint(caller, "/", i))
					if err := replicas[caller%2].callAtRandom(rng, j); err != nil {
						f.Error(err)
					}
					time.Sleep(time.Duration(rng.IntN(10)) * time.Millisecond)
				}
			})
		}
		callers.Wait()

		for _, name := range names {
			replicas[0].put(version(name, "last"))
			must(f.T, replicas[1].Resume(f.Context(), name))
			replicas[0].await(name, finished)
		}
		for _, r := range replicas {
			r.shutdown()
			if inUse := r.db.Stats().InUse; inUse != 0 {
				f.Errorf("%d connections are in use after Shutdown", inUse)
			}
		}
		for _, name := range names {
			if n := a.succeeded[name+" last"]; n != 1 {
				f.Errorf("the last work of %s succeeded %d times", name, n)
			}
		}
	})
}
