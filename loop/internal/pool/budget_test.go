package pool

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestBudgetReadsTheClockEverMoreSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := yieldBudget{start: time.Now(), slice: time.Hour}
		var readAt []time.Duration
		for task := time.Duration(1); task <= 64; task++ {
			time.Sleep(time.Nanosecond)
			budget.spend()
			if budget.elapsed == task {
				readAt = append(readAt, task)
			}
		}
		if want := []time.Duration{2, 4, 8, 16, 32, 48, 64}; !slices.Equal(readAt, want) {
			t.Errorf("read before tasks %d, want %d", readAt, want)
		}
	})
}
