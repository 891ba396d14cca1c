package timers_test

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop/timers"
)

// With time.Sleep, an idle process would send these in bursts, a millisecond apart.
func ExampleSleep() {
	const gap = 200 * time.Microsecond
	start := time.Now()
	for i := range 3 {
		timers.Sleep(time.Until(start.Add(time.Duration(i) * gap)))
		fmt.Println("packet", i)
	}
	// Output:
	// packet 0
	// packet 1
	// packet 2
}

func ExampleAfterFunc() {
	done := make(chan struct{})
	timeout := timers.AfterFunc(time.Minute, func() { close(done) })
	fmt.Println("was pending:", timeout.Reset(250*time.Microsecond))
	<-done
	// Output: was pending: true
}
