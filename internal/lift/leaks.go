package lift

import (
	"iter"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A function is exported if it may be called from where no call is seen. Reach marks
// those that data or the outside names, and this file those whose address code lets go.

// markLeaked marks the units that this one refers to other than by a call that is understood.
func (u *Unit) markLeaked() {
	mark := func(units ...*Unit) {
		for _, to := range units {
			if to != nil {
				to.exported = true
			}
		}
	}
	if !u.regular() {
		for i := range u.Fixups {
			mark(u.program.unitNamed(&u.Fixups[i].Ref))
		}
		mark(u.takes...)
		mark(u.branchesTo...)
		return
	}
	for i := range u.sites {
		if s := &u.sites[i]; !s.trusted && !s.indirect {
			mark(u.program.unitNamed(s.inst.Find(mir.KindRef).Ref()))
		}
	}
	mark(u.addressed...)
}

// unitNamed is the unit that a reference from code leads into, or nil.
func (p *Program) unitNamed(ref *mir.Ref) *Unit {
	if ref.Symbol == nil {
		return nil
	}
	if !p.NamesPlace(ref) {
		ref = &mir.Ref{Symbol: ref.Symbol}
	}
	to, _ := p.Resolve(ref)
	return to
}

// findAddressed returns the units whose address this one loads for more than a call, but for
// those that are exported anyway.
func (u *Unit) findAddressed() (units []*Unit) {
	for _, to := range u.addressesLetGo(func(to *Unit) bool { return !to.exported }) {
		units = append(units, to)
	}
	return units
}

// addressesLetGo yields where the address of a wanted unit is loaded for more than calls that
// say whom they call.
func (u *Unit) addressesLetGo(wanted func(*Unit) bool) iter.Seq2[place, *Unit] {
	return func(yield func(place, *Unit) bool) {
		p, search := u.program, holderSearch{Unit: u}
		for _, b := range u.Func.Blocks {
			for i, in := range b.Insts {
				for k := range in.Args {
					switch arg := &in.Args[k]; {
					case arg.Kind == mir.KindConst:
						for r := range arg.Const().Refs {
							if to := p.unitNamed(&arg.Const().Refs[r].Ref); to != nil && wanted(to) && !yield(place{b, i}, to) {
								return
							}
						}
					case arg.Kind == mir.KindRef && in.Flow != mir.Call && in.Flow != mir.TailCall:
						to, _ := p.Resolve(arg.Ref())
						if to == nil || !wanted(to) || p.Target.IsMarker(arg.Ref().Type) {
							continue
						}
						whole, upper := u.machine.LoadsAddress(in)
						if !upper && (!whole || !search.onlyCalls(place{b, i + 1}, in.Args[0].Reg, to)) && !yield(place{b, i}, to) {
							return
						}
					}
				}
			}
		}
	}
}

// holderSearch follows the registers that hold the address of a unit.
type holderSearch struct {
	*Unit
	// seen holds the registers that each block has been entered with. Where they met no
	// use at all, that stands for later searches too.
	seen   []mir.RegSet
	visits []holderVisit
	// met says that the last search met a use beyond its first block.
	met bool
}

type holderVisit struct {
	place
	holders mir.RegSet
}

// onlyCalls reports whether the address of a unit, which a register holds at a place,
// goes nowhere but into calls that say whom they call.
func (h *holderSearch) onlyCalls(from place, holder mir.Reg, to *Unit) bool {
	if h.seen == nil {
		h.seen = make([]mir.RegSet, len(h.Func.Blocks))
	}
	for i := 0; h.met && i < len(h.visits); i++ {
		h.seen[h.visits[i].block.ID] = 0
	}
	h.visits, h.met = append(h.visits[:0], holderVisit{from, holder.Set()}), false
	for i := 0; i < len(h.visits); i++ {
		v := h.visits[i]
		holders, called, ok := h.follow(v.block.Insts[v.index:], v.holders, to)
		if h.met = h.met || !ok || called && i > 0; !ok {
			return false
		}
		for _, next := range v.block.Succs {
			if more := holders &^ h.seen[next.ID]; more != 0 {
				h.seen[next.ID], h.visits = h.seen[next.ID]|more, append(h.visits, holderVisit{place{next, 0}, more})
			}
		}
	}
	return true
}

// follow returns the registers that hold the address after some instructions, and whether
// those call it, unless they let it go.
func (h *holderSearch) follow(insts []*mir.Inst, holders mir.RegSet, to *Unit) (after mir.RegSet, called, ok bool) {
	for i := 0; i < len(insts) && holders != 0; i++ {
		in := insts[i]
		named, made := operandRegs(in)
		used, passed := named&^in.Reads&holders != 0, mir.RegSet(0)
		switch holders &^= made &^ in.Writes; {
		case in.Flow == mir.Return:
			passed = h.abi.results
		case in.RunsOtherCode():
			if passed = h.abi.args; used && in.Find(mir.KindRef) != nil {
				callee, _ := h.program.Resolve(in.Find(mir.KindRef).Ref())
				used, called = callee != to, true
			}
		case used && in.Op == mir.Copy:
			used, holders = false, holders|made
		}
		if used || holders&passed != 0 {
			return 0, called, false
		}
	}
	return holders, called, true
}
