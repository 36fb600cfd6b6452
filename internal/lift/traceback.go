package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// place is the point before an instruction.
type place struct {
	block *mir.Block
	index int
}

// traceBack calls found on each instruction that may have computed what a
// location holds at a place, looking through copies and through spills at a
// fixed offset from sp. It fails if found does, or if the value comes from the
// caller. Paths through a call that overwrites the register do not count: they
// are fall-throughs from calls that do not return.
func (b *builder) traceBack(from place, loc mir.Location, found func(*mir.Inst, place) bool) bool {
	return b.traceBackOnce(map[query]bool{}, from, loc, found)
}

// query asks what a location holds at a place.
type query struct {
	place
	loc mir.Location
	// under is a predicate that holds, if no flag has changed since.
	under mir.Cond
}

// traceBackOnce is traceBack without the queries that have been seen already.
func (b *builder) traceBackOnce(seen map[query]bool, from place, loc mir.Location, found func(*mir.Inst, place) bool) bool {
	abi, complete := b.abi, true
	work := []query{{from, loc, from.block.Insts[from.index].Cond}}
search:
	for len(work) > 0 {
		q := work[len(work)-1]
		if work = work[:len(work)-1]; seen[q] {
			continue
		}
		seen[q] = true
		for q.index > 0 {
			q.index--
			in := q.block.Insts[q.index]
			if in.Writes&mir.Flags != 0 {
				q.under = mir.Always
			}
			source, writes := b.sourceOf(in, q.loc, abi.SP)
			switch {
			case !writes || q.under != mir.Always && in.Cond == q.under.Not():
				continue
			case source != 0:
				work = append(work, query{q.place, source, mir.Always})
			case !found(in, q.place):
				return false
			}
			if in.Cond == mir.Always || in.Cond == q.under {
				continue search
			}
		}
		if q.block.ID == 0 || q.block.Exposed {
			complete = false
			continue
		}
		r, inReg := q.loc.Reg()
		for _, pred := range q.block.Preds {
			if !inReg || !abi.Clobbered.Has(r) || len(q.block.Preds) == 1 || !b.endsInForeignCall(pred) {
				work = append(work, query{place{pred, len(pred.Insts)}, q.loc, mir.Always})
			}
		}
	}
	return complete
}

// endsInForeignCall reports whether a block ends by calling another object, which
// no compiler expects a scratch register to survive.
func (b *builder) endsInForeignCall(block *mir.Block) bool {
	last := block.Last()
	if last == nil || last.Flow != mir.Call || last.Cond != mir.Always {
		return false
	}
	arg := last.Find(mir.KindRef)
	return arg != nil && arg.Ref().Symbol != nil && arg.Ref().Symbol.Section == nil && !isHelper(arg.Ref().Symbol.Name)
}

// sourceOf reports whether an instruction writes a location, and if it only
// copies to it, from where. A frame location here is an offset from sp.
func (b *builder) sourceOf(in *mir.Inst, loc mir.Location, sp mir.Reg) (source mir.Location, writes bool) {
	r, inReg := loc.Reg()
	if inReg && !in.Defs().Has(r) {
		return 0, false
	}
	t, moves := b.machine.Transfer(in)
	moves = moves && t.Base == sp && t.Index == nil && !t.Updates && t.Each == 4
	if inReg {
		if e := b.machine.Expr(in); e.Kind == mir.Move && e.A.IsPlain() {
			return mir.InReg(e.A.Reg), true
		}
		for i := 0; moves && i < t.Count; i++ {
			if in.Args[t.First+i].Reg == r {
				return mir.InFrame(t.Offset + 4*int32(i)), true
			}
		}
		return 0, true
	}
	offset, _ := loc.Frame()
	if i := int(offset-t.Offset) / 4; moves && in.Op.Is(mir.Stores) && offset >= t.Offset && i < t.Count {
		return mir.InReg(in.Args[t.First+i].Reg), true
	}
	return 0, in.Defs().Has(sp)
}
