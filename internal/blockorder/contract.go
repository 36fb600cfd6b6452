// Package blockorder tidies the graph of a function in physical form, and orders its
// blocks so that as many edges as possible need no jump.
package blockorder

import (
	"slices"

	"github.com/zrelink/zrelink/internal/cost"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Machine is what these passes need to know of an instruction set.
type Machine interface {
	cost.Sizer
	Jump(to *mir.Block) *mir.Inst
	// Invert makes a conditional branch test the opposite, and reports whether it could.
	Invert(*mir.Inst) bool
	// BranchSize is the bytes of a conditional branch, or with nil of a jump, to so far
	// from its own start.
	BranchSize(in *mir.Inst, distance int32) int
	// GuardSize is the bytes that predicating so many instructions adds.
	GuardSize(count int) int
}

// Contract leads edges past empty blocks, drops branches that decide nothing, and
// joins each block to a successor that only it leads to.
func Contract(fn *mir.Func) {
	for changed := true; changed; {
		skipEmpty(fn)
		changed = false
		for _, b := range fn.Blocks {
			if last := b.Terminator(); last != nil && (last.Flow == mir.Jump || last.Flow == mir.Test) && last.Find(mir.KindBlock).Block() == b.Next {
				b.Remove(func(in *mir.Inst) bool { return in == last })
				changed = true
			}
		}
		fn.Prune()
	}
	for _, b := range fn.Blocks {
		for next := b.Next; next != nil && next != b && b.Terminator() == nil && b.Pad == nil && len(next.Preds) == 1 && !next.Named && next.ID != 0; next = b.Next {
			next.NoteAt(0, b.Notes)
			b.Insts, b.Next, b.Pad, b.Notes = append(b.Insts, next.Insts...), next.Next, next.Pad, next.Notes
			next.Insts, next.Next, next.Pad, next.Notes = nil, nil, nil, nil
		}
	}
	fn.Prune()
}

func skipEmpty(fn *mir.Func) {
	for _, b := range fn.Blocks {
		if len(b.Insts) > 0 || b.Next == nil || b.Next == b || b.ID == 0 {
			continue
		}
		// Its notes go where they are still true, or else become less precise.
		switch {
		case len(b.Next.Preds) == 1 && !b.Next.Named:
			b.Next.NoteAt(0, b.Notes)
		case len(b.Preds) == 1 && b.Preds[0].Terminator() == nil && !b.Named && len(b.Preds[0].Insts) > 0:
			b.Preds[0].Notes = slices.Concat(b.Preds[0].Notes, b.Notes)
		default:
			final(fn, b).NoteAt(0, mir.Forget(b.Notes))
		}
		b.Notes = nil
	}
	for _, b := range fn.Blocks {
		b.Retarget(func(to *mir.Block) *mir.Block { return final(fn, to) })
	}
}

// final is the first block with something in it that an edge leads to.
func final(fn *mir.Func, b *mir.Block) *mir.Block {
	for range fn.Blocks {
		if len(b.Insts) > 0 || b.Next == nil {
			break
		}
		b = b.Next
	}
	return b
}

func sizeOf(m Machine, insts []*mir.Inst) int {
	total := 0
	for _, in := range insts {
		total += cost.Of(m, in, 0)
	}
	return total
}

func returns(b *mir.Block) bool {
	last := b.Terminator()
	return last != nil && last.Flow == mir.Return && b.Next == nil
}

// ShareEpilogues keeps one of each set of equal blocks that only unmake the frame and
// return, if a jump to it is shorter or there is a branch already.
func ShareEpilogues(m Machine, fn *mir.Func) {
	var kept []*mir.Block
	shared := map[*mir.Block]*mir.Block{}
	for _, b := range slices.Backward(fn.Blocks) {
		if !returns(b) || b.Named || b.ID == 0 || slices.ContainsFunc(b.Insts, func(in *mir.Inst) bool { return in.Framing == nil }) {
			continue
		}
		i := slices.IndexFunc(kept, func(other *mir.Block) bool { return slices.EqualFunc(b.Insts, other.Insts, (*mir.Inst).SameAs) })
		if i < 0 {
			kept = append(kept, b)
			continue
		}
		shared[b] = kept[i]
		kept[i].Last().Reads |= b.Last().Reads
	}
	for _, b := range fn.Blocks {
		b.Retarget(func(to *mir.Block) *mir.Block {
			if other := shared[to]; other != nil && (b.Terminator() != nil || len(b.Insts) == 0 || sizeOf(m, to.Insts) > m.Size(m.Jump(to), 0)) {
				return other
			}
			return to
		})
	}
	fn.Prune()
}

// repeatReturns puts a return that is no longer than a jump in place of each jump to it.
func repeatReturns(m Machine, fn *mir.Func) {
	for _, b := range fn.Blocks {
		to := b.Next
		if to == nil || to == fn.Following(b) || b.Terminator() != nil || !returns(to) || sizeOf(m, to.Insts) > m.Size(m.Jump(to), 0) || b.Pad != nil {
			continue
		}
		at := len(b.Insts)
		for _, in := range to.Insts {
			b.Insts = append(b.Insts, in.Clone())
		}
		notes := b.Notes
		b.Next, b.Notes = nil, nil
		b.NoteAt(at, notes)
	}
	fn.Prune()
}
