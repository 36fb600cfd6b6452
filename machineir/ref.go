package machineir

import "github.com/zrelink/zrelink/object"

// Ref is a value that only the final layout or the linker knows.
type Ref struct {
	// Type is the relocation that computes the field.
	Type   uint32
	Symbol *object.Symbol
	// Addend is the whole addend, also where the field holds only half of it.
	// For a branch it leaves out the bias of the pipeline, so that Symbol plus
	// Addend is the target. It is in terms of the input's layout.
	Addend int32
	// Resolved says that the assembler resolved the distance, so the input had
	// no relocation, and the output gets none.
	Resolved bool
	// Anchor, if set, is the place that the value is relative to, in place of
	// the field's own address.
	Anchor *Anchor
}

// Anchor stands for the pc that one instruction reads.
type Anchor struct {
	// Origin is the input offset of that instruction.
	Origin uint32
}

// Const is read-only data that the function keeps within reach of its code.
type Const struct {
	Data  []byte
	Align uint32
	Refs  []PlacedRef
	// Origin is its offset in the input section.
	Origin uint32
}

// PlacedRef is a reference at an offset in some bytes.
type PlacedRef struct {
	Offset uint32
	Ref
}

// Table is the targets of a Switch.
type Table struct {
	Targets []*Block
	// Format is the target's name for how the entries are laid out after the
	// jump, or ExternalTable.
	Format TableFormat
}

// TableFormat is a layout of jump table. Targets define their own.
type TableFormat uint8

// ExternalTable is the format of a table in a data section, whose relocations
// follow the blocks' labels.
const ExternalTable TableFormat = 0

// Callee is what a call site knows about the code that it calls.
type Callee struct {
	// Name is the symbol called, or "" if the call is indirect.
	Name string
	// StackArgs is how many bytes above sp the callee may read or write, or
	// UnknownStackArgs.
	StackArgs int32
	// Results is the registers that may carry something back.
	Results RegSet
	// ReturnsTwice is set for setjmp and its kin.
	ReturnsTwice bool
}

// UnknownStackArgs says that a callee may use the whole outgoing area.
const UnknownStackArgs = -1
