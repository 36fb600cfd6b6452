package machineir

// ToSSA gives each definition of the chosen virtual registers a register of its
// own, and adds the phis that are live. homes says which registers are chosen,
// and which input location each stands for. The entry must have no predecessor.
func (f *Func) ToSSA(homes map[Reg]Location) {
	variables := make([]*ssaVariable, f.Virtuals)
	for r, home := range homes {
		variables[r.Index()] = &ssaVariable{home: home}
	}
	variable := func(arg *Operand) *ssaVariable {
		if arg.IsVirtual() && arg.Reg.Index() < len(variables) {
			return variables[arg.Reg.Index()]
		}
		return nil
	}
	for b, in := range f.Insts() {
		for i := range in.Args {
			if v := variable(&in.Args[i]); v != nil && in.Args[i].Def {
				v.writers = append(v.writers, b)
			}
		}
	}
	dom := f.Dominators()
	f.placePhis(variables, dom)

	var undo []func()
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
					before := v.current
					undo = append(undo, func() { v.current = before })
					v.current = f.NewReg()
					in.Args[i].Reg = v.current
				}
			}
		}
		for _, to := range b.Succs {
			phis := to.Phis()
			for i := 0; len(phis) > 0 && i < len(to.Preds); i++ {
				if to.Preds[i] == b {
					for _, phi := range phis {
						read(&phi.Args[1+i])
					}
				}
			}
		}
	}, func(*Block) {
		for mark := marks[len(marks)-1]; len(undo) > mark; undo = undo[:len(undo)-1] {
			undo[len(undo)-1]()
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
	liveAt := make([][]*Block, len(variables))
	for id, regs := range f.VirtualLiveness().In {
		for _, r := range regs {
			if variables[r.Index()] != nil {
				liveAt[r.Index()] = append(liveAt[r.Index()], f.Blocks[id])
			}
		}
	}
	phis, live, met := make([][]*Inst, len(f.Blocks)), make([]Reg, len(f.Blocks)), make([]Reg, len(f.Blocks))
	for index, v := range variables {
		if liveAt[index] == nil {
			continue
		}
		r := Virtual(index)
		for _, b := range liveAt[index] {
			live[b.ID] = r
		}
		for work := v.writers; len(work) > 0; work = work[1:] {
			for _, b := range frontier[work[0].ID] {
				if met[b.ID] == r {
					continue
				}
				if met[b.ID], work = r, append(work, b); live[b.ID] != r {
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

// Values indexes the virtual registers of a function in SSA form.
type Values struct {
	// Def, Block and Uses are indexed by Reg.Index.
	Def   []*Inst
	Block []*Block
	Uses  []int32
}

// Values finds each virtual register's definition and counts its uses.
func (f *Func) Values() *Values {
	v := &Values{make([]*Inst, f.Virtuals), make([]*Block, f.Virtuals), make([]int32, f.Virtuals)}
	for b, in := range f.Insts() {
		for i := range in.Args {
			switch arg := &in.Args[i]; {
			case !arg.IsVirtual():
			case arg.Def:
				v.Def[arg.Reg.Index()], v.Block[arg.Reg.Index()] = in, b
			default:
				v.Uses[arg.Reg.Index()]++
			}
		}
	}
	return v
}

// DefOf is the instruction that defines an operand's register, or nil if the
// operand is no virtual register or is newer than the index.
func (v *Values) DefOf(arg *Operand) *Inst {
	if !arg.IsVirtual() || arg.Reg.Index() >= len(v.Def) {
		return nil
	}
	return v.Def[arg.Reg.Index()]
}

// Count adds delta to the use count of each register that in reads.
func (v *Values) Count(in *Inst, delta int32) {
	for i := range in.Args {
		if arg := &in.Args[i]; arg.IsVirtual() && !arg.Def && arg.Reg.Index() < len(v.Uses) {
			v.Uses[arg.Reg.Index()] += delta
		}
	}
}

// Source looks through copies for the instruction that computes an operand's
// register, and returns nil as DefOf does.
func (v *Values) Source(arg *Operand) *Inst {
	def := v.DefOf(arg)
	for def != nil && def.Op == Copy && def.Args[1].IsVirtual() {
		def = v.DefOf(&def.Args[1])
	}
	return def
}

// OnlyUse is DefOf if the operand is the only use of its register, and the
// definition has no other result that is read. Otherwise it is nil.
func (v *Values) OnlyUse(arg *Operand) *Inst {
	if def := v.DefOf(arg); def != nil && v.Uses[arg.Reg.Index()] == 1 && def.Writes&Flags == 0 {
		return def
	}
	return nil
}

// Replace makes in a copy of with, but for its place in the input.
func (v *Values) Replace(in, with *Inst) {
	v.Count(in, -1)
	in.Become(with)
	v.Count(in, 1)
}

// Facts is what is known of the values of a function in SSA form.
type Facts struct {
	*Values
	// Constant is the number that an operand is, if that is known.
	Constant func(*Operand) (int32, bool)
	// Zeros is the bits of an operand that are known to be 0.
	Zeros func(*Operand) uint32
	// Invalidate says that a register no longer holds what it did.
	Invalidate func(Reg)
	// Live is the physical registers that are live after the instruction in hand.
	Live RegSet
}

// Freed adds up the sizes of the definitions that would lose their last use if next
// took the place of in.
func (v *Values) Freed(in, next *Inst, size func(*Inst) int) int {
	total := 0
	for i := range in.Args {
		arg := &in.Args[i]
		if def := v.OnlyUse(arg); def != nil && !arg.Def && !next.ReadsReg(arg.Reg) {
			total += size(def)
		}
	}
	return total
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

// Absorb changes a load's operation to one that also does what its only user did,
// which becomes a copy.
func (f *Facts) Absorb(load *Inst, op *Op, user *Inst) {
	loaded := Use(load.Args[0].Reg)
	load.Op = op
	load.Notes = load.Disown()
	f.Replace(user, &Inst{Op: Copy, Args: []Operand{user.Args[0], loaded}})
	f.Invalidate(loaded.Reg)
}
