package verify

import (
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/unwind"
	"github.com/zrelink/zrelink/internal/verify/cpu"
)

type section struct {
	*object.Section
	cpu.Code
	unit *unit
	side Side
	// other is the same section on the other side, or nil.
	other *section
	// functions and marks are in order of offset.
	functions []*function
	marks     []mark
	// ends has the end of each function.
	ends []uint32
	// isCode says that its addresses do not all correspond to the other side's.
	isCode bool
	// ordinal numbers the old sections of the program, and the new ones like them.
	ordinal uint32
	// id tells it from every other section and function.
	id uint32
	// routines holds the symbols of shared code by their offsets.
	routines map[uint32]object.Symbol
}

// mark is a mapping symbol.
type mark struct {
	offset uint32
	kind   byte
}

// place is an address in a section, with its mode bit if it has one.
type place struct {
	*section
	offset uint32
}

// functionAt returns the function that has an offset in it, or nil.
func (s *section) functionAt(offset uint32) *function {
	i, atEnd := slices.BinarySearch(s.ends, offset)
	for atEnd && i < len(s.ends) && s.ends[i] == offset {
		i++
	}
	if i == len(s.functions) || s.functions[i].at[s.side].offset > offset {
		return nil
	}
	return s.functions[i]
}

// entryAt returns the function that starts at an offset, or nil.
func (s *section) entryAt(offset uint32) *function {
	if f := s.functionAt(offset); f != nil && f.at[s.side].offset == offset {
		return f
	}
	return nil
}

func (s *section) markAfter(offset uint32) int {
	return sort.Search(len(s.marks), func(i int) bool { return s.marks[i].offset > offset })
}

// kindAt is the letter of the mapping symbol that covers an offset, or 0.
func (s *section) kindAt(offset uint32) byte {
	if i := s.markAfter(offset); i > 0 {
		return s.marks[i-1].kind
	}
	return 0
}

// dataEnd is where the data at an offset ends, or that offset if it is in none.
func (s *section) dataEnd(offset uint32) uint32 {
	if s.kindAt(offset) != 'd' {
		return offset
	}
	end := uint32(len(s.Bytes))
	if f := s.functionAt(offset); f != nil {
		end = f.end[s.side]
	}
	for _, m := range s.marks[s.markAfter(offset):] {
		if m.kind != 'd' || m.offset >= end {
			return max(offset, min(m.offset, end))
		}
	}
	return max(offset, end)
}

type function struct {
	*Function
	index int
	// id tells it from every other function and section.
	id   uint32
	unit *unit
	at   [2]place
	end  [2]uint32
	mode uint8
	// final is the function whose code it has in the end, and merged those that have this one's.
	final     *function
	merged    []*function
	symbols   []*object.Symbol
	prototype *debuginfo.Signature
	// compiled says that it is known to come from a compiler.
	compiled bool
	// exported says that code which is not in sight may call it.
	exported bool
	// entries is the words of data that name places inside it.
	entries []place
	// scan is what its old code shows without being run.
	scan func() scanned
}

// oldOffset is the old offset that corresponds to one inside the function, if one does.
func (f *function) oldOffset(side Side, offset uint32) (uint32, bool) {
	if side == Old || f.Fate == Kept || offset == f.NewStart {
		return offset - f.at[side].offset + f.Start, true
	}
	for _, entry := range f.Entries {
		if label, ok := f.Labels[entry]; ok && label == offset {
			return entry, true
		}
	}
	return 0, false
}

// readPads looks calls up in the tables of the files.
func (u *unit) readPads() func(Side, int, uint32) (uint32, bool) {
	tables := [2]*unwind.Tables{unwind.Parse(u.Files[Old]), unwind.Parse(u.Files[New])}
	return func(side Side, function int, offset uint32) (uint32, bool) {
		f := u.functions[function]
		return FindPad(tables[side].Describe(f.at[side].Section, f.at[side].offset, f.end[side]).CallSites, offset)
	}
}

// FindPad returns the landing pad of the call site that has an offset in it.
func FindPad(sites []unwind.CallSite, offset uint32) (uint32, bool) {
	i := sort.Search(len(sites), func(i int) bool { return sites[i].End > offset })
	if i == len(sites) || sites[i].Start > offset {
		return 0, false
	}
	return sites[i].Pad, sites[i].HasPad
}
