package regalloc_test

import (
	"fmt"
	"maps"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

// The checker follows regalloc2's, and shares nothing with the allocator. It runs the
// output symbolically: each register and spill word holds a set of the input's values,
// and where paths meet only what is there on all of them stays. Every use must then find
// the value that the input read. An instruction is known again by its Origin, which is
// unique in the input.

// location is a register, or a word of a slot. A constant is always to be had, so its
// virtual register is a location too.
type location struct {
	reg    mir.Reg
	slot   *mir.Slot
	offset int32
}

func locationOf(arg *mir.Operand) location {
	if arg.Kind == mir.KindSpill {
		return location{slot: arg.Slot(), offset: arg.Imm}
	}
	return location{reg: arg.Reg}
}

// holdings is the values in each location. The lists are never changed in place.
type holdings map[location][]mir.Reg

// forget drops the old instance of a value, as a loop is about to make a new one.
func (h holdings) forget(value mir.Reg) {
	for at, values := range h {
		if slices.Contains(values, value) {
			h[at] = slices.DeleteFunc(slices.Clone(values), func(v mir.Reg) bool { return v == value })
		}
	}
}

// keepCommon reports whether it dropped anything.
func (h holdings) keepCommon(other holdings) (changed bool) {
	for at, values := range h {
		h[at] = slices.DeleteFunc(slices.Clone(values), func(v mir.Reg) bool { return !slices.Contains(other[at], v) })
		changed = changed || len(h[at]) != len(values)
	}
	return changed
}

type checker struct {
	target.Machine
	input, output *mir.Func
	registers     mir.RegSet
	originals     map[uint32]*mir.Inst
	// defs and constants give each value's definition, and the one value that stands
	// for all those that a constant instruction makes.
	defs      map[mir.Reg]*mir.Inst
	constants map[string]mir.Reg
	problem   error
}

// checkAllocation returns a way in which the output does not do what the input does.
func checkAllocation(m target.Machine, input, output *mir.Func, registers mir.RegSet) error {
	c := &checker{m, input, output, registers, map[uint32]*mir.Inst{}, map[mir.Reg]*mir.Inst{}, map[string]mir.Reg{}, nil}
	for _, in := range input.Insts() {
		c.originals[in.Origin] = in
		for _, arg := range in.Args {
			if arg.Def && arg.IsVirtual() {
				c.defs[arg.Reg] = in
			}
		}
		if text := c.constantText(in); text != "" {
			c.constants[text] = in.Args[0].Reg
		}
	}
	entries := make([]holdings, len(output.Blocks))
	entries[0] = holdings{}
	for _, value := range c.constants {
		entries[0][location{reg: value}] = []mir.Reg{value}
	}
	for _, arg := range input.Blocks[0].Insts[0].Args {
		r, _ := arg.Fixed()
		entries[0][location{reg: r}] = []mir.Reg{arg.Reg}
	}
	// Sets only shrink, so a value that is missing in one round is missing for good.
	for changed := true; changed && c.problem == nil; {
		changed = false
		for i, b := range output.Blocks {
			if entries[i] == nil {
				continue
			}
			end := c.runBlock(b, maps.Clone(entries[i]))
			for _, to := range b.Succs {
				if along := c.crossEdge(end, b.ID, to.ID); entries[to.ID] == nil {
					entries[to.ID], changed = along, true
				} else if entries[to.ID].keepCommon(along) {
					changed = true
				}
			}
		}
	}
	c.checkEncodings()
	return c.problem
}

func (c *checker) failf(in *mir.Inst, format string, args ...any) {
	if c.problem == nil {
		c.problem = fmt.Errorf("%s: %s", in.Print(c), fmt.Sprintf(format, args...))
	}
}

// constantText spells an instruction that reads no register, less its destination, and
// is "" for any other.
func (c *checker) constantText(in *mir.Inst) string {
	if len(in.Args) < 2 || !in.Args[0].Def || in.Op.Is(mir.Loads) && in.Args[1].Kind != mir.KindConst ||
		slices.ContainsFunc(in.Args[1:], func(arg mir.Operand) bool { return arg.Kind == mir.KindReg || arg.Kind == mir.KindSpill }) {
		return ""
	}
	return (&mir.Inst{Op: in.Op, Args: in.Args[1:]}).Print(c)
}

// valueOf looks through the input's copies, and makes equal constants one value.
func (c *checker) valueOf(r mir.Reg) mir.Reg {
	def := c.defs[r]
	if def.Op == mir.Copy && def.Args[1].IsVirtual() {
		return c.valueOf(def.Args[1].Reg)
	}
	if text := c.constantText(def); text != "" {
		return c.constants[text]
	}
	return r
}

// crossEdge gives each phi's value, all at once, to whatever holds its operand.
func (c *checker) crossEdge(end holdings, from, to int) holdings {
	along, b := maps.Clone(end), c.input.Blocks[to]
	edge := slices.Index(b.Preds, c.input.Blocks[from])
	for _, phi := range b.Phis() {
		along.forget(phi.Args[0].Reg)
	}
	for _, phi := range b.Phis() {
		operand := c.valueOf(phi.Args[1+edge].Reg)
		for at, values := range end {
			if slices.Contains(values, operand) {
				along[at] = append(slices.Clip(along[at]), phi.Args[0].Reg)
			}
		}
	}
	return along
}

func (c *checker) runBlock(b *mir.Block, h holdings) holdings {
	// All but copies and constants must come again, once and in order.
	due := slices.DeleteFunc(slices.Clone(c.input.Blocks[b.ID].Insts), func(in *mir.Inst) bool {
		return in.Op.Is(mir.Pseudo) || c.constantText(in) != ""
	})
	for _, in := range b.Insts {
		switch text := c.constantText(in); {
		case text != "":
			h[locationOf(&in.Args[0])] = h[location{reg: c.constants[text]}]
		case in.Op == mir.Copy:
			h[locationOf(&in.Args[0])] = h[locationOf(&in.Args[1])]
		case len(due) == 0 || due[0] != c.originals[in.Origin] || due[0].Op != in.Op:
			c.failf(in, "is out of place")
		default:
			c.runInst(due[0], in, h)
			due = due[1:]
		}
	}
	if len(due) > 0 {
		c.failf(due[0], "is lost")
	}
	return h
}

func (c *checker) runInst(was, in *mir.Inst, h holdings) {
	results := map[location]mir.Reg{}
	for i, arg := range was.Args {
		if !arg.IsVirtual() {
			continue
		}
		r, fixed := arg.Fixed()
		if t := c.Tuple(was); t.First <= i && i < t.First+t.Count {
			fixed = false // it need only have an encoding
		}
		switch {
		case arg.Implicit && (arg.Def && !in.Writes.Has(r) || !arg.Def && !in.Reads.Has(r)):
			c.failf(in, "does not list %s", c.RegName(r))
		case arg.Implicit:
		case in.Args[i].Kind == mir.KindSlot:
			if def := c.defs[c.valueOf(arg.Reg)]; def.Op != mir.Copy || def.Args[1].Slot().ID != in.Args[i].Slot().ID ||
				def.Args[1].Imm+was.Args[i+1].Imm != in.Args[i].Imm+in.Args[i+1].Imm {
				c.failf(in, "has the wrong frame address")
			}
			continue
		case in.Args[i].Kind != mir.KindReg || fixed && in.Args[i].Reg != r:
			c.failf(in, "operand %d is not in its register", i)
		default:
			r = in.Args[i].Reg
		}
		if at := (location{reg: r}); arg.Def {
			results[at] = arg.Reg
		} else if !slices.Contains(h[at], c.valueOf(arg.Reg)) {
			c.failf(in, "%s does not hold %s", c.RegName(r), c.RegName(arg.Reg))
		}
	}
	for r := range was.Writes.All() {
		delete(h, location{reg: r})
	}
	for at, value := range results {
		h.forget(value)
		h[at] = []mir.Reg{value}
	}
}

// checkEncodings asks the encoder, not the shapes that the allocator went by.
func (c *checker) checkEncodings() {
	for _, in := range c.output.Insts() {
		actual := in.Clone()
		for i, arg := range in.Args {
			if arg.IsVirtual() || arg.Def && arg.Kind == mir.KindReg && !c.registers.Has(arg.Reg) {
				c.failf(in, "operand %d has no register that may be given out", i)
			}
			if arg.Kind == mir.KindSpill {
				actual = c.Access(in.Args[1-i], mir.Use(c.ABI().SP), 4)
			}
		}
		symbolic := actual.Op == mir.Copy || slices.ContainsFunc(actual.Args, func(arg mir.Operand) bool { return arg.Kind > mir.KindImm })
		var buf [4]byte
		switch {
		case in.Op == mir.Copy && in.Args[0].Kind != mir.KindReg && in.Args[1].Kind != mir.KindReg:
			c.failf(in, "has no register")
		case symbolic && c.Size(actual, 0) == 0, !symbolic && c.Encode(buf[:], actual, mir.Site{}) == 0:
			c.failf(in, "has no encoding")
		}
	}
}
