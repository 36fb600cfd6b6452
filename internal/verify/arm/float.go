package arm

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// floatField is where the five bits of a floating-point register's number are.
type floatField struct{ four, one uint }

var fieldD, fieldN, fieldM = floatField{12, 22}, floatField{16, 7}, floatField{0, 5}

func (f floatField) mask() uint32 { return 15<<f.four | 1<<f.one }

// words is the places of some registers, from the one in a field on.
func (d *decoder) words(f floatField, double bool, count uint32) []cpu.Loc {
	first, limit := d.w>>f.four&15<<1|d.w>>f.one&1, uint32(32)
	if double {
		first, limit, count = 2*(d.w>>f.one&1<<4|d.w>>f.four&15), 64, 2*count
	}
	if d.Require(count <= 32 && first+count <= limit); first+count > 32 {
		d.Needs |= needsD32
	}
	places := make([]cpu.Loc, max(1, min(count, 32)))
	for i := range places {
		places[i] = cpu.FirstFloat + cpu.Loc(first+uint32(i))&63
	}
	return places
}

func values(lists ...[]cpu.Loc) (operands []cpu.Val) {
	for _, l := range slices.Concat(lists...) {
		operands = append(operands, cpu.In(l))
	}
	return operands
}

func (d *decoder) coprocessor() {
	if d.w>>28 == 15 && d.bits(11, 9) == 5 {
		d.unconditional()
	}
	if d.bits(11, 9) != 5 {
		d.otherCoprocessor()
		return
	}
	d.Needs |= needsVFP
	switch double := d.bit(8); {
	case d.is(0x0f000010, 0x0e000000):
		d.floatProcess(double)
	case d.w>>28 == 15:
		d.Unknown = true
	case d.bits(27, 24) == 14:
		d.floatMove()
	case d.is(0x0fe000d0, 0x0c400010):
		d.moveWords(d.words(fieldM, double, 2-d.bits(8, 8)), 12, 16)
	case d.bit(24) && !d.bit(21):
		a := addressing{base: d.field(16), offset: cpu.Imm(4 * d.bits(7, 0)), subtracts: !d.bit(23)}
		d.indexed(a, d.bit(20), func(address cpu.Val) { d.floatWords(double, 1, address) })
	default:
		d.Require(d.bit(24) != d.bit(23) && d.bits(7, 0)>>d.bits(8, 8) > 0)
		d.block(d.bit(20), d.field(16), d.inMemoryOrder(double, d.bits(7, 0)>>d.bits(8, 8)), 4*d.bits(7, 0), d.bit(24), d.bit(24), d.bit(21))
	}
}

func (d *decoder) inMemoryOrder(double bool, count uint32) []cpu.Loc {
	places := d.words(fieldD, double, count)
	if double && d.m.BigEndian() {
		for i := range places {
			places[i] ^= 1
		}
	}
	return places
}

func (d *decoder) floatWords(double bool, count uint32, address cpu.Val) {
	d.Words(d.bit(20), address, d.inMemoryOrder(double, count), cpu.Aligned, nil)
}

// moveWords copies between words and the general registers in some fields.
func (d *decoder) moveWords(words []cpu.Loc, fields ...uint) {
	d.plain(fields...)
	d.Require(len(fields) == 1 || !d.bit(20) || d.field(fields[0]) != d.field(fields[1]))
	for i, low := range fields {
		if d.bit(20) {
			d.Set(d.field(low), cpu.In(words[i]))
		} else {
			d.Set(words[i], d.at4(low))
		}
	}
}

