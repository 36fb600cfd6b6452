package arm

import (
	mathbits "math/bits"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

func (d *decoder) a32() {
	if d.w>>28 == 15 {
		d.a32Unconditional()
		return
	}
	d.guard(d.w >> 28)
	switch group := d.bits(27, 25); {
	case group == 0 && d.is(0xf0, 0x90) && !d.bit(24):
		d.a32Multiply()
	case group == 0 && d.is(0xf0, 0x90):
		d.a32Exclusive()
	case group == 0 && d.is(0x90, 0x90):
		d.a32ExtraTransfer()
	case group == 0 && d.is(0x01900000, 0x01000000):
		d.a32Miscellaneous()
	case group == 1 && d.is(0x01b00000, 0x01000000):
		d.half(d.field(12), a32Half, d.bit(22))
	case group == 1 && d.is(0x01ffff00, 0x0120f000):
		d.hint(d.bits(7, 0))
	case group == 1 && d.is(0x01b00000, 0x01200000):
		d.a32WriteStatus(d.id(), d.a32Immediate().Val)
	case group < 2:
		d.a32Process()
	case group == 3 && d.bit(4):
		d.a32Media()
	case group < 4:
		d.Require(d.bit(24) || !d.bit(21))
		d.single(d.bit(20), d.field(12), 4>>(2*d.bits(22, 22)), false, d.a32Addressing(d.a32Offset()))
	case group == 4 && d.bit(22):
		d.privileged(d.is(0x108000, 0x108000))
	case group == 4:
		d.multiple(d.bit(20), d.field(16), d.bits(15, 0), !d.bit(23), d.bit(24), d.bit(21))
	case group == 5 && d.bit(24):
		d.call(d.target(a32Branch), 0)
	case group == 5:
		d.jump(d.target(a32Branch), 0)
	case d.bits(27, 24) == 15:
		d.Effect(d.id(), cpu.Trap)
	default:
		d.coprocessor()
	}
}

// privileged is an instruction that deals with the registers of other modes.
func (d *decoder) privileged(returns bool) {
	if returns {
		d.Effect(d.id(), cpu.Trap|cpu.Final)
	} else {
		d.Effect(d.id(), cpu.Trap)
	}
}

func (d *decoder) a32Immediate() operand {
	return immediate(mathbits.RotateLeft32(d.bits(7, 0), -2*int(d.bits(11, 8))), d.bits(11, 8) != 0)
}

func (d *decoder) a32Shifted() operand { return d.shifted(d.at4(0), d.bits(6, 5), d.bits(11, 7)) }

func (d *decoder) a32Offset() cpu.Val {
	if d.bit(25) {
		d.plain(0)
		return d.a32Shifted().Val
	}
	return cpu.Imm(d.bits(11, 0))
}

func (d *decoder) a32Addressing(offset cpu.Val) addressing {
	return addressing{base: d.field(16), offset: offset, subtracts: !d.bit(23), after: !d.bit(24), updates: !d.bit(24) || d.bit(21)}
}

func (d *decoder) a32Process() {
	op, second := operation(d.bits(24, 21)), d.a32Immediate()
	switch compares := op >= tst && op <= cmn; {
	case compares && d.field(12) != 0, (op == mov || op == mvn) && d.field(16) != 0:
		d.Unknown = true
	case d.bit(20) && d.field(12) == pc:
		d.privileged(true)
		return
	case !d.bit(25) && d.bit(4):
		d.plain(0, 8, 12, 16)
		second = d.shiftedBy(d.at4(0), d.bits(6, 5), d.at4(8))
	case !d.bit(25):
		second = d.a32Shifted()
	case d.field(16) == pc && op == add && !d.bit(20):
		d.write(d.field(12), d.Offset(d.reg(pc), second.K))
		return
	case d.field(16) == pc && op == sub && !d.bit(20):
		d.write(d.field(12), d.Offset(d.reg(pc), -second.K))
		return
	}
	d.process(op, d.bit(20), d.field(12), d.at4(16), second)
}

func (d *decoder) a32Multiply() {
	op, x, y := d.bits(23, 21), d.at4(0), d.at4(8)
	d.plain(0, 8, 12, 16)
	d.Require(!d.bit(20) || op>>1 != 1)
	switch op {
	case 0, 1, 3:
		// Before ARMv6 the result may not be the first factor.
		if d.field(16) == d.field(0) {
			d.Needs |= needsV6
		}
		result := d.Op(term.Mul, x, y)
		switch op {
		case 1:
			result = d.Op(term.Add, d.at4(12), result)
		case 3:
			result, d.Needs = d.Op(term.Sub, d.at4(12), result), d.Needs|needsThumb2
		}
		if d.Set(d.field(16), result); d.bit(20) {
			d.setSign(result)
		}
		d.Require(op != 0 || d.field(12) == 0)
	case 2:
		d.opaque([]uint{12, 16}, []uint{0, 8, 12, 16}, nil)
	default:
		if d.field(16) == d.field(0) || d.field(12) == d.field(0) {
			d.Needs |= needsV6
		}
		d.multiplyLong(12, 16, x, y, d.bit(22), d.bit(21), d.bit(20))
	}
}

func (d *decoder) a32Exclusive() {
	address, data := d.at4(16), []cpu.Loc{d.field(12)}
	if !d.bit(20) {
		data[0] = d.field(0)
	}
	if d.bits(23, 21) == 5 {
		d.Require(data[0]&1 == 0)
		data = append(data, data[0]+1)
	}
	d.plain(16)
	switch id, exclusive := d.id(0, 12, 16), d.bit(9); {
	case !d.bit(23):
		d.Require(d.is(0x300f00, 0) && d.field(16) != d.field(0) && d.field(16) != d.field(12))
		d.ordered(address, 0, id, []cpu.Loc{d.field(12)}, data...)
	case !d.is(0xc00, 0xc00) || d.bit(20) && d.field(0) != pc || !exclusive && (d.bit(8) || !d.bit(20) && d.field(12) != pc):
		d.Unknown = true
	case d.bit(20) && exclusive:
		d.ordered(address, cpu.Reserve, id, data)
	case d.bit(20):
		d.ordered(address, 0, id, data)
	case exclusive:
		d.ordered(address, cpu.Commit, id, []cpu.Loc{d.field(12)}, data...)
	default:
		d.ordered(address, 0, id, nil, data...)
	}
}

func (d *decoder) a32ExtraTransfer() {
	offset, r := cpu.Imm(d.bits(11, 8)<<4|d.bits(3, 0)), d.field(12)
	if !d.bit(22) {
		d.plain(0)
		d.Require(d.bits(11, 8) == 0)
		offset = d.at4(0)
	}
	d.Require(d.bit(24) || !d.bit(21))
	switch kind, a := d.bits(6, 5), d.a32Addressing(offset); {
	case kind == 1:
		d.single(d.bit(20), r, 2, false, a)
	case d.bit(20):
		d.single(true, r, kind-1, true, a)
	default:
		d.Require(r&1 == 0 && (d.bit(22) || kind == 3 || d.field(0)&^1 != r))
		d.pair(kind == 2, r, r+1, a)
	}
}

func (d *decoder) a32WriteStatus(id uint32, x cpu.Val) {
	current := !d.bit(22)
	d.Require(d.field(12) == pc)
	d.writeStatus(id, x, current && d.bit(19), current && d.bit(18), current && d.bit(16))
}

func (d *decoder) a32Miscellaneous() {
	switch op := d.bits(22, 21); {
	case d.bit(7):
		d.a32HalfMultiply(op)
	case d.is(0x0fbf0fff, 0x010f0000):
		d.readStatus(12, !d.bit(22))
	case d.is(0x0fb00ff0, 0x01200000):
		d.a32WriteStatus(d.id(0), d.at4(0))
	case d.is(0x0ffffff0, 0x012fff10):
		d.jump(d.at4(0), cpu.Exchange|cpu.Leaves)
	case d.is(0x0ffffff0, 0x012fff30):
		d.plain(0)
		d.Needs |= needsV5
		d.call(d.at4(0), cpu.Exchange)
	case d.is(0x0fff0ff0, 0x016f0f10):
		d.plain(0, 12)
		d.Needs |= needsV5
		d.To(d.field(12), term.Clz, d.at4(0), cpu.Imm(0))
	case d.is(0xff0, 0x050):
		d.opaque([]uint{12}, []uint{0, 16}, setsQ)
	case d.is(0xdf0, 0x040):
		d.unconditional()
		d.opaque([]uint{12}, []uint{0, 16}, nil)
	case d.is(0x0fffffff, 0x0160006e):
		d.privileged(true)
	default:
		d.Require(d.bits(7, 4) == 7)
		d.unconditional()
		d.Effect(d.id(), cpu.Trap)
	}
}

func (d *decoder) a32HalfMultiply(op uint32) {
	switch {
	case op == 2:
		d.opaque([]uint{12, 16}, []uint{0, 8, 12, 16}, nil)
	case op == 3 || op == 1 && d.bit(5):
		d.opaque([]uint{16}, []uint{0, 8}, nil)
	default:
		d.opaque([]uint{16}, []uint{0, 8, 12}, setsQ)
	}
}

// unlessPC is some fields, and one more unless that holds the pc.
func (d *decoder) unlessPC(optional uint, fields ...uint) []uint {
	if d.field(optional) != pc {
		return append(fields, optional)
	}
	return fields
}

func (d *decoder) a32Media() {
	r, x := d.field(12), d.at4(0)
	switch op, low := d.bits(24, 20), d.bits(7, 5); {
	case op < 8 && d.bits(11, 8) != 15:
		d.Unknown = true
	case op < 8 && op&3 == 1:
		d.opaque([]uint{12}, []uint{0, 16}, setsGE)
	case op < 8, op == 8 && low&1 == 0:
		d.opaque([]uint{12}, []uint{0, 16}, nil)
	case op == 8 && low == 5:
		d.opaque([]uint{12}, []uint{0, 16}, nil, flagGE)
	case op < 16 && low == 3 && op&3 == 0:
		d.opaque([]uint{12}, d.unlessPC(16, 0), nil)
	case op < 16 && low == 3:
		d.plain(0, 12)
		d.Require(op&2 != 0 && d.bits(9, 8) == 0)
		d.extend(r, d.field(16), x, d.bits(11, 10), 8<<(op&1), op&4 == 0)
	case op < 16 && op&2 != 0 && (low&1 == 0 || low == 1 && op&1 == 0):
		d.opaque([]uint{12}, []uint{0}, setsQ)
	case d.is(0x0fbf0f70, 0x06bf0f30):
		d.plain(0, 12)
		d.reverse(r, x, d.bits(22, 22)<<1|d.bits(7, 7))
	case op == 0x10:
		d.opaque([]uint{16}, d.unlessPC(12, 0, 8), setsQ)
	case op == 0x14:
		d.opaque([]uint{12, 16}, []uint{0, 8, 12, 16}, nil)
	case op == 0x11, op == 0x13, op == 0x15, op == 0x18:
		d.opaque([]uint{16}, d.unlessPC(12, 0, 8), nil)
	case op&0x1a == 0x1a && low&3 == 2:
		d.plain(0, 12)
		d.bitField(r, x, d.bits(11, 7), d.bits(20, 16)+1, !d.bit(22))
	case op>>1 == 0xe && low&3 == 0:
		d.plain(12)
		d.insert(r, d.field(0), d.bits(11, 7), d.bits(20, 16))
	default:
		d.Require(op == 0x1f && low == 7)
		d.unconditional()
		d.Effect(d.id(), cpu.Trap)
	}
}

func (d *decoder) a32Unconditional() {
	switch {
	case d.is(0xfff10020, 0xf1000000) && d.bit(17):
		d.privileged(false)
	case d.is(0xfff00000, 0xf1000000), d.is(0xffffff80, 0xf57ff000):
		d.Effect(d.w, 0)
	case d.bits(27, 25) == 1:
		d.vector()
	case d.is(0xff100000, 0xf4000000):
		d.vectorTransfer()
	case d.is(0xfc30f000, 0xf410f000) && !d.is(0x02000010, 0x02000010):
		d.preload(d.w&0xfd700000, addressing{base: d.field(16), offset: d.a32Offset(), subtracts: !d.bit(23)})
	case d.bits(27, 25) == 4:
		d.privileged(d.bit(20))
	case d.bits(27, 25) == 5:
		target := d.target(a32Branch)
		if d.Needs |= needsV5; target.Loc == cpu.Here {
			target.K |= 1
		}
		d.call(target, cpu.Exchange)
	default:
		d.Require(d.bits(27, 26) == 3 && d.bits(25, 24) != 3)
		d.coprocessor()
	}
}
