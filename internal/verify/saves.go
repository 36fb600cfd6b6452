package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
)

// A store to an own cell is not compared, though it lies where pointers or callees might reach.
// Only the old code's use of that word on the same path shows that none does.

// inNewFrame is where an offset in a side's frame is in the new one.
func (p *proof) inNewFrame(side Side, offset int32) int32 {
	if moved, ok := p.frameOffset(New, p.expose(p.Offset(p.stack[side], uint32(offset)))); ok {
		return moved
	}
	return offset
}

// noteSave records a store to an own cell.
func (p *proof) noteSave(s *state, side Side, offset int32) {
	const most = 64
	offset = p.inNewFrame(side, offset)
	i := slices.Index(p.saves, offset)
	if i < 0 {
		i, p.saves = len(p.saves), append(p.saves, offset)
	}
	if i >= most {
		p.giveUp("too many registers are saved")
	}
	if p.everSaved[side] |= 1 << i; side == Old {
		s.saved, s.owed = s.saved|1<<i, s.owed&^(1<<i)
	} else {
		s.owed |= 1 << i &^ s.saved
	}
}

// noteStore records that bytes hold something that pointers may reach.
func (p *proof) noteStore(s *state, side Side, c cell) {
	if s.saved == 0 || side == Old {
		return
	}
	for i, offset := range p.saves {
		if (Extent{offset, offset + 4}).overlaps(c.offset, c.end()) {
			s.saved &^= 1 << i
		}
	}
}

// checkOwed requires that the old code has caught up with the saves of the new, at a call or a return.
func (p *proof) checkOwed(s *state) {
	if s.owed != 0 {
		p.differ(misplacedSave)
	}
}

// checkSaves covers the paths that come to neither.
func (p *proof) checkSaves() {
	if p.everSaved[New]&^p.everSaved[Old] != 0 {
		p.last = [2]*point{}
		p.differ(misplacedSave)
	}
}

const misplacedSave = "a register is saved where something else may be"

// savesGP reports whether a store is of the global pointer. In a static process, new code may
// use that register for anything.
func (p *proof) savesGP(side Side, store *cpu.Step, v value) bool {
	return store.B.Loc == p.unit.GP && (side == Old || !p.process || p.function.Fate == Kept || p.force(v) == p.globalPointer)
}

// isFirstSave reports whether a value is one of the caller's that no cell has yet.
func (p *proof) isFirstSave(h *half, v value) bool {
	return p.isCallers(v) && !slices.ContainsFunc(h.cells, func(c cell) bool { return c.own && c.value == v })
}

// isNeverRestored reports whether a store pushes a callee-saved register that the old code does
// not write, and so only makes room.
func (p *proof) isNeverRestored(store *cpu.Step, v value) bool {
	return store.Attr&cpu.Stacked != 0 && p.unit.Preserved.Less(p.written).Has(store.B.Loc) && v == p.entry[Old][store.B.Loc]
}

// checkKeptInRegisters refuses old code that has one of its caller's registers only in another
// at a call. That is no save, but a global register variable, which the callee may use.
func (p *proof) checkKeptInRegisters(h *half) {
	if p.exact || p.function.Fate == Kept {
		return
	}
	for r := range p.unit.Preserved.And(p.general).All() {
		if v := h.regs[r]; p.isCallers(v) && v != p.returnAddress && v != p.entry[Old][r] &&
			!slices.ContainsFunc(h.cells, func(c cell) bool { return c.value == v }) {
			p.differ("the old code keeps a register of its caller in a variable")
		}
	}
}
