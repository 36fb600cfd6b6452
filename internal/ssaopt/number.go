package ssaopt

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// computation is equal for instructions that give the same value.
type computation struct {
	op   *mir.Op
	args [3]mir.Key
}

type available struct {
	reg mir.Reg
	// calls is how many calls dominate the definition.
	calls int
}

// NumberValues replaces each computation that a dominating one has already made by
// a copy. Keeping a value across a call takes a saved register, which costs more
// than most computations do, so a call ends what is available unless acrossCalls.
func NumberValues(m Machine, fn *mir.Func, acrossCalls bool) {
	temp := fn.Temp()
	known, dom := scratch.NewMap[computation, available](temp), fn.Dominators()
	type shadowed struct {
		place *available
		was   available
	}
	undo := scratch.Empty[shadowed](temp, fn.Virtuals)
	marks, callsAtEnd := scratch.Take[int](temp, len(fn.Blocks)), scratch.Take[int](temp, len(fn.Blocks))
	same, keys, live := scratch.Take[mir.Reg](temp, fn.Virtuals), fn.Keys(), fn.StateLiveness()
	var after []mir.RegSet
	dom.Walk(fn.Blocks[0], func(b *mir.Block) {
		marks[b.ID], after = len(undo), live.After(b, after)
		calls := 0
		if parent := dom.Parent[b.ID]; parent != nil {
			calls = callsAtEnd[parent.ID] + callsBetween(parent, b)
		}
		for i, in := range b.Insts {
			if in.Flow == mir.Call {
				calls++
			}
			key, ok := computationOf(m, in, same, &keys)
			if !ok || in.Writes&after[i] != 0 {
				continue
			}
			dst := in.Args[0]
			if earlier := known.At(key); earlier.reg != 0 && (earlier.calls == calls || acrossCalls && !in.Op.Is(mir.Loads) || acrossCalls && m.Rematerializable(in)) {
				in.Become(fn.NewInst(mir.Copy, in.Origin, dst, mir.Use(earlier.reg)))
				same[dst.Reg.Index()] = earlier.reg
			} else {
				undo = append(undo, shadowed{earlier, *earlier})
				*earlier = available{dst.Reg, calls}
			}
		}
		callsAtEnd[b.ID] = calls
	}, func(b *mir.Block) {
		for ; len(undo) > marks[b.ID]; undo = undo[:len(undo)-1] {
			*undo[len(undo)-1].place = undo[len(undo)-1].was
		}
	})
}

// callsBetween is 1 if some path from a block's immediate dominator to it has a call,
// or is too long to tell, and else 0.
func callsBetween(parent, b *mir.Block) int {
	const most = 16
	if len(b.Preds) == 1 {
		return 0
	}
	seen := append(make([]*mir.Block, 0, most+2), parent)
	for work := append(make([]*mir.Block, 0, 4*most), b.Preds...); len(work) > 0; work = work[1:] {
		if next := work[0]; !slices.Contains(seen, next) {
			if len(seen) > most || slices.ContainsFunc(next.Insts, func(in *mir.Inst) bool { return in.Flow == mir.Call }) {
				return 1
			}
			seen, work = append(seen, next), append(work, next.Preds...)
		}
	}
	return 0
}

func computationOf(m Machine, in *mir.Inst, same []mir.Reg, keys *mir.Keys) (computation, bool) {
	key := computation{op: in.Op}
	if len(in.Args) < 2 || len(in.Args) > len(key.args)+1 || !in.Args[0].Def || !in.Args[0].IsVirtual() || in.Op == mir.Phi ||
		in.Reads != 0 || in.Glued || in.Op == mir.Copy && in.Args[1].IsVirtual() || !m.Pure(in) {
		return key, false
	}
	zero, hasZero := m.Zero()
	for i, arg := range in.Args[1:] {
		switch {
		case arg.Def, arg.Kind == mir.KindSlot && in.Op != mir.Copy, arg.Kind == mir.KindTable:
			return key, false
		case arg.IsVirtual() && same[arg.Reg.Index()] != 0:
			arg.Reg = same[arg.Reg.Index()]
		case arg.Kind == mir.KindReg && !arg.IsVirtual() && (!hasZero || arg.Reg != zero):
			return key, false
		}
		key.args[i] = keys.Of(&arg)
	}
	return key, true
}
