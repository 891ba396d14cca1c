package trigger_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

type golden struct {
	Stored json.RawMessage
	After  time.Time
	Next   []time.Time
}

func readGoldens(t testing.TB) map[string]golden {
	paths, err := filepath.Glob("testdata/v*/*.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no golden files: %v", err)
	}
	goldens := map[string]golden{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var g golden
		if err := json.Unmarshal(data, &g); err != nil {
			t.Fatal(err)
		}
		goldens[path] = g
	}
	return goldens
}

func TestFormatVersions(t *testing.T) {
	for name, g := range readGoldens(t) {
		t.Run(name, func(t *testing.T) {
			tr := must(trigger.Unmarshal(g.Stored))
			checkTimes(t, tr, g.After, 4, g.Next)
			var want bytes.Buffer
			if err := json.Compact(&want, g.Stored); err != nil {
				t.Fatal(err)
			}
			isWrittenAnew := filepath.Base(name) == "two_parts.json" // as one pattern
			if got, err := trigger.Marshal(tr); err != nil || bytes.Equal(got, want.Bytes()) == isWrittenAnew {
				t.Errorf("Marshal = %s, %v\nwant %s", got, err, &want)
			}
			for n := range want.Len() {
				refusal(t, "malformed")(trigger.Unmarshal(want.Bytes()[:n]))
			}
		})
	}
}

func TestStoredZones(t *testing.T) {
	for want, loc := range map[string]*time.Location{
		"Local":         time.Local,
		"UTC":           time.UTC,
		"Europe/Berlin": zone("Europe/Berlin"),
		"+01:00":        time.FixedZone("CET", 3600), // unlike the IANA zone of that name
		"-00:44:30":     time.FixedZone("", -2670),
	} {
		tr := cron("@monthly", trigger.In(loc), trigger.Start(future.In(loc)))
		if data, err := trigger.Marshal(tr); err != nil || !bytes.Contains(data, fmt.Appendf(nil, `"zone":%q`, want)) {
			t.Errorf("%s: got %s, %v", want, data, err)
		}
		checkTimes(t, tr, time.Time{}, 12, take(tr, time.Time{}, 12))
	}
}

// homeMadeZone is an hour ahead of UTC until 1970 and two hours after.
func homeMadeZone(t *testing.T, name string) *time.Location {
	data := "TZif" + strings.Repeat("\x00", 28) + "\x00\x00\x00\x01\x00\x00\x00\x02\x00\x00\x00\x02" +
		"\x00\x00\x00\x01\x01" + "\x00\x00\x0e\x10\x00\x00\x00\x00\x1c\x20\x00\x00X\x00"
	loc, err := time.LoadLocationFromTZData(name, []byte(data))
	if err != nil {
		t.Fatal(err)
	}
	return loc
}

func TestMarshalErrors(t *testing.T) {
	own := nextFunc(cron("@daily").Next)
	wordy := cron(strings.Repeat("0,", 2000) + "0 0 * * *")
	for cause, tr := range map[string]trigger.Trigger{
		"nil trigger":           nil,
		"nextFunc":              own,
		"trigger_test.nextFunc": must(trigger.Jitter(must(trigger.Or(cron("@hourly"), own)), time.Second)),
		"year from 0 to 9999":   trigger.At(future.AddDate(9000, 0, 0)),
		"Home/Made":             cron("@daily", trigger.In(homeMadeZone(t, "Home/Made"))),
		"other offsets":         cron("@daily", trigger.In(homeMadeZone(t, "Asia/Tokyo"))),
		"limit is 1048576":      must(trigger.Or(slices.Repeat([]trigger.Trigger{wordy}, 300)...)),
	} {
		_, err := trigger.Marshal(tr)
		refusal(t, cause)(nil, err)
	}
}

func TestUnmarshalReadsWhatAnEditorSaved(t *testing.T) {
	const saved = "\ufeff{\r\n\t\"version\": 1,\r\n\t\"trigger\": {\"cron\": {\"spec\": \"0 9 * * *\", \"zone\": \" Asia/Tokyo \"}}\r\n}\r\n"
	checkTimes(t, must(trigger.Unmarshal([]byte(saved))), future, 3, take(cron("@daily"), future, 3))
}

