package mips32

import (
	"math"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A frame is one addiu and a store for each save. One that is out of an offset's
// reach is made in two steps, with the saves in between.

// ArrangeSaves returns where each register of a plan is saved, lowest first.
func (*Machine) ArrangeSaves(plan *mir.FramePlan, _ int32) []mir.Save {
	var saves []mir.Save
	offset, homes := -plan.Above, plan.Homes
	for _, float := range slices.Backward(plan.Floats) {
		offset = (offset - float.Size) & -float.Size
		saves = append(saves, mir.Save{Reg: float.Reg, Offset: offset, Size: float.Size})
	}
	for _, r := range slices.Backward(slices.Collect(plan.Saved.All())) {
		if r != ra && len(homes) > 0 {
			saves, homes = append(saves, mir.Save{Reg: r, Offset: homes[0], Size: 4}), homes[1:]
		} else {
			offset -= 4
			saves = append(saves, mir.Save{Reg: r, Offset: offset, Size: 4})
		}
	}
	slices.SortFunc(saves, func(a, b mir.Save) int { return int(a.Offset - b.Offset) })
	return saves
}

// SavesAnywhere reports whether a frame is made in one step.
func (*Machine) SavesAnywhere(size int32) bool { return saveDepth(&mir.FramePlan{Size: size}) == size }

// framer emits a prologue or an epilogue, and tracks the state of the frame.
type framer struct {
	*Machine
	state mir.Framing
	insts []*mir.Inst
}

func (f *framer) emit(in *mir.Inst) {
	state := f.state
	in.Framing, f.insts = &state, append(f.insts, in)
}

// moveSP takes sp to a depth, and reports whether it found a register to do it with.
func (f *framer) moveSP(depth int32, live mir.RegSet) bool {
	switch k, free := f.state.Depth-depth, mir.Regs(at, t0, t1, t2, t3, t4, t5, t6)&^live; {
	case k == 0:
	case k == int32(int16(k)):
		f.emit(inst(opADDIU, mir.Def(sp), mir.Use(sp), mir.Imm(k)))
	case free == 0:
		return false
	default:
		for _, in := range loadImmediate(free.First(), k) {
			f.emit(in)
		}
		f.emit(inst(opADDU, mir.Def(sp), mir.Use(sp), mir.Use(free.First())))
	}
	f.state.Depth = depth
	return true
}

// transfer stores or loads each save, the return address first.
func (f *framer) transfer(saves []mir.Save, data func(mir.Reg) mir.Operand) {
	for _, linkOnly := range []bool{true, false} {
		for i, save := range slices.Backward(saves) {
			if (save.Reg == ra) == linkOnly {
				in := f.Access(data(save.Reg), mir.Use(sp), save.Size)
				in.Args[2].Imm = save.Offset + f.state.Depth
				f.emit(in)
				f.state.Saved ^= 1 << i
			}
		}
	}
}

// saveDepth is how far down sp is while the saves are made.
func saveDepth(plan *mir.FramePlan) int32 { return min(plan.Size, math.MaxInt16&^15-16) }

// Prologue makes the frame, or fails. The live registers must keep their values.
func (m *Machine) Prologue(plan *mir.FramePlan, saves []mir.Save, live mir.RegSet) ([]*mir.Inst, bool) {
	f := &framer{Machine: m}
	f.moveSP(saveDepth(plan), live)
	f.transfer(saves, mir.Use)
	ok := f.moveSP(plan.Size, live)
	return f.insts, ok
}

// Epilogue unmakes the frame and ends with the exit, or fails.
func (m *Machine) Epilogue(plan *mir.FramePlan, saves []mir.Save, exit *mir.Inst) ([]*mir.Inst, bool) {
	f := &framer{Machine: m, state: mir.Framing{Epilogue: true, Depth: plan.Size, Saved: 1<<len(saves) - 1}}
	ok := f.moveSP(saveDepth(plan), exit.Uses())
	f.transfer(saves, mir.Def)
	f.moveSP(0, exit.Uses())
	exit.Reads |= m.abi.Preserved | mir.Regs(sp, ra)
	f.emit(exit)
	return f.insts, ok
}

// loadImmediate sets a register to any number.
func loadImmediate(dst mir.Reg, k int32) []*mir.Inst {
	upper, lower := int32(uint32(k)>>16), k&0xffff
	switch {
	case k == int32(int16(k)):
		return []*mir.Inst{inst(opADDIU, mir.Def(dst), mir.Use(zero), mir.Imm(k))}
	case upper == 0:
		return []*mir.Inst{inst(opORI, mir.Def(dst), mir.Use(zero), mir.Imm(lower))}
	case lower == 0:
		return []*mir.Inst{inst(opLUI, mir.Def(dst), mir.Imm(upper))}
	}
	return []*mir.Inst{inst(opLUI, mir.Def(dst), mir.Imm(upper)), inst(opORI, mir.Def(dst), mir.Use(dst), mir.Imm(lower))}
}

// AddImmediate sets dst to base plus k with no other register disturbed, or returns
// nil. It uses addu and subu, as add and sub trap.
func (*Machine) AddImmediate(dst, base mir.Reg, k int32, _ mir.RegSet) []*mir.Inst {
	switch {
	case k == 0:
		return []*mir.Inst{{Op: mir.Copy, Args: []mir.Operand{mir.Def(dst), mir.Use(base)}}}
	case k == int32(int16(k)):
		return []*mir.Inst{inst(opADDIU, mir.Def(dst), mir.Use(base), mir.Imm(k))}
	case dst == base:
		return nil
	}
	op, load := opADDU, loadImmediate(dst, k)
	if negated := loadImmediate(dst, -k); len(negated) < len(load) {
		op, load = opSUBU, negated
	}
	return append(load, inst(op, mir.Def(dst), mir.Use(base), mir.Use(dst)))
}

// BaseRegs is the registers that can be the base of any access.
func (*Machine) BaseRegs() mir.RegSet { return mir.GeneralRegs }
