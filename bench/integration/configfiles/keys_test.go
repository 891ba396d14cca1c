package configfiles

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/go-viper/mapstructure/v2"
	pelletier "github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/tickloop/tickloop/trigger"
)

// decodeKey reads a file whose table, "fields" or "window", has one key with the value "fri".
func decodeKey(format, table, key string) (config, error) {
	layout := "[%s]\n%q = \"fri\"\n"
	switch format {
	case "json":
		layout = `{%q: {%q: "fri"}}`
	case "yaml":
		layout = "%s:\n  %s: fri\n"
	}
	var c config
	err := formats[format].unmarshal(fmt.Appendf(nil, layout, table, key), &c)
	return c, err
}

func TestRespeltKeyIsReadOrRefused(t *testing.T) {
	for format := range formats {
		for _, table := range []string{"fields", "window"} {
			for _, key := range []string{"day_of_week", "DAY_OF_WEEK", "dayofweek", "dayOfWeek", "DayOfWeek", "day-of-week", "Day-Of-Week"} {
				c, err := decodeKey(format, table, key)
				read := err == nil && c.Fields.DayOfWeek+c.Window.DayOfWeek == "fri"
				refused := err != nil && strings.Contains(err.Error(), `want "day_of_week"`)
				mayRefuse := format == "pelletier" && !strings.EqualFold(key, "day_of_week")
				if !read && (!refused || !mayRefuse) {
					t.Errorf("%s, %s.%s: got %+v, %v", format, table, key, c, err)
				}
			}
		}
	}
}

func TestUnknownKeyIsNamed(t *testing.T) {
	for format := range formats {
		if format == "pelletier" {
			continue // it shows a type none of its keys, so it has the next test
		}
		for _, table := range []string{"fields", "window"} {
			for _, key := range []string{"weekday", "dow", "hours", "timezone"} {
				_, err := decodeKey(format, table, key)
				if err == nil || !strings.Contains(err.Error(), `"`+key+`"`) || !strings.Contains(err.Error(), "day_of_week") {
					t.Errorf("%s, %s.%s: got the error %v", format, table, key, err)
				}
			}
		}
	}
}

func TestPelletierRefusesAnUnknownKeyWhenStrict(t *testing.T) {
	for key, known := range map[string]bool{"day_of_week": true, "weekday": false} {
		file := strings.NewReader("[fields]\n" + key + " = 'fri'\n")
		err := pelletier.NewDecoder(file).DisallowUnknownFields().Decode(new(config))
		if known != (err == nil) {
			t.Errorf("%s: got the error %v", key, err)
		}
	}
}

func TestMapstructureNeverSkipsARespeltKey(t *testing.T) {
	decode := func(table, key string, strict bool) (c config, err error) {
		decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{Result: &c, WeaklyTypedInput: true, ErrorUnused: strict})
		if err == nil {
			err = decoder.Decode(map[string]any{table: map[string]any{key: "fri"}})
		}
		return c, err
	}
	for _, table := range []string{"fields", "window"} {
		if c, err := decode(table, "day_of_week", true); err != nil || c.Fields.DayOfWeek+c.Window.DayOfWeek != "fri" {
			t.Errorf("%s: got %+v, %v", table, c, err)
		}
		for key, strict := range map[string]bool{"dayOfWeek": false, "day-of-week": false, "weekday": true} {
			if _, err := decode(table, key, strict); err == nil || !strings.Contains(err.Error(), strings.ToLower(key)) {
				t.Errorf("%s.%s: got the error %v", table, key, err)
			}
		}
	}
}

func TestYAMLValuesAreReadAsTheyWereTyped(t *testing.T) {
	const file = `
base: &base {hour: 010, minute: 30}
fields: {<<: *base, dayofweek: fri}
window: {from: 22:00, to: 06:00, dates: [2130-12-25]}
`
	want := config{
		Fields: trigger.Fields{DayOfWeek: "fri", Hour: "010", Minute: "30"},
		Window: trigger.Window{From: "22:00", To: "06:00", Dates: []string{"2130-12-25"}},
	}
	var got config
	if err := yaml.Unmarshal([]byte(file), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakesAreRefused(t *testing.T) {
	for _, c := range []struct{ format, file, cause string }{
		{"yaml", "fields: {day_of_week: fri, dayOfWeek: sat}", "both mean day_of_week"},
		{"yaml", "fields: {day_of_week: [mon, fri]}", `"mon,fri"`},
		{"yaml", "fields: 30 9 * * *", "want keys with values"},
		{"yaml", "window: {dates: 2130-12-25}", "want a list"},
		{"yaml", "optional: {hour: 9}", "use Fields"},
		{"json", `{"fields": {"hour": true}}`, `key "hour"`},
		{"burntsushi", "[window]\nfrom = 09:00:00", "in quotes"},
	} {
		err := formats[c.format].unmarshal([]byte(c.file), new(config))
		if err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got the error %v, want one with %q", c.file, err, c.cause)
		}
	}
}

func TestStructThatEmbedsAWindowLosesNothing(t *testing.T) {
	type shift struct {
		trigger.Window
		Team string
	}
	want := shift{trigger.Window{From: "22:00"}, "night"}
	for name, format := range formats {
		data, err := format.marshal(want)
		if err != nil || !strings.Contains(string(data), "night") || !strings.Contains(string(data), "22:00") {
			t.Errorf("%s wrote %s, %v", name, data, err)
		}
		var got shift
		err = format.unmarshal(data, &got)
		readBack := err == nil && reflect.DeepEqual(got, want)
		refused := err != nil && strings.Contains(err.Error(), "give that field a name")
		if !readBack && !refused {
			t.Errorf("%s read %s as %+v, %v", name, data, got, err)
		}
	}
}
