//go:build unix

package durable

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// entry is a line of the file that all replicas append to: a handler has begun, or is returning.
type entry struct {
	Job       string
	Scheduled time.Time
	Attempt   int
	Payload   string
	Pid       int
	At        time.Time // by the database's clock
	Returning bool
}

func readEntries(t *testing.T, file string) []entry { return readLastEntries(t, file, math.MaxInt) }

// latestEntries is for polling, where decoding the whole file would take the processor from the replicas.
func (c *cluster) latestEntries() []entry { return readLastEntries(c.T, c.config.Ledger, 100) }

func readLastEntries(t *testing.T, file string, n int) (entries []entry) {
	text, err := os.ReadFile(file)
	must(t, err)
	lines := slices.Collect(bytes.Lines(text))
	for _, line := range lines[max(0, len(lines)-n):] {
		var e entry
		if json.Unmarshal(line, &e) == nil { // the last line may be half written
			entries = append(entries, e)
		}
	}
	return entries
}

// keepHistory has the database copy every committed state of every job to a table.
func (f *fixture) keepHistory() {
	f.exec(`CREATE TABLE history (name text, progress text, outcomes text, written_at bigint, wake_at bigint)`)
	const insert = `INSERT INTO history VALUES (new.name, new.progress, new.history, new.written_at, new.wake_at);`
	if f.Driver == sqlite {
		f.exec(`CREATE TRIGGER keep AFTER UPDATE ON tickloop_jobs BEGIN ` + insert + ` END`)
		return
	}
	f.exec(`CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN ` + insert + ` RETURN NULL; END'`)
	f.exec(`CREATE TRIGGER keep AFTER UPDATE ON tickloop_jobs FOR EACH ROW EXECUTE FUNCTION keep()`)
}

// logStates shows how a job came to its violation.
func (f *fixture) logStates(job string) {
	rows, err := f.admin.Query(`SELECT coalesce(written_at, 0), progress, substr(outcomes, 1, 130)
		FROM history WHERE name = $1 ORDER BY written_at`, job)
	must(f.T, err)
	defer rows.Close()
	for rows.Next() {
		var writtenAt int64
		var progress, outcomes string
		must(f.T, rows.Scan(&writtenAt, &progress, &outcomes))
		f.Log(time.UnixMicro(writtenAt).UTC().Format("15:04:05.000000"), progress, outcomes)
	}
	must(f.T, rows.Err())
}

// attempt is what the file and the history say of one attempt at an occurrence.
type attempt struct {
	attemptKey
	starts          int
	payload         string
	began, returned time.Time // zero if that did not happen
	leased          time.Time // the first lease's start
	leaseEnd        time.Time // the last lease's end
	result          durable.Result
	ended           time.Time // as recorded with the result
	recorded        time.Time // when that was, unless it finished a one-off

	failures, lostInARow int // of the occurrence's attempts up to this one
}

// ledger holds every attempt, to be checked against the guarantee.
type ledger map[attemptKey]*attempt

func (l ledger) of(job string, scheduled time.Time, n int) *attempt {
	key := attemptKey{job, scheduled.UTC(), n}
	if l[key] == nil {
		l[key] = &attempt{attemptKey: key}
	}
	return l[key]
}

func (l ledger) addEntries(entries []entry) {
	for _, e := range entries {
		if a := l.of(e.Job, e.Scheduled, e.Attempt); e.Returning {
			a.returned = e.At
		} else {
			a.began, a.payload = e.At, e.Payload
			a.starts++
		}
	}
}

func (l ledger) addHistory(t *testing.T, db *sql.DB) {
	rows, err := db.Query(`SELECT name, progress, outcomes, written_at, wake_at FROM history`)
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		var job, storedProgress, storedOutcomes string
		var writtenAt, wakeAt sql.NullInt64
		must(t, rows.Scan(&job, &storedProgress, &storedOutcomes, &writtenAt, &wakeAt))
		var progress struct {
			Lease struct{ Token string }
			Work  struct{ Active []durable.Run }
		}
		must(t, json.Unmarshal([]byte(storedProgress), &progress))
		if progress.Lease.Token != "" {
			run := progress.Work.Active[0]
			l.of(job, run.Scheduled, run.Attempt).addLease(time.UnixMicro(wakeAt.Int64))
		}
		var outcomes []durable.Outcome
		must(t, json.Unmarshal([]byte(storedOutcomes), &outcomes))
		for _, outcome := range outcomes {
			a := l.of(job, outcome.Scheduled, outcome.Attempt)
			if a.result != "" && a.result != outcome.Result {
				t.Errorf("%v was recorded as %s and as %s", a.attemptKey, a.result, outcome.Result)
			}
			a.result, a.ended = outcome.Result, outcome.Ended
			if written := time.UnixMicro(writtenAt.Int64); a.recorded.IsZero() || written.Before(a.recorded) {
				a.recorded = written
			}
		}
	}
	must(t, rows.Err())
}

