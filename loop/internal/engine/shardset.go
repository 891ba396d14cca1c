package engine

import "math/bits"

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
