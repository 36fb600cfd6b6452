package object

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/zrelink/zrelink/internal/elfext"
)

// Linked is an executable or a shared library.
//
// Unlike an object, it keeps its tables as sections, since a program may load them. Its
// sections have no links and no relocations, and its symbols' values are addresses.
type Linked struct {
	File
	// Raw has the entry point, the segments and the rest of the section headers.
	Raw *elf.File
	// ByIndex has the section for each of Raw's, or nil for a null one.
	ByIndex []*Section
}

// IsLinked reports whether data starts as a linked ELF32 file for ARM or MIPS does.
// [Parse] has the words for every other file.
func IsLinked(data []byte) bool {
	h, _ := linkedHeader(data)
	return h != nil
}

func linkedHeader(data []byte) (*elf.Header32, binary.ByteOrder) {
	if len(data) < elfext.HeaderSize || !bytes.HasPrefix(data, []byte(elf.ELFMAG)) || elf.Class(data[elf.EI_CLASS]) != elf.ELFCLASS32 {
		return nil, nil
	}
	var order binary.ByteOrder = binary.LittleEndian
	if elf.Data(data[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order = binary.BigEndian
	}
	var h elf.Header32
	_, _ = binary.Decode(data, order, &h) // data is long enough
	kind, machine := elf.Type(h.Type), elf.Machine(h.Machine)
	if kind != elf.ET_EXEC && kind != elf.ET_DYN || machine != elf.EM_ARM && machine != elf.EM_MIPS {
		return nil, nil
	}
	return &h, order
}

// ParseLinked reads a file for which [IsLinked] holds. If it is stripped, its symbols are
// the dynamic ones.
func ParseLinked(data []byte) (*Linked, error) {
	h, order := linkedHeader(data)
	switch {
	case h == nil:
		return nil, errors.New("not a linked ELF file for 32-bit ARM or MIPS")
	case h.Shoff == 0:
		return nil, errors.New("has no section table; give the file as the linker wrote it")
	case uint64(h.Phoff)+uint64(h.Phnum)*uint64(h.Phentsize) > uint64(len(data)):
		return nil, damaged("it ends inside its segment table")
	}
	if err := checkSectionTable(data, order, h); err != nil {
		return nil, err
	}
	raw, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, damaged("%w", err)
	}
	l := &Linked{Raw: raw, ByIndex: make([]*Section, len(raw.Sections)), File: File{
		Type: raw.Type, Machine: raw.Machine, Order: order, Flags: h.Flags, OSABI: raw.OSABI, ABIVersion: raw.ABIVersion,
	}}
	p := parser{data: data, raw: raw, file: &l.File, sections: l.ByIndex}
	for i, r := range raw.Sections {
		if r.Type == elf.SHT_NULL {
			continue
		}
		if l.ByIndex[i], err = p.readSection(r); err != nil {
			return nil, err
		}
		if r.Addr+r.Size > 1<<32 {
			return nil, damaged("section %q runs past the last address", r.Name)
		}
		l.Sections = append(l.Sections, l.ByIndex[i])
	}
	if err := p.findSymbolTable(); err != nil {
		return nil, err
	}
	dynamic := slices.IndexFunc(raw.Sections, func(s *elf.Section) bool { return s.Type == elf.SHT_DYNSYM && p.section(s.Link) != nil })
	if p.symtabIndex == 0 && dynamic > 0 {
		p.symtabIndex, p.strtabIndex = uint32(dynamic), raw.Sections[dynamic].Link
	}
	if err := p.readSymbols(); err != nil {
		return nil, err
	}
	return l, nil
}
