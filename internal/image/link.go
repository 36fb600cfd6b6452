package image

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"slices"

	mir "github.com/zrelink/zrelink/machineir"
	"github.com/zrelink/zrelink/object"
)

// definition follows an import, or finds the function that new code calls by name.
func (im *image) definition(sym *object.Symbol) *object.Symbol {
	if def := im.view.Bound[sym]; def != nil {
		return def
	}
	if im.original[sym] == nil && isUndefined(sym) && im.globals[sym.Name] != nil {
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
	var gp uint32
	if im.gp != nil {
		gp, _ = im.valueOf(im.twin[im.gp])
	}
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
			return nil, &unlinkable{p, fmt.Errorf("code near %#x needs %q, which is not in the image", p.addr+r.Offset, r.Symbol.Name)}
		case how == threadLocal:
			value = uint32(r.Addend)
		case how == branch && im.isARM():
			value, at = im.aim(p, out.Data, &r, value)
		default:
			value += uint32(r.Addend)
		}
		field, err := im.fieldFor(r.Type, at, value, gp)
		if err != nil {
			return nil, &unlinkable{p, err}
		}
		fields = append(fields, mir.PlacedRef{Offset: r.Offset, Ref: mir.Ref{Type: r.Type, Symbol: rename(r.Symbol), Addend: field}})
	}
	if err := im.target.WriteRefs(out, fields); err != nil {
		return nil, &unlinkable{p, err}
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

// aim makes an ARM branch the kind that its destination needs, and returns the two
// addresses that its field is the distance between.
func (im *image) aim(p *piece, code []byte, r *mir.PlacedRef, value uint32) (to, from uint32) {
	to, from = im.entryOf(code, r, value), p.newAddr+r.Offset
	if v := p.routes[r.Offset]; v != nil {
		to = v.piece.newAddr | v.symbol.Value&1
	}
	if exchange := isThumbBranch(r.Type) != (to&1 != 0); isCall(r.Type) {
		if im.setExchange(code[r.Offset:], r.Type, exchange); exchange {
			from &^= 3
		}
	}
	return to &^ 1, from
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

// aimVeneers gives each veneer the references to its target.
func (im *image) aimVeneers() {
	for _, v := range im.pool {
		if v.target == nil && !v.piece.rigid {
			v.piece.remove()
		}
		for i := 0; v.target != nil && i < len(v.fields); i++ {
			f := v.fields[i]
			f.Symbol, f.Addend = v.target.Symbol, v.target.Addend
			if value, _ := im.valueOf(f.Symbol); im.formula(f.Type) != branch && (value+uint32(f.Addend))&1 < v.oldTarget&1 {
				f.Addend++
			}
			v.piece.refs = append(v.piece.refs, f)
		}
	}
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
		for i, b := range p.section.bytes(p.addr, p.end()) {
			if out.Data[i] != b {
				return refuse("the relocations of %q do not explain its byte at %#x", p.section.Name, p.addr+uint32(i))
			}
		}
		p.unlinked = bytes.Clone(p.obj.Data)
	}
	return nil
}

// unchanged reports whether the optimiser left the image as it was.
func (im *image) unchanged() bool {
	present := im.presentSections()
	for obj, p := range im.pieceOf {
		if _, given := im.view.Output[obj]; given && (!present[obj] || p.section.isLoaded() && !bytes.Equal(obj.Data, p.unlinked)) {
			return false
		}
	}
	return true
}

func (im *image) presentSections() map[*object.Section]bool {
	present := map[*object.Section]bool{}
	for _, s := range im.file.Sections {
		present[s] = true
	}
	return present
}

// adoptSections notes the sections that the optimiser has removed, and places its new ones.
func (im *image) adoptSections() error {
	present := im.presentSections()
	for obj, p := range im.pieceOf {
		if _, given := im.view.Output[obj]; given && !present[obj] {
			p.remove()
		}
	}
	for _, obj := range im.file.Sections {
		switch {
		case im.pieceOf[obj] != nil || im.isIndex(obj) || obj.Flags&excluded != 0 || obj.Size() == 0:
		case obj.Flags&elf.SHF_ALLOC == 0:
			s := &section{Section: obj}
			im.sections, s.pieces = append(im.sections, s), []*piece{s.newPiece(0, obj.Size(), data)}
			im.pieceOf[obj], s.pieces[0].obj = s.pieces[0], obj
		default:
			if err := im.addHandlers(obj); err != nil {
				return err
			}
		}
	}
	return nil
}

// addHandlers places a new section of unwind data after the others, or else after the code.
func (im *image) addHandlers(obj *object.Section) error {
	var after *piece
	for p := range im.pieces() {
		if p.rigid || p.section.run != nil && after != nil {
			continue
		}
		if p.kind == table && p.section.Name == ".ARM.extab" || p.kind == compiled && (after == nil || after.kind == compiled) {
			after = p
		}
	}
	if after == nil || obj.Flags&elf.SHF_EXECINSTR != 0 {
		return refuse("there is no place for the new section %q", obj.Name)
	}
	s := after.section
	p := s.newPiece(after.end(), after.end(), table)
	s.pieces = slices.Insert(s.pieces, slices.Index(s.pieces, after)+1, p)
	p.obj, im.pieceOf[obj] = obj, p
	im.file.Symbols = append(im.file.Symbols, &object.Symbol{Name: im.target.MappingSymbol(dataMode), Section: obj})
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
		index.section.pieces[0].modulus = max(index.section.pieces[0].modulus, indexEntrySize)
		index.section.pieces[len(index.section.pieces)-1].modulus = max(index.section.pieces[len(index.section.pieces)-1].modulus, indexEntrySize)
		index.refs = im.encodeIndex(index.obj, entries)
	}
	if err := im.layOut(); err != nil {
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
