package isa

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Room is where the instructions of one function are decoded to, so that they lie
// together and take few allocations. The zero value is ready for use.
type Room struct {
	insts    []mir.Inst
	operands []mir.Operand
	// draft holds operands until their instruction is accepted.
	draft [mir.MaxShapeOperands]mir.Operand
	// expected is how many instructions are still to come.
	expected int
}

// RoomFor returns room for about so many instructions.
func RoomFor(count int) Room {
	return Room{insts: make([]mir.Inst, count), expected: count}
}

func (r *Room) take(args []mir.Operand) *mir.Inst {
	if len(r.insts) == 0 {
		r.insts = make([]mir.Inst, 1)
	}
	if len(r.operands) < len(args) { // most instructions have two or three
		r.operands = slices.Grow([]mir.Operand(nil), max(len(args), 9*r.expected/4))
		r.operands = r.operands[:cap(r.operands)]
	}
	in, n := &r.insts[0], copy(r.operands, args)
	if n > 0 {
		in.Args = r.operands[:n:n]
	}
	r.insts, r.operands, r.expected = r.insts[1:], r.operands[n:], r.expected-1
	return in
}

// Decode returns the instruction that a word at an offset holds, or nil. It
// passes over rows that need any of the features in absent.
func (t *Table) Decode(room *Room, word, offset uint32, inIT bool, absent uint32) *mir.Inst {
	for _, f := range t.byIndex[t.index.get(word)] {
		if word&f.fixed != f.bits || f.needs&absent != 0 || inIT && f.attrs&OutsideIT != 0 {
			continue
		}
		if in := t.decodeAs(room, f, word, offset, inIT); in != nil {
			return in
		}
	}
	return nil
}

func (t *Table) decodeAs(room *Room, f *form, word, offset uint32, inIT bool) *mir.Inst {
	cond, ok := f.decodeCond(word)
	if !ok || f.repeat.get(word) != f.repeated.get(word) {
		return nil
	}
	var (
		args          = room.draft[:0]
		list          uint32
		hint          = mir.Hint{Form: f.id, Likely: word&f.annulBit != 0}
		reads, writes = f.family.Reads, f.family.Writes
	)
	for i := range f.operands {
		o := &f.operands[i]
		var v Value
		if o.coder != nil {
			if v, ok = o.coder.Decode(o.value.get(word), o.site(args)); !ok {
				return nil
			}
			hint.Variant |= v.Variant
			reads |= v.Reads
			writes |= v.Writes
		}
		switch o.kind {
		case register:
			r := o.class.First + mir.Reg(o.number.get(word))
			if !o.class.has(r) {
				return nil
			}
			args = append(args, mir.Operand{Kind: mir.KindReg, Def: o.def, Reg: r, Shift: v.Shift, Negated: v.Negated, Imm: v.Imm})
		case registerList:
			if list = uint32(v.Imm); list == 0 || list&^o.class.Numbers != 0 {
				return nil
			}
			for n := range mir.RegSet(list).All() {
				args = append(args, mir.Operand{Kind: mir.KindReg, Def: o.def, Reg: o.class.First + n})
			}
		case immediate:
			args = append(args, mir.Imm(v.Imm))
		case address:
			args = append(args, mir.Address(uint32(t.pc(o, offset)+v.Imm)))
		}
	}
	if !f.obeys(args, list, 0) {
		return nil
	}
	flags, partial := f.flags(word, inIT)
	in := room.take(args)
	in.Op, in.Cond, in.Indexing, in.Origin, in.Hint = f.op, cond, f.indexing, offset, hint
	in.Reads, in.Writes, in.Partial = reads, writes|flags, partial
	return in
}

func (l *layout) decodeCond(word uint32) (mir.Cond, bool) {
	if l.cond.width == 0 {
		return mir.Always, true
	}
	code := l.cond.get(word)
	if code < alwaysCode {
		return mir.EQ + mir.Cond(code), true
	}
	return mir.Always, code == alwaysCode && l.attrs&Conditional == 0
}
