package lift

import (
	"iter"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Section is a section of code.
type Section struct {
	*object.Section
	// Units tiles the section.
	Units []*Unit
	// starts holds the Start of each, which is quicker to search.
	starts []uint32
	// Symbol stands for the section's start in references that have no relocation.
	Symbol  *object.Symbol
	symbols []*object.Symbol // by offset, without mapping symbols
	marks   []modeMark
	refs    []mir.PlacedRef // by offset
	// immovable says that whatever describes the section cannot follow any change to it.
	immovable bool
	frozen    bool
	// hasVariables says that some of its symbols are for data.
	hasVariables bool
}

// modeMark says what the bytes from an offset on are.
type modeMark struct {
	offset uint32
	mode   listing.Mode
}

// UnitAt returns the unit that an offset is in, or in the padding after.
func (s *Section) UnitAt(offset uint32) *Unit { return s.Units[s.indexAt(offset)] }

func (s *Section) indexAt(offset uint32) int {
	i, exact := slices.BinarySearch(s.starts, offset)
	if !exact {
		i--
	}
	return i
}

// ModeChanges yields the mapping symbols in a range, after the mode at its start.
func (s *Section) ModeChanges(r listing.Range) iter.Seq2[uint32, listing.Mode] {
	return func(yield func(uint32, listing.Mode) bool) {
		if len(s.marks) == 0 || !yield(r.Start, s.ModeAt(r.Start)) {
			return
		}
		for _, mark := range s.marks[s.markAfter(r.Start):] {
			if mark.offset >= r.End || !yield(mark.offset, mark.mode) {
				return
			}
		}
	}
}

// Freeze holds every unit of the section where it is.
func (s *Section) Freeze(why *hold.Error) {
	if !s.frozen {
		s.frozen = true
		s.glue(s.Units[0], s.Units[len(s.Units)-1], why)
	}
}

// glue holds two units and all between them at their distances.
func (s *Section) glue(a, b *Unit, why *hold.Error) {
	for i, u := range s.Units[s.indexAt(min(a.Start, b.Start)) : s.indexAt(max(a.Start, b.Start))+1] {
		u.Hold(why)
		u.Glued = u.Glued || i > 0
	}
}

func (s *Section) markAfter(offset uint32) int {
	return sort.Search(len(s.marks), func(i int) bool { return s.marks[i].offset > offset })
}

// ModeAt is what the mapping symbols say about the byte at an offset.
func (s *Section) ModeAt(offset uint32) listing.Mode {
	if i := s.markAfter(offset); i > 0 {
		return s.marks[i-1].mode
	}
	return listing.Primary
}

// NeededAlign is the alignment that the section's live units need of it.
func (s *Section) NeededAlign() uint32 {
	align := uint32(1)
	for _, u := range s.Units {
		switch {
		case u.Dead:
		case u.HasData() || u.pinned || !u.fitted:
			return max(s.Align, 1)
		default:
			align = max(align, u.Align)
		}
	}
	return align
}
