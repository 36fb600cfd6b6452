package arm32

import (
	"math/bits"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// binaryOps pairs operations with the expressions that they compute.
var binaryOps = []struct {
	op   *mir.Op
	kind mir.ExprKind
}{
	{opADD, mir.Add}, {opSUB, mir.Sub}, {opAND, mir.And}, {opORR, mir.Or}, {opEOR, mir.Xor}, {opBIC, mir.AndNot},
	{opMUL, mir.Mul}, {opLSL, mir.Shl}, {opLSR, mir.Lshr}, {opASR, mir.Ashr}, {opMOVT, mir.SetHigh},
}

// Expr is what an instruction computes.
func (m *Machine) Expr(in *mir.Inst) mir.Expr {
	args := in.Args
	if in.Cond != mir.Always || in.Flow != mir.Onward || len(args) < 2 || len(args) > 4 || !args[0].Def ||
		in.Op == mir.Phi || in.Op.Is(mir.Loads|mir.Stores|mir.Effect) && args[1].Kind != mir.KindConst {
		return mir.Expr{}
	}
	for i := range args {
		if arg := &args[i]; arg.Implicit || arg.Kind == mir.KindRef || arg.Kind == mir.KindReg && arg.Reg == pc {
			return mir.Expr{}
		}
	}
	switch op := in.Op; {
	case op == opUBFX && args[2].Imm == 0:
		return mir.Expr{Kind: mir.And, A: args[1], B: mir.Imm(1<<args[3].Imm - 1)}
	case op == opSBFX && args[2].Imm == 0:
		return mir.Expr{Kind: mir.SignExtend, A: args[1], B: args[3]}
	case len(args) == 2:
		return unaryExpr(op, args[1])
	case len(args) == 4:
	case op == opRSB:
		return mir.Expr{Kind: mir.Sub, A: args[2], B: args[1]}
	case op == opLDR && args[1].Kind == mir.KindConst:
		if c := args[1].Const(); len(c.Refs) == 0 {
			return mir.Expr{Kind: mir.Move, A: mir.Imm(int32(m.order.Uint32(c.Data[args[1].Imm:])))}
		}
	case (op == opLSR || op == opASR) && args[2].IsImm(32):
	default:
		for _, pair := range binaryOps {
			if pair.op == op {
				return mir.Expr{Kind: pair.kind, A: args[1], B: args[2]}
			}
		}
	}
	return mir.Expr{}
}

func unaryExpr(op *mir.Op, a mir.Operand) mir.Expr {
	switch {
	case op == opMOV, op == mir.Copy && a.Kind != mir.KindSpill:
		return mir.Expr{Kind: mir.Move, A: a}
	case op == opMVN && a.Kind == mir.KindImm:
		return mir.Expr{Kind: mir.Move, A: mir.Imm(^a.Imm)}
	case op == opMVN:
		return mir.Expr{Kind: mir.Not, A: a}
	case !a.IsPlain():
	case op == opUXTB:
		return mir.Expr{Kind: mir.And, A: a, B: mir.Imm(0xff)}
	case op == opUXTH:
		return mir.Expr{Kind: mir.And, A: a, B: mir.Imm(0xffff)}
	case op == opSXTB:
		return mir.Expr{Kind: mir.SignExtend, A: a, B: mir.Imm(8)}
	case op == opSXTH:
		return mir.Expr{Kind: mir.SignExtend, A: a, B: mir.Imm(16)}
	}
	return mir.Expr{}
}

// Spellings returns instructions that compute an expression, if they can be encoded.
func (m *Machine) Spellings(dst mir.Operand, e mir.Expr) []*mir.Inst {
	a, b := e.A, e.B
	if e.Kind.Commutes() && !a.IsPlain() {
		a, b = b, a
	}
	switch {
	case e.Kind == mir.Move && a.Kind == mir.KindImm:
		ways := []*mir.Inst{inst(opMOV, dst, a), inst(opMVN, dst, mir.Imm(^a.Imm))}
		if !m.pureCode {
			ways = append(ways, m.literal(dst, a.Imm))
		}
		return ways
	case e.Kind == mir.Move && (a.IsPlain() || a.Kind == mir.KindSlot):
		return []*mir.Inst{{Op: mir.Copy, Args: []mir.Operand{dst, a}}}
	case e.Kind == mir.Not:
		return []*mir.Inst{inst(opMVN, dst, a)}
	case e.Kind == mir.Sub && !a.IsPlain():
		return []*mir.Inst{inst(opRSB, dst, b, a)}
	case !a.IsPlain():
		return nil
	case e.Kind == mir.SignExtend:
		return extensions(dst, a, b.Imm, opSXTB, opSXTH, opSBFX)
	}
	var ways []*mir.Inst
	if k := b.Imm; b.Kind == mir.KindImm {
		switch e.Kind {
		case mir.Add:
			ways = append(ways, inst(opSUB, dst, a, mir.Imm(-k)))
		case mir.Sub:
			ways = append(ways, inst(opADD, dst, a, mir.Imm(-k)))
		case mir.AndNot:
			return m.Spellings(dst, mir.Expr{Kind: mir.And, A: a, B: mir.Imm(^k)})
		case mir.And:
			if k > 0 && k&(k+1) == 0 {
				ways = extensions(dst, a, int32(bits.Len32(uint32(k))), opUXTB, opUXTH, opUBFX)
			}
			ways = append(ways, inst(opBIC, dst, a, mir.Imm(^k)))
		case mir.Or:
			ways = append(ways, inst(opORN, dst, a, mir.Imm(^k)))
		}
	}
	for _, pair := range binaryOps {
		if pair.kind == e.Kind {
			ways = append([]*mir.Inst{inst(pair.op, dst, a, b)}, ways...)
		}
	}
	return ways
}

func extensions(dst, src mir.Operand, width int32, byteOp, halfOp, fieldOp *mir.Op) []*mir.Inst {
	switch width {
	case 8:
		return []*mir.Inst{inst(byteOp, dst, src)}
	case 16:
		return []*mir.Inst{inst(halfOp, dst, src)}
	}
	return []*mir.Inst{inst(fieldOp, dst, src, mir.Imm(0), mir.Imm(width))}
}

// literal loads a number from a pool.
func (m *Machine) literal(dst mir.Operand, value int32) *mir.Inst {
	c := &mir.Const{Data: make([]byte, 4), Align: 4}
	m.order.PutUint32(c.Data, uint32(value))
	return inst(opLDR, dst, mir.ConstAt(c, 0), mir.Imm(0))
}

// Transfer describes a load or store of consecutive registers.
func (*Machine) Transfer(in *mir.Inst) (mir.Transfer, bool) {
	if in.Op.Width > 0 || !in.Op.Is(mir.Loads|mir.Stores) {
		return in.BaseOffsetTransfer()
	}
	args := in.Explicit()
	t := mir.Transfer{Base: sp, BaseArg: -1, Count: len(args), Each: 4, Updates: true}
	var down, before bool
	switch in.Op.Name {
	case "pop", "vpop":
	case "push", "vpush":
		down, before = true, true
	case "ldm", "stm", "vldmia", "vstmia":
		t.BaseArg = 0
	case "ldmib", "stmib":
		t.BaseArg, before = 0, true
	case "ldmda", "stmda":
		t.BaseArg, down = 0, true
	case "ldmdb", "stmdb", "vldmdb", "vstmdb":
		t.BaseArg, down, before = 0, true, true
	default:
		return mir.Transfer{}, false
	}
	if t.BaseArg == 0 {
		t.Base, t.First, t.Count = args[0].Reg, 1, len(args)-1
		if t.Updates = in.Indexing != mir.NotIndexed; t.Updates {
			t.Count--
		}
	}
	if r := args[t.First].Reg; r >= firstD && r < firstQ {
		t.Each = 8
	}
	if t.Update = t.Size(); down {
		t.Offset, t.Update = -t.Size(), -t.Size()
	}
	if down != before {
		t.Offset += 4
	}
	return t, true
}

// Access is the load, if data is a definition, or the store of one register.
func (*Machine) Access(data, address mir.Operand, size int32) *mir.Inst {
	load, store := opLDR, opSTR
	if data.Reg >= mir.FirstFloat && !data.Reg.IsVirtual() {
		if load, store = opVLDR32, opVSTR32; size == 8 {
			load, store = opVLDR64, opVSTR64
		}
	}
	if data.Def {
		return inst(load, data, address, mir.Imm(0))
	}
	return inst(store, data, address, mir.Imm(0))
}

// Normalize turns moves into copies and far jumps into plain ones.
func (*Machine) Normalize(in *mir.Inst) {
	switch {
	case in.Flow == mir.Jump:
		in.Op, in.Writes = opB, 0
	case in.Op == opADD && in.Flow == mir.Onward && in.Args[2].IsImm(0) && in.Writes == 0 && len(in.Args) == 3:
		in.Op, in.Args = mir.Copy, in.Args[:2]
	case in.Op == opMOV && in.Flow == mir.Onward && len(in.Args) == 2 && in.Args[1].IsPlain() && in.Writes == 0:
		in.Op = mir.Copy
	}
}

// CallDirectly leaves a call as it is: one through a register was asked to be long.
func (*Machine) CallDirectly(*mir.Inst, mir.Ref, uint32, mir.RegSet) {}

// Pure reports whether an instruction does nothing but define its registers.
func (*Machine) Pure(in *mir.Inst) bool { return in.IsPure() }

// Rematerializable reports whether a definition may be repeated at each use.
func (m *Machine) Rematerializable(in *mir.Inst) bool {
	if !in.IsPure() || in.Writes != 0 || in.Uses() != 0 || in.Op == mir.Phi || in.Op == mir.Undef {
		return false
	}
	for i := 1; i < len(in.Args); i++ {
		if kind := in.Args[i].Kind; kind == mir.KindReg || kind == mir.KindSlot && in.Op != mir.Copy {
			return false
		}
	}
	return true
}

// Zero is false: no register always holds 0.
func (*Machine) Zero() (mir.Reg, bool) { return 0, false }

// Compare describes a conditional branch, given the instruction that last set the
// flags before it: the branch is taken if cond holds between a and b.
func (*Machine) Compare(branch, setter *mir.Inst) (cond mir.Cond, a, b mir.Operand, ok bool) {
	switch {
	case branch.Op == opCBZ:
		return mir.EQ, branch.Args[0], mir.Imm(0), true
	case branch.Op == opCBNZ:
		return mir.NE, branch.Args[0], mir.Imm(0), true
	case branch.Flow != mir.Jump || setter == nil || setter.Cond != mir.Always || len(setter.Args) != 2:
	case setter.Op == opCMP:
		return branch.Cond, setter.Args[0], setter.Args[1], true
	case setter.Op == opCMN && setter.Args[1].Kind == mir.KindImm && setter.Args[1].Imm > 0:
		return branch.Cond, setter.Args[0], mir.Imm(-setter.Args[1].Imm), true
	}
	return 0, a, b, false
}
