package machineir

import "slices"

// Op is an operation. Each is a single value, compared by address.
type Op struct {
	Name   string
	Traits Trait
	// Width is the number of bytes that a load or store with a base and an
	// offset moves, and 0 for every other operation. Base is the index of its
	// base operand. The operands before the base are the data, and the one
	// after it is the offset: an immediate, a register or a Ref.
	Width, Base int
	// ID is for the instruction set's own use.
	ID int
}

// Trait is a set of facts about an operation.
type Trait uint16

// The traits.
const (
	Loads       Trait = 1 << iota
	Stores            // writes memory
	SignExtends       // a narrow load that copies the sign bit
	Effect            // does more than its operands, Reads and Writes say; floating point counts
	Commutes          // operands 1 and 2 may be swapped
	Exclusive         // either half of a load-linked, store-conditional pair
	System            // a system call, breakpoint or trap, which may read or write any argument register
	Privileged        // changes the mode or the stack, or returns from an exception
	Pseudo            // exists only in the IR
)

// Is reports whether the operation has any of the traits.
func (op *Op) Is(t Trait) bool { return op.Traits&t != 0 }

// The operations that every target shares.
var (
	// Copy moves operand 1 to operand 0. The source may be a frame address.
	// After allocation either may be a spilled value; see Spilled.
	Copy = &Op{Name: "copy", Traits: Pseudo}
	// Phi has a definition, then one use for each predecessor, in order.
	Phi = &Op{Name: "phi", Traits: Pseudo}
	// Entry defines the registers that arrive at a function or a landing pad.
	Entry = &Op{Name: "entry", Traits: Pseudo | Effect}
	// Undef defines a value that nothing may rely on.
	Undef = &Op{Name: "undef", Traits: Pseudo}
)

// Cond is a predicate on the flags. The zero value always holds.
type Cond uint8

// The predicates, in ARM's order, each beside its opposite.
const (
	Always Cond = iota
	EQ
	NE
	CS
	CC
	MI
	PL
	VS
	VC
	HI
	LS
	GE
	LT
	GT
	LE
)

// The condition flags, on a target that has them.
const (
	FlagN Reg = FirstState + iota
	FlagZ
	FlagC
	FlagV
	Flags RegSet = 0xf << FirstState
)

var condNames = [...]string{"", "eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"}

var condFlags = [...]RegSet{
	0, Regs(FlagZ), Regs(FlagC), Regs(FlagN), Regs(FlagV),
	Regs(FlagC, FlagZ), Regs(FlagN, FlagV), Regs(FlagN, FlagV, FlagZ),
}

// String is the predicate's suffix in assembly.
func (c Cond) String() string { return condNames[c] }

// Not is the opposite of a predicate other than Always.
func (c Cond) Not() Cond { return (c - 1) ^ 1 + 1 }

// Reads is the flags that the predicate tests.
func (c Cond) Reads() RegSet { return condFlags[(c+1)/2] }

// Indexing says whether a load or store also updates its base. If it does, the
// new base is one more definition, after the other encoded operands.
type Indexing uint8

// The ways to index. A register list that writes back is PostIndexed.
const (
	NotIndexed Indexing = iota
	PreIndexed
	PostIndexed
)

// Flow says where control goes after an instruction.
type Flow uint8

// The kinds of control flow. All but Onward and Call end a block.
const (
	Onward   Flow = iota
	Call          // comes back, unless it ends a block that has no Next
	Jump          // to a block, always or if its Cond holds
	Test          // to a block, if a condition that the operation names holds
	Switch        // through a table
	Return        // to the caller
	TailCall      // to other code, for good
	Halt          // nowhere
)

// Hint records how the input spelled an instruction. Only -O0 is bound by it.
type Hint struct {
	// Form is 1 more than the encoding's index in its table, or 0.
	Form uint16
	// Variant tells apart encodings of one form that mean the same.
	Variant uint8
	// Guarded says that the instruction was in an IT block, and OpensIT that
	// it was the first. A jump that stands for a predicate is Guarded too.
	Guarded, OpensIT bool
	// InSlot says that the instruction filled a delay slot.
	InSlot bool
	// Likely says that the branch annulled its delay slot when not taken.
	Likely bool
}

// Inst is an instruction.
type Inst struct {
	Op       *Op
	Args     []Operand
	Cond     Cond
	Indexing Indexing
	Flow     Flow
	// Glued says that nothing may come between this and the instruction before.
	Glued bool
	// Origin is the section offset of the input instruction that this came from.
	Origin uint32
	// Reads and Writes are the physical registers that no operand names: flags,
	// accumulators, sp for a push, and in physical form all that a call or a
	// return passes. Reads leaves out what Cond tests. Partial is the part of
	// Writes that may keep its old value, as the carry does in a shift by 0.
	Reads, Writes, Partial RegSet
	// Callee is what is known about the target of a call or tail call.
	Callee *Callee
	Hint   Hint
	// Merged says that it stands for several of the input's instructions, so that no
	// variable is known at it.
	Merged bool
	// row is its place in the last InstTable that it was put in.
	row int32
	// Notes are the input's effects, just before this instruction, that no
	// instruction carries out any more.
	Notes []Note
	// Framing is set in a prologue or epilogue that frame layout made.
	Framing *Framing
}

