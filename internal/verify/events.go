package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// access compares a load or a store.
func (p *proof) access(s *state) {
	before, after := &s.halves[Old], &s.halves[New]
	old, step := before.current(), after.current()
	address := p.read(before, old.A)
	p.compare(s, "an address", address, p.read(after, step.A))
	offset, inFrame := p.frameOffset(New, p.force(p.read(after, step.A)))
	switch {
	case old.Size != step.Size:
		p.differ("an access of %d bytes has become one of %d", old.Size, step.Size)
	case p.isBelowStack(after, New, step) && !p.isBelowStack(before, Old, old):
		p.differ("an access is below sp")
	case !inFrame && (old.Attr^step.Attr)&cpu.Grouped != 0:
		p.differ("accesses have been joined or split")
	case step.Attr&^old.Attr&cpu.Aligned8 != 0 && (!inFrame || offset%8 != 0),
		step.Attr&^old.Attr&cpu.Aligned != 0 && step.Attr&cpu.Stacked == 0 && (!inFrame || offset%4 != 0):
		p.differ("an access needs more alignment")
	case old.Kind == cpu.Store:
		size := int32(old.Size)
		p.compare(s, "a value that is stored", p.truncate(p.read(before, old.B), size), p.truncate(p.read(after, step.B), size))
	default:
		result := p.loadedFrom(address, old.Size)
		p.write(before, Old, old.Dst, result)
		p.write(after, New, step.Dst, result)
	}
	before.step, after.step = before.step+1, after.step+1
}

// loadedFrom is the result of a load that could give anything.
func (p *proof) loadedFrom(address value, size uint8) value {
	x := p.Var(term.Known{Zeros: ^uint32(0) << (8 * size)}, computed)
	if p.hasTables && size == 4 {
		p.loaded[x] = address
	}
	return p.given(x)
}

// special compares an effect.
func (p *proof) special(s *state) bool {
	before, after := &s.halves[Old], &s.halves[New]
	old, step := before.current(), after.current()
	if old.B != step.B || old.Attr != step.Attr {
		p.differ("a special instruction has become another")
	}
	p.compare(s, "an operand", p.read(before, old.A), p.read(after, step.A))
	if old.Attr&cpu.Commit != 0 && s.exclusive && s.excess > 0 {
		p.differ("an access or a jump has come between a load-exclusive and its store")
	}
	if old.Attr&(cpu.Reserve|cpu.Commit) != 0 {
		s.exclusive, s.excess = old.Attr&cpu.Reserve != 0, 0
	}
	if old.Attr&cpu.Trap != 0 {
		e := p.trapEffect()
		p.passArguments(s, &e)
		p.receiveResults(s, &e)
	}
	if before.at.stops && !slices.ContainsFunc(before.at.Steps, func(s cpu.Step) bool { return s.Kind == cpu.Jump }) {
		return false
	}
	result := p.unknown()
	before.regs[old.Dst], after.regs[step.Dst] = result, result
	before.step, after.step = before.step+1, after.step+1
	return true
}
