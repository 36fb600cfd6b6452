package lift

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// An address need not mean what it lands on. A compiler folds the offset of table[c-400] or
// (char *)f - 8 into it, and an assembler then drops the symbol if that is local. Whatever such
// a stray address means, it still does if nothing in its section moves.

// keepIfStray freezes the section of code that an address is in, if it cannot mean the place
// that it lands on. From is nil for an address in data.
func (p *Program) keepIfStray(from *Unit, ref *mir.Ref) {
	if ref.Symbol == nil || ref.Addend == 0 || !p.IsCode(ref.Symbol.Section) ||
		p.Target.IsMarker(ref.Type) || p.Target.IsBranch(ref.Type) || p.Target.IsPCRelative(ref.Type) {
		return
	}
	if s := p.bySection[ref.Symbol.Section]; !s.frozen && p.strays(from, ref) {
		s.Freeze(hold.Errorf(hold.FixedDistance, "the address %s%+d may mean another place in it", nameOf(ref.Symbol), ref.Addend))
	}
}

func nameOf(sym *object.Symbol) string {
	if sym.Type == elf.STT_SECTION {
		return sym.Section.Name
	}
	return sym.Name
}

func (p *Program) strays(from *Unit, ref *mir.Ref) bool {
	to, offset := p.Locate(ref)
	switch {
	case to == nil:
		return true
	case ref.Symbol.Type != elf.STT_SECTION && to != to.Section.UnitAt(p.SymbolOffset(ref.Symbol)):
		return true
	case offset == to.Start || offset >= to.End || len(to.entries) == 0 || !to.text.Compiled || to.listing == nil:
		return false
	case slices.ContainsFunc(to.entries, func(entry *object.Symbol) bool { return p.SymbolOffset(entry) == offset }):
		return false // a function that another falls into
	case from == nil:
		return to.listing.Problem == nil && !to.jumpsIndirectly()
	}
	return from != to || to.Section.hasVariables
}

// jumpsIndirectly reports whether the unit may have a use for the addresses of its labels.
func (u *Unit) jumpsIndirectly() bool {
	if !u.knownToSwitch {
		u.knownToSwitch = slices.ContainsFunc(u.listing.Lines, func(line listing.Line) bool {
			return line.Inst != nil && (line.Inst.Flow == mir.Switch || isIndirect(line.Inst))
		})
	}
	return u.knownToSwitch
}
