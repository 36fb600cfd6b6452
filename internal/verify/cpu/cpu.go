// Package cpu is the language in which the validator's decoders say what an instruction
// does, and what the validator needs to know of an architecture.
package cpu

import (
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/zrelink/zrelink/internal/verify/term"
)

// Loc is a 32-bit place in the processor. General registers start at 0.
type Loc uint8

// The ranges of places. A temporary lasts for one instruction.
const (
	FirstStatus Loc = 32
	// FloatMode is what floating-point arithmetic depends on, and FloatStatus the
	// exceptions that it has raised.
	FloatMode   Loc = 62
	FloatStatus Loc = 63
	FirstFloat  Loc = 64
	FirstTemp   Loc = 128
	Locs        Loc = 160
)

// The operands that are no place.
const (
	// Number is K.
	Number = Locs + iota
	// Here is the address of offset K in the instruction's section.
	Here
	// Linked is what the linker makes of the relocation at offset K.
	Linked
	// Nowhere is no operand, or no result.
	Nowhere
)

// Set is a set of the places below FirstTemp.
type Set struct{ Regs, Floats uint64 }

// Of makes a set.
func Of(locs ...Loc) (s Set) {
	for _, l := range locs {
		s.Regs, s.Floats = s.Regs|1<<l, s.Floats|1<<(l-FirstFloat)
	}
	return s
}

// Span is the places from first to last.
func Span(first, last Loc) Set {
	below := func(l Loc) Set { return Set{1<<l - 1, 1<<(max(l, FirstFloat)-FirstFloat) - 1} }
	return below(last + 1).Less(below(first))
}

// Has reports whether a place is in the set.
func (s Set) Has(l Loc) bool { return s.Regs&(1<<l)|s.Floats&(1<<(l-FirstFloat)) != 0 }

// Or is the union.
func (s Set) Or(t Set) Set { return Set{s.Regs | t.Regs, s.Floats | t.Floats} }

// And is the intersection.
func (s Set) And(t Set) Set { return Set{s.Regs & t.Regs, s.Floats & t.Floats} }

// Less is the difference.
func (s Set) Less(t Set) Set { return Set{s.Regs &^ t.Regs, s.Floats &^ t.Floats} }

// All yields the places in ascending order.
func (s Set) All() iter.Seq[Loc] {
	return func(yield func(Loc) bool) {
		for word, base := s.Regs, Loc(0); base <= FirstFloat; word, base = s.Floats, base+FirstFloat {
			for ; word != 0; word &= word - 1 {
				if !yield(base + Loc(bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// Val is an operand.
type Val struct {
	Loc Loc
	K   uint32
}

// None is no operand.
var None = Val{Loc: Nowhere}

// In is the contents of a place, at the time of the step that reads it.
func In(l Loc) Val { return Val{Loc: l} }

// Imm is a number.
func Imm(k uint32) Val { return Val{Number, k} }

// Kind is what a step does.
type Kind uint8

// The kinds of step.
const (
	// Move sets Dst to A, and Compute to Op of A and B.
	Move Kind = iota
	Compute
	// Spoil leaves Dst unpredictable.
	Spoil
	// Guard ends the instruction unless A, which is 0 or 1, is B.
	Guard
	// Load sets Dst to the Size bytes at A, with zeros above. Store puts B there.
	Load
	Store
	// Jump goes to A.
	Jump
	// Effect is anything else that can be observed. B says which, A sums up its
	// operands, and Dst gets its result.
	Effect
)

// Attr is a set of details of a step.
type Attr uint16

// The details of loads and stores.
const (
	// Grouped is one of several words that one instruction moves.
	Grouped Attr = 1 << iota
	// Aligned needs an address that is a multiple of its size, and Aligned8 of 8.
	Aligned
	Aligned8
	// Stacked is part of a push or a pop.
	Stacked
	// Filler is a scratch register in a push or a pop that also has the return address
	// or a callee-saved register.
	Filler
	// Pure reads what never changes, and Entry reads a jump table in the code.
	Pure
	Entry
)

// The details of jumps and effects.
const (
	// Exchange takes the instruction set from bit 0 of the target.
	Exchange Attr = Entry << (1 + iota)
	// Links has set the return address, and Leaves is how compilers leave a function.
	Links
	Leaves
	// Trap may read and write any register, and Final does not come back.
	Trap
	Final
	// Reserve starts an exclusive access, and Commit ends it.
	Reserve
	Commit
)

// Step is a part of what an instruction does.
type Step struct {
	A, B Val
	Attr Attr
	Kind Kind
	Op   term.Op
	Dst  Loc
	Size uint8
}

// The functions of a word's address, of what is loaded and of a register, by which two loads fill
// that register with a word that is not aligned. Once both have, nothing of it is left.
const FirstBytes, LastBytes uint32 = 0xfffffff0, 0xfffffff1

// Position is where an instruction is, and how to read it.
type Position struct {
	Offset uint32
	// Mode is bit 0 of the address that leads here, and Block the state of an IT block.
	Mode, Block uint8
}

// Inst is a decoded instruction, together with its delay slot if it has one.
type Inst struct {
	Steps []Step
	Next  Position
	// Needs is the optional parts of the architecture that it uses.
	Needs Features
}

// Features is a set whose members each architecture defines.
type Features uint32

// WordAligned is the need for a section that starts on a word boundary.
const WordAligned Features = 1 << 31

// Code is a section that instructions are read from.
type Code struct {
	Bytes []byte
	// Refs is in order of offset.
	Refs []Ref
	// index has, for each stretch of bytes, the first of Refs that is not before it. It may stop short.
	index []int32
}

// Machine is the processor and the ABI of an object.
type Machine struct {
	Order binary.ByteOrder
	// Decode reads one instruction, and reports whether its meaning is known.
	Decode func(b *Builder, code *Code, at Position) (Inst, bool)
	// FollowsJump reports whether data at an offset is placed as a jump table is.
	FollowsJump func(code *Code, offset uint32, mode uint8) bool
	Name        func(Loc) string
	// Form says what a type of relocation computes, and where its addend is.
	Form func(relocation uint32) (Form, *Field)
	Has  Features
	// Modes says that bit 0 of a code address selects an instruction set.
	Modes bool
	// Interworks says that the processor has both.
	Interworks bool

	SP, Link Loc
	// GP and Callee hold the global pointer and a callee's own address, or are Nowhere.
	GP, Callee Loc
	// Args and Results are the general registers that hold them, in order.
	Args, Results []Loc
	// FloatArgs and FloatResults are the floating-point words that may.
	FloatArgs, FloatResults Set
	// Scratch is what a call may overwrite, and Preserved what it may not, but for SP.
	Scratch, Preserved Set
	// Absent is the registers of the architecture that this processor does not have.
	Absent Set
	// Shared is the state that goes into every call and comes back from it. Linkage is
	// what position-independent code passes besides.
	Shared, Linkage Set
	// Veneer is what the linker may overwrite in a branch that it resolves.
	Veneer Set
	// HardFloat says that floating-point values are passed in floating-point registers.
	HardFloat bool
	// Home is the room that a caller leaves for the argument registers.
	Home int32
	// Helper returns how many words a run-time routine takes and returns, if that is all
	// that it promises.
	Helper func(name string) (args, results int, ok bool)
}

// BigEndian reports whether the most significant byte comes first.
func (m *Machine) BigEndian() bool { return m.Order == binary.BigEndian }
