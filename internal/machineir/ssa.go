package machineir

import "slices"

// ToSSA gives each definition of the chosen virtual registers a register of its
// own, and adds the phis that are live. homes says which registers are chosen,
// and which input location each stands for. The entry must have no predecessor.
func (f *Func) ToSSA(homes map[Reg]Location) {
	variables, space := make([]*ssaVariable, f.Virtuals), make([]ssaVariable, 0, len(homes))
	for r, home := range homes {
		space = append(space, ssaVariable{home: home})
		variables[r.Index()] = &space[len(space)-1]
	}
	variable := func(arg *Operand) *ssaVariable {
		if arg.IsVirtual() && arg.Reg.Index() < len(variables) {
			return variables[arg.Reg.Index()]
		}
		return nil
	}
	for b, in := range f.Insts() {
		for i := range in.Args {
			if v := variable(&in.Args[i]); v != nil && in.Args[i].Def && (v.writers == nil || v.writers[len(v.writers)-1] != b) {
				v.writers = append(v.writers, b)
			}
		}
	}
	dom := f.Dominators()
	f.placePhis(variables, dom)

	type shadowed struct {
		variable *ssaVariable
		value    Reg
	}
	var undo []shadowed
	var marks []int
	undefined := &Inst{Op: Undef, Origin: f.Blocks[0].Origin}
	read := func(arg *Operand) {
		switch v := variable(arg); {
		case v == nil:
		case v.current != 0:
			arg.Reg = v.current
		default:
			if undefined.Args == nil {
				undefined.Args = []Operand{Def(f.NewReg())}
			}
			arg.Reg = undefined.Args[0].Reg
		}
	}
	dom.Walk(f.Blocks[0], func(b *Block) {
		marks = append(marks, len(undo))
		for _, in := range b.Insts {
			for i := range in.Args {
				if !in.Args[i].Def && in.Op != Phi {
					read(&in.Args[i])
				}
			}
			for i := range in.Args {
				if v := variable(&in.Args[i]); v != nil && in.Args[i].Def {
					undo = append(undo, shadowed{v, v.current})
					v.current = f.NewReg()
					in.Args[i].Reg = v.current
				}
			}
		}
		for _, to := range b.Succs {
			i, _ := slices.BinarySearchFunc(to.Preds, b, func(x, y *Block) int { return x.ID - y.ID })
			for _, phi := range to.Phis() {
				read(&phi.Args[1+i])
			}
		}
	}, func(*Block) {
		for mark := marks[len(marks)-1]; len(undo) > mark; undo = undo[:len(undo)-1] {
			undo[len(undo)-1].variable.current = undo[len(undo)-1].value
		}
		marks = marks[:len(marks)-1]
	})
	if undefined.Args != nil {
		f.Blocks[0].Insert(f.Blocks[0].Opening(), undefined)
	}
}

type ssaVariable struct {
	home    Location
	writers []*Block
	current Reg
}

// placePhis puts a phi wherever definitions of a variable meet and it is live.
func (f *Func) placePhis(variables []*ssaVariable, dom *Dominators) {
	frontier := make([][]*Block, len(f.Blocks))
	for _, b := range dom.Order {
		for _, from := range b.Preds {
			for ; from != nil && from != dom.Parent[b.ID]; from = dom.Parent[from.ID] {
				if n := len(frontier[from.ID]); n > 0 && frontier[from.ID][n-1] == b {
					break
				}
				frontier[from.ID] = append(frontier[from.ID], b)
			}
		}
	}
	if !slices.ContainsFunc(frontier, func(blocks []*Block) bool { return blocks != nil }) {
		return
	}
	liveIn, crosses := f.VirtualLiveness().In, NewBits(len(variables))
	for _, regs := range liveIn {
		for _, r := range regs {
			crosses.Add(r.Index())
		}
	}
	phis, met := make([][]*Inst, len(f.Blocks)), make([]Reg, len(f.Blocks))
	for index, v := range variables {
		if v == nil || !crosses.Has(index) {
			continue
		}
		r := Virtual(index)
		for work := v.writers; len(work) > 0; work = work[1:] {
			for _, b := range frontier[work[0].ID] {
				if met[b.ID] == r {
					continue
				}
				met[b.ID], work = r, append(work, b)
				if _, live := slices.BinarySearch(liveIn[b.ID], r); !live {
					continue
				}
				phi := &Inst{Op: Phi, Origin: b.Origin, Args: make([]Operand, 1+len(b.Preds))}
				for i := range phi.Args {
					phi.Args[i] = Use(r)
				}
				phi.Args[0].Def, phi.Args[0].Home = true, v.home
				phis[b.ID] = append(phis[b.ID], phi)
			}
		}
	}
	for _, b := range f.Blocks {
		b.Insert(0, phis[b.ID]...)
	}
}

// Opening counts the phis and the Entry that the block starts with.
func (b *Block) Opening() int {
	n := 0
	for n < len(b.Insts) && (b.Insts[n].Op == Phi || b.Insts[n].Op == Entry) {
		n++
	}
	return n
}

// ReadsReg reports whether an operand reads a register, physical or virtual.
func (in *Inst) ReadsReg(r Reg) bool {
	for i := range in.Args {
		if in.Args[i].IsUse() && in.Args[i].Reg == r {
			return true
		}
	}
	return false
}

// Originals gives, by Reg.Index, the register that each is always a copy of, or the
// register itself. It sees through phis, and takes a loop's to merge only one value
// until shown otherwise.
func (f *Func) Originals() []Reg {
	originals := make([]Reg, f.Virtuals)
	for i := range originals {
		originals[i] = Virtual(i)
	}
	var copies []*Inst
	for _, b := range f.ReversePostorder() {
		for _, in := range b.Insts {
			if (in.Op == Copy || in.Op == Phi) && in.Args[0].IsVirtual() && in.Args[1].IsVirtual() {
				copies = append(copies, in)
			}
		}
	}
	// source is what the operands that are known so far agree on, or else the result itself.
	source := func(in *Inst) (only Reg) {
		for i := 1; i < len(in.Args); i++ {
			if from := originals[in.Args[i].Reg.Index()]; only == 0 {
				only = from
			} else if from != 0 && from != only {
				return in.Args[0].Reg
			}
		}
		return only
	}
	const patientRounds = 8
	for round := 0; ; round++ {
		for _, in := range copies {
			originals[in.Args[0].Reg.Index()] = 0
		}
		for _, in := range copies {
			originals[in.Args[0].Reg.Index()] = source(in)
		}
		var merged []Reg
		copies = slices.DeleteFunc(copies, func(in *Inst) bool {
			dst := in.Args[0].Reg
			wrong := originals[dst.Index()] != dst && (source(in) == dst || in.Op == Phi && round >= patientRounds)
			if wrong {
				merged = append(merged, dst)
			}
			return wrong
		})
		if merged == nil {
			return originals
		}
		for _, r := range merged {
			originals[r.Index()] = r
		}
	}
}