// addLease counts back from the lease's end. A lease starts with its transaction, which on a busy
// machine is long before the row is written.
func (a *attempt) addLease(until time.Time) {
	from := until.Add(-shortLease - time.Microsecond) // the column is rounded up
	if a.leased.IsZero() || from.Before(a.leased) {
		a.leased = from
	}
	if until.After(a.leaseEnd) {
		a.leaseEnd = until
	}
}

// liveUntil is when an attempt that began stopped running under its lease.
func (a *attempt) liveUntil() time.Time {
	until := a.leaseEnd
	if !a.returned.IsZero() && a.returned.Before(until) {
		until = a.returned
	}
	return until
}

// tally counts what happened, and lists what must not have.
type tally struct {
	occurrences, done, skipped, givenUp int
	runs, rerun, retried                int
	violations                          []string
}

func (t *tally) violate(format string, args ...any) {
	t.violations = append(t.violations, fmt.Sprintf(format, args...))
}

func (t tally) String() string {
	return fmt.Sprintf("%d occurrences: %d done, %d skipped, %d given up; "+
		"%d runs: %d after a lost attempt, %d retries; %d lost, early, overlapping or wrongly repeated",
		t.occurrences, t.done, t.skipped, t.givenUp, t.runs, t.rerun, t.retried, len(t.violations))
}

// checkAttempts holds each attempt of a job to the guarantee. It also returns the last attempt at each occurrence.
func (l ledger) checkAttempts(t *tally, job durable.Status) (attempts []*attempt, last map[time.Time]*attempt) {
	attempts = slices.DeleteFunc(slices.Collect(maps.Values(l)), func(a *attempt) bool { return a.job != job.Name })
	slices.SortFunc(attempts, func(a, b *attempt) int {
		return cmp.Or(a.scheduled.Compare(b.scheduled), cmp.Compare(a.attempt, b.attempt))
	})
	last = map[time.Time]*attempt{}
	for _, a := range attempts {
		a.countFrom(last[a.scheduled])
		t.checkAttempt(job, a, last[a.scheduled])
		last[a.scheduled] = a
	}
	t.checkOverlap(attempts)
	return attempts, last
}

func (a *attempt) countFrom(before *attempt) {
	if before != nil {
		a.failures, a.lostInARow = before.failures, before.lostInARow
	}
	switch a.result {
	case durable.Failed:
		a.failures++
		a.lostInARow = 0
	case durable.Lost:
		a.lostInARow++
	}
}

// checkVersions holds to the guarantee a one-off that was put many times, each time with its own
// time as its payload. A version may be replaced before it has run, except for the last.
func (l ledger) checkVersions(t *tally, job durable.Status) {
	attempts, last := l.checkAttempts(t, job)
	for _, a := range attempts {
		if a.starts > 0 && a.payload != versionPayload(a.scheduled) {
			t.violate("early: %v ran with the payload of %s", a.attemptKey, a.payload)
		}
	}
	if a := last[job.Trigger.Next(time.Time{}).UTC()]; a == nil || a.result == "" || mayRepeat(job, a) {
		t.violate("lost: the last version of %s, with the attempt %+v", job.Name, a)
	}
}

func versionPayload(due time.Time) string { return due.UTC().Format(time.RFC3339Nano) }

// check holds one finished job, whose first occurrence is given, to the guarantee.
func (l ledger) check(t *tally, job durable.Status, first time.Time) {
	attempts, last := l.checkAttempts(t, job)
	var skipped uint64
	for occurrence := range trigger.Times(job.Trigger, first.Add(-1), time.Time{}) {
		t.occurrences++
		a := last[occurrence.UTC()]
		delete(last, occurrence.UTC())
		duringRun := func(a *attempt) bool {
			// A Put takes a run for live for as long as its row has a lease, and skips what has come due.
			seenByPut := strings.HasPrefix(job.Name, "rescheduled") && !occurrence.After(a.leaseEnd) && !occurrence.After(a.recorded)
			busy := a.result != durable.Lost && !occurrence.After(a.ended.Add(job.Retry.Longest))
			return !occurrence.Before(a.leased) && (busy || seenByPut)
		}
		switch {
		case a == nil && slices.ContainsFunc(attempts, duringRun):
			skipped++
		case a == nil:
			t.violate("lost: %s at %v", job.Name, occurrence)
		case mayRepeat(job, a) || a.result == "":
			t.violate("lost: %v ended as %q and was not run again", a.attemptKey, a.result)
		case a.result == durable.Lost:
			t.givenUp++
		default:
			t.done++
		}
	}
	t.skipped += int(skipped)
	if skipped != job.Skipped || job.Missed > 0 || len(last) > 0 {
		t.violate("miscounted: %s says %d skipped and %d missed; %d did not run, and %d ran off the schedule",
			job.Name, job.Skipped, job.Missed, skipped, len(last))
	}
}

