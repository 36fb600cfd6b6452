package share

// journal holds the changes since the last one that stood, so that they can be taken back.
type journal struct {
	changes []change
	// chains holds the places of the swaps, and replaced what was in the sites.
	chains   []int32
	replaced []place
}

// change is a swap along the last count places in chains, or else a new content for count
// places from start.
type change struct {
	swap         exchange
	start, count int32
}

func (c change) isSwap() bool { return c.swap.a != c.swap.b }

// rollBack takes back changes until so many are left.
func (o *outliner) rollBack(to int) {
	for ; len(o.changes) > to; o.changes = o.changes[:len(o.changes)-1] {
		if c := o.changes[len(o.changes)-1]; c.isSwap() {
			kept := len(o.chains) - int(c.count)
			o.exchangeAlong(o.chains[kept:], c.swap)
			o.chains = o.chains[:kept]
		} else {
			kept := len(o.replaced) - int(c.count)
			copy(o.places[c.start:], o.replaced[kept:])
			o.replaced = o.replaced[:kept]
		}
	}
}

// keepChanges makes the changes stand.
func (o *outliner) keepChanges() {
	for _, i := range o.chains {
		o.places[i].run.touch()
	}
	for i := range o.replaced {
		o.replaced[i].run.touch()
	}
	o.changes, o.chains, o.replaced = o.changes[:0], o.chains[:0], o.replaced[:0]
}

func (r *run) touch() { r.changed, r.fn.changed = true, true }
