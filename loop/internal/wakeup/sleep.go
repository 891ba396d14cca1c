package wakeup

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/nap"
	"github.com/tickloop/tickloop/loop/internal/tuner"
)

// shortestNap is about what a nap takes at the least. The scheduler often ends a shorter sleep
// before its thread has gone to sleep at all.
const shortestNap = 10 * time.Microsecond

var sleepTuner tuner.Tuner

// Sleep is time.Sleep with a wake-up from the budget, for a d of less than a second or so.
func Sleep(d time.Duration) {
	start, ok := Now()
	if !ok {
		time.Sleep(d)
		return
	}
	if d < shortestNap || !napFor(start, d) {
		park(start, d)
	}
}

// napFor reports whether it has spent d in a nap. Sleeps that may be put off must park: any event
// in the process ends an overdue time.Sleep, but would not end a nap that waits for the budget.
func napFor(start int64, d time.Duration) bool {
	end := start + int64(d)
	if process.budget.isRationed(start) || !nap.Until(gotime.Reading(start), gotime.Reading(end)) {
		return false
	}
	process.budget.spend(end)
	return true
}

func park(start int64, d time.Duration) {
	request, plan := new(Request), sleepTuner.Plan(d)
	request.At(start, d-plan.Early+plan.Fallback)
	// The runtime's timer must be due by the wake-up, so it gets only what is left of d.
	// That is never zero, for which time.Sleep would not yield.
	time.Sleep(max(d-plan.Early-Since(start), 1))
	late := Since(start) - d
	if late < plan.Fallback {
		request.Cancel()
	}
	// Nothing says which timer ended the sleep, but if goroutines queue it was the runtime's. Before
	// the sleep is too soon to ask: a pacer has just handed its work to another goroutine.
	sleepTuner.Woke(plan, late, nap.Busy(gotime.Reading(start+int64(d+late))))
	for late < 0 { // seldom, and for no more than tuner.MaxEarly
		late = Since(start) - d
	}
}
