package minheap

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type item struct{ key, index int }

func (a *item) Before(b *item) bool { return a.key < b.key }
func (a *item) SetIndex(i int)      { a.index = i }

func TestHeapKeepsItsOrderAndIndexes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var h Heap[*item]
	var held []*item
	for range 5000 {
		switch op := rng.IntN(3); {
		case op == 0 || len(held) == 0:
			held = append(held, &item{key: rng.IntN(50)})
			h.Push(held[len(held)-1])
		case op == 1:
			moved := held[rng.IntN(len(held))]
			moved.key = rng.IntN(50)
			h.Fix(moved.index)
		default:
			i := rng.IntN(len(held))
			h.Remove(held[i].index)
			held = slices.Delete(held, i, i+1)
			if h[:len(h)+1][len(h)] != nil {
				t.Fatal("the vacated slot still holds an item")
			}
		}
		if len(h) != len(held) {
			t.Fatalf("the heap holds %d items, want %d", len(h), len(held))
		}
		for _, it := range held {
			if h[it.index] != it || it.Before(h[(it.index-1)/2]) {
				t.Fatalf("item %v is out of place", *it)
			}
		}
	}
}
