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
	a.values, a.uses = scratch.Zeroed(a.values, a.fn.Virtuals), scratch.Take[int32](a.fn.Temp(), a.fn.Virtuals)
	for i, original := range a.fn.Originals() {
		a.values[i].seed, a.values[i].original = nowhere, original
	}
	var written mir.RegSet
	undefs := a.fn.TempBits(a.fn.Virtuals)
	for _, in := range a.fn.Insts() {
		written |= in.Writes
		for i := range in.Args {
			switch arg := &in.Args[i]; {
			case arg.Kind != mir.KindReg:
			case !arg.Reg.IsVirtual():
				if arg.Def {
					written |= arg.Reg.Set()
				}
			case !arg.Def:
				a.uses[arg.Reg.Index()]++
			case a.Seeded:
				a.values[arg.Reg.Index()].seed = a.seedOf(arg.Home)
			}
		}
		if in.Op == mir.Undef {
			undefs.Add(in.Args[0].Reg.Index())
		}
	}
	a.saved = written & a.ABI().Link.Set()
	for i := range a.values {
		if undefs.Has(a.values[i].original.Index()) {
			a.values[i].original = undefined
		}
	}
	for _, b := range a.fn.Blocks {
		a.lowerPhis(b, undefs)
	}
	var err error
	live := a.fn.StateLiveness()
	var after []mir.RegSet
	for _, b := range a.fn.Blocks {
		after = live.After(b, after)
		index := -1
		a.stretch++
		b.Rewrite(func(in *mir.Inst, emit func(*mir.Inst)) {
			if index++; !a.lowerInst(in, heatOf(b), after[index], emit) {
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

func (a *allocator) copyOf(at *mir.Inst, dst, src mir.Reg) *mir.Inst {
	in := a.fn.NewInst(mir.Copy, at.Origin)
	in.Args = a.fn.Operands(2)
	to, from := &in.Args[0], &in.Args[1]
	to.Kind, to.Reg, to.Def, from.Kind, from.Reg = mir.KindReg, dst, true, mir.KindReg, src
	return in
}

// lowerPhis gives each phi a value of its own that every predecessor writes. That
// value is live only across the edge, so no edge has to be split.
func (a *allocator) lowerPhis(b *mir.Block, undefs mir.Bits) {
	phis := b.Phis()
	n := len(phis)
	if n == 0 {
		return
	}
	copies := scratch.Take[*mir.Inst](a.fn.Temp(), n*len(b.Preds))
	for k, phi := range phis {
		result := phi.Args[0].Reg
		carrier := a.newValue(a.values[result.Index()])
		if a.values[carrier.Index()].original == result {
			a.values[carrier.Index()].original = 0 // it holds the next round's value
		}
		for i, pred := range b.Preds {
			in := a.copyOf(phi, carrier, phi.Args[1+i].Reg)
			if copies[i*n+k] = in; undefs.Has(in.Args[1].Reg.Index()) {
				in.Op, in.Args = mir.Undef, in.Args[:1]
			} else {
				a.tight = append(a.tight, tightCopy{in, heatOf(pred)})
			}
		}
		phi.Op, phi.Args = mir.Copy, append(phi.Args[:0], mir.Def(result), mir.Use(carrier))
		a.tight = append(a.tight, tightCopy{phi, heatOf(b)})
	}
	if n < len(b.Insts) && b.Insts[n].Op == mir.Entry {
		entry := b.Insts[n]
		copy(b.Insts[1:], b.Insts[:n])
		b.Insts[0] = entry
	}
	for i, pred := range b.Preds {
		insertOnEdge(pred, b, copies[i*n:][:n])
	}
}

// insertOnEdge puts copies as late in a block as they can be, on the way to another.
func insertOnEdge(from, to *mir.Block, copies []*mir.Inst) {
	at := len(from.Insts)
	if from.Pad == to {
		for at--; from.Insts[at].Flow != mir.Call; {
			at--
		}
	} else if from.Terminator() != nil {
		at--
	}
	origin := from.Origin
	if len(from.Insts) > 0 {
		origin = from.Insts[min(at, len(from.Insts)-1)].Origin
	}
	for _, in := range copies {
		in.Origin = origin
	}
	if at == len(from.Insts) {
		copies[0].Notes, from.Notes = from.Notes, nil
	} else {
		copies[0].Notes, from.Insts[at].Notes = from.Insts[at].Notes, nil
	}
	from.Insert(at, copies...)
}

// lowerInst emits an instruction with the copies that its constraints need, and
// reports whether it has any encoding.
func (a *allocator) lowerInst(in *mir.Inst, heat int, live mir.RegSet, emit func(*mir.Inst)) bool {
	if isCopy(in) || in.Op == mir.Undef {
		if in.Op == mir.Copy && in.Args[1].Reg.Index() < len(a.uses) { // a phi's is tight
			a.noteFree(&in.Args[0], mir.GeneralRegs)
		}
		emit(in)
		return true
	}
	var encoded, constrained bool
	for i := range in.Args {
		if arg := &in.Args[i]; arg.IsVirtual() {
			_, fixed := arg.Fixed()
			encoded, constrained = encoded || !arg.Implicit, constrained || fixed || arg.Implicit
		}
	}
	var space [8]*mir.Inst
	results := space[:0]
	if constrained {
		results = a.lowerFixed(in, results, emit)
	}
	if constrained || in.Writes&mir.GeneralRegs != 0 {
		a.stretch++
	}
	if encoded && in.Op != mir.Entry {
		set := a.shapesOf(in, live)
		if set.base == nil {
			return false
		}
		if a.tie(in, set.base, heat, emit); len(set.base.Same)+len(set.base.Differ) == 0 && !constrained {
			a.noteFree(&in.Args[0], set.base.Allowed[0])
		}
	}
	emit(in)
	for _, made := range results {
		emit(made)
	}
	return true
}

// lowerFixed gives each fixed operand a value of its own. It emits the copies that
// go before the instruction, and appends those that go after it.
func (a *allocator) lowerFixed(in *mir.Inst, after []*mir.Inst, emit func(*mir.Inst)) []*mir.Inst {
	in.Args = slices.DeleteFunc(in.Args, func(arg mir.Operand) bool {
		return arg.Implicit && arg.Def && arg.IsVirtual() && a.uses[arg.Reg.Index()] == 0
	})
	var standIns [mir.FirstState]mir.Reg
	inTuple := a.Tuple(in).Count > 0
	for i := range in.Args {
		arg := &in.Args[i]
		r, fixed := arg.Fixed()
		switch {
		case !fixed || !arg.IsVirtual():
		case arg.Def:
			made := a.newValue(value{seed: place(r), stage: tiny, fixed: true})
			if a.uses[arg.Reg.Index()] > 0 {
				after = append(after, a.copyOf(in, arg.Reg, made))
			}
			arg.Reg = made
		case standIns[r] == 0 && a.isMadeFor(arg.Reg, r) && !inTuple:
			standIns[r], a.values[arg.Reg.Index()] = arg.Reg, value{seed: place(r), stage: tiny, fixed: true}
		default:
			if standIns[r] == 0 {
				standIns[r] = a.newValue(value{seed: place(r), stage: tiny, fixed: true})
				emit(a.copyOf(in, standIns[r], arg.Reg))
			}
			arg.Reg = standIns[r]
		}
	}
	if t := a.Tuple(in); inTuple && a.hasTuple(in) {
		for _, arg := range in.Args[t.First:][:t.Count] {
			a.values[arg.Reg.Index()].member, a.hasTuples = true, true
		}
	}
	return after
}

// noteFree records an operand, if it is a definition that may have the input's register
// whatever the other operands get.
func (a *allocator) noteFree(arg *mir.Operand, allowed mir.RegSet) {
	if arg.Def && arg.IsVirtual() && !a.SpillAll {
		if v := &a.values[arg.Reg.Index()]; v.seed >= 0 && allowed.Has(mir.Reg(v.seed)) {
			v.stretch = a.stretch
		}
	}
}

// isMadeFor reports whether the input made a value in a register just to pass it there, as it
// does most arguments. It then needs no copy, and the graph is a good deal smaller.
func (a *allocator) isMadeFor(v, r mir.Reg) bool {
	return a.values[v.Index()].stretch == a.stretch && a.values[v.Index()].seed == place(r) && a.uses[v.Index()] == 1
}

// isCopy reports whether an instruction copies one virtual register to another.
func isCopy(in *mir.Inst) bool {
	return in.Op == mir.Copy && in.Args[0].IsVirtual() && in.Args[1].IsVirtual()
}

// tie makes the operands that a shape wants in one register one value.
func (a *allocator) tie(in *mir.Inst, shape *mir.Shape, heat int, emit func(*mir.Inst)) {
	for _, pair := range shape.Same {
		def, use := &in.Args[pair[0]], &in.Args[pair[1]]
		if use.Def {
			def, use = use, def
		}
		if def.Def && def.IsVirtual() && use.IsVirtual() && !a.values[def.Reg.Index()].fixed {
			made := a.copyOf(in, def.Reg, use.Reg)
			a.values[def.Reg.Index()].original = 0
			if use.Reg = def.Reg; in.EndsBlock() {
				a.values[def.Reg.Index()].stage = tiny // nothing could store it after a branch
			} else {
				a.tight = append(a.tight, tightCopy{made, heat})
			}
			emit(made)
		}
	}
}

func (a *allocator) shapesOf(in *mir.Inst, live mir.RegSet) shapeSet {
	set := a.shapes.At(in)
	if set.base == nil {
		if set.all = a.listShapes(in, live); len(set.all) == 1 {
			set.base = &set.all[0]
		} else {
			set.base = a.chooseBase(in, set.all)
		}
	}
	return *set
}

// chooseBase prefers a shape that the input's registers fit, if there are such; then
// one with no tie, or with its tie to an operand that the input tied; then the one
// that leaves its worst-off operand the most choice.
func (a *allocator) chooseBase(in *mir.Inst, shapes []mir.Shape) (base *mir.Shape) {
	var seeds, homes [mir.MaxShapeOperands]mir.Reg
	explicit, accessible := len(in.Explicit()), a.accessible()
	for i := range seeds {
		seeds[i], homes[i] = mir.FirstFloat, mir.FirstFloat
		if i >= explicit || in.Args[i].Kind != mir.KindReg {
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
				total, least = total+(allowed&a.Registers).Len(), min(least, (allowed&accessible).Len())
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
