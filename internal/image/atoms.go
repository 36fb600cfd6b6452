package image

// A section of code is first divided into atoms: its functions, and what lies between.

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// kind is what some bytes are. A run of atoms is of the last of its kinds in this order.
type kind uint8

const (
	padding kind = iota
	label        // no bytes: a place that a symbol of the script names
	data
	table // of unwind data, which may change size
	compiled
	assembly // or code of unknown origin, or code and data that cannot be parted
	linkerCode
)

type atom struct {
	listing.Range
	kind
	// function is nil for what lies between functions.
	function *object.Symbol
	// align is what its constants or its address need.
	align uint32
	// runsOn says that control may pass its end.
	runsOn bool
	// spans counts the references that start to span here, less those that stop.
	spans int
}

// cutter is the work on one section of code.
type cutter struct {
	*image
	*section
	atoms []atom
	// fields is the section's relocations as the disassembler wants them.
	fields []mir.PlacedRef
	// unknown counts the bytes of functions whose origin the image does not show.
	unknown uint32
}

// leastGap is the size below which any gap passes for alignment.
const leastGap = 8

func lowestBit(addr uint32) uint32 {
	if addr == 0 {
		return 1 << 31
	}
	return addr & -addr
}

func (c *cutter) findAtoms() error {
	for _, r := range c.refs {
		ref := mir.Ref{Type: r.typ, Symbol: r.symbol, Addend: int32(r.to - r.symbol.Value)}
		c.fields = append(c.fields, mir.PlacedRef{Offset: r.at - c.Addr, Ref: ref})
	}
	slices.SortStableFunc(c.fields, func(a, b mir.PlacedRef) int { return cmp.Compare(a.Offset, b.Offset) })
	done := c.Addr
	for i, sym := range c.symbols {
		start := c.address(sym)
		if sym.Type != elf.STT_FUNC || start < done || !c.has(start) {
			continue
		}
		if mode, _ := c.target.Mode(sym); int(mode) >= len(c.target.Machines) {
			return refuse("%q is %s", sym.Name, c.target.Foreign())
		}
		if c.isARM() && c.markAt(start) == nil {
			return refuse("%q has no mapping symbol, so its code cannot be told from data", sym.Name)
		}
		c.addGap(done, start)
		a := atom{Range: listing.Range{Start: start, End: c.functionEnd(c.symbols[i:])}, kind: assembly, function: sym}
		switch isCompiled, known := c.origin(c.section, sym); {
		case c.veneerAt[c.place(start)] != nil:
			a.kind = linkerCode
		case isStubName(sym.Name) || c.isForeignPIC(a.Range):
		case !slices.ContainsFunc(c.symbolsIn(c.symbols, start, start+1), func(alias *object.Symbol) bool { return alias.Size > 0 }):
			// Whatever a script put after it would pass for part of it.
		case isCompiled:
			a.kind = compiled
		case !known:
			c.unknown += a.End - a.Start
		}
		c.atoms, done = append(c.atoms, a), a.End
	}
	c.addGap(done, c.end())
	return nil
}

// isForeignPIC reports whether a MIPS function is position-independent in an image whose
// header, and so the optimiser, takes code not to be.
func (c *cutter) isForeignPIC(function listing.Range) bool {
	const allPIC = 0x2 // EF_MIPS_PIC
	return c.linked.Flags&allPIC == 0 && slices.ContainsFunc(c.fieldsIn(function), func(f mir.PlacedRef) bool { return isGPDisp(f.Symbol) })
}

// functionEnd takes in the functions that start inside the first of some symbols. One
// with no size lasts up to the next thing that has a type. None outlasts its file,
// though assembly can overstate its size.
func (c *cutter) functionEnd(symbols []*object.Symbol) uint32 {
	start := c.address(symbols[0])
	end, open := start, false
	for _, sym := range symbols {
		at := c.address(sym)
		if sym.Type != elf.STT_FUNC && sym.Type != elf.STT_OBJECT {
			continue
		}
		if at > start && at >= end {
			if open {
				end, open = at, false
			}
			break
		}
		if sym.Type == elf.STT_FUNC {
			end = max(end, at+min(sym.Size, c.end()-at))
			open = end == at
		}
	}
	if open {
		end = c.end()
	}
	return c.fileEnd(start, end)
}

