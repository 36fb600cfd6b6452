package mips32

import (
	"github.com/zrelink/zrelink/internal/isa"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// standIn returns the machine instruction that stands behind a copy or a frame
// operand, with the frame offset taken to be small. Its operands may be in args.
func standIn(in *mir.Inst, args *[3]mir.Operand) mir.Inst {
	out := *in
	switch {
	case in.Op == opGPDisp:
		out.Op, out.Args = opLUI, in.Args[:2]
		return out
	case in.Op != mir.Copy && in.Find(mir.KindSlot) == nil:
		return out
	case in.Op != mir.Copy:
		*args = [3]mir.Operand{in.Args[0], mir.Use(sp), in.Args[2]}
	case in.Args[0].Kind == mir.KindSpill:
		out.Op, *args = opSW, [3]mir.Operand{in.Args[1], mir.Use(sp), mir.Imm(0)}
	case in.Args[1].Kind == mir.KindReg:
		out.Op, *args = opOR, [3]mir.Operand{in.Args[0], in.Args[1], mir.Use(zero)}
	default:
		out.Op, *args = opLW, [3]mir.Operand{in.Args[0], mir.Use(sp), mir.Imm(0)}
	}
	out.Args = args[:]
	return out
}

// AppendShapes appends the ways to encode an instruction.
func (m *Machine) AppendShapes(shapes []mir.Shape, in *mir.Inst, _ mir.RegSet) []mir.Shape {
	var args [3]mir.Operand
	plain := standIn(in, &args)
	shapes = m.codec.appendShapes(shapes, &plain, context{})
	if in.Op == opGPDisp { // it will come before the prologue
		shapes[len(shapes)-1].Allowed[0] &= mir.Regs(gp, v0, v1)
	}
	return shapes
}

// Size is the bytes that an instruction takes, or 0 if it has no encoding. A delay
// slot counts apart from its branch.
func (m *Machine) Size(in *mir.Inst, _ mir.RegSet) int {
	if in.Op == opGPDisp {
		return 8
	}
	var args [3]mir.Operand
	plain := standIn(in, &args)
	return encodings().LeastSize(&plain, &isa.Context{Features: uint32(m.codec.features)})
}

// Pin keeps a call's register, which a position-independent callee reads. One that is virtual
// already stands for the stack or frame pointer.
func (m *Machine) Pin(in *mir.Inst, _ mir.RegSet) {
	if in.Op == opJALR && !in.Args[0].IsVirtual() && (m.cpu.abiCalls || in.Args[0].Is(t9)) {
		in.Args[0] = in.Args[0].In(in.Args[0].Reg)
	}
}

// SaveCost is the bytes that saving registers adds to a prologue and one epilogue.
func (*Machine) SaveCost(saved mir.RegSet) int { return 8*saved.Len() + 4*min(1, saved.Len()) }

// Allocatable leaves out $ra, so that a debugger finds it where it looks.
func (*Machine) Allocatable(int) mir.RegSet { return ^linkage }

// NeedsLink is false: no jump overwrites $ra.
func (*Machine) NeedsLink(int) bool { return false }

// Predicable is false: only moves can be conditional.
func (*Machine) Predicable(*mir.Inst, bool) bool { return false }

// GuardSize is 0, for the same reason.
func (*Machine) GuardSize(int) int { return 0 }

// Rebase leaves an access as it is: each has an encoding from $sp.
func (*Machine) Rebase(in *mir.Inst, _ func() mir.Reg) []*mir.Inst { return []*mir.Inst{in} }

// BranchSize is that of a branch and its slot, however far it goes.
func (*Machine) BranchSize(*mir.Inst, int32) int { return 8 }

// Tuple is none: each operand has a field of its own.
func (*Machine) Tuple(*mir.Inst) mir.Tuple { return mir.Tuple{} }

// MergeAccesses is nil: no instruction moves two registers.
func (*Machine) MergeAccesses([]mir.Operand, mir.Reg, int32, bool) *mir.Inst { return nil }
