package isa

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// AppendShapes appends what each encoding of an instruction asks of its registers,
// the smallest first, leaving out any that another makes pointless. Operands
// that are not yet numbers fit every field that could hold them. The shapes'
// Same and Differ are shared and must not be changed.
func (t *Table) AppendShapes(dst []mir.Shape, in *mir.Inst, ctx *Context) []mir.Shape {
	first, args := len(dst), in.Explicit()
	outline, orders := outlineOf(args), orders(in.Op, args)
	for _, f := range t.byOp[in.Op.ID] {
		for swapped := 0; swapped < orders && f.mayTake(outline, len(args)) && f.suits(in, ctx); swapped++ {
			var shape mir.Shape
			if t.shapeAs(&shape, f, in, args, swapped, ctx) {
				dst = addShape(dst, first, &shape)
			}
		}
	}
	return dst
}

// LeastSize is the size of an instruction's smallest shape, or 0 if it has none.
func (t *Table) LeastSize(in *mir.Inst, ctx *Context) int {
	args := in.Explicit()
	outline, orders := outlineOf(args), orders(in.Op, args)
	for _, f := range t.byOp[in.Op.ID] {
		for swapped := 0; swapped < orders && f.mayTake(outline, len(args)) && f.suits(in, ctx); swapped++ {
			if t.shapeAs(new(mir.Shape), f, in, args, swapped, ctx) {
				return f.size
			}
		}
	}
	return 0
}

func (t *Table) shapeAs(shape *mir.Shape, f *form, in *mir.Inst, args []mir.Operand, swapped int, ctx *Context) bool {
	d := draft{word: f.bits}
	for i := range f.operands {
		o, index := &f.operands[i], f.argIndex(i, len(args), swapped)
		arg, ok := &args[index], false
		switch o.kind {
		case register:
			ok = o.takesRole(arg) && t.allow(shape, index, o, arg) && d.putModifier(o, arg) &&
				(arg.Reg.IsVirtual() || d.putRegister(o, arg.Reg))
		case registerList:
			ok = t.allowList(shape, f, args)
		case immediate:
			ok = arg.Kind == mir.KindImm && d.putValue(o, f.value(in, arg.Imm), args[:index]) ||
				slices.Contains(o.coder.Symbolic, arg.Kind)
		case address:
			ok = isPlace(arg.Kind)
		}
		if !ok {
			return false
		}
	}
	if _, ok := f.settleFlags(d.word, in, ctx); !ok {
		return false
	}
	ties := &f.ties[swapped]
	shape.Size, shape.Same, shape.Differ = f.size, ties.same, ties.differ
	if f.list >= 0 && len(ties.same) > 0 {
		// The only tie around a list is that of the base to its new value.
		shape.Same = [][2]uint8{{ties.same[0][0], uint8(len(args) - 1)}}
	}
	return tighten(shape)
}

func isPlace(kind mir.Kind) bool {
	switch kind {
	case mir.KindAddress, mir.KindRef, mir.KindBlock, mir.KindConst, mir.KindTable:
		return true
	}
	return false
}

// allow records the registers that an operand may be, and reports whether there
// are any.
func (t *Table) allow(shape *mir.Shape, index int, o *operand, arg *mir.Operand) bool {
	if !o.class.First.IsGeneral() {
		return o.class.has(arg.Reg)
	}
	allowed := mir.RegSet(o.class.Numbers)
	if arg.Reg.IsVirtual() {
		allowed &= t.allocatable
	} else {
		allowed &= arg.Reg.Set()
	}
	if index < len(shape.Allowed) {
		shape.Allowed[index] = allowed
	}
	return allowed != 0
}

// allowList does the same for a list and the base before it. A shape cannot say
// that a list ascends, so it is exact only if the members are physical or fixed.
func (t *Table) allowList(shape *mir.Shape, f *form, args []mir.Operand) bool {
	o, members := &f.operands[f.list], f.members(args)
	list, known := uint32(0), true
	for i := range members {
		arg := &members[i]
		if !o.takesRole(arg) || !t.allow(shape, f.list+i, o, arg) {
			return false
		}
		r, fixed := arg.Fixed()
		if !arg.Reg.IsVirtual() {
			r, fixed = arg.Reg, true
		}
		switch {
		case !fixed:
			known = false
		case !o.class.has(r):
			return false
		default:
			list |= 1 << (r - o.class.First)
		}
	}
	if f.attrs&baseRules != 0 {
		if shape.Allowed[0] &= f.bases(list); shape.Allowed[0] == 0 {
			return false
		}
	}
	if !known {
		list = 1<<len(members) - 1
	}
	return new(draft).putValue(o, Value{Imm: int32(list)}, nil)
}

// tighten narrows the allowed registers by the shape's pairs, and reports
// whether the shape can still be met.
func tighten(shape *mir.Shape) bool {
	allowed := &shape.Allowed
	for _, pair := range shape.Same {
		if i, j := pair[0], pair[1]; int(j) < len(allowed) {
			allowed[i] &= allowed[j]
			if allowed[j] = allowed[i]; allowed[i] == 0 {
				return false
			}
		}
	}
	for _, pair := range shape.Differ {
		a, b := &allowed[pair[0]], &allowed[pair[1]]
		if a.Len() == 1 {
			*b &^= *a
		}
		if b.Len() == 1 {
			*a &^= *b
		}
		if *a == 0 || *b == 0 {
			return false
		}
	}
	return true
}

// addShape adds a shape that is no smaller than any of those from first on.
func addShape(shapes []mir.Shape, first int, shape *mir.Shape) []mir.Shape {
	for i := first; i < len(shapes); i++ {
		if dominates(&shapes[i], shape) {
			return shapes
		}
	}
	for i := len(shapes) - 1; i >= first; i-- {
		if dominates(shape, &shapes[i]) {
			shapes = slices.Delete(shapes, i, i+1)
		}
	}
	return append(shapes, *shape)
}

// dominates reports whether a is no larger than b and asks no more.
func dominates(a, b *mir.Shape) bool {
	if a.Size > b.Size {
		return false
	}
	for i := range a.Allowed {
		if b.Allowed[i]&^a.Allowed[i] != 0 {
			return false
		}
	}
	return subset(a.Same, b.Same) && subset(a.Differ, b.Differ)
}

func subset(pairs, of [][2]uint8) bool {
	for _, pair := range pairs {
		if !slices.Contains(of, pair) {
			return false
		}
	}
	return true
}
