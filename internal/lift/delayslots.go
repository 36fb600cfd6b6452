package lift

import (
	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// addDelayed dissolves a delay slot. Its instruction goes before the branch if
// that means the same, and else on each edge that executes it.
func (b *builder) addDelayed(index int) *hold.Error {
	slotLine, entered := &b.listing.Lines[index+1], b.leaders[index+1]
	branch, slot := b.listing.Lines[index].Inst, slotLine.Inst
	if entered != nil {
		slot = slot.Clone()
	}
	slot.Hint.InSlot = true
	operands, links := operandRegs(branch)
	named, made := operandRegs(slot)
	conflict := (made|slot.Writes)&operands&^branch.Reads&^b.abi.Untouchable != 0
	// A floating-point compare sets state that no operand shows.
	conflict = conflict || branch.Op.Is(mir.Effect) && slot.Op.Is(mir.Effect) && !slot.Op.Is(mir.Stores) && len(slot.Args) > 0 && !slot.Args[0].Def
	switch {
	case slot.Flow != mir.Onward || slot.Op.Is(mir.System),
		(named|made|slot.Reads|slot.Writes)&(links|branch.Writes) != 0,
		(conflict || branch.Hint.Likely) && (branch.Flow != mir.Test || branch.Find(mir.KindBlock) == nil):
		return hold.Errorf(hold.Instruction, "the delay slot at %#x", slotLine.Start)
	case b.machine.IsNop(slot):
		b.add(index)
	case !conflict && !branch.Hint.Likely:
		b.put(slot)
		b.add(index)
	default:
		from := b.current
		b.add(index)
		target := from.Last().Find(mir.KindBlock)
		b.current = nil
		b.open(&mir.Block{Origin: slotLine.Start, Insts: []*mir.Inst{slot}, Next: target.Block()})
		*target, b.current = mir.BlockAt(b.current), from
		if !branch.Hint.Likely {
			b.open(&mir.Block{Origin: slotLine.Start, Insts: []*mir.Inst{slot.Clone()}})
		}
	}
	if entered != nil {
		if b.current != nil {
			b.current.Next = b.blockAt(slotLine.End)
		}
		b.current = nil
		b.open(entered)
		b.add(index + 1)
	}
	return nil
}
