package arm

import (
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// low is the low register whose number starts at a bit.
func (d *decoder) low(bit uint) cpu.Loc { return cpu.Loc(d.w >> bit & 7) }

func (d *decoder) thumb16() {
	r, x, free, k := d.low(0), cpu.In(d.low(3)), d.at.Block == 0, d.bits(7, 0)
	switch top := d.w >> 11; top {
	case 0, 1, 2:
		d.Require(free || d.bits(12, 6) != 0)
		d.process(mov, free, r, cpu.None, d.shifted(x, top, d.bits(10, 6)))
	case 3:
		y := cpu.In(d.low(6))
		if d.bit(10) {
			y = cpu.Imm(d.bits(8, 6))
		}
		d.process([...]operation{add, sub}[d.bits(9, 9)], free, r, x, operand{Val: y})
	case 4, 5, 6, 7:
		op := [...]operation{mov, cmp, add, sub}[top-4]
		d.process(op, free || op == cmp, d.low(8), cpu.In(d.low(8)), operand{Val: cpu.Imm(k)})
	case 8:
		if d.bit(10) {
			d.thumbHigh()
		} else {
			d.thumbProcess(r, x, free)
		}
	case 9:
		d.single(true, d.low(8), 4, false, offsetFrom(pc, 4*k))
	case 10, 11:
		kind := d.bits(11, 9)
		d.single(kind > 2, r, [...]uint32{4, 2, 1, 1, 4, 2, 1, 2}[kind], kind&3 == 3, addressing{base: d.low(3), offset: cpu.In(d.low(6))})
	case 12, 13, 14, 15, 16, 17:
		size := [...]uint32{4, 1, 2}[top/2-6]
		d.single(d.bit(11), r, size, false, offsetFrom(d.low(3), size*d.bits(10, 6)))
	case 18, 19:
		d.single(d.bit(11), d.low(8), 4, false, offsetFrom(sp, 4*k))
	case 20:
		d.Set(d.low(8), d.Offset(d.base(pc), 4*k))
	case 21:
		d.Set(d.low(8), d.Offset(cpu.In(sp), 4*k))
	case 22, 23:
		d.thumbMiscellaneous(r, x)
	case 24, 25:
		d.multiple(d.bit(11), d.low(8), k, false, false, !d.bit(11) || k>>d.low(8)&1 == 0)
	case 26, 27:
		if d.bits(11, 8) >= always {
			if !d.bit(8) {
				d.unconditional() // udf
			}
			d.Effect(d.w, cpu.Trap)
			return
		}
		d.Require(free)
		d.guard(d.bits(11, 8))
		d.jump(d.target(shortTest), 0)
	default:
		d.jump(d.target(shortBranch), 0)
	}
}

func (d *decoder) thumbProcess(r cpu.Loc, y cpu.Val, free bool) {
	switch code, x := d.bits(9, 6), cpu.In(r); code {
	case 2, 3, 4:
		d.process(mov, free, r, cpu.None, d.shiftedBy(x, code-2, y))
	case 7:
		d.process(mov, free, r, cpu.None, d.shiftedBy(x, 3, y))
	case 9:
		d.process(rsb, free, r, y, operand{Val: cpu.Imm(0)})
	case 13:
		if y.Loc == r {
			d.Needs |= needsV6
		}
		d.process(mov, free, r, cpu.None, operand{Val: d.Op(term.Mul, x, y)})
	default:
		// The rest have the numbers that they have in A32.
		op := operation(code)
		d.process(op, free || op >= tst && op <= cmn, r, x, operand{Val: y})
	}
}

func (d *decoder) thumbHigh() {
	r, y, kind := d.low(0)|cpu.Loc(d.bits(7, 7)<<3), d.at4(3), d.bits(9, 8)
	bothLow := d.bits(7, 6) == 0
	switch {
	case kind == 3 && d.bit(7):
		d.Require(d.low(0) == 0 && d.field(3) != pc)
		d.Needs |= needsV5
		d.call(y, cpu.Exchange)
	case kind == 3:
		d.Require(d.low(0) == 0)
		d.jump(y, cpu.Exchange|cpu.Leaves)
	case kind == 1:
		d.Require(!bothLow && r != pc && d.field(3) != pc)
		d.process(cmp, true, r, d.reg(r), operand{Val: y})
	default:
		if bothLow {
			d.Needs |= needsV6
		}
		d.process([...]operation{0: add, 2: mov}[kind], false, r, d.reg(r), operand{Val: y})
	}
}

func (d *decoder) thumbMiscellaneous(r cpu.Loc, x cpu.Val) {
	switch kind := d.bits(11, 8); {
	case kind == 0:
		d.process([...]operation{add, sub}[d.bits(7, 7)], false, sp, cpu.In(sp), operand{Val: cpu.Imm(4 * d.bits(6, 0))})
	case kind&5 == 1:
		d.Require(d.at.Block == 0)
		d.Needs |= needsCBZ
		d.Guard(d.By(term.Equal, cpu.In(r), 0), ^d.w>>11&1)
		d.jump(d.target(zeroTest), 0)
	case kind == 2:
		d.extend(r, pc, x, 0, 16>>d.bits(6, 6), !d.bit(7))
	case kind>>1 == 2:
		d.multiple(false, sp, d.bits(7, 0)|kind&1<<lr, true, true, true)
	case kind>>1 == 6:
		d.multiple(true, sp, d.bits(7, 0)|kind&1<<pc, false, false, true)
	case kind == 6 && d.bits(7, 6) == 1:
		d.unconditional()
		d.Effect(d.w, 0)
	case kind == 10 && d.bits(7, 6) != 2:
		d.reverse(r, x, d.bits(7, 6))
	case kind == 14:
		d.unconditional()
		d.Effect(d.w, cpu.Trap)
	case kind == 15 && d.bits(3, 0) == 0:
		d.hint(d.bits(7, 4))
	default:
		d.Require(kind == 15 && d.at.Block == 0 && d.bits(7, 4) < always)
		d.next.Block, d.Needs = uint8(d.w), d.Needs|needsThumb2
	}
}
