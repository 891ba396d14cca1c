package durable

import (
	"fmt"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// Finding what all these jobs have missed takes far longer than one transaction may.
func TestAClaimAfterALongOutageCommitsPartOfItsBatch(t *testing.T) {
	onBoth(t, func(f *fixture) {
		jobs := make([]durable.Job, 1000)
		for i := range jobs {
			jobs[i] = job(fmt.Sprint(i), trigger.Must(trigger.Cron("CRON_TZ=Europe/Paris * * * * *")))
			jobs[i].CatchUp = 1000
		}
		f.open(nil).put(jobs...)
		const behind = `{"next":"2000-01-01T00:00:00Z"}`
		f.exec(`UPDATE tickloop_jobs SET progress = $1, next_at = 0, wake_at = 0`, behind)

		runs := f.blocker()
		f.open(runs.handle, durable.WithLease(2*time.Second), durable.WithConcurrency(len(jobs)))
		runs.next()
		var untouched int
		must(f.T, f.admin.QueryRow(`SELECT count(*) FROM tickloop_jobs WHERE progress = $1`, behind).Scan(&untouched))
		if untouched == 0 {
			f.Error("no run started until every job had been dealt with")
		}
	})
}

// The refusal stands for a timeout on large payloads, which also depends on the number of rows.
func TestAClaimThatFailsIsTriedWithFewerRows(t *testing.T) {
	f := onSQLite(t)
	jobs := make([]durable.Job, 20)
	for i := range jobs {
		jobs[i] = job(fmt.Sprint(i), now())
	}
	f.open(nil).put(jobs...)
	f.exec(`CREATE TRIGGER few AFTER UPDATE ON tickloop_jobs
		WHEN (SELECT count(*) FROM tickloop_jobs WHERE progress LIKE '%token%') > 10
		BEGIN SELECT RAISE(ABORT, 'too many rows'); END`)
	runs := f.recorder()
	f.open(runs.handle)
	for range jobs {
		runs.next()
	}
}
