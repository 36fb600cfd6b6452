package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// Each side has a variable of its own for sp on entry. The private bytes of its frame are
// part of its state, as cells. The shared bytes are memory like any other: an old address
// that is put to any use but a direct access is first restated as the new one.

// cell is a value in the frame, at an offset from sp on entry. Only its low bytes count.
type cell struct {
	offset, size int32
	value        value
	// own marks what is no argument and what no pointer reaches, wherever it lies: a saved
	// register, the global pointer, or a distance from the pc.
	own bool
}

func (c *cell) end() int32 { return c.offset + c.size }

func (e Extent) overlaps(start, end int32) bool { return e.Start < end && start < e.End }
func (e Extent) holds(start, end int32) bool    { return e.Start <= start && end <= e.End }

// wholeFrame is a frame that is kept, and that pointers may reach any part of.
var wholeFrame = Area{Extent: Extent{-1 << 30, 1 << 30}, Doubtful: true}

// frameOffset returns the offset of an address in a side's frame.
func (p *proof) frameOffset(side Side, address term.Term) (int32, bool) {
	base, offset := p.Split(address)
	return int32(offset), base == p.stack[side]
}

// expose restates an address in the old frame as one in the new, if pointers may reach there.
func (p *proof) expose(x term.Term) term.Term {
	if offset, ok := p.frameOffset(Old, x); ok && len(p.areas) > 0 {
		return p.exposeOffset(x, offset)
	}
	return x
}

func (p *proof) exposeOffset(x term.Term, offset int32) term.Term {
	area := &p.areas[0]
	if i := slices.IndexFunc(p.areas, func(a Area) bool { return a.holds(offset, offset+1) }); i >= 0 {
		area = &p.areas[i]
	} else if area.Start >= 0 {
		return x
	}
	return p.Offset(p.stack[New], uint32(offset+area.Shift))
}

// isShared reports whether pointers may reach some bytes of a side's frame.
func (p *proof) isShared(side Side, start, size int32) bool {
	for i := range p.areas {
		area, start := &p.areas[i], start
		if side == New {
			start -= area.Shift
		}
		if !area.overlaps(start, start+size) {
			continue
		}
		if len(area.Private) == 0 && area.holds(start, start+size) {
			return true
		}
		private := 0
		for at := start; at < start+size; at++ {
			if !area.holds(at, at+1) || slices.ContainsFunc(area.Private, func(e Extent) bool { return e.holds(at, at+1) }) {
				private++
			}
		}
		if private > 0 && private < int(size) {
			p.giveUp("an access is partly to private bytes of the frame")
		}
		return private == 0
	}
	return false
}

