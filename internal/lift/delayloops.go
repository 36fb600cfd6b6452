package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A delay loop's only point is the time that it takes: it touches no memory outside the
// frame, calls nothing, and leaves nothing behind that the code after it reads.

// findIdleLoops notes the loops that pass the tests which need nothing of other units.
// The trace may be nil.
func (u *Unit) findIdleLoops(t *frameTrace) {
	u.idleLoops = slices.DeleteFunc(u.Func.FindLoops(), func(loop mir.Loop) bool {
		return slices.ContainsFunc(loop.Blocks, u.hasEffect) || t != nil && slices.ContainsFunc(loop.Blocks, t.leavesFrame)
	})
}

// findDelayLoops holds a function that has one.
func (u *Unit) findDelayLoops() {
	if len(u.idleLoops) == 0 {
		return
	}
	t, live := u.solveFrame(nil), u.Func.LivenessBy(liveIgnoringCalls)
	defer t.release()
	loaders := t.loaders()
	for _, loop := range u.idleLoops {
		if !slices.ContainsFunc(loop.Blocks, t.leavesFrame) && t.onlyCounts(loop, live, loaders) {
			u.Hold(hold.Errorf(hold.DelayLoop, "at %#x", loop.Blocks[0].Origin))
			return
		}
	}
}

// loaders holds, for the offset of each word of the frame, the blocks that load some of it.
type loaders map[int32][]*mir.Block

func (t *frameTrace) loaders() loaders {
	found := loaders{}
	t.replay(func(m *moment) {
		for at := m.ft.at &^ 3; m.inFrame && m.in.Op.Is(mir.Loads) && at < m.ft.extent().End; at += 4 {
			found[at] = append(found[at], m.block)
		}
	}, nil)
	return found
}

// outside reports whether a block other than some may load from an extent.
func (l loaders) outside(blocks mir.Bits, e mir.Extent) bool {
	for at := e.Start &^ 3; at < e.End; at += 4 {
		if slices.ContainsFunc(l[at], func(b *mir.Block) bool { return !blocks.Has(b.ID) }) {
			return true
		}
	}
	return false
}

// leavesFrame reports whether a block accesses memory that is neither the frame nor a constant.
func (t *frameTrace) leavesFrame(b *mir.Block) (leaves bool) {
	t.walk(b, func(m *moment) {
		leaves = leaves || !m.inFrame && m.in.Op.Is(mir.Loads|mir.Stores) && m.in.Find(mir.KindConst) == nil
	})
	return leaves
}

// liveIgnoringCalls leaves out the registers that calls and returns only might
// read, as a loop's counter is often left in one.
func liveIgnoringCalls(in *mir.Inst, after mir.RegSet) mir.RegSet {
	return after&^in.Kills() | in.Uses()&^in.Reads
}

func (u *Unit) hasEffect(b *mir.Block) bool {
	return slices.ContainsFunc(b.Insts, func(in *mir.Inst) bool {
		return in.Flow == mir.Call || in.Op.Is(mir.Effect|mir.System|mir.Exclusive) && !u.machine.IsNop(in)
	})
}

func (t *frameTrace) onlyCounts(loop mir.Loop, live mir.Liveness, loads loaders) bool {
	var written mir.RegSet
	var stored []mir.Extent
	var exits []*mir.Block
	counterRegs := 1
	inside := mir.NewBits(len(t.Func.Blocks))
	for _, b := range loop.Blocks {
		inside.Add(b.ID)
	}
	for _, b := range loop.Blocks {
		t.walk(b, func(m *moment) {
			if m.inFrame && m.in.Op.Is(mir.Stores) {
				stored = append(stored, m.ft.extent())
			}
			if m.in.Reads.Has(mir.FlagC) || t.machine.Expr(m.in).Kind == mir.LessUnsigned {
				counterRegs = 2 // a carry, so perhaps a counter of 64 bits
			}
			written |= m.in.Defs() & mir.GeneralRegs
		})
		for _, to := range b.Succs {
			if !inside.Has(to.ID) {
				exits = append(exits, to)
			}
		}
	}
	// A loop that carries several registers around computes something, and one
	// that carries nothing never ends or never repeats.
	carried := written & live.In[loop.Blocks[0].ID]
	if len(exits) == 0 || carried == 0 && len(stored) == 0 || carried.Len() > counterRegs {
		return false
	}
	for _, to := range exits {
		if left := written & live.In[to.ID]; left != 0 && !t.onlyWritesBack(to, left, live, loads) {
			return false
		}
	}
	return !slices.ContainsFunc(join(stored), func(word mir.Extent) bool {
		return loads.outside(inside, word) && t.loadsAfter(exits, word, slices.Clone(inside))
	})
}

// onlyWritesBack reports whether the code from a block on does no more with some registers than
// store them to variables that are never read again, as -O0 does with the counter of inline assembly.
func (t *frameTrace) onlyWritesBack(b *mir.Block, regs mir.RegSet, live mir.Liveness, loads loaders) bool {
	if len(b.Insts) == 1 && len(b.Succs) == 1 && b.Insts[0].Defs() == regs && b.Insts[0].Op.Width == 0 {
		b = b.Succs[0] // a delay slot steps the counter on the way out too
	}
	var words []mir.Extent
	used := false
	t.walk(b, func(m *moment) {
		reads, touches := liveIgnoringCalls(m.in, 0)&regs != 0, m.inFrame && slices.ContainsFunc(words, m.ft.extent().Overlaps)
		regs &^= m.in.Kills()
		switch {
		case reads && m.inFrame && m.in.Op.Is(mir.Stores) && len(loads[m.ft.at&^3]) > 0:
			words = append(words, m.ft.extent())
		case !reads && touches && m.in.Op.Is(mir.Loads) && !m.ft.Updates:
			regs |= m.made // Clang goes by way of a temporary
		case reads, touches:
			used = true
		}
	})
	return !used && regs&live.Out[b.ID] == 0 && !slices.ContainsFunc(words, func(word mir.Extent) bool {
		return t.loadsAfter(b.Succs, word, mir.NewBits(len(t.Func.Blocks)))
	})
}

// loadsAfter reports whether code from some blocks on can load what a word holds there,
// without entering a block that has been seen.
func (t *frameTrace) loadsAfter(from []*mir.Block, word mir.Extent, seen mir.Bits) bool {
	for pending := slices.Clone(from); len(pending) > 0; pending = pending[1:] {
		b := pending[0]
		if seen.Has(b.ID) {
			continue
		}
		seen.Add(b.ID)
		var first *mir.Inst
		t.walk(b, func(m *moment) {
			if first == nil && m.inFrame && m.ft.BaseArg >= 0 && word.Overlaps(m.ft.extent()) {
				first = m.in
			}
		})
		if first == nil {
			pending = append(pending, b.Succs...)
		} else if first.Op.Is(mir.Loads) {
			return true
		}
	}
	return false
}
