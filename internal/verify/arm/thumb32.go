package arm

import (
	mathbits "math/bits"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

func thumbImm12(w uint32) uint32 { return bits(w, 26, 26)<<11 | bits(w, 14, 12)<<8 | w&0xff }

func (d *decoder) imm5() uint32 { return d.bits(14, 12)<<2 | d.bits(7, 6) }

func (d *decoder) thumb32() {
	if d.is(0xf8008000, 0xf0008000) {
		d.thumbControl()
		return
	}
	// Baseline processors have a few of the rest, which only movw and movt can be new among.
	if !d.is(0xfb700000, 0xf2400000) {
		d.Needs |= needsThumb2
	}
	switch {
	case d.is(0xef000000, 0xef000000):
		d.vector()
	case d.is(0xec000000, 0xec000000):
		d.coprocessor()
	case d.is(0xfe400000, 0xe8000000):
		d.thumbMultiple()
	case d.is(0xff600000, 0xe8400000):
		d.thumbExclusive()
	case d.is(0xfe400000, 0xe8400000):
		d.plain(8, 12)
		d.Require(d.bit(20) || d.field(16) != pc)
		d.pair(d.bit(20), d.field(12), d.field(8), addressing{d.field(16), cpu.Imm(4 * d.bits(7, 0)), !d.bit(23), !d.bit(24), d.bit(21)})
	case d.is(0xfff08010, 0xeac00000):
		d.opaque([]uint{8}, []uint{0, 16}, nil)
	case d.is(0xfe008000, 0xea000000):
		// Only a plain move may have sp for its last operand.
		d.Require(d.field(0) != pc && (d.field(0) != sp || d.is(0xffff70f0, 0xea4f0000) && d.field(8) != sp))
		d.Require(d.field(8) != sp || d.bits(5, 4) == 0 && d.imm5() <= 3)
		d.thumbOperation(d.shifted(d.at4(0), d.bits(5, 4), d.imm5()))
	case d.is(0xfa000000, 0xf0000000):
		d.thumbOperation(d.thumbImmediate())
	case d.is(0xfa000000, 0xf2000000):
		d.thumbPlainImmediate()
	case d.is(0xff100000, 0xf9000000):
		d.vectorTransfer()
	case d.is(0xfe000000, 0xf8000000):
		d.thumbSingle()
	case d.is(0xff00f000, 0xfa00f000):
		d.thumbRegisters()
	case d.is(0xff8000c0, 0xfb000000):
		d.thumbMultiply()
	default:
		d.Require(d.is(0xff800000, 0xfb800000))
		d.thumbLongMultiply()
	}
}

func (d *decoder) thumbImmediate() operand {
	k := thumbImm12(d.w)
	if k>>10 != 0 {
		return immediate(mathbits.RotateLeft32(0x80|k&0x7f, -int(k>>7)), true)
	}
	d.Require(k>>8 == 0 || k&0xff != 0)
	return immediate(k&0xff*[...]uint32{1, 0x00010001, 0x01000100, 0x01010101}[k>>8], false)
}

func (d *decoder) thumbOperation(second operand) {
	const invalid = orn + 1
	op := [...]operation{and, bic, orr, orn, eor, invalid, invalid, invalid, add, invalid, adc, sbc, invalid, sub, rsb, invalid}[d.bits(24, 21)]
	r, n, stack := d.field(8), d.field(16), op == add || op == sub
	switch {
	case r == pc && d.bit(20):
		op = map[operation]operation{and: tst, eor: teq, add: cmn, sub: cmp}[op]
		d.Require(op != and && n != pc)
	case n == pc:
		op = map[operation]operation{orr: mov, orn: mvn}[op]
		d.Require(op != and && r != pc && (r != sp || d.is(0xffff70f0, 0xea4f0000)))
	default:
		d.Require(op != invalid && r != pc && (r != sp || n == sp))
	}
	d.Require(n != sp || stack)
	d.process(op, d.bit(20), r, d.reg(n), second)
}

func (d *decoder) thumbPlainImmediate() {
	r, n, k := d.field(8), d.field(16), thumbImm12(d.w)
	switch op := d.bits(24, 20); {
	case op == 0 || op == 10:
		if d.Require(r != pc && (r != sp || n == sp)); op == 10 {
			k = -k
		}
		d.Set(r, d.Offset(d.base(n), k))
	case op == 4 || op == 12:
		d.plain(8)
		d.half(r, thumbHalf, op == 12)
	case d.bit(26) || d.bit(5):
		d.Unknown = true
	case op&0x15 == 0x10:
		d.opaque([]uint{8}, []uint{16}, setsQ)
	case op == 0x14 || op == 0x1c:
		d.plain(8, 16)
		d.bitField(r, cpu.In(n), d.imm5(), d.bits(4, 0)+1, op == 0x14)
	default:
		d.plain(8)
		d.Require(op == 0x16 && n != sp)
		d.insert(r, n, d.imm5(), d.bits(4, 0))
	}
}

func (d *decoder) thumbControl() {
	special := d.bits(7, 0)
	switch {
	case d.is(0x5000, 0x5000):
		if !d.caseHelper() {
			d.call(d.target(longBranch), 0)
		}
	case d.bit(14):
		target := d.target(longBranch)
		if d.Require(!d.bit(0)); target.Loc == cpu.Here {
			target.K, d.Needs = target.K&^3, d.Needs|cpu.WordAligned
		}
		d.Needs |= needsV5
		d.call(target, cpu.Exchange)
	case d.bit(12):
		d.Needs |= needsCBZ
		d.jump(d.target(longBranch), 0)
	case d.bits(25, 23) != 7:
		d.Require(d.at.Block == 0)
		d.Needs |= needsThumb2
		d.guard(d.bits(25, 22))
		d.jump(d.target(longTest), 0)
	case d.is(0xffe0f000, 0xf3808000):
		const stackPointers, control = 4, 20
		flags := !d.bit(20) && special < 4
		d.plain(16)
		d.writeStatus(d.id(16), d.at4(16), flags && d.bit(11), flags && d.bit(10), d.bit(8) || special&0x7f>>1 == stackPointers || special&0x7f == control)
	case d.is(0xffffff00, 0xf3af8000):
		d.Needs |= needsThumb2
		d.hint(special)
	case d.is(0xfffff900, 0xf3af8000), d.is(0xffffff00, 0xf3bf8f00):
		d.Effect(d.w, 0)
	case d.is(0xffeff000, 0xf3ef8000):
		d.readStatus(8, !d.bit(20) && special < 4)
	case d.is(0xffffff00, 0xf3de8f00):
		d.privileged(true)
	default:
		d.Require(d.is(0xfffff900, 0xf3af8100) || d.is(0xffe00000, 0xf7e00000))
		d.unconditional()
		d.privileged(false)
	}
}

func (d *decoder) thumbMultiple() {
	list := d.bits(15, 0)
	if d.bit(23) == d.bit(24) {
		d.privileged(d.bit(20))
		return
	}
	d.Require(list>>sp&1 == 0 && list>>lr != 3 && list&(list-1) != 0 && (!d.bit(21) || list>>d.field(16)&1 == 0))
	d.multiple(d.bit(20), d.field(16), list, d.bit(24), d.bit(24), d.bit(21))
}

func (d *decoder) thumbExclusive() {
	address, data, id := d.at4(16), []cpu.Loc{d.field(12)}, d.w&0xfff000f0
	if d.is(0xfff0ffe0, 0xe8d0f000) {
		d.plain(0)
		d.tableBranch(d.reg(pc), address, d.at4(0), 1+d.bits(4, 4), false)
		return
	}
	d.plain(12)
	d.Require(d.field(16) != pc)
	status, exclusive := d.field(0), d.bit(6)
	if !d.bit(23) {
		address, id, status, exclusive = d.Offset(address, 4*d.bits(7, 0)), id&^0xf0, d.field(8), true
	} else if d.Require(d.bits(7, 6) != 0); d.bits(5, 4) == 3 {
		data = append(data, d.field(8))
	}
	switch {
	case d.bit(20) && exclusive:
		d.ordered(address, cpu.Reserve, id, data)
	case d.bit(20):
		d.ordered(address, 0, id, data)
	case exclusive:
		d.ordered(address, cpu.Commit, id, []cpu.Loc{status}, data...)
	default:
		d.ordered(address, 0, id, nil, data...)
	}
}

func (d *decoder) thumbSingle() {
	load, r, size := d.bit(20), d.field(12), uint32(1)<<d.bits(22, 21)
	a := offsetFrom(d.field(16), d.bits(11, 0))
	switch {
	case a.base == pc:
		a.subtracts = !d.bit(23)
		d.Require(load)
	case d.bit(23):
	case d.bit(11):
		a = addressing{a.base, cpu.Imm(d.bits(7, 0)), !d.bit(9), !d.bit(10), d.bit(8)}
		d.Require(d.bit(8) || d.bits(10, 9) == 2)
	default:
		d.plain(0)
		d.Require(d.bits(10, 6) == 0)
		a.offset = d.shifted(d.at4(0), 0, d.bits(5, 4)).Val
	}
	if d.Require(size < 4 && r != sp || size == 4 && !d.bit(24)); load && r == pc && size < 4 {
		d.Require(!a.updates)
		d.preload(d.w&0xff700000, a)
	} else {
		d.single(load, r, size, d.bit(24), a)
	}
}

func (d *decoder) thumbRegisters() {
	r, op := d.field(8), d.bits(22, 20)
	d.plain(0, 8)
	switch low := d.bits(7, 4); {
	case !d.bit(23) && low == 0:
		d.plain(16)
		d.process(mov, d.bit(20), r, cpu.None, d.shiftedBy(d.at4(16), op>>1, d.at4(0)))
	case !d.bit(23) && low>>2 == 2 && op>>1 == 1:
		d.opaque([]uint{8}, d.unlessPC(16, 0), nil)
	case !d.bit(23):
		if d.Require(low>>2 == 2 && op < 6 && d.field(16) != sp); d.field(16) != pc {
			d.Needs |= needsDSP
		}
		d.extend(r, d.field(16), d.at4(0), low&3, 16>>(op>>2), op&1 == 0)
	case low < 8 && low&3 == 0:
		d.opaque([]uint{8}, []uint{0, 16}, setsGE)
	case low < 8:
		d.opaque([]uint{8}, []uint{0, 16}, nil)
	case low>>2 == 2 && op >= 4:
		d.unconditional()
		d.opaque([]uint{8}, []uint{0, 16}, nil)
	case low>>2 == 2 && op == 0:
		d.opaque([]uint{8}, []uint{0, 16}, setsQ)
	case low == 8 && op == 2:
		d.opaque([]uint{8}, []uint{0, 16}, nil, flagGE)
	case low>>2 == 2 && op == 1 && d.field(0) == d.field(16):
		d.reverse(r, d.at4(0), low&3)
	default:
		d.Require(low == 8 && op == 3 && d.field(0) == d.field(16))
		d.To(r, term.Clz, d.at4(0), cpu.Imm(0))
	}
}

func (d *decoder) thumbMultiply() {
	d.plain(0, 8, 16)
	switch op, accumulates := d.bits(22, 20), d.field(12) != pc; {
	case op == 0:
		d.Require(!d.bit(5) && d.field(12) != sp && (accumulates || !d.bit(4)))
		result := d.Op(term.Mul, d.at4(16), d.at4(0))
		if accumulates {
			result = d.Op([...]term.Op{term.Add, term.Sub}[d.bits(4, 4)], d.at4(12), result)
		}
		d.Set(d.field(8), result)
	case op == 2 || op < 5 && accumulates:
		d.opaque([]uint{8}, d.unlessPC(12, 0, 16), setsQ)
	default:
		d.opaque([]uint{8}, d.unlessPC(12, 0, 16), nil)
	}
}

func (d *decoder) thumbLongMultiply() {
	d.plain(0, 16)
	switch op, low := d.bits(22, 20), d.bits(7, 4); {
	case low == 0 && op&1 == 0:
		d.multiplyLong(12, 8, d.at4(16), d.at4(0), op&2 == 0, op >= 4, false)
	case low == 15 && op&5 == 1:
		d.Require(d.field(12) == pc)
		d.opaque([]uint{8}, []uint{0, 16}, nil)
	default:
		d.Require(op >= 4)
		d.opaque([]uint{12, 8}, []uint{0, 8, 12, 16}, nil)
	}
}
