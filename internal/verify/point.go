package verify

import (
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// point is an instruction, as one chain of expanded calls reaches it.
type point struct {
	cpu.Inst
	pointKey
	// owner is the function that it is in, or nil in shared code.
	owner *function
	// next and taken are where it last led to.
	next, taken *point
	id          int32
	// visits counts how often the run with this stamp has come here.
	stamp, visits  int32
	decoded, known bool
	// linked holds the values of the relocations of its first word, of its second and of its
	// hint. They stand while linkedAs is the proof's linkage.
	linked   [3]value
	linkedAs int32
	// callee is the context for a call from here that is followed.
	callee *context
	// flow is nil in the new code.
	*flow
}

type pointKey struct {
	section *section
	cpu.Position
	context *context
}

// context is a call that is followed in place of being compared.
type context struct {
	caller *point
	back   place
	depth  int
}

// points holds those of one side.
type points struct {
	// own is indexed by halfword, for the function's own code. The map has the rest.
	own   []*point
	other map[pointKey]*point
}

func (p *proof) newPoint(key pointKey) *point {
	pt := &p.pointRoom.Take(1)[0]
	p.lastPoint++
	if pt.id, pt.pointKey = p.lastPoint, key; key.section.side == Old {
		pt.flow = &p.flowRoom.Take(1)[0]
		pt.successors, pt.accesses = pt.firstSuccessors[:0], pt.firstAccess[:0]
	}
	return pt
}

func (p *proof) pointAt(key pointKey) *point {
	side := key.section.side
	all, f := &p.points[side], p.function
	var own **point
	if i := (key.Offset - f.at[side].offset) / 2; key.context == nil && key.section == f.at[side].section && i < uint32(len(all.own)) {
		if own = &all.own[i]; *own != nil && (*own).pointKey == key {
			return *own
		}
	}
	if own != nil && *own == nil {
		*own = p.newPoint(key)
		(*own).owner = f
		if side == New {
			(*own).owner = f.final
		}
		return *own
	}
	pt := all.other[key]
	if pt == nil {
		pt = p.newPoint(key)
		pt.owner, all.other[key] = key.section.functionAt(key.Offset), pt
	}
	return pt
}

// decode reads a point's instruction, and reports whether its meaning is known.
func (p *proof) decode(pt *point) bool {
	if !pt.decoded {
		p.decodeFirst(pt)
	}
	return pt.known
}

func (p *proof) decodeFirst(pt *point) {
	pt.Inst, pt.known = pt.section.unit.Decode(&p.builder, &pt.section.Code, pt.Position)
	if pt.section.side == Old {
		p.needed |= pt.Needs
	} else if pt.known {
		p.checkInstruction(pt)
	}
	pt.decoded = true // only now, as each attempt has to meet what the check refuses
}

// checkInstruction refuses what the processor may lack.
func (p *proof) checkInstruction(pt *point) {
	has := p.unit.Has | p.needed&^cpu.WordAligned
	if pt.section.Align >= 4 || p.needed&cpu.WordAligned != 0 && p.function.at[Old].Align < 4 {
		has |= cpu.WordAligned
	}
	if lacks := pt.Needs &^ has; lacks != 0 {
		p.last[New] = pt
		if lacks == cpu.WordAligned {
			p.differ("its section is not aligned for the instruction")
		}
		p.differ("the processor may lack the instruction")
	}
	if named := namedFloats(pt.Steps); named.And(p.unused) != (cpu.Set{}) {
		p.last[New] = pt
		p.differ("it brings in the floating-point unit, or a part of it")
	}
}

// floatUnit is all the state of the floating-point unit.
var floatUnit = cpu.Span(cpu.FloatMode, cpu.FirstTemp-1)

// namedFloats is the part of floatUnit that an instruction reads or writes.
func namedFloats(steps []cpu.Step) (named cpu.Set) {
	for i := range steps {
		for _, l := range [...]cpu.Loc{steps[i].Dst, steps[i].A.Loc, steps[i].B.Loc} {
			if l >= cpu.FloatMode && l < cpu.FirstTemp {
				named = named.Or(cpu.Of(l))
			}
		}
	}
	return named
}

// jumpPoint is an instruction that is not in the code, and only jumps.
func (p *proof) jumpPoint(from *point, target cpu.Val, attr cpu.Attr) *point {
	pt := p.newPoint(from.pointKey)
	pt.owner, pt.decoded, pt.known = from.owner, true, true
	pt.Steps, pt.Next = []cpu.Step{{Kind: cpu.Jump, Dst: cpu.Nowhere, A: target, B: cpu.None, Attr: attr}}, from.Next
	return pt
}

// following is the point after one. To fall into a function is to jump to it.
func (p *proof) following(pt *point) *point {
	if pt.next != nil {
		return pt.next
	}
	side, offset := pt.section.side, pt.Next.Offset
	if (pt.owner == nil || offset >= pt.owner.end[side]) && pt.section.entryAt(offset) != nil {
		pt.next = p.jumpPoint(pt, cpu.Val{Loc: cpu.Here, K: offset}, 0)
	} else {
		pt.next = p.pointAt(pointKey{pt.section, pt.Next, pt.context})
	}
	return pt.next
}

// landing is the point that a jump to a place leads to.
func (p *proof) landing(from *point, to place, attr cpu.Attr) *point {
	key := pointKey{to.section, cpu.Position{Offset: to.offset, Mode: from.Mode}, from.context}
	if p.unit.Modes {
		if key.Offset &^= 1; attr&cpu.Exchange != 0 {
			key.Mode = uint8(to.offset & 1)
		}
	}
	const deepest = 12
	switch c := from.context; {
	case c != nil && c.back == place{key.section, key.Offset}:
		key.context = c.caller.context
	case attr&cpu.Links == 0 || from.owner != nil && key.section == from.section && from.owner.holds(key.section.side, key.Offset):
	case from.callee != nil:
		key.context = from.callee
	default:
		from.callee = &context{caller: from, back: place{from.section, from.Next.Offset}}
		if key.context = from.callee; c != nil {
			from.callee.depth = c.depth + 1
		}
		if from.callee.depth > deepest {
			p.giveUp("calls nest too deeply")
		}
	}
	if from.taken == nil || from.taken.pointKey != key {
		from.taken = p.pointAt(key)
	}
	return from.taken
}

// holds reports whether an offset is inside the function, past its first instruction.
func (f *function) holds(side Side, offset uint32) bool {
	return f.at[side].offset < offset && offset < f.end[side]
}

// destination is the address that a jump leads to, with the mode that it will be in.
func (p *proof) destination(pt *point, step *cpu.Step, target term.Term) term.Term {
	at, ok := p.ownPlace(target)
	if !ok {
		return target
	}
	if p.unit.Modes && step.Attr&cpu.Exchange == 0 {
		at.offset = at.offset&^1 | uint32(pt.Mode)
	}
	return p.addressOf(at)
}
