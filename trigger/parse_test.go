package trigger_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// crontabEquivalents maps a schedule to the spec that Cron reads alike, also
// across daylight saving.
var crontabEquivalents = map[string]string{
	"0 0 12 * * ?":                                  "0 12 * * *",
	"0 15 10 ? * MON-FRI":                           "15 10 * * 1-5",
	"0 15 10 ? * fri#2":                             "15 10 * * 5#2",
	"0 15 10 * * 2-6":                               "15 10 * * tue-sat",
	"0 0 0 */2 * fri":                               "0 0 */2 * fri",
	"0 0 13 * fri":                                  "0 0 13 * fri",
	"@every 36h":                                    "@every 36h",
	"@EVERY 1H30M":                                  "@every 90m",
	"cron(0 12 * * ? *)":                            "0 12 * * *",
	"\ufeff CRON ( 0 12 ? * 2 * )\r\n":              "0 12 * * mon",
	"CRON_TZ=Asia/Tokyo cron(0 9 L * ? *)":          "TZ=Asia/Tokyo 0 9 L * *",
	"cron(30 0/1 * * ? *)":                          "30 * * * *",
	"cron(0/15 1 * * ? *)":                          "0,15,30,45 1 * * *",
	"cron(*/15 1 * * ? *)":                          "*/15 1 * * *",
	"cron(*/30,5 1 * * ? *)":                        "*/30,5 1 * * *",
	"cron(5 */12 * * ? *)":                          "5 */12 * * *",
	"rate(5 minutes)":                               "@every 5m",
	"Rate( 1  Day )":                                "@every 24h",
	"quartz(0 15 10 ? * 2-6)":                       "15 10 * * mon-fri",
	"quartz(0 0 22-2 ? * 6-2 *)":                    "0 22-2 * * fri-mon",
	"quartz(0 0 0 ? * L)":                           "0 0 * * sat",
	"quartz(0 0 0 ? * 1L)":                          "0 0 * * 0L",
	"quartz(0 0 0 ? * 7#5)":                         "0 0 * * sat#5",
	"quartz(0 0 0 ? * 2/2)":                         "0 0 * * mon,wed,fri",
	"quartz(/20 0 0-23 L-2W * ?)":                   "*/20 0 * L-2W * *",
	"spring(0 0 0 1-7 * MON)":                       "0 0 * * mon#1",
	"spring(0 0 0 ? * 0)":                           "0 0 * * sun",
	"spring(0 0 0 * * 6-7)":                         "0 0 * * sat,sun",
	"spring(0 0 0 * * */2)":                         "0 0 * * mon,wed,fri,sun",
	"spring(0 0 0 * * 5/2)":                         "0 0 * * fri,sun",
	"spring(0 0 0 * * 0/2)":                         "0 0 * * sun,tue,thu,sat",
	"spring(0 0 0 * * 7L)":                          "0 0 * * sunL",
	"spring(@hourly)":                               "0 * * * *",
	"OnCalendar=Mon..Fri *-*-* 09:30 Europe/Berlin": "TZ=Europe/Berlin 30 9 * * 1-5",
	"oncalendar = mon-wed, SUNDAY\t9:30 utc\r\n":    "TZ=UTC 30 9 * * 0-3",
	"OnCalendar=Wed, 17:48":                         "48 17 * * wed",
	"OnCalendar=Mon *-05~07/1":                      "0 0 * 5 monL",
	"OnCalendar=*~2..7/2":                           "0 0 L-1,L-3,L-5 * *",
	"OnCalendar=*-*~6/2":                            "0 0 L-1,L-3,L-5 * *",
	"OnCalendar=12-25":                              "0 0 25 12 *",
	"OnCalendar=0..23:30:05.000":                    "5 30 * * * *",
	"OnCalendar=1:*":                                "* 1 * * *",
	"OnCalendar=*:0/15":                             "*/15 * * * *",
	"OnCalendar=hourly":                             "@hourly",
	"OnCalendar=Weekly Asia/Tokyo":                  "TZ=Asia/Tokyo 0 0 * * mon",
	"OnCalendar=quarterly":                          "0 0 1 */3 *",
	"OnCalendar=annually":                           "@yearly",
}

