package durable

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// A releasedTrigger is what a release's Marshal wrote for the Spec that Cron
// was given, or the Text that Parse was given.
type releasedTrigger struct {
	Spec, Text, TZ string
	Start, End     time.Time
	Stored         json.RawMessage
}

func readReleasedTriggers(t *testing.T) (all []releasedTrigger) {
	for _, release := range []string{"850b954", "4a667ce"} {
		data, err := os.ReadFile("../../trigger/testdata/releases/" + release + ".jsonl")
		must(t, err)
		before := len(all)
		for line := range bytes.Lines(data) {
			var r releasedTrigger
			must(t, json.Unmarshal(line, &r))
			if r.Spec != "" || r.Text != "" {
				all = append(all, r)
			}
		}
		if len(all) == before {
			t.Fatalf("no text of release %s", release)
		}
	}
	return all
}

// parse reads the text again, as a program does at each start.
func (r releasedTrigger) parse() (trigger.Trigger, error) {
	zone, err := time.LoadLocation(r.TZ)
	if err != nil {
		return nil, err
	}
	opts := []trigger.Option{trigger.In(zone), trigger.Start(r.Start), trigger.End(r.End), trigger.Hash("backup")}
	if r.Spec != "" {
		return trigger.Cron(r.Spec, opts...)
	}
	t, err := trigger.Parse(r.Text, opts...)
	if err != nil && strings.Contains(err.Error(), "more than one reading") {
		return trigger.Parse("crontab("+r.Text+")", opts...) // the upgrade step
	}
	return t, err
}

// Each job has an overdue run, which it would lose if Put took its trigger for a new one.
func TestPutOfTheTextThatAReleaseStoredKeepsTheJobsPlace(t *testing.T) {
	released := readReleasedTriggers(t)
	onBoth(t, func(f *fixture) {
		r := f.open(nil)
		var placeholders, jobs []durable.Job
		for i, old := range released {
			again, err := old.parse()
			must(f.T, err)
			name := fmt.Sprint(i, " ", old.Spec, old.Text)
			placeholders, jobs = append(placeholders, job(name, every(time.Hour))), append(jobs, job(name, again))
		}
		r.put(placeholders...)
		overdue := year(2005)
		for i, old := range released {
			f.exec("UPDATE tickloop_jobs SET schedule = $1 WHERE name = $2", string(old.Stored), jobs[i].Name)
			f.setNext(jobs[i].Name, overdue)
		}

		r.put(jobs...)

		for i, old := range released {
			if got := r.get(jobs[i].Name); !got.Next.Equal(overdue) || got.Missed != 0 {
				f.Errorf("%s is next at %v, with %d missed", got.Name, got.Next, got.Missed)
			}
			var stored string
			must(f.T, f.admin.QueryRow("SELECT schedule FROM tickloop_jobs WHERE name = $1", jobs[i].Name).Scan(&stored))
			if stored != string(old.Stored) {
				f.Errorf("%s was rewritten as %s", jobs[i].Name, stored)
			}
		}
	})
}
