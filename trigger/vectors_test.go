package trigger_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

type vector struct {
	Spec, Text, Every, Op, TZ, Why string
	Fields                         *trigger.Fields
	Of                             []vector
	Start, End, After              time.Time
	Next                           []time.Time
	Window                         *trigger.Window
	Stored                         json.RawMessage
}

func readVectors(t testing.TB, name string) (vs []vector) {
	data, err := os.ReadFile("testdata/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var v vector
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		vs = append(vs, v)
	}
	return vs
}

func (v vector) build(loc *time.Location) (trigger.Trigger, error) {
	opts := []trigger.Option{trigger.In(loc), trigger.Start(v.Start), trigger.End(v.End), trigger.Hash("backup")}
	var members []trigger.Trigger
	for _, m := range v.Of {
		members = append(members, must(m.build(loc)))
	}
	switch {
	case v.Op == "and":
		return trigger.And(members...)
	case v.Op == "or":
		return trigger.Or(members...)
	case v.Op == "during":
		return trigger.During(members[0], *v.Window, opts...)
	case v.Op == "except":
		return trigger.Except(members[0], *v.Window, opts...)
	case v.Op == "jitter":
		return trigger.Jitter(members[0], 10*time.Minute)
	case v.Text != "":
		return trigger.Parse(v.Text, opts...)
	case v.Fields != nil:
		return trigger.Calendar(*v.Fields, opts...)
	case v.Every != "":
		d, err := time.ParseDuration(v.Every)
		if err != nil {
			return nil, err
		}
		return trigger.Every(d, opts...)
	}
	return trigger.Cron(v.Spec, opts...)
}

func TestVectors(t *testing.T) {
	for name, count := range map[string]int{
		"crontab": 606, "crontab_debian_only": 35, "fields": 300, "interval": 100, "combine": 100, "dialects": 285,
	} {
		vs := readVectors(t, name)
		if len(vs) != count {
			t.Errorf("%s has %d cases, want %d", name, len(vs), count)
		}
		for i, v := range vs {
			t.Run(fmt.Sprint(name, ":", i+1), func(t *testing.T) {
				tr, err := v.build(zone(v.TZ))
				if err != nil {
					t.Fatal(err)
				}
				n := len(v.Next)
				if v.Spec == "" {
					n = max(n, 5) // a shorter list is complete
				}
				checkTimes(t, tr, v.After, n, v.Next)
				for i := 1; i < len(v.Next); i++ {
					if got := trigger.Prev(tr, v.Next[i]); !got.Equal(v.Next[i-1]) {
						t.Errorf("Prev(%v, %v) = %v", tr, v.Next[i], got)
					}
				}
				if v.Spec != "" {
					checkParseAgrees(t, v, tr)
				}
			})
		}
	}
}

func checkParseAgrees(t *testing.T, v vector, want trigger.Trigger) {
	got, err := trigger.Parse(v.Spec, trigger.In(zone(v.TZ)))
	if f := strings.Fields(v.Spec); err != nil && len(f) >= 5 && f[len(f)-3] != "*" && f[len(f)-1] != "*" {
		form := "crontab(" + v.Spec + ")"
		refusal(t, "more than one reading", form)(got, err)
		got, err = trigger.Parse(form, trigger.In(zone(v.TZ)))
	}
	if err != nil || !trigger.Same(got, want) {
		t.Errorf("Parse(%q) = %v, %v", v.Spec, got, err)
	}
}

func TestInvalidVectors(t *testing.T) {
	vs := readVectors(t, "invalid")
	if len(vs) != 41 {
		t.Errorf("%d cases, want 41", len(vs))
	}
	for _, v := range vs {
		t.Run(v.Why, func(t *testing.T) {
			refusal(t, v.Spec, "want")(trigger.Cron(v.Spec))
			refusal(t, v.Spec, "want")(trigger.Parse(v.Spec))
		})
	}
}
