package expiry

import "slices"

// A minTree holds a time for each of a row of leaves, and finds the least. Node 1 is the root,
// node n is the lesser of nodes 2n and 2n+1, and the second half of the slice is the leaves.
type minTree []int64

func (t minTree) leaves() int { return len(t) / 2 }

func (t minTree) min() int64 {
	if len(t) == 0 {
		return never
	}
	return t[1]
}

// minLeaf returns a leaf that holds min.
func (t minTree) minLeaf() int {
	node := 1
	for node < t.leaves() {
		node *= 2
		if t[node+1] < t[node] {
			node++
		}
	}
	return node - t.leaves()
}

func (t minTree) set(leaf int, when int64) {
	node := t.leaves() + leaf
	for t[node] = when; node > 1; node /= 2 {
		t[node/2] = min(t[node], t[node^1])
	}
}

// lower is set, unless the leaf is earlier already.
func (t minTree) lower(leaf int, when int64) {
	for node := t.leaves() + leaf; node > 0 && when < t[node]; node /= 2 {
		t[node] = when
	}
}

// eachDue calls visit for the leaves beneath node that hold now or earlier.
func (t minTree) eachDue(node int, now int64, visit func(leaf int)) {
	switch {
	case node >= len(t) || t[node] > now:
	case node >= t.leaves():
		visit(node - t.leaves())
	default:
		t.eachDue(2*node, now, visit)
		t.eachDue(2*node+1, now, visit)
	}
}

// resized returns a copy with so many leaves, a power of two. New ones hold never.
func (t minTree) resized(leaves int) minTree {
	r := slices.Repeat(minTree{never}, 2*leaves)
	copy(r[leaves:], t[t.leaves():])
	for node := leaves - 1; node > 0; node-- {
		r[node] = min(r[2*node], r[2*node+1])
	}
	return r
}
