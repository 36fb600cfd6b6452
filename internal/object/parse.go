package object

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/elfext"
)

// Parse reads a relocatable ELF32 object for ARM or MIPS. The result shares no
// memory with data. The error wraps [ErrNotELF] or [ErrLTO] where those apply.
//
// Every relocation starts within its section or, if of type 0, at its end.
// Every symbol in an executable section lies within it, with its size cut to
// fit. Symbols in other sections may lie anywhere, as GCC's section anchors do.
func Parse(data []byte) (*File, error) {
	if err := checkHeaders(data); err != nil {
		return nil, err
	}
	raw, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, damaged("%w", err)
	}
	p := parser{data: data, raw: raw, file: &File{
		Type:       raw.Type,
		Machine:    raw.Machine,
		Order:      raw.ByteOrder,
		Flags:      raw.ByteOrder.Uint32(data[flagsOffset:]),
		OSABI:      raw.OSABI,
		ABIVersion: raw.ABIVersion,
	}}
	p.namesIndex = uint32(raw.ByteOrder.Uint16(data[namesIndexOffset:]))
	if p.namesIndex == uint32(elf.SHN_XINDEX) {
		p.namesIndex = raw.Sections[0].Link
	}
	for _, step := range []func() error{p.findSymbolTable, p.readSections, p.readSymbols, p.connectSections} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	for _, sym := range p.file.Symbols {
		if sym.Name == "__gnu_lto_slim" {
			return nil, fmt.Errorf("%w (GCC slim LTO object)", ErrLTO)
		}
	}
	return p.file, nil
}

// Header fields that debug/elf does not expose.
const (
	flagsOffset      = 36 // e_flags
	namesIndexOffset = 50 // e_shstrndx
)

// parser turns the indices of one file into pointers.
type parser struct {
	data []byte
	raw  *elf.File
	file *File
	// sections is by index, with nil for those that File leaves out.
	sections []*Section
	// Indices of the tables, or 0.
	symtabIndex, strtabIndex, namesIndex uint32
	inflated                             uint64
}

func (p *parser) findSymbolTable() error {
	for i, s := range p.raw.Sections {
		switch {
		case i == 0 && s.Type != elf.SHT_NULL:
			return damaged("the first section is not the null section")
		case s.Type != elf.SHT_SYMTAB:
			continue
		case p.symtabIndex != 0:
			return damaged("it has two symbol tables")
		case uint64(s.Link) >= uint64(len(p.raw.Sections)) || p.raw.Sections[s.Link].Type != elf.SHT_STRTAB:
			return damaged("the symbol table has no string table")
		}
		p.symtabIndex, p.strtabIndex = uint32(i), s.Link
	}
	return nil
}

func (p *parser) readSections() error {
	p.sections = make([]*Section, len(p.raw.Sections))
	for i, raw := range p.raw.Sections {
		switch raw.Type {
		case elf.SHT_NULL, elf.SHT_SYMTAB, elf.SHT_SYMTAB_SHNDX, elf.SHT_REL, elf.SHT_RELA:
			continue
		case elfext.CompactRelocs:
			return fmt.Errorf("section %q holds compact (CREL) relocations, which are not supported", raw.Name)
		}
		if uint32(i) == p.strtabIndex || uint32(i) == p.namesIndex {
			continue
		}
		s, err := p.readSection(raw)
		if err != nil {
			return err
		}
		p.sections[i] = s
		p.file.Sections = append(p.file.Sections, s)
	}
	return nil
}

func (p *parser) readSection(raw *elf.Section) (*Section, error) {
	s := &Section{
		Name:       raw.Name,
		Type:       raw.Type,
		Flags:      raw.Flags &^ elf.SHF_COMPRESSED,
		Addr:       uint32(raw.Addr),
		Align:      uint32(raw.Addralign),
		EntSize:    uint32(raw.Entsize),
		Compressed: raw.Flags&elf.SHF_COMPRESSED != 0,
	}
	if s.Align&(s.Align-1) != 0 {
		return nil, damaged("section %q has alignment %d, which is no power of two", s.Name, s.Align)
	}
	if s.Type == elf.SHT_NOBITS {
		s.ZeroSize, s.Compressed = uint32(raw.Size), false
		return s, nil
	}
	// GNU's older scheme marks compression by name.
	if rest, ok := strings.CutPrefix(s.Name, ".zdebug"); ok {
		s.Name, s.Compressed = ".debug"+rest, true
	}
	var err error
	s.Data, err = p.contents(raw)
	return s, err
}

