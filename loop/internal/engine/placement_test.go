package engine

import (
	"testing"
	"unsafe"
)

func TestNewTimersInAPageShareAShardUntilThePageIsBegunAgain(t *testing.T) {
	const perPage = 1 << pageBits / unsafe.Sizeof(Timer{})
	timers := make([]Timer, 8*perPage) // so large an object begins a page
	page := uint32(uintptr(unsafe.Pointer(&timers[0])) >> pageBits)
	remember := func(page, shard uint32) { pageShards[uint8(page)].Store(page*MaxShards + shard) }
	for shard := range uint32(MaxShards) {
		remember(page, shard)
		if got := shardOfNew(&timers[1+shard]); got != int(shard) {
			t.Fatalf("shard %d in a page that has %d", got, shard)
		}
	}

	// The caller's own shard may be any, but hardly each in turn.
	for name, c := range map[string]struct {
		rememberedPage uint32
		timer          *Timer
	}{
		"the first in a page":  {page, &timers[0]},
		"another page's entry": {page + uint32(len(pageShards)), &timers[1]},
	} {
		kept := 0
		for shard := range uint32(MaxShards) {
			remember(c.rememberedPage, shard)
			got := shardOfNew(c.timer)
			if next := shardOfNew(&timers[2]); next != got {
				t.Fatalf("%s: shard %d, and then %d", name, got, next)
			}
			if got == int(shard) {
				kept++
			}
		}
		if kept == MaxShards {
			t.Errorf("%s: the old shard was kept", name)
		}
	}
}

func TestShardsShareNoCacheLine(t *testing.T) {
	const line = 64
	var s shard
	if unsafe.Sizeof(uintptr(0)) != 8 || unsafe.Sizeof(s.mu) != 8 {
		t.Skip("the padding is for 64-bit systems, without yield points")
	}
	if lock, size := unsafe.Offsetof(s.mu), unsafe.Sizeof(s); lock != line || size%line != 0 {
		t.Errorf("a shard takes %d bytes, and its lock is at %d", size, lock)
	}
}
