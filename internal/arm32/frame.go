package arm32

import (
	"math/bits"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A frame is made in up to five steps, and unmade in reverse:
//
//	sub   sp, #above      room for argument registers, next to the stack arguments
//	push  {r4-r11, lr}
//	push  {r8-r11}        Thumb-1 only, by way of low registers
//	vpush {d8-d15}
//	sub   sp, #rest       or more registers in the push

// mostThumb1Steps is the most bytes that Thumb-1 moves sp by in immediates.
const mostThumb1Steps = 3 * 508

// ArrangeSaves completes a plan's registers, given the bytes that will lie below
// them, and returns where each is saved, lowest first.
func (m *Machine) ArrangeSaves(plan *mir.FramePlan, below int32) []mir.Save {
	spare := plan.Spare & lowRegs
	addSpare := func() {
		plan.Saved |= spare & -spare
		spare &= spare - 1
	}
	var high mir.RegSet
	if m.thumb1() {
		high = plan.Saved &^ lowRegs &^ stateLR
		for spare != 0 && (plan.Saved&lowRegs).Len() < max(high.Len(), min(1, int(below/mostThumb1Steps))) {
			addSpare()
		}
	}
	// One more register is the cheapest way to align sp.
	depth := plan.Above + 4*int32(plan.Saved.Len()) + plan.FloatBytes()
	if below == 0 && plan.Saved.Has(lr) && depth%8 != 0 && plan.Aligned {
		addSpare()
	}
	var saves []mir.Save
	offset := -plan.Above
	for _, group := range []mir.RegSet{plan.Saved &^ high, high} {
		for _, r := range slices.Backward(slices.Collect(group.All())) {
			offset -= 4
			saves = append(saves, mir.Save{Reg: r, Offset: offset, Size: 4})
		}
	}
	for _, float := range slices.Backward(plan.Floats) {
		offset -= float.Size
		saves = append(saves, mir.Save{Reg: float.Reg, Offset: offset, Size: float.Size})
	}
	slices.Reverse(saves)
	return saves
}

// SavesAnywhere is false: one push makes them all.
func (*Machine) SavesAnywhere(int32) bool { return false }

// framer emits a prologue or an epilogue, and tracks the state of the frame.
type framer struct {
	*Machine
	plan  *mir.FramePlan
	saves []mir.Save
	state mir.Framing
	insts []*mir.Inst
	// high is the registers that Thumb-1 pushes apart, and rest the bytes below the saves.
	high mir.RegSet
	rest int32
	ok   bool
}

func (m *Machine) newFramer(plan *mir.FramePlan, saves []mir.Save) *framer {
	f := &framer{Machine: m, plan: plan, saves: saves, rest: plan.Size - plan.Above, ok: true}
	if len(saves) > 0 {
		f.rest = plan.Size + saves[0].Offset
	}
	if m.thumb1() {
		f.high = plan.Saved &^ lowRegs &^ stateLR
	}
	return f
}

// emit adds an instruction that moves sp down by so many bytes.
func (f *framer) emit(in *mir.Inst, down int32) {
	state := f.state
	in.Framing, f.insts = &state, append(f.insts, in)
	f.state.Depth += down
}

// mark flips whether the saves that selected picks hold their values.
func (f *framer) mark(selected func(mir.Reg) bool) {
	for i, save := range f.saves {
		if selected(save.Reg) {
			f.state.Saved ^= 1 << i
		}
	}
}

func list(op *mir.Op, regs ...mir.Reg) *mir.Inst {
	in := inst(op)
	for _, r := range regs {
		arg := mir.Use(r)
		arg.Def = op.Is(mir.Loads)
		in.Args = append(in.Args, arg)
	}
	return in
}

func (f *framer) transfer(op *mir.Op, regs mir.RegSet) {
	down := 4 * int32(regs.Len())
	if op == opPOP {
		down = -down
	}
	if regs != 0 {
		f.emit(list(op, slices.Collect(regs.All())...), down)
	}
}

func (f *framer) floats(op *mir.Op) {
	var regs []mir.Reg
	var down int32
	for _, float := range f.plan.Floats {
		regs, down = append(regs, float.Reg), down+float.Size
	}
	if op == opVPOP {
		down = -down
	}
	if regs != nil {
		f.emit(list(op, regs...), down)
		f.mark(func(r mir.Reg) bool { return !r.IsGeneral() })
	}
}

// moveSP lowers sp, or raises it if down is negative. A saved low register is free.
func (f *framer) moveSP(down int32, live mir.RegSet) {
	op, size := opSUB, down
	if down < 0 {
		op, size = opADD, -down
	}
	if free := f.plan.Saved & lowRegs &^ live; f.thumb1() && size > mostThumb1Steps && free != 0 && !f.pureCode {
		f.emit(f.literal(mir.Def(free.First()), -down), 0)
		f.emit(inst(opADD, mir.Def(sp), mir.Use(sp), mir.Use(free.First())), down)
		return
	}
	for size > 0 {
		step := min(size, 508)
		if !f.thumb1() {
			step = f.immediateStep(size)
		}
		f.emit(inst(op, mir.Def(sp), mir.Use(sp), mir.Imm(step)), step*(down/max(down, -down)))
		size -= step
	}
}

// immediateStep is the largest part of a positive number that one add can take.
func (m *Machine) immediateStep(size int32) int32 {
	if m.codec.thumb && size < 1<<12 {
		return size
	}
	shift := max(0, bits.Len32(uint32(size))-8)
	shift += shift & 1
	return size >> shift << shift
}

// fillers returns registers that take the place of a small adjustment of sp.
func (f *framer) fillers(candidates mir.RegSet) mir.RegSet {
	if f.plan.Saved == 0 || f.high != 0 || len(f.plan.Floats) > 0 || f.rest > 4*int32(candidates.Len()) {
		return 0
	}
	for 4*int32(candidates.Len()) > f.rest {
		candidates &= candidates - 1
	}
	return candidates
}

// highByLow pairs each high register that Thumb-1 saves with a low one to go through.
func (f *framer) highByLow(live mir.RegSet, each func(high, low mir.Reg)) mir.RegSet {
	var lows mir.RegSet
	free := f.plan.Saved & lowRegs &^ live
	for high := range f.high.All() {
		if f.ok = f.ok && free != 0; f.ok {
			each(high, free.First())
			lows, free = lows|free&-free, free&(free-1)
		}
	}
	return lows
}

// Prologue makes the frame, or fails. The live registers must keep their values.
func (m *Machine) Prologue(plan *mir.FramePlan, saves []mir.Save, live mir.RegSet) ([]*mir.Inst, bool) {
	f := m.newFramer(plan, saves)
	f.moveSP(plan.Above, ^mir.RegSet(0))
	fillers := f.fillers(argumentRegs)
	f.transfer(opPUSH, plan.Saved&^f.high|fillers)
	f.mark((plan.Saved &^ f.high).Has)
	f.transfer(opPUSH, f.highByLow(live, func(high, low mir.Reg) { f.emit(inst(opMOV, mir.Def(low), mir.Use(high)), 0) }))
	f.mark(f.high.Has)
	f.floats(opVPUSH)
	if fillers == 0 {
		f.moveSP(f.rest, live)
	}
	return f.insts, f.ok
}

// Epilogue unmakes the frame and ends with the exit, or fails.
func (m *Machine) Epilogue(plan *mir.FramePlan, saves []mir.Save, exit *mir.Inst) ([]*mir.Inst, bool) {
	f, live := m.newFramer(plan, saves), exit.Uses()
	f.state = mir.Framing{Epilogue: true, Depth: plan.Size, Saved: 1<<len(saves) - 1}
	pops := plan.Saved &^ f.high
	returns := exit.Flow == mir.Return && pops.Has(lr) && plan.Above == 0 && (m.has(hasV5) || !m.has(hasThumb))
	byLow := m.thumb1() && pops.Has(lr) && !returns // Thumb-1 cannot pop lr
	fillers := f.fillers(argumentRegs &^ live)
	if fillers == 0 {
		f.moveSP(-f.rest, live)
	}
	f.floats(opVPOP)
	f.transfer(opPOP, f.highByLow(live, func(_, _ mir.Reg) {}))
	f.highByLow(live, func(high, low mir.Reg) { f.emit(inst(opMOV, mir.Def(high), mir.Use(low)), 0) })
	f.mark(f.high.Has)
	exit.Reads |= m.abi.Preserved | stateSP
	switch free := argumentRegs &^ live; {
	case returns:
		f.transfer(opPOP, pops&^stateLR|pc.Set()|fillers)
		last := f.insts[len(f.insts)-1]
		last.Flow, last.Reads = mir.Return, exit.Reads&^last.Defs()|stateSP
		return f.insts, f.ok
	case byLow && free == 0:
		return nil, false
	case byLow:
		f.transfer(opPOP, pops&^stateLR|fillers)
		f.mark((pops &^ stateLR).Has)
		f.transfer(opPOP, free&-free)
		f.mark(stateLR.Has)
		if f.state.ReturnIn = mir.InReg(free.First()); exit.Flow == mir.Return {
			exit.Args[0].Reg = free.First()
		} else {
			f.emit(inst(opMOV, mir.Def(lr), mir.Use(free.First())), 0)
			f.state.ReturnIn = 0
		}
	default:
		f.transfer(opPOP, pops|fillers)
		f.mark(pops.Has)
	}
	f.moveSP(-plan.Above, ^mir.RegSet(0))
	if exit.Flow == mir.TailCall {
		exit.Reads |= stateLR
	}
	f.emit(exit, 0)
	return f.insts, f.ok
}

// AddImmediate sets dst to base plus k with no other register and no live flag
// disturbed, or returns nil.
func (m *Machine) AddImmediate(dst, base mir.Reg, k int32, live mir.RegSet) []*mir.Inst {
	step := func(from mir.Reg, k int32) *mir.Inst {
		switch {
		case k == 0:
			return &mir.Inst{Op: mir.Copy, Args: []mir.Operand{mir.Def(dst), mir.Use(from)}}
		case k < 0:
			return inst(opSUB, mir.Def(dst), mir.Use(from), mir.Imm(-k))
		}
		return inst(opADD, mir.Def(dst), mir.Use(from), mir.Imm(k))
	}
	fits := func(insts ...*mir.Inst) bool {
		return !slices.ContainsFunc(insts, func(in *mir.Inst) bool { return m.Size(in, live) == 0 })
	}
	if one := step(base, k); fits(one) {
		return []*mir.Inst{one}
	}
	if !m.thumb1() {
		var insts []*mir.Inst
		for sign := k / max(k, -k, 1); k != 0; base = dst {
			part := sign * m.immediateStep(k*sign)
			insts, k = append(insts, step(base, part)), k-part
		}
		return insts
	}
	first := min(max(k&^3, 0), 1020)
	if base != sp {
		first = 0
	}
	if two := []*mir.Inst{step(base, first), step(dst, k-first)}; fits(two...) {
		return two
	}
	shift := int32(bits.TrailingZeros32(uint32(k)))
	add := inst(opADD, mir.Def(dst), mir.Use(dst), mir.Use(base))
	shifted := []*mir.Inst{inst(opMOV, mir.Def(dst), mir.Imm(k>>shift)), inst(opLSL, mir.Def(dst), mir.Use(dst), mir.Imm(shift)), add}
	switch loaded := []*mir.Inst{m.literal(mir.Def(dst), k), add}; {
	case dst == base:
	case fits(shifted...):
		return shifted
	case !m.pureCode && fits(loaded...):
		return loaded
	}
	return nil
}

// BaseRegs is the registers that can be the base of any access.
func (m *Machine) BaseRegs() mir.RegSet {
	if m.thumb1() {
		return lowRegs
	}
	return mir.GeneralRegs
}
