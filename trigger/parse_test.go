package trigger_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// crontabEquivalents maps a schedule to the spec that Cron reads alike, also
// across daylight saving.
var crontabEquivalents = map[string]string{
	"0 0 12 * * ?":                           "0 12 * * *",
	"0 15 10 ? * MON-FRI":                    "15 10 * * 1-5",
	"0 15 10 ? * fri#2":                      "15 10 * * 5#2",
	"0 15 10 * * 2-6":                        "15 10 * * tue-sat",
	"crontab(0 0 0 */2 * fri)":               "0 0 */2 * fri",
	"0 0 13 * fri":                           "0 0 13 * fri",
	"@every 36h":                             "@every 36h",
	"@EVERY 1H30M":                           "@every 90m",
	"cron(0 12 * * ? *)":                     "0 12 * * *",
	"\ufeff CRON ( 0 12 ? * 2 * )\r\n":       "0 12 * * mon",
	"CRON_TZ=Asia/Tokyo cron(0 9 L * ? *)":   "TZ=Asia/Tokyo 0 9 L * *",
	"cron(30 0/1 * * ? *)":                   "30 * * * *",
	"cron(0/15 1 * * ? *)":                   "0,15,30,45 1 * * *",
	"cron(*/15 1 * * ? *)":                   "*/15 1 * * *",
	"cron(*/30,5 1 * * ? *)":                 "*/30,5 1 * * *",
	"cron(5 */12 * * ? *)":                   "5 */12 * * *",
	"rate(5 minutes)":                        "@every 5m",
	"Rate( 1  Day )":                         "@every 24h",
	"quartz(0 15 10 ? * 2-6)":                "15 10 * * mon-fri",
	"quartz(0 0 22-2 ? * 6-2 *)":             "0 22-2 * * fri-mon",
	"quartz(0 0 0 ? * L)":                    "0 0 * * sat",
	"quartz(0 0 0 ? * 1L)":                   "0 0 * * 0L",
	"quartz(0 0 0 ? * 7#5)":                  "0 0 * * sat#5",
	"quartz(0 0 0 ? * 2/2)":                  "0 0 * * mon,wed,fri",
	"quartz(/20 0 0-23 L-2W * ?)":            "*/20 0 * L-2W * *",
	"spring(0 0 0 1-7 * MON)":                "0 0 * * mon#1",
	"spring(0 0 0 ? * 0)":                    "0 0 * * sun",
	"spring(0 0 0 * * 6-7)":                  "0 0 * * sat,sun",
	"spring(0 0 0 * * */2)":                  "0 0 * * mon,wed,fri,sun",
	"spring(0 0 0 * * 5/2)":                  "0 0 * * fri,sun",
	"spring(0 0 0 * * 0/2)":                  "0 0 * * sun,tue,thu,sat",
	"spring(0 0 0 * * 7L)":                   "0 0 * * sunL",
	"spring(0 0 9 * * SUN/2)":                "0 9 * * sun",
	"spring(0 0 9 * * SUN-SUN)":              "0 9 * * *",
	"spring(0 0 9 * * 7-7/2)":                "0 9 * * sun,tue,thu,sat",
	"spring(0 0 9 * * 0-SUN)":                "0 9 * * *",
	"spring(0 0 9 * * SUN-TUE,FRI-SUN)":      "0 9 * * fri-tue",
	"spring(0 0 9 * * SUN#2,SUNL)":           "0 9 * * 0#2,0L",
	"crontab(0 3 */2 * 5)":                   "0 3 */2 * 5",
	"Crontab( TZ=Asia/Tokyo @daily )":        "TZ=Asia/Tokyo @daily",
	"0 3 */2 * *":                            "0 3 */2 * *",
	"0 3 */1 * 5":                            "0 3 * * 5",
	"0 3 */2 * 7":                            "0 3 */2 * 7",
	"0 9\n* * *":                             "0 9 * * *",
	"kubernetes(0 3 */2 * 5)":                "0 3 1-31/2 * 5",
	"kubernetes(0 3 13 * */2)":               "0 3 13 * 0-6/2",
	"kubernetes(0 3 1,* * 5)":                "0 3 * * 5",
	"kubernetes(0 3 ? * 5)":                  "0 3 * * 5",
	"kubernetes(CRON_TZ=Asia/Tokyo @weekly)": "TZ=Asia/Tokyo @weekly",
	"kubernetes(@every 1h30m)":               "@every 90m",
	"robfig(5 0 3 */2 * 5)":                  "5 0 3 1-31/2 * 5",
	"jenkins(0 9 1-7 * 6)":                   "0 9 * * sat#1",
	"jenkins(0 9 * * 7)":                     "0 9 * * sun",
	"jenkins(TZ=Asia/Tokyo\n# at nine (local)\n0 9 * * *\n)": "TZ=Asia/Tokyo 0 9 * * *",
	"TZ=Asia/Tokyo\r\n# at nine\r\n\r\n0 9 * * *\r\n":        "TZ=Asia/Tokyo 0 9 * * *",
	"spring(@hourly)": "0 * * * *",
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
	"0 12 * * ? *":                   {`"at 12:00 every day, UTC", give Parse cron(0 12 * * ? *)`, `"at minute 12 of every hour, UTC", write 0 12 * * * *`},
	"0 18 ? * MON-FRI *":             {"cron(0 18 ? * MON-FRI *)"},
	"TZ=UTC 0 12 * * ? *":            {"keep TZ=UTC in front"},
	"0 12 * * ? 2030":                {"cron(0 12 * * ? 2030)"},
	"30 30 1 * ? *":                  {"cron(…)"},
	"@every 1M":                      {"1m for minutes", "months"},
	"30 2 * * * /usr/bin/backup":     {`"/usr/bin/backup" after the schedule is a command`},
	"30 2 * * * root backup --all":   {`"root backup --all" after the schedule is a command`},
	"0 30 2 * * * ./run.sh":          {`"./run.sh" after the schedule is a command`},
	"30 2 * * * backup":              {`"backup" is a command`},
	"0 30 2 * * mun":                 {"day-of-week field"},
	"@daily /usr/bin/backup":         {"is a command"},
	"@every 1h bin/backup":           {"is a command"},
	"30 2 * * * # nightly":           {`"# nightly" after the schedule is a comment`},
	"30 2 * * mon #nächtlich":        {"is a comment"},
	"# 30 2 * * *":                   {"is a comment"},
	"0 9 * * * Europe/Berlin":        {"CRON_TZ=Europe/Berlin 0 9 * * *"},
	"0 9 * * * TZ=UTC":               {"CRON_TZ=UTC 0 9 * * *"},
	"0 9 * * * Asia/Tokyo /bin/x":    {"CRON_TZ=Asia/Tokyo 0 9 * * *"},
	"@daily CET":                     {"CRON_TZ=CET @daily"},
	"0 9 * * mon–fri":                {"U+2013", "en dash"},
	"0 0 9 * * mon–fri":              {"en dash"},
	"“0 9 * * *”":                    {"U+201C", "curly quote"},
	"0 9 * * *\u200b":                {"U+200B", "invisible"},
	"0 ９ * * *":                      {"U+FF19"},
	`"0 9 * * *"`:                    {"without quotes"},
	"0 0 12 * * ? 2030":              {"seventh field", "quartz(0 0 12 * * ? 2030)"},
	"RRULE:FREQ=WEEKLY;BYDAY=MO":     {"RRULE is not supported"},
	"Mon..Fri 09:30":                 {"OnCalendar=Mon..Fri 09:30"},
	"5m":                             {"@every 5m"},
	"2d":                             {"@every 2d"},
	"5 minutes":                      {"rate(5 minutes)"},
	"every day at 9":                 {"in words", "30 9 * * mon-fri"},
	"0 0 0 ? * L":                    {"quartz(0 0 0 ? * L)"},
	`schedule: "0 3 * * *"`:          {"line of code or configuration", "quotes, 0 3 * * *"},
	"schedule: 0 3 * * *":            {`"schedule:" before the schedule is a key`, "alone, 0 3 * * *"},
	"MAILTO=me\n0 9 * * *":           {`"MAILTO=me" before the schedule`},
	"0 9 * * *; 0 17 * * *":          {"two schedules", "line of its own"},
	"0 9 * * *, 0 17 * * *":          {"two schedules"},
	"9am":                            {"in words"},
	"02/01/2030 15:04":               {"one time", "RFC 3339"},
	"1900000000":                     {"one time"},
	"{hour: 9}":                      {"named fields", "Calendar"},
	`{"version":1,"trigger":{}}`:     {"stored trigger", "Unmarshal"},
	"OnUnitActiveSec=15min":          {"systemd timer", "@every"},
	"[Timer]\nOnCalendar=daily":      {"lines of a systemd timer"},
	"OnCalendar=Mon\nOnCalendar=Fri": {"one OnCalendar= line", "Or"},
	"R5/PT30M":                       {"ISO 8601 interval", "want @every 30m", "MaxRuns"},
	"R/2130-01-01T00:00:00Z/P1D":     {"ISO 8601 interval", "want @every 1d", "Start"},
	"2130-01-01T00:00:00Z/P1W":       {"ISO 8601 interval", "want @every 1w"},
	"PT15M":                          {"ISO 8601 duration", "want @every 15m"},
	"pt1h30m":                        {"ISO 8601 duration", "want @every 1h30m"},
	"P1M":                            {"ISO 8601 duration", "EveryDate"},
	strings.Repeat("1,", 3000):       {"4096 bytes"},
}

