package share

import (
	"container/heap"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// queue is a heap of repeats, the most promising first.
type queue []*repeat

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q queue) Less(i, j int) bool {
	a, b := q[i], q[j]
	if a.priority != b.priority {
		return a.priority > b.priority
	}
	return a.length > b.length || a.length == b.length && a.starts[0] < b.starts[0]
}
func (q *queue) Push(r any) { *q = append(*q, r.(*repeat)) }
func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// takeBest outlines repeats greedily, and reports whether it did any. Only trying one
// shows what it really saves, so one that disappoints is undone and waits its turn.
func (o *outliner) takeBest(repeats []*repeat) (changed bool) {
	const mostTrials, closeEnough = 3, 0.9
	q := queue(repeats)
	heap.Init(&q)
	overtaken := func(r *repeat) bool { return len(q) > 0 && r.priority < closeEnough*q[0].priority }
	for len(q) > 0 {
		r := heap.Pop(&q).(*repeat)
		if o.estimate(r) <= 0 {
			continue
		}
		if overtaken(r) {
			heap.Push(&q, r)
			continue
		}
		d, fits := o.try(r)
		switch r.trials++; {
		case r.gain <= 0:
			o.rollBack(0)
			continue
		case overtaken(r) && r.trials < mostTrials:
			o.rollBack(0)
		default:
			o.commit(d, fits)
			// The sites that did not fit may yet agree among themselves.
			if r.trials, changed = 0, true; o.estimate(r) <= 0 {
				continue
			}
		}
		heap.Push(&q, r)
	}
	return changed
}

// try fits as many sites as gain by it, and sets the repeat's gain.
func (o *outliner) try(r *repeat) (*draft, []fitting) {
	sites := slices.Grow(o.sites[:0], len(r.starts))
	o.sites = sites
	for _, start := range r.starts {
		if s, _ := o.siteAt(start, r.length); len(sites) == 0 || sites[len(sites)-1].end <= start {
			sites = append(sites, s)
		}
	}
	model := o.chooseModel(sites, r.length)
	d := o.makeDraft(model, r.length, sites)
	if d == nil {
		r.gain = 0
		return nil, nil
	}
	// Sites that fit as they are go first, or renaming for another could spoil them.
	differs := func(s site) bool {
		for i, in := range d.body {
			if !slices.EqualFunc(in.Explicit(), o.places[s.start+int32(i)].inst.Explicit(), func(a, b mir.Operand) bool { return a.Reg == b.Reg }) {
				return true
			}
		}
		return false
	}
	same, others := sites[:0], o.otherSites[:0]
	for _, s := range sites {
		if differs(s) {
			others = append(others, s)
		} else if d.isNew || s != model {
			same = append(same, s)
		}
	}
	fits := slices.Grow(o.fits[:0], len(sites))
	o.fits = fits
	gain, hope := -d.bytes, 0
	sites, o.otherSites = append(same, others...), others
	for _, s := range sites {
		hope += o.mostSaving(s)
	}
	for _, s := range sites {
		if gain+hope <= 0 {
			break
		}
		hope -= o.mostSaving(s)
		mark := len(o.changes)
		fits = append(fits, fitting{outliner: o, site: s, draft: d})
		if saving := fits[len(fits)-1].fit(); saving > 0 {
			gain += saving
		} else {
			fits = fits[:len(fits)-1]
			o.rollBack(mark)
		}
	}
	r.rate(gain, len(fits))
	return d, fits
}

// mostSaving is what a site would save if it fitted as it is, and filled a delay slot.
func (o *outliner) mostSaving(s site) int {
	saving := o.bytesOf(s) - callBytes
	if o.delayed {
		saving += callBytes
	}
	return max(saving, 0)
}

// commit makes a trial stand.
func (o *outliner) commit(d *draft, fits []fitting) {
	o.keepChanges()
	if d.isNew {
		o.Routines, o.bySymbol[d.Symbol] = append(o.Routines, d.Routine), d.Routine
	}
	last := d.Blocks[0].Last()
	for i := range fits {
		f := &fits[i]
		// The routine must leave all that any user needs of it.
		needed := f.places[f.at].live & (d.writes | mir.StateRegs)
		if f.last != nil {
			needed |= f.last.Reads
		}
		last.Reads |= needed &^ last.Defs()
		for _, in := range f.parts {
			if arg := in.Find(mir.KindConst); arg != nil {
				f.fn.literals[arg.Const().Key()]--
			}
		}
		f.parts[0].Notes = nil
		asInRoutine(f.parts, d.body)
		o.Replaced[f.enter.Callee] = f.parts
	}
	if !d.isNew {
		// What was known to be dead in it no longer is.
		r := &d.runs[0]
		r.touch()
		for i := r.head; i < r.end; i++ {
			o.places[i].token = 0
		}
	}
}
