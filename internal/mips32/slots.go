package mips32

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// The instruction that fills a delay slot stands just before its branch, marked
// InSlot, and the encoder swaps the two. It runs after the branch has read its
// operands and written $ra, and before anything at the target.

func hasSlot(b *mir.Block, branch int) bool { return branch > 0 && b.Insts[branch-1].Hint.InSlot }

// rejoinSlots undoes the lifter's copying of a slot onto the edges of its branch.
func rejoinSlots(fn *mir.Func) {
	onlySlot := func(b *mir.Block) bool { return b != nil && len(b.Insts) == 1 && b.Insts[0].Hint.InSlot }
	gone := map[*mir.Block]bool{}
	for _, b := range fn.Blocks {
		branch := b.Terminator()
		if branch == nil || branch.Flow != mir.Test {
			continue
		}
		target := branch.Find(mir.KindBlock)
		taken := target.Block()
		if !onlySlot(taken) {
			continue
		}
		b.Insert(len(b.Insts)-1, taken.Insts[0])
		if *target, gone[taken] = mir.BlockAt(taken.Next), true; !branch.Hint.Likely {
			gone[b.Next], b.Next = true, b.Next.Next
		}
	}
	fn.Blocks = slices.DeleteFunc(fn.Blocks, func(b *mir.Block) bool { return gone[b] })
}

// searchDepth is how many instructions the filler looks past for a candidate.
const searchDepth = 16

// fillSlots fills what slots it can: from before the branch, which always saves a
// nop, and else from where the branch leads.
func (m *Machine) fillSlots(fn *mir.Func) {
	for _, b := range fn.Blocks {
		for i, in := range b.Insts {
			if m.Delayed(in) {
				m.fillFromAbove(b, i)
			}
		}
	}
	f := &slotFiller{Machine: m, fn: fn, liveIn: fn.Liveness().In, tails: map[*mir.Block]*mir.Block{}}
	for _, fill := range []func(*mir.Block) bool{f.moveFromSuccessor, f.copyFromTarget} {
		for _, b := range fn.Blocks {
			if last := b.Terminator(); last != nil && last.Find(mir.KindBlock) != nil && !hasSlot(b, len(b.Insts)-1) {
				fill(b)
			}
		}
	}
	f.splitTargets()
}

// fitsSlot reports whether an instruction may be in any delay slot. Those that deal
// with the system have hazards, and a trap there would be reported at the branch.
func fitsSlot(in *mir.Inst) bool {
	return in.Flow == mir.Onward && !in.Hint.InSlot && !in.Glued &&
		(!in.Op.Is(mir.Effect) || slices.ContainsFunc(in.Args, func(arg mir.Operand) bool { return arg.IsFloat() }))
}

// independent reports whether two neighbours may change places.
func (m *Machine) independent(a, b *mir.Inst) bool {
	if (a.Defs()&(b.Uses()|b.Defs())|b.Defs()&a.Uses())&^zero.Set() != 0 || !fitsSlot(a) || !fitsSlot(b) {
		return false
	}
	if a.Op.Is(mir.Effect) && b.Op.Is(mir.Effect) {
		return false
	}
	// Unwind data follows the order of a frame's own instructions.
	if a.Framing != nil || b.Framing != nil || m.mayBeFraming(a) && m.mayBeFraming(b) {
		return false
	}
	return !m.touchesMemory(a) || !m.touchesMemory(b)
}

// mayBeFraming reports whether an instruction of a kept frame could be a save or restore.
func (m *Machine) mayBeFraming(in *mir.Inst) bool {
	return in.Defs()&mir.Regs(sp, fp) != 0 || in.Op.Width > 0 && in.Args[1].Is(sp) && (m.abi.Preserved|linkage).Has(in.Args[0].Reg)
}

func (m *Machine) touchesMemory(in *mir.Inst) bool {
	return in.Op.Is(mir.Loads|mir.Stores) && !m.Pure(in)
}

// suits reports whether an instruction that stands just before a branch may go after it.
func suits(in, branch *mir.Inst) bool {
	operands := mir.RegSet(0)
	for _, arg := range branch.Explicit() {
		if arg.IsUse() {
			operands |= arg.Reg.Set()
		}
	}
	// Only a routine that makes the saves is described as knowing of a move of sp there.
	opens := branch.Framing != nil && branch.Framing.ReturnIn != 0
	if branch.Flow == mir.Call && ((in.Uses() | in.Defs()).Has(ra) || in.Defs()&mir.Regs(sp, fp) != 0 && !opens) {
		return false
	}
	return fitsSlot(in) && in.Defs()&operands&^zero.Set() == 0 && (!in.Op.Is(mir.Effect) || !branch.Op.Is(mir.Effect))
}

// fillerAbove is the index of the instruction that can sink into a branch's slot, or -1.
func (m *Machine) fillerAbove(insts []*mir.Inst, branch int) int {
	for i := branch - 1; i >= max(0, branch-searchDepth) && fitsSlot(insts[i]); i-- {
		in, passed := insts[i], insts[i+1:branch]
		if suits(in, insts[branch]) && !slices.ContainsFunc(passed, func(other *mir.Inst) bool { return !m.independent(in, other) }) &&
			(len(passed) == 0 || !m.mayBeFraming(in)) {
			return i
		}
	}
	return -1
}

