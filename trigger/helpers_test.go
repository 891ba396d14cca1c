package trigger_test

import (
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/tickloop/tickloop/trigger"
)

type searcher interface {
	Search(after time.Time) (time.Time, error)
}

// nextFunc is a user's own trigger.
type nextFunc func(time.Time) time.Time

func (f nextFunc) Next(after time.Time) time.Time { return f(after) }

var (
	must = trigger.Must
	utc  = trigger.In(time.UTC)

	// future is a Monday that no run of the tests has reached.
	future = at("2120-01-01T00:00:00Z")
)

func at(text string) time.Time {
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(err)
	}
	return t
}

func times(list string) (ts []time.Time) {
	for text := range strings.FieldsSeq(list) {
		ts = append(ts, at(text))
	}
	return ts
}

func zone(name string) *time.Location {
	loc, err := time.LoadLocation(name)
	if err != nil {
		panic(err)
	}
	return loc
}

func cron(spec string, opts ...trigger.Option) trigger.Trigger {
	return must(trigger.Cron(spec, append([]trigger.Option{utc}, opts...)...))
}

func parse(text string, opts ...trigger.Option) trigger.Trigger {
	return must(trigger.Parse(text, append([]trigger.Option{utc}, opts...)...))
}

func every(d time.Duration, start time.Time, opts ...trigger.Option) trigger.Trigger {
	return must(trigger.Every(d, append([]trigger.Option{utc, trigger.Start(start)}, opts...)...))
}

// take returns up to n times of tr.
func take(tr trigger.Trigger, after time.Time, n int) (ts []time.Time) {
	for len(ts) < n {
		after = tr.Next(after)
		if after.IsZero() {
			break
		}
		ts = append(ts, after)
	}
	return ts
}

func roundTrip(t testing.TB, tr trigger.Trigger) trigger.Trigger {
	t.Helper()
	data, err := trigger.Marshal(tr)
	if err != nil {
		t.Fatalf("Marshal(%v): %v", tr, err)
	}
	back, err := trigger.Unmarshal(data)
	if err != nil {
		t.Fatalf("Unmarshal(%s): %v", data, err)
	}
	return back
}

// checkTimes asks tr, and its stored copy, for n times.
func checkTimes(t testing.TB, tr trigger.Trigger, after time.Time, n int, want []time.Time) {
	t.Helper()
	for i, tr := range []trigger.Trigger{tr, roundTrip(t, tr)} {
		if got := take(tr, after, n); !slices.EqualFunc(got, want, time.Time.Equal) {
			t.Fatalf("%v (%d round trips) after %v:\n got %v\nwant %v", tr, i, after, got, want)
		}
	}
}

// refusal returns a check that a constructor failed and named each cause.
func refusal(t testing.TB, causes ...string) func(trigger.Trigger, error) {
	return func(tr trigger.Trigger, err error) {
		t.Helper()
		if err == nil || tr != nil {
			t.Errorf("got %v, %v; want only an error naming %q", tr, err, causes)
			return
		}
		for _, cause := range causes {
			if !strings.Contains(err.Error(), cause) {
				t.Errorf("error %q does not name %q", err, cause)
			}
		}
	}
}

// skipIfShort leaves out long arithmetic on one goroutine, which the race detector slows tenfold.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
}
