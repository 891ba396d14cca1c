package expiry

// close closes the map, and moves every entry that expired has not been given to the leftovers.
func (d *dispatcher[K, V]) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	l := d.m.layout.Load()
	if l == nil {
		return
	}
	l.retire(func() { d.m.layout.Store(nil) })
	for i := range l.shards {
		d.leftovers = append(d.leftovers, l.shards[i].table.parts()...)
		d.leftovers = append(d.leftovers, l.shards[i].overdue)
	}
	for _, b := range d.batches {
		d.leftovers = append(d.leftovers, b.takeAll())
	}
	d.batches, d.spare = nil, nil
	d.stopIfIdle()
}

func (d *dispatcher[K, V]) dropLeftovers() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.leftovers = nil
}

// takeLeftover removes one entry from the leftovers. It reports false if none is left.
func (d *dispatcher[K, V]) takeLeftover() (e entry[K, V], ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for e.isHole() && len(d.leftovers) > 0 {
		part := &d.leftovers[len(d.leftovers)-1]
		if len(*part) == 0 {
			d.leftovers = dropLast(d.leftovers)
			continue
		}
		e, (*part)[0] = (*part)[0], entry[K, V]{}
		*part = (*part)[1:]
	}
	return e, !e.isHole()
}
