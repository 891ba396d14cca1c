package jobstate

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestGridCountsWhatNextWalks(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		period, spread := time.Second+time.Duration(rng.Int64N(int64(time.Hour))), float64(rng.IntN(100))/100
		g := newGrid(period, spread, &Now{Steady: time.Unix(0, rng.Int64N(1e12)), Origin: Epoch}, time.Time{})
		next := g.first()
		for k := int64(1); k < 50; k, next = k+1, g.Next(next) {
			if !g.nth(k).Equal(next) || g.count(next) != k || g.count(next.Add(-1)) != k-1 || next.Sub(g.place(k)).Abs() > g.reach {
				t.Fatalf("%+v: occurrence %d is at %v, but nth is %v and count %d", g, k, next, g.nth(k), g.count(next))
			}
		}
	}
}
