package idle

import (
	"math"
	"math/bits"
	"time"

	"github.com/tickloop/tickloop/loop/internal/yieldsync"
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

func classOf(timeout time.Duration) class {
	if timeout == 0 {
		return noClass
	}
	shift := max(bits.Len64(uint64(timeout))-pageBits-1, 0)
	return class(shift<<pageBits) + class(timeout>>shift)
}

// longest returns the longest timeout in the class.
func (c class) longest() time.Duration {
	shift := max(c>>pageBits-1, 0)
	return time.Duration(min(uint64(c-shift<<pageBits+1)<<shift-1, math.MaxInt64))
}

// census counts the armed timeouts of one shard, by class. A page is made on first use.
type census [pages]yieldsync.Pointer[[pageSize]yieldsync.Int32]

func (c *census) add(class class, change int32) {
	page := c[class>>pageBits].Load()
	if page == nil {
		c[class>>pageBits].CompareAndSwap(nil, new([pageSize]yieldsync.Int32))
		page = c[class>>pageBits].Load()
	}
	page[uint8(class)].Add(change)
}

// shortest returns the first class in use from from on, or else limit if that is less.
func (c *census) shortest(from, limit class) class {
	for i := from; i < limit; i++ {
		if page := c[i>>pageBits].Load(); page == nil {
			i |= pageSize - 1
		} else if page[i%pageSize].Load() > 0 {
			return i
		}
	}
	return limit
}
