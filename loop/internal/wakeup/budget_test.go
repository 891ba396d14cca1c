package wakeup

import (
	"slices"
	"testing"
	"time"
)

const us = time.Microsecond

// pace makes n waits in a row, and returns how many had no wake-up exactly at their end.
func (f *fakeAlarms) pace(request func(*Request, time.Duration), gap time.Duration, n int) (missed int) {
	var r Request
	for range n {
		request(&r, gap)
		f.pass(gap)
		if len(f.wakeups) == 0 || f.wakeups[len(f.wakeups)-1] != f.clock {
			missed++
		}
	}
	return missed
}

func TestDenseWaitsOfEveryShapeStayWithinTheBudget(t *testing.T) {
	const span = 250 * time.Millisecond
	for name, load := range map[string]func(*fakeAlarms){
		"one reused request": func(f *fakeAlarms) { f.pace(f.after, 20*us, int(span/(20*us))) },
		"a new request each time": func(f *fakeAlarms) {
			f.pace(func(_ *Request, d time.Duration) { f.after(new(Request), d) }, 20*us, int(span/(20*us)))
		},
		"many requests at once": func(f *fakeAlarms) {
			for range span / (10 * us) {
				f.after(new(Request), time.Millisecond)
				f.pass(10 * us)
			}
		},
		"a ticker of a nanosecond": func(f *fakeAlarms) {
			f.every(new(Request), time.Nanosecond)
			f.pass(span)
		},
		"many tickers": func(f *fakeAlarms) {
			for range 100 {
				f.every(new(Request), 500*us)
				f.pass(5 * us)
			}
			f.pass(span)
		},
	} {
		f := newFake()
		load(f)
		// Rationing keeps a dense stream well below the full budget.
		if most := int(perSecond*span.Seconds()*0.7) + burst; len(f.wakeups) > most || len(f.wakeups) < most/2 {
			t.Errorf("%s: %d wake-ups in %v, want %d to %d", name, len(f.wakeups), span, most/2, most)
		}
		for i := 1; i < len(f.wakeups); i++ {
			if gap := f.wakeups[i] - f.wakeups[i-1]; gap > rationedPrice {
				t.Fatalf("%s: no wake-up for %v", name, time.Duration(gap))
			}
		}
	}
}

func TestPacerOf5000ASecondIsNeverPutOff(t *testing.T) {
	f := newFake()
	if missed := f.pace(f.after, 200*us, 10_000); missed != 0 {
		t.Errorf("%d waits were put off", missed)
	}
}

func TestPacerThatNapsAtTimesIsNeverPutOff(t *testing.T) {
	f := newFake()
	for range 10 {
		if missed := f.pace(f.after, 200*us, 10); missed != 0 {
			t.Fatalf("%d waits were put off", missed)
		}
		for range 200 {
			f.pass(200 * us)
			f.w.budget.spend(f.clock)
		}
	}
}

func TestShortBurstIsNotPutOff(t *testing.T) {
	f := newFake()
	if missed := f.pace(f.after, us, burst); missed != 0 {
		t.Errorf("%d waits were put off", missed)
	}
}

func TestPacerRegainsItsPrecisionAfterADenseSpell(t *testing.T) {
	f := newFake()
	f.pace(f.after, 20*us, 1000)
	f.pace(f.after, 200*us, int(rationTime/int64(200*us))+2)
	if missed := f.pace(f.after, 200*us, 1000); missed != 0 {
		t.Errorf("%d waits were still put off", missed)
	}
}

func TestLongSleepersLeaveMostOfTheBudget(t *testing.T) {
	f := newFake()
	for range 10_000 { // as 200 goroutines would, in a second
		f.after(new(Request), 20*time.Millisecond)
		f.pass(100 * us)
	}
	if len(f.wakeups) > perSecond/3 {
		t.Errorf("%d wake-ups in a second", len(f.wakeups))
	}
}

func TestExemptRequestsNeitherWaitForTheBudgetNorDrawOnIt(t *testing.T) {
	f := newFake()
	if missed := f.pace(f.exactly, 20*us, 1000) + f.pace(f.after, 20*us, burst); missed != 0 {
		t.Errorf("%d waits were put off", missed)
	}
	f.every(new(Request), us)
	f.pass(time.Millisecond)
	for range 100 {
		f.exactly(new(Request), 7*us)
		f.pass(7 * us)
		if !slices.Contains(f.wakeups, f.clock) {
			t.Fatal("an exempt request waited for the budget")
		}
	}
}

// The figures are the manual's. Rationing hides them from a load that is far over the budget.
func TestNoPaceGetsMoreThan6000WakeupsASecond(t *testing.T) {
	for gap := 100 * us; gap <= 200*us; gap += 5 * us {
		f := newFake()
		f.pace(f.after, gap, int(time.Second/gap))
		if len(f.wakeups) > 6000+64 {
			t.Errorf("waits of %v had %d wake-ups in a second", gap, len(f.wakeups))
		}
	}
}
