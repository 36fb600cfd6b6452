package lift

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// findLabels tells each unit which of its inner offsets are referred to.
func (p *Program) findLabels() {
	for _, s := range p.File.Sections {
		code, refs := p.bySection[s], p.Refs[s]
		for i := range refs {
			switch ref := &refs[i]; {
			case code == nil:
				p.noteDataRef(s, ref)
			case !p.Target.IsPCRelative(ref.Type) || p.Target.IsBranch(ref.Type):
				// A pc-relative constant names its target only together with its anchor.
				p.noteCodeRef(code.UnitAt(ref.Offset), ref)
			}
		}
	}
	for _, s := range p.Sections {
		for _, sym := range s.symbols {
			if sym.Bind != elf.STB_LOCAL || sym.Type != elf.STT_NOTYPE {
				offset := p.SymbolOffset(sym)
				s.UnitAt(offset).label(offset, fromAfar)
			}
		}
		for _, u := range s.Units {
			u.findDistances()
		}
	}
}

func (p *Program) noteDataRef(from *object.Section, ref *mir.PlacedRef) {
	if from.Flags&elf.SHF_ALLOC != 0 {
		p.keepIfStray(nil, &ref.Ref)
	}
	u, offset := p.Locate(&ref.Ref)
	switch {
	case u == nil:
	case !p.Target.Known(ref.Type):
		u.Section.Freeze(hold.Errorf(hold.Relocation, "type %d in %s", ref.Type, from.Name))
	case offset == u.Start:
	case from.Flags&elf.SHF_ALLOC == 0:
		u.label(offset, fromAfar)
	default:
		u.label(offset, fromData)
		u.tables = append(u.tables, tableEntry{address{from, ref.Offset}, offset})
	}
}

func (p *Program) noteCodeRef(from *Unit, ref *mir.PlacedRef) {
	u, offset := p.Locate(&ref.Ref)
	if u != from || !from.absorbs(ref.Offset) {
		p.keepIfStray(from, &ref.Ref)
	}
	switch {
	case u == nil || p.Target.IsMarker(ref.Type):
	case !p.Target.Known(ref.Type):
		u.Section.Freeze(hold.Errorf(hold.Relocation, "type %d in %s", ref.Type, from.Name))
	case u == from && from.absorbs(ref.Offset):
	case p.Target.IsBranch(ref.Type):
		from.refers(u, offset, true)
	default:
		from.refers(u, offset, false)
	}
}

// refers records that the unit branches to, or takes the address of, an offset.
func (u *Unit) refers(to *Unit, offset uint32, branch bool) {
	switch {
	case offset == to.Start && branch:
		u.branchesTo = append(u.branchesTo, to)
	case offset == to.Start:
		u.takes = append(u.takes, to)
	case branch:
		to.label(offset, fromAfar)
	default:
		to.label(offset, fromCode)
	}
}

// distinct drops the repeats from a list of one program's units.
func distinct(units []*Unit) []*Unit {
	if len(units) < 2 {
		return units
	}
	seen := map[*Unit]bool{}
	return slices.DeleteFunc(units, func(u *Unit) bool {
		repeated := seen[u]
		seen[u] = true
		return repeated
	})
}

func (u *Unit) label(offset uint32, use labelUse) {
	switch {
	case offset == u.Start || offset == u.End || offset == u.Limit:
	case offset > u.End:
		u.Section.Freeze(hold.Errorf(hold.FixedDistance, "a reference into the padding at %#x", offset))
	case u.labels == nil:
		u.labels = map[uint32]labelUse{offset: use}
	default:
		u.labels[offset] |= use
	}
}

// lineAt returns the last line that starts at or before an offset, or nil.
func (u *Unit) lineAt(offset uint32) *listing.Line {
	if u.listing == nil {
		return nil
	}
	if i := u.listing.IndexAt(offset); i >= 0 {
		return &u.listing.Lines[i]
	}
	return nil
}

func (u *Unit) inTable(offset uint32) bool {
	line := u.lineAt(offset)
	return line != nil && line.Table != nil && line.Table.Has(offset)
}

// absorbs reports whether the relocation at an offset has become an edge.
func (u *Unit) absorbs(offset uint32) bool {
	line := u.lineAt(offset)
	return u.inTable(offset) || line != nil && line.Has(offset) && line.Inst != nil && line.Inst.Flow == mir.Jump
}

// tableEntry is a word of data that points into a unit.
type tableEntry struct {
	address
	target uint32
}
