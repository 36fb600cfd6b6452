package lift

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// dissolve is rename for a function whose frame becomes slots.
func (v *virtualizer) dissolve(in *mir.Inst, s *machineState, after mir.RegSet, emit func(*mir.Inst)) {
	sp := v.abi.SP
	materialize := func(address mir.Operand) mir.Reg {
		r := v.fn.NewReg()
		emit(in.Derive(mir.Copy, mir.Def(r), address))
		return r
	}
	ft, inFrame := v.transferOf(s, in)
	roles := v.roles(s, in, &ft)
	var base mir.Reg
	switch {
	case inFrame && dissolves(&ft, roles[:], sp):
		if v.splitTransfer(in, s, &ft, roles[:], emit); in.Flow != mir.Return {
			return
		}
	case inFrame && !v.slots.keepsBase(in, &ft):
		in.Args[ft.BaseArg], in.Args[ft.BaseArg+1] = v.slots.accessed(ft.at), mir.Imm(0)
	case inFrame:
		// The base register must point into the slot of the access.
		address := v.slots.accessed(ft.at)
		held := s.regs[ft.Base]
		if own := v.slots.address(held.n); ft.Base == sp || held.kind != frameAddress || own.Slot() != address.Slot() {
			if address.Imm -= ft.Offset; ft.Index != nil {
				in.Args[ft.BaseArg+1] = mir.Imm(0)
			}
			base = materialize(address)
		}
	case v.computesAddress(s, in):
		if dst := in.Args[0]; dst.Reg != sp {
			dst.Reg = virtualOf(dst.Reg)
			emit(in.Derive(mir.Copy, dst, v.slots.address(v.result(s, in).n)))
		}
		return
	}
	if in.Flow == mir.Return {
		exit := v.machine.Return()
		exit.Origin, exit.Reads = in.Origin, in.Reads|in.Defs()&^in.Writes&v.atExit&v.abi.Clobbered&^v.abi.Link.Set()
		returned := *s
		v.step(&returned, in)
		explicit := exit.Args
		exit.Args = nil
		v.rename(exit, &returned, after, emit)
		exit.Args = append(explicit, exit.Args...)
		return
	}
	var stack mir.Reg
	if base == 0 && slices.ContainsFunc(in.Explicit(), func(arg mir.Operand) bool { return arg.IsUse() && arg.Reg == sp }) {
		stack = materialize(v.slots.address(s.regs[sp].n))
	}
	v.rename(in, s, after, emit)
	if base != 0 {
		in.Args[ft.BaseArg].Reg = base
	}
	for i := range in.Args {
		if arg := &in.Args[i]; arg.IsUse() && arg.Reg == sp {
			arg.Reg = stack
		}
	}
	if inFrame && ft.Updates && base != 0 {
		dst := mir.Def(virtualOf(ft.Base))
		emit(in.Derive(mir.Copy, dst, v.slots.address(s.regs[ft.Base].n+ft.Update)))
	}
}

// splitTransfer replaces a push, a pop or a save by what each register needs.
func (v *virtualizer) splitTransfer(in *mir.Inst, s *machineState, ft *frameTransfer, roles []wordRole, emit func(*mir.Inst)) {
	loads := in.Op.Is(mir.Loads)
	for i := range ft.Count {
		data := in.Args[ft.First+i]
		renamed := v.renamed.Has(data.Reg)
		if renamed {
			data.Reg = virtualOf(data.Reg)
		}
		switch {
		case roles[i] == saving && loads && renamed:
			saved, _ := s.savedIn(ft.offsetOf(i))
			emit(in.Derive(mir.Copy, data, mir.Use(entryCopyOf(saved))))
		case roles[i] != ordinary:
		case loads && popsFiller(ft, roles):
			emit(in.Derive(mir.Undef, data))
		default:
			access := v.machine.Access(data, v.slots.accessed(ft.offsetOf(i)), ft.Each)
			if access.Origin = in.Origin; in.Op.Width > 0 && ft.Count == 1 {
				access.Op = in.Op
			}
			emit(access)
		}
	}
}
