package trigger_test

import (
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

var monday = time.Date(2120, 1, 1, 0, 0, 0, 0, time.UTC)

func preview(t trigger.Trigger, after time.Time, n int) {
	for range n {
		after = t.Next(after)
		fmt.Println(after.Format("Mon 2 Jan 15:04:05 MST"))
	}
}

// On 9 March 2025 New York's clocks went from 02:00 to 03:00.
func ExampleCron() {
	t, err := trigger.Cron("CRON_TZ=America/New_York 30 2 * * *")
	if err != nil {
		log.Fatal(err)
	}
	preview(t, time.Date(2025, 3, 8, 0, 0, 0, 0, time.UTC), 3)
	// Output:
	// Sat 8 Mar 02:30:00 EST
	// Sun 9 Mar 03:00:00 EDT
	// Mon 10 Mar 02:30:00 EDT
}

func ExampleEvery() {
	preview(trigger.Must(trigger.Every(90*time.Second, trigger.Start(monday), trigger.In(time.UTC))), monday, 2)
	// Output:
	// Mon 1 Jan 00:01:30 UTC
	// Mon 1 Jan 00:03:00 UTC
}

func ExampleCalendar() {
	preview(trigger.Must(trigger.Calendar(trigger.Fields{Day: "last fri", Hour: "17"}, trigger.In(time.UTC))), monday, 2)
	// Output:
	// Fri 26 Jan 17:00:00 UTC
	// Fri 23 Feb 17:00:00 UTC
}

func ExampleAnd() {
	thirteenth := trigger.Must(trigger.Cron("TZ=UTC 0 0 13 * *"))
	friday := trigger.Must(trigger.Cron("TZ=UTC 0 0 * * fri"))
	preview(trigger.Must(trigger.And(thirteenth, friday)), monday, 2)
	// Output:
	// Fri 13 Sep 00:00:00 UTC
	// Fri 13 Dec 00:00:00 UTC
}

func ExampleOr() {
	weekly := trigger.Must(trigger.Cron("TZ=UTC 0 9 * * mon"))
	preview(trigger.Must(trigger.Or(weekly, trigger.At(monday.AddDate(0, 0, 2)))), monday, 3)
	// Output:
	// Mon 1 Jan 09:00:00 UTC
	// Wed 3 Jan 00:00:00 UTC
	// Mon 8 Jan 09:00:00 UTC
}

func ExampleDuring() {
	often := trigger.Must(trigger.Every(5*time.Hour, trigger.Start(monday), trigger.In(time.UTC)))
	officeHours := trigger.Window{From: "09:00", To: "17:00", DayOfWeek: "mon-fri"}
	preview(trigger.Must(trigger.During(often, officeHours, trigger.In(time.UTC))), monday, 3)
	// Output:
	// Mon 1 Jan 10:00:00 UTC
	// Mon 1 Jan 15:00:00 UTC
	// Tue 2 Jan 11:00:00 UTC
}

func ExampleExcept() {
	mornings := trigger.Must(trigger.Cron("TZ=UTC 0 9 * * *"))
	holidays := trigger.Window{Dates: []string{"2120-01-01", "2120-01-03"}}
	preview(trigger.Must(trigger.Except(mornings, holidays, trigger.In(time.UTC))), monday, 2)
	// Output:
	// Tue 2 Jan 09:00:00 UTC
	// Thu 4 Jan 09:00:00 UTC
}

func ExampleJitter() {
	mornings := trigger.Must(trigger.Cron("TZ=UTC 0 9 * * *"))
	preview(trigger.Must(trigger.Jitter(mornings, 10*time.Minute, trigger.LaterOnly(), trigger.Seed(42))), monday, 3)
	// Output:
	// Mon 1 Jan 09:03:10 UTC
	// Tue 2 Jan 09:00:40 UTC
	// Wed 3 Jan 09:07:39 UTC
}

func ExampleTimes() {
	t := trigger.Must(trigger.Cron("TZ=UTC 0 18 LW * *"))
	for when := range trigger.Times(t, monday, monday.AddDate(0, 3, 0)) {
		fmt.Println(when.Format("Mon 2 Jan"))
	}
	// Output:
	// Wed 31 Jan
	// Thu 29 Feb
	// Fri 29 Mar
}

func ExampleMarshal() {
	data, err := trigger.Marshal(trigger.Must(trigger.Cron("TZ=Europe/Berlin 30 9 * * mon-fri")))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(data))
	fmt.Println(trigger.Must(trigger.Unmarshal(data)))
	// Output:
	// {"version":1,"trigger":{"cron":{"spec":"30 9 * * mon-fri","zone":"Europe/Berlin"}}}
	// cron "30 9 * * mon-fri" in Europe/Berlin
}

func ExampleParse() {
	for _, text := range []string{"cron(0 12 ? * 2 *)", "spring(0 0 12 ? * 2)", "OnCalendar=Mon..Fri 09:30 Europe/Berlin"} {
		fmt.Println(trigger.Describe(trigger.Must(trigger.Parse(text, trigger.In(time.UTC)))))
	}
	// Output:
	// at 12:00 on Monday, UTC
	// at 12:00 on Tuesday, UTC
	// at 09:30 on Monday to Friday, Europe/Berlin
}

func ExampleEveryDate() {
	preview(trigger.Must(trigger.EveryDate(0, 1, 0, trigger.Start(monday.AddDate(0, 0, 30)), trigger.In(time.UTC))), monday, 2)
	// Output:
	// Wed 31 Jan 00:00:00 UTC
	// Sun 31 Mar 00:00:00 UTC
}

func ExampleSpec() {
	var config struct{ Backup trigger.Spec }
	if err := json.Unmarshal([]byte(`{"backup": "CRON_TZ=UTC 30 2 * * sun"}`), &config); err != nil {
		log.Fatal(err)
	}
	fmt.Println(trigger.Prev(config.Backup, monday))
	// Output: 2119-12-31 02:30:00 +0000 UTC
}
