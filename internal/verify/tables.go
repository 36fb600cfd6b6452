package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// A jump through a table in the code is worked out for each index, on each side. A table in
// data is loaded from like any memory, and the one variable that both sides then get stands
// for an entry's old target on one and its new target on the other.

// isTableJump reports whether a jump to a computed address stays in its function.
func (p *proof) isTableJump(h *half, side Side, target term.Term) bool {
	step := h.current()
	switch traits := p.Traits(target); {
	case step.Attr&cpu.Links != 0 || traits == 0:
		return false
	case traits&term.OneSided != 0:
		return true
	case len(p.entriesOf(h.at)) == 0:
		return false
	}
	if _, ok := p.tableOf(h.at, p.loadedTarget(h)); ok {
		return true
	}
	sp, known := p.frameOffset(side, p.force(p.read(h, cpu.In(p.unit.SP))))
	return step.Attr&cpu.Leaves == 0 || (!known && !p.exact || known && sp != 0) && h.at.context == nil && h.at.owner != nil
}

// entriesOf is the words of data that name places in the function that a point serves.
func (p *proof) entriesOf(pt *point) []place {
	if pt.owner == nil {
		return p.function.entries
	}
	return pt.owner.entries
}

func (p *proof) isDynamic(x term.Term) bool { return p.Traits(x)&term.Dynamic != 0 }

// table is the address of an entry in data, as a place and an offset that is computed.
type table struct {
	place
	index term.Term
}

// tableOf returns the table that a target was loaded from.
func (p *proof) tableOf(pt *point, target term.Term) (table, bool) {
	entry, _, _ := p.Find(target, p.isDynamic)
	address := p.loaded[entry]
	if address == junk {
		return table{}, false
	}
	start := p.fixedPart(address)
	base, offset := p.Split(start)
	t := table{place{p.meanings[base].section, offset}, p.Do(term.Sub, p.force(address), start)}
	if t.section == nil && !p.surveying && p.isSpilled(p.force(address)) {
		t.place = pt.table
	} else if p.surveying {
		pt.table = t.place
	}
	return t, slices.Contains(p.entriesOf(pt), t.place)
}

// fixedPart adds up the addresses in a sum as it was made, before numbers had been mixed in.
func (p *proof) fixedPart(v value) term.Term {
	if m := p.values[v]; m.op == term.Add {
		p.spend(1)
		return p.Do(term.Add, p.fixedPart(m.a), p.fixedPart(m.b))
	}
	if _, isNumber := p.Value(p.force(v)); isNumber || p.isDynamic(p.force(v)) {
		return p.Const(0)
	}
	return p.force(v)
}

// isSpilled reports whether an address adds something to a word that comes from a shared part
// of the frame. That is taken to hold the table that the survey saw stored there.
func (p *proof) isSpilled(address term.Term) bool {
	_, factor, _ := p.Find(address, func(x term.Term) bool {
		if p.loaded[x] == junk {
			return false
		}
		_, inFrame := p.frameOffset(Old, p.force(p.loaded[x]))
		return inFrame && p.Do(term.And, p.Do(term.Sub, address, x), p.Const(3)) == p.Const(0)
	})
	return factor == 1
}

// dataCases returns the words of data that the old code's jump may have read.
func (p *proof) dataCases(s *state, target term.Term) []place {
	pt := s.halves[Old].at
	all := p.entriesOf(pt)
	t, ok := p.tableOf(pt, target)
	if !ok {
		return all
	}
	count, bounded := p.bound(s.facts, p.simplify(p.known[0].of(s.facts), t.index), 2)
	if k, fixed := p.Value(t.index); fixed && !p.surveying && slices.Contains(all, place{t.section, t.offset + k}) {
		return []place{{t.section, t.offset + k}}
	}
	if !bounded && p.isVariable(t.place) {
		return all
	}
	first := slices.Index(all, t.place)
	last := first + 1
	for last < len(all) && all[last] == (place{t.section, t.offset + 4*uint32(last-first)}) &&
		(bounded && uint32(last-first) < count || !bounded && !p.startsTable(pt, all[last])) {
		last++
	}
	if bounded && uint32(last-first) < count && t.RefAt(t.offset+4*uint32(last-first)) != nil {
		p.giveUp("a jump table leads out of its function")
	}
	return all[first:last]
}

