package expiry

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestSlackSuitsEveryPendingKey(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var tracker slackTracker
	var now int64
	ttls := map[int64]int64{} // by deadline
	for range 2000 {
		ttl := rng.Int64N(1 << rng.IntN(34))
		tracker.cover(now, now+ttl)
		ttls[now+ttl] = ttl
		now += rng.Int64N(1 << rng.IntN(28))
		for deadline, ttl := range ttls {
			if deadline <= now {
				delete(ttls, deadline)
			} else if slack := tracker.at(now); slack > min(ttl/1000, int64(time.Millisecond)) {
				t.Fatalf("slack %d beside a ttl of %d", slack, ttl)
			}
		}
	}
	if slack := tracker.at(now + int64(3*time.Second)); slack != int64(time.Millisecond) {
		t.Errorf("slack %d once the short ttls are over", slack)
	}
}
