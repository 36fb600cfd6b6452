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
func (p *proof) isTableJump(s *state, side Side, target term.Term) bool {
	h := &s.halves[side]
	step := h.current()
	switch traits := p.Traits(target); {
	case step.Attr&cpu.Links != 0 || traits == 0:
		return false
	case traits&term.OneSided != 0:
		return true
	case len(p.entriesOf(h.at)) == 0:
		return false
	}
	if _, ok := p.tableOf(h.at, p.loadedTarget(s, side)); ok {
		return true
	}
	sp, known := p.frameOffset(side, p.force(p.read(h, cpu.In(p.unit.SP))))
	return step.Attr&cpu.Leaves == 0 || (!known && !p.exact || known && sp != 0) && h.at.context == nil && h.at.owner != nil
}

func (p *proof) isDynamic(x term.Term) bool { return p.Traits(x)&term.Dynamic != 0 }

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

// caseAt is the point that a jump to an address in its own function leads to, or nil.
func (p *proof) caseAt(h *half, target term.Term) *point {
	to, ok := p.ownPlace(target)
	side := h.at.section.side
	if f := p.meaning(target).function; f != nil && f == h.at.owner {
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
	scaled := p.simplify(p.knowing(s), p.force(index))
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
		if to != nil { // or else it is padding, or for an index that cannot occur
			visit(i, to)
		}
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
		for _, word := range p.dataCases(s, p.loadedTarget(s, Old)) {
			// An entry that would take the old code out of its function is one for another jump.
			if to := p.caseInData(s, Old, word); to != nil {
				follow(to, p.caseInData(s, New, word))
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
