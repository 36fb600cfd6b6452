package arm32

import (
	"math/bits"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// window is one instruction of a block in physical form, with its surroundings.
type window struct {
	*Machine
	b     *mir.Block
	index int
	in    *mir.Inst
	after []mir.RegSet
	free  mir.RegSet
}

// lookAround is how many instructions an idiom may span.
const lookAround = 8

// Peephole applies ARM's idioms to one instruction in physical form.
func (m *Machine) Peephole(b *mir.Block, index int, after []mir.RegSet, free mir.RegSet) bool {
	w := &window{m, b, index, b.Insts[index], after, free}
	switch in := w.in; {
	case in.Cond != mir.Always:
		return false
	case in.Op == opCMP && len(in.Args) == 2:
		return w.dropCompare()
	case in.Op == opTST || in.Op == opAND && in.Writes != 0 && !after[index].Has(in.Args[0].Reg):
		return w.testByShift()
	case in.Op.Width > 0 && in.Indexing == mir.NotIndexed && in.Flow == mir.Onward:
		return w.autoIndex()
	}
	return false
}

func (w *window) remove(in *mir.Inst) {
	w.b.Remove(func(other *mir.Inst) bool { return other == in })
}

// loneReader returns the block's branch if it alone reads the flags that the
// instruction sets, or nil.
func (w *window) loneReader() *mir.Inst {
	last := len(w.b.Insts) - 1
	if branch := w.b.Insts[last]; branch.Flow == mir.Jump && w.after[last]&mir.Flags == 0 &&
		!slices.ContainsFunc(w.b.Insts[w.index+1:last], func(in *mir.Inst) bool { return (in.Uses()|in.Defs())&mir.Flags != 0 }) {
		return branch
	}
	return nil
}

// keepsFlags reports whether the flags can live across instructions at no cost.
func (w *window) keepsFlags(from, to int) bool {
	for i := from; i < to; i++ {
		in := w.b.Insts[i]
		if (in.Uses()|in.Defs())&mir.Flags != 0 || w.Size(in, w.after[i]|mir.Flags) != w.Size(in, w.after[i]) {
			return false
		}
	}
	return true
}

// dropCompare lets a neighbour set the flags that a compare would: one that
// subtracts the same values, or, for a test of zero or sign, that makes the value.
func (w *window) dropCompare() bool {
	a, b, needed := w.in.Args[0], w.in.Args[1], w.after[w.index]&mir.Flags
	var cond mir.Cond
	branch := w.loneReader()
	if b.IsImm(0) && branch != nil {
		// Subtracting 0 never overflows.
		if cond = map[mir.Cond]mir.Cond{mir.GE: mir.PL, mir.LT: mir.MI}[branch.Cond]; cond != mir.Always {
			needed = mir.FlagN.Set()
		}
	}
	operands := w.in.Uses()
	try := func(i int) bool {
		in, e := w.b.Insts[i], w.Expr(w.b.Insts[i])
		next := in.Clone()
		makes := b.IsImm(0) && needed&^stateNZ == 0 && (i < w.index && in.Args[0].Is(a.Reg) || e.Kind == mir.Move && e.A.Is(a.Reg))
		subtracts := in.Op == opSUB && e.A.Is(a.Reg) && e.B.Kind == b.Kind && e.B.Reg == b.Reg && e.B.Imm == b.Imm && e.B.Shift == b.Shift
		switch {
		case e.Kind == mir.Opaque || in.Framing != nil || e.A.Kind == mir.KindSlot || in.Defs().Has(sp):
			return false
		case makes && in.Op == mir.Copy:
			next.Op = opMOV
		case makes:
		case e.Kind == mir.Move && e.A.Is(a.Reg) && b.IsImm(0):
			next = inst(opSUB, in.Args[0], e.A, b)
		case !subtracts || i < w.index && in.Defs()&operands != 0:
			return false
		}
		next.Writes = in.Writes | needed
		if operations.Family(next.Op).Flags&needed != needed || in.Writes&w.after[i]&^needed != 0 {
			return false
		}
		// A core that can set the flags for nothing is no slower for it.
		size := w.Size(next, w.after[i]|needed)
		if size == 0 || size-w.Size(in, w.after[i]) >= w.Size(w.in, w.after[w.index]) {
			return false
		}
		in.Become(next)
		if w.remove(w.in); cond != mir.Always {
			branch.Cond = cond
		}
		return true
	}
	for i := w.index - 1; i >= max(0, w.index-lookAround); i-- {
		in := w.b.Insts[i]
		if len(in.Args) > 0 && try(i) {
			return true
		}
		if in.Defs()&operands != 0 || !w.keepsFlags(i, i+1) {
			break
		}
	}
	for i := w.index + 1; i < min(len(w.b.Insts), w.index+lookAround); i++ {
		in := w.b.Insts[i]
		if (in.Uses()|in.Defs())&mir.Flags != 0 {
			break
		}
		if len(in.Args) > 0 && try(i) {
			return true
		}
		if in.Defs()&operands != 0 {
			break
		}
	}
	return false
}

// testByShift tests one bit, or the lowest or highest few, by shifting the rest out.
func (w *window) testByShift() bool {
	args := w.in.Args
	value, mask := args[len(args)-2], args[len(args)-1]
	live := w.after[w.index]
	free := (w.free | w.in.Defs()) & lowRegs &^ live
	if mask.Kind != mir.KindImm || free == 0 || live&mir.Flags != mir.FlagZ.Set() || !w.codec.thumb {
		return false
	}
	k := uint32(mask.Imm)
	shift := func(op *mir.Op, amount int, flag mir.Reg) bool {
		next := inst(op, mir.Def(free.First()), value, mir.Imm(int32(amount)))
		if next.Writes = flag.Set(); w.Size(next, flag.Set()) != 2 || w.Size(w.in, live) == 2 {
			return false
		}
		w.in.Notes = w.in.Disown()
		w.in.Become(next)
		return true
	}
	switch branch := w.loneReader(); {
	case k&(k+1) == 0:
		return shift(opLSL, bits.LeadingZeros32(k), mir.FlagZ)
	case ^k&(^k+1) == 0:
		return shift(opLSR, bits.TrailingZeros32(k), mir.FlagZ)
	case k&(k-1) == 0 && branch != nil && shift(opLSL, bits.LeadingZeros32(k), mir.FlagN):
		branch.Cond = map[mir.Cond]mir.Cond{mir.EQ: mir.PL, mir.NE: mir.MI}[branch.Cond]
		return true
	}
	return false
}

// autoIndex merges a step of an access's base into the access.
func (w *window) autoIndex() bool {
	base, offset := w.in.Args[w.in.Op.Base], w.in.Args[w.in.Op.Base+1]
	if !base.IsPlain() || base.Reg == sp || offset.Kind != mir.KindImm || w.in.Defs().Has(base.Reg) || w.in.Find(mir.KindSpill) != nil {
		return false
	}
	for _, direction := range []int{1, -1} {
		for i := w.index + direction; i >= 0 && i < len(w.b.Insts) && (i-w.index)*direction <= lookAround; i += direction {
			step := w.b.Insts[i]
			if !(step.Uses() | step.Defs()).Has(base.Reg) && step.Flow == mir.Onward {
				continue
			}
			e := w.Expr(step)
			if e.Kind == mir.Sub {
				e.Kind, e.B.Imm = mir.Add, -e.B.Imm
			}
			if e.Kind == mir.Add && step.Writes == 0 && step.Args[0].Is(base.Reg) && e.A.Is(base.Reg) && e.B.Kind == mir.KindImm &&
				w.mergeStep(i, e.B.Imm) {
				return true
			}
			break
		}
	}
	return false
}

func (w *window) mergeStep(index int, k int32) bool {
	step, next := w.b.Insts[index], w.in.Clone()
	offset := &next.Args[next.Op.Base+1]
	// From the base as it was before the step.
	from := offset.Imm
	if index < w.index {
		from += k
	}
	switch from {
	case 0:
		next.Indexing = mir.PostIndexed
	case k:
		next.Indexing = mir.PreIndexed
	default:
		return false
	}
	offset.Imm = k
	next.Args = append(next.Args, mir.Def(step.Args[0].Reg))
	live := w.after[w.index]
	if size := w.Size(next, live); size == 0 || size > w.Size(w.in, live)+w.Size(step, w.after[index]) {
		return false
	}
	if index < w.index {
		next.Args[len(next.Args)-1].Home = step.Args[0].Home
	} else {
		step.Notes = step.Hoisted()
	}
	w.in.Become(next)
	w.remove(step)
	return true
}

// FuseBranch makes cbz or cbnz of a compare with zero and its branch.
func (m *Machine) FuseBranch(b *mir.Block, liveOut mir.RegSet, commit bool) int {
	branch := b.Terminator()
	if !m.codec.thumb || !m.has(hasCBZ) || branch == nil || branch.Flow != mir.Jump || liveOut&mir.Flags != 0 ||
		branch.Cond != mir.EQ && branch.Cond != mir.NE {
		return 0
	}
	var written mir.RegSet
	for _, in := range slices.Backward(b.Insts[:len(b.Insts)-1]) {
		if (in.Uses()|in.Defs())&mir.Flags == 0 {
			written |= in.Defs()
			continue
		}
		if in.Op != opCMP || in.Cond != mir.Always || !in.Args[1].IsImm(0) || !(lowRegs &^ written).Has(in.Args[0].Reg) {
			return 0
		}
		if commit {
			op := map[mir.Cond]*mir.Op{mir.EQ: opCBZ, mir.NE: opCBNZ}[branch.Cond]
			branch.Op, branch.Cond, branch.Flow, branch.Args = op, mir.Always, mir.Test, []mir.Operand{in.Args[0], branch.Args[0]}
			b.Remove(func(other *mir.Inst) bool { return other == in })
		}
		return 2
	}
	return 0
}
