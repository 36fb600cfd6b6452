package isa

import mir "github.com/zrelink/zrelink/internal/machineir"

// Context is what the choice of an encoding depends on, besides the instruction.
type Context struct {
	Offset   uint32
	Features uint32
	InIT     bool
	// LiveFlags is the flags that are read afterwards. An encoding must write
	// exactly those of them that the instruction's Writes has.
	LiveFlags mir.RegSet
	// Hinted prefers the form that the input had to a shorter one.
	Hinted  bool
	MinSize int
}

// Encode returns the shortest encoding of an instruction with its size in
// bytes, which is 0 if there is none.
func (t *Table) Encode(in *mir.Inst, ctx *Context) (word uint32, size int) {
	forms, args := t.byOp[in.Op.ID], in.Explicit()
	outline, orders := outlineOf(args), orders(in.Op, args)
	for hintedOnly := ctx.Hinted; ; hintedOnly = false {
		for _, f := range forms {
			if hintedOnly && f.id != in.Hint.Form || !f.mayTake(outline, len(args)) || !f.suits(in, ctx) {
				continue
			}
			for swapped := range orders {
				if word, ok := t.encodeAs(f, in, args, swapped, ctx); ok {
					return word, f.size
				}
			}
		}
		if !hintedOnly {
			return 0, 0
		}
	}
}

// orders is 2 if operands 1 and 2 may be swapped, and otherwise 1.
func orders(op *mir.Op, args []mir.Operand) int {
	if op.Is(mir.Commutes) && len(args) > 2 && args[1].IsPlain() && args[2].IsPlain() {
		return 2
	}
	return 1
}

// swap exchanges indexes 1 and 2 if swapped is 1.
func swap(index, swapped int) int {
	if swapped != 0 && (index == 1 || index == 2) {
		return 3 - index
	}
	return index
}

// argIndex is where the form's operand i is among argCount operands.
func (l *layout) argIndex(i, argCount, swapped int) int {
	if l.list >= 0 && i > l.list {
		return i + argCount - len(l.operands)
	}
	return swap(i, swapped)
}

// members is the operands that make up the form's list.
func (l *layout) members(args []mir.Operand) []mir.Operand {
	return args[l.list : l.list+1+len(args)-len(l.operands)]
}

// suits checks all that does not depend on the operands.
func (f *form) suits(in *mir.Inst, ctx *Context) bool {
	switch {
	case f.size < ctx.MinSize,
		f.indexing != in.Indexing,
		f.needs&^ctx.Features != 0 && f.id != in.Hint.Form:
		return false
	case ctx.InIT:
		return f.attrs&OutsideIT == 0
	case in.Cond == mir.Always:
		return f.attrs&Conditional == 0
	}
	return f.cond.width != 0
}

func (t *Table) encodeAs(f *form, in *mir.Inst, args []mir.Operand, swapped int, ctx *Context) (uint32, bool) {
	d := draft{word: f.bits}
	var list uint32
	for i := range f.operands {
		o, index := &f.operands[i], f.argIndex(i, len(args), swapped)
		arg, ok := &args[index], false
		switch o.kind {
		case register:
			ok = o.takesRole(arg) && o.class.has(arg.Reg) && d.putModifier(o, arg) && d.putRegister(o, arg.Reg)
		case registerList:
			list, ok = o.mask(f.members(args))
			ok = ok && d.putValue(o, Value{Imm: int32(list)}, nil)
		case immediate:
			ok = arg.Kind == mir.KindImm && d.putValue(o, f.value(in, arg.Imm), args[:index])
		case address:
			ok = arg.Kind == mir.KindAddress && d.putValue(o, f.value(in, arg.Imm-t.pc(o, ctx.Offset)), nil)
		}
		if !ok {
			return 0, false
		}
	}
	if !f.obeys(args, list, swapped) {
		return 0, false
	}
	code := uint32(alwaysCode)
	if in.Cond != mir.Always {
		code = uint32(in.Cond - mir.EQ)
	}
	word := d.word | f.cond.scatter(code) | f.repeat.scatter(f.repeated.get(d.word))
	if in.Hint.Likely {
		word |= f.annulBit
	}
	return f.settleFlags(word, in, ctx)
}

// value is a number of in's, with the variant that the input had in this form.
func (f *form) value(in *mir.Inst, number int32) Value {
	if f.id != in.Hint.Form {
		return Value{Imm: number}
	}
	return Value{Imm: number, Variant: in.Hint.Variant}
}

// settleFlags chooses the S bit, and reports whether the live flags come out as
// the instruction says.
func (f *form) settleFlags(word uint32, in *mir.Inst, ctx *Context) (uint32, bool) {
	// The flags that a call writes are its callee's doing.
	if f.family.Flags == 0 || in.Flow != mir.Onward && f.flagsBit == 0 && f.attrs&(SetsFlags|SetsFlagsOutsideIT) == 0 {
		return word, true
	}
	agrees := func(word uint32) bool {
		if ctx.LiveFlags&mir.Flags == 0 {
			return true
		}
		writes, _ := f.flags(word, ctx.InIT)
		return (writes^in.Writes)&ctx.LiveFlags&mir.Flags == 0
	}
	if f.flagsBit != 0 && in.Writes&mir.Flags != 0 && agrees(word|f.flagsBit) {
		return word | f.flagsBit, true
	}
	return word, agrees(word)
}

// takesRole reports whether arg is a register that is read or written as o is.
func (o *operand) takesRole(arg *mir.Operand) bool {
	return arg.Kind == mir.KindReg && arg.Def == o.def
}

// mask turns a list, which must ascend, into a bit for each register.
func (o *operand) mask(members []mir.Operand) (list uint32, ok bool) {
	for i := range members {
		arg := &members[i]
		bit := uint32(1) << (arg.Reg - o.class.First)
		if !o.takesRole(arg) || !o.class.has(arg.Reg) || bit <= list {
			return 0, false
		}
		list |= bit
	}
	return list, true
}

// putRegister stores a register of the operand's class.
func (d *draft) putRegister(o *operand, r mir.Reg) bool {
	return d.put(&o.number, uint32(r-o.class.First))
}

// putModifier stores the shift and sign of a register.
func (d *draft) putModifier(o *operand, arg *mir.Operand) bool {
	if o.coder == nil {
		return arg.IsPlain()
	}
	return d.putValue(o, Value{Imm: arg.Imm, Shift: arg.Shift, Negated: arg.Negated}, nil)
}

func (d *draft) putValue(o *operand, v Value, before []mir.Operand) bool {
	raw, ok := o.coder.Encode(v, o.site(before))
	return ok && d.put(&o.value, raw)
}
