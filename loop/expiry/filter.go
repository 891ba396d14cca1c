package expiry

// A filter is a Bloom filter of hashes, with two bits for each in one word. It is a tenth the size
// of its segment, and so can stay in the cache when that does not.
type filter struct {
	words []uint64
	added int // since it was last cleared; a removal leaves its bits set
}

func newFilter(slots int) filter { return filter{words: make([]uint64, slots/12+1)} }

// bitsOf returns a hash's word, and its two bits there. It mixes the hash first, because all the
// hashes of a segment share their low bits.
func (f *filter) bitsOf(hash uint32) (word *uint64, bits uint64) {
	scattered := hash * 2654435769
	return &f.words[uint64(hash)*uint64(len(f.words))>>32], 1<<(scattered>>26) | 1<<(scattered>>20%64)
}

func (f *filter) add(hash uint32) {
	word, bits := f.bitsOf(hash)
	*word |= bits
	f.added++
}

func (f *filter) mayHold(hash uint32) bool {
	word, bits := f.bitsOf(hash)
	return *word&bits == bits
}

// reset makes f hold the hashes of these slots, and no others.
func (f *filter) reset(slots []slot) {
	clear(f.words)
	f.added = 0
	for _, each := range slots {
		if each.hash != 0 {
			f.add(each.hash)
		}
	}
}