func (d *decoder) floatMove() {
	state := []cpu.Loc{floatFlags, cpu.FloatMode, cpu.FloatStatus}
	switch id := d.id(12); {
	case d.is(0x00e0017f, 0x00000010):
		d.moveWords(d.words(fieldN, false, 1), 12)
	case d.is(0x00c0017f, 0x00000110):
		d.moveWords(d.words(fieldN, true, 1)[d.bits(21, 21):], 12)
	case d.is(0x00fff1ff, 0x00f1f010):
		for i, flag := range apsr[:4] {
			d.Set(flag, d.Extract(cpu.In(floatFlags), uint32(3-i), 1))
		}
	case d.is(0x00f001ff, 0x00f00010):
		d.plain(12)
		// The flags follow from the compares, which the status has in it.
		d.Set(d.field(12), d.Effect(id, 0, values(state[1:])...))
	case d.is(0x00f001ff, 0x00e00010):
		d.plain(12)
		if result := d.Effect(id, 0, d.at4(12)); d.bits(19, 16) == 1 {
			d.Results(result, state...)
		}
	case d.bit(20):
		d.plain(12)
		d.Require(d.bit(8))
		d.Set(d.field(12), d.Opaque(id, values(d.words(fieldN, true, 1))...))
	default:
		d.plain(12)
		d.Require(d.bit(8))
		count := uint32(1)
		if d.bit(23) && d.bit(21) {
			count = 2
		}
		words := d.words(fieldN, true, count)
		d.Results(d.Opaque(id, append(values(words), d.at4(12))...), words...)
	}
}

func (d *decoder) floatProcess(double bool) {
	if double {
		d.Needs |= needsDouble
	}
	one := func(f floatField) []cpu.Loc { return d.words(f, double, 1) }
	id, op := d.id()&^(fieldD.mask()|fieldN.mask()|fieldM.mask()), d.bits(23, 23)<<2|d.bits(21, 20)
	switch special := d.w>>28 == 15; {
	case special && op < 4:
		test, want := d.condition([...]uint32{0, 6, 10, 12}[op])
		d.Require(want == 1 && !d.bit(6))
		d.Results(d.Opaque(id, append(values(one(fieldN), one(fieldM)), test)...), one(fieldD)...)
	case op == 7:
		d.floatUnary(double, special)
	case op >= 2 && op <= 4:
		d.Arithmetic(id, values(one(fieldN), one(fieldM)), one(fieldD)...)
	default:
		d.Require(!special)
		d.Arithmetic(id, values(one(fieldN), one(fieldM), one(fieldD)), one(fieldD)...)
	}
}

func (d *decoder) floatUnary(double, special bool) {
	id, op := d.id()&^(fieldD.mask()|fieldM.mask()), d.bits(19, 16)
	convert := func(to, from bool) { d.Arithmetic(id, values(d.words(fieldM, from, 1)), d.words(fieldD, to, 1)...) }
	switch {
	case special:
		d.Require(op >= 8 && d.bit(6))
		convert(double && op < 12, double)
	case !d.bit(6):
		d.Require(d.bits(7, 4) == 0)
		d.floatImmediate(d.words(fieldD, double, 1))
	case op == 0, op == 1 && !d.bit(7):
		from, to := d.words(fieldM, double, 1), d.words(fieldD, double, 1)
		for i := range to {
			d.Set(to[i], cpu.In(from[i]))
		}
		if top := to[len(to)-1]; op == 1 {
			d.To(top, term.Xor, cpu.In(top), cpu.Imm(1<<31))
		} else if d.bit(7) {
			d.To(top, term.And, cpu.In(top), cpu.Imm(1<<31-1))
		}
	case op == 1, op == 6, op == 7 && !d.bit(7):
		convert(double, double)
	case op == 2, op == 8:
		convert(double, false)
	case op == 3:
		half := d.words(fieldD, false, 1)
		d.Arithmetic(id, values(d.words(fieldM, double, 1), half), half...)
	case op == 4:
		d.Arithmetic(id, values(d.words(fieldD, double, 1), d.words(fieldM, double, 1)), floatFlags)
	case op == 5:
		d.Require(d.w&fieldM.mask() == 0)
		d.Arithmetic(id, values(d.words(fieldD, double, 1)), floatFlags)
	case op == 7:
		convert(!double, double)
	case op == 12, op == 13:
		convert(false, double)
	default:
		d.Require(op != 9)
		words := d.words(fieldD, double, 1)
		d.Arithmetic(d.id()&^fieldD.mask(), values(words), words...)
	}
}

