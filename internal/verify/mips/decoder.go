package mips

import (
	"debug/elf"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// decoder reads one instruction, and the delay slot of a branch.
type decoder struct {
	*cpu.Builder
	m    *cpu.Machine
	code *cpu.Code
	// w is the word at offset, and end is past the last word read.
	w, offset, end uint32
	inSlot         bool
}

func (d *decoder) decode(at cpu.Position) (cpu.Inst, bool) {
	d.Begin(d.code)
	d.end = at.Offset
	d.Require(at.Offset%4 == 0 && at.Mode == 0)
	d.word()
	return d.End(at.Offset, cpu.Position{Offset: d.end})
}

func (d *decoder) bits(high, low uint) uint32 { return cpu.Bits(d.w, high, low) }

func (d *decoder) reg(low uint) cpu.Val {
	if n := d.w >> low & 31; n != 0 {
		return cpu.In(cpu.Loc(n))
	}
	return cpu.Imm(0)
}

// dst is the register that starts at a bit, or a place for what is written to $zero.
func (d *decoder) dst(low uint) cpu.Loc {
	if n := d.w >> low & 31; n != 0 {
		return cpu.Loc(n)
	}
	return d.Temp()
}

// The first bits of the register fields.
const rs, rt, rd = 21, 16, 11

// zero requires that some bits are clear.
func (d *decoder) zero(mask uint32) { d.Require(d.w&mask == 0) }

func (d *decoder) linked() cpu.Val { return cpu.Val{Loc: cpu.Linked, K: d.offset} }

// signedImmediate is the field of 16 bits, which a relocation may fill.
func (d *decoder) signedImmediate() cpu.Val {
	ref := d.Ref(d.offset, half)
	if ref == nil {
		return cpu.Imm(cpu.Signed(d.w, 16))
	}
	d.Require(ref.Form != cpu.High && ref.Form != cpu.ThreadHigh)
	return d.linked()
}

func (d *decoder) address() cpu.Val {
	if offset := d.signedImmediate(); offset.Loc != cpu.Number {
		return d.Op(term.Add, d.reg(rs), offset)
	}
	return d.Offset(d.reg(rs), cpu.Signed(d.w, 16))
}

func (d *decoder) word() {
	if d.offset, d.end = d.end, d.end+4; uint64(d.offset)+4 > uint64(len(d.code.Bytes)) {
		d.Unknown = true
		return
	}
	d.w = d.m.Order.Uint32(d.code.Bytes[d.offset:])
	switch op := d.w >> 26; op {
	case 0:
		d.special()
	case 1:
		d.regimm()
	case 2, 3:
		d.Require(d.Ref(d.offset, region) != nil)
		d.transfer(d.linked(), op == 3, 0)
	case 4, 5, 20, 21:
		d.test(term.Equal, d.reg(rs), d.reg(rt), ^op&1, op > 16, false)
	case 6, 7, 22, 23:
		d.zero(31 << rt)
		d.test(term.Less, d.reg(rs), cpu.Imm(1), ^op&1, op > 16, false)
	case 8:
		d.trapping(term.Add, term.Overflow, d.dst(rt), d.reg(rs), d.signedImmediate())
	case 9, 10, 11:
		d.To(d.dst(rt), [...]term.Op{term.Add, term.Less, term.Below}[op-9], d.reg(rs), d.signedImmediate())
	case 12, 13, 14:
		d.To(d.dst(rt), [...]term.Op{term.And, term.Or, term.Xor}[op-12], d.reg(rs), d.By(term.And, d.signedImmediate(), 0xffff))
	case 15:
		d.upper()
	case 16:
		d.system()
	case 17, 19, 49, 53, 57, 61:
		d.float(op)
	case 28:
		d.special2()
	case 31:
		d.special3()
	default:
		d.memory(op)
	}
}

func (d *decoder) upper() {
	d.zero(31 << rs)
	switch ref := d.Ref(d.offset, half); {
	case ref == nil:
		d.Set(d.dst(rt), cpu.Imm(d.w<<16))
	case ref.Form == cpu.High || ref.Form == cpu.ThreadHigh:
		d.Set(d.dst(rt), d.linked())
	default:
		d.To(d.dst(rt), term.Shl, d.linked(), cpu.Imm(16))
	}
}

func (d *decoder) memory(op uint32) {
	size, id, address := min(op&3+1, 4), d.w&0xfc000000, d.address()
	switch op {
	case 32, 33:
		d.To(d.dst(rt), term.Extend, d.Load(d.Temp(), address, size, cpu.Aligned), cpu.Imm(8*size))
	case 35, 36, 37:
		attr := cpu.Aligned
		if ref := d.code.RefAt(d.offset); ref != nil && op == 35 &&
			(ref.Form == cpu.Slot || ref.Form == cpu.PageSlot || ref.Form == cpu.ThreadSlot || elf.R_MIPS(ref.Type) == elf.R_MIPS_GOT_PAGE) {
			attr |= cpu.Pure
		}
		d.Load(d.dst(rt), address, size, attr)
	case 40, 41, 43:
		d.Store(address, d.reg(rt), size, cpu.Aligned)
	case 34, 38:
		part, word := cpu.FirstBytes, address
		if (op == 34) != d.m.BigEndian() {
			part, word = cpu.LastBytes, d.Offset(address, ^uint32(2))
		}
		d.Set(d.dst(rt), d.Opaque(part, word, d.Effect(id, 0, address), d.reg(rt)))
	case 42, 46:
		d.Effect(id, 0, address, d.reg(rt))
	case 48:
		d.Set(d.dst(rt), d.Effect(id, cpu.Reserve, address))
	case 56:
		d.Set(d.dst(rt), d.Effect(id, cpu.Commit, address, d.reg(rt)))
	default:
		d.Require(op == 47 || op == 51)
		d.Effect(d.w&0xfc1f0000, 0, address)
	}
}

// slot reads the instruction after a branch.
func (d *decoder) slot() {
	if d.Require(!d.inSlot); !d.inSlot {
		d.inSlot = true
		d.word()
	}
}

func (d *decoder) link(r cpu.Loc) { d.Set(r, cpu.Val{Loc: cpu.Here, K: d.offset + 8}) }

func (d *decoder) transfer(target cpu.Val, links bool, attr cpu.Attr) {
	if links {
		d.link(ra)
		attr |= cpu.Links
	}
	d.slot()
	d.Jump(target, attr)
}

// test is a branch that is taken if a comparison has a value. That is made from copies just
// before it counts, so that paths which meet here merge its operands and not its result.
func (d *decoder) test(op term.Op, x, y cpu.Val, want uint32, likely, links bool) {
	x, y = d.Keep(x), d.Keep(y)
	target := cpu.Val{Loc: cpu.Here, K: d.offset + branch.Addend(d.w) + 4}
	if d.Ref(d.offset, branch) != nil {
		target = d.linked()
	}
	var attr cpu.Attr
	if links {
		d.link(ra)
		attr = cpu.Links
	}
	switch plain := d.w &^ 0xffff; {
	case plain == 0x10000000 || plain == 0x04110000 || plain == 0x04010000: // b, bal, and bgez $zero
		d.slot()
	case likely:
		d.Guard(d.Op(op, x, y), want)
		d.slot()
	default:
		d.slot()
		d.Guard(d.Op(op, x, y), want)
	}
	d.Jump(target, attr)
}

func (d *decoder) regimm() {
	switch op := d.bits(20, 16); {
	case op&0xc == 0:
		d.Require(op < 16 || d.reg(rs).Loc != ra)
		d.test(term.Less, d.reg(rs), cpu.Imm(0), ^op&1, op&2 != 0, op >= 16)
	case op>>3 == 1:
		d.Effect(d.w&^(31<<rs), 0, d.reg(rs))
	default:
		d.Require(op == 31)
		d.Effect(d.w&0xfc1f0000, 0, d.address())
	}
}

// trapping is arithmetic that traps if it overflows.
func (d *decoder) trapping(op, overflows term.Op, dst cpu.Loc, x, y cpu.Val) {
	d.Effect(uint32(op), 0, d.Op(overflows, x, y))
	d.To(dst, op, x, y)
}

func (d *decoder) shift(op uint32, by cpu.Val, rotates bool) {
	kind := [...]term.Op{term.Shl, term.Shl, term.Lshr, term.Ashr}[op&3]
	if d.Require(!rotates || op&3 == 2); rotates {
		kind, d.Needs = term.Ror, d.Needs|needsR2
	}
	d.To(d.dst(rd), kind, d.reg(rt), by)
}

func (d *decoder) special() {
	const shiftField = 31 << 6
	x, y, id := d.reg(rs), d.reg(rt), d.w&0xfc00ffff
	op := d.bits(5, 0)
	if op >= 16 && op < 48 || op == 10 || op == 11 {
		d.zero(shiftField)
	}
	switch op {
	case 0, 2, 3:
		if d.zero(30 << rs); d.w&^shiftField == 0 && d.w != 0 {
			d.Effect(d.w, 0)
		} else if d.w != 0 {
			d.shift(op, cpu.Imm(d.bits(10, 6)), d.bits(21, 21) != 0)
		}
	case 4, 6, 7:
		d.zero(30 << 6)
		d.shift(op, d.By(term.And, x, 31), d.bits(6, 6) != 0)
	case 1:
		d.zero(1<<17 | shiftField)
		d.Set(d.dst(rd), d.Select(d.floatCondition(), x, d.reg(rd)))
	case 8, 9:
		d.jumpRegister(op == 9)
	case 10:
		d.Set(d.dst(rd), d.Select(d.By(term.Equal, y, 0), x, d.reg(rd)))
	case 11:
		d.Set(d.dst(rd), d.Select(d.By(term.Equal, y, 0), d.reg(rd), x))
	case 12, 13:
		d.Effect(d.w, cpu.Trap)
	case 15:
		d.Effect(d.w, 0)
	case 16, 18:
		d.zero(0x3ff << rt)
		d.Set(d.dst(rd), cpu.In(hi+cpu.Loc(op>>1&1)))
	case 17, 19:
		d.zero(0x3ff << rd)
		d.Set(hi+cpu.Loc(op>>1&1), x)
	case 24, 25:
		d.accumulate(d.MultiplyLong(x, y, op == 24, term.Add))
	case 26, 27:
		d.zero(31 << rd)
		d.Results(d.Opaque(id, x, y), hi, lo)
	case 32:
		d.trapping(term.Add, term.Overflow, d.dst(rd), x, y)
	case 34:
		d.trapping(term.Sub, term.Underflow, d.dst(rd), x, y)
	case 33, 35, 36, 37, 38, 42, 43:
		kind := [...]term.Op{33: term.Add, 35: term.Sub, 36: term.And, 37: term.Or, 38: term.Xor, 42: term.Less, 43: term.Below}[op]
		if y.Loc == cpu.Number && (op == 33 || op == 37) {
			d.Set(d.dst(rd), x)
		} else {
			d.To(d.dst(rd), kind, x, y)
		}
	case 39:
		d.Set(d.dst(rd), d.Not(d.Op(term.Or, x, y)))
	default:
		d.Require(op >= 48 && op <= 52 || op == 54)
		d.Effect(id, 0, x, y)
	}
}

func (d *decoder) accumulate(low, high cpu.Val) {
	d.zero(31 << rd)
	d.Set(lo, low)
	d.Set(hi, high)
}

func (d *decoder) jumpRegister(links bool) {
	target := d.reg(rs)
	d.Require(d.w&0x1fffc0 == 0 && !links || d.w&0x1fffc0 == uint32(ra)<<rd && links && target.Loc != ra)
	var attr cpu.Attr
	if target.Loc == ra || target.Loc == t9 {
		attr = cpu.Leaves
	}
	d.transfer(d.Keep(target), links, attr)
}

func (d *decoder) special2() {
	x, y := d.reg(rs), d.reg(rt)
	switch op := d.bits(10, 0); op {
	case 0, 1, 4, 5:
		d.accumulate(d.MultiplyLong(x, y, op&1 == 0, [...]term.Op{term.Add, term.Sub}[op>>2], cpu.In(lo), cpu.In(hi)))
	case 2:
		d.To(d.dst(rd), term.Mul, x, y)
		d.Emit(cpu.Step{Kind: cpu.Spoil, Dst: hi, A: cpu.None, B: cpu.None})
		d.Emit(cpu.Step{Kind: cpu.Spoil, Dst: lo, A: cpu.None, B: cpu.None})
	case 32, 33:
		if d.Require(y == d.reg(rd)); op == 33 {
			x = d.Not(x)
		}
		d.To(d.dst(rd), term.Clz, x, cpu.Imm(0))
	default:
		d.Require(op&63 == 63)
		d.Effect(d.w, cpu.Trap)
	}
}

func (d *decoder) special3() {
	d.Needs |= needsR2
	switch op, low, high := d.bits(5, 0), d.bits(10, 6), d.bits(15, 11); {
	case op == 0:
		d.Set(d.dst(rt), d.Extract(d.reg(rs), low, high+1))
	case op == 4:
		d.Set(d.dst(rt), d.Insert(d.reg(rt), d.reg(rs), low, high))
	case op == 59 && d.bits(25, 21) == 0:
		d.Set(d.dst(rt), d.Effect(d.w&^(31<<rt), 0))
	case op != 32 || d.bits(25, 21) != 0:
		d.Unknown = true
	case low == 2:
		d.Set(d.dst(rd), d.Opaque(d.w&0xfc0007ff, d.reg(rt)))
	default:
		d.Require(low == 16 || low == 24)
		d.To(d.dst(rd), term.Extend, d.reg(rt), cpu.Imm(low-8))
	}
}

// system is an instruction of coprocessor 0.
func (d *decoder) system() {
	const eret, deret = 0x42000018, 0x4200001f
	switch op, id := d.bits(25, 21), d.w&^(31<<rt); {
	case d.w == eret || d.w == deret:
		d.Effect(d.w, cpu.Trap|cpu.Final)
	case op == 0 || op == 11:
		d.Set(d.dst(rt), d.Effect(id, 0))
	case op == 4:
		d.Effect(id, 0, d.reg(rt))
	case op == 10 || op == 14:
		d.Effect(d.w, cpu.Trap)
	default:
		d.Require(op >= 16)
		d.Effect(d.w, 0)
	}
}
