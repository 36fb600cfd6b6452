package frame

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Promotion leaves holes in the slots that cannot shrink: the words that a caller leaves
// for argument registers, and the locals around an escaped address. Where each save is a
// store of its own, saves can go there.

// hole is a vacated word.
type hole struct {
	slot   *mir.Slot
	offset int32
}

// freeHoles returns the holes that no spill has taken, the caller's first.
func (l *layout) freeHoles(fn *mir.Func) (holes []hole) {
	if !l.SavesAnywhere(l.frame.InputSize) {
		return nil
	}
	for _, s := range l.frame.Slots {
		for _, offset := range s.Holes {
			if at := s.Origin + offset; s.Placement == mir.Incoming && at >= 0 && at < l.ABI().HomeBytes || s.Placement != mir.Incoming && s.Placed {
				holes = append(holes, hole{s, offset})
			}
		}
	}
	taken := map[hole]bool{}
	for _, in := range fn.Insts() {
		if arg := in.Find(mir.KindSpill); arg != nil {
			taken[hole{arg.Slot(), arg.Imm}] = true
		}
	}
	return slices.DeleteFunc(holes, func(h hole) bool { return taken[h] })
}

// arrangeInHoles is arrange with as many saves in holes as fit. Where a hole is depends on
// the arrangement, so each stands as its index until that is made.
func (l *layout) arrangeInHoles(holes []hole) (plan mir.FramePlan, saves []mir.Save, excess int32) {
	var indexes []int32
	for i := range holes {
		indexes = append(indexes, int32(i))
	}
	plan, saves, excess = l.arrange(indexes)
	for i, save := range saves {
		if save.Offset >= 0 {
			saves[i].Offset = holes[save.Offset].slot.Offset + holes[save.Offset].offset
		}
	}
	slices.SortFunc(saves, func(a, b mir.Save) int { return int(a.Offset - b.Offset) })
	return plan, saves, excess
}
