package ssaopt

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// computation is equal for instructions that give the same value.
type computation struct {
	op   *mir.Op
	args [3]mir.ShortKey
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
	known, dom := map[computation]available{}, fn.Dominators()
	type shadowed struct {
		computation
		available
	}
	var undo []shadowed
	marks, callsAtEnd := make([]int, len(fn.Blocks)), make([]int, len(fn.Blocks))
	same, keys := make([]mir.Reg, fn.Virtuals), mir.Shortener{}
	live := fn.Liveness()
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
			key, ok := computationOf(m, in, same, keys)
			if !ok || in.Writes&after[i] != 0 {
				continue
			}
			dst := in.Args[0]
			if earlier := known[key]; earlier.reg != 0 && (earlier.calls == calls || acrossCalls && !in.Op.Is(mir.Loads) || acrossCalls && m.Rematerializable(in)) {
				in.Become(&mir.Inst{Op: mir.Copy, Args: []mir.Operand{dst, mir.Use(earlier.reg)}})
				same[dst.Reg.Index()] = earlier.reg
			} else {
				undo, known[key] = append(undo, shadowed{key, earlier}), available{dst.Reg, calls}
			}
		}
		callsAtEnd[b.ID] = calls
	}, func(b *mir.Block) {
		for ; len(undo) > marks[b.ID]; undo = undo[:len(undo)-1] {
			known[undo[len(undo)-1].computation] = undo[len(undo)-1].available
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
	for work := append([]*mir.Block(nil), b.Preds...); len(work) > 0; work = work[1:] {
		if next := work[0]; !slices.Contains(seen, next) {
			if len(seen) > most || slices.ContainsFunc(next.Insts, func(in *mir.Inst) bool { return in.Flow == mir.Call }) {
				return 1
			}
			seen, work = append(seen, next), append(work, next.Preds...)
		}
	}
	return 0
}

func computationOf(m Machine, in *mir.Inst, same []mir.Reg, keys mir.Shortener) (computation, bool) {
	key := computation{op: in.Op}
	if len(in.Args) < 2 || len(in.Args) > len(key.args)+1 || !in.Args[0].Def || !in.Args[0].IsVirtual() || in.Op == mir.Phi ||
		in.Reads != 0 || in.Glued || !m.Pure(in) || in.Op == mir.Copy && in.Args[1].IsVirtual() {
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
		key.args[i] = keys.Key(&arg)
	}
	return key, true
}
