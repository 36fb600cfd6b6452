// Package program reads an object, an archive or a linked image for the reports.
//
// All three become one address space. The sections of objects get made-up addresses
// and their symbols are bound as a linker would bind them, so that the reports need
// not know which kind of file they have.
package program

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/target"
)

// Program is one file.
type Program struct {
	Name string
	// Linked says that the file is an image, which starts at Entry.
	Linked  bool
	Entry   uint32
	Objects []*Object
	// Skipped says which members of an archive hold no machine code.
	Skipped []string
	// Padding is the bytes of an image's flash that lie between its sections, and
	// Gaps those that lie in holes too large to be padding.
	Padding, Gaps int64

	sections []*Section // by address
	// highestEnds has, for each section, how far it or any before it reaches.
	highestEnds []uint64
	placed      map[*object.Section]*Section
	globals     map[string]*object.Symbol
	undefined   map[uint32]string
	imports     map[string]uint32
}

// Object is an ELF file, alone or in an archive.
type Object struct {
	Program *Program
	// Member is its name in the archive, or "".
	Member string
	File   *object.File
	// Data is the bytes of the file.
	Data     []byte
	Sections []*Section
	target   *target.Target
}

// Section is a section that takes memory.
type Section struct {
	*object.Section
	Object *Object
	// Address is where it runs, and LoadAddress where an image stores it.
	Address, LoadAddress uint32
	InFlash, InRAM       bool
	// Pieces is in order, and holds each byte once.
	Pieces []*Piece

	marks []mark
	refs  []mir.PlacedRef // by offset
}

// mark is a mapping symbol.
type mark struct {
	offset uint32
	mode   listing.Mode
}

// Load reads a file. The name is for messages and reports.
func Load(name string, data []byte) (*Program, error) {
	p := &Program{Name: name, placed: map[*object.Section]*Section{}, globals: map[string]*object.Symbol{}}
	var err error
	switch {
	case object.IsArchive(data):
		err = p.loadArchive(data)
	case object.IsLinked(data):
		err = p.loadImage(data)
	default:
		err = p.loadObject("", data)
	}
	if err == nil {
		err = p.link()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, o := range p.Objects {
		o.cut()
	}
	return p, nil
}

func (p *Program) loadArchive(data []byte) error {
	archive, err := object.ParseArchive(data)
	if err != nil {
		return err
	}
	for _, m := range archive.Members {
		if err := p.loadObject(m.Name, m.Data); errors.Is(err, object.ErrNotELF) || errors.Is(err, object.ErrLTO) {
			p.Skipped = append(p.Skipped, m.Name)
		} else if err != nil {
			return fmt.Errorf("member %s: %w", m.Name, err)
		}
	}
	return nil
}

func (p *Program) loadObject(member string, data []byte) error {
	f, err := object.Parse(data)
	if err != nil {
		return err
	}
	allocateCommon(f)
	o, err := p.add(member, f, data)
	if err != nil {
		return err
	}
	for _, s := range o.Sections {
		s.InFlash = s.Type != elf.SHT_NOBITS
		s.InRAM = !s.InFlash || s.Flags&elf.SHF_WRITE != 0
		if s.refs, err = o.target.ReadRefs(s.Section); err != nil {
			return err
		}
		slices.SortStableFunc(s.refs, func(a, b mir.PlacedRef) int { return cmp.Compare(a.Offset, b.Offset) })
	}
	return nil
}

func (p *Program) add(member string, f *object.File, data []byte) (*Object, error) {
	t, err := target.For(f)
	if err != nil {
		return nil, err
	}
	o := &Object{Program: p, Member: member, File: f, Data: data, target: t}
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_ALLOC != 0 && s.Size() > 0 {
			p.placed[s] = &Section{Section: s, Object: o, Address: s.Addr}
			o.Sections = append(o.Sections, p.placed[s])
		}
	}
	p.Objects = append(p.Objects, o)
	return o, nil
}

// allocateCommon gives each common symbol a section, as a linker would.
func allocateCommon(f *object.File) {
	const mipsSmallCommon = 0xff03
	for _, sym := range f.Symbols {
		if sym.Special == elf.SHN_COMMON || sym.Special == mipsSmallCommon && f.Machine == elf.EM_MIPS {
			sym.Section = &object.Section{Name: "COMMON", Type: elf.SHT_NOBITS, Flags: elf.SHF_ALLOC | elf.SHF_WRITE, ZeroSize: sym.Size}
			sym.Value, sym.Special = 0, 0
			f.Sections = append(f.Sections, sym.Section)
		}
	}
}

