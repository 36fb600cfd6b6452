package object

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zrelink/zrelink/internal/elfext"
)

// Errors for input that holds no machine code, which an archive may contain.
var (
	ErrNotELF = errors.New("not an ELF object or an ar archive")
	ErrLTO    = errors.New("holds compiler IR for link-time optimisation and no machine code")
)

// maxNameBytes bounds the total length of the names in one table. Names may
// overlap in the file, so its size alone does not bound them.
const maxNameBytes = 256 << 20

func damaged(format string, args ...any) error {
	return fmt.Errorf("damaged ELF file: "+format, args...)
}

// checkHeaders refuses files of the wrong kind, and the kinds of damage that
// would make debug/elf panic or allocate without bound.
func checkHeaders(data []byte) error {
	switch {
	case bytes.HasPrefix(data, []byte("BC\xc0\xde")), bytes.HasPrefix(data, []byte("\xde\xc0\x17\x0b")):
		return fmt.Errorf("%w (LLVM bitcode)", ErrLTO)
	case !bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return ErrNotELF
	}
	var order binary.ByteOrder = binary.LittleEndian
	if len(data) > elf.EI_DATA && elf.Data(data[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order = binary.BigEndian
	}
	var h elf.Header32
	if _, err := binary.Decode(data, order, &h); err != nil {
		return damaged("it ends inside the ELF header")
	}
	if err := checkKind(&h); err != nil {
		return err
	}
	return checkSectionTable(data, order, &h)
}

func checkKind(h *elf.Header32) error {
	const supported = "only 32-bit ARM and MIPS are supported"
	machine := elf.Machine(h.Machine)
	switch class := elf.Class(h.Ident[elf.EI_CLASS]); {
	case class == elf.ELFCLASS64:
		return fmt.Errorf("a 64-bit ELF file for %v; %s", machine, supported)
	case class != elf.ELFCLASS32:
		return damaged("unknown ELF class %d", class)
	case machine != elf.EM_ARM && machine != elf.EM_MIPS:
		return fmt.Errorf("an ELF file for %v; %s", machine, supported)
	}
	switch elf.Type(h.Type) {
	case elf.ET_REL:
		return nil
	case elf.ET_EXEC:
		return errors.New("a linked executable, not a relocatable object")
	case elf.ET_DYN:
		return errors.New("a shared library or position-independent executable, not a relocatable object")
	}
	return fmt.Errorf("an ELF file of type %v, not a relocatable object", elf.Type(h.Type))
}

func checkSectionTable(data []byte, order binary.ByteOrder, h *elf.Header32) error {
	if h.Shoff == 0 || h.Shentsize != elfext.SectionHeaderSize {
		return damaged("no valid section table")
	}
	table := data[min(uint64(h.Shoff), uint64(len(data))):]
	var first elf.Section32
	if _, err := binary.Decode(table, order, &first); err != nil {
		return damaged("it ends before its section table")
	}
	count, names := uint32(h.Shnum), uint32(h.Shstrndx)
	if count == 0 {
		count = first.Size
	}
	if names == uint32(elf.SHN_XINDEX) {
		names = first.Link
	}
	if uint64(count) > uint64(len(table)/elfext.SectionHeaderSize) {
		return damaged("it ends inside its section table")
	}
	if names == 0 || names >= count {
		return damaged("section names are in section %d, which does not exist", names)
	}
	headers := make([]elf.Section32, count)
	if _, err := binary.Decode(table, order, headers); err != nil {
		return damaged("%w", err)
	}

	var total uint64
	for i, s := range headers {
		if typ := elf.SectionType(s.Type); typ == elf.SHT_NULL || typ == elf.SHT_NOBITS {
			continue
		}
		if uint64(s.Off)+uint64(s.Size) > uint64(len(data)) {
			return damaged("section %d runs past the end of the file", i)
		}
		if total += uint64(s.Size); total > uint64(len(data)) {
			return damaged("its sections overlap")
		}
	}

	s := headers[names]
	if elf.SectionType(s.Type) != elf.SHT_STRTAB || elf.SectionFlag(s.Flags)&elf.SHF_COMPRESSED != 0 {
		return damaged("section names are not in a plain string table")
	}
	strings := newStringTable(data[s.Off:][:s.Size])
	for i, s := range headers {
		if _, err := strings.at(s.Name); err != nil {
			return damaged("section %d: %w", i, err)
		}
	}
	return nil
}
