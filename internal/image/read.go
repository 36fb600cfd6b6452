package image

import (
	"bytes"
	"cmp"
	"debug/elf"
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
	wordSize = 4
	// maxSegmentAlignment bounds the padding that the output can get. It is far above any page size.
	maxSegmentAlignment = 16 << 20
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("damaged ELF file: "+format, args...)
}

func (im *image) read(input []byte) error {
	l, err := object.ParseLinked(input)
	if err != nil {
		return err
	}
	raw, file := l.Raw, l.File
	file.Sections = nil // those that the output will have
	im.linked, im.raw, im.entry, im.of = &file, raw, uint32(raw.Entry), map[*object.Section]*section{}
	if err := cmp.Or(im.checkKind(raw), im.readSections(l)); err != nil {
		return err
	}
	im.readSymbols()
	if im.globals["__libc_start_main"] != nil {
		return refuse("a Linux executable, not a bare-metal image")
	}
	if err := cmp.Or(im.checkIndexes(), im.readRelocs(l)); err != nil {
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

// readSections leaves out the tables, which are made anew.
func (im *image) readSections(l *object.Linked) error {
	for i, r := range l.Raw.Sections {
		table := r.Type == elf.SHT_SYMTAB || r.Type == elf.SHT_STRTAB && !strings.HasPrefix(r.Name, ".stab") || r.Type == elf.SHT_REL || r.Type == elf.SHT_RELA
		if r.Type == elf.SHT_NULL || table && r.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		s := &section{Section: l.ByIndex[i], load: uint32(r.Addr), offset: uint32(r.Offset)}
		s.Align = max(s.Align, 1)
		// GNU ld can leave a static MIPS image with such a table that has only blank entries.
		if table && len(bytes.Trim(s.Data, "\x00")) > 0 {
			return refuse("section %q is a table for a dynamic loader", r.Name)
		}
		if s.Type == elf.SHT_GNU_ATTRIBUTES {
			s.Data = im.fullestAttributes(s.Data)
		}
		im.of[s.Section] = s
		im.sections, im.linked.Sections = append(im.sections, s), append(im.linked.Sections, s.Section)
	}
	for i, s := range l.ByIndex {
		if linked := im.sectionAt(l, l.Raw.Sections[i].Link); s != nil && linked != nil {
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

func (im *image) sectionAt(l *object.Linked, index uint32) *section {
	if uint64(index) >= uint64(len(l.ByIndex)) {
		return nil
	}
	return im.of[l.ByIndex[index]]
}

func (im *image) readSymbols() {
	im.globals = map[string]*object.Symbol{}
	for _, sym := range im.linked.Symbols {
		switch s := im.of[sym.Section]; {
		case s != nil && sym.Type == elf.STT_SECTION:
			sym.Value = s.Addr
		case s == nil && (sym.Section != nil || sym.Special != elf.SHN_UNDEF):
			sym.Section, sym.Special = nil, elf.SHN_ABS
		}
		if defined := sym.Section != nil || sym.Special != elf.SHN_UNDEF; defined && isShared(sym) {
			im.globals[sym.Name] = sym
		}
		if sym.Name == "_gp" && im.linked.Machine == elf.EM_MIPS {
			im.gp = sym
		}
	}
	for _, sym := range im.linked.Symbols {
		if im.gp != nil && (sym.Name == localGP || sym.Name == gpDisp) {
			*sym = object.Symbol{Name: sym.Name, Value: im.gp.Value, Bind: sym.Bind, Other: sym.Other, Special: elf.SHN_ABS}
			im.globals[sym.Name] = sym
		}
	}
}

// readRelocs leaves out those of the exception index, which GNU ld gets wrong and lld
// omits, and the addends of RELA tables, which the linked bytes show as well.
func (im *image) readRelocs(l *object.Linked) error {
	for i, r := range l.Raw.Sections {
		size := map[elf.SectionType]int{elf.SHT_REL: elfext.RelSize, elf.SHT_RELA: elfext.RelaSize}[r.Type]
		s := im.sectionAt(l, r.Info)
		if size == 0 || s == nil || im.isIndex(s.Section) || s.Type == elf.SHT_NOBITS {
			continue
		}
		data := l.ByIndex[i].Data
		if len(data)%size != 0 {
			return damaged("section %q ends inside an entry", r.Name)
		}
		for ; len(data) > 0; data = data[size:] {
			at, info := l.Order.Uint32(data), l.Order.Uint32(data[wordSize:])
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
		if p.Align&(p.Align-1) != 0 || p.Align > maxSegmentAlignment {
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
