package slack

import (
	"math"
	"testing"
	"time"
)

func TestSlackByDelay(t *testing.T) {
	const fixed = Rule(5 * time.Millisecond)
	for _, c := range []struct {
		rule        Rule
		delay, want time.Duration
	}{
		{Proportional, -time.Second, 0},
		{Proportional, 999 * time.Microsecond, 0},
		{Proportional, 20 * time.Millisecond, 20 * time.Microsecond},
		{Proportional, time.Second, time.Millisecond},
		{Proportional, math.MaxInt64, time.Millisecond},
		{fixed, 0, 0},
		{fixed, 1, 5 * time.Millisecond},
		{0, time.Hour, 0},
	} {
		if got := c.rule.For(c.delay); got != c.want {
			t.Errorf("rule %d gives a delay of %v a slack of %v, want %v", c.rule, c.delay, got, c.want)
		}
	}
	if got := fixed.Limit(math.MaxInt64-1, 1); got != math.MaxInt64 {
		t.Errorf("the limit of a far deadline overflowed to %d", got)
	}
}
