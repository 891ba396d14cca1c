package gotime

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestElapsedTellsRealTimeFromABubble(t *testing.T) {
	if !isBackdated {
		t.Error("time.Time has a new layout, so Elapsed reads two clocks")
	}
	defer func(was bool) { isBackdated = was }(isBackdated)
	for _, isBackdated = range []bool{isBackdated, false} {
		before := time.Since(Start)
		if got, monotonic := Elapsed(); !monotonic || got < before || got > time.Since(Start) {
			t.Errorf("Elapsed = %v, %t, just after %v", got, monotonic, before)
		}
		realNow := time.Now()
		synctest.Test(t, func(t *testing.T) {
			for _, at := range []time.Time{time.Now(), realNow, realNow.AddDate(200, 0, 0)} {
				time.Sleep(time.Until(at))
				if _, monotonic := Elapsed(); monotonic {
					t.Errorf("a bubble at %v is taken for real time", at)
				}
			}
		})
	}
}

func TestBackdateRefusesAWallReadingAlone(t *testing.T) {
	if _, ok := backdate(time.Now().Round(0)); ok {
		t.Error("backdate reported true")
	}
}
