// Package mintree is a tournament tree. It holds a time for each of a row of leaves, and finds the
// earliest ones without visiting the rest.
package mintree

import (
	"slices"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// Tree has its root at node 1. Node n holds the lesser of nodes 2n and 2n+1, and the second half of
// the slice is the leaves. The zero Tree has no leaves.
type Tree []int64

// New returns a tree whose leaves all hold gotime.Never. Their number is a power of two.
func New(leaves int) Tree { return slices.Repeat(Tree{gotime.Never}, 2*leaves) }

// Resized returns a copy with this many leaves, a power of two. New leaves hold gotime.Never.
func (t Tree) Resized(leaves int) Tree {
	r := New(leaves)
	copy(r[leaves:], t[t.Leaves():])
	for node := leaves - 1; node > 0; node-- {
		r[node] = min(r[2*node], r[2*node+1])
	}
	return r
}

// Leaves returns the number of leaves.
func (t Tree) Leaves() int { return len(t) / 2 }

// Set gives a leaf its time.
func (t Tree) Set(leaf int, when int64) {
	for node := t.Leaves() + leaf; node > 0 && t[node] != when; node /= 2 {
		t[node] = when
		when = min(when, t[node^1]) // node^1 is the sibling
	}
}

// Lower is Set, unless the leaf's time is earlier already.
func (t Tree) Lower(leaf int, when int64) {
	for node := t.Leaves() + leaf; node > 0 && when < t[node]; node /= 2 {
		t[node] = when
	}
}

// Min returns the earliest time, or gotime.Never if there are no leaves.
func (t Tree) Min() int64 {
	if len(t) == 0 {
		return gotime.Never
	}
	return t[1]
}

// MinLeaf returns the first leaf that holds Min.
func (t Tree) MinLeaf() int {
	node := 1
	for node < t.Leaves() {
		node *= 2
		if t[node] != t[1] {
			node++
		}
	}
	return node - t.Leaves()
}

// UpTo calls visit, in order, for each leaf whose time is at most limit. It returns the earliest
// time among the other leaves.
func (t Tree) UpTo(limit int64, visit func(leaf int)) (later int64) {
	if len(t) == 0 {
		return gotime.Never
	}
	return t.below(1, limit, visit)
}

func (t Tree) below(node int, limit int64, visit func(leaf int)) (later int64) {
	switch {
	case t[node] > limit:
		return t[node]
	case node >= t.Leaves():
		visit(node - t.Leaves())
		return gotime.Never
	}
	return min(t.below(2*node, limit, visit), t.below(2*node+1, limit, visit))
}
