package robfig

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/tickloop/tickloop/trigger"
)

func dayFields() []string {
	return withLists("13", "*", "?", "*/1", "*/2", "?/2", "*/10", "*/31", "1", "31", "1-7", "1-31", "1-31/2", "1/1", "5/10")
}

func weekdayFields() []string {
	return withLists("5", "*", "?", "*/1", "*/2", "?/2", "*/7", "0", "FRI", "mon-fri", "0-6", "0-6/2", "0/1", "1/2")
}

// withLists returns each item alone, after the value and before it. A short run has few lists.
func withLists(value string, items ...string) []string {
	fields := append([]string{value}, items...)
	if testing.Short() {
		items = items[:1]
	}
	for _, item := range items {
		fields = append(fields, value+","+item, item+","+value)
	}
	return fields
}

// Runs are compared over four years, one of them a leap year.
var (
	from  = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	until = from.AddDate(4, 0, 0)
)

func runsOf(t trigger.Trigger) []time.Time { return slices.Collect(trigger.Times(t, from, until)) }

func sameRuns(a, b []time.Time) bool { return slices.EqualFunc(a, b, time.Time.Equal) }

// debianRuns applies the rule of Debian's crontab(5) to the values that robfig/cron read.
func debianRuns(values *cron.SpecSchedule, dayField, weekdayField string) (runs []time.Time) {
	bothMustMatch := strings.ContainsAny(dayField[:1]+weekdayField[:1], "*?")
	for t := from.Add(3 * time.Hour); t.Before(until); t = t.Add(24 * time.Hour) {
		day, weekday := values.Dom&(1<<t.Day()) != 0, values.Dow&(1<<t.Weekday()) != 0
		if day && weekday || !bothMustMatch && (day || weekday) {
			runs = append(runs, t)
		}
	}
	return runs
}

func parse(text string) (trigger.Trigger, error) { return trigger.Parse(text, trigger.In(time.UTC)) }

// checkForm checks the runs of text that names its tool, and returns them in words.
func checkForm(t *testing.T, form string, want []time.Time) string {
	t.Helper()
	got, err := parse(form)
	if err != nil {
		t.Fatal(err)
	}
	if runs := runsOf(got); !sameRuns(runs, want) {
		t.Errorf("%s has %d runs, which are not the tool's %d", form, len(runs), len(want))
	}
	return trigger.Describe(got)
}

func TestBareDayFieldsAgreeWithBothToolsOrAreRefused(t *testing.T) {
	agreed, refused := 0, 0
	for _, day := range dayFields() {
		for _, weekday := range weekdayFields() {
			text := "0 3 " + day + " * " + weekday
			peer, err := cron.ParseStandard("TZ=UTC " + text)
			if err != nil {
				t.Fatal(err)
			}
			kubernetes, debian := runsOf(peer), debianRuns(peer.(*cron.SpecSchedule), day, weekday)
			kubernetesWords := checkForm(t, "kubernetes("+text+")", kubernetes)
			debianWords := checkForm(t, "crontab("+text+")", debian)
			checkForm(t, "robfig(0 "+text+")", kubernetes)
			if sameRuns(kubernetes, debian) {
				agreed++
				checkForm(t, text, debian)
				continue
			}
			refused++
			_, err = parse(text)
			for _, part := range []string{kubernetesWords, "kubernetes(" + text + ")", debianWords, "crontab(" + text + ")"} {
				if err == nil || !strings.Contains(err.Error(), part) {
					t.Errorf("%s: got the error %v, want one with %q", text, err, part)
				}
			}
		}
	}
	t.Logf("%d agree and %d are refused", agreed, refused)
	if agreed == 0 || refused == 0 {
		t.Error("the sweep lacks one of the two outcomes")
	}
}

func TestBareDayFieldsWithSecondsAreNeverReadOtherwise(t *testing.T) {
	withSeconds := cron.NewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)
	for _, day := range dayFields() {
		for _, weekday := range weekdayFields() {
			text := "0 0 3 " + day + " * " + weekday
			got, err := parse(text)
			if err != nil {
				if !strings.Contains(err.Error(), "more than one reading") {
					t.Error(err)
				}
				continue
			}
			peer, err := withSeconds.Parse("TZ=UTC " + text)
			if err != nil || !sameRuns(runsOf(got), runsOf(peer)) {
				t.Errorf("%s is read as %q, which is not what robfig/cron does (%v)", text, trigger.Describe(got), err)
			}
		}
	}
}

func TestKubernetesRefusesTheExtensionsThatRobfigLacks(t *testing.T) {
	for _, text := range []string{"0 3 * * 7", "0 3 * * 5-7", "0 3 * * fri-mon", "0 3 L * *", "0 3 15W * *", "0 3 * * 5L", "0 3 * * 5#2", "0 22-2 * * *"} {
		_, errPeer := cron.ParseStandard(text)
		_, err := parse("kubernetes(" + text + ")")
		if errPeer == nil || err == nil || !strings.Contains(err.Error(), "crontab("+text+")") {
			t.Errorf("%s: robfig/cron gives the error %v, and Parse %v", text, errPeer, err)
		}
	}
}
