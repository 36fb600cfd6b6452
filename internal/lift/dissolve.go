package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// dissolve is rename for a function whose frame becomes slots.
func (v *virtualizer) dissolve(in *mir.Inst, m *moment, after mir.RegSet, emit func(*mir.Inst)) {
	sp, s, ft, inFrame := v.abi.SP, &m.machineState, &m.ft, m.inFrame
	materialize := func(address mir.Operand) mir.Reg {
		r := v.fn.NewReg()
		emit(v.fn.NewInst(mir.Copy, in.Origin, mir.Def(r), address))
		return r
	}
	var base mir.Reg
	switch {
	case inFrame && ft.dissolves(sp):
		if v.splitTransfer(in, s, ft, emit); in.Flow != mir.Return {
			return
		}
	case inFrame && !v.slots.keepsBase(in, ft):
		in.Args[ft.BaseArg], in.Args[ft.BaseArg+1] = v.slots.accessed(ft.at), mir.Imm(0)
	case inFrame:
		// The base register must point into the slot of the access.
		address := v.slots.accessed(ft.at)
		held := s.get(ft.Base)
		if own := v.slots.address(held.n); ft.Base == sp || held.kind != frameAddress || own.Slot() != address.Slot() {
			if address.Imm -= ft.Offset; ft.Index != nil {
				in.Args[ft.BaseArg+1] = mir.Imm(0)
			}
			base = materialize(address)
		}
	case m.computesAddress():
		if dst := in.Args[0]; dst.Reg != sp {
			dst.Reg = virtualOf(dst.Reg)
			emit(v.fn.NewInst(mir.Copy, in.Origin, dst, v.slots.address(m.result.n)))
		}
		return
	}
	if in.Flow == mir.Return {
		exit := v.machine.Return()
		exit.Origin, exit.Reads = in.Origin, in.Reads|in.Defs()&^in.Writes&v.atExit&v.abi.scratch
		returned := v.after(m)
		explicit := exit.Args
		exit.Args = nil
		v.rename(exit, &returned, after, false, emit)
		exit.Args = append(explicit, exit.Args...)
		return
	}
	var stack mir.Reg // stands for sp as a value
	for i := 0; i < len(in.Args) && m.named.Has(sp); i++ {
		if arg := &in.Args[i]; arg.IsUse() && arg.Reg == sp && (base == 0 || i != ft.BaseArg) {
			if stack == 0 {
				stack = materialize(v.slots.address(s.n[sp]))
			}
			arg.Reg = stack
		}
	}
	v.rename(in, s, after, false, emit)
	if base != 0 {
		in.Args[ft.BaseArg].Reg = base
	}
	if inFrame && ft.Updates && base != 0 {
		dst := mir.Def(virtualOf(ft.Base))
		emit(v.fn.NewInst(mir.Copy, in.Origin, dst, v.slots.address(s.get(ft.Base).n+ft.Update)))
	}
}

// splitTransfer replaces a push, a pop or a save by what each register needs.
func (v *virtualizer) splitTransfer(in *mir.Inst, s *machineState, ft *frameTransfer, emit func(*mir.Inst)) {
	loads := in.Op.Is(mir.Loads)
	for i := range ft.Count {
		data := in.Args[ft.First+i]
		renamed := v.renamed.Has(data.Reg)
		if renamed {
			data.Reg = virtualOf(data.Reg)
		}
		switch {
		case ft.saves(i) && loads && renamed:
			saved, _ := s.savedIn(ft.offsetOf(i))
			emit(v.fn.NewInst(mir.Copy, in.Origin, data, mir.Use(entryCopyOf(saved))))
		case ft.saves(i) || ft.fills(i):
		case loads && ft.popsFiller():
			emit(v.fn.NewInst(mir.Undef, in.Origin, data))
		default:
			access := v.machine.Access(data, v.slots.accessed(ft.offsetOf(i)), ft.Each)
			if access.Origin = in.Origin; in.Op.Width > 0 && ft.Count == 1 {
				access.Op = in.Op
			}
			emit(access)
		}
	}
}
