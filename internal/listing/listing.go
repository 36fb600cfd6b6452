// Package listing is what a target's disassembler is given and what it returns:
// one function's instructions in address order, before there is any graph.
package listing

import (
	"sort"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Mode is an instruction set, or data, as a symbol marks it.
type Mode uint8

// The modes. The first two index a target's machines.
const (
	Primary Mode = iota
	Compact      // Thumb
	Data
	Foreign // an instruction set that is not modelled
)

// Range is a range of section offsets.
type Range struct{ Start, End uint32 }

// Has reports whether the offset is in the range.
func (r Range) Has(offset uint32) bool { return r.Start <= offset && offset < r.End }

// RangeAt returns the range that holds an offset, of some that are apart and in order.
func RangeAt(ranges []Range, offset uint32) (Range, bool) {
	if i := sort.Search(len(ranges), func(i int) bool { return ranges[i].End > offset }); i < len(ranges) && ranges[i].Has(offset) {
		return ranges[i], true
	}
	return Range{}, false
}

// Text is the bytes of one function.
type Text struct {
	// Bytes is the whole section.
	Bytes []byte
	Range
	// Data is the runs that are marked as data, in order.
	Data []Range
	// Refs is the relocations in the range, by offset.
	Refs []mir.PlacedRef
	// Target returns the offset that a reference names, if it is in this section.
	Target func(*mir.Ref) (uint32, bool)
	// Compiled says that a compiler made the object.
	Compiled bool
}

// RefsIn returns the relocations that start in a range.
func (t *Text) RefsIn(start, end uint32) []mir.PlacedRef {
	refs := t.Refs[sort.Search(len(t.Refs), func(i int) bool { return t.Refs[i].Offset >= start }):]
	return refs[:sort.Search(len(refs), func(i int) bool { return refs[i].Offset >= end })]
}

// TakeRefs returns the relocations that start in a range, and drops them and those before
// them from a list. It is RefsIn for ranges that come in order.
func TakeRefs(list *[]mir.PlacedRef, start, end uint32) []mir.PlacedRef {
	refs, n := *list, 0
	for len(refs) > 0 && refs[0].Offset < start {
		refs = refs[1:]
	}
	for n < len(refs) && refs[n].Offset < end {
		n++
	}
	*list = refs[n:]
	return refs[:n]
}

// DataAt returns the run of data that holds an offset.
func (t *Text) DataAt(offset uint32) (Range, bool) { return RangeAt(t.Data, offset) }

// Line is one instruction. Relocated fields are Ref operands, and pc-relative
// fields with no relocation are Address operands.
type Line struct {
	Inst *mir.Inst
	// Range takes in a prefix that has dissolved into the instruction.
	Range
	// Delayed says that the next line is this one's delay slot.
	Delayed bool
	// Branch is the relocation that would compute an Address operand, and is 0
	// if the address is that of data.
	Branch uint32
	// Extent is how many bytes of data at the Address are read, if known.
	Extent uint32
	// PCBias, if not 0, says that the instruction adds its own offset plus this
	// much to a position-independent constant in its other register.
	PCBias uint32
	// Table is the jump table that follows a Switch, if one does.
	Table *Table
}

// Table is a jump table in the code.
type Table struct {
	Format mir.TableFormat
	// Range is all that belongs to it, and Base the address of its first entry.
	Range
	Base    uint32
	Targets []uint32
	// Default is where a conditional Switch goes when its condition fails.
	Default uint32
}

// Listing is the disassembly of a Text. It is as complete as can be even when
// there is a Problem, so that a held function's branches can still be found.
type Listing struct {
	Lines   []Line
	Problem *hold.Error
	// Irregular, if set, says why the code cannot be taken to follow the ABI.
	Irregular *hold.Error
	// SwitchesStack says that it may return with another stack than it was called with.
	SwitchesStack bool
}

// New returns an empty listing with room for some lines.
func New(lines int) *Listing { return &Listing{Lines: make([]Line, 0, lines)} }

// IndexAt is the index of the last line that starts at or before an offset, or -1.
func (l *Listing) IndexAt(offset uint32) int {
	lines := l.Lines
	return sort.Search(len(lines), func(i int) bool { return lines[i].Start > offset }) - 1
}

// Fail records a problem, unless there is one already.
func (l *Listing) Fail(reason hold.Reason, format string, args ...any) {
	if l.Problem == nil {
		l.Problem = hold.Errorf(reason, format, args...)
	}
}
