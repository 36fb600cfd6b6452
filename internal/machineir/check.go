package machineir

import (
	"fmt"
	"slices"
)

// Check reports the first rule of the IR that a function breaks.
func (f *Func) Check() error {
	for i, b := range f.Blocks {
		if b.ID != i {
			return fmt.Errorf("b%d is at index %d", b.ID, i)
		}
	}
	for _, b := range f.Blocks {
		if err := f.checkBlock(b); err != nil {
			return fmt.Errorf("b%d: %w", b.ID, err)
		}
	}
	if f.Virtuals > 0 {
		return f.checkSSA()
	}
	for b, in := range f.Insts() {
		if in.Op == Phi || slices.ContainsFunc(in.Args, func(arg Operand) bool { return arg.IsVirtual() }) {
			return fmt.Errorf("b%d: %s is not physical", b.ID, in.Op.Name)
		}
	}
	return nil
}

func (f *Func) checkBlock(b *Block) error {
	for to := range b.Targets() {
		if to.ID >= len(f.Blocks) || f.Blocks[to.ID] != to {
			return fmt.Errorf("an edge leaves the function")
		}
		if !slices.Contains(b.Succs, to) || !slices.Contains(to.Preds, b) {
			return fmt.Errorf("the edge to b%d is not linked", to.ID)
		}
	}
	phis := len(b.Phis())
	for i, in := range b.Insts {
		switch {
		case in.EndsBlock() && i+1 < len(b.Insts):
			return fmt.Errorf("%s is not last", in.Op.Name)
		case in.EndsBlock() && !in.Conditional() && b.Next != nil:
			return fmt.Errorf("control cannot pass %s", in.Op.Name)
		case in.Op == Phi && (i >= phis || len(in.Args) != 1+len(b.Preds)):
			return fmt.Errorf("phi %d is misplaced or has the wrong operands", i)
		}
	}
	if b.Pad != nil && !slices.ContainsFunc(b.Insts, func(in *Inst) bool { return in.Flow == Call }) {
		return fmt.Errorf("a landing pad with no call")
	}
	return nil
}

// checkSSA makes sure that each virtual register has one definition, which comes
// before its uses.
func (f *Func) checkSSA() error {
	type definition struct {
		block *Block
		index int
	}
	defs, dom := make([]definition, f.Virtuals), f.Dominators()
	for _, b := range f.Blocks {
		for index, in := range b.Insts {
			for _, arg := range in.Args {
				if !arg.IsVirtual() || !arg.Def {
					continue
				}
				if defs[arg.Reg.Index()].block != nil {
					return fmt.Errorf("%%%d is defined twice", arg.Reg.Index())
				}
				defs[arg.Reg.Index()] = definition{b, index}
			}
		}
	}
	for _, b := range dom.Order {
		for index, in := range b.Insts {
			for i, arg := range in.Args {
				if !arg.IsVirtual() || arg.Def {
					continue
				}
				def, use := defs[arg.Reg.Index()], definition{b, index}
				if in.Op == Phi {
					use = definition{b.Preds[i-1], len(b.Preds[i-1].Insts)}
				}
				if def.block == nil || !dom.Dominates(def.block, use.block) || def.block == use.block && def.index >= use.index {
					return fmt.Errorf("b%d: %s reads %%%d where it may not be defined", b.ID, in.Op.Name, arg.Reg.Index())
				}
			}
		}
	}
	return nil
}
