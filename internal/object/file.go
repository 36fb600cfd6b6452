// Package object holds ELF32 files and ar archives as plain data.
//
// The tables that ELF links by index (symbols, strings, relocations and group
// members) are dissolved into pointers here, and made anew by package elfout.
// Addends of REL relocations sit inside the bytes that they patch, so only a
// target can read them.
package object

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
)

// File is one ELF32 file.
type File struct {
	Type       elf.Type
	Machine    elf.Machine
	Order      binary.ByteOrder
	Flags      uint32 // e_flags
	OSABI      elf.OSABI
	ABIVersion uint8
	// Sections is in file order. It leaves out the null section and the
	// symbol, string, relocation and extended-index tables.
	Sections []*Section
	// Symbols leaves out the null symbol. Its order is free: the writer puts
	// local symbols first.
	Symbols []*Symbol
}

// Section is a section together with the relocations that apply to it.
type Section struct {
	Name    string
	Type    elf.SectionType
	Flags   elf.SectionFlag
	Addr    uint32
	Align   uint32
	EntSize uint32
	// Data is never compressed, whatever the file held.
	Data []byte
	// Compressed says that the file holds Data compressed. Flags never has
	// SHF_COMPRESSED.
	Compressed bool
	// ZeroSize is the size of an SHT_NOBITS section, which has no Data.
	ZeroSize uint32
	// Link is the section that sh_link names, unless that is the symbol table.
	Link *Section
	// LinksSymbols says that sh_link names the symbol table.
	LinksSymbols bool
	// Info is sh_info, unless that names a section, which is then InfoLink.
	Info     uint32
	InfoLink *Section
	// Listed is the symbols whose indices the section holds: the entries of
	// an address-significance table, or each caller and callee of an old-style
	// call graph profile. The writer encodes them anew.
	Listed []*Symbol
	// Relocs is in table order, which matters on MIPS.
	Relocs []Reloc
	// ExplicitAddends says that Relocs came from an SHT_RELA table.
	ExplicitAddends bool
	// Group is the SHT_GROUP section that this one belongs to, if any. The
	// writer derives each group's member list from it.
	Group *Section
	// Signature and GroupFlags describe an SHT_GROUP section.
	Signature  *Symbol
	GroupFlags uint32
}

// Symbol is an entry of the symbol table.
type Symbol struct {
	Name  string
	Value uint32 // with the Thumb bit, as in the file
	Size  uint32
	Type  elf.SymType
	Bind  elf.SymBind
	Other uint8 // st_other: visibility and MIPS flags
	// Section is where the symbol is defined. If nil, Special says what it is.
	Section *Section
	Special elf.SectionIndex // SHN_UNDEF, SHN_ABS, SHN_COMMON and the like
}

// Reloc is a relocation as the file records it.
type Reloc struct {
	Offset uint32
	Type   uint32
	Symbol *Symbol // nil for symbol index 0
	Addend int32   // only where Section.ExplicitAddends
}

// Size is the number of bytes that the section takes in memory.
func (s *Section) Size() uint32 {
	if s.Type == elf.SHT_NOBITS {
		return s.ZeroSize
	}
	return uint32(len(s.Data))
}

// IsDebug reports whether only debuggers read the section.
func (s *Section) IsDebug() bool {
	return s.Flags&elf.SHF_ALLOC == 0 &&
		(strings.HasPrefix(s.Name, ".debug") || strings.HasPrefix(s.Name, ".stab") || s.Name == ".line")
}

// IsUndefined reports whether the symbol only refers to a definition elsewhere.
func (s *Symbol) IsUndefined() bool { return s.Section == nil && s.Special == elf.SHN_UNDEF }

// CommentHas reports whether the tools that made the file have left some text in .comment.
func (f *File) CommentHas(text string) bool {
	return slices.ContainsFunc(f.Sections, func(s *Section) bool { return s.Name == ".comment" && bytes.Contains(s.Data, []byte(text)) })
}

// Definitions names the symbols that other files can link to.
func (f *File) Definitions() []string {
	var names []string
	for _, sym := range f.Symbols {
		undefined := sym.Special == elf.SHN_UNDEF || f.Machine == elf.EM_MIPS && sym.Special == mipsSmallUndefined
		if sym.Bind != elf.STB_LOCAL && (sym.Section != nil || !undefined) {
			names = append(names, sym.Name)
		}
	}
	return names
}

const mipsSmallUndefined elf.SectionIndex = 0xff04 // SHN_MIPS_SUNDEFINED

// RemoveSections removes the sections that doomed picks, the groups that this
// empties, and the symbols defined in either.
func (f *File) RemoveSections(doomed func(*Section) bool) {
	gone := map[*Section]bool{}
	inhabited := map[*Section]bool{}
	for _, s := range f.Sections {
		if doomed(s) {
			gone[s] = true
		} else {
			inhabited[s.Group] = true
		}
	}
	for _, s := range f.Sections {
		if gone[s] && s.Group != nil && !inhabited[s.Group] {
			gone[s.Group] = true
		}
	}
	f.Sections = slices.DeleteFunc(f.Sections, func(s *Section) bool { return gone[s] })
	for _, s := range f.Sections {
		if gone[s.Group] {
			s.Group = nil
		}
		// A group that stays needs its name, wherever that was defined.
		if sym := s.Signature; sym != nil && gone[sym.Section] {
			if sym.Type == elf.STT_SECTION {
				sym.Name = sym.Section.Name
			}
			*sym = Symbol{Name: sym.Name, Section: s}
		}
	}
	f.Symbols = slices.DeleteFunc(f.Symbols, func(sym *Symbol) bool { return gone[sym.Section] })
}
