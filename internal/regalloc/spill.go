package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// inMemory reports whether an operand is a value that the colouring left in memory.
func (a *allocator) inMemory(arg *mir.Operand) bool {
	return arg.IsVirtual() && arg.Reg.Index() < len(a.nodes) && a.at[arg.Reg.Index()] == memory
}

// direct reports whether a copy can be one load or one store, or has no side in memory.
func (a *allocator) direct(in *mir.Inst) bool {
	dst, src := &in.Args[0], &in.Args[1]
	if dst.Reg.Index() >= len(a.nodes) || src.Reg.Index() >= len(a.nodes) {
		return !a.inMemory(dst) || !a.inMemory(src)
	}
	to, from := a.at[dst.Reg.Index()], a.at[src.Reg.Index()]
	if (to == memory) == (from == memory) {
		return to != memory
	}
	_, detour := a.access(a.loads, max(to, from))
	return detour == 0
}

// needsStandIns reports whether some instruction cannot use a value where it is.
func (a *allocator) needsStandIns() bool {
	for i, at := range a.at {
		if nd := &a.nodes[i]; at == memory && (!nd.onlyCopied || nd.remat != nil ||
			slices.ContainsFunc(nd.sites, func(s int32) bool { return !a.direct(a.sites[s].inst) })) {
			return true
		}
	}
	return false
}

// spill rewrites the instructions that need a register for a value in memory. Every
// other value's place becomes its seed.
func (a *allocator) spill() {
	merged := a.newPartition()
	for _, s := range a.sites {
		if x, y := s.nodes[0], s.nodes[1]; s.copy && a.at[x] == memory && a.at[y] == memory && a.nodes[y].remat == nil {
			if x, y = merged.find(x), merged.find(y); x != y && a.merge(merged, x, y) {
				onlyCopied := a.nodes[x].onlyCopied && a.nodes[y].onlyCopied
				stage := max(a.stageAfter(x), a.stageAfter(y))
				a.nodes[x].onlyCopied, a.nodes[y].onlyCopied = onlyCopied, onlyCopied
				a.values[x].next, a.values[y].next = stage, stage
			}
		}
	}
	a.rename(merged)
	for i, at := range a.at {
		if v, nd := &a.values[i], &a.nodes[i]; !v.fixed {
			// With stand-ins it may fit a register that its instructions could not use.
			if v.seed = at; at == memory && !nd.onlyCopied && !v.split && !a.SpillAll {
				v.seed = nowhere
			}
			v.split = v.split || at == memory
		}
	}
	w := &standIns{allocator: a, current: map[mir.Reg]standIn{}}
	for _, b := range a.fn.Blocks {
		clear(w.current)
		b.Rewrite(w.rewrite)
	}
	for i := range a.nodes {
		if a.at[i] == memory {
			a.values[i].next = tiny
		}
	}
}

// stageAfter is the stage of a value's next stand-ins.
func (a *allocator) stageAfter(n int32) stage {
	if a.SpillAll {
		return tiny
	}
	return max(a.values[n].next, a.values[n].stage+1)
}

// standIns rewrites one block. A stand-in serves several instructions in a row the
// first time, and only one if it too fails to get a register.
type standIns struct {
	*allocator
	current map[mir.Reg]standIn
	index   int
}

type standIn struct {
	reg  mir.Reg
	used int
}

// fresh makes a stand-in for a value.
func (w *standIns) fresh(r mir.Reg) mir.Reg {
	made := w.newValue(value{seed: nowhere, stage: w.stageAfter(int32(r.Index()))})
	w.current[r] = standIn{made, w.index}
	return made
}

// reusable returns the stand-in that still holds a value, or 0.
func (w *standIns) reusable(r mir.Reg) mir.Reg {
	const reach = 8
	s, ok := w.current[r]
	if !ok || w.index-s.used > reach || w.index != s.used && w.values[s.reg.Index()].stage == tiny {
		return 0
	}
	w.current[r] = standIn{s.reg, w.index}
	return s.reg
}

