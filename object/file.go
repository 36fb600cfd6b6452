// Package object holds ELF32 files and ar archives as plain data.
//
// The tables that ELF links by index (symbols, strings, relocations and group
// members) are dissolved into pointers here, and made anew by package elfout.
// Addends of REL relocations sit inside the bytes that they patch, so only a
// target can read them.
package object

import (
	"debug/elf"
	"encoding/binary"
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
	// ZeroSize is the size of an SHT_NOBITS section, which has no Data.
	ZeroSize uint32
	// Link is the section that sh_link names, unless that is the symbol table.
	Link *Section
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
