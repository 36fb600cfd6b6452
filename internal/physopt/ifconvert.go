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
	touched mir.Bits
	changed bool
}

// IfConvert predicates short arms wherever that is smaller, or is no larger and is
// what the input did.
func IfConvert(m Machine, fn *mir.Func) {
	if !m.Predicable(m.Return(), false) {
		return
	}
	fn.FindLoops()
	for changed := true; changed; {
		c := &converter{m, fn, fn.StateLiveness(), fn.TempBits(len(fn.Blocks)), false}
		for _, b := range fn.Blocks {
			if branch := b.Terminator(); branch != nil && branch.Flow == mir.Jump && !c.touched.Has(b.ID) && b.Pad == nil {
				c.convert(b, branch)
			}
		}
		if changed = c.changed; changed {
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
	longest := longestFrom(from, wasPredicated)
	// A lone return can be repeated for nothing where predicates need no guard.
	repeatable := len(b.Insts) == 1 && b.Insts[0].Flow == mir.Return && c.GuardSize(1) == 0
	if b == from || c.touched.Has(b.ID) || b.Named || b.Pad != nil || len(b.Insts) == 0 || len(b.Insts) > longest || len(b.Preds) > 1 && !repeatable {
		return nil
	}
	var space [longestRun]mir.RegSet
	a, after := arm{Block: b, cond: cond}, c.live.After(b, space[:])
	for i, in := range b.Insts {
		if a.setsFlags || !c.Predicable(in, wasPredicated) || in.Framing != nil && (i > 0 && b.Insts[i-1].Framing != nil || in.Flow == mir.Onward) {
			return nil
		}
		live := after[i]
		if a.setsFlags = in.Writes&mir.Flags != 0; !a.setsFlags {
			live |= mir.Flags
		}
		in.Cond = cond
		size := c.Size(in, live)
		in.Cond = mir.Always
		if size == 0 {
			return nil
		}
		a.growth += size - c.Size(in, after[i])
	}
	return new(a)
}

// The most instructions to predicate, as each takes time even when it does nothing:
// where the input did so, outside loops, and in them.
const (
	longestRun    = 10
	longestPlain  = 5
	longestInLoop = 3
)

func longestFrom(b *mir.Block, wasPredicated bool) int {
	switch {
	case wasPredicated:
		return longestRun
	case b.Depth > 0:
		return longestInLoop
	}
	return longestPlain
}

func (c *converter) convert(b *mir.Block, branch *mir.Inst) {
	taken, next, was := branch.Args[0].Block(), b.Next, branch.Hint.Guarded
	if branch.Cond == mir.Always || taken == next || c.touched.Has(taken.ID) || c.touched.Has(next.ID) {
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
		if idioms, ok := c.Machine.(Idioms); ok {
			saving -= idioms.FuseBranch(b, c.live.Out[b.ID], false)
		}
		if saving -= c.GuardSize(count); count > longestFrom(b, was) || saving < 0 || saving == 0 && !was {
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
	b.Insts, b.Next, c.changed = b.Insts[:len(b.Insts)-1], join, true
	c.touched.Add(b.ID)
	for _, a := range arms {
		if len(a.Preds) == 1 {
			c.touched.Add(a.ID)
		}
		for _, original := range a.Insts {
			in := original.Clone()
			in.Cond, in.Notes, notes = a.cond, slices.Concat(notes, mir.Forget(in.Notes)), nil
			b.Insts = append(b.Insts, in)
		}
		notes = mir.Forget(a.Notes)
	}
	b.Notes = append(notes, b.Notes...)
}
