package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// isLeftOver reports whether an old value in a register that a callee or a caller might
// read is only there because of how the frame was made, or is a distance from the pc. The
// return address is neither: C can ask for it.
func (p *proof) isLeftOver(r cpu.Loc, v value, leaving bool) bool {
	switch {
	case v <= undefined || v == p.returnAddress || p.fixed.Has(r):
		return false
	case p.exact:
		return p.function.Fate != Kept && p.isAnchored(p.force(v))
	}
	offset, inFrame := p.frameOffset(Old, p.force(v))
	return p.isCallers(v) || p.isAnchored(p.force(v)) || inFrame && (leaving && offset <= 0 || p.unit.Preserved.Has(r))
}

// isSetUp reports whether a register of the new code is the global pointer and has its value,
// which will do for whatever the old code had there.
func (p *proof) isSetUp(r cpu.Loc, v value) bool {
	return r == p.unit.GP && !p.exact && v != junk && (p.force(v) == p.globalPointer || slices.Contains(p.gotBases, p.force(v)))
}

// hasLeftGP reports whether the old code has neither the global pointer nor what it was given in
// that register. A call through a pointer then has no need of it, as a lazy-binding stub would.
func (p *proof) hasLeftGP(h *half) bool {
	gp := p.unit.GP
	if p.exact || !p.unit.Linkage.And(p.written).Has(gp) {
		return false
	}
	return h.regs[gp] <= undefined || !p.isSetUp(gp, h.regs[gp]) && p.force(h.regs[gp]) != p.force(p.entry[Old][gp])
}

func (p *proof) passArguments(s *state, e *effect) {
	before, after := &s.halves[Old], &s.halves[New]
	p.checkOwed(s)
	tail := before.regs[p.unit.Link] == p.returnAddress && before.current().Kind == cpu.Jump
	for r := range e.reads.All() {
		if old := before.regs[r]; (old != after.regs[r] || old == junk) && !p.isLeftOver(r, old, tail) && !p.isSetUp(r, after.regs[r]) {
			p.compareIn(s, "the argument in %s", r, old, after.regs[r])
		}
	}
	p.checkPointers(before, e)
	s.exclusive = false
	stack := [2]value{p.read(before, cpu.In(p.unit.SP)), p.read(after, cpu.In(p.unit.SP))}
	old, ok := p.frameOffset(Old, p.force(stack[Old]))
	sp, ok2 := p.frameOffset(New, p.force(stack[New]))
	switch {
	case !ok || !ok2:
		p.compare(s, "sp", stack[Old], stack[New])
		return
	case old%8 == 0 && sp%8 != 0:
		p.differ("sp is no longer aligned at a call")
	case sp < old && !p.function.MayDeepen:
		p.differ("the stack is deeper at a call")
	}
	size := p.argumentBytes(e, old)
	for size > 0 && p.isLocal(old+size-1, old) {
		size--
	}
	for _, area := range p.areas {
		if area.overlaps(old, old+size) && area.Shift != sp-old && (area.Start < 0 || old >= 0) {
			p.differ("the arguments on the stack have moved")
		}
		if area.overlaps(old, 0) && max(area.Start, old)+area.Shift < sp {
			p.differ("a part of the frame that pointers reach is gone at a call")
		}
	}
	p.passOnStack(s, old, sp, size)
}

// checkPointers holds the hints to the addresses in the frame that a call is declared to take.
func (p *proof) checkPointers(h *half, e *effect) {
	if e.stackBytes < 0 || p.keepsFrame {
		return
	}
	for _, r := range p.unit.Args {
		if !e.reads.Has(r) || h.regs[r] <= undefined || p.isLeftOver(r, h.regs[r], h.regs[p.unit.Link] == p.returnAddress) {
			continue
		}
		// An address just past an object may be that of something private.
		if offset, ok := p.frameOffset(Old, p.force(h.regs[r])); ok && !p.isShared(Old, offset, 1) && !p.isShared(Old, offset-1, 1) {
			p.differ("%s points at a part of the frame that is said to be private", p.unit.Name(r))
		}
	}
}

// argumentBytes is how much above the old sp a callee may read and write.
func (p *proof) argumentBytes(e *effect, sp int32) int32 {
	switch {
	case e.stackBytes >= 0:
		return e.stackBytes
	case !p.keepsFrame && sp < 0:
		return max(p.function.Frame.Outgoing, p.unit.Home)
	case !p.keepsFrame:
		return 0
	case sp < 0:
		return -sp
	}
	return wholeFrame.End
}

// isLocal reports whether a byte that a prototype's upper bound takes for an argument is none
// after all: the hints say so, and the old code loads it or a word below it. A callee owns its
// arguments, so no compiler reads them back.
func (p *proof) isLocal(offset, sp int32) bool {
	if p.keepsFrame || sp >= 0 {
		return false
	}
	i, _ := slices.BinarySearch(p.reloaded, sp+p.function.Frame.Outgoing)
	return i < len(p.reloaded) && p.reloaded[i] <= offset
}

// passOnStack compares the private cells that belong to a callee, which may then change them.
func (p *proof) passOnStack(s *state, old, sp, size int32) {
	before, after := &s.halves[Old], &s.halves[New]
	start := old
	if old >= 0 {
		start += p.unit.Home
	}
	for i, _ := slices.BinarySearch(p.words, start); i < len(p.words) && p.words[i] < old+size; i++ {
		word := p.words[i]
		j := before.cellsFrom(word)
		missing := j == len(before.cells) || before.cells[j].offset >= word+4
		if missing && (word >= 0 || p.isDroppable(word)) && !p.isShared(Old, word, 1) {
			p.compare(s, "an argument on the stack", p.peek(before, Old, word, 4), p.peek(after, New, word-old+sp, 4))
		}
	}
	passed := make([]cell, 0, 8)
	for i := before.cellsFrom(start); i < len(before.cells) && before.cells[i].offset < old+size; i++ {
		c := &before.cells[i]
		if c.own || c.value == undefined {
			continue
		}
		copied := cell{offset: c.offset - old + sp, size: c.size}
		copied.value = p.peek(after, New, copied.offset, c.size)
		if !p.areDistances(c.value, copied.value) {
			p.compare(s, "an argument on the stack", p.truncate(c.value, c.size), p.truncate(copied.value, c.size))
		}
		if c.value == junk || p.isDynamic(p.force(c.value)) || p.Known(p.force(c.value)) != (term.Known{}) {
			c.value = p.unknown()
			copied.value = c.value
		}
		passed = append(passed, copied)
	}
	for i := after.cellsFrom(sp); i < len(after.cells) && after.cells[i].offset < sp+size; i++ {
		if c := &after.cells[i]; !c.own {
			c.value = junk
		}
	}
	for _, c := range passed {
		p.poke(after, c)
	}
}
