package trigger_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func TestSpecWritesBackItsText(t *testing.T) {
	const saved = `{"A":" TZ=UTC  Quartz(0 0 9 ? * 2)\r\n","B":""}`
	var config struct{ A, B trigger.Spec }
	if err := json.Unmarshal([]byte(saved), &config); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(config); err != nil || string(got) != saved {
		t.Errorf("got %s, %v", got, err)
	}
	want := cron("0 9 * * mon")
	for _, tr := range []trigger.Trigger{config.A, &config.A, config.A.Unwrap(), must(trigger.Or(config.A))} {
		checkTimes(t, tr, future, 3, take(want, future, 3))
	}
	if !trigger.Same(config.A, want) || !config.B.IsZero() || !config.B.Next(future).IsZero() {
		t.Errorf("got %+v", config)
	}
	refusal(t, "empty Spec")(trigger.Or(config.B))
	refusal(t, "nil trigger")(trigger.Or((*trigger.Spec)(nil)))
}

func TestSpecIsAFlag(t *testing.T) {
	var spec, respelt trigger.Spec
	var usage strings.Builder
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(&usage)
	flags.Var(&spec, "when", "the schedule")
	flags.Var(&respelt, "again", "the schedule")
	if err := flags.Parse([]string{"-when", "H H * * *", "-again", "\ufeffh  h * * *\r\n"}); err != nil || !trigger.Same(spec, respelt) {
		t.Errorf("got %v and %v, %v", spec.Unwrap(), respelt.Unwrap(), err)
	}
	refusal(t, "cron(0 12")(nil, flags.Parse([]string{"-when", "0 12 * * ? *"}))
	if spec.String() != "H H * * *" || strings.Contains(usage.String(), "panic") {
		t.Errorf("after an error: %q\n%s", spec, &usage)
	}
}

func TestSpecPicksHFromItsScheduleAlone(t *testing.T) {
	var want, got trigger.Spec
	if err := want.Set("TZ=UTC H H * * *"); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"TZ=UTC\n# nightly\nH H * * *", "TZ=UTC jenkins( H H * * * )", "jenkins(TZ=UTC\n# a remark\nH H * * *\n)"} {
		if err := got.Set(text); err != nil || !trigger.Same(got, want) {
			t.Errorf("%q is %v, %v; want %v", text, got.Unwrap(), err, want.Unwrap())
		}
	}
}

func TestJSONOfATriggerIsItsStoredForm(t *testing.T) {
	for _, tr := range []trigger.Trigger{
		trigger.At(future), cron("@every 1h"), cron("@daily"), parse("@every 1d"),
		must(trigger.Or(cron("@daily"))), must(trigger.Jitter(trigger.At(future), time.Hour)),
	} {
		want, _ := trigger.Marshal(tr)
		if got, err := json.Marshal(tr); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%v: got %s, %v", tr, got, err)
		}
	}
	_, err := json.Marshal(must(trigger.Or(nextFunc(cron("@daily").Next))))
	refusal(t, "cannot store")(nil, err)
}
