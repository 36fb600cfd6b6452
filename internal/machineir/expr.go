package machineir

import "math/bits"

// Expr is what an instruction puts in its first operand, in terms that no
// target owns. Passes reason about these, and ask the target for an instruction
// that computes the one they want. Either operand may be a shifted register.
type Expr struct {
	Kind ExprKind
	A, B Operand
}

// ExprKind is the operation of an Expr.
type ExprKind uint8

// The operations. Those up to Not have no B.
const (
	Opaque ExprKind = iota
	Move
	Not
	Add
	Sub
	Mul
	And
	AndNot
	Or
	Xor
	Shl // B is below 32 wherever it is an immediate
	Lshr
	Ashr
	SignExtend   // the low B bits of A
	SetHigh      // the low half of A under the halfword B
	Less         // 1 or 0
	LessUnsigned // 1 or 0
)

// Commutes reports whether A and B may be swapped.
func (k ExprKind) Commutes() bool { return k == Add || k == Mul || k == And || k == Or || k == Xor }

// Eval computes the operation. It fails where targets would disagree.
func (k ExprKind) Eval(a, b int32) (int32, bool) {
	switch k {
	case Move:
		return a, true
	case Not:
		return ^a, true
	case Add:
		return a + b, true
	case Sub:
		return a - b, true
	case Mul:
		return a * b, true
	case And:
		return a & b, true
	case AndNot:
		return a &^ b, true
	case Or:
		return a | b, true
	case Xor:
		return a ^ b, true
	case Shl:
		return a << (b & 31), uint32(b) < 32
	case Lshr:
		return int32(uint32(a) >> (b & 31)), uint32(b) < 32
	case Ashr:
		return a >> (b & 31), uint32(b) < 32
	case SignExtend:
		return a << (32 - b) >> (32 - b), true
	case SetHigh:
		return a&0xffff | b<<16, true
	case Less:
		return truth(a < b), true
	case LessUnsigned:
		return truth(uint32(a) < uint32(b)), true
	}
	return 0, false
}

func truth(holds bool) int32 {
	if holds {
		return 1
	}
	return 0
}

// Shifted applies a register operand's shift and sign to its register's value.
func (o *Operand) Shifted(value int32) (int32, bool) {
	switch o.Shift {
	case ShiftLSL:
		value <<= o.Imm
	case ShiftLSR:
		value = int32(uint32(value) >> o.Imm)
	case ShiftASR:
		value >>= o.Imm
	case ShiftROR:
		value = int32(bits.RotateLeft32(uint32(value), -int(o.Imm)))
	case ShiftRRX:
		return 0, false
	}
	if o.Negated {
		value = -value
	}
	return value, true
}

// Fold computes the expression from what is known of its registers.
func (e *Expr) Fold(known func(Reg) (int32, bool)) (int32, bool) {
	value := func(arg *Operand) (int32, bool) {
		switch arg.Kind {
		case KindNone, KindImm:
			return arg.Imm, true
		case KindReg:
			if v, ok := known(arg.Reg); ok {
				return arg.Shifted(v)
			}
		}
		return 0, false
	}
	a, okA := value(&e.A)
	b, okB := value(&e.B)
	if !okA || !okB {
		return 0, false
	}
	return e.Kind.Eval(a, b)
}

// Transfer describes a load or store of consecutive registers.
type Transfer struct {
	// Base is the address register, and BaseArg its operand, or -1 if implicit.
	Base    Reg
	BaseArg int
	// Index is an offset that is no immediate, or nil.
	Index *Operand
	// Offset is where the first register goes, from the base's old value.
	Offset int32
	// The data is the Count operands from First, of Each bytes.
	First, Count int
	Each         int32
	// Update is what is added to the base, if Updates.
	Update  int32
	Updates bool
}

// Size is the number of bytes moved.
func (t *Transfer) Size() int32 { return int32(t.Count) * t.Each }

// BaseOffsetTransfer describes an instruction whose operation has a Width.
func (in *Inst) BaseOffsetTransfer() (Transfer, bool) {
	op := in.Op
	if op.Width == 0 || in.Args[op.Base].Kind != KindReg {
		return Transfer{}, false
	}
	t := Transfer{
		Base: in.Args[op.Base].Reg, BaseArg: op.Base, Count: op.Base, Each: int32(op.Width / op.Base),
		Updates: in.Indexing != NotIndexed,
	}
	switch offset := &in.Args[op.Base+1]; {
	case offset.Kind != KindImm:
		t.Index = offset
	case in.Indexing == PostIndexed:
		t.Update = offset.Imm
	default:
		t.Offset, t.Update = offset.Imm, offset.Imm
	}
	return t, true
}

// Holds reports whether the predicate is true after comparing a with b.
func (c Cond) Holds(a, b int32) bool {
	difference := a - b
	overflow := (a^b)&(a^difference) < 0
	holds := [...]bool{
		true, a == b, uint32(a) >= uint32(b), difference < 0, overflow, uint32(a) > uint32(b), a >= b, a > b,
	}[(c+1)/2]
	return holds == (c == Always || c%2 == 1)
}
