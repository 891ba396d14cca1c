package trigger_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// rebuild makes the trigger of a record in testdata/releases from its text, as a program does at each start.
func (v vector) rebuild(loc *time.Location) (trigger.Trigger, error) {
	tr, err := v.build(loc)
	if err != nil && strings.Contains(err.Error(), "more than one reading") {
		v.Text = "crontab(" + v.Text + ")" // the upgrade step
		return v.build(loc)
	}
	return tr, err
}

func TestWhatTheReleasesStoredKeepsItsTimesAndIsTheSameAsItsText(t *testing.T) {
	paths, err := filepath.Glob("testdata/releases/*.jsonl")
	if err != nil || len(paths) < 2 {
		t.Fatalf("found %v, %v", paths, err)
	}
	for _, path := range paths {
		for i, v := range readVectors(t, "releases/"+strings.TrimSuffix(filepath.Base(path), ".jsonl")) {
			stored, err := trigger.Unmarshal(v.Stored)
			if err != nil {
				t.Fatalf("%s:%d: %v", path, i+1, err)
			}
			checkTimes(t, stored, v.After, 4, v.Next)
			again, err := v.rebuild(zone(v.TZ))
			if err != nil || !trigger.Same(stored, again) || !trigger.Same(roundTrip(t, stored), again) {
				t.Errorf("%s:%d: %q was stored as %v, and is now %v, %v", path, i+1, v.Text+v.Spec, stored, again, err)
			}
		}
	}
}

func TestOnlyDialectsNeedVersion3(t *testing.T) {
	for text, version := range map[string]string{
		"0 9 * * *": "1", "crontab(0 3 */2 * 5)": "1", "H 9 * * *": "1", "rate(1 day)": "1", "@every 2d": "2",
		"kubernetes(0 9 * * *)": "3", "quartz(0 0 9 L-2 * ? 2130)": "3", "OnCalendar=daily": "3",
	} {
		data, err := trigger.Marshal(parse(text, trigger.Hash("job")))
		if err != nil || !strings.HasPrefix(string(data), `{"version":`+version) {
			t.Errorf("%s: stored as %s, %v; want version %s", text, data, err, version)
		}
	}
}

// The numbers in patterns must not count towards the limit on members.
func TestManyPatternsAreStoredAndRead(t *testing.T) {
	members := make([]trigger.Trigger, 1000)
	for i := range members {
		members[i] = parse("quartz(0 1-59 9 * * ?)")
	}
	wide := must(trigger.Or(members...))
	if !trigger.Same(wide, roundTrip(t, wide)) {
		t.Error("it came back changed")
	}
}
