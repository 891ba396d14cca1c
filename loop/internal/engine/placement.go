package engine

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

// shardCount returns a power of two, large enough that callers seldom meet on a lock.
func shardCount(procs int) int {
	return min(8<<bits.Len(uint(procs-1)), MaxShards)
}

// A sync.Pool hands each processor back the value it put in, and so can number the processors.
var (
	processorNumbers = sync.Pool{New: func() any {
		number := lastProcessorNumber.Add(1)
		return &number
	}}
	lastProcessorNumber atomic.Uint32
)

// LocalShard returns a shard number that mostly stays the same for the caller's processor.
func LocalShard() int {
	number := processorNumbers.Get().(*uint32)
	shard := int(*number % MaxShards)
	processorNumbers.Put(number)
	return shard
}

// shardByAddress places an embedded timer by the page that it lies in. That spreads timers even if
// one goroutine prepares them all, and keeps neighbours in memory together. The address serves
// only as a number.
func shardByAddress(t *Timer) int {
	page := uint32(uintptr(unsafe.Pointer(t)) >> 13)
	const scatter = 2654435769 // 2³²/φ
	return int(page * scatter >> 24)
}
