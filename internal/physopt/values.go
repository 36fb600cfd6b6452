package physopt

import (
	"slices"

	mir "github.com/zrelink/zrelink/machineir"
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
	args   [3]mir.OperandKey
}

// numbering gives out numbers.
type numbering struct {
	Machine
	fn        *mir.Func
	last      number
	recipes   map[recipe]number
	constants map[int32]number
	valueOf   map[number]int32
}

func (n *numbering) fresh() number {
	n.last++
	return n.last
}

func (n *numbering) constant(value int32) number {
	if n.constants[value] == 0 {
		n.constants[value] = n.fresh()
		n.valueOf[n.last] = value
	}
	return n.constants[value]
}

// of is the number of an immediate or of a register as it is. A reserved register,
// which an interrupt may change, has a new one each time.
func (n *numbering) of(c *contents, arg *mir.Operand) number {
	zero, hasZero := n.Zero()
	switch {
	case arg.Kind == mir.KindImm:
		return n.constant(arg.Imm)
	case hasZero && arg.Is(zero):
		return n.constant(0)
	case arg.Kind != mir.KindReg || !arg.Reg.IsGeneral() || n.volatile().Has(arg.Reg):
		return n.fresh()
	}
	return c.regs[arg.Reg]
}

func (n *numbering) volatile() mir.RegSet { return n.ABI().Untouchable &^ n.ABI().SP.Set() }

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
	var pairs []pair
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
	c.cells = slices.DeleteFunc(slices.Clone(c.cells), func(cell cellContents) bool {
		return cell.slot == slot && cell.offset < offset+size && offset < cell.offset+4
	})
}

// record notes what a word holds. Only the latest few are kept.
func (c *contents) record(word *mir.Operand, value number) {
	const mostCells = 16
	c.spoil(word.Slot(), word.Imm, 4)
	c.cells = append(c.cells[max(0, len(c.cells)-mostCells):], cellContents{word.Slot(), word.Imm, value})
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
	if in.Reads != 0 || in.Partial != 0 || in.Op.Width > 0 && in.Args[in.Op.Base].Kind == mir.KindSlot || !n.Pure(in) {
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
		key.args[i] = arg.Key()
	}
	if n.recipes[key] == 0 {
		n.recipes[key] = n.fresh()
	}
	return n.recipes[key]
}

func (n *numbering) known(c *contents, r mir.Reg) (int32, bool) {
	value, ok := n.valueOf[n.of(c, &mir.Operand{Kind: mir.KindReg, Reg: r})]
	return value, ok
}

// step applies an instruction whose result is as given.
func (n *numbering) step(c *contents, in *mir.Inst, result number) {
	word, data := privateWord(in)
	var compared [2]number
	if in.Writes&mir.Flags != 0 {
		compared = n.comparedBy(c, in)
	}
	if arg := in.Find(mir.KindSlot); arg != nil && in.Op.Is(mir.Stores) {
		c.spoil(arg.Slot(), arg.Imm, int32(in.Op.Width))
	} else if word != nil && !data.Def {
		c.spoil(word.Slot(), word.Imm, 4)
	}
	// An instruction that is shorter if it may set the flags had better be let to, and
	// a test may have to become a compare.
	wantsFlags := c.compared[0] != 0 && (in.Flow == mir.Test || in.Flow == mir.Onward && in.Op != mir.Entry && n.Size(in, 0) != n.Size(in, mir.Flags))
	if n.forget(c, in.Defs()); wantsFlags {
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
	probe := n.Jump(nil)
	probe.Cond = mir.EQ
	if _, a, b, ok := n.Compare(probe, setter); ok && a.IsPlain() && (b.IsPlain() || b.Kind == mir.KindImm) {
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
	if _, constant := n.valueOf[b]; cond == mir.EQ && a != 0 && constant {
		for r := range c.regs {
			if c.regs[r] == a {
				c.regs[r] = b
			}
		}
	}
	return c
}
