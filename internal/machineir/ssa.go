package machineir

import (
	"slices"

	"github.com/zrelink/zrelink/internal/scratch"
)

// ToSSA gives each definition of the chosen virtual registers a register of its
// own, and adds the phis that are live. Homes holds, by Reg.Index, the input location
// that each chosen register stands for. The entry must have no predecessor.
func (f *Func) ToSSA(homes []Location) {
	s := &ssaBuilder{Func: f, homes: homes, dom: f.Dominators(), current: scratch.Take[Reg](f.Temp(), len(homes))}
	if slices.ContainsFunc(f.Blocks, func(b *Block) bool { return len(b.Preds) > 1 }) {
		s.placePhis()
	}
	s.undo = scratch.Empty[shadowed](f.Temp(), 64)
	s.rename(f.Blocks[0])
	if s.undefined != 0 {
		entry := f.Blocks[0]
		entry.Insert(entry.Opening(), f.NewInst(Undef, entry.Origin, Def(s.undefined)))
	}
}

type ssaBuilder struct {
	*Func
	homes []Location
	dom   *Dominators
	// current is what each variable is called where the walk is, or 0 before any definition.
	current   []Reg
	undo      []shadowed
	undefined Reg
}

// shadowed is the name that a variable had before a definition.
type shadowed struct {
	variable int32
	name     Reg
}

// variable is the index of an operand's register, if that is chosen.
func (s *ssaBuilder) variable(arg *Operand) (int, bool) {
	index := arg.Reg.Index()
	return index, arg.IsVirtual() && index < len(s.homes) && s.homes[index] != 0
}

func (s *ssaBuilder) read(arg *Operand) {
	if v, ok := s.variable(arg); ok {
		if arg.Reg = s.current[v]; arg.Reg == 0 {
			if s.undefined == 0 {
				s.undefined = s.NewReg()
			}
			arg.Reg = s.undefined
		}
	}
}

// rename goes through a block and those that it dominates.
func (s *ssaBuilder) rename(b *Block) {
	mark := len(s.undo)
	for _, in := range b.Insts {
		for i := range in.Args {
			if !in.Args[i].Def && in.Op != Phi {
				s.read(&in.Args[i])
			}
		}
		for i := range in.Args {
			if arg := &in.Args[i]; arg.Def {
				if v, ok := s.variable(arg); ok {
					s.undo, arg.Reg = append(scratch.Grow(s.undo, 1), shadowed{int32(v), s.current[v]}), s.NewReg()
					s.current[v] = arg.Reg
				}
			}
		}
	}
	for _, to := range b.Succs {
		if phis := to.Phis(); len(phis) > 0 {
			i, _ := slices.BinarySearchFunc(to.Preds, b, func(x, y *Block) int { return x.ID - y.ID })
			for _, phi := range phis {
				s.read(&phi.Args[1+i])
			}
		}
	}
	for child := s.dom.child[b.ID]; child != nil; child = s.dom.sibling[child.ID] {
		s.rename(child)
	}
	for _, old := range slices.Backward(s.undo[mark:]) {
		s.current[old.variable] = old.name
	}
	s.undo = s.undo[:mark]
}

// Renumber closes the gaps between the virtual registers that are in use, and keeps their order.
func (f *Func) Renumber() {
	names := scratch.Take[Reg](f.Temp(), f.Virtuals)
	each := func(visit func(arg *Operand)) {
		for _, in := range f.Insts() {
			for i := range in.Args {
				if in.Args[i].IsVirtual() {
					visit(&in.Args[i])
				}
			}
		}
	}
	each(func(arg *Operand) { names[arg.Reg.Index()] = arg.Reg })
	f.Virtuals = 0
	for i := range names {
		if names[i] != 0 {
			names[i] = f.NewReg()
		}
	}
	each(func(arg *Operand) { arg.Reg = names[arg.Reg.Index()] })
}
