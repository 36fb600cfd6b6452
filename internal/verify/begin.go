package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/scratch"
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// reset forgets the last function, and makes room for one of some size.
func (p *proof) reset(size int) {
	p.groundwork, p.trial = groundwork{entered: p.entered[:0]}, trial{saves: p.saves[:0]}
	p.Reset(size)
	p.builder.Reset()
	p.placed.clear()
	p.merger.losses.clear()
	p.values, p.operands = append(scratch.Grow(p.values[:0], 8*size), making{op: given}, making{op: given}), [len(p.operands)]value{}
	p.atoms, p.candidates = append(p.atoms[:0], atom{}), append(p.candidates[:0], nil)
	p.named, p.loaded, p.incoming = emptied(p.named), emptied(p.loaded), emptied(p.incoming)
	clear(p.namedData)
	p.ready = p.ready[:0]
	p.factRoom.Reset()
	p.pointRoom.Reset()
	p.flowRoom.Reset()
	p.wordRoom.Reset()
	for side := range p.known {
		p.known[side].Clear()
		p.known[side].facts = nil
	}
	p.globalPointer = p.atom(atom{name: globalPointerName})
}

// prepare does the groundwork.
func (p *proof) prepare() {
	f, u := p.function, p.unit
	p.reset(int(f.End - f.Start))
	for side := range p.points {
		all, size := &p.points[side], int(f.end[side]-f.at[side].offset)/2
		all.own, all.other = scratch.Zeroed(all.own, size), emptied(all.other)
		p.stack[side] = p.Var(term.Known{}, term.Dynamic)
	}
	p.enter(f, Old)
	p.enter(f.final, New)
	p.sp, p.keepsFrame, p.general = u.SP, f.Frame == nil, cpu.Span(0, u.Link)
	p.tracked = p.general.Or(u.Scratch).Or(u.Preserved).Or(u.Shared)
	p.scratch, p.fixed = u.Scratch, p.general.Less(u.Scratch).Less(u.Preserved).Less(cpu.Of(u.SP))
	p.survey()
	switch p.surveyed = len(p.entered); {
	case p.floats == cpu.Set{}:
		p.unused, p.tracked = floatUnit, p.tracked.Less(cpu.Set{Floats: ^uint64(0)}).Less(u.Shared)
	case p.floats.And(u.Absent) == cpu.Set{}:
		p.unused, p.tracked = u.Absent, p.tracked.Less(u.Absent)
	}
}

// restart forgets the last attempt.
func (p *proof) restart(a attempt) {
	p.trial = trial{attempt: a, saves: p.saves[:0], deepest: [2]int32{Old: p.deepest[Old]}}
	if len(p.entered) > p.surveyed {
		p.entered, p.linkage = p.entered[:p.surveyed], p.linkage+1
	}
	for _, pt := range p.graph {
		pt.nodes, pt.passedApart = nil, 0
	}
	for _, n := range p.nodes {
		if n.state != nil {
			p.release(n.state)
		}
	}
	p.ready, p.queue, p.nodes = p.ready[:0], p.queue[:0], p.nodes[:0]
	p.nodeRoom.Reset()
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
		if prototype := p.function.prototype; prototype != nil && prototype.ArgsKnown &&
			slices.ContainsFunc(area.Private, func(e Extent) bool { return e.End > max(prototype.StackArgs, p.unit.Home) }) {
			p.differ("a part of the caller's frame is taken to be private")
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
	tracked := p.tracked
	if p.surveying {
		tracked = p.general
	}
	p.callers[0] = value(len(p.values))
	for r := range u.Preserved.Or(cpu.Of(u.Link)).And(tracked).All() {
		before.regs[r] = variable(r)
		after.regs[r] = before.regs[r]
	}
	p.callers[1], p.returnAddress = value(len(p.values)), before.regs[u.Link]
	p.filler = p.settle(undefined)
	for r := range tracked.Less(u.Preserved).Less(cpu.Of(u.Link)).All() {
		before.regs[r] = variable(r)
		if k, ok := p.contract.Constants[r]; ok {
			before.regs[r] = p.number(k)
		}
		if r == u.Callee && p.start == f.Start {
			before.regs[r] = p.given(p.atom(atom{function: f}))
		}
		switch {
		case r == u.GP && p.contract.NeedsGP:
			after.regs[r] = p.given(p.globalPointer)
		case !p.contract.Reads.Or(cpu.Set{Floats: p.contract.Passes}).Has(r) && p.scratch.Has(r):
			after.regs[r] = variable(r)
		case r == u.Callee && f.final != f:
			after.regs[r] = p.given(p.atom(atom{function: f.final}))
		default:
			after.regs[r] = before.regs[r]
		}
	}
	for r := range p.unpassed().All() {
		before.regs[r] = undefined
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

// unpassed is the registers for arguments in which neither the prototype nor the contract has anything.
func (p *proof) unpassed() cpu.Set {
	prototype, c := p.function.prototype, &p.contract
	if prototype == nil || !prototype.ArgsKnown || len(c.Constants) > 0 {
		return cpu.Set{}
	}
	return cpu.Of(p.unit.Args...).Less(first(p.unit.Args, prototype.ArgRegs)).Less(c.Reads).Less(c.Results)
}

func (f *function) newOffset(old uint32) uint32 {
	if f.Fate == Kept {
		return old - f.Start + f.NewStart
	}
	return f.Labels[old]
}
