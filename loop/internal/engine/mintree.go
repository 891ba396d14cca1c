package engine

import (
	"math/bits"

	"github.com/tickloop/tickloop/loop/internal/deadline"
)

// shardSet has a bit for each shard of a queue.
type shardSet = uint64

// MaxShards is how many shards a shardSet can hold.
const MaxShards = 64

// members iterates over the numbers in a set.
func members(set shardSet) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for set != 0 && yield(bits.TrailingZeros64(set)) {
			set &= set - 1
		}
	}
}

// minTree is a tournament tree with a time for each shard. It finds the earliest ones without
// visiting the rest. Node 1 is the root, each node is the lesser of nodes 2n and 2n+1, and the
// second half holds the shards.
type minTree []int64

func newMinTree(shards int) minTree {
	t := make(minTree, 2*shards)
	for i := range t {
		t[i] = deadline.Never
	}
	return t
}

func (t minTree) set(shard int, when int64) {
	for node := len(t)/2 + shard; node >= 1 && t[node] != when; node /= 2 {
		t[node] = when
		when = min(when, t[node^1])
	}
}

// earliest returns the shard with the least time.
func (t minTree) earliest() (shard int, when int64) {
	node := 1
	for node < len(t)/2 {
		if node *= 2; t[node] != t[1] {
			node++
		}
	}
	return node - len(t)/2, t[1]
}

// upTo returns the shards whose time is at most limit, and the least time among the others.
func (t minTree) upTo(limit int64) (shards shardSet, later int64) { return t.below(1, limit) }

func (t minTree) below(node int, limit int64) (shards shardSet, later int64) {
	switch {
	case t[node] > limit:
		return 0, t[node]
	case node >= len(t)/2:
		return 1 << (node - len(t)/2), deadline.Never
	}
	left, leftLater := t.below(2*node, limit)
	right, rightLater := t.below(2*node+1, limit)
	return left | right, min(leftLater, rightLater)
}
