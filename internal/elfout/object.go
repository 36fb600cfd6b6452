// Package elfout writes ELF32 objects and ar archives.
//
// Package object dissolves every index into a pointer. This package numbers
// the sections and symbols afresh and makes the tables that link them, so
// callers may add, remove and reorder both. Equal input gives equal bytes.
package elfout

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/object"
)

// Object encodes a relocatable object. It fails if anything in f points to a
// section or symbol that f does not list.
func Object(f *object.File) ([]byte, error) {
	w := writer{
		file:         f,
		bigEndian:    f.Order == binary.BigEndian,
		sections:     []*section{{}},
		sectionIndex: make(map[*object.Section]uint32, len(f.Sections)),
		symbolIndex:  make(map[*object.Symbol]uint32, len(f.Symbols)),
		members:      map[*object.Section][]uint32{},
	}
	w.numberSections()
	if err := w.addSymbolTable(); err != nil {
		return nil, err
	}
	for _, s := range f.Sections {
		if err := w.fill(s); err != nil {
			return nil, fmt.Errorf("section %q: %w", s.Name, err)
		}
	}
	w.addSectionNames()
	return w.layOut()
}

// section is a section as the file holds it.
type section struct {
	elf.Section32
	name string
	data []byte
}

type writer struct {
	file         *object.File
	bigEndian    bool
	sections     []*section // by index
	sectionIndex map[*object.Section]uint32
	symbolIndex  map[*object.Symbol]uint32
	members      map[*object.Section][]uint32 // of each group
	symtabIndex  uint32
}

func (w *writer) add(s *section) uint32 {
	w.sections = append(w.sections, s)
	return uint32(len(w.sections) - 1)
}

func (w *writer) appendWords(data []byte, words ...uint32) []byte {
	for _, word := range words {
		if w.bigEndian {
			word = bits.ReverseBytes32(word)
		}
		data = binary.LittleEndian.AppendUint32(data, word)
	}
	return data
}

// numberSections keeps the file's order, except that a group must precede its
// members. Each relocation table takes the index after its section's.
func (w *writer) numberSections() {
	listed := make(map[*object.Section]bool, len(w.file.Sections))
	for _, s := range w.file.Sections {
		listed[s] = true
	}
	number := func(s *object.Section) {
		if !listed[s] || w.sectionIndex[s] != 0 {
			return
		}
		index := w.add(&section{name: s.Name})
		w.sectionIndex[s] = index
		indices := []uint32{index}
		if len(s.Relocs) > 0 {
			indices = append(indices, w.add(&section{}))
		}
		if s.Group != nil {
			w.members[s.Group] = append(w.members[s.Group], indices...)
		}
	}
	for _, s := range w.file.Sections {
		number(s.Group)
		number(s)
	}
}

// indexOfSection returns 0 for nil.
func (w *writer) indexOfSection(s *object.Section) (uint32, error) {
	index, ok := w.sectionIndex[s]
	if !ok && s != nil {
		return 0, fmt.Errorf("needs section %q, which is not in the file", s.Name)
	}
	return index, nil
}

// fill completes the header and contents of s and of its relocation table.
func (w *writer) fill(s *object.Section) (err error) {
	out := w.sections[w.sectionIndex[s]]
	flags := s.Flags &^ elf.SHF_GROUP
	if s.Group != nil {
		flags |= elf.SHF_GROUP
	}
	out.Section32 = elf.Section32{
		Type: uint32(s.Type), Flags: uint32(flags), Addr: s.Addr, Size: s.ZeroSize,
		Info: s.Info, Addralign: s.Align, Entsize: s.EntSize,
	}
	if _, err = w.indexOfSection(s.Group); err != nil {
		return err
	}
	if out.Link, err = w.indexOfSection(s.Link); err != nil {
		return err
	}
	if s.InfoLink != nil {
		if out.Info, err = w.indexOfSection(s.InfoLink); err != nil {
			return err
		}
	}

	switch {
	case s.Type == elf.SHT_GROUP:
		out.Link, out.Addralign, out.Entsize = w.symtabIndex, 4, 4
		out.data = w.appendWords(w.appendWords(nil, s.GroupFlags), w.members[s]...)
		out.Info, err = w.indexOfSymbol(s.Signature)
		return err
	case s.LinksSymbols:
		out.Link, out.data = w.symtabIndex, w.encodeListed(s)
	default:
		out.data = s.Data
	}
	if s.Compressed {
		if err := w.compress(out); err != nil {
			return err
		}
	}
	if len(s.Relocs) > 0 {
		return w.fillRelocs(s)
	}
	return nil
}