func TestParseMeansWhatEachToolMeans(t *testing.T) {
	opts := []trigger.Option{trigger.In(zone("America/New_York")), trigger.Start(at("2024-01-01T00:00:00Z"))}
	for text, spec := range crontabEquivalents {
		got, want := parse(text, opts...), cron(spec, opts...)
		if !trigger.Same(got, want) {
			t.Errorf("%q is %v, want %v", text, got, want)
		}
		for _, after := range times("2024-03-10T05:00:00Z 2024-11-03T04:00:00Z") {
			checkTimes(t, got, after, 12, take(want, after, 12))
		}
	}
}

func TestParseOneTime(t *testing.T) {
	for text, want := range map[string]string{
		"2030-01-02T15:04:05+01:00":      "2030-01-02T14:04:05Z",
		" 2030-01-02 15:04:05.5z\n":      "2030-01-02T15:04:05.5Z",
		"at(2030-01-02T15:04:05)":        "2030-01-02T15:04:05-05:00",
		"at(2024-03-10T02:30:00)":        "2024-03-10T03:00:00-04:00",
		"at(2024-11-03T01:30:00)":        "2024-11-03T01:30:00-04:00",
		"TZ=UTC at(2030-01-02T15:04:05)": "2030-01-02T15:04:05Z",
		"OnCalendar=@1900000000":         "2030-03-17T17:46:40Z",
		"OnCalendar=69-1-2 3:4:5 UTC":    "2069-01-02T03:04:05Z",
		"OnCalendar=70-1-2 UTC":          "1970-01-02T00:00:00Z",
	} {
		checkTimes(t, parse(text, trigger.In(zone("America/New_York"))), time.Time{}, 2, times(want))
	}
	refusal(t, "outside Start and End")(trigger.Parse("2030-01-02T15:04:05Z", trigger.Start(future)))
}

// sharedRefusals are refused by both Cron and Parse.
var sharedRefusals = map[string][]string{
	"0 12 * * ? *":                 {`"at 12:00 every day, UTC", give Parse cron(0 12 * * ? *)`, `"at minute 12 of every hour, UTC", write 0 12 * * * *`},
	"0 18 ? * MON-FRI *":           {"cron(0 18 ? * MON-FRI *)"},
	"TZ=UTC 0 12 * * ? *":          {"keep TZ=UTC in front"},
	"0 12 * * ? 2030":              {"cron(0 12 * * ? 2030)"},
	"30 30 1 * ? *":                {"cron(…)"},
	"@every 1M":                    {"1m for minutes", "months"},
	"30 2 * * * /usr/bin/backup":   {`"/usr/bin/backup" after the schedule is a command`},
	"30 2 * * * root backup --all": {`"root backup --all" after the schedule is a command`},
	"0 30 2 * * * ./run.sh":        {`"./run.sh" after the schedule is a command`},
	"30 2 * * * backup":            {`"backup" is a command`},
	"0 30 2 * * mun":               {"day-of-week field"},
	"@daily /usr/bin/backup":       {"is a command"},
	"@every 1h bin/backup":         {"is a command"},
	"30 2 * * * # nightly":         {`"# nightly" after the schedule is a comment`},
	"30 2 * * mon #nächtlich":      {"is a comment"},
	"# 30 2 * * *":                 {"is a comment"},
	"0 9 * * * Europe/Berlin":      {"CRON_TZ=Europe/Berlin 0 9 * * *"},
	"0 9 * * * TZ=UTC":             {"CRON_TZ=UTC 0 9 * * *"},
	"0 9 * * * Asia/Tokyo /bin/x":  {"CRON_TZ=Asia/Tokyo 0 9 * * *"},
	"@daily CET":                   {"CRON_TZ=CET @daily"},
	"0 9 * * mon–fri":              {"U+2013", "en dash"},
	"0 0 9 * * mon–fri":            {"en dash"},
	"“0 9 * * *”":                  {"U+201C", "curly quote"},
	"0 9 * * *\u200b":              {"U+200B", "invisible"},
	"0 ９ * * *":                    {"U+FF19"},
	`"0 9 * * *"`:                  {"without quotes"},
	"0 0 12 * * ? 2030":            {"seventh field", "quartz(0 0 12 * * ? 2030)"},
	"RRULE:FREQ=WEEKLY;BYDAY=MO":   {"RRULE is not supported"},
	"Mon..Fri 09:30":               {"OnCalendar=Mon..Fri 09:30"},
	"5m":                           {"@every 5m"},
	strings.Repeat("1,", 3000):     {"4096 bytes"},
}

