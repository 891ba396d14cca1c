package calendar

import "math/bits"

// A Set holds numbers from 0 to 63. Bit n stands for the number n.
type Set uint64

// Range returns the numbers from first to last.
func Range(first, last int) Set { return (Set(2)<<uint(last) - 1).AtLeast(first) }

// Has reports whether n is in s.
func (s Set) Has(n int) bool { return s>>uint(n)&1 != 0 }

// AtLeast returns s without the numbers below n.
func (s Set) AtLeast(n int) Set { return s >> uint(n) << uint(n) }

// Lowest returns the lowest number of a set that is not empty.
func (s Set) Lowest() int { return bits.TrailingZeros64(uint64(s)) }

// WithoutLowest returns s without its lowest number.
func (s Set) WithoutLowest() Set { return s & (s - 1) }

// Len returns how many numbers s holds.
func (s Set) Len() int { return bits.OnesCount64(uint64(s)) }

// Values returns the numbers of s in order.
func (s Set) Values() (values []int) {
	for ; s != 0; s = s.WithoutLowest() {
		values = append(values, s.Lowest())
	}
	return values
}

// A Run is the numbers First, First+Step and so on, up to Last.
type Run struct{ First, Last, Step int }

// RunsOf shortens a list of ascending values. Three or more neighbours make one
// run, and so do five or more at a wider step.
func RunsOf(values []int) (runs []Run) {
	for len(values) > 0 {
		n, step := 1, 1
		if len(values) > 1 {
			step = values[1] - values[0]
		}
		for n < len(values) && values[n]-values[n-1] == step {
			n++
		}
		if n < 3 || step > 1 && n < 5 {
			n, step = 1, 1
		}
		runs = append(runs, Run{values[0], values[n-1], step})
		values = values[n:]
	}
	return runs
}
