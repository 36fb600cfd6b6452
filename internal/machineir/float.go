package machineir

// Floating-point registers overlap, so data flow follows their 32-bit words. A target
// numbers those so that a double is an even word, its low half, and the next.

// FloatSet is a set of floating-point words. Its member n stands for word n.
type FloatSet = RegSet

// InFloat is the location of a floating-point word.
func InFloat(word Reg) Location { return InReg(FirstFloat + word) }

// Float is the location's floating-point word, if it is one.
func (l Location) Float() (Reg, bool) {
	r, ok := l.Reg()
	return r - FirstFloat, ok && r >= FirstFloat
}

// IsFloat reports whether the operand is a floating-point or vector register.
func (o *Operand) IsFloat() bool {
	return o.Kind == KindReg && o.Reg >= FirstFloat && o.Reg < FirstVirtual
}

// FloatABI is the roles of the floating-point words.
type FloatABI struct {
	// Args and Results are used from their lowest word up.
	Args, Results        FloatSet
	Clobbered, Preserved FloatSet
	// Optional is the words that only some FPUs have.
	Optional FloatSet
	// Paired says that a value stays in the same half of a double, and HalvesShare that
	// writing the low half alone spoils the high one.
	Paired, HalvesShare bool
	// LostByLongjmp says that a common C library's longjmp does not restore the Preserved words.
	LostByLongjmp bool
}

// FloatRole is what an instruction asks of its floating-point operands.
type FloatRole uint8

// The roles.
const (
	NoFloats     FloatRole = iota
	FloatsFree             // each may be any register of its size
	FloatInPlace           // the last that is read is the one that is written
	FloatMove              // the words of its uses go to those of its definitions, low half first
	FloatList              // they must stay as they are
	FloatsOpaque           // its operands do not say which words it uses
)

// FloatDialect describes the floating-point operands of an instruction set.
type FloatDialect interface {
	ABI() *ABI
	FloatRole(*Inst) FloatRole
	// FloatWords is the words of one floating-point operand.
	FloatWords(in *Inst, index int) FloatSet
}

// FloatFacts is what a function shares with others in the scratch words.
type FloatFacts struct {
	// Calls holds the calls and tail calls by their origin.
	Calls map[uint32]FloatCall
	// AtExit is the words that a caller may read afterwards.
	AtExit FloatSet
	// Globals is the callee-saved words that the object uses as variables.
	Globals FloatSet
	// MayLongjmp says that something that it calls may.
	MayLongjmp bool
}

// FloatCall is what a call does to the scratch words. Those that it does not spoil may
// carry a value of the input's across it, but no other.
type FloatCall struct{ Reads, Spoils FloatSet }

// Implicit is the words that an instruction reads and writes without naming them.
func (f *FloatFacts) Implicit(abi *FloatABI, in *Inst) (reads, writes FloatSet) {
	switch {
	case in.Flow == Return:
		return f.AtExit, 0
	case in.Op == Entry && in.Writes != 0: // a landing pad
		return 0, abi.Clobbered
	case !in.RunsOtherCode():
		return 0, 0
	}
	call, known := f.Calls[in.Origin]
	if !known {
		call.Reads = abi.Clobbered
	}
	if in.Flow == TailCall {
		return call.Reads | f.AtExit&^call.Spoils, 0
	}
	return call.Reads, call.Spoils
}

// RunsOtherCode reports whether an instruction is a call, a tail call or a trap.
func (in *Inst) RunsOtherCode() bool {
	return in.Flow == Call || in.Flow == TailCall || in.Op.Is(System)
}

// NamedFloats is the words that an instruction's operands read and write.
func NamedFloats(d FloatDialect, in *Inst) (reads, writes FloatSet) {
	for i := range in.Args {
		switch arg := &in.Args[i]; {
		case !arg.IsFloat():
		case arg.Def:
			writes |= d.FloatWords(in, i)
		default:
			reads |= d.FloatWords(in, i)
		}
	}
	return reads, writes
}

// LiveBefore steps a set of live words backward over an instruction.
func (f *FloatFacts) LiveBefore(d FloatDialect, in *Inst, after FloatSet) FloatSet {
	if in.Flow == Onward && !in.Op.Is(Effect) {
		return after
	}
	reads, writes := NamedFloats(d, in)
	passed, spoiled := f.Implicit(&d.ABI().Floats, in)
	return after&^writes&^spoiled | reads | passed
}

// Liveness works out where the words of a function with no predicates are live.
func (f *FloatFacts) Liveness(d FloatDialect, fn *Func) Liveness {
	return fn.LivenessBy(func(in *Inst, after FloatSet) FloatSet { return f.LiveBefore(d, in, after) })
}