var parseRefusals = map[string][]string{
	"0 15 10 ? * 2-6":                    {`Monday to Friday, UTC", write quartz(0 15 10 ? * 2-6)`, `Tuesday to Saturday, UTC", write spring(0 15 10 ? * 2-6)`},
	"0 15 10 ? * 6#3":                    {"third Friday", "third Saturday"},
	"0 0 0 1-7 * MON":                    {`also on Monday, UTC", write 0 0 1-7 * MON`, `if that is Monday, UTC", write spring(0 0 0 1-7 * MON)`},
	"5 0 0 1 * MON":                      {"pass it to Cron", "spring("},
	"0 0 0 1 * mon#2":                    {"never fires"},
	"0 9 * * fri # 2":                    {"second Friday", "write 0 9 * * fri#2", `on Friday, UTC", write 0 9 * * fri`},
	"0 9 * * fri #2":                     {"second Friday"},
	"0 9 * * fri # 7":                    {"is a comment"},
	"0 H 1 * mon":                        {"also on Monday", "if that is Monday"},
	"H(5-70) * * * *":                    {"minute field", "out of range"},
	"H(9-5) * * * *":                     {"ends before"},
	"H(0-5)/10 * * * *":                  {"step longer"},
	"@every 1d12h":                       {"36h"},
	"@every 0d":                          {"one positive"},
	"cron(0 12 * * *)":                   {"found 5 fields", "EventBridge"},
	"cron(0 12 * * * *)":                 {"? in exactly one"},
	"cron(0 12 ? * 0 *)":                 {"day-of-week field", "1-7"},
	"cron(0 12 * * ? 2200)":              {"year field", "1970-2199"},
	"cron(0 12 * * ? *":                  {"want a )"},
	"cron(0 12 * * ? *) # noon":          {"is a comment"},
	"cron(0 12 * * ? *) UTC":             {"CRON_TZ=UTC cron("},
	"quartz(0 0 0 1 * MON)":              {"? in exactly one"},
	"quartz(0 ? 0 1 * ?)":                {"? only alone"},
	"quartz(0 0 0 ? * MON-FRI/2)":        {"Quartz ignores"},
	"quartz(0 0 0 30 2 ?)":               {"never fire"},
	"quartz(0 0 0 29 2 ? 2031)":          {"never fire"},
	"spring(0 0 * * *)":                  {"found 5 fields"},
	"rate(0 minutes)":                    {"positive"},
	"rate(5 seconds)":                    {"minutes, hours or days"},
	"rate(999999 days)":                  {"292 years"},
	"at(2030-02-30T00:00:00)":            {"day out of range"},
	"2030-01-02T15:04:05":                {"at(2030"},
	"0001-01-01T00:00:00Z":               {"never fire"},
	"OnCalendar=":                        {"want an event"},
	"OnCalendar=Fri..Mon":                {"Mon..Sun"},
	"OnCalendar=Mon 25:00":               {"hour field", "out of range"},
	"OnCalendar=*:0/90":                  {"minute field", "step"},
	"OnCalendar=*:*/5":                   {"minute field", "* alone"},
	"OnCalendar=*-*~29":                  {"1..28"},
	"OnCalendar=9:00:00.5":               {"fractions"},
	"OnCalendar=9:00 *-*-1":              {"out of place"},
	"OnCalendar=daily Europe/Berln":      {"IANA"},
	"OnCalendar=Mon…Fri":                 {"ellipsis"},
	"TZ=UTC OnCalendar=daily Asia/Tokyo": {"two zones"},
}

func TestRefusalsNameTheRealCause(t *testing.T) {
	for text, causes := range sharedRefusals {
		refusal(t, causes...)(trigger.Cron(text, utc))
		refusal(t, causes...)(trigger.Parse(text, utc))
	}
	for text, causes := range parseRefusals {
		refusal(t, causes...)(trigger.Parse(text, utc, trigger.Hash("job")))
	}
	for _, text := range []string{"H * * * *", "@every 2d", "rate(1 hour)", "OnCalendar=daily"} {
		refusal(t, "want Parse")(trigger.Cron(text))
	}
	refusal(t, "Hash option")(trigger.Parse("H * * * *"))
	refusal(t, "day-of-week field", "en dash")(trigger.Calendar(trigger.Fields{DayOfWeek: "mon–fri"}))
}