// section returns nil unless index names a section that File keeps.
func (p *parser) section(index uint32) *Section {
	if uint64(index) >= uint64(len(p.sections)) {
		return nil
	}
	return p.sections[index]
}

// symbol returns nil for index 0.
func (p *parser) symbol(index uint64, user string) (*Symbol, error) {
	switch {
	case index == 0:
		return nil, nil
	case index > uint64(len(p.file.Symbols)):
		return nil, damaged("section %q refers to symbol %d, which does not exist", user, index)
	}
	return p.file.Symbols[index-1], nil
}

// readSymbols does without elf.File.Symbols, which ignores extended section
// indices and bad names.
func (p *parser) readSymbols() error {
	if p.symtabIndex == 0 {
		return nil
	}
	entries, err := p.table(p.raw.Sections[p.symtabIndex], elf.Sym32Size)
	if err != nil {
		return err
	}
	text, err := p.table(p.raw.Sections[p.strtabIndex], 1)
	if err != nil {
		return err
	}
	var extended []uint32
	if raw := p.raw.SectionByType(elf.SHT_SYMTAB_SHNDX); raw != nil {
		if extended, err = p.words(raw); err != nil {
			return err
		}
	}
	names := newStringTable(text)
	symbols := make([]Symbol, len(entries)/elf.Sym32Size)
	p.file.Symbols = slices.Grow(p.file.Symbols, len(symbols))
	for i := 1; i < len(symbols); i++ {
		e, sym := decodeSymbol(p.file.Order, entries[i*elf.Sym32Size:]), &symbols[i]
		*sym = Symbol{Value: e.Value, Size: e.Size, Type: elf.ST_TYPE(e.Info), Bind: elf.ST_BIND(e.Info), Other: e.Other}
		if sym.Name, err = names.at(e.Name); err != nil {
			return damaged("symbol %d: %w", i, err)
		}
		switch index := elf.SectionIndex(e.Shndx); {
		case index == elf.SHN_XINDEX && i >= len(extended):
			err = damaged("symbol %q has no extended section index", sym.Name)
		case index == elf.SHN_XINDEX:
			err = p.define(sym, extended[i])
		case index == elf.SHN_UNDEF || index >= elf.SHN_LORESERVE:
			sym.Special = index
		default:
			err = p.define(sym, uint32(index))
		}
		if err != nil {
			return err
		}
		p.file.Symbols = append(p.file.Symbols, sym)
	}
	return nil
}

func decodeSymbol(order binary.ByteOrder, data []byte) elf.Sym32 {
	return elf.Sym32{
		Name: order.Uint32(data), Value: order.Uint32(data[4:]), Size: order.Uint32(data[8:]),
		Info: data[12], Other: data[13], Shndx: order.Uint16(data[14:]),
	}
}

func (p *parser) define(sym *Symbol, index uint32) error {
	sym.Section = p.section(index)
	switch {
	case sym.Section == nil && sym.Type == elf.STT_SECTION && uint64(index) < uint64(len(p.sections)):
		// Old linkers give the tables section symbols too, which nothing uses.
		sym.Type, sym.Special = elf.STT_NOTYPE, elf.SHN_ABS
	case sym.Section == nil:
		return damaged("symbol %q is in section %d, which cannot hold symbols", sym.Name, index)
	case sym.Section.Flags&elf.SHF_EXECINSTR != 0 && p.file.Type == elf.ET_REL:
		start := sym.Value
		if sym.Type == elf.STT_FUNC || sym.Type == elf.STT_GNU_IFUNC {
			start &^= 1 // the Thumb or microMIPS bit
		}
		if start > sym.Section.Size() {
			return damaged("symbol %q lies past the end of section %q", sym.Name, sym.Section.Name)
		}
		// Assembly can overstate a size, as newlib's strcmp does.
		sym.Size = min(sym.Size, sym.Section.Size()-start)
	}
	return nil
}