func TestUnmarshalErrors(t *testing.T) {
	const once = `{"at":"2120-01-01T00:00:00Z"}`
	v1 := func(tr string) string { return `{"version":1,"trigger":` + tr + `}` }
	v3 := func(keys string) string { return `{"version":3,"trigger":{"pattern":{` + keys + `,"zone":"UTC"}}}` }
	nest := func(n int) string { return v1(strings.Repeat(`{"or":[`, n) + once + strings.Repeat(`]}`, n)) }
	wide := func(n int, tr string) string { return v1(`{"or":[` + strings.Repeat(tr+",", n) + tr + `]}`) }
	for _, c := range []struct{ cause, data string }{
		{"version 4; this library reads up to version 3", `{"version":4,"trigger":["new"]}`},
		{"no valid format version", `null`},
		{"no valid format version", `{"trigger":` + once + `}`},
		{"malformed", v1(once) + "{}"},
		{"limit is 1048576", v1(once) + strings.Repeat(" ", 1<<20)},
		{"64 deep", nest(64)},
		{"malformed", nest(50_000)},
		{"10000", wide(10_000, once)},
		{"too long to check", wide(2000, `{"calendar":{"day":"2nd fri","day_of_week":"mon","zone":"UTC"}}`)},
		{"exactly one", `{"version":1}`},
		{"exactly one", v1(`{"and":[]}`)},
		{"exactly one", v1(`{"or":[null]}`)},
		{"exactly one", v1(`{"at":"2120-01-01T00:00:00Z","or":[` + once + `]}`)},
		{`"ends"`, v1(`{"cron":{"spec":"@daily","zone":"UTC","ends":"2120-01-01T00:00:00Z"}}`)},
		{"zero time", v1(`{"at":"0001-01-01T00:00:00Z"}`)},
		{"Mars/Olympus", v1(`{"cron":{"spec":"@daily","zone":"Mars/Olympus"}}`)},
		{"offset", v1(`{"cron":{"spec":"@daily","zone":"+25:00"}}`)},
		{"minute field", v1(`{"cron":{"spec":"60 * * * *","zone":"UTC"}}`)},
		{"no start", v1(`{"every":{"period":"1s","zone":"UTC"}}`)},
		{"no start", v1(`{"cron":{"spec":"@every 1s","zone":"UTC"}}`)},
		{"version 2", v1(`{"every_date":{"days":1,"zone":"UTC","start":"2120-01-01T00:00:00Z"}}`)},
		{"one of start and made", `{"version":2,"trigger":{"every_date":{"days":1,"zone":"UTC"}}}`},
		{"one positive", `{"version":2,"trigger":{"every_date":{"zone":"UTC","start":"2120-01-01T00:00:00Z"}}}`},
		{"version 3", v1(`{"pattern":{"zone":"UTC"}}`)},
		{"minutes has 60", v3(`"minutes":[60]`)},
		{"hours has -1", v3(`"hours":[-1]`)},
		{"months has 0", v3(`"months":[0]`)},
		{"nth has 35", v3(`"day_of_week":{"nth":[35]}`)},
		{"seconds is an empty list", v3(`"seconds":[]`)},
		{"lists no day", v3(`"day_of_month":{}`)},
		{"years needs", v3(`"years":[10000]`)},
		{"years needs", v3(`"years":[` + strings.Repeat("2030,", 100_000) + `2030]`)},
		{`"minute"`, v3(`"minute":[5]`)},
		{"not positive", v1(`{"every":{"period":"0s","zone":"UTC","start":"2120-01-01T00:00:00Z"}}`)},
		{"no field is set", v1(`{"during":{"trigger":` + once + `,"zone":"UTC"}}`)},
		{"seed", v1(`{"jitter":{"trigger":` + once + `,"amount":"1s","made":"2020-01-01T00:00:00Z"}}`)},
		{"negative", v1(`{"jitter":{"trigger":` + once + `,"amount":"-1s","seed":"1","made":"2020-01-01T00:00:00Z"}}`)},
	} {
		refusal(t, c.cause)(trigger.Unmarshal([]byte(c.data)))
	}
}
