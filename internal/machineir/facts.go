package machineir

import "github.com/zrelink/zrelink/internal/scratch"

// Values indexes the virtual registers of a function in SSA form.
type Values struct {
	// Def and Uses are indexed by Reg.Index.
	Def  []*Inst
	Uses []int32
}

// Values finds each virtual register's definition and counts its uses.
func (f *Func) Values() *Values {
	v := &Values{scratch.Take[*Inst](f.Temp(), f.Virtuals), scratch.Take[int32](f.Temp(), f.Virtuals)}
	for _, in := range f.Insts() {
		for i := range in.Args {
			switch arg := &in.Args[i]; {
			case !arg.IsVirtual():
			case arg.Def:
				v.Def[arg.Reg.Index()] = in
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

// Facts is what is known of the values of a function in SSA form.
type Facts struct {
	*Values
	// Constant is the number that an operand is, if that is known.
	Constant func(*Operand) (int32, bool)
	// Zeros is the bits of an operand that are known to be 0.
	Zeros func(*Operand) uint32
	// Invalidate says that a register no longer holds what it did.
	Invalidate func(Reg)
	// Live is the flags and accumulators that are live after the instruction in hand.
	Live RegSet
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
