package arm

import (
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// operation numbers the data-processing instructions as A32 does.
type operation uint32

const (
	and operation = iota
	eor
	sub
	rsb
	add
	adc
	sbc
	rsc
	tst
	teq
	cmp
	cmn
	orr
	mov
	bic
	mvn
	orn
)

// operand is a second operand, with how to make the carry that a logical operation takes from it.
type operand struct {
	cpu.Val
	carry carryKind
	// from is what was shifted, and by is the bit that came out last or the register's amount.
	from, by cpu.Val
	shift    uint32
}

type carryKind uint8

const (
	carryStays carryKind = iota
	carryIsBit
	carryByRegister
)

var shifts = [...]term.Op{term.Shl, term.Lshr, term.Ashr, term.Ror}

// shifted is a register shifted by a field of five bits.
func (d *decoder) shifted(x cpu.Val, kind, by uint32) operand {
	out := by - 1
	switch {
	case kind == 0 && by == 0:
		return operand{Val: x}
	case kind == 0:
		out = 32 - by
	case kind == 3 && by == 0:
		rotated := d.Op(term.Or, d.By(term.Lshr, x, 1), d.By(term.Shl, cpu.In(flagC), 31))
		return operand{Val: rotated, carry: carryIsBit, from: x, by: cpu.Imm(0)}
	case by == 0:
		by, out = 32, 31
	}
	return operand{Val: d.By(shifts[kind], x, by), carry: carryIsBit, from: x, by: cpu.Imm(out)}
}

// shiftedBy is a register shifted by another.
func (d *decoder) shiftedBy(x cpu.Val, kind uint32, by cpu.Val) operand {
	by = d.By(term.And, by, 0xff)
	return operand{Val: d.Op(shifts[kind], x, by), carry: carryByRegister, from: x, by: by, shift: kind}
}

// immediate is a number that sets the carry if it was rotated.
func immediate(k uint32, rotated bool) operand {
	if !rotated {
		return operand{Val: cpu.Imm(k)}
	}
	return operand{Val: cpu.Imm(k), carry: carryIsBit, from: cpu.Imm(k), by: cpu.Imm(31)}
}

func (d *decoder) setCarry(x operand) {
	switch x.carry {
	case carryIsBit:
		d.To(flagC, term.And, d.Op(term.Lshr, x.from, x.by), cpu.Imm(1))
	case carryByRegister:
		d.To(flagC, term.And, d.Opaque(x.shift, x.from, x.by, cpu.In(flagC)), cpu.Imm(1))
	}
}

func (d *decoder) setSign(x cpu.Val) {
	d.To(flagN, term.Lshr, x, cpu.Imm(31))
	d.To(flagZ, term.Equal, x, cpu.Imm(0))
}

// process is a data-processing instruction.
func (d *decoder) process(op operation, setsFlags bool, r cpu.Loc, x cpu.Val, second operand) {
	var result cpu.Val
	y := second.Val
	if op == rsb || op == rsc {
		x, y = y, x
	}
	switch op {
	case add, cmn:
		if result = d.Op(term.Add, x, y); setsFlags {
			d.setSign(result)
			d.To(flagC, term.Carry, x, y)
			d.To(flagV, term.Overflow, x, y)
		}
	case sub, rsb, cmp:
		if result = d.Op(term.Sub, x, y); setsFlags {
			d.To(flagN, term.Lshr, result, cpu.Imm(31))
			d.To(flagZ, term.Equal, x, y)
			d.To(flagC, term.NotBelow, x, y)
			d.To(flagV, term.Underflow, x, y)
		}
	case adc, sbc, rsc:
		result = d.withCarry(x, y, op != adc, setsFlags)
	default:
		if result = d.logical(op, x, y); setsFlags {
			d.setCarry(second)
			d.setSign(result)
		}
	}
	if op < tst || op > cmn {
		d.write(r, result)
	}
}

func (d *decoder) logical(op operation, x, y cpu.Val) cpu.Val {
	if op >= bic {
		y = d.Not(y)
	}
	switch op {
	case and, tst, bic:
		return d.Op(term.And, x, y)
	case eor, teq:
		return d.Op(term.Xor, x, y)
	case orr, orn:
		return d.Op(term.Or, x, y)
	}
	return y
}

func (d *decoder) withCarry(x, y cpu.Val, subtracts, setsFlags bool) cpu.Val {
	if subtracts {
		y = d.Op(term.Sub, cpu.Imm(^uint32(0)), y)
	}
	partial := d.Op(term.Add, x, y)
	result := d.Op(term.Add, partial, cpu.In(flagC))
	if setsFlags {
		d.To(flagV, term.Lshr, d.Op(term.And, d.Op(term.Xor, result, x), d.Op(term.Xor, result, y)), cpu.Imm(31))
		d.To(flagC, term.Or, d.Op(term.Carry, x, y), d.Op(term.Carry, partial, cpu.In(flagC)))
		d.setSign(result)
	}
	return result
}

// extend is one of the extensions of a byte or a halfword, added to a register unless
// that is the pc.
func (d *decoder) extend(r, addend cpu.Loc, x cpu.Val, rotation, width uint32, signed bool) {
	if d.Needs |= needsV6; rotation != 0 {
		x = d.By(term.Ror, x, 8*rotation)
	}
	if signed {
		x = d.By(term.Extend, x, width)
	} else {
		x = d.By(term.And, x, 1<<width-1)
	}
	if addend != pc {
		x = d.Op(term.Add, cpu.In(addend), x)
	}
	d.Set(r, x)
}

// bitField is sbfx or ubfx.
func (d *decoder) bitField(r cpu.Loc, x cpu.Val, low, width uint32, signed bool) {
	d.Needs |= needsThumb2
	if x = d.Extract(x, low, width); signed {
		x = d.By(term.Extend, x, width)
	}
	d.Set(r, x)
}

// insert is bfi, or bfc if its source is the pc.
func (d *decoder) insert(r, source cpu.Loc, low, high uint32) {
	x := cpu.In(source)
	if d.Needs |= needsThumb2; source == pc {
		x = cpu.Imm(0)
	}
	d.Set(r, d.Insert(cpu.In(r), x, low, high))
}

// multiplyLong is umull, smull, umlal or smlal.
func (d *decoder) multiplyLong(lowField, highField uint, x, y cpu.Val, signed, accumulates, setsFlags bool) {
	var sum []cpu.Val
	if accumulates {
		sum = []cpu.Val{d.at4(lowField), d.at4(highField)}
	}
	d.plain(lowField, highField)
	d.Require(d.field(lowField) != d.field(highField))
	low, high := d.MultiplyLong(x, y, signed, term.Add, sum...)
	if setsFlags {
		d.To(flagN, term.Lshr, high, cpu.Imm(31))
		d.To(flagZ, term.Equal, d.Op(term.Or, low, high), cpu.Imm(0))
	}
	d.Set(d.field(lowField), low)
	d.Set(d.field(highField), high)
}

// reverse is rev, rev16, rbit or revsh, by its number in Thumb.
func (d *decoder) reverse(r cpu.Loc, x cpu.Val, kind uint32) {
	const id = 0xba00
	d.Set(r, d.Opaque(id|kind<<6, x))
}
