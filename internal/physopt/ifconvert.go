package physopt

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// converter replaces a branch around a few instructions by predicates.
type converter struct {
	Machine
	fn   *mir.Func
	live mir.Liveness
	// touched is the blocks whose edges have changed since the function was linked.
	touched map[*mir.Block]bool
}

// IfConvert predicates short arms wherever that is smaller, or is no larger and is
// what the input did.
func IfConvert(m Machine, fn *mir.Func) {
	if !m.Predicable(m.Return(), false) {
		return
	}
	fn.FindLoops()
	for changed := true; changed; {
		c := &converter{m, fn, fn.Liveness(), map[*mir.Block]bool{}}
		for _, b := range fn.Blocks {
			if branch := b.Terminator(); branch != nil && branch.Flow == mir.Jump && !c.touched[b] && b.Pad == nil {
				c.convert(b, branch)
			}
		}
		if changed = len(c.touched) > 0; changed {
			fn.Prune()
		}
	}
}

// arm is a block that would run under a predicate.
type arm struct {
	*mir.Block
	cond mir.Cond
	// growth is by how much its instructions change in size.
	growth    int
	setsFlags bool
}

// armOf returns a block as an arm, or nil if it cannot be one.
func (c *converter) armOf(b, from *mir.Block, cond mir.Cond, wasPredicated bool) *arm {
	// A lone return can be repeated for nothing where predicates need no guard.
	repeatable := len(b.Insts) == 1 && b.Insts[0].Flow == mir.Return && c.GuardSize(1) == 0
	if b == from || c.touched[b] || b.Named || b.Pad != nil || len(b.Insts) == 0 || len(b.Insts) > longestRun || len(b.Preds) > 1 && !repeatable {
		return nil
	}
	a, after := &arm{Block: b, cond: cond}, c.live.After(b, nil)
	for i, in := range b.Insts {
		if a.setsFlags || !c.Predicable(in, wasPredicated) || in.Framing != nil && (i > 0 && b.Insts[i-1].Framing != nil || in.Flow == mir.Onward) {
			return nil
		}
		guarded := *in
		guarded.Cond = cond
		size := c.Size(&guarded, after[i]|mir.Flags&^in.Writes)
		if in.Writes&mir.Flags != 0 {
			size, a.setsFlags = c.Size(&guarded, after[i]), true
		}
		if size == 0 {
			return nil
		}
		a.growth += size - c.Size(in, after[i])
	}
	return a
}

// The most instructions to predicate, as each takes time even when it does nothing:
// where the input did so, outside loops, and in them.
const (
	longestRun    = 10
	longestPlain  = 5
	longestInLoop = 3
)

func (c *converter) convert(b *mir.Block, branch *mir.Inst) {
	taken, next, was := branch.Args[0].Block(), b.Next, branch.Hint.Guarded
	if branch.Cond == mir.Always || taken == next || c.touched[taken] || c.touched[next] {
		return
	}
	then, otherwise := c.armOf(next, b, branch.Cond.Not(), was), c.armOf(taken, b, branch.Cond, was)
	if then == nil && otherwise == nil {
		return
	}
	jump := c.Size(c.Jump(next), 0)
	try := func(join *mir.Block, spared int, arms ...*arm) bool {
		count, saving := 0, spared
		for _, a := range arms {
			count, saving = count+len(a.Insts), saving-a.growth
		}
		limit := longestPlain
		if was {
			limit = longestRun
		} else if b.Depth > 0 {
			limit = longestInLoop
		}
		if saving -= c.GuardSize(count) + c.FuseBranch(b, c.live.Out[b.ID], false); count > limit || saving < 0 || saving == 0 && !was {
			return false
		}
		c.predicate(b, join, arms)
		return true
	}
	if then != nil && otherwise != nil && then.Next != nil && then.Next == otherwise.Next {
		if then.setsFlags {
			then, otherwise = otherwise, then
		}
		if !then.setsFlags && try(then.Next, 2*jump, then, otherwise) {
			return
		}
	}
	for _, a := range []*arm{then, otherwise} {
		if a == nil {
			continue
		}
		other := next
		if a.Block == next {
			other = taken
		}
		switch exits := a.Terminator() != nil; {
		case (a.Next == other || exits) && try(other, jump, a):
			return
		case a.Next == nil || a.Next == other || a.setsFlags:
		case (was || c.fn.Following(a.Block) != a.Next && c.fn.Following(a.Block) == other) && try(other, jump, a):
			onward := c.Jump(a.Next)
			onward.Cond, onward.Origin = a.cond, b.Last().Origin
			b.Insts = append(b.Insts, onward)
			return
		}
	}
}

// predicate moves the arms into the block in place of its branch.
func (c *converter) predicate(b, join *mir.Block, arms []*arm) {
	notes := b.Last().Notes
	b.Insts, b.Next, c.touched[b] = b.Insts[:len(b.Insts)-1], join, true
	for _, a := range arms {
		c.touched[a.Block] = len(a.Preds) == 1
		for _, original := range a.Insts {
			in := original.Clone()
			in.Cond, in.Notes, notes = a.cond, slices.Concat(notes, mir.Forget(in.Notes)), nil
			b.Insts = append(b.Insts, in)
		}
		notes = mir.Forget(a.Notes)
	}
	b.Notes = append(notes, b.Notes...)
}
