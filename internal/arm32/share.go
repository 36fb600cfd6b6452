package arm32

import (
	"debug/elf"
	"math/bits"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Family is equal for machines whose code may be mixed.
func (m *Machine) Family() uint64 {
	family := uint64(m.codec.features)
	for _, set := range []bool{m.codec.thumb, m.codec.bigEndian, m.pureCode, m.cpu.reservesR9} {
		if family <<= 1; set {
			family++
		}
	}
	return family
}

// hasFarJump reports whether b can go as far as bl, and be extended by the linker.
func (m *Machine) hasFarJump() bool { return !m.codec.thumb || m.has(hasCBZ) }

// Enter calls other code in the same instruction set, or jumps to it. Thumb-1 jumps far
// only by bl.
func (m *Machine) Enter(to *mir.Ref, jump bool, live mir.RegSet, _ bool) *mir.Inst {
	in := &mir.Inst{Op: opBL, Args: []mir.Operand{mir.RefTo(to)}, Flow: mir.Call, Writes: stateLR}
	switch {
	case !jump:
	case m.hasFarJump():
		in.Op, in.Flow, in.Writes = opB, mir.TailCall, 0
	case live.Has(lr):
		return nil
	default:
		in.Flow = mir.TailCall
	}
	to.Type = m.branchRelocation(in, false, false)
	return in
}

// BranchReach is that of bl before Thumb-2, less a margin for code that moves.
func (*Machine) BranchReach() uint32 { return 1<<22 - 1<<16 }

// TailCall returns what jumps to the target of a call or tail call.
func (m *Machine) TailCall(call *mir.Inst, free mir.RegSet, static bool) (insts []*mir.Inst, veneer int) {
	jump := call.Clone()
	jump.Flow, jump.Writes, jump.Partial, jump.Reads, jump.Notes = mir.TailCall, 0, 0, call.Reads|stateLR, nil
	switch {
	case call.Op == opBLX || call.Op == opCallByBX || call.Op == opBX:
		if jump.Op = opBX; call.Args[0].Is(lr) {
			return nil, 0
		}
		return []*mir.Inst{jump}, 0
	case call.Op != opBL && call.Op != opB || call.Op == opBL && call.Flow == mir.TailCall:
		return nil, 0
	}
	ref := *call.Args[0].Ref()
	sym := ref.Symbol
	switch low := free & lowRegs; {
	case sym == nil || sym.Section == nil && sym.Bind == elf.STB_WEAK:
		// The linker turns a branch to a missing weak function into none.
		return nil, 0
	case m.hasFarJump():
		// Unlike bl, b cannot change the instruction set.
		if known := sym.Section != nil && (sym.Value&1 == 1) == m.codec.thumb; !ref.Resolved && sym.Name != "" && !known && !m.has(mProfile) {
			veneer = 4
		}
		jump.Op = opB
		ref.Type = m.branchRelocation(jump, false, false)
		jump.Args[0] = mir.RefTo(&ref)
		return []*mir.Inst{jump}, veneer
	case low == 0 || ref.Resolved || ref.Addend != 0 || sym.Type == elf.STT_SECTION || m.pureCode || m.Preemptible() && !static:
		return nil, 0
	default:
		ref.Type = uint32(elf.R_ARM_ABS32)
		address := &mir.Const{Data: make([]byte, 4), Align: 4, Refs: []mir.PlacedRef{{Ref: ref}}}
		through := mir.Reg(bits.Len64(uint64(low)) - 1) // the least likely to be an argument elsewhere
		jump.Op, jump.Args = opBX, []mir.Operand{mir.Use(through)}
		return []*mir.Inst{inst(opLDR, mir.Def(through), mir.ConstAt(address, 0), mir.Imm(0)), jump}, 0
	}
}

// Half is 0: movw and movt each hold the whole addend.
func (*Machine) Half(*mir.Ref) int { return 0 }

// PerObject is false: all objects share one GOT.
func (*Machine) PerObject(*mir.Ref) bool { return false }

// EmptySlots is 0: there are no delay slots.
func (*Machine) EmptySlots([]*mir.Inst) int { return 0 }
