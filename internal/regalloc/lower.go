package regalloc

import (
	"fmt"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// shapeSet is an instruction's encodings.
type shapeSet struct {
	all []mir.Shape
	// base is the shape that colouring treats as a hard constraint.
	base *mir.Shape
}

// lower turns phis, fixed operands and tied operands into copies.
func (a *allocator) lower() error {
	a.values = scratch.Zeroed(a.values, a.fn.Virtuals)
	for i, original := range a.fn.Originals() {
		a.values[i].seed, a.values[i].original = nowhere, original
	}
	for _, in := range a.fn.Insts() {
		a.saved |= in.Defs() & a.ABI().Link.Set()
		for i := range in.Args {
			if arg := &in.Args[i]; a.Seeded && arg.Def && arg.IsVirtual() {
				a.values[arg.Reg.Index()].seed = a.seedOf(arg.Home)
			}
		}
	}
	a.lowerPhis()
	var err error
	live := a.fn.Liveness()
	var after []mir.RegSet
	for _, b := range a.fn.Blocks {
		after = live.After(b, after)
		index := -1
		b.Rewrite(func(in *mir.Inst, emit func(*mir.Inst)) {
			if index++; !a.lowerInst(in, after[index], emit) {
				err = fmt.Errorf("no encoding for %s at %#x", in.Op.Name, in.Origin)
			}
		})
	}
	return err
}

func (a *allocator) seedOf(home mir.Location) place {
	if r, ok := home.Reg(); ok {
		return place(r)
	}
	if _, ok := home.Frame(); ok {
		return memory
	}
	return nowhere
}

func copyOf(at *mir.Inst, dst, src mir.Reg) *mir.Inst {
	// One allocation holds the instruction and its operands.
	made := &struct {
		inst mir.Inst
		args [2]mir.Operand
	}{args: [2]mir.Operand{mir.Def(dst), mir.Use(src)}}
	made.inst.Op, made.inst.Args, made.inst.Origin = mir.Copy, made.args[:], at.Origin
	return &made.inst
}

// lowerPhis gives each phi a value of its own that every predecessor writes. That
// value is live only across the edge, so no edge has to be split.
func (a *allocator) lowerPhis() {
	defs := a.fn.Values()
	a.uses = defs.Uses
	for i := range a.values {
		if def := defs.Def[a.values[i].original.Index()]; def != nil && def.Op == mir.Undef {
			a.values[i].original = undefined
		}
	}
	type edge struct{ from, to *mir.Block }
	var edges []edge
	copies := map[edge][]*mir.Inst{}
	for _, b := range a.fn.Blocks {
		phis := b.Phis()
		for _, pred := range b.Preds[:min(len(phis), 1)*len(b.Preds)] {
			edges = append(edges, edge{pred, b})
		}
		for _, phi := range phis {
			carrier := a.newValue(a.values[phi.Args[0].Reg.Index()])
			if a.values[carrier.Index()].original == phi.Args[0].Reg {
				a.values[carrier.Index()].original = 0 // it holds the next round's value
			}
			for i, pred := range b.Preds {
				in := copyOf(phi, carrier, phi.Args[1+i].Reg)
				if defs.DefOf(&phi.Args[1+i]).Op == mir.Undef {
					in.Op, in.Args = mir.Undef, in.Args[:1]
				} else {
					a.tight = append(a.tight, in)
				}
				copies[edge{pred, b}] = append(copies[edge{pred, b}], in)
			}
			phi.Op, phi.Args = mir.Copy, []mir.Operand{mir.Def(phi.Args[0].Reg), mir.Use(carrier)}
			a.tight = append(a.tight, phi)
		}
		if n := len(phis); n < len(b.Insts) && b.Insts[n].Op == mir.Entry {
			entry := b.Insts[n]
			copy(b.Insts[1:], b.Insts[:n])
			b.Insts[0] = entry
		}
	}
	for _, e := range edges {
		at := len(e.from.Insts)
		if e.from.Pad == e.to {
			for at--; e.from.Insts[at].Flow != mir.Call; {
				at--
			}
		} else if e.from.Terminator() != nil {
			at--
		}
		origin := e.from.Origin
		if len(e.from.Insts) > 0 {
			origin = e.from.Insts[min(at, len(e.from.Insts)-1)].Origin
		}
		for _, in := range copies[e] {
			in.Origin = origin
		}
		if at == len(e.from.Insts) {
			copies[e][0].Notes, e.from.Notes = e.from.Notes, nil
		} else {
			copies[e][0].Notes, e.from.Insts[at].Notes = e.from.Insts[at].Notes, nil
		}
		e.from.Insert(at, copies[e]...)
	}
}

// lowerInst emits an instruction with the copies that its constraints need, and
// reports whether it has any encoding.
func (a *allocator) lowerInst(in *mir.Inst, live mir.RegSet, emit func(*mir.Inst)) bool {
	if !slices.ContainsFunc(in.Args, func(arg mir.Operand) bool { return arg.IsVirtual() }) || isCopy(in) || in.Op == mir.Undef {
		emit(in)
		return true
	}
	in.Args = slices.DeleteFunc(in.Args, func(arg mir.Operand) bool {
		return arg.Implicit && arg.Def && arg.IsVirtual() && a.uses[arg.Reg.Index()] == 0
	})
	before, after := make([]*mir.Inst, 0, 16), make([]*mir.Inst, 0, 8)
	var standIns [mir.FirstState]mir.Reg
	for i := range in.Args {
		arg := &in.Args[i]
		r, fixed := arg.Fixed()
		switch {
		case !fixed || !arg.IsVirtual():
		case arg.Def:
			made := a.newValue(value{seed: place(r), stage: tiny, fixed: true})
			if a.uses[arg.Reg.Index()] > 0 {
				after = append(after, copyOf(in, arg.Reg, made))
			}
			arg.Reg = made
		default:
			if standIns[r] == 0 {
				standIns[r] = a.newValue(value{seed: place(r), stage: tiny, fixed: true})
				before = append(before, copyOf(in, standIns[r], arg.Reg))
			}
			arg.Reg = standIns[r]
		}
	}
	if t := a.Tuple(in); t.Count > 0 && a.hasTuple(in) {
		for _, arg := range in.Args[t.First:][:t.Count] {
			a.values[arg.Reg.Index()].member, a.hasTuples = true, true
		}
	}
	if in.Op != mir.Entry && slices.ContainsFunc(in.Explicit(), func(arg mir.Operand) bool { return arg.IsVirtual() }) {
		set := a.shapesOf(in, live)
		if set.base == nil {
			return false
		}
		before = a.tie(in, set.base, before)
	}
	for _, made := range append(append(before, in), after...) {
		emit(made)
	}
	return true
}

// isCopy reports whether an instruction copies one virtual register to another.
func isCopy(in *mir.Inst) bool {
	return in.Op == mir.Copy && in.Args[0].IsVirtual() && in.Args[1].IsVirtual()
}

// tie makes the operands that a shape wants in one register one value.
func (a *allocator) tie(in *mir.Inst, shape *mir.Shape, before []*mir.Inst) []*mir.Inst {
	for _, pair := range shape.Same {
		def, use := &in.Args[pair[0]], &in.Args[pair[1]]
		if use.Def {
			def, use = use, def
		}
		if def.Def && def.IsVirtual() && use.IsVirtual() && !a.values[def.Reg.Index()].fixed {
			made := copyOf(in, def.Reg, use.Reg)
			a.values[def.Reg.Index()].original = 0
			before, a.tight, use.Reg = append(before, made), append(a.tight, made), def.Reg
		}
	}
	return before
}

func (a *allocator) shapesOf(in *mir.Inst, live mir.RegSet) shapeSet {
	set, known := a.shapes[in]
	if !known {
		if set.all = a.listShapes(in, live); len(set.all) == 1 {
			set.base = &set.all[0]
		} else {
			set.base = a.chooseBase(in, set.all)
		}
		a.shapes[in] = set
	}
	return set
}

// chooseBase prefers a shape that the input's registers fit, if there are such; then
// one with no tie, or with its tie to an operand that the input tied; then the one
// that leaves its worst-off operand the most choice.
func (a *allocator) chooseBase(in *mir.Inst, shapes []mir.Shape) (base *mir.Shape) {
	var seeds, homes [mir.MaxShapeOperands]mir.Reg
	for i := range seeds {
		seeds[i], homes[i] = mir.FirstFloat, mir.FirstFloat
		if i >= len(in.Explicit()) || in.Args[i].Kind != mir.KindReg {
			continue
		}
		if seeds[i] = in.Args[i].Reg; in.Args[i].IsVirtual() && a.values[seeds[i].Index()].seed >= 0 {
			seeds[i] = mir.Reg(a.values[seeds[i].Index()].seed)
		}
		homes[i], _ = in.Args[i].Home.Reg()
	}
	best := 0
	for i := range shapes {
		shape, total, least := &shapes[i], 1, int(mir.FirstState)
		for j, allowed := range shape.Allowed {
			if j < len(in.Args) && in.Args[j].IsVirtual() {
				total, least = total+(allowed&a.Registers).Len(), min(least, (allowed&a.accessible()).Len())
			}
		}
		score := least<<8 + total
		switch {
		case len(shape.Same) == 0:
			score += 2 << 16
		case shape.Same[0][1] < mir.MaxShapeOperands && homes[shape.Same[0][0]] == homes[shape.Same[0][1]]:
			score += 1 << 16
		}
		// A shape that takes only high registers would leave a stand-in none to load into.
		if a.Seeded && shape.Fits(&seeds) && least > 0 {
			score += 4 << 16
		}
		if score > best {
			best, base = score, shape
		}
	}
	return base
}
