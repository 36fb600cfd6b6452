package image

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/target"
)

// segment is a program header, and the sections that it covers in order of address.
type segment struct {
	elf.ProgHeader
	sections []*section
}

const (
	typeOffset  = 16 // of e_type
	flagsOffset = 36 // of e_flags
	wordSize    = 4
	// maxInflated bounds what one compressed section expands to.
	maxInflated = 1 << 30
)

// Is reports whether data is a linked ELF32 file for ARM or MIPS.
func Is(data []byte) bool {
	if len(data) < elfext.HeaderSize || !bytes.HasPrefix(data, []byte(elf.ELFMAG)) || elf.Class(data[elf.EI_CLASS]) != elf.ELFCLASS32 {
		return false
	}
	var order binary.ByteOrder = binary.LittleEndian
	if elf.Data(data[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order = binary.BigEndian
	}
	kind, machine := elf.Type(order.Uint16(data[typeOffset:])), elf.Machine(order.Uint16(data[typeOffset+2:]))
	return (kind == elf.ET_EXEC || kind == elf.ET_DYN) && (machine == elf.EM_ARM || machine == elf.EM_MIPS)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("damaged ELF file: "+format, args...)
}

func (im *image) read(input []byte) error {
	raw, err := elf.NewFile(bytes.NewReader(input))
	if err != nil {
		return damaged("%w", err)
	}
	im.raw, im.entry, im.of = raw, uint32(raw.Entry), map[*object.Section]*section{}
	im.linked = &object.File{
		Type: raw.Type, Machine: raw.Machine, Order: raw.ByteOrder, Flags: raw.ByteOrder.Uint32(input[flagsOffset:]),
		OSABI: raw.OSABI, ABIVersion: raw.ABIVersion,
	}
	if err := im.checkKind(raw); err != nil {
		return err
	}
	byIndex := make([]*section, len(raw.Sections))
	if err := im.readSections(raw, byIndex); err != nil {
		return err
	}
	if err := im.readSymbols(raw, byIndex); err != nil {
		return err
	}
	if im.globals["__libc_start_main"] != nil {
		return refuse("a Linux executable, not a bare-metal image")
	}
	if err := cmp.Or(im.checkIndexes(), im.readRelocs(raw, byIndex)); err != nil {
		return err
	}
	if im.target, err = target.For(im.linked); err != nil {
		return err
	}
	im.sortSymbols()
	return im.readSegments(raw)
}

func (im *image) checkKind(raw *elf.File) error {
	const armBE8 = 0x00800000
	dynamic := slices.ContainsFunc(raw.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC })
	relocated := slices.ContainsFunc(raw.Sections, func(s *elf.Section) bool {
		return (s.Type == elf.SHT_REL || s.Type == elf.SHT_RELA) && s.Flags&elf.SHF_ALLOC == 0
	})
	switch {
	case raw.Section(".note.ABI-tag") != nil:
		return refuse("a Linux executable, not a bare-metal image")
	case raw.Type == elf.ET_DYN || dynamic:
		return refuse("a shared library or dynamically linked executable, not a bare-metal image")
	case !relocated || raw.SectionByType(elf.SHT_SYMTAB) == nil:
		return errors.New("a linked image without relocations; link it with -Wl,--emit-relocs and do not strip it, or use `zrelink link -- LINK COMMAND`")
	case raw.Machine == elf.EM_ARM && im.linked.Flags&armBE8 != 0:
		return refuse("a BE8 image, whose instructions the linker has byte-swapped")
	}
	return nil
}

