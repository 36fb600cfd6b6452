package lift

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// renameBlock goes through a block of the copy, and through the original beside it.
func (v *virtualizer) renameBlock(b *mir.Block, live *liveRegs) {
	original := v.Func.Blocks[b.ID]
	m, index := v.enter(original), 0
	b.Rewrite(func(in *mir.Inst, emit func(*mir.Inst)) {
		var after mir.RegSet // matters only to what writes registers that no operand names
		if in.Writes&v.renamed|in.Partial != 0 {
			after = live.after(original)[index]
		}
		if v.look(m, index); v.slots != nil {
			v.dissolve(in, m, after, emit)
		} else {
			// Unwind data names the registers of saves.
			v.rename(in, &m.machineState, after, m.inFrame && m.ft.saving != 0, emit)
		}
		v.step(&m.machineState, m)
		index++
	})
}

// rename makes an instruction's registers virtual, and spells out as operands the
// ones that it passes or receives.
func (v *virtualizer) rename(in *mir.Inst, s *machineState, after mir.RegSet, pinAll bool, emit func(*mir.Inst)) {
	v.machine.Pin(in, v.Banned)
	pinAll = pinAll || isExit(in) // an exit comes after the restores
	for i := range in.Args {
		if arg := &in.Args[i]; arg.Kind == mir.KindReg && v.renamed.Has(arg.Reg) {
			if _, fixed := arg.Fixed(); pinAll && !fixed {
				*arg = arg.In(arg.Reg)
			}
			arg.Reg = virtualOf(arg.Reg)
		}
	}
	if (in.Reads|in.Writes|in.Partial)&v.renamed == 0 && in.Flow != mir.Call {
		emit(in)
		return
	}
	reads, defines := in.Reads|in.Partial&after, in.Writes&after&v.renamed
	var undefined mir.RegSet
	if in.Callee != nil {
		undefined = defines &^ in.Callee.Results &^ in.Partial
	}
	if in.Flow == mir.Call && v.slots == nil {
		// Where nothing returns, nothing else keeps a register that is not saved yet.
		reads |= v.abi.Preserved & s.intact &^ s.stored
	}
	if v.slots != nil && isExit(in) {
		reads &^= v.abi.Preserved | v.abi.Link.Set()
	}
	if more := (reads & v.renamed).Len() + (defines &^ undefined).Len(); more > 0 {
		in.Args = append(v.fn.OperandList(len(in.Args)+more), in.Args...)
	}
	for r := range (reads & v.renamed).All() {
		// A dissolved frame leaves no return address or frame pointer to pass on.
		if v.slots == nil || !v.onlyOfFrame(r, s.get(r), in) {
			in.Args = append(in.Args, implicit(mir.Use(virtualOf(r)), r))
		}
	}
	for r := range (defines &^ undefined).All() {
		in.Args = append(in.Args, implicit(mir.Def(virtualOf(r)), r))
	}
	in.Reads, in.Partial = in.Reads&^v.renamed, in.Partial&^v.renamed
	emit(in)
	for r := range undefined.All() {
		emit(v.fn.NewInst(mir.Undef, in.Origin, mir.Def(virtualOf(r))))
	}
}

func implicit(arg mir.Operand, r mir.Reg) mir.Operand {
	if arg.Implicit = true; arg.Def {
		arg.Home = mir.InReg(r)
	}
	return arg.In(r)
}

// onlyOfFrame reports whether a register that an instruction may read holds only
// what the input's prologue or epilogue left in it.
func (v *virtualizer) onlyOfFrame(r mir.Reg, held value, in *mir.Inst) bool {
	if in.Callee != nil && in.Callee.ReadsAll {
		return held.kind == frameAddress && (v.abi.FramePointers&v.unoptimizedRegs()).Has(r) || held == entryOf(r) && v.abi.Preserved.Has(r)
	}
	return held.kind == entryValue && mir.Reg(held.n) != r && v.abi.Preserved.Has(mir.Reg(held.n)) ||
		in.Flow == mir.Return && held == entryOf(v.abi.Link) && r != v.abi.Results[0]
}

func (v *virtualizer) addEntry(live mir.RegSet) {
	entry := v.fn.NewInst(mir.Entry, v.Start)
	insts := append(make([]*mir.Inst, 0, mir.FirstState), entry)
	entry.Args = v.fn.OperandList((live & v.renamed).Len())
	for r := range (live & v.renamed).All() {
		entry.Args = append(entry.Args, implicit(mir.Def(virtualOf(r)), r))
		if v.slots != nil && v.saved.Has(r) {
			insts = append(insts, v.fn.NewInst(mir.Copy, v.Start, mir.Def(entryCopyOf(r)), mir.Use(virtualOf(r))))
		}
	}
	v.fn.Blocks[0].Insert(0, insts...)
}

// dropUndefinedArguments takes from calls and returns the registers that no path
// has given a value.
func dropUndefinedArguments(fn *mir.Func) {
	undefined := fn.TempBits(fn.Virtuals)
	undefined[0] = uint64(mir.GeneralRegs) // only code that nothing reaches has these still
	isUndefined := func(arg mir.Operand) bool { return arg.IsVirtual() && !arg.Def && undefined.Has(arg.Reg.Index()) }
	phis := scratch.Empty[*mir.Inst](fn.Temp(), 2*len(fn.Blocks))
	for _, in := range fn.Insts() {
		if in.Op == mir.Phi {
			phis = append(phis, in)
		}
		if (in.Op == mir.Phi || in.Op == mir.Undef) && in.Args[0].IsVirtual() {
			undefined.Add(in.Args[0].Reg.Index())
		}
	}
	for before := 0; before != len(phis); {
		before = len(phis)
		phis = slices.DeleteFunc(phis, func(phi *mir.Inst) bool {
			defined := slices.ContainsFunc(phi.Args[1:], func(arg mir.Operand) bool { return !isUndefined(arg) })
			if defined {
				undefined.Remove(phi.Args[0].Reg.Index())
			}
			return defined
		})
	}
	for _, in := range fn.Insts() {
		if n := len(in.Args); n > 0 && in.Args[n-1].Implicit {
			in.Args = slices.DeleteFunc(in.Args, func(arg mir.Operand) bool { return arg.Implicit && isUndefined(arg) })
		}
	}
}
