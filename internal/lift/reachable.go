package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// endRun deals with data, or the unit's end, after an instruction. Control gets
// there only from a call that does not return, or where the source said that it
// cannot.
func (b *builder) endRun(end uint32) *hold.Error {
	last := b.fn.Blocks[len(b.fn.Blocks)-1]
	b.dataAfter[end] = last
	if b.current == nil {
		return nil
	}
	b.current = nil
	passed := false
	for _, block := range slices.Backward(b.fn.Blocks) {
		for _, in := range slices.Backward(block.Insts) {
			switch {
			case b.machine.IsNop(in):
			case in.Cond == mir.Always && (in.Flow == mir.Call || in.Op.Is(mir.System) || in.EndsBlock() && in.Flow != mir.Test && !passed):
				return nil
			case in.Flow == mir.Onward && b.text.Compiled:
				passed = true
			default:
				return hold.Errorf(hold.FixedDistance, "runs on past %#x", end)
			}
		}
	}
	return hold.Errorf(hold.FixedDistance, "runs on past %#x", end)
}

// checkReachable refuses code that no known edge leads to, as an unknown one may.
// A little padding is fine; a lot is there to put something at a fixed offset. So is
// what a compiler leaves behind when it copies instructions into delay slots.
func (b *builder) checkReachable() *hold.Error {
	const mostPadding = 7
	leftovers := b.text.Compiled && !b.computedGoto && b.delays
	b.fn.Link()
	reached := make([]bool, len(b.fn.Blocks))
	for _, block := range b.fn.ReversePostorder() {
		reached[block.ID] = true
	}
	for _, block := range b.fn.Blocks {
		last := block.Last()
		if reached[block.ID] || leftovers && (block.Next != nil || last != nil && last.Flow == mir.Jump) || b.text.Compiled && copiedToSlot(block) {
			continue
		}
		if len(block.Insts) > mostPadding || slices.ContainsFunc(block.Insts, func(in *mir.Inst) bool { return !b.machine.IsNop(in) }) {
			return hold.Errorf(hold.Unreachable, "at %#x", block.Origin)
		}
	}
	return nil
}

// copiedToSlot reports whether a block is one instruction that a branch has taken into its
// delay slot, in order to go past it.
func copiedToSlot(block *mir.Block) bool {
	return len(block.Insts) == 1 && block.Next != nil && slices.ContainsFunc(block.Next.Preds, func(from *mir.Block) bool {
		return slices.ContainsFunc(from.Insts, func(in *mir.Inst) bool { return in.Hint.InSlot && in.SameAs(block.Insts[0]) })
	})
}
