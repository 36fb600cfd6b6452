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
	// callees is the functions of its own file that it names in a jump.
	callees []*function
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
			if step.Kind == cpu.Jump {
				f.scanJump(&found, step, at.Offset)
			}
		}
		at = inst.Next
	}
	return found
}

// scanJump takes in a jump of the instruction at an offset.
func (f *function) scanJump(found *scanned, jump cpu.Step, offset uint32) {
	s := f.at[Old].section
	var callee *function
	switch refs := s.RefsIn(offset, offset+1); {
	case jump.A.Loc == cpu.Here:
		callee = s.entryAt(jump.A.K &^ 1)
	case len(refs) > 0 && refs[0].Symbol != nil && refs[0].Symbol.Section != nil:
		callee = f.unit.sections[refs[0].Symbol.Section].entryAt((refs[0].Symbol.Value + refs[0].Addend) &^ 1)
	case jump.Attr&cpu.Links != 0 || jump.A.Loc == cpu.Linked:
		found.writes = found.writes.Or(f.unit.Scratch)
	}
	if callee != nil {
		found.callees = append(found.callees, callee)
	}
}

// overwrites is registers that the old code, or what it calls, writes on some path. A compiler may
// count on a callee for any other.
func (f *function) overwrites() (set cpu.Set) {
	const mostFunctions = 24
	seen := []*function{f}
	for i := 0; i < len(seen); i++ {
		found := seen[i].scan()
		set = set.Or(found.writes)
		for _, callee := range found.callees {
			if len(seen) < mostFunctions && !slices.Contains(seen, callee) {
				seen = append(seen, callee)
			}
		}
	}
	return set
}

// spent is the general scratch registers that carry nothing back from the old code, unless they are
// its results by the ABI.
func (f *function) spent() cpu.Set {
	u := f.unit
	set := f.overwrites().And(u.Scratch).And(cpu.Span(0, u.Link)).Less(cpu.Of(u.GP))
	if !f.compiled { // Assembly may return something anywhere, and its contract then says so.
		return set.And(cpu.Of(u.Args...)).Less(f.Contract.Results)
	}
	return set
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