// fetch is the instruction that gives dst a value that is in memory.
func (w *standIns) fetch(at *mir.Inst, dst mir.Operand, r mir.Reg) *mir.Inst {
	remat := w.nodes[r.Index()].remat
	if remat == nil {
		return w.fn.NewInst(mir.Copy, at.Origin, dst, mir.Use(r))
	}
	in := remat.Clone()
	in.Args[0], in.Origin, in.Notes = dst, at.Origin, nil
	return in
}

func (w *standIns) rewrite(in *mir.Inst, emit func(*mir.Inst)) {
	if w.index++; in.Flow == mir.Call {
		defer clear(w.current)
	}
	switch {
	case len(in.Args) > 0 && w.inMemory(&in.Args[0]) && w.nodes[in.Args[0].Reg.Index()].remat == in:
	case in.Op == mir.Undef:
		emit(in)
	case isCopy(in):
		w.rewriteCopy(in, emit)
	default:
		w.rewriteOperands(in, emit)
	}
}

func (w *standIns) rewriteCopy(in *mir.Inst, emit func(*mir.Inst)) {
	dst, src := &in.Args[0], &in.Args[1]
	delete(w.current, dst.Reg)
	recomputed := w.inMemory(src) && w.nodes[src.Reg.Index()].remat != nil
	switch direct := w.direct(in); {
	case recomputed && direct:
		emit(w.fetch(in, *dst, src.Reg))
	case direct:
		emit(in)
	default:
		between := w.newValue(value{seed: nowhere, stage: tiny})
		if w.inMemory(src) {
			emit(w.fetch(in, mir.Def(between), src.Reg))
		} else {
			emit(w.copyOf(in, between, src.Reg))
		}
		w.values[between.Index()].mustAccess = true
		src.Reg = between
		emit(in)
	}
}

func (w *standIns) rewriteOperands(in *mir.Inst, emit func(*mir.Inst)) {
	var after []*mir.Inst
	var tied []mir.Reg
	for i := range in.Args {
		if arg := &in.Args[i]; arg.Def && w.inMemory(arg) {
			tied = append(tied, arg.Reg)
		}
	}
	for i := range in.Args {
		arg := &in.Args[i]
		if arg.Def || !w.inMemory(arg) || w.foldAddress(in, i) {
			continue
		}
		r := arg.Reg
		if arg.Reg = w.reusable(r); arg.Reg == 0 {
			arg.Reg = w.fresh(r)
			emit(w.fetch(in, mir.Def(arg.Reg), r))
		}
	}
	for i := range in.Args {
		if arg := &in.Args[i]; arg.Def && slices.Contains(tied, arg.Reg) {
			r := arg.Reg
			if s := w.current[r]; s.used == w.index {
				arg.Reg = s.reg
			} else {
				arg.Reg = w.fresh(r)
			}
			after = append(after, w.copyOf(in, r, arg.Reg))
		}
	}
	emit(in)
	for _, store := range after {
		emit(store)
	}
}

// foldAddress makes a frame address the base of an access, if it can be one.
func (w *standIns) foldAddress(in *mir.Inst, index int) bool {
	remat := w.nodes[in.Args[index].Reg.Index()].remat
	if remat == nil || remat.Args[1].Kind != mir.KindSlot || in.Op.Width == 0 || index != in.Op.Base || in.Indexing != mir.NotIndexed {
		return false
	}
	next := in.Clone()
	next.Args[index] = remat.Args[1]
	if offset := &next.Args[index+1]; offset.Kind == mir.KindImm {
		next.Args[index].Imm, offset.Imm = next.Args[index].Imm+offset.Imm, 0
	}
	if len(w.listShapes(next, 0)) == 0 {
		return false
	}
	copy(in.Args, next.Args)
	*w.shapes.At(in) = shapeSet{}
	return true
}
