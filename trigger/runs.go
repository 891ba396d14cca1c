package trigger

// This file turns a pattern's bit sets back into lists, for writing them.

func valuesOf(set uint64) (values []int) {
	for ; set != 0; set &= set - 1 {
		values = append(values, lowest(set))
	}
	return values
}

// runsOf shortens ascending values: three or more neighbours make one run, and
// so do five or more at a wider step.
func runsOf(values []int) (runs []run) {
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
		runs, values = append(runs, run{values[0], values[n-1], step}), values[n:]
	}
	return runs
}

// spans names ascending values, joining the ends of three or more neighbours
// with to.
func spans(values []int, to string, name func(int) string) (items []string) {
	for _, r := range runsOf(values) {
		if r.step == 1 && r.last > r.first {
			items = append(items, name(r.first)+to+name(r.last))
			continue
		}
		for v := r.first; v <= r.last; v += r.step {
			items = append(items, name(v))
		}
	}
	return items
}

// listedYears returns the years of a dialect's pattern in order.
func (p *pattern) listedYears() (years []int) {
	for y := p.nextYear(0); y <= lastYear; y = p.nextYear(y + 1) {
		years = append(years, y)
	}
	return years
}

func (f *field) all() uint64 { return atLeast(1<<(f.max+1)-1, f.min) }

const allWeekdays = 1<<7 - 1

func (d daySet) isEveryDay() bool {
	return d.numbered == dayField.all() || d.nth == allWeekdays*everyWeek
}

// splitWeekdays separates the weekdays that d has in every week from the rest of d.
func (d daySet) splitWeekdays() (weekdays uint64, others daySet) {
	weekdays = d.nth & (d.nth >> 7) & (d.nth >> 14) & (d.nth >> 21) & (d.nth >> 28)
	d.nth &^= weekdays * everyWeek
	return weekdays, d
}
