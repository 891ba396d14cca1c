package mintree

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

func TestTreeAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var tree Tree
	var times []int64
	if tree.Min() != gotime.Never || tree.UpTo(0, nil) != gotime.Never {
		t.Error("the zero Tree holds a time")
	}
	for _, leaves := range []int{1, 2, 8, 64, 4} {
		tree = tree.Resized(leaves)
		times = append(times, slices.Repeat([]int64{gotime.Never}, leaves)...)[:leaves]
		for range 2000 {
			leaf, when := random.IntN(leaves), random.Int64N(50)
			if when >= 40 {
				when = gotime.Never
			}
			if random.IntN(4) == 0 {
				tree.Lower(leaf, when)
				times[leaf] = min(times[leaf], when)
			} else {
				tree.Set(leaf, when)
				times[leaf] = when
			}
			if least := slices.Min(times); tree.Min() != least || tree.MinLeaf() != slices.Index(times, least) {
				t.Fatalf("the earliest of %v is leaf %d at %d", times, tree.MinLeaf(), tree.Min())
			}
			limit, wantLater := random.Int64N(50), int64(gotime.Never)
			var got, want []int
			for i, when := range times {
				if when <= limit {
					want = append(want, i)
				} else {
					wantLater = min(wantLater, when)
				}
			}
			later := tree.UpTo(limit, func(leaf int) { got = append(got, leaf) })
			if !slices.Equal(got, want) || later != wantLater {
				t.Fatalf("up to %d in %v: %v and then %d, want %v and %d", limit, times, got, later, want, wantLater)
			}
		}
	}
}
