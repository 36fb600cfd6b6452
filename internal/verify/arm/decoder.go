package arm

import (
	"debug/elf"
	"strings"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// decoder reads one instruction.
type decoder struct {
	*cpu.Builder
	m        *cpu.Machine
	code     *cpu.Code
	at, next cpu.Position
	// w is the instruction. The first halfword of a long Thumb one is its upper half.
	w uint32
}

const always = 14

func (d *decoder) thumb() bool { return d.at.Mode == 1 }

func (d *decoder) decode() (cpu.Inst, bool) {
	d.Begin(d.code)
	d.next = cpu.Position{Offset: d.at.Offset + 4, Mode: d.at.Mode}
	rest := d.code.Bytes[min(int(d.at.Offset), len(d.code.Bytes)):]
	short := d.thumb() && len(rest) >= 2 && d.m.Order.Uint16(rest) < 0xe800
	if short {
		d.next.Offset -= 2
	}
	switch block := d.at.Block; {
	case len(rest) < 4 && !short || d.at.Offset&(3>>(d.at.Mode&1)) != 0:
		d.Unknown = true
	case !d.thumb():
		d.w = d.m.Order.Uint32(rest)
		d.a32()
	default:
		if block&7 != 0 {
			d.next.Block = block&0xe0 | block<<1&0x1f
		}
		if block != 0 {
			d.guard(uint32(block >> 4))
		}
		if d.w = uint32(d.m.Order.Uint16(rest)); short {
			if !d.inlineCase(rest) {
				d.thumb16()
			}
		} else {
			d.w = d.m.Read(longBranch, rest)
			d.thumb32()
		}
	}
	return d.End(d.at.Offset, d.next)
}

func (d *decoder) bits(high, low uint) uint32 { return cpu.Bits(d.w, high, low) }
func (d *decoder) bit(n uint) bool            { return d.w>>n&1 != 0 }

// is reports whether the bits of a mask have a value.
func (d *decoder) is(mask, value uint32) bool { return d.w&mask == value }

// field is the register whose number starts at a bit.
func (d *decoder) field(low uint) cpu.Loc { return cpu.Loc(d.w >> low & 15) }

// at4 reads the register whose number starts at a bit.
func (d *decoder) at4(low uint) cpu.Val { return d.reg(d.field(low)) }

func (d *decoder) reg(r cpu.Loc) cpu.Val {
	if r == pc {
		return cpu.Val{Loc: cpu.Here, K: d.at.Offset + 8>>d.at.Mode}
	}
	return cpu.In(r)
}

// base is reg, but for the pc, which is rounded down to a word.
func (d *decoder) base(r cpu.Loc) cpu.Val {
	x := d.reg(r)
	if r == pc {
		x.K, d.Needs = x.K&^3, d.Needs|cpu.WordAligned
	}
	return x
}

// plain requires that the registers that start at some bits are not the pc, nor in Thumb sp.
func (d *decoder) plain(lows ...uint) {
	for _, low := range lows {
		d.Require(d.field(low) != pc && (d.field(low) != sp || !d.thumb()))
	}
}

// unconditional requires that the instruction has no condition, which it would not heed.
func (d *decoder) unconditional() {
	d.Require(d.at.Block == 0 && (d.thumb() || d.w>>28 >= always))
}

// guard ends the instruction unless a condition holds.
func (d *decoder) guard(cond uint32) {
	if cond < always {
		test, want := d.condition(cond)
		d.Guard(test, want)
	}
}

func (d *decoder) condition(cond uint32) (test cpu.Val, want uint32) {
	not := func(x cpu.Val) cpu.Val { return d.By(term.Xor, x, 1) }
	atLeast := func() cpu.Val { return not(d.Op(term.Xor, cpu.In(flagN), cpu.In(flagV))) }
	switch cond >> 1 {
	case 4:
		test = d.Op(term.And, cpu.In(flagC), not(cpu.In(flagZ)))
	case 5:
		test = atLeast()
	case 6:
		test = d.Op(term.And, atLeast(), not(cpu.In(flagZ)))
	default:
		test = cpu.In([...]cpu.Loc{flagZ, flagC, flagN, flagV}[cond>>1])
	}
	return test, ^cond & 1
}

func (d *decoder) jump(target cpu.Val, attr cpu.Attr) {
	d.Require(d.next.Block == 0)
	d.Jump(target, attr)
}

// target is where a branch with a distance in a field leads.
func (d *decoder) target(field *cpu.Field) cpu.Val {
	if ref := d.Ref(d.at.Offset, field); ref != nil {
		d.Require(d.suits(elf.R_ARM(ref.Type)))
		return cpu.Val{Loc: cpu.Linked, K: d.at.Offset}
	}
	return cpu.Val{Loc: cpu.Here, K: d.at.Offset + field.Addend(d.w) + field.Bias}
}

// suits reports whether a branch is of the kind that its relocation is for. A linker goes by
// the relocation, and may rewrite the condition and the link bit to fit.
func (d *decoder) suits(relocation elf.R_ARM) bool {
	switch relocation {
	case elf.R_ARM_CALL:
		return d.bits(31, 24) == 0xeb || d.bits(31, 25) == 0x7d
	case elf.R_ARM_JUMP24:
		return d.bits(31, 28) <= always
	case elf.R_ARM_THM_PC22:
		return d.bit(14)
	case elf.R_ARM_THM_JUMP24:
		return !d.bit(14)
	}
	return true
}

// call links and jumps.
func (d *decoder) call(target cpu.Val, attr cpu.Attr) {
	target = d.Keep(target)
	d.Set(lr, cpu.Val{Loc: cpu.Here, K: d.next.Offset | uint32(d.at.Mode)})
	d.jump(target, attr|cpu.Links)
}

var caseSizes = map[string]uint32{"uqi": 1, "sqi": 1, "uhi": 2, "shi": 2, "si": 4}

// caseHelper does what one of libgcc's routines for Thumb-1 switches does, if the
// instruction calls one. Each jumps through the table at its return address.
func (d *decoder) caseHelper() bool {
	ref := d.code.RefAt(d.at.Offset)
	if ref == nil || ref.Symbol == nil || ref.Addend != 0 {
		return false
	}
	kind, ok := strings.CutPrefix(ref.Symbol.Name, "__gnu_thumb1_case_")
	if !ok || caseSizes[kind] == 0 {
		return false
	}
	size := caseSizes[kind]
	d.target(longBranch)
	d.spoil(ip, lr, flagN, flagZ, flagC, flagV)
	table := cpu.Val{Loc: cpu.Here, K: d.next.Offset}
	if size == 4 {
		table.K, d.Needs = (table.K+3)&^3, d.Needs|cpu.WordAligned
	}
	d.tableBranch(table, table, cpu.In(0), size, kind[0] == 's')
	return true
}

// inlineCase does the four instructions by which LLVM's Thumb-1 code jumps through the table
// that follows them, if they start here.
func (d *decoder) inlineCase(code []byte) bool {
	const length, addPC, loadByte, loadHalf, double, addToPC = 8, 0x4478, 0x7900, 0x8880, 0x0040, 0x4487
	if !d.is(0xfff8, addPC) || len(code) < length || d.at.Block != 0 {
		return false
	}
	r := uint16(d.low(0))
	size := map[uint16]uint32{loadByte: 1, loadHalf: 2}[d.m.Order.Uint16(code[2:])^(r<<3|r)]
	if size == 0 || d.m.Order.Uint16(code[4:]) != double|r<<3|r || d.m.Order.Uint16(code[6:]) != addToPC|r<<3 {
		return false
	}
	d.next.Offset = d.at.Offset + length
	offset := cpu.In(d.low(0))
	if size == 1 {
		offset = d.By(term.Shl, offset, 0) // which marks it as the index
	}
	entry := d.Load(d.Temp(), d.Op(term.Add, cpu.Val{Loc: cpu.Here, K: d.next.Offset}, offset), size, cpu.Entry)
	d.spoil(d.low(0), flagN, flagZ, flagC)
	d.jump(d.Op(term.Add, cpu.Val{Loc: cpu.Here, K: d.next.Offset + 2}, d.By(term.Shl, entry, 1)), 0)
	return true
}

func (d *decoder) spoil(locs ...cpu.Loc) {
	for _, l := range locs {
		d.Emit(cpu.Step{Kind: cpu.Spoil, Dst: l, A: cpu.None, B: cpu.None})
	}
}

// tableBranch jumps by an entry of a table, which counts halfwords unless it is a word.
func (d *decoder) tableBranch(from, table, index cpu.Val, size uint32, signed bool) {
	entry := d.Load(d.Temp(), d.Op(term.Add, table, d.By(term.Shl, index, size/2)), size, cpu.Entry)
	if size < 4 && signed {
		entry = d.By(term.Extend, entry, 8*size)
	}
	if size < 4 {
		entry = d.By(term.Shl, entry, 1)
	}
	d.jump(d.Op(term.Add, from, entry), 0)
}

// write gives a register the result of arithmetic.
func (d *decoder) write(r cpu.Loc, x cpu.Val) {
	switch {
	case r != pc:
		d.Set(r, x)
	case !d.thumb() && d.m.Has&needsThumb2 != 0:
		d.jump(x, cpu.Exchange)
	default:
		d.jump(x, 0)
	}
}

// half is the immediate of movw or movt, in its place.
func (d *decoder) half(r cpu.Loc, field *cpu.Field, top bool) {
	d.Require(r != pc)
	d.Needs |= needsMovw
	ref, x, op := d.Ref(d.at.Offset, field), cpu.Imm(field.Addend(d.w)&0xffff), term.Or
	if top {
		x.K <<= 16
	}
	if ref != nil {
		d.Require(top == (ref.Form == cpu.UnsignedHigh))
		x, op = cpu.Val{Loc: cpu.Linked, K: d.at.Offset}, term.Add
	}
	if top {
		x = d.Op(op, d.By(term.And, cpu.In(r), 0xffff), x)
	}
	d.Set(r, x)
}

// id names the instruction whatever registers it has in the fields that start at some bits.
func (d *decoder) id(lows ...uint) uint32 {
	id := d.w
	if !d.thumb() && id>>28 != 15 {
		id &= 1<<28 - 1
	}
	for _, low := range lows {
		id &^= 15 << low
	}
	return id
}

// opaque is an instruction that is known only by its operands: the registers in some
// fields, and status bits.
func (d *decoder) opaque(writes, reads []uint, sets []cpu.Loc, tests ...cpu.Loc) {
	var operands []cpu.Val
	var places []cpu.Loc
	for _, low := range reads {
		operands = append(operands, d.at4(low))
	}
	for _, l := range tests {
		operands = append(operands, cpu.In(l))
	}
	for _, low := range writes {
		places = append(places, d.field(low))
	}
	d.plain(writes...)
	d.plain(reads...)
	d.Require(len(places) < 2 || places[0] != places[1])
	result := d.Opaque(d.id(append(writes, reads...)...), operands...)
	d.Results(result, places...)
	for _, l := range sets {
		if l == flagQ {
			d.To(l, term.Or, cpu.In(l), d.By(term.And, result, 1))
		} else {
			d.Set(l, result)
		}
	}
}

var (
	setsQ  = []cpu.Loc{flagQ}
	setsGE = []cpu.Loc{flagGE}
	apsr   = []cpu.Loc{flagN, flagZ, flagC, flagV, flagQ, flagGE}
)

// readStatus is mrs. Only some special registers have the flags in them.
func (d *decoder) readStatus(low uint, flags bool) {
	var operands []cpu.Val
	for i := 0; flags && i < len(apsr); i++ {
		operands = append(operands, cpu.In(apsr[i]))
	}
	d.plain(low)
	d.Set(d.field(low), d.Effect(d.id(low), 0, operands...))
}

// writeStatus is msr, which may switch banks of registers.
func (d *decoder) writeStatus(id uint32, x cpu.Val, flags, ge, switches bool) {
	var attr cpu.Attr
	if switches {
		attr = cpu.Trap
	}
	x = d.Keep(x)
	d.Effect(id, attr, x)
	for i := 0; flags && i < 5; i++ {
		d.Set(apsr[i], d.Extract(x, uint32(31-i), 1))
	}
	if ge {
		d.Set(flagGE, d.Extract(x, 16, 4))
	}
}

// hint is nop, or one of its kin that may wait or signal.
func (d *decoder) hint(number uint32) {
	if d.Needs |= needsHints; number != 0 {
		d.Effect(number, 0)
	}
}
