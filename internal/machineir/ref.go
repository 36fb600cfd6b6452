package machineir

import "github.com/zrelink/zrelink/internal/object"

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
	// New says that Symbol is only a name, which the file may not have yet.
	New bool
	// Anchor, if set, is the place that the value is relative to, in place of
	// the field's own address.
	Anchor *Anchor
}

// Anchor stands for the pc that one instruction reads.
type Anchor struct {
	// Origin is the input offset of that instruction, and Bias how far ahead
	// of it the pc reads.
	Origin, Bias uint32
}

// Const is read-only data that the function keeps within reach of its code.
type Const struct {
	Data  []byte
	Align uint32 // 0 for the input's padding
	Refs  []PlacedRef
	// Origin is its offset in the input section.
	Origin uint32
}

// ConstKey is equal for constants that may share a pool entry.
type ConstKey struct {
	data string
	ref  Ref
	only *Const
}

// Key returns what the constant holds.
func (c *Const) Key() ConstKey {
	switch {
	case len(c.Refs) == 0:
		return ConstKey{data: string(c.Data)}
	case len(c.Refs) == 1 && len(c.Data) == 4:
		return ConstKey{ref: c.Refs[0].Ref}
	}
	return ConstKey{only: c}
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
	// ReadsAll says that it may take operands in the callee-saved registers too.
	ReadsAll bool
	// Results is the registers that may carry something back, and Clobbers
	// all that the callee may write.
	Results, Clobbers RegSet
}

// UnknownStackArgs says that a callee may use the whole outgoing area.
const UnknownStackArgs = -1

// TableLayout is how the entries of a format lie after their jump.
type TableLayout struct {
	// EntrySize is 0 if each entry is a jump instruction.
	EntrySize, Align uint32
	// Shift is how many low bits of a distance an entry leaves out.
	Shift uint8
	// Signed says that a target may lie before the table.
	Signed bool
	// Relocation, if not 0, makes each entry an address, not a distance.
	Relocation uint32
	// Bias is added to each address or distance.
	Bias int32
}