func (w *writer) compress(s *section) error {
	buffer := bytes.NewBuffer(w.appendWords(nil, uint32(elf.COMPRESS_ZLIB), uint32(len(s.data)), s.Addralign))
	deflater := zlib.NewWriter(buffer)
	if _, err := deflater.Write(s.data); err != nil {
		return err
	}
	if err := deflater.Close(); err != nil {
		return err
	}
	s.data, s.Addralign = buffer.Bytes(), 4
	s.Flags |= uint32(elf.SHF_COMPRESSED)
	return nil
}

func (w *writer) fillRelocs(s *object.Section) error {
	index := w.sectionIndex[s]
	out := w.sections[index+1]
	out.name = ".rel" + s.Name
	out.Section32 = elf.Section32{
		Type:  uint32(elf.SHT_REL),
		Flags: uint32(elf.SHF_INFO_LINK) | w.sections[index].Flags&uint32(elf.SHF_GROUP),
		Link:  w.symtabIndex, Info: index, Addralign: 4, Entsize: elfext.RelSize,
	}
	if s.ExplicitAddends {
		out.name, out.Type, out.Entsize = ".rela"+s.Name, uint32(elf.SHT_RELA), elfext.RelaSize
	}
	out.data = make([]byte, 0, len(s.Relocs)*int(out.Entsize))
	for _, r := range s.Relocs {
		symbol, err := w.indexOfSymbol(r.Symbol)
		if err != nil {
			return err
		}
		if symbol >= 1<<24 {
			return errors.New("too many symbols for ELF32 relocations")
		}
		out.data = w.appendWords(out.data, r.Offset, elf.R_INFO32(symbol, r.Type))
		if s.ExplicitAddends {
			out.data = w.appendWords(out.data, uint32(r.Addend))
		}
	}
	return nil
}

// addSectionNames adds the last section.
func (w *writer) addSectionNames() {
	out := &section{name: ".shstrtab", Section32: elf.Section32{Type: uint32(elf.SHT_STRTAB), Addralign: 1}}
	w.add(out)
	names := make([]string, len(w.sections))
	for i, s := range w.sections {
		names[i] = s.name
	}
	table := newStringTable(names)
	for _, s := range w.sections {
		s.Name = table.offsets[s.name]
	}
	out.data = table.data
}

// maxFileAlign bounds padding. An object is never mapped, so alignment in the
// file only serves linkers that read its tables in place.
const maxFileAlign = 16

func pad(data []byte, align uint32) []byte {
	for align > 1 && len(data)%int(min(align, maxFileAlign)) != 0 {
		data = append(data, 0)
	}
	return data
}

func (w *writer) layOut() ([]byte, error) {
	room := elfext.HeaderSize
	for _, s := range w.sections {
		room += maxFileAlign + len(s.data) + elfext.SectionHeaderSize
	}
	data := make([]byte, elfext.HeaderSize, room)
	for _, s := range w.sections[1:] {
		data = pad(data, s.Addralign)
		s.Off = uint32(len(data))
		if elf.SectionType(s.Type) != elf.SHT_NOBITS {
			s.Size = uint32(len(s.data))
			data = append(data, s.data...)
		}
	}
	data = pad(data, 4)
	if _, err := binary.Encode(data, w.file.Order, w.header(uint32(len(data)))); err != nil {
		return nil, err
	}
	for _, s := range w.sections {
		data = w.appendWords(data, s.Name, s.Type, s.Flags, s.Addr, s.Off, s.Size, s.Link, s.Info, s.Addralign, s.Entsize)
	}
	if uint64(len(data)) > math.MaxUint32 {
		return nil, errors.New("the object exceeds the 4 GiB that ELF32 can describe")
	}
	return data, nil
}

// header also stores in the null section the numbers that overflow its fields.
func (w *writer) header(sectionTable uint32) *elf.Header32 {
	f, count := w.file, uint32(len(w.sections))
	h := &elf.Header32{
		Type: uint16(f.Type), Machine: uint16(f.Machine), Version: uint32(elf.EV_CURRENT), Flags: f.Flags,
		Ehsize: elfext.HeaderSize, Shoff: sectionTable, Shentsize: elfext.SectionHeaderSize,
		Shnum: uint16(count), Shstrndx: uint16(count - 1),
	}
	encoding := elf.ELFDATA2LSB
	if w.bigEndian {
		encoding = elf.ELFDATA2MSB
	}
	copy(h.Ident[:], append([]byte(elf.ELFMAG), byte(elf.ELFCLASS32), byte(encoding), byte(elf.EV_CURRENT), byte(f.OSABI), f.ABIVersion))
	if count >= uint32(elf.SHN_LORESERVE) {
		h.Shnum, w.sections[0].Size = 0, count
	}
	if count-1 >= uint32(elf.SHN_LORESERVE) {
		h.Shstrndx, w.sections[0].Link = uint16(elf.SHN_XINDEX), count-1
	}
	return h
}
