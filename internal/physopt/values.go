package physopt

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// number stands for a value. Places with one number hold the same bits.
type number int32

// contents is the numbers of what the machine holds at some point.
type contents struct {
	regs  [mir.FirstState]number
	flags number
	// compared is the two values whose comparison set the flags, if one did.
	compared [2]number
	cells    []cellContents
}

// cellContents is the number in a private word of the frame.
type cellContents struct {
	slot   *mir.Slot
	offset int32
	value  number
}

// recipe is equal for instructions that compute the same value.
type recipe struct {
	op     *mir.Op
	writes mir.RegSet
	args   [3]mir.Key
}

// numbering gives out numbers.
type numbering struct {
	Machine
	fn        *mir.Func
	last      number
	recipes   scratch.Map[recipe, number]
	constants scratch.Map[int32, number]
	// values is the inverse of constants.
	values []int32
	keys   mir.Keys
	// volatile is the registers that an interrupt may change, and zero the one that
	// always holds 0, if there is one.
	volatile, zero mir.RegSet
	// probe is a branch to ask about compares with.
	probe *mir.Inst
}

func newNumbering(m Machine, fn *mir.Func) numbering {
	n := numbering{
		Machine: m, fn: fn, keys: fn.Keys(), values: scratch.Empty[int32](fn.Temp(), 64),
		recipes: scratch.NewMap[recipe, number](fn.Temp()), constants: scratch.NewMap[int32, number](fn.Temp()),
		volatile: m.ABI().Untouchable &^ m.ABI().SP.Set(), probe: m.Jump(nil),
	}
	if zero, ok := m.Zero(); ok {
		n.zero = zero.Set()
	}
	n.probe.Cond = mir.EQ
	n.constant(0)
	return n
}

// Constants have the negative numbers, 0 first.
const zeroNumber number = -1

// valueOf is the constant that a number stands for, if it does for one.
func (n *numbering) valueOf(x number) (int32, bool) {
	if x >= 0 {
		return 0, false
	}
	return n.values[^x], true
}

func (n *numbering) fresh() number {
	n.last++
	return n.last
}

func (n *numbering) constant(value int32) number {
	x := n.constants.At(value)
	if *x == 0 {
		*x, n.values = ^number(len(n.values)), append(n.values, value)
	}
	return *x
}

// of is the number of an immediate or of a register as it is. A reserved register,
// which an interrupt may change, has a new one each time.
func (n *numbering) of(c *contents, arg *mir.Operand) number {
	switch {
	case arg.Kind == mir.KindImm:
		return n.constant(arg.Imm)
	case arg.IsPlain() && n.zero.Has(arg.Reg):
		return zeroNumber
	case arg.Kind != mir.KindReg || !arg.Reg.IsGeneral() || n.volatile.Has(arg.Reg):
		return n.fresh()
	}
	return c.regs[arg.Reg]
}

func (n *numbering) unknown() contents {
	var c contents
	n.forget(&c, ^mir.RegSet(0))
	return c
}

// forget gives registers new numbers.
func (n *numbering) forget(c *contents, regs mir.RegSet) {
	for r := range (regs & mir.GeneralRegs).All() {
		c.regs[r] = n.fresh()
	}
	if regs&mir.Flags != 0 {
		c.flags, c.compared = n.fresh(), [2]number{}
	}
}

// merge makes into hold what both do. Registers that are equal on each side stay equal.
func (n *numbering) merge(into, other *contents) {
	type pair struct{ a, b, joined number }
	pairs := make([]pair, 0, 2*mir.FirstState)
	join := func(a, b number) number {
		if a == b {
			return a
		}
		for _, p := range pairs {
			if p.a == a && p.b == b {
				return p.joined
			}
		}
		pairs = append(pairs, pair{a, b, n.fresh()})
		return n.last
	}
	for r := range into.regs {
		into.regs[r] = join(into.regs[r], other.regs[r])
	}
	if into.flags != other.flags {
		n.forget(into, mir.Flags)
	}
	var cells []cellContents
	for _, cell := range into.cells {
		if i := other.find(cell.slot, cell.offset); i >= 0 {
			cell.value = join(cell.value, other.cells[i].value)
			cells = append(cells, cell)
		}
	}
	into.cells = cells
}

func (c *contents) find(slot *mir.Slot, offset int32) int {
	return slices.IndexFunc(c.cells, func(cell cellContents) bool { return cell.slot == slot && cell.offset == offset })
}

// spoil forgets the words that overlap part of a slot.
func (c *contents) spoil(slot *mir.Slot, offset, size int32) {
	overlaps := func(cell cellContents) bool {
		return cell.slot == slot && cell.offset < offset+size && offset < cell.offset+4
	}
	if slices.ContainsFunc(c.cells, overlaps) {
		c.cells = slices.DeleteFunc(slices.Clone(c.cells), overlaps) // other blocks may share the list
	}
}

// record notes what a word holds. Only the latest few are kept.
func (c *contents) record(word *mir.Operand, value number) {
	const mostCells = 16
	c.spoil(word.Slot(), word.Imm, 4)
	c.cells = append(slices.Clip(c.cells[max(0, len(c.cells)-mostCells):]), cellContents{word.Slot(), word.Imm, value})
}

