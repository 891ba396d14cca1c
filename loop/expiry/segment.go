package expiry

// A slot holds a key's hash and the number of its entry. It is free while its hash is zero.
type slot struct{ hash, entry uint32 }

// A segment is a small hash table with linear probing. It always has a free slot.
type segment struct {
	slots  []slot
	count  int
	filter filter // of every hash in slots; the recent segment has none
}

// A segment of this many slots is not shrunk, so that a small map settles and stops allocating.
const smallSegment = 128

func newSegment(count int) segment {
	slots := count*5/2 + 8
	return segment{slots: make([]slot, slots), filter: newFilter(slots)}
}

func (s *segment) crowded() bool { return s.count*8 >= len(s.slots)*5 }
func (s *segment) sparse() bool  { return s.count*10 < len(s.slots) && len(s.slots) > smallSegment }

// merged returns a new segment, of the size that suits the contents of parts.
func merged(parts ...segment) segment {
	count := 0
	for _, part := range parts {
		count += part.count
	}
	s := newSegment(count)
	for _, part := range parts {
		for _, each := range part.slots {
			if each.hash != 0 {
				s.insert(each)
			}
		}
	}
	return s
}

// home returns the place where the search for a hash starts. It uses the high bits, because the low
// ones chose the shard and the segment.
func (s *segment) home(hash uint32) int { return int(uint64(hash) * uint64(len(s.slots)) >> 32) }

func (s *segment) after(i int) int {
	if i+1 == len(s.slots) {
		return 0
	}
	return i + 1
}

// distance returns how many probes lead from one place to another.
func (s *segment) distance(from, to int) int {
	if to < from {
		to += len(s.slots)
	}
	return to - from
}

// locate returns the place of a slot, or else the free one where it belongs.
func (s *segment) locate(wanted slot) int {
	i := s.home(wanted.hash)
	for s.slots[i] != wanted && s.slots[i].hash != 0 {
		i = s.after(i)
	}
	return i
}

func (s *segment) insert(added slot) { s.insertAt(s.locate(added), added) }

// insertAt fills a free place. It may rebuild s.
func (s *segment) insertAt(i int, added slot) {
	s.slots[i] = added
	s.count++
	s.filter.add(added.hash)
	if s.crowded() {
		*s = merged(*s)
	} else if s.filter.added > len(s.slots) {
		s.filter.reset(s.slots)
	}
}

// remove frees a place, and moves back the slots that were probed past it.
func (s *segment) remove(hole int) {
	for i := s.after(hole); s.slots[i].hash != 0; i = s.after(i) {
		if s.distance(s.home(s.slots[i].hash), i) >= s.distance(hole, i) {
			s.slots[hole], hole = s.slots[i], i
		}
	}
	s.slots[hole] = slot{}
	s.count--
}