var parseRefusals = map[string][]string{
	"0 15 10 ? * 2-6":                       {`Monday to Friday, UTC", write quartz(0 15 10 ? * 2-6)`, `Tuesday to Saturday, UTC", write crontab(0 15 10 ? * 2-6) or spring(`},
	"0 3 */2 * 5":                           {`if that is Friday, UTC", write crontab(0 3 */2 * 5)`, `and also on Friday, UTC", write kubernetes(0 3 */2 * 5)`},
	"TZ=Asia/Tokyo 0 3 13 * */2":            {"Asia/Tokyo\", write crontab(0 3 13 * */2)", "kubernetes(0 3 13 * */2)", "keep TZ=Asia/Tokyo in front"},
	"0 3 1,* * 5":                           {`every day, UTC", write crontab(`, `on Friday, UTC", write kubernetes(`},
	"0 3 30 2 */2":                          {"as crontab(0 3 30 2 */2) it never fires", "write kubernetes("},
	"0 0 3 */2 * 5":                         {"crontab(0 0 3 */2 * 5)", "write robfig(0 0 3 */2 * 5)"},
	"0 0 9 * * */2":                         {`Monday, Wednesday, Friday and Sunday, UTC", write spring(`},
	"0 0 9 * * SUN-SUN":                     {`every day, UTC", write spring(`},
	"0 H 9 1-7 * mon":                       {"also on Monday", "if that is Monday"},
	"TZ=UTC\n0 9 1-7 * 6":                   {"crontab(0 9 1-7 * 6)", "write jenkins(0 9 1-7 * 6)"},
	"@daily\n0 9 1-7 * 6":                   {"crontab(…)", "write jenkins(…)"},
	"H 9 * * *\nH 25 * * *":                 {`line "H 25 * * *"`, "hour field"},
	"# nightly\n0 2 * * * /bin/backup":      {"is a command"},
	"0 2 * * *\nTZ=UTC\n0 3 * * *":          {"TZ=UTC", "in front"},
	"jenkins(H 9 * * 5 # 2)":                {"line of its own"},
	"jenkins(0 0 9 * * *)":                  {"Jenkins's 5", "spring(0 0 9 * * *)"},
	"jenkins()":                             {"found 0 fields"},
	"TZ=UTC jenkins(TZ=Asia/Tokyo\n@daily)": {"two zones"},
	"cron('H 4 * * 1-5')":                   {"only the schedule within its quotes, H 4 * * 1-5"},
	"kubernetes(0 3 * * 7)":                 {"0-6", "crontab(0 3 * * 7)"},
	"kubernetes(0 22-2 * * *)":              {"ends before", "crontab(0 22-2 * * *)"},
	"kubernetes(0 3 L * *)":                 {"day-of-month field", "crontab(0 3 L * *)"},
	"kubernetes(0 0 3 * * *)":               {"CronJob's 5", "robfig(0 0 3 * * *)"},
	"kubernetes(@every 1.5s)":               {"whole seconds"},
	"cron(0 0 20 ? * * *)":                  {"EventBridge's 6", `"at 20:00 every day, UTC", give Parse quartz(0 0 20 ? * * *)`},
	"spring(0 0 20 ? * * 2130)":             {"quartz(0 0 20 ? * * 2130)"},
	"kubernetes: 0 3 */2 * 5":               {"want kubernetes(0 3 */2 * 5)"},
	"k8s(0 3 * * *)":                        {"no dialect is called k8s", "kubernetes(…)"},
	"0 15 10 ? * 6#3":                       {"third Friday", "third Saturday"},
	"0 0 0 1-7 * MON":                       {`also on Monday, UTC", write crontab(0 0 0 1-7 * MON)`, `if that is Monday, UTC", write spring(0 0 0 1-7 * MON)`},
	"5 0 0 1 * MON":                         {"crontab(5 0 0 1 * MON)", "spring("},
	"0 0 0 1 * mon#2":                       {"never fires"},
	"0 9 * * fri # 2":                       {"second Friday", "write 0 9 * * fri#2", `on Friday, UTC", write 0 9 * * fri`},
	"0 9 * * fri #2":                        {"second Friday"},
	"0 9 * * fri # 7":                       {"is a comment"},
	"0 H 1 * mon":                           {`also on Monday, UTC", write crontab(0 H 1 * mon)`, `if that is Monday, UTC", write jenkins(0 H 1 * mon)`},
	"H(5-70) * * * *":                       {"minute field", "out of range"},
	"H(9-5) * * * *":                        {"ends before"},
	"H(0-5)/10 * * * *":                     {"step longer"},
	"@every 1d12h":                          {"36h"},
	"@every 0d":                             {"one positive"},
	"cron(0 12 * * *)":                      {"found 5 fields", "EventBridge", "crontab(0 12 * * *)"},
	"cron(0 12 * * * *)":                    {"? in exactly one"},
	"cron(0 12 ? * 0 *)":                    {"day-of-week field", "1-7"},
	"cron(0 12 * * ? 2200)":                 {"year field", "1970-2199"},
	"cron(0 12 * * ? *":                     {"want a )"},
	"cron(0 12 * * ? *) # noon":             {"is a comment"},
	"cron(0 12 * * ? *) UTC":                {"CRON_TZ=UTC cron("},
	"quartz(0 0 0 1 * MON)":                 {"? in exactly one"},
	"quartz(0 ? 0 1 * ?)":                   {"? only alone"},
	"quartz(0 0 0 ? * MON-FRI/2)":           {"Quartz ignores"},
	"quartz(0 0 0 30 2 ?)":                  {"never fire"},
	"quartz(0 0 0 29 2 ? 2031)":             {"never fire"},
	"spring(0 0 * * *)":                     {"found 5 fields"},
	"rate(0 minutes)":                       {"positive"},
	"rate(5 seconds)":                       {"minutes, hours or days"},
	"rate(999999 days)":                     {"292 years"},
	"at(2030-02-30T00:00:00)":               {"day out of range"},
	"2030-01-02T15:04:05":                   {"at(2030"},
	"0001-01-01T00:00:00Z":                  {"never fire"},
	"OnCalendar=":                           {"want an event"},
	"OnCalendar=Fri..Mon":                   {"Mon..Sun"},
	"OnCalendar=Mon 25:00":                  {"hour field", "out of range"},
	"OnCalendar=*:0/90":                     {"minute field", "step"},
	"OnCalendar=*:*/5":                      {"minute field", "* alone"},
	"OnCalendar=*-*~29":                     {"1..28"},
	"OnCalendar=9:00:00.5":                  {"fractions"},
	"OnCalendar=9:00 *-*-1":                 {"out of place"},
	"OnCalendar=daily Europe/Berln":         {"IANA"},
	"OnCalendar=Mon…Fri":                    {"ellipsis"},
	"TZ=UTC OnCalendar=daily Asia/Tokyo":    {"two zones"},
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

func TestSlipIsNotBlamedOnAnotherTool(t *testing.T) {
	for _, text := range []string{"cron(0 12 * * ? *", "CRON_TZ=Berlin 0 9 * * *"} {
		if _, err := trigger.Parse(text); err == nil || strings.Contains(err.Error(), "another tool") {
			t.Errorf("%s: got the error %v", text, err)
		}
	}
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

// Nuuk skips 23:00 on Saturday 30 March 2120. The midnight after that gap is a
// Sunday, but it belongs to the 30th, which is not.
func TestSkippedTimeBelongsToItsOwnDay(t *testing.T) {
	checkTimes(t, parse("OnCalendar=Sun *-*~2 0,23:00 America/Nuuk"), future, 1, times("2120-09-29T00:00:00-01:00"))
}

func TestKubernetesAndCrontabDifferOnStepsInADayField(t *testing.T) {
	for text, want := range map[string]int{"crontab(0 3 */2 * 5)": 27, "kubernetes(0 3 */2 * 5)": 212} {
		in2027 := slices.Collect(trigger.Times(parse(text), at("2027-01-01T00:00:00Z"), at("2028-01-01T00:00:00Z")))
		if len(in2027) != want {
			t.Errorf("%s runs %d times in 2027, want %d", text, len(in2027), want)
		}
	}
}

// Each form that an error tells the user to write must give the schedule that the error describes.
func TestAdviceLeadsToTheReadingItDescribes(t *testing.T) {
	advice := regexp.MustCompile(`for "([^"]+)", (?:write|give Parse) ([^;…]+)(?:;|$)`)
	followed := 0
	for _, refusals := range []map[string][]string{sharedRefusals, parseRefusals} {
		for text := range refusals {
			_, err := trigger.Parse(text, utc, trigger.Hash("job"))
			if strings.Contains(text, "TZ=Asia") || err == nil {
				continue
			}
			for _, m := range advice.FindAllStringSubmatch(err.Error(), -1) {
				for form := range strings.SplitSeq(m[2], " or ") {
					followed++
					got, err := trigger.Parse(form, utc, trigger.Hash("job"))
					want, _, _ := strings.Cut(m[1], " from ") // a default start moves on
					if err != nil || !strings.HasPrefix(trigger.Describe(got), want) {
						t.Errorf("%q: %s gives %q, %v; want %q", text, form, trigger.Describe(got), err, m[1])
					}
				}
			}
		}
	}
	if followed < 50 {
		t.Errorf("only %d forms were offered", followed)
	}
}

func TestJenkinsFieldHoweverItWasSaved(t *testing.T) {
	const field = "TZ=Europe/Berlin\n# once in the morning (on workdays) – twice is enough\nH 9 * * 1-5\n\n# and at night\nH(0-29) 22 * * *\n"
	key := trigger.Hash("backup")
	want := must(trigger.Or(parse("TZ=Europe/Berlin H 9 * * 1-5", key), parse("TZ=Europe/Berlin H(0-29) 22 * * *", key)))
	for _, text := range []string{
		field,
		strings.ReplaceAll(field, "\n", "\r\n"),
		strings.ReplaceAll(field, "\n", "\r"),
		strings.ReplaceAll(field, "\n", " \n\t"),
		strings.ReplaceAll(field, " ", "\u00a0"),
		"# builds\n" + field,
	} {
		for _, text := range []string{text, "\ufeff" + text, "jenkins(" + text + ")", "Jenkins (\n" + text + ")\n"} {
			got, err := trigger.Parse(text, utc, key)
			if err != nil || !trigger.Same(got, want) || !trigger.Same(got, roundTrip(t, got)) {
				t.Errorf("%q: got %v, %v", text, got, err)
			}
		}
	}
}

func TestJenkinsHashesItsMacros(t *testing.T) {
	key := trigger.Hash("backup")
	for macro, fields := range map[string]string{
		"@hourly": "H * * * *", "@daily": "H H * * *", "@midnight": "H H(0-2) * * *",
		"@weekly": "H H * * H", "@monthly": "H H H * *", "@yearly": "H H H H *", "@annually": "H H H H *",
	} {
		if got := parse("jenkins("+macro+")", key); !trigger.Same(got, parse(fields, key)) {
			t.Errorf("%s is %v", macro, got)
		}
	}
	refusal(t, "Hash option")(trigger.Parse("jenkins(@daily)"))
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
