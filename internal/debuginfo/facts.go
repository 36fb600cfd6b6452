// Package debuginfo reads what DWARF knows about an object's functions, for
// the optimiser. It only ever adds knowledge: whatever it is unsure of, it
// leaves out.
package debuginfo

import "github.com/zrelink/zrelink/internal/object"

// Facts is what DWARF says about one object. The zero value knows nothing.
type Facts struct {
	// Defined holds the functions with code in the object, by their entry.
	Defined map[Entry]*Function
	// Declared holds the prototypes of external functions, by symbol name.
	Declared map[string]*Signature
	// Reserved has an entry for each compilation unit that reserves something.
	Reserved []*Reserved
}

// Entry is where a function starts. Offset has no Thumb bit.
type Entry struct {
	Section *object.Section
	Offset  uint32
}

// Function is what is known about a function with code.
type Function struct {
	// Signature is nil if the code may not follow the source's prototype, as in
	// a clone that lost or split parameters.
	Signature *Signature
	// Unoptimized says that the function was compiled at -O0, so that each
	// variable has a part of the frame to itself for the whole function.
	Unoptimized bool
	// AnyAlignment says that neither the source nor the command line asked to align it.
	AnyAlignment bool
	// Variables lists what lives in the frame, with inlined code's variables.
	Variables []Variable
	// AddressableParams says that a parameter is an aggregate, a vector or a
	// complex number, or that the function is variadic, so that an index may
	// reach into the incoming arguments. It is also set when that is not known.
	AddressableParams bool
	// Reserved is that of its compilation unit, or nil.
	Reserved *Reserved
}

// Variable is a variable or parameter, or a piece of one, in the frame.
type Variable struct {
	// Offset is from sp at the function's entry if FromEntry; else from the
	// value that general register Base has after the prologue.
	Offset    int32
	FromEntry bool
	Base      uint8
	// Size is 0 if it is not known.
	Size uint32
	// Scalar is set for integers, enums, pointers and real floating point.
	Scalar bool
	// Volatile is set if the type, or any member or element, is volatile or atomic.
	Volatile bool
}

// Signature is how a function is called under the object's own ABI. Registers
// are counted from the first argument or result register.
type Signature struct {
	// ArgsKnown is false for a variadic or unprototyped function, and where the
	// passing of some parameter is in doubt.
	ArgsKnown bool
	// ArgRegs is how many general argument registers may be read, a hidden
	// result pointer included. StackArgs is how many bytes above sp belong to
	// the callee, with the 16 bytes of home slots on MIPS. Both are upper bounds.
	ArgRegs   int
	StackArgs int32
	// ResultRegs is an upper bound on the general registers that hold the
	// result. A function that returns in memory counts 1, and so does a C++
	// constructor or destructor, which returns this on ARM.
	ResultRegs int
	// FloatArgs and FloatResults are upper bounds on the 32-bit words of the
	// floating-point registers that carry the same. FloatArgs needs ArgsKnown.
	FloatArgs, FloatResults int
	NoReturn                bool
}