func (im *image) readSections(raw *elf.File, byIndex []*section) (err error) {
	for i, r := range raw.Sections {
		table := r.Type == elf.SHT_SYMTAB || r.Type == elf.SHT_STRTAB && !strings.HasPrefix(r.Name, ".stab") || r.Type == elf.SHT_REL || r.Type == elf.SHT_RELA
		if r.Type == elf.SHT_NULL || table && r.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		s := &section{load: uint32(r.Addr), offset: uint32(r.Offset), Section: &object.Section{
			Name: r.Name, Type: r.Type, Flags: r.Flags &^ elf.SHF_COMPRESSED, Addr: uint32(r.Addr), Align: max(uint32(r.Addralign), 1),
			EntSize: uint32(r.Entsize), Compressed: r.Flags&elf.SHF_COMPRESSED != 0,
		}}
		switch {
		case s.Align&(s.Align-1) != 0 || r.Size > maxInflated && r.Type != elf.SHT_NOBITS || r.Addr+r.Size > 1<<32:
			return damaged("section %q has an impossible size or alignment", r.Name)
		case r.Type == elf.SHT_NOBITS:
			s.ZeroSize = uint32(r.Size)
		default:
			if s.Data, err = r.Data(); err != nil {
				return damaged("section %q cannot be read: %w", r.Name, err)
			}
		}
		// GNU ld can leave a static MIPS image with such a table that has only blank entries.
		if table && len(bytes.Trim(s.Data, "\x00")) > 0 {
			return refuse("section %q is a table for a dynamic loader", r.Name)
		}
		if s.Type == elf.SHT_GNU_ATTRIBUTES {
			s.Data = im.fullestAttributes(s.Data)
		}
		if rest, ok := strings.CutPrefix(s.Name, ".zdebug"); ok {
			s.Name, s.Compressed = ".debug"+rest, true
		}
		byIndex[i], im.of[s.Section] = s, s
		im.sections, im.linked.Sections = append(im.sections, s), append(im.linked.Sections, s.Section)
	}
	for i, s := range byIndex {
		if linked := sectionAt(byIndex, raw.Sections[i].Link); s != nil && linked != nil {
			s.Link = linked.Section
		}
	}
	return nil
}

// fullestAttributes picks one input's attributes where lld has put them all in a row.
func (im *image) fullestAttributes(data []byte) []byte {
	var fullest []byte
	for rest := data; len(rest) > 0; {
		if len(rest) <= 1+wordSize || rest[0] != 'A' || uint64(im.linked.Order.Uint32(rest[1:])) >= uint64(len(rest)) {
			return data
		}
		size := 1 + int(im.linked.Order.Uint32(rest[1:]))
		if size > len(fullest) {
			fullest = rest[:size]
		}
		rest = rest[size:]
	}
	return fullest
}

func sectionAt(byIndex []*section, index uint32) *section {
	if uint64(index) >= uint64(len(byIndex)) {
		return nil
	}
	return byIndex[index]
}

func (im *image) readSymbols(raw *elf.File, byIndex []*section) error {
	symbols, err := raw.Symbols()
	if err != nil {
		return damaged("%w", err)
	}
	im.globals = map[string]*object.Symbol{}
	for _, r := range symbols {
		sym := &object.Symbol{
			Name: r.Name, Value: uint32(r.Value), Size: uint32(r.Size), Type: elf.ST_TYPE(r.Info), Bind: elf.ST_BIND(r.Info), Other: r.Other,
		}
		switch s := sectionAt(byIndex, uint32(r.Section)); {
		case s != nil:
			if sym.Section = s.Section; sym.Type == elf.STT_SECTION {
				sym.Value = s.Addr
			}
		case r.Section == elf.SHN_UNDEF:
		default:
			sym.Special = elf.SHN_ABS
		}
		if defined := sym.Section != nil || sym.Special != elf.SHN_UNDEF; defined && isShared(sym) {
			im.globals[sym.Name] = sym
		}
		if sym.Name == "_gp" && raw.Machine == elf.EM_MIPS {
			im.gp = sym
		}
		im.linked.Symbols = append(im.linked.Symbols, sym)
	}
	for _, sym := range im.linked.Symbols {
		if im.gp != nil && (sym.Name == localGP || sym.Name == gpDisp) {
			*sym = object.Symbol{Name: sym.Name, Value: im.gp.Value, Bind: sym.Bind, Other: sym.Other, Special: elf.SHN_ABS}
			im.globals[sym.Name] = sym
		}
	}
	return nil
}

