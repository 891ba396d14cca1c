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

// localShard returns a shard number that mostly stays the same for the caller's processor.
func localShard() uint32 {
	number := processorNumbers.Get().(*uint32)
	defer processorNumbers.Put(number)
	return *number % MaxShards
}

// pageBits is the log of the size of the allocator's pages.
const pageBits = 13

// pageShards remembers the shard for each of the pages that timers are being allocated from. An
// entry is a page's number times MaxShards, plus the shard.
var pageShards [256]atomic.Uint32

// shardOfNew returns localShard for a timer that the caller has just allocated. The allocator gives
// each processor a page of its own, so only the first timer in a page has to ask. The address
// serves only as a number, and a wrong guess only makes two processors share a lock for a while.
func shardOfNew(t *Timer) int {
	address := uintptr(unsafe.Pointer(t))
	page := uint32(address >> pageBits)
	entry := &pageShards[uint8(page)]
	shard := entry.Load() - page*MaxShards
	if shard >= MaxShards || address%(1<<pageBits) == 0 {
		shard = localShard()
		entry.Store(page*MaxShards + shard)
	}
	return int(shard)
}

// shardByAddress places an embedded timer by the page that it lies in. That spreads timers even if
// one goroutine prepares them all, and keeps neighbours in memory together.
func shardByAddress(t *Timer) int {
	page := uint32(uintptr(unsafe.Pointer(t)) >> pageBits)
	const scatter = 2654435769 // 2³²/φ
	return int(page * scatter >> 24)
}
