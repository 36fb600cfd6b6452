package isa

import (
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Decode returns the instruction that a word at an offset holds, or nil. It
// passes over rows that need any of the features in absent.
func (t *Table) Decode(word, offset uint32, inIT bool, absent uint32) *mir.Inst {
	for _, f := range t.byIndex[t.index.get(word)] {
		if word&f.fixed != f.bits || f.needs&absent != 0 || inIT && f.attrs&OutsideIT != 0 {
			continue
		}
		if in := t.decodeAs(f, word, offset, inIT); in != nil {
			return in
		}
	}
	return nil
}

func (t *Table) decodeAs(f *form, word, offset uint32, inIT bool) *mir.Inst {
	cond, ok := f.decodeCond(word)
	if !ok || f.repeat.get(word) != f.repeated.get(word) {
		return nil
	}
	var (
		space         [mir.MaxShapeOperands]mir.Operand
		args          = space[:0]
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
	in := &mir.Inst{
		Op: f.op, Cond: cond, Indexing: f.indexing,
		Reads: reads, Writes: writes | flags, Partial: partial,
		Origin: offset, Hint: hint,
	}
	if len(args) > 0 {
		in.Args = make([]mir.Operand, len(args))
		copy(in.Args, args)
	}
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