// Made-up addresses start far from any small number, and leave room between sections,
// so that the end of one is not the start of the next. They keep the low bits of
// offsets, which pc-relative loads depend on.
const (
	firstAddress = 0x4000_0000
	spacing      = 16
)

// link gives an address to each section and each undefined name.
func (p *Program) link() error {
	next := uint64(firstAddress)
	for _, o := range p.Objects {
		for _, s := range o.Sections {
			if !p.Linked {
				s.Address, next = uint32(next), (next+uint64(s.Size())+2*spacing)&^(spacing-1)
			}
			// Thread-local zeros have addresses that belong to what follows them.
			if !p.Linked || s.Flags&elf.SHF_TLS == 0 || s.Type != elf.SHT_NOBITS {
				p.sections = append(p.sections, s)
			}
		}
		for _, sym := range o.File.Symbols {
			old := p.globals[sym.Name]
			if sym.Bind != elf.STB_LOCAL && p.placed[sym.Section] != nil && (old == nil || old.Bind == elf.STB_WEAK && sym.Bind == elf.STB_GLOBAL) {
				p.globals[sym.Name] = sym
			}
		}
	}
	slices.SortStableFunc(p.sections, func(a, b *Section) int { return cmp.Compare(a.Address, b.Address) })
	var highest uint64
	for _, s := range p.sections {
		highest = max(highest, uint64(s.Address)+uint64(s.Size()))
		p.highestEnds = append(p.highestEnds, highest)
	}
	p.undefined, p.imports = map[uint32]string{}, map[string]uint32{}
	for _, o := range p.Objects {
		for _, sym := range o.File.Symbols {
			if !p.Linked && sym.Type != elf.STT_FILE && p.placed[sym.Section] == nil && p.globals[sym.Name] == nil && p.imports[sym.Name] == 0 {
				p.undefined[uint32(next)], p.imports[sym.Name], next = sym.Name, uint32(next), next+spacing
			}
		}
	}
	if next > 1<<32 {
		return errors.New("its sections do not fit in 32 bits")
	}
	return nil
}

// Resolve is the address that a reference names.
func (p *Program) Resolve(ref *mir.Ref) uint32 {
	sym := ref.Symbol
	if sym == nil {
		return uint32(ref.Addend)
	}
	if bound := p.globals[sym.Name]; bound != nil && sym.Bind != elf.STB_LOCAL && (sym.Section == nil || sym.Bind == elf.STB_WEAK) {
		sym = bound
	}
	if s := p.placed[sym.Section]; s != nil {
		return s.Address + sym.Value + uint32(ref.Addend)
	}
	return p.imports[sym.Name] + uint32(ref.Addend)
}

// Undefined is the name of the undefined symbol that an address stands for, or "".
func (p *Program) Undefined(address uint32) string { return p.undefined[address] }

// Lookup is the address of the first symbol with a name.
func (p *Program) Lookup(name string) (uint32, bool) {
	for _, o := range p.Objects {
		for _, sym := range o.File.Symbols {
			if sym.Name == name && sym.Special == elf.SHN_ABS {
				return sym.Value, true
			} else if sym.Name == name && sym.Section != nil {
				return sym.Section.Addr + sym.Value, p.Linked
			}
		}
	}
	return 0, false
}

// Pieces yields every piece, in file order.
func (p *Program) Pieces(yield func(*Piece) bool) {
	for _, o := range p.Objects {
		for _, s := range o.Sections {
			for _, piece := range s.Pieces {
				if !yield(piece) {
					return
				}
			}
		}
	}
}

// IsCode reports whether the section may hold instructions.
func (s *Section) IsCode() bool { return s.Flags&elf.SHF_EXECINSTR != 0 && s.Type != elf.SHT_NOBITS }

// RefAt is the relocation that patches an offset, or nil.
func (s *Section) RefAt(offset uint32) *mir.Ref {
	text := listing.Text{Refs: s.refs}
	for _, ref := range text.RefsIn(offset, offset+1) {
		if !s.Object.target.IsMarker(ref.Type) {
			return &ref.Ref
		}
	}
	return nil
}

// Word is the 32 bits at an offset, as they would be after linking.
func (s *Section) Word(offset uint32) (uint32, bool) {
	if uint64(offset)+4 > uint64(len(s.Data)) {
		return 0, false
	}
	ref := s.RefAt(offset)
	switch {
	case ref == nil:
		return s.Object.File.Order.Uint32(s.Data[offset:]), true
	case s.Object.target.IsPCRelative(ref.Type):
		return s.Object.Program.Resolve(ref) - (s.Address + offset), true
	}
	return s.Object.Program.Resolve(ref), true
}
