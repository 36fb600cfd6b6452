package verify

import (
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

func (p *proof) reset(a attempt) {
	p.trial = trial{attempt: a, entered: p.entered[:0]}
	p.Reset()
	p.builder.Reset()
	p.merger.losses.clear()
	p.values = append(p.values[:0], making{op: given}, making{op: given})
	p.ready, p.queue = p.ready[:0], p.queue[:0]
	p.atoms, p.meanings, p.loaded = emptied(p.atoms), emptied(p.meanings), emptied(p.loaded)
	p.candidates, p.incoming, p.nodes = emptied(p.candidates), emptied(p.incoming), emptied(p.nodes)
	for side := range p.known {
		p.known[side].Clear()
		p.known[side].facts = nil
	}
}

// emptied clears a map, or replaces one that has grown too large to be cleared often.
func emptied[K comparable, V any](m map[K]V) map[K]V {
	const small = 200
	if len(m) > small {
		return map[K]V{}
	}
	clear(m)
	return m
}

func (p *proof) chooseAreas() {
	if p.keepsFrame {
		if p.sharesAll {
			p.areas = []Area{wholeFrame}
		}
		return
	}
	for _, area := range p.function.Frame.Areas {
		if area.Shift%8 != 0 && area.End-area.Start >= 8 || area.Shift%4 != 0 {
			p.differ("a part of the frame has lost its alignment")
		}
		if p.sharesAll || !area.Doubtful {
			p.areas = append(p.areas, area)
		}
	}
}

// begin makes the state on entry.
func (p *proof) begin() *state {
	f, u := p.function, p.unit
	s := p.clone(&state{stalled: notStalled})
	before, after := &s.halves[Old], &s.halves[New]
	variable := func(r cpu.Loc) value {
		var known term.Known
		if u.Modes && r >= cpu.FirstStatus && r <= cpu.FirstStatus+4 {
			known.Zeros = ^uint32(1)
		}
		return p.given(p.Var(known, term.Dynamic))
	}
	p.callers[0] = value(len(p.values))
	for r := range u.Preserved.Or(cpu.Of(u.Link)).And(p.tracked).All() {
		before.regs[r] = variable(r)
		after.regs[r] = before.regs[r]
	}
	p.callers[1], p.returnAddress = value(len(p.values)), before.regs[u.Link]
	p.filler = p.settle(undefined)
	for r := range p.tracked.Less(u.Preserved).Less(cpu.Of(u.Link)).All() {
		before.regs[r] = variable(r)
		if k, ok := p.contract.Constants[r]; ok {
			before.regs[r] = p.number(k)
		}
		if r == u.Callee && p.start == f.Start {
			before.regs[r] = p.given(p.atom(atom{function: f}))
		}
		switch {
		case r == u.GP && p.contract.NeedsGP:
			after.regs[r] = p.given(p.globalPointer())
		case !p.contract.Reads.Or(cpu.Set{Floats: p.contract.Passes}).Has(r) && p.scratch.Has(r):
			after.regs[r] = variable(r)
		case r == u.Callee && f.final != f:
			after.regs[r] = p.given(p.atom(atom{function: f.final}))
		default:
			after.regs[r] = before.regs[r]
		}
	}
	for side := range s.halves {
		h, at := &s.halves[side], f.at[side]
		if !p.exact {
			h.regs[u.SP] = p.given(p.stack[side])
		}
		if p.start != f.Start {
			at.offset = [...]uint32{p.start, f.newOffset(p.start)}[side]
		}
		h.at = p.pointAt(pointKey{at.section, cpu.Position{Offset: at.offset, Mode: f.mode}, nil})
		copy(p.entry[side][:], h.regs[:])
	}
	if s.head = before.at; s.head.end == 0 {
		s.head = nil
	}
	return s
}

func (f *function) newOffset(old uint32) uint32 {
	if f.Fate == Kept {
		return old - f.Start + f.NewStart
	}
	return f.Labels[old]
}
