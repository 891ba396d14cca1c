package trigger_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func storedOr(member string, n int) []byte {
	return []byte(`{"version":1,"trigger":{"or":[` + strings.Repeat(member+",", n-1) + member + `]}}`)
}

func jitterChain(leaf string, n int) string {
	return strings.Repeat(`{"jitter":{"trigger":`, n) + leaf + strings.Repeat(`,"amount":"1h","seed":"1","made":"2020-01-01T00:00:00Z"}}`, n)
}

const storedAt = `{"at":"2120-01-01T00:00:00Z"}`

// A search of one such chain would use up its allowance and find nothing.
func TestNestedJittersOfAtNeedNoSearch(t *testing.T) {
	tr := must(trigger.Unmarshal(storedOr(jitterChain(storedAt, 40), 100)))
	got, err := tr.(searcher).Search(time.Time{})
	if err != nil || got.Equal(future) || got.Sub(future).Abs() > 40*time.Hour {
		t.Errorf("got %v, %v", got, err)
	}
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func manyDates() trigger.Trigger {
	dates := slices.Repeat([]string{"2120-01-01"}, 10_000)
	window := must(trigger.Except(cron("@daily"), trigger.Window{Dates: dates}, utc))
	return must(trigger.Or(slices.Repeat([]trigger.Trigger{window}, 1000)...))
}

func TestHugeTriggersTakeLittleMemory(t *testing.T) {
	skipIfShort(t)
	wide := manyDates()
	wordy := must(trigger.Or(slices.Repeat([]trigger.Trigger{cron(strings.Repeat("0,", 2000) + "0 0 * * *")}, 9000)...))
	marshal := func(tr trigger.Trigger) func() {
		return func() { _, err := trigger.Marshal(tr); refusal(t, "limit is 1048576")(nil, err) }
	}
	unmarshal := func(cause string, data []byte) func() { return func() { refusal(t, cause)(trigger.Unmarshal(data)) } }
	for name, f := range map[string]func(){
		"numbers as members": unmarshal("10000", storedOr("0", 500_000)),
		"empty members":      unmarshal("10000", storedOr("{}", 300_000)),
		"strings as members": unmarshal("10000", storedOr(`"dates"`, 120_000)),
		"numbers as dates":   unmarshal("dates", storedOr(`{"during":{"dates":[`+strings.Repeat("0,", 500_000)+`0]}}`, 1)),
		"Marshal of dates":   marshal(wide),
		"Marshal of specs":   marshal(wordy),
		"String":             func() { _ = fmt.Sprint(wide, wordy) },
		"Describe":           func() { trigger.Describe(wide) },
	} {
		if n := allocated(f); n > 2<<20 {
			t.Errorf("%s allocated %d bytes", name, n)
		}
	}
}

func TestUnmarshalLoadsFewZoneFiles(t *testing.T) {
	skipIfShort(t)
	var members []string
	for i := range 3000 {
		padded := strings.NewReplacer("0", " ", "1", `\t`).Replace(fmt.Sprintf("%b", i)) + "Europe/Berlin"
		members = append(members, `{"cron":{"spec":"@daily","zone":"`+padded+`"}}`)
	}
	refusal(t, "take too long")(trigger.Unmarshal(storedOr(strings.Join(members, ","), 1)))
	must(trigger.Unmarshal(storedOr(`{"cron":{"spec":"TZ=Asia/Tokyo @daily","zone":"Europe/Berlin"}}`, 3000)))
}

func TestMemberThatCountsFromTheQuestionIsRefused(t *testing.T) {
	const cause = "depends on when it is asked"
	relative := nextFunc(func(after time.Time) time.Time { return after.Truncate(time.Second).Add(45 * time.Minute) })
	refusal(t, cause, "use Every")(trigger.Or(cron("@hourly"), relative))
	refusal(t, cause)(trigger.And(relative))
	refusal(t, cause)(trigger.During(relative, trigger.Window{From: "09:00"}))
	refusal(t, cause)(trigger.Jitter(relative, time.Minute))
}

func BenchmarkHugeTriggers(b *testing.B) {
	const minutely = `{"cron":{"spec":"* * * * *","zone":"Europe/Berlin"}}`
	for name, data := range map[string][]byte{
		"JittersOfAt":   storedOr(jitterChain(storedAt, 15), 100),
		"JittersOfCron": storedOr(jitterChain(minutely, 62), 100),
		"Numbers":       storedOr("0", 500_000),
		"Crons":         storedOr(minutely, 9999),
		"NoDates":       storedOr(`{"calendar":{"day":"2nd fri","week":"1","zone":"UTC"}}`, 9999),
	} {
		b.Run("Unmarshal/"+name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = trigger.Unmarshal(data)
			}
		})
	}
	wide := manyDates()
	b.Run("Marshal/Dates", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			_, _ = trigger.Marshal(wide)
		}
	})
}