func mayRepeat(job durable.Status, a *attempt) bool {
	const mostLost = 5
	if a.result == durable.Lost {
		return !job.AtMostOnce && a.lostInARow < mostLost
	}
	return a.result == durable.Failed && a.failures < job.Retry.Attempts
}

// checkAttempt is given the attempt before at the same occurrence, or nil.
func (t *tally) checkAttempt(job durable.Status, a, before *attempt) {
	t.runs += a.starts
	switch {
	case a.starts > 1 || before == nil && a.attempt > 1 || before != nil && (a.attempt != before.attempt+1 || !mayRepeat(job, before)):
		t.violate("repeated: %v", a.attemptKey)
	case a.starts > 0 && a.began.Before(a.scheduled):
		t.violate("early: %v began at %v", a.attemptKey, a.began)
	case a.starts > 0 && a.leaseEnd.IsZero():
		t.violate("unleased: %v", a.attemptKey)
	case a.result != durable.Lost && a.result != "" && a.returned.IsZero():
		t.violate("lost: %v was recorded as %s but never returned", a.attemptKey, a.result)
	case before != nil && before.result == durable.Lost:
		t.rerun += a.starts
	case before != nil:
		t.retried += a.starts
	}
}

func (t *tally) checkOverlap(attempts []*attempt) {
	live := slices.DeleteFunc(slices.Clone(attempts), func(a *attempt) bool { return a.starts == 0 || !a.began.Before(a.liveUntil()) })
	slices.SortFunc(live, func(a, b *attempt) int { return a.began.Compare(b.began) })
	for i := 1; i < len(live); i++ {
		if live[i].began.Before(live[i-1].liveUntil()) {
			t.violate("overlap: %v began within %v", live[i].attemptKey, live[i-1].attemptKey)
		}
	}
}

func TestTheLedgerFindsEachKindOfViolation(t *testing.T) {
	second := func(n float64) time.Time { return time.Unix(1e9, int64(n*1e9)).UTC() }
	job := durable.Status{Job: job("j", every(time.Second, trigger.Start(second(1)), trigger.End(second(2))))}
	add := func(l ledger, scheduled float64, n int, began float64) *attempt {
		a := l.of("j", second(scheduled), n)
		a.starts, a.result = a.starts+1, durable.Succeeded
		a.leased, a.began, a.returned, a.ended, a.leaseEnd = second(began), second(began), second(began+.1), second(began+.1), second(began+5)
		return a
	}
	for want, spoil := range map[string]func(ledger){
		"":           func(l ledger) { add(l, 2, 1, 2) },
		"lost: j":    func(ledger) {},
		"not run":    func(l ledger) { add(l, 2, 1, 2).result = durable.Lost },
		"repeated":   func(l ledger) { add(l, 2, 1, 2); add(l, 2, 2, 3) },
		"early":      func(l ledger) { add(l, 2, 1, 1.5) },
		"overlap":    func(l ledger) { add(l, 2, 1, 2); l.of("j", second(1), 1).returned = second(3) },
		"miscounted": func(l ledger) { l.of("j", second(1), 1).ended = second(3) },
	} {
		l := ledger{}
		add(l, 1, 1, 1)
		spoil(l)
		var got tally
		l.check(&got, job, second(1))
		if found := strings.Join(got.violations, "; "); !strings.Contains(found, want) || (want == "") != (found == "") {
			t.Errorf("found %q, want %q", found, want)
		}
	}
}

func TestTheLedgerFindsAVersionThatIsLostOrRunsAtAnothersTime(t *testing.T) {
	job := durable.Status{Job: job("j", trigger.At(year(2002)))}
	for want, ran := range map[string]struct{ at, payloadOf int }{"": {2002, 2002}, "lost": {2001, 2001}, "early": {2001, 2002}} {
		l := ledger{}
		a := l.of("j", year(ran.at), 1)
		a.starts, a.result, a.payload = 1, durable.Succeeded, versionPayload(year(ran.payloadOf))
		a.began, a.returned, a.leaseEnd = year(2003), year(2004), year(2005)
		var got tally
		l.checkVersions(&got, job)
		if found := strings.Join(got.violations, "; "); !strings.Contains(found, want) || (want == "") != (found == "") {
			t.Errorf("found %q, want %q", found, want)
		}
	}
}
