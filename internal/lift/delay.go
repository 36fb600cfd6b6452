package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// findDelayLoops holds a function with a loop whose only point is the time that it
// takes: one that touches no memory outside the frame, calls nothing, and leaves
// nothing behind that the code after it reads.
func (u *Unit) findDelayLoops() {
	var t *frameTrace
	var live mir.Liveness
	for _, loop := range u.Func.FindLoops() {
		if slices.ContainsFunc(loop.Blocks, u.hasEffect) {
			continue
		}
		if t == nil {
			t, live = u.traceFrame(), u.Func.LivenessBy(liveIgnoringCalls)
		}
		if t.onlyCounts(loop, live) {
			u.Hold(hold.Errorf(hold.DelayLoop, "at %#x", loop.Blocks[0].Origin))
			return
		}
	}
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

func (t *frameTrace) onlyCounts(loop mir.Loop, live mir.Liveness) bool {
	var written mir.RegSet
	var stored []mir.Extent
	var exits []*mir.Block
	counterRegs := 1
	for _, b := range loop.Blocks {
		s := t.entry[b.ID]
		for _, in := range b.Insts {
			ft, inFrame := t.transferOf(&s, in)
			if !inFrame && in.Op.Is(mir.Loads|mir.Stores) && in.Find(mir.KindConst) == nil {
				return false
			}
			if inFrame && in.Op.Is(mir.Stores) {
				stored = append(stored, mir.Extent{Start: ft.at, End: ft.at + ft.Size()})
			}
			if in.Reads.Has(mir.FlagC) || t.machine.Expr(in).Kind == mir.LessUnsigned {
				counterRegs = 2 // a carry, so perhaps a counter of 64 bits
			}
			written |= in.Defs() & mir.GeneralRegs
			t.step(&s, in)
		}
		for _, to := range b.Succs {
			if !slices.Contains(loop.Blocks, to) {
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
		if written&live.In[to.ID] != 0 {
			return false
		}
	}
	return !t.readsAfter(exits, stored, loop)
}

// readsAfter reports whether code outside a loop can load what the loop stored.
func (t *frameTrace) readsAfter(work []*mir.Block, stored []mir.Extent, loop mir.Loop) bool {
	for _, word := range joinExtents(stored) {
		seen, pending := mir.NewBits(len(t.Func.Blocks)), slices.Clone(work)
		for _, b := range loop.Blocks {
			seen.Add(b.ID)
		}
	search:
		for len(pending) > 0 {
			b := pending[0]
			if pending = pending[1:]; seen.Has(b.ID) {
				continue
			}
			seen.Add(b.ID)
			s := t.entry[b.ID]
			for _, in := range b.Insts {
				if ft, ok := t.transferOf(&s, in); ok && ft.BaseArg >= 0 && word.Overlaps(mir.Extent{Start: ft.at, End: ft.at + ft.Size()}) {
					if in.Op.Is(mir.Loads) {
						return true
					}
					continue search
				}
				t.step(&s, in)
			}
			pending = append(pending, b.Succs...)
		}
	}
	return false
}
