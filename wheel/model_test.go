package wheel

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// A driver applies each operation to a wheel and to a brute-force model.
type driver struct {
	*testing.T
	wheel   Wheel[int]
	entries [48]Entry[int]

	now       uint64
	deadlines [48]uint64
	waiting   []int    // in the order scheduled
	expired   []int    // in the order to be popped
	withdrawn []uint64 // future deadlines that entries were taken from
}

func (d *driver) forget(id int) (wasScheduled bool) {
	if i := slices.Index(d.waiting, id); i >= 0 {
		d.waiting = slices.Delete(d.waiting, i, i+1)
		d.withdrawn = append(d.withdrawn, d.deadlines[id])
		return true
	}
	if i := slices.Index(d.expired, id); i >= 0 {
		d.expired = slices.Delete(d.expired, i, i+1)
		return true
	}
	return false
}

func (d *driver) schedule(id int, deadline uint64) {
	d.wheel.Schedule(&d.entries[id], deadline)
	d.forget(id)
	d.deadlines[id] = deadline
	if deadline <= d.now {
		d.expired = append(d.expired, id)
	} else {
		d.waiting = append(d.waiting, id)
	}
}

func (d *driver) cancel(id int) {
	if got, want := d.wheel.Cancel(&d.entries[id]), d.forget(id); got != want {
		d.Fatalf("Cancel(%d) = %v, want %v", id, got, want)
	}
}

func (d *driver) advance(now uint64) {
	d.wheel.Advance(now)
	d.now = max(d.now, now)
	slices.SortStableFunc(d.waiting, func(a, b int) int { return cmp.Compare(d.deadlines[a], d.deadlines[b]) })
	for len(d.waiting) > 0 && d.deadlines[d.waiting[0]] <= d.now {
		d.expired = append(d.expired, d.waiting[0])
		d.waiting = d.waiting[1:]
	}
	d.withdrawn = slices.DeleteFunc(d.withdrawn, func(tick uint64) bool { return tick <= d.now })
}

func (d *driver) pop() {
	var want *Entry[int]
	if len(d.expired) > 0 {
		want = &d.entries[d.expired[0]]
		d.expired = d.expired[1:]
	}
	if got := d.wheel.Pop(); got != want {
		d.Fatalf("Pop = %+v, want %+v", got, want)
	}
}

func (d *driver) checkContents() {
	if got, want := d.wheel.Len(), len(d.waiting)+len(d.expired); got != want || d.wheel.Now() != d.now {
		d.Fatalf("Len, Now = %d, %d; want %d, %d", got, d.wheel.Now(), want, d.now)
	}
	for id := range d.entries {
		e := &d.entries[id]
		scheduled := slices.Contains(d.waiting, id) || slices.Contains(d.expired, id)
		if e.Scheduled() != scheduled || e.Deadline() != d.deadlines[id] || e.Value != id {
			d.Fatalf("entry %d is %+v; want scheduled %v for %d", id, e, scheduled, d.deadlines[id])
		}
		if !scheduled && e.next != nil {
			d.Fatalf("entry %d keeps another alive after leaving the wheel", id)
		}
	}
}

func (d *driver) checkNext() {
	tick, ok := d.wheel.Next()
	if ok != (len(d.waiting)+len(d.expired) > 0) {
		d.Fatalf("Next reports %v with %d entries", ok, d.wheel.Len())
	}
	want := uint64(math.MaxUint64)
	for _, id := range d.waiting {
		want = min(want, d.deadlines[id])
	}
	if len(d.expired) > 0 {
		want = d.now
	}
	excused := tick < want && slices.Contains(d.withdrawn, tick)
	if ok && tick != want && !excused {
		d.Fatalf("Next = %d at %d, want %d", tick, d.now, want)
	}
}

// members returns the entries of l, having checked its links.
func (d *driver) members(l *list[int]) (entries []*Entry[int]) {
	link := &l.head
	for e := l.head; e != nil; e = e.next {
		if e.link != link {
			d.Fatalf("entry %d has a wrong back link", e.Value)
		}
		entries = append(entries, e)
		link = &e.next
	}
	if l.head != nil && l.tail != link {
		d.Fatal("a list has a wrong tail")
	}
	return entries
}

func (d *driver) checkShape() {
	w := &d.wheel
	found := len(d.members(&w.expired))
	if found != len(d.expired) {
		d.Fatalf("%d entries are expired, want %d", found, len(d.expired))
	}
	for level := range w.slots {
		for index := range w.slots[level] {
			s := &w.slots[level][index]
			if marked := w.occupied[level]>>index&1 == 1; marked != (s.head != nil) {
				d.Fatalf("slot %d/%d has the wrong occupied bit", level, index)
			}
			if s.head == nil {
				continue
			}
			for _, e := range d.members(&s.list) {
				found++
				deadline, now, wantLevel := e.deadline, w.now, 0
				for ; deadline/64 != now/64; wantLevel++ {
					deadline, now = deadline/64, now/64
				}
				if level != wantLevel || uint64(index) != deadline%64 || s.earliest > e.deadline || s.earliest <= w.now {
					d.Fatalf("at %d, deadline %d is in slot %d/%d with earliest %d", w.now, e.deadline, level, index, s.earliest)
				}
			}
		}
	}
	if found != w.Len() {
		d.Fatalf("found %d entries, Len is %d", found, w.Len())
	}
}

// tickNear returns a tick within about 2^spread of now, often beside the
// boundary of a level, and never wrapped around.
func tickNear(rng *rand.Rand, now uint64, spread int) uint64 {
	width := rng.IntN(spread + 1)
	span := rng.Uint64() >> (64 - width)
	switch rng.IntN(8) {
	case 0:
		return now - min(now, span)
	case 1, 2:
		lastOfBlock := now | (1<<(width/digitBits*digitBits) - 1)
		return lastOfBlock + min(rng.Uint64N(3), math.MaxUint64-lastOfBlock)
	default:
		return now + min(span, math.MaxUint64-now)
	}
}

func (d *driver) step(rng *rand.Rand, spread int) {
	id := rng.IntN(len(d.entries))
	switch rng.IntN(12) {
	case 0, 1, 2, 3:
		d.schedule(id, tickNear(rng, d.now, spread))
	case 4:
		d.schedule(id, d.deadlines[rng.IntN(len(d.entries))])
	case 5:
		d.cancel(id)
	case 6:
		d.advance(tickNear(rng, d.now, max(spread-4, 1)))
	case 7:
		tick, _ := d.wheel.Next()
		d.advance(tick)
	default:
		d.pop()
	}
}

func TestAgainstModel(t *testing.T) {
	runs := 4
	if testing.Short() {
		runs = 1
	}
	for _, start := range []uint64{0, 1<<36 - 100, 1<<63 - 5000, math.MaxUint64 - 1<<20} {
		for _, spread := range []int{4, 8, 14, 26, 45, 64} {
			t.Run(fmt.Sprintf("start=%#x/spread=%d", start, spread), func(t *testing.T) {
				t.Parallel()
				rng := rand.New(rand.NewPCG(start, uint64(spread)))
				for range runs {
					d := &driver{T: t}
					for id := range d.entries {
						d.entries[id].Value = id
					}
					d.advance(start)
					for range 600 {
						d.step(rng, spread)
						d.checkContents()
						d.checkNext()
						d.checkShape()
					}
				}
			})
		}
	}
}
