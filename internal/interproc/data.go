// Package interproc edits finished objects by what only the whole link shows.
package interproc

import (
	"debug/elf"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Target reads and writes the addends of relocations.
type Target interface {
	ReadRefs(*object.Section) ([]mir.PlacedRef, error)
	WriteRefs(*object.Section, []mir.PlacedRef) error
}

// Liveness returns the ranges of a section of data that can be reached, in order, and
// whether they are known to be less than all of it. Whatever reaches such a range of a
// section that is not merged must do so through a symbol in it.
type Liveness func(*object.Section) (live []listing.Range, partial bool)

// cut is a section that keeps only some of its ranges.
type cut struct {
	live []listing.Range
	// starts holds where each of them goes.
	starts []uint32
	size   uint32
}

// TrimData takes the dead data out of an object. Forget must follow.
func TrimData(f *object.File, t Target, liveness Liveness) error {
	cuts := map[*object.Section]*cut{}
	for _, s := range f.Sections {
		switch live, partial := liveness(s); {
		case !partial:
		case s.Flags&elf.SHF_MERGE != 0:
			blank(s, live)
		case s.Group != nil: // its symbols stand for the group's other copies too
			c := &cut{live: live}
			s.Relocs = slices.DeleteFunc(slices.Clone(s.Relocs), func(r object.Reloc) bool { return c.find(r.Offset) < 0 })
		default:
			cuts[s] = shorten(s, live)
		}
	}
	if len(cuts) == 0 {
		return nil
	}
	removed := &object.Section{Name: removedData, Type: elf.SHT_PROGBITS, Flags: elfext.Exclude, Align: 1}
	f.Sections = append(f.Sections, removed)
	nowhere := &object.Symbol{Type: elf.STT_SECTION, Section: removed}
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_ALLOC == 0 {
			if err := followOffsets(s, t, cuts, nowhere); err != nil {
				return err
			}
		}
	}
	for _, sym := range f.Symbols {
		c := cuts[sym.Section]
		if c == nil || sym.Type == elf.STT_SECTION {
			continue
		}
		if offset, ok := c.move(sym.Value); ok {
			sym.Value = offset
		} else {
			sym.Section, sym.Value, sym.Size = removed, 0, 0
			if sym.Type == elf.STT_TLS { // linkers expect these only in sections of that kind
				sym.Type = elf.STT_NOTYPE
			}
		}
	}
	return nil
}

// blank makes the dead entries of a section equal, so that the linker merges them away
// and no offset has to change.
func blank(s *object.Section, live []listing.Range) {
	data := make([]byte, len(s.Data))
	for _, r := range live {
		copy(data[r.Start:r.End], s.Data[r.Start:])
	}
	s.Data = data
}

// shorten closes up a section's live ranges, each as well aligned as it was.
func shorten(s *object.Section, live []listing.Range) *cut {
	c := &cut{live: live}
	var data []byte
	for _, r := range live {
		align := max(s.Align, 1)
		if r.Start != 0 {
			align = min(align, r.Start&-r.Start)
		}
		start := (c.size + align - 1) &^ (align - 1)
		if s.Type != elf.SHT_NOBITS {
			data = append(append(data, make([]byte, start-c.size)...), s.Data[r.Start:r.End]...)
		}
		c.starts, c.size = append(c.starts, start), start+r.End-r.Start
	}
	if s.Data = data; s.Type == elf.SHT_NOBITS {
		s.ZeroSize = c.size
	}
	var relocs []object.Reloc
	for _, r := range s.Relocs {
		if offset, ok := c.move(r.Offset); ok {
			r.Offset = offset
			relocs = append(relocs, r)
		}
	}
	s.Relocs = relocs
	return c
}

// find is the index of the live range that holds an offset, or -1.
func (c *cut) find(offset uint32) int {
	if i := sort.Search(len(c.live), func(i int) bool { return c.live[i].End > offset }); i < len(c.live) && c.live[i].Has(offset) {
		return i
	}
	return -1
}

func (c *cut) move(offset uint32) (uint32, bool) {
	i := c.find(offset)
	if i < 0 {
		return 0, false
	}
	return c.starts[i] + offset - c.live[i].Start, true
}

// followOffsets corrects the offsets into shortened sections that debug information
// holds. Those of dead data go nowhere.
func followOffsets(s *object.Section, t Target, cuts map[*object.Section]*cut, nowhere *object.Symbol) error {
	isOffset := func(sym *object.Symbol) bool {
		return sym != nil && sym.Size == 0 && cuts[sym.Section] != nil
	}
	if !slices.ContainsFunc(s.Relocs, func(r object.Reloc) bool { return isOffset(r.Symbol) }) {
		return nil
	}
	refs, err := t.ReadRefs(s)
	if err != nil {
		return err
	}
	for i := range refs {
		ref := &refs[i]
		if !isOffset(ref.Symbol) {
			continue
		}
		c := cuts[ref.Symbol.Section]
		base, stays := c.move(ref.Symbol.Value)
		if offset, ok := c.move(ref.Symbol.Value + uint32(ref.Addend)); ok && (stays || ref.Symbol.Type == elf.STT_SECTION) {
			ref.Addend = int32(offset - base)
		} else {
			ref.Symbol, ref.Addend = nowhere, 0
		}
	}
	s.Data = slices.Clone(s.Data)
	return t.WriteRefs(s, refs)
}
