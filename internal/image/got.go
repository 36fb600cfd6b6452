package image

// Position-independent code loads addresses from the global offset table, and on MIPS
// other code enters it through a stub that sets $t9. The linker makes both and gives
// neither a relocation. Here they get the ones that they lack, and are then data and
// assembly like any other. The table keeps its entries and their order.

import (
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

type offsetTable struct {
	// entryFor is the entry that holds each symbol's address.
	entryFor map[*object.Symbol]slot
	// pageSlots is the MIPS entries that hold the upper part of local addresses, and
	// pages what each now holds.
	pageSlots []slot
	pages     map[uint32]slot
}

// slot is a word of the input.
type slot struct {
	in *section
	at uint32
}

func (s slot) newAddr() uint32 { return s.at + anchor{piece: s.in.pieceAt(s.at)}.shift() }

// The linker's names for the global pointer, and for the distance from a function to it.
const localGP, gpDisp = "__gnu_local_gp", "_gp_disp"

func isGPDisp(sym *object.Symbol) bool { return sym != nil && sym.Name == gpDisp }

func (im *image) loadedNamed(name string) *section {
	if i := slices.IndexFunc(im.loaded, func(s *section) bool { return s.Name == name }); i >= 0 {
		return im.loaded[i]
	}
	return nil
}

// loadedAt returns the section that holds the word at an address, or nil.
func (im *image) loadedAt(addr uint32) *section {
	if i := slices.IndexFunc(im.loaded, func(s *section) bool { return s.has(addr) && s.bounds(addr+wordSize) }); i >= 0 {
		return im.loaded[i]
	}
	return nil
}

// tableBase is the address that offsets into the table count from, in the layout so far.
func (im *image) tableBase() (uint32, error) {
	if im.gp != nil {
		return im.gp.Value + im.anchors[im.gp].shift(), nil
	}
	got := im.loadedNamed(".got")
	switch {
	case !im.isARM():
		return 0, errors.New("needs the symbol _gp")
	case got == nil:
		return 0, errors.New("needs a section named .got")
	case got.pieces == nil:
		return got.Addr, nil
	}
	return got.pieces[0].newAddr, nil
}

// recoverTableRef takes r.to as the field.
func (im *image) recoverTableRef(s *section, r *ref, fields []mir.PlacedRef, i int) error {
	base, err := im.tableBase()
	if err != nil {
		return err
	}
	field, value := r.to, r.symbol.Value
	switch r.formula {
	case fromTable:
		r.to += base
	case toTable:
		r.to = value + field + r.at - base
	case toEntry:
		// The addend is a distance that only the code shows, so the entry is found by its value.
		got, entry := im.loadedNamed(".got"), im.entryFor[r.symbol]
		for at := got.Addr; entry.in == nil && got.bounds(at+wordSize); at += wordSize {
			if im.word(got, at) == value {
				im.noteEntry(slot{got, at}, r.symbol)
			}
		}
		if entry = im.entryFor[r.symbol]; entry.in == nil {
			return errors.New("has no entry in .got")
		}
		r.to = value + field + r.at - entry.at
	case entryOffset:
		if !im.isARM() {
			field = uint32(int16(im.word(s, r.at)))
		}
		entry := slot{im.loadedAt(base + field), base + field}
		if entry.in == nil {
			return errors.New("leads outside the global offset table")
		}
		lower := func(f mir.PlacedRef) bool { return f.Symbol == r.symbol && im.formula(f.Type) == mipsLow }
		if im.isPageRef(r.typ, r.symbol) && !r.bySection() && im.word(entry.in, entry.at) == value && (value != pageOf(value) || !slices.ContainsFunc(fields, lower)) {
			r.symbol.Other |= uint8(elf.STV_HIDDEN) // as it was, until GNU ld made it local
		}
		if im.isPageRef(r.typ, r.symbol) {
			if !slices.Contains(im.pageSlots, entry) {
				im.pageSlots, im.pages[im.word(entry.in, entry.at)] = append(im.pageSlots, entry), entry
			}
			r.to = im.word(entry.in, entry.at) + uint32(int16(fields[i].Addend))
			return nil
		}
		if r.to = value; im.word(entry.in, entry.at) != value {
			return fmt.Errorf("leads to an entry that is not %q", r.symbol.Name)
		}
		im.noteEntry(entry, r.symbol)
	}
	return nil
}

// isPageRef reports whether a reference is to the entry for the 64 KiB around its target.
func (im *image) isPageRef(typ uint32, sym *object.Symbol) bool {
	return !im.isARM() && elf.R_MIPS(typ) == elf.R_MIPS_GOT16 && (sym == nil || !isShared(sym))
}

func pageOf(addr uint32) uint32 { return addr - uint32(int16(addr)) }

func (im *image) noteEntry(entry slot, sym *object.Symbol) {
	im.entryFor[sym] = entry
	im.imply(entry, im.wordRelocation(), sym, sym.Value)
}

// imply notes a relocation that the linker left out.
func (im *image) imply(at slot, typ uint32, sym *object.Symbol, to uint32) {
	if im.implied[at] == nil {
		im.implied[at] = &ref{at: at.at, typ: typ, formula: im.formula(typ), symbol: sym, to: to}
	}
}

// addImplied adds those relocations, unless an earlier run has.
func (im *image) addImplied() {
	// An address that starts a page may have served as one.
	im.pageSlots = slices.DeleteFunc(im.pageSlots, func(entry slot) bool { return im.implied[entry] != nil })
	for _, entry := range im.pageSlots {
		im.imply(entry, im.wordRelocation(), noSymbol, im.word(entry.in, entry.at))
	}
	for _, s := range im.loaded {
		for _, r := range s.refs {
			delete(im.implied, slot{s, r.at})
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(im.implied), func(a, b slot) int { return int(int64(a.at) - int64(b.at)) }) {
		at.in.refs = append(at.in.refs, im.implied[at])
	}
}

// assignPages shares out the entries among the pages that the new layout has.
func (im *image) assignPages() error {
	clear(im.pages)
	for sym, entry := range im.entryFor {
		value, alive := im.valueOf(im.twin[sym])
		if other, taken := im.pages[value]; alive && value == pageOf(value) && (!taken || entry.at < other.at) {
			im.pages[value] = entry
		}
	}
	free := im.pageSlots
	for p := range im.pieces() {
		for _, r := range p.refs {
			if !im.isPageRef(r.Type, r.Symbol) {
				continue
			}
			value, _ := im.valueOf(r.Symbol)
			if page := pageOf(value + uint32(r.Addend)); im.pages[page].in == nil {
				if len(free) == 0 {
					return refuse("the global offset table has no entry left for the page at %#x", page)
				}
				im.pages[page], free = free[0], free[1:]
			}
		}
	}
	return nil
}

// tableValue turns the S + A of a reference that involves the table into what its field holds.
func (im *image) tableValue(r *mir.Ref, at, value uint32) (uint32, error) {
	base, err := im.tableBase()
	if err != nil {
		return 0, err
	}
	switch im.formula(r.Type) {
	case fromTable:
		return value - base, nil
	case toTable:
		return base + uint32(r.Addend) - at, nil
	}
	entry := im.entryFor[im.original[im.definition(r.Symbol)]]
	if im.isPageRef(r.Type, r.Symbol) {
		entry = im.pages[pageOf(value)]
	}
	switch {
	case entry.in == nil:
		return 0, fmt.Errorf("code near %#x needs a new entry in the global offset table", at)
	case im.formula(r.Type) == toEntry:
		return entry.newAddr() + uint32(r.Addend) - at, nil
	}
	return entry.newAddr() - base, nil
}

// restoreCall undoes the linker's change of a call through $t9 into a branch.
func (im *image) restoreCall(s *section, at uint32) {
	const bal, b, jalrT9, jrT9 = 0x0411, 0x1000, 0x0320f809, 0x03200008
	if !s.bounds(at + wordSize) {
		return
	}
	if word, ok := map[uint32]uint32{bal: jalrT9, b: jrT9}[im.word(s, at)>>16]; ok {
		im.linked.Order.PutUint32(s.Data[at-s.Addr:], word)
	}
}

func isStubName(name string) bool {
	return strings.HasPrefix(name, ".pic.") || strings.HasPrefix(name, "__LA25Thunk_")
}

// throughStub makes a jump name the stub that it leads to, and reports whether there is
// one. A stub loads $t9, and jumps to the function or runs on into it.
func (im *image) throughStub(r *ref) bool {
	const luiT9, addiuT9, jumpOpcode = 0x3c19, 0x2739, 2
	s := im.loadedAt(r.to)
	if s == nil {
		return false
	}
	symbols := im.symbolsIn(s.symbols, r.to, r.to+1)
	i := slices.IndexFunc(symbols, func(sym *object.Symbol) bool { return isStubName(sym.Name) })
	if i < 0 || !s.bounds(r.to+3*wordSize) {
		return false
	}
	target, low := r.symbol, r.to+wordSize
	jumps := im.word(s, low)>>26 == jumpOpcode
	if jumps {
		low += wordSize
	}
	upper, lower := im.word(s, r.to), im.word(s, low)
	if upper>>16 != luiT9 || lower>>16 != addiuT9 || upper<<16+uint32(int16(lower)) != target.Value {
		return false
	}
	im.imply(slot{s, r.to}, uint32(elf.R_MIPS_HI16), target, target.Value)
	im.imply(slot{s, low}, uint32(elf.R_MIPS_LO16), target, target.Value)
	if jumps {
		im.imply(slot{s, r.to + wordSize}, uint32(elf.R_MIPS_26), target, target.Value)
	}
	r.symbol = symbols[i]
	return true
}
