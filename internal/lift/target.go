// Package lift turns the code of an object into machine IR.
//
// It works in stages, each of which may give up on a function without losing
// what the earlier ones learned:
//
//  1. Sections are cut into units, and all references to code are found.
//  2. Each unit becomes a graph of physical instructions, with its constants and
//     jump tables. A unit that fails here is held.
//  3. The stack is traced and calls are summarised across the link, so that
//     every call and return says what it reads and writes. A unit that fails
//     here is irregular: only its layout may change.
//  4. On request, a unit is put in SSA form, with its frame kept or dissolved.
package lift

import (
	"github.com/zrelink/zrelink/internal/cost"
	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Target is what the lifter needs to know of an object's architecture.
type Target interface {
	ReadRefs(*object.Section) ([]mir.PlacedRef, error)
	Known(relocation uint32) bool
	IsBranch(relocation uint32) bool
	IsPCRelative(relocation uint32) bool
	IsMarker(relocation uint32) bool
	// Mode is what a symbol says about the bytes from its address on, and
	// mapping reports whether saying that is all that the symbol is for.
	Mode(*object.Symbol) (mode listing.Mode, mapping bool)
	// Foreign names the instruction set of code that is not modelled.
	Foreign() string
	// CodeOffset takes the mode bit out of a code address.
	CodeOffset(address uint32) uint32
	// Compiled reports whether a compiler made the object, and Preemptible
	// whether its global functions may be replaced when it is loaded.
	Compiled() bool
	Preemptible() bool
	// SharesGlobalPointer reports whether the object's code relies on a global pointer
	// that is set once for the whole program.
	SharesGlobalPointer() bool
	// DistanceRelocation is the relocation for a word that holds a distance.
	DistanceRelocation() uint32
	DwarfReg(mir.Reg) uint16
}

// Machine is what the lifter needs to know of an instruction set.
type Machine interface {
	cost.Speller
	mir.FloatDialect
	RegName(mir.Reg) string
	RegByName(string) (mir.Reg, bool)
	Disassemble(*listing.Text) *listing.Listing
	// IsPadding reports whether bytes are what an assembler pads code with.
	IsPadding([]byte) bool
	IsNop(*mir.Inst) bool
	// Normalize respells an instruction in the way that passes expect.
	Normalize(*mir.Inst)
	Expr(*mir.Inst) mir.Expr
	Transfer(*mir.Inst) (mir.Transfer, bool)
	// PreservedFloat is a mask of the callee-saved floating-point words that a
	// register of the given size covers.
	PreservedFloat(r mir.Reg, size int32) uint32
	// Helper is the signature of a routine of the compiler's runtime.
	Helper(name string) *debuginfo.Signature
	// Pin fixes the operands that the allocator cannot choose freely, keeping
	// clear of the banned registers if it can.
	Pin(in *mir.Inst, banned mir.RegSet)
	// CallDirectly makes a call through a register go straight to code so far away in
	// the same section, if it can and the callee, which reads so much, does not mind.
	CallDirectly(in *mir.Inst, to mir.Ref, distance uint32, reads mir.RegSet)
	// LoadsAddress reports whether an instruction with a reference leaves that whole
	// address in its first operand, or only an upper part that another must complete.
	LoadsAddress(*mir.Inst) (whole, upper bool)
	// Half says whether a reference is the upper (1) or the lower (-1) half of an address.
	Half(*mir.Ref) int
	// MakeAbsolute turns a position-independent function into one for a fixed address,
	// as far as absolute restates its references.
	MakeAbsolute(fn *mir.Func, absolute func(mir.Ref) (mir.Ref, bool))
	// CallAbsolutely has the linker resolve a call through a register that names its
	// callee, and reports whether it could.
	CallAbsolutely(*mir.Inst) bool
	Jump(to *mir.Block) *mir.Inst
	Return() *mir.Inst
	// Access is the load or store of one register.
	Access(data, address mir.Operand, size int32) *mir.Inst
}
