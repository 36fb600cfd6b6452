// Package share makes one copy of code serve several places.
//
// Outlining works on functions in physical form whose blocks are in order. It finds
// runs of instructions that are the same but for their registers, moves each into a
// routine, and then changes each user's allocation until the routine fits it:
//
//	ldr  r3, [r4, #8]         ldr  r2, [r5, #8]         routine:
//	adds r3, #1               adds r2, #1                   ldr  r3, [r4, #8]
//	str  r3, [r4, #8]         str  r2, [r5, #8]             adds r3, #1
//	   bl routine             r5 and r4 trade places,       str  r3, [r4, #8]
//	                          then bl routine               bx   lr
//
// No routine makes a frame for itself, so the stack gets no deeper and a routine may
// use sp as its users did. That leaves three kinds:
//
//   - one that comes back, for users whose return address is in their frame;
//   - one that ends by jumping to a function, in place of a call and what leads to it;
//   - one that is jumped to, and ends its user's frame.
package share

import (
	"github.com/zrelink/zrelink/internal/cost"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Machine is what sharing needs to know of an instruction set. Wherever a method takes
// static, that says that code may hold absolute addresses.
type Machine interface {
	cost.Sizer
	ABI() *mir.ABI
	Expr(*mir.Inst) mir.Expr
	Transfer(*mir.Inst) (mir.Transfer, bool)
	PreservedFloat(r mir.Reg, size int32) uint32
	Pure(*mir.Inst) bool
	IsNop(*mir.Inst) bool
	Delayed(*mir.Inst) bool
	GuardSize(count int) int
	Jump(to *mir.Block) *mir.Inst
	Return() *mir.Inst
	// Family is equal for machines whose code may be mixed.
	Family() uint64
	// Enter calls other code in the same instruction set, or jumps to it with the live
	// registers intact. It sets the reference's type, and is nil if there is no way.
	Enter(to *mir.Ref, jump bool, live mir.RegSet, static bool) *mir.Inst
	// BranchReach is how far a call or jump can go that the linker does not resolve.
	BranchReach() uint32
	// TailCall returns what jumps to the target of a call or tail call, using none but
	// the free registers, and the bytes that the linker may add for it. It is nil if
	// nothing can.
	TailCall(call *mir.Inst, free mir.RegSet, static bool) (insts []*mir.Inst, veneer int)
	// Half says whether a reference is the upper (1) or lower (-1) half of an address
	// whose halves must be in one section.
	Half(*mir.Ref) int
	// PerObject reports whether a reference's value depends on the object that holds it.
	PerObject(*mir.Ref) bool
	// EmptySlots estimates the bytes of delay slots that a run leaves unfilled.
	EmptySlots(run []*mir.Inst) int
}

// Func is a function that may share its code.
type Func struct {
	*mir.Func
	// Section and Offset say where it is, closely enough to tell what is in reach.
	Section *object.Section
	Offset  uint32
	// MayWrite is the scratch registers that its callers let it overwrite.
	MayWrite mir.RegSet

	// routine is set if this is the code of one.
	routine *Routine
	// runs is by block ID, and changed says that one has changed since they were listed.
	runs    []run
	changed bool
	// literals counts the loads of each constant, and anchored those for each anchor.
	literals map[mir.ConstKey]int
	anchored map[*mir.Anchor]int
}

// Routine is shared code. References name it by its Symbol, which has no name yet.
type Routine struct {
	Func
	Symbol *object.Symbol
	// Model is the function that it was taken from, whose origins its instructions have.
	// It is to lie just after that one, unless its Section is nil: then it needs a
	// section of its own.
	Model *Func

	// writes is the general registers that it overwrites, apart from what it jumps to does.
	writes mir.RegSet
	// opens says that it makes its callers' saves, and callee names what it jumps to.
	opens  bool
	callee string
}

// Purpose is a word or two for the routine's name.
func (r *Routine) Purpose() string {
	switch {
	case r.opens:
		return "prologue"
	case r.Frame.Size > 0:
		return "tail"
	case r.callee != "":
		return "call_" + r.callee
	}
	return "outlined"
}

// Options says where routines may go.
type Options struct {
	// Linked says that every function is known to be in the program, so that a routine
	// may lie in any user's section without keeping dead code alive.
	Linked bool
	Static bool
	// OnlyTails allows no routine that is called.
	OnlyTails bool
	// Definition returns the one symbol that stands for all that name the same thing.
	Definition func(*object.Symbol) *object.Symbol
	// TableCost is the unwind data that a routine taken from a function needs.
	TableCost func(model *Func, alone bool, frame *mir.Frame) int
}

// Result is what Outline made.
type Result struct {
	Routines []*Routine
	// Replaced holds, by the Callee of each call or jump to a routine, the instructions
	// that it stands for, with the routine's registers.
	Replaced map[*mir.Callee][]*mir.Inst
}

// Outline moves repeated code out of functions, which must be of one family and one
// placement class. Any of them may change, and is worth encoding again if it has
// come to name a routine.
func Outline(m Machine, funcs []*Func, options Options) Result {
	o := newOutliner(m, options)
	for _, f := range funcs {
		o.openPrologue(f)
	}
	o.schedule(funcs)
	// What one round made, the next can extend and share in its turn.
	const mostRounds = 4
	for round, changed := 0, true; changed && round < mostRounds; round++ {
		o.flatten(funcs)
		changed = o.takeBest(o.findRepeats())
		o.writeBack()
	}
	for _, f := range funcs {
		o.closePrologue(f)
	}
	return o.Result
}

// outliner is the state of one call of Outline.
type outliner struct {
	Machine
	Options
	Result
	abi *mir.ABI
	// delayed says that the machine has delay slots.
	delayed bool
	// guards says that predicates need an instruction of their own.
	guards      bool
	returnBytes int
	bySymbol    map[*object.Symbol]*Routine
	text
	tokenizer
	repeatSpace
	renamer
	fittingSpace
	journal
}

func newOutliner(m Machine, options Options) *outliner {
	return &outliner{
		Machine: m, Options: options, abi: m.ABI(), delayed: m.Delayed(m.Return()), guards: m.GuardSize(1) > 0, returnBytes: m.Size(m.Return(), 0),
		Result: Result{Replaced: map[*mir.Callee][]*mir.Inst{}}, bySymbol: map[*object.Symbol]*Routine{},
		tokenizer: tokenizer{tokens: map[string]int32{}, names: map[any]uint32{}, symbols: map[*object.Symbol]uint32{}},
	}
}
