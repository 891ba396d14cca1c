package trigger_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// eachLine returns every way to take one item from each list.
func eachLine(fields ...string) []string {
	lines := []string{""}
	for _, field := range fields {
		var longer []string
		for _, line := range lines {
			for item := range strings.FieldsSeq(field) {
				longer = append(longer, strings.TrimSpace(line+" "+item))
			}
		}
		lines = longer
	}
	return lines
}

func TestBareTextThatIsAcceptedMeansTheSameInEachTool(t *testing.T) {
	const days, weekdays = "* ? 1 1-7 */2 2/3 L 15W", "* ? 0 1 7 2-6 */2 1/2 MON SUN/2 SUN-SUN FRI-MON 5L 2#1 L"
	lines := slices.Concat(
		eachLine("0 5/20", "3 22-2/2", days, "* 2/3", weekdays),
		eachLine("0", "0 50-10/7", "3", days, "* */2", weekdays),
		eachLine("0", "12", days, "* 2", weekdays, "* */1 */2 /2 *,* 2121 2121/2"), // EventBridge's order
		eachLine("0", "0", "3", days, "*", weekdays, "* 2121"),
	)
	compared := map[string]int{}
	for _, line := range lines {
		bare, err := trigger.Parse(line, utc)
		if err != nil {
			continue
		}
		want := take(bare, future, 40)
		for _, tool := range []string{"crontab", "kubernetes", "quartz", "spring", "cron"} {
			theirs, err := trigger.Parse(tool+"("+line+")", utc)
			if err != nil {
				continue
			}
			compared[tool]++
			if !slices.EqualFunc(take(theirs, future, 40), want, time.Time.Equal) {
				t.Errorf("%q is read as %q, and by %s(…) as %q", line, trigger.Describe(bare), tool, trigger.Describe(theirs))
			}
		}
	}
	// EventBridge is left out, because it reads none of the lines as crontab does.
	for _, tool := range []string{"crontab", "kubernetes", "quartz", "spring"} {
		if compared[tool] == 0 {
			t.Errorf("no line was compared with %s", tool)
		}
	}
	t.Logf("of %d lines: %v", len(lines), compared)
}

func TestAFixedTimeRunsOnceOverADaylightSavingChangeInEachDialect(t *testing.T) {
	in := trigger.In(zone("Europe/Berlin"))
	for _, text := range []string{
		"30 2 * * *", "crontab(30 2 * * *)", "kubernetes(30 2 * * *)", "robfig(0 30 2 * * *)", "jenkins(30 2 * * *)",
		"quartz(0 30 2 * * ?)", "spring(0 30 2 * * *)", "cron(30 2 * * ? *)", "OnCalendar=02:30",
	} {
		tr := parse(text, in, trigger.Hash("job"))
		checkTimes(t, tr, at("2120-03-30T12:00:00Z"), 2, times("2120-03-31T03:00:00+02:00 2120-04-01T02:30:00+02:00"))
		checkTimes(t, tr, at("2120-10-26T12:00:00Z"), 2, times("2120-10-27T02:30:00+02:00 2120-10-28T02:30:00+01:00"))
	}
}

// A step of years is also a step of weekdays. Releases accepted such a line, so Cron must go on doing so.
func TestALineThatMayEndInAStepOfYearsIsRefusedOnlyIfBare(t *testing.T) {
	const line = "0 12 * * ? */2"
	refusal(t, "crontab("+line+")", "cron("+line+")")(trigger.Parse(line, utc))
	if !trigger.Same(cron(line), parse("crontab("+line+")")) {
		t.Error("Cron and crontab(…) differ")
	}
}
