package mips

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// The first bits of the FPU's register fields.
const fr, ft, fs, fd = 21, 16, 11, 6

// words is the places of the register that starts at a bit.
func (d *decoder) words(low uint, wide bool) []cpu.Loc {
	n := d.w >> low & 31
	if n%2 == 1 && d.m.Has&wideFloats == 0 {
		d.Require(!wide)
		d.Needs |= needsPairs
	}
	if wide {
		return double(d.m, n)
	}
	return []cpu.Loc{cpu.FirstFloat + cpu.Loc(n)}
}

func (d *decoder) operands(wide bool, lows ...uint) (operands []cpu.Val) {
	for _, low := range lows {
		for _, l := range d.words(low, wide) {
			operands = append(operands, cpu.In(l))
		}
	}
	return operands
}

// floatCondition is whether the condition bit that bits 18 to 20 name is bit 16.
func (d *decoder) floatCondition() cpu.Val {
	return d.By(term.Equal, d.By(term.And, cpu.In(firstCondition+cpu.Loc(d.bits(20, 18))), 1), d.bits(16, 16))
}

func (d *decoder) floatTransfer(load, wide bool, low uint, address cpu.Val) {
	words, attr := d.words(low, wide), cpu.Aligned
	if wide {
		attr |= cpu.Aligned8
	}
	if d.m.BigEndian() {
		slices.Reverse(words)
	}
	d.Words(load, address, words, attr, nil)
}

func (d *decoder) float(op uint32) {
	d.Needs |= needsFPU
	switch format := d.bits(25, 21); {
	case op == 19:
		d.floatExtended()
	case op != 17:
		d.floatTransfer(op < 56, op&4 != 0, ft, d.address())
	case format == 8:
		d.test(term.Equal, d.floatCondition(), cpu.Imm(1), 1, d.bits(17, 17) != 0, false)
	case format < 8:
		d.floatMove(format)
	default:
		d.Require(format&0x1a == 16)
		d.floatProcess(format&1 != 0)
	}
}

func (d *decoder) floatMove(kind uint32) {
	state := []cpu.Loc{cpu.FloatMode, cpu.FloatStatus}
	for i := range cpu.Loc(8) {
		state = append(state, firstCondition+i)
	}
	if d.zero(0x7ff); kind&3 == 3 {
		d.Needs |= needsR2
	}
	switch id := d.w &^ (31 << rt); kind {
	case 0, 3:
		d.Set(d.dst(rt), cpu.In(d.words(fs, kind == 3)[kind&1]))
	case 4, 7:
		d.Set(d.words(fs, kind == 7)[kind&1], d.reg(rt))
	case 2:
		// The condition bits are taken to be no part of what is read.
		d.Set(d.dst(rt), d.Effect(id, 0, cpu.In(cpu.FloatMode), cpu.In(cpu.FloatStatus)))
	default:
		d.Require(kind == 6)
		result := d.Effect(id, 0, d.reg(rt))
		if d.bits(15, 11) != 31 { // The other registers are views of a part of the FCSR.
			result = d.Opaque(id, result, cpu.In(cpu.FloatMode), cpu.In(cpu.FloatStatus))
		}
		d.Results(result, state...)
	}
}

func (d *decoder) floatProcess(wide bool) {
	op, id := d.bits(5, 0), d.w&0xffe0003f
	if op >= 4 && op < 48 && (op < 17 || op > 19) {
		d.zero(31 << ft)
	}
	d.Require(d.bits(23, 23) == 0 || op == 32 || op == 33)
	switch {
	case op < 4:
		d.Arithmetic(id, d.operands(wide, fs, ft), d.words(fd, wide)...)
	case op == 6:
		for i, l := range d.words(fd, wide) {
			d.Set(l, d.operands(wide, fs)[i])
		}
	case op < 8, op == 21, op == 22:
		d.Arithmetic(id, d.operands(wide, fs), d.words(fd, wide)...)
	case op < 16:
		d.Arithmetic(id, d.operands(wide, fs), d.words(fd, op < 12)...)
	case op >= 17 && op <= 19:
		moves := d.By(term.Equal, d.By(term.Equal, d.reg(rt), 0), ^op&1)
		if op == 17 {
			moves = d.floatCondition()
		}
		for i, l := range d.words(fd, wide) {
			d.Set(l, d.Select(moves, d.operands(wide, fs)[i], cpu.In(l)))
		}
	case op >= 48:
		d.zero(3 << 6)
		d.Arithmetic(id, d.operands(wide, fs, ft), firstCondition+cpu.Loc(d.bits(10, 8)))
	default:
		d.Require(op&0x3a == 32)
		d.Arithmetic(id, d.operands(wide, fs), d.words(fd, op&1 != 0)...)
	}
}

func (d *decoder) floatExtended() {
	d.Needs |= needsR2
	op := d.bits(5, 0)
	wide := op&1 != 0
	switch address := func() cpu.Val { return d.Op(term.Add, d.reg(rs), d.reg(rt)) }; op {
	case 0, 1:
		d.zero(31 << fs)
		d.floatTransfer(true, wide, fd, address())
	case 8, 9:
		d.zero(31 << fd)
		d.floatTransfer(false, wide, fs, address())
	case 15:
		d.Effect(d.w&0xfc00ffff, 0, address())
	default:
		d.Require(op&0x26 == 32)
		d.Arithmetic(d.w&0xfc00003f, d.operands(wide, fr, fs, ft), d.words(fd, wide)...)
	}
}
