package image

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// definition follows an import, or finds the function that new code calls by name.
func (im *image) definition(sym *object.Symbol) *object.Symbol {
	if def := im.view.Bound[sym]; def != nil {
		return def
	}
	if im.original[sym] == nil && sym.IsUndefined() && im.globals[sym.Name] != nil {
		return im.twin[im.globals[sym.Name]]
	}
	return sym
}

// valueOf returns a symbol's value in the layout so far, unless it has gone.
func (im *image) valueOf(sym *object.Symbol) (uint32, bool) {
	if sym == nil {
		return 0, true
	}
	sym = im.definition(sym)
	if a, ok := im.anchors[im.original[sym]]; ok {
		return im.original[sym].Value + a.shift(), a.piece == nil || !a.piece.gone
	}
	p := im.pieceOf[sym.Section]
	if p == nil || p.gone {
		return 0, false
	}
	return p.newAddr + sym.Value, true
}

// kindOf is a symbol's type in the image, which the object may not show.
func (im *image) kindOf(sym *object.Symbol) elf.SymType {
	if sym == nil {
		return elf.STT_NOTYPE
	}
	return cmp.Or(im.original[im.definition(sym)], sym).Type
}

// relocate returns a piece's final bytes, and its relocations at offsets in them. Rename
// gives the symbol that a relocation is to have.
func (im *image) relocate(p *piece, rename func(*object.Symbol) *object.Symbol) (*object.Section, error) {
	out := &object.Section{Name: p.section.Name, Data: bytes.Clone(p.obj.Data)}
	types := map[uint32]uint32{}
	var tombstones []object.Reloc
	fields := make([]mir.PlacedRef, 0, len(p.refs))
	for _, r := range p.refs {
		value, alive := im.valueOf(r.Symbol)
		at, how := p.newAddr+r.Offset, im.formula(r.Type)
		switch {
		case how == marker && (r.Type == 0 || !alive):
			continue
		case !alive && (!p.section.allocated() || p.section.Name == ".eh_frame"):
			im.linked.Order.PutUint32(out.Data[r.Offset:], im.tombstoneFor(p.section, &r.Ref))
			tombstones = append(tombstones, object.Reloc{Offset: r.Offset})
			continue
		case !alive:
			return nil, &unlinkable{[]*piece{p}, fmt.Errorf("code near %#x needs %q, which is not in the image", p.addr+r.Offset, r.Symbol.Name)}
		case how == threadLocal:
			value = uint32(r.Addend)
		case how == branch && im.isARM():
			value, at = im.aim(p, out.Data, &r, value)
		default:
			value += uint32(r.Addend)
		}
		field, err := im.fieldFor(&r.Ref, at, value)
		if err != nil {
			return nil, &unlinkable{[]*piece{p}, err}
		}
		final := mir.Ref{Type: r.Type, Symbol: rename(r.Symbol), Addend: field}
		if how == entryOffset && !im.isARM() {
			// As an upper half, a page's entry is listed ahead of the lower half that goes with it.
			if types[r.Offset], final.Type = r.Type, uint32(elf.R_MIPS_CALL16); im.isPageRef(r.Type, r.Symbol) && field == int32(int16(field)) {
				final.Type, final.Addend = uint32(elf.R_MIPS_HI16), field<<16+int32(int16(value))
			}
		}
		fields = append(fields, mir.PlacedRef{Offset: r.Offset, Ref: final})
	}
	if err := im.target.WriteRefs(out, fields); err != nil {
		return nil, &unlinkable{[]*piece{p}, err}
	}
	for i, r := range out.Relocs {
		out.Relocs[i].Type = cmp.Or(types[r.Offset], r.Type)
	}
	if out.Relocs = append(out.Relocs, tombstones...); len(tombstones) > 0 {
		slices.SortStableFunc(out.Relocs, func(a, b object.Reloc) int { return cmp.Compare(a.Offset, b.Offset) })
	}
	return out, nil
}

// tombstoneFor is what linkers write for the address of code that is gone. Two zeros
// would end a list of DWARF 4.
func (im *image) tombstoneFor(s *section, r *mir.Ref) uint32 {
	switch {
	case r.Symbol.Section == im.discarded.Section && isTombstone(uint32(r.Addend)):
		return uint32(r.Addend)
	case s.Name == ".debug_ranges" || s.Name == ".debug_loc":
		return 1
	}
	return 0
}

// loadRefs reads the addends back from the object.
func (im *image) loadRefs() (err error) {
	for _, s := range im.sections {
		for _, p := range s.pieces {
			if p.refs, err = im.target.ReadRefs(p.obj); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRoundTrip links the object at the old addresses, which must give the old bytes.
func (im *image) checkRoundTrip() error {
	if err := im.loadRefs(); err != nil {
		return err
	}
	im.aimVeneers()
	for p := range im.pieces() {
		out, err := im.relocate(p, func(sym *object.Symbol) *object.Symbol { return sym })
		if err != nil {
			return refuse("section %q cannot be linked again: %v", p.section.Name, err)
		}
		for _, r := range p.refs {
			if im.formula(r.Type) == entryOffset { // the table may hold one address twice
				copy(out.Data[r.Offset:], p.section.bytes(p.addr+r.Offset, p.addr+r.Offset+wordSize))
			}
		}
		for i, b := range p.section.bytes(p.addr, p.end()) {
			if out.Data[i] != b {
				return refuse("the relocations of %q do not explain its byte at %#x", p.section.Name, p.addr+uint32(i))
			}
		}
		p.unlinked = bytes.Clone(p.obj.Data)
	}
	return nil
}

// link returns the new image.
func (im *image) link() ([]byte, error) {
	if err := im.adoptSections(); err != nil {
		return nil, err
	}
	if err := im.loadRefs(); err != nil {
		return nil, err
	}
	im.sweep()
	if err := im.route(); err != nil {
		return nil, err
	}
	im.aimVeneers()
	entries, err := im.gatherIndex()
	if err != nil {
		return nil, err
	}
	index := im.index()
	if index != nil {
		// Whatever room is left after it must be a whole number of entries.
		for _, p := range index.section.pieces {
			p.modulus = max(p.modulus, indexEntrySize)
		}
		index.refs = im.encodeIndex(index.obj, entries)
	}
	if err := im.layOut(); err != nil {
		return nil, err
	}
	if err := im.assignPages(); err != nil {
		return nil, err
	}
	if index != nil && len(entries) > 0 {
		for _, size := index.section.newExtent(); uint32(len(entries))*indexEntrySize < size; {
			entries = append(entries, entries[len(entries)-1])
		}
		index.refs = im.encodeIndex(index.obj, entries)
	}
	return im.write()
}
