package stack

import (
	"slices"

	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/report/program"
)

// pcStandIn takes the place of the pc in operands, as targets compute nothing from
// the pc itself. A CPU whose pc is a register has no register of this number.
const pcStandIn mir.Reg = 16

// execute applies an instruction to the registers and the frame, as if its predicate
// held. It returns what the instruction puts in the pc.
func (w *walk) execute(s *state, b *body, l *line) (pc value) {
	in, cpu, machine := l.Inst, b.cpu, l.run.Machine
	sp := s.regs[cpu.SP]
	if cpu.hasPC {
		ahead := uint32(8)
		if l.run.Mode == listing.Compact {
			ahead = 4
		}
		s.regs[pcStandIn] = number(b.Section.Address + in.Origin + ahead)
		s.regs[cpu.pc] = s.regs[pcStandIn]
	}
	var results [mir.FirstState]value
	if t, ok := machine.Transfer(in); ok {
		w.transfer(s, b, l, &t, &results)
	} else if len(in.Args) > 0 && in.Args[0].Def && in.Args[0].Reg.IsGeneral() {
		results[in.Args[0].Reg] = w.result(s, b, l)
	}
	for r := range (in.Defs() & mir.GeneralRegs).All() {
		s.regs[r] = results[r]
	}
	if cpu.hasGP {
		s.regs[cpu.gp] = cpu.global
	}
	if cpu.hasPC {
		pc, s.regs[cpu.pc], s.regs[pcStandIn] = results[cpu.pc], value{}, value{}
	}
	if in.Defs()&mir.Flags != 0 {
		s.holds = mir.Always
	}
	w.settleSP(s, b, l, sp)
	return pc
}

// settleSP keeps sp at a known place in the frame. Where the code moves it by an
// unknown amount, that is recorded, and the walk goes on as if it had not.
func (w *walk) settleSP(s *state, b *body, l *line, before value) {
	sp := &s.regs[b.cpu.SP]
	switch {
	case *sp == before:
	case b.completesSP(l):
		*sp = before
	case sp.kind == frame:
	case sp.kind == constant:
		*sp = before // start-up code says where the stack is
	case sp.kind == inFrame:
		*sp = before
		w.doubt(DynamicFrame, b, l, "")
	default:
		*sp = before
		if !w.doubts(DynamicFrame) { // which saves sp, and restores it
			w.doubt(SwitchesStacks, b, l, "")
		}
	}
	w.frame = max(w.frame, -int64(sp.n))
}

// completesSP reports whether a line adds the lower half of an address to an sp that
// the line before has given the upper half.
func (b *body) completesSP(l *line) bool {
	i, ok := b.find(l.Start - 1)
	if !ok || b.lines[i].Inst == nil || !b.lines[i].Inst.Defs().Has(b.cpu.SP) || b.cpu.hasPC {
		return false
	}
	e := l.run.Machine.Expr(b.lines[i].Inst)
	return e.Kind == mir.Move && e.A.Kind == mir.KindImm
}

func (w *walk) operand(s *state, arg *mir.Operand) value {
	switch {
	case arg.Kind == mir.KindNone || arg.Kind == mir.KindImm:
		return value{kind: constant, n: arg.Imm}
	case arg.Kind != mir.KindReg || !arg.Reg.IsGeneral():
		return value{}
	case arg.IsPlain():
		return s.regs[arg.Reg]
	}
	if n, ok := arg.Shifted(s.regs[arg.Reg].n); ok && s.regs[arg.Reg].kind == constant {
		return value{kind: constant, n: n}
	}
	return value{}
}

// result is what an instruction that is no plain load or store puts in its first operand.
func (w *walk) result(s *state, b *body, l *line) value {
	in, cpu := l.Inst, b.cpu
	if address, ok := b.Section.Place(in); ok {
		switch {
		case in.Op.Is(mir.Loads) && in.Op.Width == 4:
			return w.loadConstant(address)
		case in.Op.Is(mir.Loads):
			return value{}
		}
		// Each half of a relocated address is taken to be the whole.
		if in.Args[1].Kind == mir.KindReg && s.regs[in.Args[1].Reg].kind == element {
			return value{kind: element, n: int32(address)}
		}
		return number(address)
	}
	plain := *in
	plain.Cond, plain.Flow = mir.Always, mir.Onward
	if cpu.hasPC && (in.Uses() | in.Defs()).Has(cpu.pc) {
		plain.Args = slices.Clone(in.Args)
		for i := range plain.Args {
			if plain.Args[i].Kind == mir.KindReg && plain.Args[i].Reg == cpu.pc {
				plain.Args[i].Reg = pcStandIn
			}
		}
	}
	e := l.run.Machine.Expr(&plain)
	if e.Kind != mir.Opaque {
		return compute(e.Kind, w.operand(s, &e.A), w.operand(s, &e.B))
	}
	for _, arg := range in.Args { // as when a bit field of an address in the frame is cleared
		if !in.Op.Is(mir.Loads) && arg.IsUse() && arg.Reg.IsGeneral() && s.regs[arg.Reg].kind == frame {
			return value{kind: inFrame}
		}
	}
	return value{}
}

func (w *walk) loadConstant(address uint32) value {
	if word, ok := w.constantAt(address); ok {
		return number(word)
	}
	return value{}
}

// transfer follows a load or a store. What it defines goes in results.
func (w *walk) transfer(s *state, b *body, l *line, t *mir.Transfer, results *[mir.FirstState]value) {
	in, base := l.Inst, s.regs[t.Base]
	address := add(base, value{kind: constant, n: t.Offset})
	switch place, relocated := b.Section.Place(in); {
	case relocated && l.run.Machine.Pure(in): // from the GOT
		results[in.Args[0].Reg] = number(place)
		return
	case relocated && base.kind == element:
		address = value{kind: element, n: int32(place)}
	case relocated:
		address = number(place)
	case t.Index != nil:
		address = add(base, w.operand(s, t.Index))
	}
	if t.Updates && t.Index == nil {
		results[t.Base] = add(base, value{kind: constant, n: t.Update})
	}
	if in.Op.Is(mir.Stores) && address.kind != frame {
		s.forgetPointers()
		return
	}
	for _, arg := range in.Args[t.First:][:t.Count] {
		switch word := t.Each == 4 && arg.Reg.IsGeneral(); {
		case in.Op.Is(mir.Stores):
			s.forget(func(held slot) bool { return held.offset > address.n-4 && held.offset < address.n+t.Each })
			if word && w.isWorthKeeping(s.regs[arg.Reg]) {
				s.slots = append(slices.Clip(s.slots), slot{address.n, s.regs[arg.Reg]})
			}
		case !word:
		case address.kind == constant:
			results[arg.Reg] = w.loadConstant(uint32(address.n))
		case address.kind == element:
			results[arg.Reg] = value{kind: entry, n: address.n}
		default:
			results[arg.Reg] = s.load(address)
		}
		address.n += t.Each
	}
}

// isWorthKeeping reports whether a value in the frame may be jumped to later.
func (w *walk) isWorthKeeping(v value) bool {
	if v.kind == constant {
		piece := w.At(uint32(v.n))
		return piece != nil && piece.Kind == program.Code && piece.Address() == uint32(v.n)&^1
	}
	return v.kind == exit || v.kind == resume
}
