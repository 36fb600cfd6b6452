package program

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/listing"
	"github.com/zrelink/zrelink/internal/object"
)

// loadImage makes an image look like an object with no relocations: the values of its
// symbols become offsets in their sections.
func (p *Program) loadImage(data []byte) error {
	l, err := object.ParseLinked(data)
	if err != nil {
		return err
	}
	var threadBase uint32
	if i := slices.IndexFunc(l.Raw.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_TLS }); i >= 0 {
		threadBase = uint32(l.Raw.Progs[i].Vaddr)
	}
	for _, sym := range l.Symbols {
		if sym.Section == nil {
			continue
		}
		if sym.Value -= sym.Section.Addr; sym.Type == elf.STT_TLS {
			sym.Value += threadBase
		}
	}
	o, err := p.add("", &l.File, data)
	if err != nil {
		return err
	}
	p.Linked, p.Entry = true, uint32(l.Raw.Entry)
	for i, r := range l.Raw.Sections {
		if s := p.placed[l.ByIndex[i]]; s != nil {
			s.LoadAddress = loadAddress(l.Raw, r)
		}
	}
	o.findMemories()
	p.measureHoles(o.Sections)
	return nil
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