// readRelocs leaves out those of the exception index, which GNU ld gets wrong and lld
// omits, and the addends of RELA tables, which the linked bytes show as well.
func (im *image) readRelocs(raw *elf.File, byIndex []*section) error {
	for _, r := range raw.Sections {
		size := map[elf.SectionType]int{elf.SHT_REL: elfext.RelSize, elf.SHT_RELA: elfext.RelaSize}[r.Type]
		s := sectionAt(byIndex, r.Info)
		if size == 0 || s == nil || im.isIndex(s.Section) || s.Type == elf.SHT_NOBITS {
			continue
		}
		data, err := r.Data()
		if err != nil || len(data)%size != 0 {
			return damaged("section %q cannot be read", r.Name)
		}
		for ; len(data) > 0; data = data[size:] {
			at, info := raw.ByteOrder.Uint32(data), raw.ByteOrder.Uint32(data[wordSize:])
			reloc, index := object.Reloc{Offset: at - s.Addr, Type: elf.R_TYPE32(info)}, int(elf.R_SYM32(info))
			switch {
			case reloc.Type == 0 && !s.has(at):
				continue
			case !s.has(at) && s.Name == ".eh_frame":
				continue // of a record that the linker left out
			case !s.has(at) || index > len(im.linked.Symbols):
				return damaged("section %q has a relocation at %#x that cannot be applied", r.Name, at)
			case index > 0:
				reloc.Symbol = im.linked.Symbols[index-1]
			}
			s.Relocs = append(s.Relocs, reloc)
		}
	}
	return nil
}

// isShared reports whether all the inputs could see a symbol. A linker makes hidden ones local.
func isShared(sym *object.Symbol) bool {
	return sym.Bind != elf.STB_LOCAL || elf.ST_VISIBILITY(sym.Other) != elf.STV_DEFAULT
}

// address is a symbol's value without the bit that says how to run a function.
func (im *image) address(sym *object.Symbol) uint32 {
	if sym.Type == elf.STT_FUNC {
		return im.target.CodeOffset(sym.Value)
	}
	return sym.Value
}

func (im *image) isMapping(sym *object.Symbol) bool {
	_, mapping := im.target.Mode(sym)
	return mapping
}

func (im *image) sortSymbols() {
	for _, sym := range im.linked.Symbols {
		switch s := im.of[sym.Section]; {
		case s == nil || sym.Type == elf.STT_SECTION || sym.Type == elf.STT_TLS || !s.bounds(im.address(sym)):
		case !im.isMapping(sym):
			s.symbols = append(s.symbols, sym)
		case s.has(sym.Value):
			s.marks = append(s.marks, sym)
		}
	}
	byAddress := func(a, b *object.Symbol) int { return cmp.Compare(im.address(a), im.address(b)) }
	for _, s := range im.sections {
		slices.SortStableFunc(s.symbols, byAddress)
		slices.SortStableFunc(s.marks, byAddress)
	}
}

// readSegments also finds where each section is loaded, which only they say.
func (im *image) readSegments(raw *elf.File) error {
	for _, p := range raw.Progs {
		seg := segment{ProgHeader: p.ProgHeader}
		if p.Align&(p.Align-1) != 0 || p.Align > maxInflated {
			return damaged("a segment has alignment %d", p.Align)
		}
		for _, s := range im.sections {
			if seg.covers(s) {
				if seg.sections = append(seg.sections, s); p.Type == elf.PT_LOAD {
					s.load = s.Addr + uint32(p.Paddr-p.Vaddr)
				}
			}
		}
		slices.SortStableFunc(seg.sections, func(a, b *section) int { return cmp.Compare(a.Addr, b.Addr) })
		im.segments = append(im.segments, seg)
	}
	for _, s := range im.sections {
		if s.isLoaded() {
			im.loaded = append(im.loaded, s)
		}
	}
	slices.SortStableFunc(im.loaded, func(a, b *section) int { return cmp.Compare(a.load, b.load) })
	if len(im.loaded) == 0 {
		return errors.New("a linked image with nothing to load")
	}
	for i, s := range im.loaded {
		if i > 0 && s.load-im.loaded[i-1].load < im.loaded[i-1].Size() {
			return refuse("sections %q and %q are loaded at the same address", im.loaded[i-1].Name, s.Name)
		}
	}
	return nil
}

func (seg *segment) covers(s *section) bool {
	inside := uint64(s.Addr) - seg.Vaddr
	switch {
	case !s.allocated() || s.Size() == 0 || uint64(s.Addr) < seg.Vaddr || inside+uint64(s.Size()) > seg.Memsz:
		return false
	case s.Type == elf.SHT_NOBITS:
		return inside >= seg.Filesz && (s.Flags&elf.SHF_TLS != 0) == (seg.Type == elf.PT_TLS)
	}
	return uint64(s.offset) == seg.Off+inside
}
