package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// inGOT restates a slot's offset from the GOT plus a value that has been lost track of. The
// old code has nothing but the GOT's address to add to that, and the new may add the same.
func (p *proof) inGOT(s *state, side Side, address term.Term) term.Term {
	if !p.process && p.unit.GP == cpu.Nowhere {
		return address
	}
	slot, factor, _ := p.Find(address, func(x term.Term) bool {
		function, _, ok := p.Parts(x, term.Apply)
		return ok && function == p.Const(slotOf)
	})
	if factor != 1 || slot == address {
		return address
	}
	base := p.Do(term.Sub, address, p.Do(term.Sub, slot, p.globalPointer))
	if side == Old && p.IsVar(base) && !slices.Contains(p.gotBases, base) {
		p.gotBases = append(p.gotBases, base)
	}
	isBase := func(old term.Term) bool {
		return old == base || side == New && slices.Contains(p.candidatesFor(old), base)
	}
	if slices.ContainsFunc(p.gotBases, isBase) {
		return slot
	}
	if p.unit.GP == cpu.Nowhere {
		return address
	}
	// The old code uses a base that is undefined only after a call that does not return.
	if gp := s.halves[Old].regs[p.unit.GP]; isBase(p.values[gp].term) || p.isUndefined(gp) && slices.Contains(p.gotBases, p.values[gp].term) {
		return slot
	}
	return address
}

// notePureLoad records a load that is meant for the GOT, but whose base is not known to be that.
func (p *proof) notePureLoad(side Side, address term.Term) {
	if p.pureLoads[side] == nil {
		p.pureLoads[side] = map[term.Term]bool{}
	}
	p.pureLoads[side][address] = true
}

// checkPureLoads refuses such a load that only the new code makes. It may fault, even if
// nothing uses its result.
func (p *proof) checkPureLoads() {
	for address := range p.pureLoads[New] {
		if !p.pureLoads[Old][address] {
			p.last = [2]*point{}
			p.differ("it loads through what may not be the global pointer")
		}
	}
}