// isVariable reports whether data has a symbol, as the table of a computed goto does. Code
// may index that from any entry.
func (p *proof) isVariable(at place) bool {
	for _, sym := range at.unit.Files[Old].Symbols {
		if sym.Section == at.Section && at.offset-sym.Value < sym.Size {
			return true
		}
	}
	return false
}

// startsTable reports whether the code of a point's function names a place in data.
func (p *proof) startsTable(pt *point, at place) bool {
	return slices.ContainsFunc(pt.section.RefsIn(pt.owner.Start, pt.owner.End), func(ref cpu.Ref) bool {
		return ref.Symbol != nil && ref.Symbol.Section == at.Section && ref.Symbol.Value+ref.Addend == at.offset
	})
}

// caseInData is where a side's jump goes if it has read a word of data.
func (p *proof) caseInData(h *half, word place) *point {
	target := p.loadedTarget(h)
	if h.at.section.side == New {
		word.section = word.other
	}
	entry, factor, _ := p.Find(target, p.isDynamic)
	if factor != 1 || word.section == nil || word.RefAt(word.offset) == nil {
		p.giveUp("a jump's targets are not known")
	}
	to := p.Do(term.Add, p.Do(term.Sub, target, entry), p.linked(word.section, word.RefAt(word.offset)))
	if at, ok := p.ownPlace(to); ok && p.setsModeBit(p.read(h, h.current().A)) {
		to = p.inSection(place{at.section, at.offset | 1})
	}
	return p.caseAt(h, to)
}

func (p *proof) setsModeBit(v value) bool {
	m := p.values[v]
	return m.op == term.Or && p.force(m.b) == p.Const(1)
}

// loadedTarget is the target of the jump that a side is at, but for a Thumb bit that it sets.
func (p *proof) loadedTarget(h *half) term.Term {
	v := p.read(h, h.current().A)
	if p.setsModeBit(v) {
		v = p.values[v].a
	}
	return p.force(v)
}

// caseAt is the point that a jump to an address in its own function leads to, or nil.
func (p *proof) caseAt(h *half, target term.Term) *point {
	to, ok := p.ownPlace(target)
	side := h.at.section.side
	if f := p.meanings[target].function; f != nil && f == h.at.owner {
		to, ok = p.enter(f, side), true
	}
	if !ok || side == Old && (to.section != h.at.section || to.functionAt(to.offset) != h.at.owner || to.kindAt(to.offset) == 'd') {
		return nil
	}
	return p.landing(h.at, to, h.current().Attr)
}

// indexOf finds the index in how a target was made from a table in the code.
func (p *proof) indexOf(v value) (index value, table place, size uint32) {
	m := p.values[v]
	switch {
	case m.op == lookup:
		size, _ = p.Value(p.force(m.b))
		index, table, _ = p.indexOf(m.a)
		return index, table, size
	case m.op > term.Apply:
		return junk, table, 0
	}
	for _, pair := range [][2]value{{m.a, m.b}, {m.b, m.a}} {
		scaled := p.values[pair[1]]
		if at, ok := p.ownPlace(p.force(pair[0])); ok && m.op == term.Add && scaled.op == term.Shl && p.Traits(p.force(pair[1]))&term.OneSided == 0 {
			return scaled.a, at, 0
		}
	}
	if p.Traits(p.force(m.b))&term.OneSided != 0 {
		if index, table, size = p.indexOf(m.b); index != junk {
			return index, table, size
		}
	}
	return p.indexOf(m.a)
}

// withIndex works out a target again for one value of its index, or returns none.
func (p *proof) withIndex(v, index value, i uint32) term.Term {
	m := p.values[v]
	if v == index {
		return p.Const(i)
	}
	if p.spend(1); m.op > term.Apply && m.op != lookup {
		return p.force(v)
	}
	a, b := p.withIndex(m.a, index, i), p.withIndex(m.b, index, i)
	if a == 0 || b == 0 {
		return 0
	}
	if m.op != lookup {
		return p.Do(m.op, a, b)
	}
	size, _ := p.Value(b)
	if at, ok := p.ownPlace(a); ok {
		entry, _ := p.constantAt(at, size)
		return entry
	}
	return 0
}

