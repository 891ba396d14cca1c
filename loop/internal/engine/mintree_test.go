package engine

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickloop/tickloop/loop/internal/deadline"
)

func TestMinTreeAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for shards := 1; shards <= MaxShards; shards *= 2 {
		tree, times := newMinTree(shards), slices.Repeat([]int64{deadline.Never}, shards)
		for range 2000 {
			shard, when := random.IntN(shards), random.Int64N(50)
			if when >= 40 {
				when = deadline.Never
			}
			tree.set(shard, when)
			times[shard] = when
			if first, when := tree.earliest(); when != slices.Min(times) || times[first] != when {
				t.Fatalf("earliest of %v is shard %d at %d", times, first, when)
			}
			limit, wantLater := random.Int64N(50), int64(deadline.Never)
			var want []int
			for i, when := range times {
				if when <= limit {
					want = append(want, i)
				} else {
					wantLater = min(wantLater, when)
				}
			}
			set, later := tree.upTo(limit)
			if got := slices.Collect(members(set)); !slices.Equal(got, want) || later != wantLater {
				t.Fatalf("up to %d in %v: %v and then %d, want %v and %d", limit, times, got, later, want, wantLater)
			}
		}
	}
}
