package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// The assembler resolves references within a section and leaves no relocation. Each
// such distance is found and remapped, or else kept by holding what it spans.

// findDistances collects the unit's references, with the branches to other units
// that the assembler resolved. Any other distance that leaves the unit is kept.
func (u *Unit) findDistances() {
	s := u.Section
	all := listing.Text{Refs: s.refs}
	u.Fixups = slices.Clip(all.RefsIn(u.Start, u.Limit))
	for _, line := range u.distant {
		arg := line.Inst.Find(mir.KindAddress)
		offset := uint32(arg.Imm)
		to := s.UnitAt(offset)
		if line.Branch == 0 || offset >= to.End {
			s.glue(u, to, hold.Errorf(hold.FixedDistance, "%s reaches %#x", u.Name, offset))
			continue
		}
		ref := mir.Ref{Type: line.Branch, Symbol: s.Symbol, Addend: arg.Imm, Resolved: true}
		u.Fixups = append(u.Fixups, mir.PlacedRef{Offset: line.Inst.Origin, Ref: ref})
		*arg = mir.RefTo(&ref)
		u.refers(to, offset, true)
	}
}

// settle holds what must be held once every unit has been tried.
func (p *Program) settle() {
	for _, u := range p.Units {
		u.keepUnsureTargets()
		for i := range u.Fixups {
			if ref := &u.Fixups[i]; !p.Target.IsBranch(ref.Type) && p.Target.IsPCRelative(ref.Type) {
				p.settleDistance(u, ref)
			}
		}
	}
	for _, s := range p.Sections {
		if why := p.Immovable(s); why != nil {
			s.immovable = true
			s.Freeze(why)
		}
		for _, u := range s.Units {
			if u.Raw == nil || !u.text.Compiled && u.computesWithLink() {
				u.keepUnknownDistances()
			}
		}
	}
}

// settleDistance deals with a pc-relative word that may name code.
func (p *Program) settleDistance(u *Unit, ref *mir.PlacedRef) {
	if ref.Symbol == nil || p.bySection[ref.Symbol.Section] == nil {
		return
	}
	to, offset := p.Locate(&ref.Ref)
	switch {
	case ref.Anchor == nil && isFunction(ref.Symbol):
		to, _ = p.Locate(&mir.Ref{Symbol: ref.Symbol})
		u.refers(to, to.Start, false)
	case ref.Anchor == nil || to == nil:
		p.bySection[ref.Symbol.Section].Freeze(hold.Errorf(hold.FixedDistance, "%s holds a distance to it", u.Name))
	case offset == to.Start:
		u.refers(to, offset, false)
	default:
		to.Hold(hold.Errorf(hold.IndirectJump, "%s takes the address %#x", u.Name, offset))
		to.demote(to.Held)
	}
}

// keepUnknownDistances protects what a unit that was not understood may rely on.
// Assembly may rely on anything. A compiler leaves no distance unrecorded but
// for branches, which are known, and constants that are added to the pc.
func (u *Unit) keepUnknownDistances() {
	s, why := u.Section, hold.Errorf(hold.FixedDistance, "in a section with %s", u.Name)
	if u.listing == nil || !u.text.Compiled || len(u.entries) == 0 || u.Held.Reason == hold.ReadsPC {
		s.Freeze(why)
		return
	}
	for i, line := range u.listing.Lines {
		if line.PCBias == 0 {
			continue
		}
		if u.addsNumberToPC(i) {
			s.Freeze(why)
			for _, other := range s.Units {
				u.refers(other, other.Start, false)
			}
			return
		}
		for _, run := range u.text.Data {
			for at := (run.Start + 3) &^ 3; at+4 <= run.End; at += 4 {
				offset := u.program.Target.CodeOffset(line.Inst.Origin + line.PCBias + u.program.File.Order.Uint32(s.Data[at:]))
				to := s.UnitAt(offset)
				if target := to.lineAt(offset); target == nil || target.Start != offset || to == u || len(u.text.RefsIn(at, at+4)) > 0 {
					continue
				}
				s.glue(u, to, why)
				if u.refers(to, offset, false); offset != to.Start {
					to.demote(hold.Errorf(hold.SideEntry, "at %#x", offset))
				}
			}
		}
	}
}

// addsNumberToPC reports whether what a line adds to the pc was made from immediates,
// as Clang's -fropi makes it, and not loaded.
func (u *Unit) addsNumberToPC(index int) bool {
	lines := u.listing.Lines
	operand := lines[index].Inst.Uses() & mir.GeneralRegs &^ u.abi.Untouchable
	for _, line := range slices.Backward(lines[:index]) {
		if in := line.Inst; in != nil && in.Defs()&operand != 0 {
			return !in.Op.Is(mir.Loads) && in.Find(mir.KindImm) != nil
		}
	}
	return false
}

// computesWithLink reports whether code reads data at its return address or
// returns somewhere else, so that its callers' layout matters to it.
func (u *Unit) computesWithLink() bool {
	link := u.abi.Link
	for _, line := range u.listing.Lines {
		in := line.Inst
		if t, ok := u.machine.Transfer(in); ok && t.Base == link {
			return true
		}
		if e := u.machine.Expr(in); e.Kind == mir.Add && e.A.Is(link) && in.Args[0].Is(link) {
			return true
		}
		if in.Defs().Has(link) && in.Flow != mir.Call {
			break // from here on it is a register like any other
		}
	}
	return false
}
