package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// jump follows a jump that stays in the function or in shared code.
func (p *proof) jump(s *state, side Side, step *cpu.Step) stop {
	const patience = 200
	h := &s.halves[side]
	pt := h.at
	to := place{pt.section, step.A.K}
	if step.A.Loc != cpu.Here || pt.owner == nil || !pt.owner.holds(side, to.offset) {
		var why stop
		if to, why = p.leave(s, side, step); why != running {
			return why
		}
	}
	if p.repeats(pt) > patience {
		return spinning
	}
	if s.exclusive && (h.step == 0 || pt.Steps[h.step-1].Kind != cpu.Guard) {
		p.disturb(s, side)
	}
	p.goTo(s, side, p.landing(pt, to, p.modeOf(pt, step)))
	return running
}

// modeOf is a jump's details. The linker makes a branch to a function fit its mode.
func (p *proof) modeOf(pt *point, step *cpu.Step) cpu.Attr {
	if step.A.Loc != cpu.Linked || !p.unit.Modes {
		return step.Attr
	}
	if sym := pt.section.RefAt(step.A.K).Symbol; sym != nil {
		if def, _ := p.define(pt.section.unit, pt.section.side, sym); def != nil && isFunction(def) {
			return step.Attr | cpu.Exchange
		}
	}
	return step.Attr
}

// target of the jump that a side is at.
func (p *proof) jumpTarget(h *half) term.Term {
	step := *h.current()
	step.Attr = p.modeOf(h.at, &step)
	return p.destination(h.at, &step, p.force(p.read(h, step.A)))
}

// leave classifies a jump that is not plainly to a place in the same function.
func (p *proof) leave(s *state, side Side, step *cpu.Step) (place, stop) {
	h := &s.halves[side]
	pt, target := h.at, p.jumpTarget(h)
	if p.Traits(target)&term.OneSided != 0 {
		target = p.simplify(p.knowing(s), target)
	}
	to, own := p.ownPlace(target)
	switch f := p.meaning(target).function; {
	case own:
	case target == p.force(p.returnAddress):
		return to, atReturn
	case p.isTableJump(s, side, target):
		return to, atTable
	case side == New || f == nil:
		return to, atCall
	case f == pt.owner && step.A.Loc != cpu.Linked && step.Attr&cpu.Links == 0,
		p.function.Fate != Kept && pt.owner != nil && slices.Contains(pt.owner.Inlined, pt.Offset):
		to = p.enter(f, side)
	default:
		return to, atCall
	}
	if side == New && to.offset&1 != 0 && forcesExchange(h) {
		p.differ("a call now changes the instruction set")
	}
	if side == New && step.A.Loc == cpu.Linked && (pt.owner == nil || to.section != pt.section || !pt.owner.holds(side, to.offset)) {
		p.passVeneer(h)
	}
	return to, running
}

func (p *proof) passVeneer(h *half) {
	for r := range p.unit.Veneer.All() {
		h.regs[r] = junk
	}
}
