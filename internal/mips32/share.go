package mips32

import (
	"debug/elf"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Family is equal for machines whose code may be mixed.
func (m *Machine) Family() uint64 {
	family := uint64(m.cpu.features)
	for _, set := range []bool{m.cpu.abiCalls, m.cpu.pic, m.cpu.softFloat, m.cpu.fp64} {
		if family <<= 1; set {
			family++
		}
	}
	return family
}

// Enter calls other code, or jumps to it. Position-independent code can only reach what
// is in its own section.
func (m *Machine) Enter(to *mir.Ref, jump bool, _ mir.RegSet, static bool) *mir.Inst {
	calls, jumps, typ := opBAL, opB, elf.R_MIPS_PC16
	if !to.Resolved {
		if calls, jumps, typ = opJAL, opJ, elf.R_MIPS_26; m.Preemptible() && !static {
			return nil
		}
	}
	to.Type = uint32(typ)
	if jump {
		return &mir.Inst{Op: jumps, Args: []mir.Operand{mir.RefTo(to)}, Flow: mir.TailCall}
	}
	return &mir.Inst{Op: calls, Args: []mir.Operand{mir.RefTo(to)}, Flow: mir.Call, Writes: ra.Set()}
}

// BranchReach is that of bal, less a margin for code that moves.
func (*Machine) BranchReach() uint32 { return 1<<17 - 1<<13 }

// TailCall returns what jumps to the target of a call or tail call.
func (*Machine) TailCall(call *mir.Inst, _ mir.RegSet, _ bool) ([]*mir.Inst, int) {
	jump := call.Clone()
	jump.Flow, jump.Writes, jump.Partial, jump.Reads, jump.Notes = mir.TailCall, 0, 0, call.Reads|ra.Set(), nil
	switch call.Op {
	case opJAL:
		jump.Op = opJ
	case opBAL:
		jump.Op = opB
	case opJALR:
		if jump.Op = opJR; len(call.Explicit()) != 1 || call.Args[0].Is(ra) {
			return nil, 0
		}
	}
	return []*mir.Inst{jump}, 0
}

// Half says whether a reference is the upper (1) or the lower (-1) half of an address.
func (*Machine) Half(ref *mir.Ref) int {
	switch part, _ := partHeld(ref.Type, ref.Symbol); part {
	case upperAddend:
		return 1
	case lowerAddend:
		return -1
	}
	return 0
}

// PerObject reports whether a reference may go through a GOT, of which a large link has
// several.
func (*Machine) PerObject(ref *mir.Ref) bool {
	typ := elf.R_MIPS(ref.Type)
	return typ != elf.R_MIPS_26 && typ != elf.R_MIPS_HI16 && typ != elf.R_MIPS_LO16 && typ != elf.R_MIPS_JALR && typ != elf.R_MIPS_GPREL16
}

// EmptySlots estimates the bytes of delay slots that nothing before them can fill. That of
// a branch counts half, as what it leads to often can.
func (m *Machine) EmptySlots(run []*mir.Inst) int {
	bytes := 0
	for i, in := range run {
		if !m.Delayed(in) || m.fillerAbove(run, i) >= 0 {
			continue
		}
		if bytes += 2; in.Find(mir.KindBlock) == nil {
			bytes += 2
		}
	}
	return bytes
}
