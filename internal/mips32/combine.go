package mips32

import (
	"debug/elf"
	"math/bits"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// AddressExpr is what an instruction computes, which may be a register plus the low
// half of an address. That folds only into an access with no offset of its own, as
// a larger addend could need another high half.
func (m *Machine) AddressExpr(in *mir.Inst) mir.Expr {
	if in.Op == opADDIU && in.Args[2].Kind == mir.KindRef {
		switch elf.R_MIPS(in.Args[2].Ref().Type) {
		case elf.R_MIPS_LO16, elf.R_MIPS_GPREL16, elf.R_MIPS_TLS_TPREL_LO16, elf.R_MIPS_TLS_DTPREL_LO16:
			return mir.Expr{Kind: mir.Add, A: in.Args[1], B: in.Args[2]}
		}
	}
	return m.Expr(in)
}

// FieldWidth bounds the bits of a result that is no Expr.
func (*Machine) FieldWidth(in *mir.Inst) (int32, bool) {
	switch in.Op {
	case opEXT:
		return in.Args[3].Imm, true
	case opCLZ, opCLO:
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

// Combine applies the idioms of MIPS to an instruction in SSA form.
func (m *Machine) Combine(in *mir.Inst, facts *mir.Facts) bool {
	c := &combiner{m, facts, in}
	if in.Op == opBEQ || in.Op == opBNE {
		return c.branch()
	}
	if in.Op.Width > 0 && in.Args[2].Kind == mir.KindImm {
		return c.lowerHalf()
	}
	e := m.Expr(in)
	return e.B.Kind == mir.KindImm && (c.extendingLoad(e) || c.field(e))
}

// inner is the expression of an operand's definition, if this is its only use and
// its registers are virtual.
func (c *combiner) inner(arg *mir.Operand) mir.Expr {
	if def := c.OnlyUse(arg); def != nil {
		if e := c.Expr(def); (e.A.Kind == mir.KindImm || e.A.IsVirtual()) && (e.B.Kind != mir.KindReg || e.B.IsVirtual()) {
			return e
		}
	}
	return mir.Expr{}
}

// branch tests what a value was made from, in place of whether it is zero.
func (c *combiner) branch() bool {
	value, target := &c.in.Args[0], c.in.Args[2]
	if value.Is(zero) {
		value = &c.in.Args[1]
	} else if !c.in.Args[1].Is(zero) {
		return false
	}
	// Each case says how to branch if the value is not zero.
	e := c.inner(value)
	var next *mir.Inst
	switch {
	case (e.Kind == mir.Xor || e.Kind == mir.Sub) && e.A.IsVirtual() && e.B.IsVirtual():
		next = inst(opBNE, e.A, e.B, target)
	case e.Kind == mir.LessUnsigned && e.A.IsImm(0) && e.B.IsVirtual():
		next = inst(opBNE, e.B, mir.Use(zero), target)
	case e.Kind == mir.Less && e.A.IsImm(0) && e.B.IsVirtual():
		next = inst(opBGTZ, e.B, target)
	case !e.A.IsVirtual():
		return false
	case e.Kind == mir.LessUnsigned && e.B.IsImm(1), e.Kind == mir.Xor && e.B.IsImm(1) && c.Zeros(&e.A)>>1 == 1<<31-1:
		next = inst(opBEQ, e.A, mir.Use(zero), target)
	case e.Kind == mir.Less && e.B.IsImm(0), e.Kind == mir.Lshr && e.B.IsImm(31):
		next = inst(opBLTZ, e.A, target)
	case e.Kind == mir.Less && e.B.IsImm(1):
		next = inst(opBLEZ, e.A, target)
	default:
		return false
	}
	if c.in.Op == opBEQ {
		c.Invert(next)
	}
	c.Replace(c.in, next)
	return true
}

// field makes one ext of two shifts, or of a shift and a mask.
func (c *combiner) field(e mir.Expr) bool {
	inner := c.inner(&e.A)
	if inner.B.Kind != mir.KindImm || !inner.A.IsVirtual() {
		return false
	}
	var width int32
	k, lsb := e.B.Imm, inner.B.Imm
	switch {
	case e.Kind == mir.And && (inner.Kind == mir.Lshr || inner.Kind == mir.Ashr) && k > 0 && k&(k+1) == 0:
		width = int32(bits.Len32(uint32(k)))
	case e.Kind == mir.Lshr && inner.Kind == mir.Shl && k > lsb:
		lsb, width = k-lsb, 32-k
	default:
		return false
	}
	next := inst(opEXT, c.in.Args[0], inner.A, mir.Imm(lsb), mir.Imm(width))
	if c.Size(next, 0) == 0 {
		return false
	}
	c.Replace(c.in, next)
	return true
}

// extendingLoad lets a narrow load do the extension that its only user does.
func (c *combiner) extendingLoad(e mir.Expr) bool {
	load := c.OnlyUse(&e.A)
	switch {
	case load == nil:
		return false
	case load.Op == opLBU && e.Kind == mir.SignExtend && e.B.Imm == 8:
		c.Absorb(load, opLB, c.in)
	case load.Op == opLHU && e.Kind == mir.SignExtend && e.B.Imm == 16:
		c.Absorb(load, opLH, c.in)
	case load.Op == opLB && e.Kind == mir.And && e.B.Imm == 0xff:
		c.Absorb(load, opLBU, c.in)
	case load.Op == opLH && e.Kind == mir.And && e.B.Imm == 0xffff:
		c.Absorb(load, opLHU, c.in)
	default:
		return false
	}
	return true
}

// lowerHalf moves the lower half of an address into the only access that uses it, past
// an index if there is one. The access's own offset goes into both halves.
func (c *combiner) lowerHalf() bool {
	base, offset := &c.in.Args[1], c.in.Args[2].Imm
	sum := c.OnlyUse(base)
	candidates := []*mir.Operand{base}
	if sum != nil && sum.Op == opADDU {
		candidates = []*mir.Operand{&sum.Args[1], &sum.Args[2]}
	} else {
		sum = nil
	}
	for _, address := range candidates {
		lower := c.OnlyUse(address)
		if lower == nil || lower.Op != opADDIU || c.AddressExpr(lower).B.Kind != mir.KindRef || !lower.Args[1].IsVirtual() {
			continue
		}
		ref := *lower.Args[2].Ref()
		if offset != 0 && !c.movePair(c.OnlyUse(&lower.Args[1]), &ref, offset) || offset == 0 && sum == nil {
			continue
		}
		c.Uses[address.Reg.Index()]--
		c.Uses[lower.Args[1].Reg.Index()]++
		address.Reg, c.in.Args[2] = lower.Args[1].Reg, mir.RefTo(&ref)
		if address.Home = 0; sum != nil {
			sum.Notes = sum.Disown()
			c.Invalidate(base.Reg)
		}
		return true
	}
	return false
}

// movePair adds an offset to a lower half and to the instruction that makes its upper half.
// An offset into code or into merged data is not the linker's to add.
func (c *combiner) movePair(upper *mir.Inst, lower *mir.Ref, offset int32) bool {
	if upper == nil || upper.Op != opLUI || upper.Args[1].Kind != mir.KindRef || elf.R_MIPS(lower.Type) != elf.R_MIPS_LO16 {
		return false
	}
	high := *upper.Args[1].Ref()
	if elf.R_MIPS(high.Type) != elf.R_MIPS_HI16 || high.Symbol == nil || high.Symbol != lower.Symbol || high.Addend != lower.Addend ||
		high.Symbol.Section != nil && high.Symbol.Section.Flags&(elf.SHF_MERGE|elf.SHF_EXECINSTR) != 0 {
		return false
	}
	high.Addend, lower.Addend = high.Addend+offset, lower.Addend+offset
	upper.Args[1], upper.Notes = mir.RefTo(&high), upper.Disown()
	return true
}
