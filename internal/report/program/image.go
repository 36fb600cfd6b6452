package program

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/listing"
	"github.com/zrelink/zrelink/internal/object"
)

// isLinked reports whether data is an executable or a shared library for a CPU that
// is supported. Package object has the words for every other file.
func isLinked(data []byte) bool {
	if len(data) <= elf.EI_DATA || !bytes.HasPrefix(data, []byte(elf.ELFMAG)) || elf.Class(data[elf.EI_CLASS]) != elf.ELFCLASS32 {
		return false
	}
	h, err := header(data)
	return err == nil && (elf.Type(h.Type) == elf.ET_EXEC || elf.Type(h.Type) == elf.ET_DYN) &&
		(elf.Machine(h.Machine) == elf.EM_ARM || elf.Machine(h.Machine) == elf.EM_MIPS)
}

func header(data []byte) (h elf.Header32, err error) {
	var order binary.ByteOrder = binary.LittleEndian
	if elf.Data(data[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order = binary.BigEndian
	}
	_, err = binary.Decode(data, order, &h)
	return h, err
}

// loadImage makes an image look like an object with no relocations: the values of its
// symbols become offsets in their sections.
func (p *Program) loadImage(data []byte) error {
	raw, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("damaged ELF file: %w", err)
	}
	if len(raw.Sections) == 0 {
		return errors.New("has no section table; give the file as the linker wrote it")
	}
	h, _ := header(data) // isLinked has read it
	f := &object.File{Type: raw.Type, Machine: raw.Machine, Order: raw.ByteOrder, Flags: h.Flags}
	for _, r := range raw.Sections {
		s := &object.Section{Name: r.Name, Type: r.Type, Flags: r.Flags, Addr: uint32(r.Addr), Align: uint32(r.Addralign)}
		switch {
		case r.Type == elf.SHT_NOBITS:
			s.ZeroSize = uint32(r.Size)
		case r.Type != elf.SHT_NULL && (r.Flags&elf.SHF_ALLOC != 0 || r.Type >= elf.SHT_LOOS || strings.HasPrefix(r.Name, ".debug")):
			if s.Data, err = r.Data(); err != nil {
				return fmt.Errorf("damaged ELF file: section %q cannot be read: %w", r.Name, err)
			}
		}
		f.Sections = append(f.Sections, s)
	}
	if f.Symbols, err = imageSymbols(raw, f.Sections); err != nil {
		return fmt.Errorf("damaged ELF file: %w", err)
	}
	o, err := p.add("", f, data)
	if err != nil {
		return err
	}
	p.Linked, p.Entry = true, uint32(raw.Entry)
	for i, r := range raw.Sections {
		if s := p.placed[f.Sections[i]]; s != nil {
			s.LoadAddress = loadAddress(raw, r)
		}
	}
	o.findMemories()
	p.measureHoles(o.Sections)
	return nil
}

func imageSymbols(raw *elf.File, sections []*object.Section) ([]*object.Symbol, error) {
	entries, err := raw.Symbols()
	if errors.Is(err, elf.ErrNoSymbols) {
		entries, err = raw.DynamicSymbols()
	}
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return nil, err
	}
	var threadBase uint32
	if i := slices.IndexFunc(raw.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_TLS }); i >= 0 {
		threadBase = uint32(raw.Progs[i].Vaddr)
	}
	symbols := make([]*object.Symbol, len(entries))
	for i, e := range entries {
		sym := &object.Symbol{
			Name: e.Name, Value: uint32(e.Value), Size: uint32(e.Size), Type: elf.ST_TYPE(e.Info), Bind: elf.ST_BIND(e.Info), Other: e.Other,
		}
		if e.Section == elf.SHN_UNDEF || e.Section >= elf.SHN_LORESERVE || int(e.Section) >= len(sections) {
			sym.Special = e.Section
		} else {
			sym.Section = sections[e.Section]
			if sym.Value -= sym.Section.Addr; sym.Type == elf.STT_TLS {
				sym.Value += threadBase
			}
		}
		symbols[i] = sym
	}
	return symbols, nil
}

func loadAddress(raw *elf.File, s *elf.Section) uint32 {
	for _, segment := range raw.Progs {
		if segment.Type == elf.PT_LOAD && s.Offset >= segment.Off && s.Offset < segment.Off+segment.Filesz && s.Type != elf.SHT_NOBITS {
			return uint32(segment.Paddr + s.Offset - segment.Off)
		}
	}
	return uint32(s.Addr)
}

// findMemories decides which sections of an image take flash, and which RAM.
//
// Flags alone mislead: code that is copied to RAM is read-only, and .init_array is
// writable even where a script leaves it in flash.
func (o *Object) findMemories() {
	physical := func(address uint32) uint32 {
		if o.File.Machine == elf.EM_MIPS {
			return address & 0x1fff_ffff // kseg0 and kseg1 are two views of one memory
		}
		return address
	}
	bank := func(s *Section) uint32 { return physical(s.Address) >> 24 }
	// The entry point runs before anything is copied, so it shows where flash is mapped.
	var mapped uint32
	for _, s := range o.Sections {
		if o.Program.Entry-s.Address < s.Size() {
			mapped = s.Address - s.LoadAddress
		}
	}
	flashBanks, ramBanks := map[uint32]bool{}, map[uint32]bool{}
	for _, s := range o.Sections {
		s.InFlash = s.Type != elf.SHT_NOBITS
		s.InRAM = !s.InFlash || physical(s.Address) != physical(s.LoadAddress) && s.Address-s.LoadAddress != mapped
		if s.InRAM {
			ramBanks[bank(s)] = true
		} else if s.Flags&elf.SHF_WRITE == 0 {
			flashBanks[bank(s)] = true
		}
	}
	for _, s := range o.Sections {
		staysInFlash := flashBanks[bank(s)] && !ramBanks[bank(s)] && len(ramBanks) > 0
		s.InRAM = s.InRAM || s.Flags&elf.SHF_WRITE != 0 && !staysInFlash
	}
}

// measureHoles adds up the distances between sections in flash. A large hole is free
// space: to count it would hide the growth of the section before it.
func (p *Program) measureHoles(sections []*Section) {
	const smallestGap = 4096
	sections = slices.DeleteFunc(slices.Clone(sections), func(s *Section) bool { return !s.InFlash })
	slices.SortStableFunc(sections, func(a, b *Section) int { return cmp.Compare(a.LoadAddress, b.LoadAddress) })
	var end int64
	for i, s := range sections {
		switch hole := int64(s.LoadAddress) - end; {
		case i == 0 || hole <= 0:
		case hole < max(smallestGap, int64(s.Align)):
			p.Padding += hole
		default:
			p.Gaps += hole
		}
		end = max(end, int64(s.LoadAddress)+int64(s.Size()))
	}
}

// undoBE8 gives the code of a big-endian ARM image the byte order that it had in its
// objects, which is the one that the decoder reads.
func (s *Section) undoBE8() {
	const flagBE8 = 0x0080_0000
	if f := s.Object.File; f.Machine != elf.EM_ARM || f.Flags&flagBE8 == 0 || !s.Object.Program.Linked || !s.IsCode() {
		return
	}
	for _, run := range s.runs(listing.Range{End: s.Size()}, listing.Data) {
		if run.mode != listing.Data {
			for unit := range slices.Chunk(s.Data[run.Start:run.End], 4>>run.mode) {
				slices.Reverse(unit)
			}
		}
	}
}