// fileEnd is the first address in a range at which another input is known to start.
func (c *cutter) fileEnd(start, end uint32) uint32 {
	file := c.fileAt(c.section, start)
	for _, mark := range c.symbolsIn(c.marks, start+1, end) {
		if c.fileAt(c.section, mark.Value) != file {
			return mark.Value
		}
	}
	return end
}

// addGap adds what lies between two functions.
func (c *cutter) addGap(start, end uint32) {
	for start < end {
		a := atom{Range: listing.Range{Start: start, End: c.fileEnd(start, end)}, kind: data}
		marks := c.symbolsIn(c.marks, a.Start, a.End)
		fields := c.fieldsIn(a.Range)
		switch {
		case slices.ContainsFunc(marks, func(mark *object.Symbol) bool { return c.modeAt(c.section, mark.Value) != dataMode }),
			slices.ContainsFunc(fields, func(f mir.PlacedRef) bool { return c.patchesCode(f.Type) }):
			a.kind = assembly
		case len(marks)+len(fields) == 0 && c.isPadding(a.Range):
			a.kind = padding
		}
		c.atoms, start = append(c.atoms, a), a.End
	}
}

// patchesCode reports whether a type of relocation is for instructions.
func (im *image) patchesCode(typ uint32) bool {
	return im.formula(typ) >= branch && im.formula(typ) <= mipsHigh || !im.isARM() && im.formula(typ) >= fromTable && elf.R_MIPS(typ) != elf.R_MIPS_GPREL32
}

func (c *cutter) fieldsIn(r listing.Range) []mir.PlacedRef {
	all := listing.Text{Refs: c.fields}
	return all.RefsIn(r.Start-c.Addr, r.End-c.Addr)
}

// isPadding reports whether alignment explains the bytes after a function.
func (c *cutter) isPadding(r listing.Range) bool {
	if len(c.atoms) == 0 || c.atoms[len(c.atoms)-1].function == nil || r.End-r.Start >= max(c.Align, leastGap) ||
		len(c.symbolsIn(c.symbols, r.Start, r.End)) > 0 || slices.ContainsFunc(c.targetsIn(c.section, r), func(addr uint32) bool { return addr > r.Start }) {
		return false
	}
	if r.End == c.end() && r.End-r.Start >= wordSize {
		return false // it may be a word that is left blank for a checksum
	}
	// The assembler may have padded with nops, and then the linker with its own fill.
	gap := c.bytes(r.Start, r.End)
	mode, _ := c.target.Mode(c.atoms[len(c.atoms)-1].function)
	fill := 0
	if isFillByte(gap[len(gap)-1]) {
		fill = fillLength(gap)
	}
	for n := len(gap) - fill; n <= len(gap); n++ {
		if n == 0 || c.target.Machines[mode].IsPadding(gap[:n]) {
			return true
		}
	}
	return false
}

// isFillByte reports whether linkers fill gaps with a byte: by default, as scripts ask
// for erased flash, or as lld's trap.
func isFillByte(b byte) bool { return b == 0 || b == 0xff || b == lldFill }

const lldFill = 0xd4

// fillLength counts the bytes at the end that are like the last.
func fillLength(bytes []byte) int { return repeatLength(bytes, 1) }

// repeatLength counts the bytes at the end that repeat with a period.
func repeatLength(bytes []byte, period int) int {
	start := max(len(bytes)-period, 0)
	for start > 0 && bytes[start-1] == bytes[start-1+period] {
		start--
	}
	return len(bytes) - start
}
