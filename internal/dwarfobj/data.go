// Package dwarfobj decodes the DWARF of a relocatable ELF32 object.
//
// Package debug/dwarf cannot serve here. In an object every code section starts
// at 0, so an address means nothing without its relocation; and an editor needs
// the forms, expressions and location lists that debug/dwarf hides or lacks.
// Its names for tags and attributes are used as they are.
package dwarfobj

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/zrelink/zrelink/internal/object"
)

// Data is the DWARF of one object. It is safe for concurrent use.
type Data struct {
	File *object.File
	// Units holds the units of every .debug_info and .debug_types, in file order.
	Units []*Unit

	unitsIn   map[*object.Section][]*Unit
	typeUnits map[uint64]*Unit
	relocs    map[*object.Section][]object.Reloc
	abbrevs   map[Place]abbrevTable
	bigEndian bool
	// size is the bytes of all debug sections, and attrsRead counts against its Allowance.
	size, attrsRead int
}

// Loader gives the result of [Load].
type Loader func() (*Data, error)

// Once returns a Loader that decodes an object when it is first called.
func Once(f *object.File) Loader {
	return sync.OnceValues(func() (*Data, error) { return Load(f) })
}

// Allowance bounds the items, such as attributes, ranges and operations, that one pass
// over the DWARF may decode. An attribute may take no room, and many entries may use one
// list, so the file's size alone does not. Compilers average one item in four bytes.
func (d *Data) Allowance() int { return 4 * d.size }

// Place is an offset in a section, or an absolute value if Section is nil.
type Place struct {
	Section *object.Section
	Offset  uint32
}

// Word is a 32-bit field that the linker may complete.
type Word struct {
	// Value is the addend, or the whole value if Reloc is nil.
	Value uint32
	Reloc *object.Reloc
}

// Load decodes the units of an object. It fails unless it understands them all.
func Load(f *object.File) (*Data, error) {
	d := &Data{
		File:      f,
		unitsIn:   map[*object.Section][]*Unit{},
		typeUnits: map[uint64]*Unit{},
		relocs:    map[*object.Section][]object.Reloc{},
		abbrevs:   map[Place]abbrevTable{},
		bigEndian: f.Order == binary.BigEndian,
	}
	for _, s := range f.Sections {
		if s.IsDebug() {
			d.size, d.relocs[s] = d.size+len(s.Data), sortedRelocs(s)
		}
	}
	for _, s := range f.Sections {
		if s.Name != ".debug_info" && s.Name != ".debug_types" {
			continue
		}
		if f.Type != elf.ET_REL {
			return nil, errors.New("DWARF of a linked file")
		}
		for r := d.Open(Place{Section: s}); r.More(); {
			u, err := d.readUnit(&r)
			if err != nil {
				return nil, err
			}
			d.Units = append(d.Units, u)
			d.unitsIn[s] = append(d.unitsIn[s], u)
		}
	}
	return d, nil
}

// Resolve returns what a word points to, without the Thumb bit of a function.
func (d *Data) Resolve(w Word) Place {
	if w.Reloc == nil {
		return Place{Offset: w.Value}
	}
	symbol := w.Reloc.Symbol
	value := symbol.Value
	if symbol.Type == elf.STT_FUNC && d.File.Machine == elf.EM_ARM {
		value &^= 1
	}
	return Place{symbol.Section, value + w.Value}
}

// Open returns a reader from a place to the end of its section.
func (d *Data) Open(at Place) Reader {
	relocs, isDebug := d.relocs[at.Section]
	switch {
	case at.Section == nil:
		return Reader{err: errNotRelocated}
	case !isDebug:
		return Reader{err: errNotDebug}
	}
	r := Reader{section: at.Section, data: at.Section.Data, relocs: relocs, bigEndian: d.bigEndian}
	r.nextReloc = sort.Search(len(relocs), func(i int) bool { return relocs[i].Offset >= at.Offset })
	r.take(uint64(at.Offset))
	return r
}

var (
	errNotRelocated = errors.New("an offset into a debug section has no relocation")
	errNotDebug     = errors.New("an offset into a debug section leads to another kind")
)

// sortedRelocs returns a section's relocations by offset, less those that do nothing.
func sortedRelocs(s *object.Section) []object.Reloc {
	byOffset := func(a, b object.Reloc) int { return cmp.Compare(a.Offset, b.Offset) }
	isIdle := func(r object.Reloc) bool { return r.Type == 0 || r.Symbol == nil }
	if slices.IsSortedFunc(s.Relocs, byOffset) && !slices.ContainsFunc(s.Relocs, isIdle) {
		return s.Relocs
	}
	relocs := slices.DeleteFunc(slices.Clone(s.Relocs), isIdle)
	slices.SortStableFunc(relocs, byOffset)
	return relocs
}

// UnitAt returns the unit that holds a place, or nil.
func (d *Data) UnitAt(at Place) *Unit {
	units := d.unitsIn[at.Section]
	i, found := slices.BinarySearchFunc(units, at.Offset, func(u *Unit, offset uint32) int {
		return cmp.Compare(u.Start.Offset, offset)
	})
	if !found {
		i--
	}
	if i < 0 {
		return nil
	}
	return units[i]
}

// EntryAt returns the entry that starts at a place, or nil.
func (d *Data) EntryAt(at Place) *Entry {
	u := d.UnitAt(at)
	if u == nil {
		return nil
	}
	return u.EntryAt(uint64(at.Offset - u.Start.Offset))
}

func (p Place) String() string {
	if p.Section == nil {
		return fmt.Sprintf("%#x", p.Offset)
	}
	return fmt.Sprintf("%s+%#x", p.Section.Name, p.Offset)
}

// Plus returns the place n bytes further on.
func (p Place) Plus(n uint32) Place { return Place{p.Section, p.Offset + n} }