// privateWord returns the private word of the frame that an instruction loads or
// stores, and its register, or nils.
func privateWord(in *mir.Inst) (word, data *mir.Operand) {
	switch {
	case in.Op == mir.Copy && in.Args[0].Kind == mir.KindSpill:
		return &in.Args[0], &in.Args[1]
	case in.Op == mir.Copy && in.Args[1].Kind == mir.KindSpill:
		return &in.Args[1], &in.Args[0]
	case in.Op.Width == 4 && in.Args[0].Reg.IsGeneral() && in.Args[1].Kind == mir.KindSlot && in.Args[2].IsImm(0) && in.Args[1].IsPrivate(4):
		return &in.Args[1], &in.Args[0]
	}
	return nil, nil
}

// result is the number of what an instruction computes or loads, or 0 if it is no
// function of what is known.
func (n *numbering) result(c *contents, in *mir.Inst) number {
	if word, data := privateWord(in); word != nil {
		if i := c.find(word.Slot(), word.Imm); i >= 0 && data.Def {
			return c.cells[i].value
		}
		return 0
	}
	if in.Reads != 0 || in.Partial != 0 || in.AccessesSlot() || !n.Pure(in) {
		return 0
	}
	e := n.Expr(in)
	if e.Kind == mir.Move && e.A.IsPlain() {
		return n.of(c, &e.A)
	}
	if value, ok := e.Fold(func(r mir.Reg) (int32, bool) { return n.known(c, r) }); ok {
		return n.constant(value)
	}
	key, args := recipe{op: in.Op}, in.Args
	if len(args) > 0 && args[0].Def {
		args = args[1:]
	} else {
		key.writes = in.Writes
	}
	for i, arg := range args {
		if arg.Def || i == len(key.args) {
			return 0
		}
		if arg.Kind == mir.KindReg {
			arg.Reg = mir.Reg(n.of(c, &mir.Operand{Kind: mir.KindReg, Reg: arg.Reg}))
		}
		key.args[i] = n.keys.Of(&arg)
	}
	made := n.recipes.At(key)
	if *made == 0 {
		*made = n.fresh()
	}
	return *made
}

func (n *numbering) known(c *contents, r mir.Reg) (int32, bool) {
	return n.valueOf(n.of(c, &mir.Operand{Kind: mir.KindReg, Reg: r}))
}

// step applies an instruction whose definitions and result are as given.
func (n *numbering) step(c *contents, in *mir.Inst, defs mir.RegSet, result number) {
	word, data := privateWord(in)
	var compared [2]number
	if in.Writes&mir.Flags != 0 {
		compared = n.comparedBy(c, in)
	}
	switch {
	case len(c.cells) == 0:
	case in.Op.Is(mir.Stores) && in.Find(mir.KindSlot) != nil:
		arg := in.Find(mir.KindSlot)
		c.spoil(arg.Slot(), arg.Imm, int32(in.Op.Width))
	case word != nil && !data.Def:
		c.spoil(word.Slot(), word.Imm, 4)
	}
	// An instruction that is shorter if it may set the flags had better be let to, and
	// a test may have to become a compare.
	wantsFlags := c.compared[0] != 0 && (in.Flow == mir.Test || in.Flow == mir.Onward && in.Op != mir.Entry && n.Size(in, 0) != n.Size(in, mir.Flags))
	if n.forget(c, defs); wantsFlags {
		n.forget(c, mir.Flags)
	}
	switch {
	case in.Cond != mir.Always:
	case result != 0 && len(in.Args) > 0 && in.Args[0].Def && in.Args[0].Reg.IsGeneral():
		c.regs[in.Args[0].Reg] = result
	case result != 0 && compared[0] != 0:
		c.flags, c.compared = result, compared
	case word != nil:
		c.record(word, n.of(c, &mir.Operand{Kind: mir.KindReg, Reg: data.Reg}))
	}
}

// comparedBy returns the values that an instruction compares to set the flags.
func (n *numbering) comparedBy(c *contents, setter *mir.Inst) [2]number {
	if _, a, b, ok := n.Compare(n.probe, setter); ok && a.IsPlain() && (b.IsPlain() || b.Kind == mir.KindImm) {
		return [2]number{n.of(c, &a), n.of(c, &b)}
	}
	return [2]number{}
}

// test returns what a conditional branch compares, and the condition for taking it.
func (n *numbering) test(c *contents, branch *mir.Inst) (cond mir.Cond, a, b number) {
	if branch.Flow == mir.Jump {
		return branch.Cond, c.compared[0], c.compared[1]
	}
	if cond, left, right, ok := n.Compare(branch, nil); ok {
		return cond, n.of(c, &left), n.of(c, &right)
	}
	return 0, 0, 0
}

// along returns what is known on an edge, given what is at the end of its source.
func (n *numbering) along(c contents, from, to *mir.Block) contents {
	branch := from.Terminator()
	if to == from.Pad {
		return n.unknown()
	}
	if branch == nil || !branch.Conditional() || branch.Find(mir.KindBlock) == nil || len(from.Succs) != 2 {
		return c
	}
	cond, a, b := n.test(&c, branch)
	if to == from.Next && a != 0 {
		cond = cond.Not()
	}
	if _, constant := n.valueOf(b); cond == mir.EQ && a != 0 && constant {
		for r := range c.regs {
			if c.regs[r] == a {
				c.regs[r] = b
			}
		}
	}
	return c
}
