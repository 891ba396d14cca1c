package expiry

import "math/bits"

// A holeSet is a set of entry numbers that finds its least quickly. The zero set is empty.
type holeSet struct {
	count int
	pages []*holePage
	first int // no earlier page has a hole
}

// A holePage is a bit for each of pageSize numbers, and a summary with a bit for each word in use.
type holePage struct {
	summary uint64
	words   [64]uint64
}

const pageSize = 64 * 64

func (s *holeSet) add(n uint32) {
	i := int(n / pageSize)
	for len(s.pages) <= i {
		s.pages = append(s.pages, new(holePage))
	}
	p := s.pages[i]
	p.words[n/64%64] |= 1 << (n % 64)
	p.summary |= 1 << (n / 64 % 64)
	s.count, s.first = s.count+1, min(s.first, i)
}

// remove removes n, which must be in s.
func (s *holeSet) remove(n uint32) {
	p := s.pages[n/pageSize]
	p.words[n/64%64] &^= 1 << (n % 64)
	if p.words[n/64%64] == 0 {
		p.summary &^= 1 << (n / 64 % 64)
	}
	s.count--
}

// takeLeast removes and returns the least number. The set must not be empty.
func (s *holeSet) takeLeast() uint32 {
	for s.pages[s.first].summary == 0 {
		s.first++
	}
	p := s.pages[s.first]
	word := bits.TrailingZeros64(p.summary)
	n := uint32(s.first*pageSize + word*64 + bits.TrailingZeros64(p.words[word]))
	s.remove(n)
	return n
}

// trim gives back the pages for numbers from size on, none of which is in s.
func (s *holeSet) trim(size int) {
	for len(s.pages) > size/pageSize+1 {
		s.pages = dropLast(s.pages)
	}
}
