package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
)

// scanned is what the instructions of a function show, each taken alone.
type scanned struct {
	// mayLeave says that one could leave it for good.
	mayLeave bool
	// writes is registers that it is sure to overwrite on some path.
	writes cpu.Set
}

func (f *function) scanCode() (found scanned) {
	var b cpu.Builder
	s := f.at[Old].section
	for at := (cpu.Position{Offset: f.Start, Mode: f.mode}); at.Offset < f.End; {
		if end := s.dataEnd(at.Offset); end > at.Offset {
			at.Offset = end
			continue
		}
		b.Reset()
		inst, known := f.unit.Decode(&b, &s.Code, at)
		if !known {
			return scanned{mayLeave: true}
		}
		found.writes = found.writes.Or(writes(inst.Steps))
		for _, step := range inst.Steps {
			found.mayLeave = found.mayLeave || f.mayLeaveBy(step, inst.Next.Offset)
			if step.Kind == cpu.Jump && step.Attr&cpu.Links != 0 && step.A.Loc != cpu.Here && !s.namesOwnCode(at.Offset) {
				found.writes = found.writes.Or(f.unit.Scratch)
			}
		}
		at = inst.Next
	}
	return found
}

// namesOwnCode reports whether a relocation of the instruction at an offset names what the file defines.
func (s *section) namesOwnCode(offset uint32) bool {
	return slices.ContainsFunc(s.RefsIn(offset, offset+1), func(ref cpu.Ref) bool { return ref.Symbol != nil && ref.Symbol.Section != nil })
}

func writes(steps []cpu.Step) (set cpu.Set) {
	for i := range steps {
		set = set.Or(cpu.Of(steps[i].Dst))
	}
	return set
}

// mayLeaveBy reports whether a step of the instruction that ends at an offset could leave for good.
func (f *function) mayLeaveBy(step cpu.Step, end uint32) bool {
	if step.Kind != cpu.Jump || step.Attr&cpu.Links != 0 {
		return step.Attr&cpu.Final != 0
	}
	if step.A.Loc == cpu.Here {
		return step.A.K < f.Start || step.A.K >= f.End
	}
	readsTable := len(f.entries) > 0 || f.at[Old].kindAt(end+2) == 'd'
	return step.Attr&cpu.Leaves != 0 || step.A.Loc == cpu.Linked || step.A.Loc == f.unit.Link || !readsTable
}