// codeCases calls visit with each index that the old code's table has, and its target.
func (p *proof) codeCases(s *state, visit func(i uint32, to *point)) {
	h := &s.halves[Old]
	target := p.read(h, h.current().A)
	index, start, size := p.indexOf(target)
	if index == junk {
		p.giveUp("a jump's targets are not known")
	}
	scaled := p.simplify(p.known[0].of(s.facts), p.force(index))
	count, bounded := p.bound(s.facts, scaled, 0)
	if !bounded && size == 0 {
		count = p.countBranches(h.at, start)
	} else if !bounded {
		count = (start.dataEnd(start.offset) - start.offset) / size
	}
	if most := ^p.Known(scaled).Zeros; most < count && !p.surveying {
		count = most + 1
	}
	for i := range count {
		var to *point
		if address := p.withIndex(target, index, i); address != 0 {
			to = p.caseAt(h, p.recognise(address))
		}
		if to == nil && (bounded || i == 0) {
			p.giveUp("a jump table leads out of its function")
		}
		if to == nil {
			break
		}
		visit(i, to)
	}
}

// countBranches is the size of a table that is made of branches. Its last case may follow it
// in place of one.
func (p *proof) countBranches(from *point, start place) (count uint32) {
	for count = 1; ; count++ {
		pt := p.pointAt(pointKey{start.section, cpu.Position{Offset: start.offset + 4*(count-1)}, from.context})
		if !p.decode(pt) || len(pt.Steps) != 1 || pt.Steps[0].Kind != cpu.Jump || pt.Steps[0].A.Loc != cpu.Here {
			return count
		}
	}
}

// branchByTable takes both sides to each pair of targets.
func (p *proof) branchByTable(s *state) {
	before, after := &s.halves[Old], &s.halves[New]
	seen := map[[2]*point]bool{}
	var leftOver []value
	follow := func(to ...*point) {
		if to[Old] == nil || to[New] == nil {
			p.differ("a jump table leads out of the function")
		}
		if !seen[[2]*point(to)] {
			seen[[2]*point(to)] = true
			next := p.clone(s)
			next.stalled = notStalled
			for r := range p.general.All() {
				// What is left of the way to a table in the code says nothing once that has moved.
				if v := &next.halves[Old].regs[r]; slices.Contains(leftOver, *v) || p.values[*v].op == lookup {
					*v = undefined
				}
			}
			p.goTo(next, Old, to[Old])
			p.goTo(next, New, to[New])
			p.ready = append(p.ready, next)
		}
	}
	old, target := p.read(before, before.current().A), p.read(after, after.current().A)
	if p.Traits(p.force(old))&term.OneSided == 0 {
		p.compare(s, "the target of a jump", old, target)
		for _, word := range p.dataCases(s, p.loadedTarget(before)) {
			// An entry that would take the old code out of its function is one for another jump.
			if to := p.caseInData(before, word); to != nil {
				follow(to, p.caseInData(after, word))
			}
		}
		if len(seen) == 0 {
			p.giveUp("a jump's targets are not known")
		}
		return
	}
	oldIndex, start, _ := p.indexOf(old)
	leftOver = append(leftOver, old)
	for _, v := range before.regs[:cpu.FirstStatus] {
		if at, ok := p.ownPlace(p.values[v].term); ok && at == start {
			leftOver = append(leftOver, v)
		}
	}
	index, _, _ := p.indexOf(target)
	if oldIndex == junk || index == junk {
		p.giveUp("a jump's targets are not known")
	}
	p.compare(s, "the index of a jump table", oldIndex, index)
	p.codeCases(s, func(i uint32, to *point) {
		address := p.withIndex(target, index, i)
		if address == 0 {
			p.differ("a jump table is cut short")
		}
		follow(to, p.caseAt(after, p.recognise(address)))
	})
}
