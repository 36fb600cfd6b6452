package image

// An assembler resolves references within a section and leaves no relocation. So code
// may be cut only where no such reference, and no range of DWARF, spans the cut.

import (
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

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
	fillStart := a.End - uint32(fillLength(c.bytes(a.Start, a.End)))
	for _, line := range l.Lines {
		// lld's fill reads as a Thumb branch.
		filled := c.Data[line.Start] == lldFill && fillLength(c.Data[line.Start:line.End]) == int(line.End-line.Start)
		if line.Inst == nil || filled && (a.kind == data || c.Addr+line.Start >= fillStart) {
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
