package arm32

import (
	"math/bits"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// AddressExpr is what an instruction computes.
func (m *Machine) AddressExpr(in *mir.Inst) mir.Expr { return m.Expr(in) }

// FieldWidth bounds the bits of a result that is no Expr.
func (*Machine) FieldWidth(in *mir.Inst) (int32, bool) {
	switch in.Op {
	case opUBFX:
		return in.Args[3].Imm, true
	case opCLZ:
		return 6, true
	}
	return 0, false
}

// combiner applies idioms to one instruction in SSA form.
type combiner struct {
	*Machine
	*mir.Facts
	in *mir.Inst
}

// Combine applies ARM's idioms to an instruction in SSA form.
func (m *Machine) Combine(in *mir.Inst, facts *mir.Facts) bool {
	c := &combiner{m, facts, in}
	switch {
	case in.Op == opCMP:
		return c.compare()
	case in.Flow == mir.Switch:
		return c.tableBranch()
	case in.Writes != 0:
		return false
	}
	switch e := m.Expr(in); e.Kind {
	case mir.Add, mir.Sub:
		return c.accumulate(e)
	case mir.And, mir.Lshr, mir.Ashr, mir.SignExtend:
		return c.extendingLoad(e) || c.field(e)
	}
	return false
}

// inner is the expression of an operand's definition, if this is its only use and
// its registers are virtual.
func (c *combiner) inner(arg *mir.Operand) mir.Expr {
	if def := c.OnlyUse(arg); def != nil && arg.IsPlain() {
		if e := c.Expr(def); e.A.IsVirtual() && (e.B.Kind != mir.KindReg || e.B.IsVirtual()) {
			return e
		}
	}
	return mir.Expr{}
}

// try replaces the instruction if that is no larger, counting what it makes dead.
func (c *combiner) try(next *mir.Inst) bool {
	size := c.Size(next, c.Live)
	freed := c.Freed(c.in, next, func(def *mir.Inst) int {
		if def.Op == mir.Copy || def.Op == mir.Phi || !def.IsPure() {
			return 0
		}
		return c.Size(def, 0)
	})
	if size == 0 || size > c.Size(c.in, c.Live)+freed {
		return false
	}
	c.Replace(c.in, next)
	return true
}

// compare takes a constant or a shift into a cmp.
func (c *combiner) compare() bool {
	if len(c.in.Args) != 2 || !c.in.Args[1].IsVirtual() {
		return false
	}
	with := func(op *mir.Op, arg mir.Operand) bool {
		next := inst(op, c.in.Args[0], arg)
		next.Writes = c.in.Writes
		return c.try(next)
	}
	if k, ok := c.Constant(&c.in.Args[1]); ok {
		// Adding the opposite sets the same flags, unless the number is its own opposite.
		return with(opCMP, mir.Imm(k)) || k != -k && with(opCMN, mir.Imm(-k))
	}
	shifts := map[mir.ExprKind]mir.Shift{mir.Shl: mir.ShiftLSL, mir.Lshr: mir.ShiftLSR, mir.Ashr: mir.ShiftASR}
	if e := c.inner(&c.in.Args[1]); shifts[e.Kind] != 0 && e.B.Kind == mir.KindImm {
		e.A.Shift, e.A.Imm = shifts[e.Kind], e.B.Imm
		return with(opCMP, e.A)
	}
	return false
}

// accumulate merges a product or an extension into the sum that uses it.
func (c *combiner) accumulate(e mir.Expr) bool {
	dst := c.in.Args[0]
	for range 2 {
		switch inner := c.inner(&e.B); {
		case !e.A.IsVirtual() || !e.A.IsPlain() || !inner.A.IsPlain():
		case inner.Kind == mir.Mul && e.Kind == mir.Sub:
			return c.try(inst(opMLS, dst, inner.A, inner.B, e.A))
		case e.Kind == mir.Sub:
		case inner.Kind == mir.Mul:
			return c.try(inst(opMLA, dst, inner.A, inner.B, e.A))
		case inner.Kind == mir.And && inner.B.IsImm(0xff):
			return c.try(inst(opUXTAB, dst, e.A, inner.A))
		case inner.Kind == mir.And && inner.B.IsImm(0xffff):
			return c.try(inst(opUXTAH, dst, e.A, inner.A))
		case inner.Kind == mir.SignExtend && inner.B.IsImm(16):
			return c.try(inst(opSXTAH, dst, e.A, inner.A))
		}
		if e.A, e.B = e.B, e.A; e.Kind == mir.Sub {
			break
		}
	}
	return false
}

// field makes one extraction of two shifts, or of a shift and a mask.
func (c *combiner) field(e mir.Expr) bool {
	inner := c.inner(&e.A)
	if e.B.Kind != mir.KindImm || inner.B.Kind != mir.KindImm || !inner.A.IsPlain() {
		return false
	}
	k, j := e.B.Imm, inner.B.Imm
	extract := func(op *mir.Op, lsb, width int32) bool {
		return lsb >= 0 && lsb+width <= 32 && c.try(inst(op, c.in.Args[0], inner.A, mir.Imm(lsb), mir.Imm(width)))
	}
	switch {
	case e.Kind == mir.And && (inner.Kind == mir.Lshr || inner.Kind == mir.Ashr) && k > 0 && k&(k+1) == 0:
		return extract(opUBFX, j, int32(bits.Len32(uint32(k))))
	case e.Kind == mir.Lshr && inner.Kind == mir.Shl && k > j:
		return extract(opUBFX, k-j, 32-k)
	case e.Kind == mir.Ashr && inner.Kind == mir.Shl && k > j:
		return extract(opSBFX, k-j, 32-k)
	}
	return false
}

// extendingLoad lets a narrow load do the extension that its only user does.
func (c *combiner) extendingLoad(e mir.Expr) bool {
	load := c.OnlyUse(&e.A)
	if load == nil || !e.A.IsPlain() || !load.Op.Is(mir.Loads) || load.Args[0].Reg != e.A.Reg {
		return false
	}
	next := load.Clone()
	switch {
	case load.Op == opLDRB && e.Kind == mir.SignExtend && e.B.IsImm(8):
		next.Op = opLDRSB
	case load.Op == opLDRH && e.Kind == mir.SignExtend && e.B.IsImm(16):
		next.Op = opLDRSH
	case load.Op == opLDRSB && e.Kind == mir.And && e.B.IsImm(0xff):
		next.Op = opLDRB
	case load.Op == opLDRSH && e.Kind == mir.And && e.B.IsImm(0xffff):
		next.Op = opLDRH
	default:
		return false
	}
	if size := c.Size(next, 0); size == 0 || size > c.Size(load, 0)+c.Size(c.in, c.Live) {
		return false
	}
	c.Absorb(load, next.Op, c.in)
	return true
}

// tableBranch turns Thumb-2's jumps through a table of words into tbb.
func (c *combiner) tableBranch() bool {
	table := c.in.Find(mir.KindTable)
	if !c.codec.thumb || !c.has(hasThumb2) || c.pureCode || c.in.Cond != mir.Always {
		return false
	}
	load := c.in
	switch table.Table().Format {
	case addresses:
	case thumbWordOffsets:
		sum := c.Source(&c.in.Args[0])
		if sum == nil || sum.Op != opADD {
			return false
		}
		if load = c.Source(&sum.Args[1]); load == nil || load.Op != opLDR {
			load = c.Source(&sum.Args[2])
		}
	default:
		return false
	}
	if load == nil || load.Op != opLDR || !load.Args[2].IsVirtual() || load.Args[2].Shift != mir.ShiftLSL || load.Args[2].Imm != 2 {
		return false
	}
	if base := c.Source(&load.Args[1]); base == nil || base.Op != opADR || base.Args[1].Table() != table.Table() {
		return false
	}
	index := mir.Use(load.Args[2].Reg)
	if load != c.in { // the entry is no longer read
		c.Replace(load, &mir.Inst{Op: mir.Undef, Args: load.Args[:1]})
		sum := c.Source(&c.in.Args[0])
		c.Replace(sum, &mir.Inst{Op: mir.Undef, Args: sum.Args[:1]})
	}
	table.Table().Format = byteOffsets
	c.Replace(c.in, inst(opTBB, mir.Use(pc), index, *table))
	return true
}
