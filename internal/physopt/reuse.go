package physopt

import (
	"math/bits"
	"slices"

	"github.com/zrelink/zrelink/internal/cost"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// reuser follows which values the registers hold, and uses those that are there.
type reuser struct {
	numbering
	// exits is what each block that has been visited ends with.
	exits []*contents
	// loadsOf counts the loads of each constant.
	loadsOf  scratch.Map[mir.ConstKey, int]
	shortest int
	// regs is how many general registers the machine has.
	regs uint8
}

// shortcut is an edge that decides the test in its target.
type shortcut struct{ from, through, to *mir.Block }

// Reuse drops computations, reloads and compares whose results are already where they
// are wanted, makes others from a register that holds them or something close, and
// threads edges past branches that they decide.
func Reuse(m Machine, fn *mir.Func) {
	r := &reuser{numbering: newNumbering(m, fn), exits: scratch.Take[*contents](fn.Temp(), len(fn.Blocks))}
	r.shortest = cost.Least(m)
	r.regs = uint8(bits.Len32(uint32(m.ABI().Clobbered | m.ABI().Preserved | m.ABI().Untouchable | m.ABI().SP.Set())))
	r.countConstants()
	dom, loopWrites := fn.Dominators(), scratch.Take[mir.RegSet](fn.Temp(), len(fn.Blocks))
	for _, loop := range fn.FindLoops() {
		written := mir.Flags
		for _, b := range loop.Blocks {
			for _, in := range b.Insts {
				written |= in.Defs()
			}
		}
		loopWrites[loop.Blocks[0].ID] = written
	}
	live := fn.StateLiveness()
	var after []mir.RegSet
	states := scratch.Take[contents](fn.Temp(), len(dom.Order))
	for i, b := range dom.Order {
		states[i], after = r.entering(b, dom, loopWrites[b.ID]), live.After(b, after)
		r.block(b, &states[i], after)
		r.exits[b.ID] = &states[i]
	}
	r.thread()
}

// entering is what is known at the start of a block. A loop's header keeps what the
// loop does not write.
func (r *reuser) entering(b *mir.Block, dom *mir.Dominators, loopWrites mir.RegSet) contents {
	var c contents
	reached, looped := false, false
	for _, pred := range b.Preds {
		switch exit := r.exits[pred.ID]; {
		case exit == nil && !dom.Dominates(b, pred):
			return r.unknown()
		case exit == nil:
			looped = true
		case !reached:
			c, reached = r.along(*exit, pred, b), true
		default:
			edge := r.along(*exit, pred, b)
			r.merge(&c, &edge)
		}
	}
	if !reached || b.Exposed || b.ID == 0 {
		return r.unknown()
	}
	if looped {
		r.forget(&c, loopWrites)
		c.cells = nil
	}
	return c
}

func (r *reuser) block(b *mir.Block, c *contents, after []mir.RegSet) {
	// copied is the registers that a copy wrote, which is spared if nothing reads them.
	var copied mir.RegSet
	index := -1
	b.Remove(func(in *mir.Inst) bool {
		index++
		defs := in.Defs()
		free := in.Framing == nil && in.Cond == mir.Always && defs&r.fn.Reserved == 0 && (in.Flow == mir.Onward || in.Flow == mir.Test)
		if free && !in.Op.Is(mir.System|mir.Privileged) {
			r.chooseOperands(c, in, copied, after[index])
		}
		var result number
		if in.Cond == mir.Always {
			result = r.result(c, in)
		}
		if free && r.redundant(c, in, result, after[index]) {
			in.Notes = in.Hoisted()
			return true
		}
		if free && result != 0 && in.Writes&after[index] == 0 && in.Args[0].Def {
			r.derive(c, in, result, after[index])
			defs = in.Defs()
		}
		r.step(c, in, defs, result)
		if copied &^= defs; in.Op == mir.Copy && in.Args[1].IsPlain() {
			copied |= defs
		}
		return false
	})
}

func (r *reuser) redundant(c *contents, in *mir.Inst, result number, live mir.RegSet) bool {
	if word, data := privateWord(in); word != nil && !data.Def {
		i := c.find(word.Slot(), word.Imm)
		return i >= 0 && c.cells[i].value == r.of(c, data)
	}
	if result == 0 || len(in.Args) == 0 {
		return false
	}
	if !in.Args[0].Def {
		return result == c.flags
	}
	return in.Args[0].Reg.IsGeneral() && c.regs[in.Args[0].Reg] == result && in.Writes&live == 0
}

// holders is the registers that hold a value.
func (r *reuser) holders(c *contents, value number) (set mir.RegSet) {
	for reg := range r.regs {
		var bit mir.RegSet
		if c.regs[reg] == value {
			bit = 1
		}
		set |= bit << reg
	}
	if set &^= r.volatile; value == zeroNumber {
		set |= r.zero
	}
	return set
}

// chooseOperands reads a value from another register if that is shorter, or if it may
// make a copy needless.
func (r *reuser) chooseOperands(c *contents, in *mir.Inst, copied, live mir.RegSet) {
	for i := range in.Explicit() {
		arg := &in.Args[i]
		if _, fixed := arg.Fixed(); fixed || !arg.IsUse() || !arg.Reg.IsGeneral() || r.fn.Reserved.Has(arg.Reg) || in.Op.Width == 0 && in.Op.Is(mir.Loads|mir.Stores) {
			continue
		}
		others := r.holders(c, c.regs[arg.Reg]) &^ arg.Reg.Set()
		if others == 0 {
			continue
		}
		best, least := arg.Reg, 2*r.Size(in, live)
		if copied.Has(arg.Reg) {
			least++
		}
		for other := range others.All() {
			arg.Reg = other
			if size := 2 * r.Size(in, live); size != 0 && size < least && (!copied.Has(other) || size+1 < least) {
				best, least = other, size
			}
		}
		arg.Reg = best
	}
}

// derive makes a result from what a register holds, if that is shorter.
func (r *reuser) derive(c *contents, in *mir.Inst, result number, live mir.RegSet) {
	if in.Op == mir.Copy && in.Args[1].IsPlain() || !in.Args[0].Reg.IsGeneral() {
		return
	}
	holders := r.holders(c, result)
	value, constant := r.valueOf(result)
	if holders == 0 && !constant {
		return
	}
	least := 2 * cost.Of(r.Machine, in, live)
	if word, _ := privateWord(in); word != nil {
		least++ // a move is quicker than a load, and may leave the store unneeded
	}
	if least <= 2*r.shortest {
		return
	}
	dst := in.Args[0].Anywhere()
	try := func(e mir.Expr) {
		if next, size := cost.Cheapest(r.Machine, dst, e, live); next != nil && 2*size < least {
			least = 2 * size
			in.Become(next)
		}
	}
	for reg := range holders.All() {
		try(mir.Expr{Kind: mir.Move, A: mir.Use(reg)})
	}
	if !constant || least <= 2*r.shortest {
		return
	}
	if arg := in.Find(mir.KindConst); arg != nil && *r.loadsOf.At(arg.Const().Key()) > 1 {
		least = 2 * r.Size(in, live)
	}
	for reg := range (mir.GeneralRegs &^ r.fn.Reserved).All() {
		if near, ok := r.valueOf(c.regs[reg]); ok {
			try(mir.Expr{Kind: mir.Add, A: mir.Use(reg), B: mir.Imm(value - near)})
		}
	}
}

func (r *reuser) countConstants() {
	r.loadsOf = scratch.NewMap[mir.ConstKey, int](r.fn.Temp())
	for _, in := range r.fn.Insts() {
		if arg := in.Find(mir.KindConst); arg != nil {
			*r.loadsOf.At(arg.Const().Key())++
		}
	}
}

// onlyTests reports whether a block does nothing but choose between two others.
func (r *reuser) onlyTests(b *mir.Block) bool {
	branch := b.Terminator()
	if branch == nil || !branch.Conditional() || branch.Find(mir.KindBlock) == nil || len(b.Insts) > 2 || b.Pad != nil {
		return false
	}
	first := b.Insts[0]
	return first == branch || first.Defs()&^mir.Flags == 0 && first.Cond == mir.Always && r.Pure(first)
}

// decides returns where a block that only tests goes from a known state, or nil.
func (r *reuser) decides(c contents, b *mir.Block) *mir.Block {
	branch := b.Terminator()
	if first := b.Insts[0]; first != branch {
		c.compared = r.comparedBy(&c, first)
	}
	cond, left, right := r.test(&c, branch)
	x, knowLeft := r.valueOf(left)
	y, knowRight := r.valueOf(right)
	switch {
	case !knowLeft || !knowRight:
		return nil
	case cond.Holds(x, y):
		return branch.Find(mir.KindBlock).Block()
	}
	return b.Next
}

// thread sends edges past the tests that they decide, unless that would add a jump
// while the test has to stay.
func (r *reuser) thread() {
	live := r.fn.StateLiveness()
	var shortcuts []shortcut
	for _, b := range r.fn.Blocks {
		if !r.onlyTests(b) {
			continue
		}
		var found []shortcut
		for _, pred := range b.Preds {
			last := pred.Terminator()
			if r.exits[pred.ID] == nil || pred == b || pred.Pad == b || last != nil && last.Flow == mir.Switch {
				continue
			}
			if to := r.decides(r.along(*r.exits[pred.ID], pred, b), b); to != nil && to != b && (len(b.Insts) == 1 || live.In[to.ID]&mir.Flags == 0) {
				found = append(found, shortcut{pred, b, to})
			}
		}
		if len(found) < len(b.Preds) || b.Named {
			found = slices.DeleteFunc(found, func(s shortcut) bool { return s.from.Next == b && r.fn.Following(s.from) == b })
		}
		shortcuts = append(shortcuts, found...)
	}
	moved := map[*mir.Block]bool{}
	for _, s := range shortcuts {
		if moved[s.from] { // its edge to this test may now be one that was not examined
			continue
		}
		moved[s.from] = true
		s.from.Retarget(func(to *mir.Block) *mir.Block {
			if to == s.through {
				return s.to
			}
			return to
		})
		for _, in := range s.through.Insts {
			s.to.NoteAt(0, mir.Forget(in.Notes))
		}
	}
	if len(shortcuts) > 0 {
		r.fn.Prune()
	}
}
