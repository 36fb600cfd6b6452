package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// entriesOf is the words of data that name places in the function that a point serves.
func (p *proof) entriesOf(pt *point) []place {
	if pt.owner == nil {
		return p.function.entries
	}
	return pt.owner.entries
}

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
	t := table{place{p.meaning(base).section, offset}, p.Do(term.Sub, p.force(address), start)}
	if t.section == nil && !p.surveying && pt.flow != nil && p.isSpilled(p.force(address)) {
		t.place = pt.table
	} else if p.surveying {
		pt.table = t.place
	}
	return t, slices.Contains(p.entriesOf(pt), t.place)
}

// isSpilled reports whether an address adds something to a word that comes from a shared part
// of the frame. That is taken to hold the table that the survey saw stored there.
func (p *proof) isSpilled(address term.Term) bool {
	isReloaded := func(x term.Term) bool {
		if p.loaded[x] == junk {
			return false
		}
		_, inFrame := p.frameOffset(Old, p.force(p.loaded[x]))
		return inFrame
	}
	_, factor, _ := p.Find(address, func(x term.Term) bool {
		index := p.Do(term.Sub, address, x)
		return isReloaded(x) && (isReloaded(index) || p.Do(term.And, index, p.Const(3)) == p.Const(0))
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
	count, bounded := p.bound(s.facts, p.simplify(p.knowing(s), t.index), 2)
	if k, fixed := p.Value(t.index); fixed && !p.surveying && slices.Contains(all, place{t.section, t.offset + k}) {
		return []place{{t.section, t.offset + k}}
	}
	if !bounded && p.isVariable(t.place) {
		return all
	}
	first := slices.Index(all, t.place)
	last := first + 1
	if !bounded {
		// Clang points the entry for an index that cannot occur past the function's end.
		for at := (place{t.section, t.offset + 4}); last < len(all) && t.RefAt(at.offset) != nil && !p.startsTable(pt, at); at.offset += 4 {
			if all[last] == at {
				last++
			}
		}
		return all[first:last]
	}
	for last < len(all) && all[last] == (place{t.section, t.offset + 4*uint32(last-first)}) && uint32(last-first) < count {
		last++
	}
	if uint32(last-first) < count && t.RefAt(t.offset+4*uint32(last-first)) != nil {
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
	if p.namedData[pt.owner] == nil {
		named := map[Location]bool{}
		for _, ref := range pt.section.RefsIn(pt.owner.Start, pt.owner.End) {
			if ref.Symbol != nil {
				named[Location{ref.Symbol.Section, ref.Symbol.Value + ref.Addend}] = true
			}
		}
		p.namedData[pt.owner] = named
	}
	return p.namedData[pt.owner][Location{at.Section, at.offset}]
}

// caseInData is where a side's jump goes if it has read a word of data.
func (p *proof) caseInData(s *state, side Side, word place) *point {
	h, target := &s.halves[side], p.loadedTarget(s, side)
	if side == New {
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
// What is added to an entry, and is the old code's base for the GOT, is the global pointer.
func (p *proof) loadedTarget(s *state, side Side) term.Term {
	h := &s.halves[side]
	v := p.read(h, h.current().A)
	if p.setsModeBit(v) {
		v = p.values[v].a
	}
	target := p.force(v)
	if p.unit.GP != cpu.Nowhere && s.halves[Old].regs[p.unit.GP] > undefined {
		base := p.force(s.halves[Old].regs[p.unit.GP])
		_, isNumber := p.Value(base) // as it may be where Clang uses the register like any other
		if entry := p.Do(term.Sub, target, base); !isNumber && p.IsVar(entry) && p.isDynamic(entry) {
			return p.Do(term.Add, entry, p.globalPointer)
		}
	}
	return target
}
