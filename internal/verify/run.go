package verify

import (
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// stop is why a side cannot go on by itself.
type stop uint8

const (
	// atTest is a condition that is not decided, or one that keeps being.
	atTest stop = iota
	atLoad
	atStore
	atEffect
	// atCall is a jump to code that is not the function's own, linked or not.
	atCall
	atReturn
	atTable
	// spinning is a loop with nothing in it that could be observed or end it.
	spinning
	// running is no stop.
	running
)

var stopNames = [...]string{"tests a condition", "loads", "stores", "has a special instruction", "calls", "returns", "jumps through a table", "loops for ever"}

// read is the value of an operand.
func (p *proof) read(h *half, x cpu.Val) value {
	if x.Loc < cpu.Locs && h.regs[x.Loc] > undefined {
		return h.regs[x.Loc]
	}
	return p.readAnew(h, x)
}

func (p *proof) readAnew(h *half, x cpu.Val) value {
	switch x.Loc {
	case cpu.Number:
		return p.number(x.K)
	case cpu.Here:
		return p.given(p.inSection(place{h.at.section, x.K}))
	case cpu.Linked:
		return p.linkedAt(h.at, int(min(x.K-h.at.Offset, 1)), func() *cpu.Ref { return h.at.section.RefAt(x.K) })
	}
	h.regs[x.Loc] = p.settle(h.regs[x.Loc])
	return h.regs[x.Loc]
}

func (p *proof) write(h *half, side Side, dst cpu.Loc, v value) {
	if h.regs[dst] = v; dst == p.sp {
		p.moveStack(h, side)
	}
}

// run takes one side as far as it can go alone. It does nothing if that is where it is.
func (p *proof) run(s *state, side Side) stop {
	p.runs, p.passed = p.runs+1, 0
	for {
		if why := p.execute(s, side); why != running {
			return why
		}
	}
}

// execute does the rest of one instruction.
func (p *proof) execute(s *state, side Side) stop {
	h := &s.halves[side]
	pt := h.at
	p.last[side] = pt
	if p.spend(1); !p.decode(pt) {
		p.giveUp("the meaning of an instruction is not known")
	}
	for ; h.step < len(pt.Steps); h.step++ {
		switch step := &pt.Steps[h.step]; step.Kind {
		case cpu.Move:
			p.write(h, side, step.Dst, p.read(h, step.A))
		case cpu.Compute:
			m := making{op: step.Op, site: pt.id<<8 | int32(h.step), a: p.read(h, step.A)}
			if step.B.Loc == cpu.Number {
				m.b = p.operand(step.B.K)
			} else if m.b = p.read(h, step.B); step.B.Loc == cpu.Linked {
				m.b = p.matchHalves(pt.section, pt.section.RefAt(step.B.K), m.a, m.b)
			}
			p.write(h, side, step.Dst, p.make(m))
		case cpu.Spoil:
			h.regs[step.Dst] = [...]value{undefined, junk}[side]
		case cpu.Guard:
			holds, decided := p.decide(s, h)
			if !decided || p.hasRunLong(pt) {
				return atTest
			}
			if holds != step.B.K {
				p.goTo(s, side, p.following(pt))
				return running
			}
		case cpu.Load:
			if !p.loadQuietly(s, side, step) {
				return atLoad
			}
		case cpu.Store:
			if offset, ok := p.frameOffset(side, p.force(p.read(h, step.A))); !ok || !p.storeFrame(s, side, step, offset) {
				return atStore
			}
		case cpu.Jump:
			return p.jump(s, side, step)
		default:
			return atEffect
		}
	}
	p.goTo(s, side, p.following(pt))
	return running
}

// hasRunLong counts a condition that is decided, and reports whether the run is to stop there all the
// same. It may be in a loop, or on a way past the rest of the function that many others would take.
func (p *proof) hasRunLong(pt *point) bool {
	const mostRepeats, mostPassed = 40, 16
	visits := p.repeats(pt)
	if visits == 1 {
		p.passed++
	}
	return visits > mostRepeats || p.passed > mostPassed && p.takesShortcut()
}

// repeats counts the visits of this run to a point.
func (p *proof) repeats(pt *point) int32 {
	if pt.stamp != p.runs {
		pt.stamp, pt.visits = p.runs, 0
	}
	pt.visits++
	return pt.visits
}

// decide returns the value of the condition that a side is at, if it has only one.
func (p *proof) decide(s *state, h *half) (uint32, bool) {
	if p.surveying {
		return 0, false
	}
	if h.foregone != 0 {
		return h.foregone - 1, true
	}
	return p.Value(p.simplify(p.knowing(s), p.force(p.read(h, h.current().A))))
}

// pass takes a side past a condition that has a value.
func (p *proof) pass(s *state, side Side, holds uint32) {
	if h := &s.halves[side]; holds == h.current().B.K {
		h.step++
	} else {
		p.goTo(s, side, p.following(h.at))
	}
}

func (p *proof) goTo(s *state, side Side, to *point) {
	h := &s.halves[side]
	from := h.at
	if h.at, h.step, h.foregone = to, 0, 0; side == New || p.surveying {
		return
	}
	if to.order == 0 {
		p.giveUp("the old code goes where its survey did not")
	}
	if s.head != nil && (to.order >= s.head.end || to.order < s.head.order) {
		s.head, s.again = nil, false
	}
	if s.joined = s.joined || to.predecessors > 1; to.end != 0 && s.head == nil {
		s.head = to
	}
	if to.order > from.order {
		return
	}
	if to.end == 0 {
		p.giveUp("the old code loops where its survey did not")
	}
	if s.stalled <= to.order {
		p.differ("the old code goes round a loop that the new does not")
	}
	if s.again = s.again || s.head == to; s.stalled != notStalled {
		s.stalled = to.order
	}
}

// loadQuietly does a load that nothing can observe, and reports whether it was one.
func (p *proof) loadQuietly(s *state, side Side, step *cpu.Step) bool {
	h := &s.halves[side]
	from := p.read(h, step.A)
	address := p.force(from)
	if offset, ok := p.frameOffset(side, address); ok {
		return p.loadFrame(s, side, step, offset)
	}
	if p.Traits(address)&term.OneSided != 0 {
		address = p.simplify(p.knowing(s), address)
	}
	var result value
	if function, held, ok := p.Parts(p.inGOT(s, side, address), term.Apply); ok && function == p.Const(slotOf) && step.Size == 4 {
		result = p.given(held)
	} else if step.Attr&cpu.Pure != 0 {
		p.notePureLoad(side, address)
		result = p.given(p.apply(pureLoad, address))
	} else if at, ok := p.ownPlace(address); ok && (!p.surveying || !p.readsTable(h.at, step, from)) {
		x, ok := p.constantAt(at, uint32(step.Size))
		if !ok || side == New && step.Attr&cpu.Aligned != 0 && at.offset%uint32(step.Size) != 0 {
			p.giveUp("a constant cannot be read")
		}
		result = p.given(x)
	} else if p.Traits(address)&term.OneSided != 0 && p.readsTable(h.at, step, from) {
		result = p.make(making{op: lookup, a: from, b: p.number(uint32(step.Size))})
	} else {
		return false
	}
	p.disturb(s, side)
	p.write(h, side, step.Dst, result)
	return true
}

func (p *proof) readsTable(pt *point, step *cpu.Step, address value) bool {
	if step.A.Loc == cpu.Here {
		return false
	}
	at, ok := p.ownPlace(p.fixedPart(address))
	return ok && (step.Attr&cpu.Entry != 0 || step.Size == 4 && p.unit.FollowsJump(&at.Code, at.offset, pt.Mode))
}
