package mips32

import (
	"debug/elf"
	"math/bits"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// binaryOps gives each expression's operation on two registers and on a register
// and an immediate.
var binaryOps = []struct {
	kind          mir.ExprKind
	reg, constant *mir.Op
}{
	{mir.Add, opADDU, opADDIU}, {mir.Sub, opSUBU, nil}, {mir.And, opAND, opANDI}, {mir.Or, opOR, opORI},
	{mir.Xor, opXOR, opXORI}, {mir.Mul, opMUL, nil}, {mir.Shl, opSLLV, opSLL}, {mir.Lshr, opSRLV, opSRL},
	{mir.Ashr, opSRAV, opSRA}, {mir.Less, opSLT, opSLTI}, {mir.LessUnsigned, opSLTU, opSLTIU},
}

var noOperand, immediateZero = mir.Operand{}, mir.Imm(0)

// valueAt is an operand with $zero as the number that it is. The result must not be changed.
func valueAt(arg *mir.Operand) *mir.Operand {
	if arg.Is(zero) {
		return &immediateZero
	}
	return arg
}

// operandOf is the inverse of valueAt.
func operandOf(value mir.Operand) mir.Operand {
	if value.IsImm(0) {
		return mir.Use(zero)
	}
	return value
}

// Expr is what an instruction computes.
func (*Machine) Expr(in *mir.Inst) (e mir.Expr) {
	args, op := in.Args, in.Op
	if op.Is(mir.Loads|mir.Stores|mir.Effect) || len(args) < 2 || !args[0].Def || args[0].Is(zero) || args[len(args)-1].Kind == mir.KindRef {
		return e
	}
	a, b := valueAt(&args[1]), &noOperand
	if len(args) == 3 {
		b = valueAt(&args[2])
	}
	switch {
	case op == mir.Copy && a.Kind != mir.KindSpill:
		e.Kind = mir.Move
	case op == opLUI:
		return mir.Expr{Kind: mir.Move, A: mir.Imm(a.Imm << 16)}
	case op == opSEB:
		return mir.Expr{Kind: mir.SignExtend, A: *a, B: mir.Imm(8)}
	case op == opSEH:
		return mir.Expr{Kind: mir.SignExtend, A: *a, B: mir.Imm(16)}
	case op == opEXT && args[2].Imm == 0:
		return mir.Expr{Kind: mir.And, A: *a, B: mir.Imm(1<<args[3].Imm - 1)}
	case len(args) != 3 || op == mir.Phi:
	case op == opNOR && a.IsImm(0):
		e.Kind, a = mir.Not, b
	case op == opNOR && b.IsImm(0):
		e.Kind = mir.Not
	case (op == opADDU || op == opOR || op == opADDIU || op == opORI) && a.IsImm(0):
		e.Kind, a = mir.Move, b
	case (op == opADDU || op == opOR) && b.IsImm(0):
		e.Kind = mir.Move
	default:
		for _, row := range binaryOps {
			if op == row.reg || op == row.constant {
				e.Kind, e.B = row.kind, *b
				break
			}
		}
	}
	if e.Kind != mir.Opaque {
		e.A = *a
	}
	return e
}

// Spellings returns instructions that compute an expression, if they can be encoded.
func (m *Machine) Spellings(dst mir.Operand, e mir.Expr) []*mir.Inst {
	a, b := e.A, e.B
	if e.Kind.Commutes() && a.Kind == mir.KindImm {
		a, b = b, a
	}
	switch {
	case a.Shift != mir.NoShift || b.Shift != mir.NoShift:
		return nil
	case e.Kind == mir.Move && a.Kind == mir.KindImm:
		ways := []*mir.Inst{inst(opADDIU, dst, mir.Use(zero), a), inst(opORI, dst, mir.Use(zero), a)}
		if a.Imm&0xffff == 0 {
			ways = append(ways, inst(opLUI, dst, mir.Imm(int32(uint32(a.Imm)>>16))))
		}
		return ways
	case e.Kind == mir.Move:
		return []*mir.Inst{{Op: mir.Copy, Args: []mir.Operand{dst, a}}}
	case e.Kind == mir.Not:
		return []*mir.Inst{inst(opNOR, dst, a, mir.Use(zero))}
	case e.Kind == mir.SignExtend && b.Imm == 8:
		return []*mir.Inst{inst(opSEB, dst, a)}
	case e.Kind == mir.SignExtend && b.Imm == 16:
		return []*mir.Inst{inst(opSEH, dst, a)}
	case e.Kind == mir.Sub && b.Kind == mir.KindImm:
		return m.Spellings(dst, mir.Expr{Kind: mir.Add, A: a, B: mir.Imm(-b.Imm)})
	}
	var ways []*mir.Inst
	for _, row := range binaryOps {
		switch {
		case row.kind != e.Kind:
		case b.Kind != mir.KindImm || b.Imm == 0:
			ways = append(ways, inst(row.reg, dst, operandOf(a), operandOf(b)))
		case row.constant != nil:
			ways = append(ways, inst(row.constant, dst, operandOf(a), b))
		}
	}
	if k := b.Imm; e.Kind == mir.And && b.Kind == mir.KindImm && k > 0 && k&(k+1) == 0 {
		ways = append(ways, inst(opEXT, dst, a, mir.Imm(0), mir.Imm(int32(bits.Len32(uint32(k))))))
	}
	return ways
}

// Transfer describes a load or store.
func (*Machine) Transfer(in *mir.Inst) (mir.Transfer, bool) { return in.BaseOffsetTransfer() }

// Access is the load, if data is a definition, or the store of one register.
func (*Machine) Access(data, address mir.Operand, size int32) *mir.Inst {
	load, store := opLW, opSW
	if data.Reg >= mir.FirstFloat && !data.Reg.IsVirtual() {
		if load, store = opLWC1, opSWC1; size == 8 {
			load, store = opLDC1, opSDC1
		}
	}
	if data.Def {
		return inst(load, data, address, mir.Imm(0))
	}
	return inst(store, data, address, mir.Imm(0))
}

// Normalize turns moves into copies, and j within a function into b. Unlike flags, the
// accumulator is spoilt whether or not anything reads it, so that write always stays.
func (m *Machine) Normalize(in *mir.Inst) {
	in.Writes |= operations.Family(in.Op).Writes
	if in.Flow == mir.Jump {
		in.Op = opB
	} else if e := m.Expr(in); e.Kind == mir.Move && e.A.Kind == mir.KindReg {
		in.Op, in.Args = mir.Copy, []mir.Operand{in.Args[0], e.A}
	}
}

// CallDirectly makes bal or b of a position-independent call whose callee does not
// need its own address.
func (*Machine) CallDirectly(in *mir.Inst, to mir.Ref, distance uint32, reads mir.RegSet) {
	const reach = 1<<17 - 64
	direct := map[*mir.Op]*mir.Op{opJALR: opBAL, opJR: opB}[in.Op]
	if direct != nil && distance < reach && !reads.Has(t9) {
		to.Type = uint32(elf.R_MIPS_PC16)
		in.Op, in.Args = direct, []mir.Operand{mir.RefTo(&to)}
	}
}

// Pure reports whether an instruction does nothing but define its registers. The
// GOT is read-only, but for the entries that lazy binding fills in, whose old and
// new values both work.
func (*Machine) Pure(in *mir.Inst) bool {
	if in.Op == opLW && in.Args[2].Kind == mir.KindRef {
		switch elf.R_MIPS(in.Args[2].Ref().Type) {
		case elf.R_MIPS_GOT16, elf.R_MIPS_CALL16, elf.R_MIPS_GOT_DISP, elf.R_MIPS_GOT_PAGE, elf.R_MIPS_TLS_GOTTPREL:
			return true
		}
	}
	return in.IsPure()
}

// Rematerializable reports whether a definition may be repeated at each use.
func (m *Machine) Rematerializable(in *mir.Inst) bool {
	e := m.Expr(in)
	return in.Op == opLUI || e.Kind == mir.Move && e.A.Kind != mir.KindReg
}

// Zero is the register that always holds 0.
func (*Machine) Zero() (mir.Reg, bool) { return zero, true }

// Compare describes a conditional branch: it is taken if cond holds between a and b.
func (*Machine) Compare(branch, _ *mir.Inst) (cond mir.Cond, a, b mir.Operand, ok bool) {
	b = mir.Imm(0)
	switch branch.Op {
	case opBEQ:
		cond, b = mir.EQ, *valueAt(&branch.Args[1])
	case opBNE:
		cond, b = mir.NE, *valueAt(&branch.Args[1])
	case opBLEZ:
		cond = mir.LE
	case opBGTZ:
		cond = mir.GT
	case opBLTZ:
		cond = mir.LT
	case opBGEZ:
		cond = mir.GE
	default:
		return 0, a, b, false
	}
	return cond, *valueAt(&branch.Args[0]), b, true
}