// cellsFrom is the index of the first cell that ends after an offset.
func (h *half) cellsFrom(offset int32) int {
	low, high := 0, len(h.cells)
	for low < high {
		if middle := (low + high) / 2; h.cells[middle].end() <= offset {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// shift is how far up a value a part of its bytes is, in bits.
func (p *proof) shift(offset, size, partOffset, partSize int32) uint32 {
	if p.unit.BigEndian() {
		return uint32(8 * (offset + size - partOffset - partSize))
	}
	return uint32(8 * (partOffset - offset))
}

// part is the cell for some of another's bytes.
func (p *proof) part(c cell, start, end int32) cell {
	if by := p.shift(c.offset, c.size, start, end-start); by > 0 && c.value > undefined {
		c.value = p.by(term.Lshr, c.value, by)
	}
	c.offset, c.size = start, end-start
	return c
}

// unwritten is what bytes within one word of the frame hold if no cell has them.
func (p *proof) unwritten(side Side, start, end int32) value {
	switch word := start &^ 3; {
	case word >= p.unit.Home:
		if p.incoming[word] == junk {
			p.incoming[word] = p.given(p.Var(term.Known{}, term.Dynamic))
		}
		return p.part(cell{offset: word, size: 4, value: p.incoming[word]}, start, end).value
	case side == Old && !p.isDroppable(start):
		return undefined
	}
	return junk
}

// peek returns a value whose low bytes are those of the frame.
func (p *proof) peek(h *half, side Side, offset, size int32) value {
	result := junk
	for at, i := offset, h.cellsFrom(offset); at < offset+size; {
		var piece cell
		if end := min(offset+size, at&^3+4); i < len(h.cells) && h.cells[i].offset <= at {
			piece = p.part(h.cells[i], at, min(offset+size, h.cells[i].end()))
			i++
		} else {
			if i < len(h.cells) {
				end = min(end, h.cells[i].offset)
			}
			piece = cell{offset: at, size: end - at, value: p.unwritten(side, at, end)}
		}
		if piece.size == size {
			return piece.value
		}
		v := p.by(term.Shl, p.truncate(p.settle(piece.value), piece.size), p.shift(offset, size, at, piece.size))
		if at > offset {
			v = p.make(making{op: term.Or, a: result, b: v})
		}
		result, at = v, piece.end()
	}
	return result
}

// vacate removes a range from a side's cells, and returns the index that it had.
func (p *proof) vacate(h *half, start, end int32) int {
	first := h.cellsFrom(start)
	last := first
	for last < len(h.cells) && h.cells[last].offset < end {
		last++
	}
	if first == last {
		return first
	}
	var room [2]cell
	kept, at := room[:0], first
	if c := h.cells[first]; c.offset < start {
		kept, at = append(kept, p.part(c, c.offset, start)), first+1
	}
	if c := h.cells[last-1]; c.end() > end {
		kept = append(kept, p.part(c, end, c.end()))
	}
	h.cells = slices.Replace(h.cells, first, last, kept...)
	return at
}

func (p *proof) poke(h *half, c cell) {
	if i := h.cellsFrom(c.offset); i < len(h.cells) && h.cells[i].offset == c.offset && h.cells[i].size == c.size {
		h.cells[i] = c
		return
	}
	at := p.vacate(h, c.offset, c.end())
	h.cells = slices.Insert(h.cells, at, c)
}

// moveStack follows a change to sp. What it rises above is lost.
func (p *proof) moveStack(h *half, side Side) {
	if offset, ok := p.frameOffset(side, p.force(p.read(h, cpu.In(p.sp)))); ok {
		p.deepest[side] = min(p.deepest[side], offset)
		h.cells = slices.Delete(h.cells, 0, h.cellsFrom(offset))
	}
}

func (p *proof) isBelowStack(h *half, side Side, access *cpu.Step) bool {
	offset, inFrame := p.frameOffset(side, p.force(p.read(h, access.A)))
	if !inFrame {
		return false
	}
	sp, known := p.frameOffset(side, p.force(p.read(h, cpu.In(p.unit.SP))))
	return known && offset < sp
}

// checkPrivate applies the rules for an access that the other side need not match.
func (p *proof) checkPrivate(s *state, side Side, step *cpu.Step, offset int32) {
	h := &s.halves[side]
	p.disturb(s, side)
	if p.surveying {
		h.at.accesses = append(h.at.accesses, access{offset: offset, size: int32(step.Size), store: step.Kind == cpu.Store})
		return
	}
	if p.isBelowStack(h, side, step) {
		p.differ("an access is below sp")
	}
	if side == Old {
		return
	}
	if step.Attr&cpu.Aligned != 0 && offset%int32(step.Size) != 0 || step.Attr&cpu.Aligned8 != 0 && offset%8 != 0 {
		p.differ("an access to the frame is not aligned")
	}
	if _, touched := slices.BinarySearch(p.words, offset&^3); offset >= 0 && step.Kind == cpu.Store && !touched {
		p.differ("it writes to its caller's frame")
	}
}

// checkReach holds the function to what its contract says of its arguments on the stack.
func (p *proof) checkReach(end int32) {
	if most := p.contract.StackBytes; most >= 0 && end > max(most, p.unit.Home) && !p.surveying {
		p.differ("it reaches further into its caller's frame than it is said to")
	}
}

// loadFrame does a load from the frame, unless it has to be compared.
func (p *proof) loadFrame(s *state, side Side, step *cpu.Step, offset int32) bool {
	h, size := &s.halves[side], int32(step.Size)
	p.checkReach(offset + size)
	overlaps := func(a Area) bool { return a.overlaps(offset-a.Shift, offset-a.Shift+size) }
	if !p.keepsFrame && (step.Attr&cpu.Filler != 0 || side == New && step.Attr&cpu.Stacked != 0 && step.Dst < cpu.FirstStatus && p.scratch.Has(step.Dst) &&
		slices.ContainsFunc(p.areas, overlaps) && step.Dst != p.unit.Link && h.cellsFrom(offset) == h.cellsFrom(offset+size)) {
		h.regs[step.Dst] = [...]value{p.filler, junk}[side]
		return true
	}
	if p.isShared(side, offset, size) {
		if i := h.cellsFrom(offset); i == len(h.cells) || h.cells[i].offset >= offset+size {
			return false
		} else if h.cells[i].offset != offset || h.cells[i].size != size {
			p.giveUp("a load takes part of a saved register")
		}
	}
	p.checkPrivate(s, side, step, offset)
	v := p.peek(h, side, offset, size)
	if size < 4 {
		v = p.truncate(p.settle(v), size)
	}
	p.write(h, side, step.Dst, v)
	return true
}

// storeFrame does a store to the frame, unless it has to be compared.
func (p *proof) storeFrame(s *state, side Side, step *cpu.Step, offset int32) bool {
	h := &s.halves[side]
	c := cell{offset: offset, size: int32(step.Size), value: p.read(h, step.B)}
	filler := step.Attr&cpu.Filler != 0
	p.checkReach(c.end())
	if !p.keepsFrame && offset < 0 && (filler || p.isNeverRestored(step, c.value) && p.isShared(side, offset, c.size)) {
		p.disturb(s, side)
		p.vacate(h, offset, c.end())
		return true
	}
	shared := p.isShared(side, offset, c.size)
	switch {
	case c.size == 4 && (shared || p.keepsFrame) && p.unit.Modes && p.isAnchored(p.force(c.value)):
		c.own = true
	case c.size == 4 && shared && !p.keepsFrame:
		c.own = p.careful && p.unit.Linkage.Has(p.unit.GP) && p.force(c.value) == p.globalPointer
	case p.keepsFrame:
		c.own = offset < 0 && c.size == 4 && (filler && !shared || p.savesGP(side, step, c.value) || p.isFirstSave(h, c.value))
	}
	if shared && !c.own {
		p.vacate(h, offset, c.end())
		p.noteStore(s, side, c)
		return false
	}
	if c.own && !p.surveying {
		p.noteSave(s, side, offset)
	}
	p.checkPrivate(s, side, step, offset)
	p.poke(h, c)
	return true
}

// isAnchored reports whether a term awaits the addition of the pc.
func (p *proof) isAnchored(x term.Term) bool {
	if p.Traits(x)&term.OneSided == 0 {
		return false
	}
	_, factor, _ := p.Find(x, p.isOwnSection)
	return factor == ^uint32(0)
}

// isCallers reports whether a value is the return address, or what a callee-saved
// register held on entry.
func (p *proof) isCallers(v value) bool { return p.callers[0] <= v && v < p.callers[1] }

// disturb counts an access or a jump that could clear the exclusive monitor.
func (p *proof) disturb(s *state, side Side) {
	const most = 8
	if s.exclusive {
		s.excess = max(-most, min(most, s.excess+int8(2*side-1)))
	}
}
