//go:build unix

package durable

import (
	"bufio"
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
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
	Pid       int
	At        time.Time // by the machine's clock, which is the database's too
	Returning bool
}

func readEntries(t *testing.T, file string) (entries []entry) {
	f, err := os.Open(file)
	must(t, err)
	defer f.Close()
	for lines := bufio.NewScanner(f); lines.Scan(); {
		var e entry
		if json.Unmarshal(lines.Bytes(), &e) == nil { // the last line may be half written
			entries = append(entries, e)
		}
	}
	return entries
}

// keepHistory has the database copy every committed state of every job to a table.
func (f *fixture) keepHistory() {
	f.exec(`CREATE TABLE history (name text, state text)`)
	const insert = `INSERT INTO history VALUES (new.name, new.state);`
	if f.Driver == sqlite {
		f.exec(`CREATE TRIGGER keep AFTER UPDATE ON tickloop_jobs BEGIN ` + insert + ` END`)
		return
	}
	f.exec(`CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN ` + insert + ` RETURN NULL; END'`)
	f.exec(`CREATE TRIGGER keep AFTER UPDATE ON tickloop_jobs FOR EACH ROW EXECUTE FUNCTION keep()`)
}

// attempt is what the file and the history say of one attempt at an occurrence.
type attempt struct {
	attemptKey
	starts          int
	began, returned time.Time // zero if that did not happen
	leased          time.Time // the first lease's start
	leaseEnd        time.Time // the last lease's end
	result          durable.Result
	ended           time.Time // as recorded with the result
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
			a.began = e.At
			a.starts++
		}
	}
}

func (l ledger) addHistory(t *testing.T, db *sql.DB, lease time.Duration) {
	rows, err := db.Query(`SELECT name, state FROM history`)
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		var job, stored string
		var state struct {
			Run struct {
				Scheduled, At time.Time
				Attempt       int
				Token         string
			}
			Last durable.Outcome
		}
		must(t, rows.Scan(&job, &stored))
		must(t, json.Unmarshal([]byte(stored), &state))
		if run := state.Run; run.Token != "" {
			a := l.of(job, run.Scheduled, run.Attempt)
			if start := run.At.Add(-lease); a.leased.IsZero() || start.Before(a.leased) {
				a.leased = start
			}
			if run.At.After(a.leaseEnd) {
				a.leaseEnd = run.At
			}
		}
		if last := state.Last; last.Result != "" {
			a := l.of(job, last.Scheduled, last.Attempt)
			if a.result != "" && a.result != last.Result {
				t.Errorf("%v was recorded as %s and as %s", a.attemptKey, a.result, last.Result)
			}
			a.result, a.ended = last.Result, last.Ended
		}
	}
	must(t, rows.Err())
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
	return fmt.Sprintf("%d occurrences: %d done, %d skipped, %d given up as at most once; "+
		"%d runs: %d after a lost attempt, %d retries; %d lost, early, overlapping or wrongly repeated",
		t.occurrences, t.done, t.skipped, t.givenUp, t.runs, t.rerun, t.retried, len(t.violations))
}

// check holds one finished job, whose first occurrence is given, to the guarantee.
func (l ledger) check(t *tally, job durable.Status, first time.Time) {
	attempts := slices.DeleteFunc(slices.Collect(maps.Values(l)), func(a *attempt) bool { return a.job != job.Name })
	slices.SortFunc(attempts, func(a, b *attempt) int {
		return cmp.Or(a.scheduled.Compare(b.scheduled), cmp.Compare(a.attempt, b.attempt))
	})
	last := map[time.Time]*attempt{}
	for _, a := range attempts {
		t.checkAttempt(job, a, last[a.scheduled])
		last[a.scheduled] = a
	}
	t.checkOverlap(attempts)

	var skipped uint64
	for occurrence := range trigger.Times(job.Trigger, first.Add(-1), time.Time{}) {
		t.occurrences++
		a := last[occurrence.UTC()]
		delete(last, occurrence.UTC())
		duringRun := func(a *attempt) bool {
			retryWait := job.Retry.Longest
			return a.result != durable.Lost && !occurrence.Before(a.leased) && !occurrence.After(a.ended.Add(retryWait))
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
	return a.result == durable.Lost && !job.AtMostOnce || a.result == durable.Failed && a.attempt < job.Retry.Attempts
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