func (d *decoder) floatImmediate(to []cpu.Loc) {
	k, copies := d.bits(19, 16)<<4|d.bits(3, 0), 2+3*uint32(len(to))
	exponent := uint32(1) << 30
	if k&0x40 != 0 {
		exponent = (1<<copies - 1) << (30 - copies)
	}
	d.Set(to[0], cpu.Imm(0))
	d.Set(to[len(to)-1], cpu.Imm(k>>7<<31|exponent|k&0x3f<<(24-copies)))
}

// doubles is the words of the registers of 64 bits from a number on, as far as there are any.
func doubles(first, count uint32) (places []cpu.Loc) {
	for word := 2 * first; word < min(64, 2*(first+count)); word++ {
		places = append(places, cpu.FirstFloat+cpu.Loc(word))
	}
	return places
}

func (d *decoder) number(f floatField) uint32 { return d.w>>f.one&1<<4 | d.w>>f.four&15 }

// vector is NEON arithmetic. It is taken to read and write all that its fields could
// name, so it is equal only to itself with the same registers.
func (d *decoder) vector() {
	d.Require(d.m.Has&microcontroller == 0)
	to, n, m := doubles(d.number(fieldD), 2), d.number(fieldN), d.number(fieldM)
	operands := values(to, doubles(n, 4), doubles(m, 2), doubles(m&7, 1), doubles(m&15, 1))
	if d.is(0x00b30010, 0x00b20000) { // vswp, vtrn, vuzp and vzip write both operands
		to = append(to, doubles(m, 2)...)
	}
	d.Arithmetic(d.w, operands, to...)
}

// vectorTransfer is a NEON load or store, of up to four registers, two apart.
func (d *decoder) vectorTransfer() {
	words, step := doubles(d.number(fieldD), 7), d.field(0)
	d.Require(d.field(16) != pc)
	id := d.id(16)
	if step != pc && step != sp {
		id = d.id(0, 16)
	}
	if d.bit(21) {
		d.Results(d.Opaque(id, append(values(words), d.Effect(id, 0, d.at4(16)))...), words...)
	} else {
		d.Effect(id, 0, append(values(words), d.at4(16))...)
	}
	if step == sp {
		d.To(d.field(16), term.Add, d.at4(16), d.Opaque(id))
	} else if step != pc {
		d.To(d.field(16), term.Add, d.at4(16), cpu.In(step))
	}
}

func (d *decoder) otherCoprocessor() {
	// Half precision, the later additions to NEON and all of Helium have the encodings of
	// coprocessors from 8 on, but use the floating-point registers.
	d.Require(!d.bit(11) || d.bits(11, 9) == 7 && d.m.Has&microcontroller == 0)
	switch id := d.id(12); {
	case d.is(0x0f000010, 0x0e000000):
		d.Effect(d.id(), 0)
	case d.is(0x0f10f000, 0x0e10f000):
		result := d.Effect(d.id(), 0)
		for i, flag := range apsr[:4] {
			d.Set(flag, d.Extract(result, uint32(i), 1))
		}
	case d.is(0x0f100000, 0x0e100000):
		d.Set(d.field(12), d.Effect(id, 0))
	case d.is(0x0f100000, 0x0e000000):
		d.Effect(id, 0, d.at4(12))
	case d.is(0x0ff00000, 0x0c500000):
		d.plain(12, 16)
		d.Results(d.Effect(d.id(12, 16), 0), d.field(12), d.field(16))
	case d.is(0x0ff00000, 0x0c400000):
		d.Effect(d.id(12, 16), 0, d.at4(12), d.at4(16))
	default:
		d.Require(d.field(16) != pc)
		if d.Effect(d.id(16), 0, d.at4(16)); d.bit(21) {
			d.To(d.field(16), [...]term.Op{term.Sub, term.Add}[d.bits(23, 23)], d.at4(16), cpu.Imm(4*d.bits(7, 0)))
		}
	}
}