func TestCronKeepsItsDocumentedReadings(t *testing.T) {
	for spec, same := range map[string]string{
		"0 15 10 ? * 2-6": "15 10 * * tue-sat", "0 0 0 1-7 * MON": "0 0 1-7 * mon", "0 9 * * fri # 2": "0 9 * * 5#2",
	} {
		checkTimes(t, cron(spec), future, 20, take(cron(same), future, 20))
	}
}

func TestStoredSpellingsKeepTheirTimes(t *testing.T) {
	for spec, want := range map[string]trigger.Trigger{"0 12 * * ? *": cron("12 * * * *"), "@every 1M": every(time.Minute, future)} {
		stored := fmt.Appendf(nil, `{"version":1,"trigger":{"cron":{"spec":%q,"zone":"UTC","start":"2120-01-01T00:00:00Z"}}}`, spec)
		checkTimes(t, must(trigger.Unmarshal(stored)), future, 5, take(want, future, 5))
	}
}

// storedInTwoParts fit neither a cron spec nor named fields.
var storedInTwoParts = []string{
	"quartz(0 0 9 15W * ? 2130/2)", "spring(0 0 9 L-3 * MON)", "spring(0 0 9 1,9,L * mon,5#2,6L)", "OnCalendar=Sun *-*~2 0,23:00 America/New_York",
}

func TestDialectsAreStoredAsVersion1(t *testing.T) {
	texts := slices.Clone(storedInTwoParts)
	for _, v := range readVectors(t, "dialects") {
		texts = append(texts, v.Text)
	}
	for _, text := range texts {
		tr := parse(text)
		data, err := trigger.Marshal(tr)
		if err != nil || !bytes.HasPrefix(data, []byte(`{"version":1,`)) || !trigger.Same(tr, must(trigger.Unmarshal(data))) {
			t.Errorf("%s: stored as %s, %v", text, data, err)
		}
		// A reader of version 1 takes the two parts for a plain And.
		plain := must(trigger.Unmarshal(bytes.Replace(data, []byte("CRON_TZ="), []byte("TZ="), 1)))
		checkTimes(t, plain, future, 5, take(tr, future, 5))
	}
}

// Nuuk skips 23:00 on Saturday 30 March 2120. A plain And of the two parts would
// take the midnight after that gap for both the 30th and a Sunday.
func TestTwoStoredPartsAreOnePatternAgain(t *testing.T) {
	checkTimes(t, parse("OnCalendar=Sun *-*~2 0,23:00 America/Nuuk"), future, 1, times("2120-09-29T00:00:00-01:00"))
}

func TestHashIsSteadyAndEven(t *testing.T) {
	for text, want := range map[string]string{
		"H H H H *":                  "27 0 18 9 *",
		"h(0-29)/10 H(8-15)/2 * * H": "7-29/10 8-15/2 * * 5",
		"H H/15 H/1 * * *":           "13 12-59/15 0 * * *",
	} {
		if got := fmt.Sprint(parse(text, trigger.Hash("backup"))); got != fmt.Sprintf("cron %q in UTC", want) {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
	const keys = 2800
	counts := map[string]map[int]int{"minute": {}, "hour": {}, "day": {}, "weekday": {}, "quarter": {}, "minute and hour": {}}
	for i := range keys {
		key := trigger.Hash(fmt.Sprint("job-", i))
		monthly, quarters := parse("H(10-19) H H * *", key).Next(future), take(parse("H/15 0 * * H", key), future.Add(-1), 4)
		counts["minute"][monthly.Minute()]++
		counts["hour"][monthly.Hour()]++
		counts["day"][monthly.Day()]++
		counts["minute and hour"][monthly.Minute()%2*2+monthly.Hour()%2]++
		counts["weekday"][int(quarters[0].Weekday())]++
		counts["quarter"][quarters[0].Minute()]++
		if quarters[3].Sub(quarters[0]) != 45*time.Minute {
			t.Fatalf("H/15 gives %v", quarters)
		}
	}
	for name, size := range map[string]int{"minute": 10, "hour": 24, "day": 28, "weekday": 7, "quarter": 15, "minute and hour": 4} {
		for value, n := range counts[name] {
			if even := keys / size; len(counts[name]) != size || n < even*6/10 || n > even*14/10 {
				t.Errorf("%s %d, of %d values, is picked %d times", name, value, len(counts[name]), n)
			}
		}
	}
}
