package configfiles

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	burntsushi "github.com/BurntSushi/toml"
	pelletier "github.com/pelletier/go-toml/v2"
	"github.com/robfig/cron/v3"
	"go.yaml.in/yaml/v3"

	"github.com/tickloop/tickloop/trigger"
)

type config struct {
	Specs    []trigger.Spec
	Optional trigger.Spec `yaml:",omitempty" toml:",omitempty"`
	Fields   trigger.Fields
	Window   trigger.Window
}

var formats = map[string]struct {
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
	sample    string
}{
	"json":       {json.Marshal, json.Unmarshal, ""},
	"yaml":       {yaml.Marshal, yaml.Unmarshal, "testdata/jobs.yaml"},
	"burntsushi": {burntsushi.Marshal, burntsushi.Unmarshal, "testdata/jobs.toml"},
	"pelletier":  {pelletier.Marshal, pelletier.Unmarshal, "testdata/jobs.toml"},
}

func TestRoundTrip(t *testing.T) {
	var spec trigger.Spec
	if err := spec.Set("*/5  9 * * Mon"); err != nil {
		t.Fatal(err)
	}
	fields := trigger.Fields{Year: "2130", Month: "1", Day: "last", Week: "5", DayOfWeek: "0", Hour: "09", Minute: "*/5", Second: "7"}
	for name, format := range formats {
		for _, want := range []config{
			{Window: trigger.Window{From: "09:00", To: "17:00", DayOfWeek: "mon-fri"}},
			{Window: trigger.Window{From: "09:00", Dates: []string{}}, Optional: spec},
			{Window: trigger.Window{Dates: []string{"2130-12-25"}}, Fields: fields},
		} {
			want.Specs = []trigger.Spec{spec}
			var got config
			data, err := format.marshal(want)
			if err == nil {
				err = format.unmarshal(data, &got)
			}
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: %v\n%s\n got %#v\nwant %#v", name, err, data, got, want)
			}
		}
	}
}

func TestSampleHoweverItWasSaved(t *testing.T) {
	want := []string{
		"at 02:30 every day, local time",
		"at 00:00 on Sunday, local time",
		"at 12:00 on Monday, Europe/Berlin",
		"at 09:30 on Monday to Friday, UTC",
		"once at 2130-01-02 15:04:05, UTC",
		"at 09:00 on Sunday, local time; except from 09:00 to 17:00 on 2130-12-25 and 2130-12-26, local time",
	}
	for name, format := range formats {
		if format.sample == "" {
			continue
		}
		data, err := os.ReadFile(format.sample)
		if err != nil {
			t.Fatal(err)
		}
		sample := string(data)
		saved := []string{
			sample,
			strings.ReplaceAll(sample, "\n", "\r\n"),
			strings.NewReplacer("\n", "  \n", " * ", "  *  ", `= "`, `= " `, "Mon..Fri", "MON..FRI", "sun", "Sun").Replace(sample),
		}
		if name != "pelletier" { // which refuses a byte-order mark itself
			saved = append(saved, "\ufeff"+sample)
		}
		for _, text := range saved {
			var c config
			if err := format.unmarshal([]byte(text), &c); err != nil {
				t.Fatalf("%s: %v in %q", name, err, text)
			}
			var got []string
			for _, spec := range c.Specs {
				got = append(got, trigger.Describe(spec))
			}
			got = append(got, trigger.Describe(trigger.Must(trigger.Except(trigger.Must(trigger.Calendar(c.Fields)), c.Window))))
			if !slices.Equal(got, want) {
				t.Errorf("%s read %q as\n%s", name, text, strings.Join(got, "\n"))
			}
		}
	}
}

func TestRobfigSchedulesAsMembers(t *testing.T) {
	if _, err := trigger.Or(cron.Every(45 * time.Minute)); err == nil || !strings.Contains(err.Error(), "when it is asked") {
		t.Errorf("@every 45m: got %v", err)
	}
	daily, err := cron.ParseStandard("CRON_TZ=UTC 30 9 * * *")
	if err != nil {
		t.Fatal(err)
	}
	noon := time.Date(2130, 1, 1, 12, 0, 0, 0, time.UTC)
	if got := trigger.Prev(trigger.Must(trigger.Or(daily)), noon); !got.Equal(noon.Add(-150 * time.Minute)) {
		t.Errorf("Prev = %v", got)
	}
}