func (m *Machine) fillFromAbove(b *mir.Block, branch int) {
	if i := m.fillerAbove(b.Insts, branch); i >= 0 {
		b.Sink(i, branch-1)
		b.Insts[branch-1].Hint.InSlot = true
	}
}

// slotFiller fills slots from the blocks that branches lead to.
type slotFiller struct {
	*Machine
	fn     *mir.Func
	liveIn []mir.RegSet
	// tails holds, for a block whose first instruction was copied, the rest of it.
	tails map[*mir.Block]*mir.Block
}

// early returns the index of the first instruction of a block that ok accepts and
// that could be the block's first, or -1.
func (f *slotFiller) early(b *mir.Block, ok func(*mir.Inst) bool) int {
	for i, in := range b.Insts[:min(len(b.Insts), searchDepth)] {
		if !fitsSlot(in) {
			break
		}
		if ok(in) && !slices.ContainsFunc(b.Insts[:i], func(other *mir.Inst) bool { return !f.independent(in, other) }) &&
			(i == 0 || !f.mayBeFraming(in)) {
			return i
		}
	}
	return -1
}

// harmless reports whether an instruction may also run on the way to another block.
func (f *slotFiller) harmless(in *mir.Inst, other *mir.Block) bool {
	if other == nil {
		return true
	}
	reload := in.Op == opLW && in.Args[1].Is(sp) && (in.Framing != nil || in.Args[0].Is(gp))
	// A register that is dead only because nothing returns may still be the caller's.
	callers := in.Defs()&(f.abi.Preserved|linkage) != 0 && f.fn.Frame == nil && f.liveIn[other.ID]&(f.abi.Preserved|linkage) == 0
	return (f.Pure(in) || reload) && in.Defs()&(f.liveIn[other.ID]|f.fn.Reserved) == 0 && !callers
}

func (f *slotFiller) edges(b *mir.Block) (taken, next *mir.Block) {
	return b.Last().Find(mir.KindBlock).Block(), b.Next
}

func owned(b *mir.Block) bool { return b != nil && len(b.Preds) == 1 && !b.Named && b.ID != 0 }

// moveFromSuccessor takes an instruction out of a block that only this one leads to.
func (f *slotFiller) moveFromSuccessor(b *mir.Block) bool {
	taken, next := f.edges(b)
	if taken == next {
		return false
	}
	if owned(taken) && owned(next) {
		twin := -1
		if i := f.early(taken, func(in *mir.Inst) bool {
			twin = f.early(next, in.SameAs)
			return twin >= 0 && in.Framing == nil
		}); i >= 0 {
			next.Hoist(twin)
			return f.fill(b, taken.Hoist(i))
		}
	}
	for _, pair := range [][2]*mir.Block{{next, taken}, {taken, next}} {
		if from, other := pair[0], pair[1]; owned(from) && from != b {
			if i := f.early(from, func(in *mir.Inst) bool { return f.harmless(in, other) }); i >= 0 {
				return f.fill(b, from.Hoist(i))
			}
		}
	}
	return false
}

// copyFromTarget repeats the target's first instruction and branches past it. That
// saves time, and space too once nothing else leads to the original.
func (f *slotFiller) copyFromTarget(b *mir.Block) bool {
	taken, next := f.edges(b)
	if taken == next || len(taken.Insts) == 0 || !fitsSlot(taken.Insts[0]) || !f.harmless(taken.Insts[0], next) {
		return false
	}
	if f.tails[taken] == nil {
		f.tails[taken] = &mir.Block{Origin: taken.Origin, Depth: taken.Depth}
	}
	*b.Last().Find(mir.KindBlock) = mir.BlockAt(f.tails[taken])
	in := taken.Insts[0].Clone()
	in.Disown()
	return f.fill(b, in)
}

func (f *slotFiller) fill(b *mir.Block, in *mir.Inst) bool {
	branch := b.Last()
	in.Hint.InSlot, in.Origin, in.Framing = true, branch.Origin, branch.Framing
	in.Notes, branch.Notes = branch.Notes, nil
	b.Insert(len(b.Insts)-1, in)
	return true
}

// splitTargets gives the copied instructions blocks of their own, and drops those
// that nothing leads to any more.
func (f *slotFiller) splitTargets() {
	blocks := f.fn.BlockList(len(f.fn.Blocks) + len(f.tails))
	for _, b := range f.fn.Blocks {
		blocks = append(blocks, b)
		if tail := f.tails[b]; tail != nil {
			notes := b.Insts[0].Hoisted()
			tail.Insts, tail.Next, tail.Pad, tail.Notes = b.Insts[1:], b.Next, b.Pad, b.Notes
			b.Insts, b.Next, b.Pad, b.Notes = b.Insts[:1:1], tail, nil, nil
			tail.NoteAt(0, notes)
			blocks = append(blocks, tail)
		}
	}
	f.fn.Blocks = blocks
	f.fn.Prune()
}
