package image

// An assembler resolves references within a section and leaves no relocation. So code
// may be cut only where no such reference, and no range of DWARF, spans the cut. This
// file divides a section into atoms, which are its functions and what lies between
// them, and finds the spans.

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/machineir"
	"github.com/zrelink/zrelink/object"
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
			slices.ContainsFunc(fields, func(f mir.PlacedRef) bool { return c.formula(f.Type) >= branch && c.formula(f.Type) <= mipsHigh }):
			a.kind = assembly
		case len(marks)+len(fields) == 0 && c.isPadding(a.Range):
			a.kind = padding
		}
		c.atoms, start = append(c.atoms, a), a.End
	}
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
func isFillByte(b byte) bool { return b == 0 || b == 0xff || b == 0xd4 }

// fillLength counts the bytes at the end that are like the last.
func fillLength(bytes []byte) (n int) {
	for n < len(bytes) && bytes[len(bytes)-1-n] == bytes[len(bytes)-1] {
		n++
	}
	return n
}

func (c *cutter) atomAt(addr uint32) int {
	return min(sort.Search(len(c.atoms), func(i int) bool { return c.atoms[i].End > addr }), len(c.atoms)-1)
}

// span forbids any cut between two atoms.
func (c *cutter) span(a, b int) {
	if a != b {
		c.atoms[min(a, b)+1].spans++
		if after := max(a, b) + 1; after < len(c.atoms) {
			c.atoms[after].spans--
		}
	}
}

func (c *cutter) findSpans() error {
	for _, r := range c.described[c.section] {
		c.span(c.atomAt(r.Start), c.atomAt(r.End-1))
	}
	previous := -1
	for i := range c.atoms {
		a := &c.atoms[i]
		if a.kind == padding || a.kind == linkerCode {
			continue
		}
		if err := c.scan(i); err != nil {
			return err
		}
		if a.function == nil {
			continue
		}
		if unit := c.unitAt(c.section, a.Start); previous >= 0 && unit != nil && !c.sequences[c.place(a.Start)] {
			if before := c.unitAt(c.section, c.atoms[previous].Start); before != nil && before.unit == unit.unit {
				c.span(previous, i)
			}
		}
		previous = i
	}
	return nil
}

// scan disassembles an atom, in runs of one instruction set. Bytes that seem to be data
// are scanned too if no mapping symbol says so.
func (c *cutter) scan(i int) error {
	a := &c.atoms[i]
	text := listing.Text{Bytes: c.Data, Compiled: a.kind == compiled, Target: func(ref *mir.Ref) (uint32, bool) {
		return c.target.CodeOffset(ref.Symbol.Value+uint32(ref.Addend)) - c.Addr, ref.Symbol.Section == c.Section
	}}
	mode := dataMode
	flush := func(end uint32) error {
		if text.End = end - c.Addr; mode == dataMode {
			return nil
		}
		text.Refs = c.fieldsIn(listing.Range{Start: c.Addr + text.Start, End: end})
		return c.readListing(i, c.target.Machines[mode].Disassemble(&text), mode)
	}
	for at := a.Start; at < a.End; {
		end := a.End
		if marks := c.symbolsIn(c.marks, at+1, a.End); len(marks) > 0 {
			end = marks[0].Value
		}
		switch next, last := c.modeAt(c.section, at), len(text.Data)-1; {
		case next == dataMode && last >= 0 && text.Data[last].End == at-c.Addr:
			text.Data[last].End = end - c.Addr
		case next == dataMode:
			a.align = max(a.align, wordSize)
			text.Data = append(text.Data, listing.Range{Start: at - c.Addr, End: end - c.Addr})
		case next != mode:
			if err := flush(at); err != nil {
				return err
			}
			unit := uint32(wordSize)
			if next == thumbMode {
				unit = 2
			}
			mode, text.Start, text.Data, a.align = next, alignUp(at, unit)-c.Addr, nil, max(a.align, unit)
		}
		at = end
	}
	return flush(a.End)
}

func alignUp(addr, align uint32) uint32 { return (addr + align - 1) &^ (align - 1) }

// widestConstant is the most alignment that a constant among code is taken to need.
const widestConstant = 16

func (c *cutter) readListing(i int, l *listing.Listing, mode listing.Mode) error {
	a, readsPC := &c.atoms[i], l.Problem != nil && l.Problem.Reason == hold.ReadsPC
	for _, line := range l.Lines {
		if line.Inst == nil {
			continue
		}
		readsPC = readsPC || line.PCBias != 0
		arg := line.Inst.Find(mir.KindAddress)
		if arg == nil {
			continue
		}
		to := c.Addr + uint32(arg.Imm)
		switch other := c.atomAt(to); {
		case a.kind == data:
			if line.Branch != 0 && c.atoms[other].Start == to && c.atoms[other].function != nil {
				c.span(i, other)
			}
		case c.has(to):
			c.span(i, other)
		case c.isARM() && to != c.end():
			return refuse("the instruction at %#x in %q leads to %#x, and has no relocation", c.Addr+line.Start, c.Name, to)
		}
		if line.Branch == 0 {
			if a.align = max(a.align, wordSize); line.Extent == 0 || line.Extent > wordSize && mode != thumbMode {
				a.align = max(a.align, min(widestConstant, c.Align))
			}
		}
	}
	if a.kind == data {
		return nil
	}
	a.runsOn = c.runsOn(a, l.Lines, mode)
	if a.runsOn && a.kind == compiled && c.unitAt(c.section, a.Start) == nil && i+1 < len(c.atoms) {
		c.span(i, i+1)
	}
	if readsPC && c.unitAt(c.section, a.Start) == nil {
		c.spanFile(i)
	}
	return nil
}

// runsOn reports whether control can pass the last line. A compiler's last call or trap
// does not return.
func (c *cutter) runsOn(a *atom, lines []listing.Line, mode listing.Mode) bool {
	if len(lines) == 0 || c.Addr+lines[len(lines)-1].End != a.End {
		return false
	}
	for i, line := range slices.Backward(lines) {
		switch in := line.Inst; {
		case i > 0 && lines[i-1].Delayed, in != nil && c.target.Machines[mode].IsNop(in):
		case a.kind == compiled && (in == nil || in.Flow == mir.Call || in.Op.Is(mir.System)):
			return false
		case a.kind == compiled && fillLength(c.Data[line.Start:line.End]) == int(line.End-line.Start):
		default:
			return in == nil || !in.EndsBlock() || in.Conditional()
		}
	}
	return a.kind != compiled
}

// spanFile joins an atom to all its neighbours that may be of its input section, as any
// may be at a distance that it adds to the pc.
func (c *cutter) spanFile(i int) {
	file := c.fileAt(c.section, c.atoms[i].Start)
	related := func(j int) bool {
		return j >= 0 && j < len(c.atoms) && c.atoms[j].kind != linkerCode &&
			c.fileAt(c.section, c.atoms[j].Start) == file && c.unitAt(c.section, c.atoms[j].Start) == nil
	}
	first, last := i, i
	for related(first - 1) {
		first--
	}
	for related(last + 1) {
		last++
	}
	c.span(first, last)
}
