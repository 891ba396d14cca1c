//go:build unix

package durable

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// versionedJobs is how many one-offs a cluster keeps putting with a new time and payload.
const versionedJobs = 2

// rescheduled returns a version of the recurring jobs that a cluster keeps replacing. Each version
// has another payload and trigger, but the same occurrences, so that the ledger knows what must run.
func (c *cluster) rescheduled(version int) (jobs []durable.Job) {
	for _, handler := range []string{"quick", "slow", "panics"} {
		jobs = append(jobs, durable.Job{
			Name: "rescheduled " + handler, Handler: handler, Payload: fmt.Append(nil, version), CatchUp: 1000,
			Retry:   durable.Retry{Attempts: 2, First: 20 * time.Millisecond, Longest: 20 * time.Millisecond},
			Trigger: every(400*time.Millisecond, trigger.Start(c.config.Start), trigger.End(c.config.End.Add(time.Duration(version)))),
		})
	}
	return jobs
}

func (c *cluster) startReplacing() {
	c.Cleanup(c.replacing.Wait)
	c.replacing.Go(func() {
		for version := 1; !c.isOver() && c.replace(c.rescheduled(version)...); version++ {
			time.Sleep(130 * time.Millisecond)
		}
	})
	for i := range versionedJobs {
		c.replacing.Go(func() { c.putVersions(fmt.Sprint("versioned", i), rand.New(rand.NewPCG(22, uint64(i)))) })
	}
}

// putVersions replaces a one-off while it waits, runs, waits for its retry, or has finished. Half
// of the versions are left until they have begun. One that never does is the last, and is found lost.
func (c *cluster) putVersions(name string, rng *rand.Rand) {
	upTo := func(d time.Duration) time.Duration { return time.Duration(rng.Int64N(int64(d))) }
	for {
		due := c.config.now().Add(upTo(200 * time.Millisecond))
		version := durable.Job{
			Name: name, Handler: "stops", Trigger: trigger.At(due), Payload: []byte(versionPayload(due)),
			Retry: durable.Retry{Attempts: 2, First: 100 * time.Millisecond, Longest: 100 * time.Millisecond},
		}
		c.replace(version)
		if rng.IntN(2) == 0 {
			isVersion := func(e entry) bool { return e.Job == name && e.Scheduled.Equal(due) }
			for !c.isOver() && !slices.ContainsFunc(c.latestEntries(), isVersion) {
				time.Sleep(30 * time.Millisecond)
			}
		}
		time.Sleep(upTo(250 * time.Millisecond))
		if c.isOver() || c.Context().Err() != nil {
			return
		}
	}
}

// replace repeats a Put while the database is away. It returns false if the jobs' time is over.
func (c *cluster) replace(jobs ...durable.Job) bool {
	for c.Context().Err() == nil {
		err := c.watcher.Put(c.Context(), jobs...)
		if err == nil {
			c.replacements.Add(int32(len(jobs)))
		}
		if err == nil || errors.Is(err, loop.ErrFinished) {
			return err == nil
		}
		time.Sleep(50 * time.Millisecond)
	}
	return false
}
