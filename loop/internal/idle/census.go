package idle

import (
	"math"
	"math/bits"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

// class is a range of timeouts, at most a 256th as wide as they are long. Classes are numbered
// in the order of their timeouts, like floating-point numbers with eight bits of mantissa.
type class int32

const (
	pageBits = 8
	pageSize = 1 << pageBits
	pages    = 64 - pageBits

	noClass class = pages * pageSize // later than every class
)

// classOf needs a positive timeout.
func classOf(timeout time.Duration) class {
	shift := max(bits.Len64(uint64(timeout))-pageBits-1, 0)
	return class(shift<<pageBits) + class(timeout>>shift)
}

// longest returns the longest timeout in the class.
func (c class) longest() time.Duration {
	shift := max(c>>pageBits-1, 0)
	return time.Duration(min(uint64(c-shift<<pageBits+1)<<shift-1, math.MaxInt64))
}

// census counts the armed timeouts of one shard, by class. The shard's lock guards it.
type census struct {
	shard  engine.Shard
	counts [pages]*[pageSize]int32 // a page is made on first use
}

func (c *census) counter(class class) *int32 {
	page := &c.counts[class>>pageBits]
	if *page == nil {
		*page = new([pageSize]int32)
	}
	return &(*page)[uint8(class)]
}

// shortest returns the first class in use from from on, or else limit if that is less.
func (c *census) shortest(from, limit class) class {
	c.shard.Lock()
	defer c.shard.Unlock()
	for i := from; i < limit; i++ {
		if page := c.counts[i>>pageBits]; page == nil {
			i |= pageSize - 1
		} else if page[uint8(i)] > 0 {
			return i
		}
	}
	return limit
}