// Clone copies the instruction and its operands.
func (in *Inst) Clone() *Inst {
	out := *in
	out.Args = slices.Clone(in.Args)
	out.Notes = slices.Clip(in.Notes)
	return &out
}

// Derive makes an unpredicated instruction that stands for part of in.
func (in *Inst) Derive(op *Op, args ...Operand) *Inst {
	return &Inst{Op: op, Args: args, Origin: in.Origin}
}

// Explicit is the operands that the encoding holds.
func (in *Inst) Explicit() []Operand {
	n := len(in.Args)
	for n > 0 && in.Args[n-1].Implicit {
		n--
	}
	return in.Args[:n]
}

// Uses is every tracked physical register that the instruction reads.
func (in *Inst) Uses() RegSet {
	set := in.Reads | in.Cond.Reads()
	for i := range in.Args {
		if arg := &in.Args[i]; arg.IsUse() {
			set |= arg.Reg.Set()
		}
	}
	return set
}

// Defs is every tracked physical register that the instruction may write.
func (in *Inst) Defs() RegSet {
	set := in.Writes
	for i := range in.Args {
		if arg := &in.Args[i]; arg.Def && arg.Kind == KindReg {
			set |= arg.Reg.Set()
		}
	}
	return set
}

// Kills is the part of Defs that is always overwritten.
func (in *Inst) Kills() RegSet {
	if in.Cond != Always {
		return 0
	}
	return in.Defs() &^ in.Partial
}

// LiveBefore steps a set of live physical registers backward over in.
func (in *Inst) LiveBefore(after RegSet) RegSet {
	uses, kills := in.usesAndKills()
	return after&^kills | uses
}

// StateLiveBefore is LiveBefore for the flags and accumulators alone.
func (in *Inst) StateLiveBefore(after RegSet) RegSet {
	uses, kills := in.stateUsesAndKills()
	return after&^kills | uses
}

func (in *Inst) usesAndKills() (uses, kills RegSet) {
	uses, kills = in.Reads, in.Writes
	for i := range in.Args {
		// Masks take the place of branches that could not be predicted.
		arg := &in.Args[i]
		named, written := RegSet(truth(arg.Kind == KindReg))<<arg.Reg, -RegSet(truth(arg.Def))
		uses, kills = uses|named&^written, kills|named&written
	}
	if in.Cond != Always {
		return uses | in.Cond.Reads(), 0
	}
	return uses, kills &^ in.Partial
}

// stateUsesAndKills leaves out the general registers, and so need not look at operands.
func (in *Inst) stateUsesAndKills() (uses, kills RegSet) {
	if in.Cond != Always {
		return in.Reads&StateRegs | in.Cond.Reads(), 0
	}
	return in.Reads & StateRegs, in.Writes &^ in.Partial
}

// EndsBlock reports whether nothing may follow the instruction in its block.
func (in *Inst) EndsBlock() bool { return in.Flow > Call }

// Conditional reports whether control may pass an instruction that ends a block.
func (in *Inst) Conditional() bool { return in.Cond != Always || in.Flow == Test }

// Find returns the first operand of a kind, or nil.
func (in *Inst) Find(kind Kind) *Operand {
	for i := range in.Args {
		if in.Args[i].Kind == kind {
			return &in.Args[i]
		}
	}
	return nil
}

// Become gives in another's operation and operands, keeping its own origin and notes.
func (in *Inst) Become(other *Inst) {
	in.Op, in.Args, in.Indexing = other.Op, other.Args, other.Indexing
	in.Reads, in.Writes, in.Partial = other.Reads, other.Writes, other.Partial
}

// IsPure reports whether an instruction does nothing but define its registers.
// Loads are pure only from constants and from private parts of the frame; a
// target may know of more.
func (in *Inst) IsPure() bool {
	if in.Flow != Onward || in.Framing != nil || in.Op.Is(Stores|Effect|System|Privileged|Exclusive) || in.Find(KindAnchor) != nil {
		return false
	}
	if in.Op == Copy {
		return in.Args[0].Kind == KindReg
	}
	if !in.Op.Is(Loads) {
		return true
	}
	return in.Op.Width > 0 && (in.Args[in.Op.Base].Kind == KindConst ||
		in.Args[in.Op.Base+1].Kind == KindImm && in.Args[in.Op.Base].IsPrivate(int32(in.Op.Width)))
}

// SameAs reports whether two instructions would do the same in the same state.
func (in *Inst) SameAs(other *Inst) bool {
	if in.Op != other.Op || in.Cond != other.Cond || in.Indexing != other.Indexing || in.Flow != other.Flow ||
		in.Writes != other.Writes || len(in.Args) != len(other.Args) {
		return false
	}
	for i := range in.Args {
		if !in.Args[i].SameAs(&other.Args[i]) {
			return false
		}
	}
	return true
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
