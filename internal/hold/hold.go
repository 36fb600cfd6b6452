// Package hold lists the reasons for which a function gets less than the whole
// pipeline. Reports and scripts match on them, so their text never changes.
package hold

import "fmt"

// Reason is why a function was held, or kept its frame or its registers.
type Reason string

// The reasons for holding a function.
const (
	NotSelected   Reason = "not selected"
	Instruction   Reason = "instruction not modelled"
	Relocation    Reason = "relocation not modelled"
	DataInCode    Reason = "data in code"
	Unreachable   Reason = "unreachable code"
	IndirectJump  Reason = "unresolved indirect jump"
	ReadsPC       Reason = "reads the pc"
	NoSymbol      Reason = "no function symbol"
	FixedDistance Reason = "fixed distance to other code"
	DelayLoop     Reason = "delay loop"
	UnwindTables  Reason = "unwind tables"
	DebugInfo     Reason = "debug information"
	CannotEncode  Reason = "cannot be encoded"
	NotProved     Reason = "not proved"
	InternalError Reason = "internal error"
)

// The reasons for leaving its registers or its frame as they were.
const (
	Assembly        Reason = "assembly"
	SideEntry       Reason = "entered in the middle"
	NoConvention    Reason = "does not follow the ABI"
	ReturnsTwice    Reason = "calls setjmp"
	AsyncExceptions Reason = "throws outside calls"
	DynamicFrame    Reason = "dynamic frame"
	UnusualFrame    Reason = "unusual frame"
	FramePointer    Reason = "frame pointer kept"
	DeeperStack     Reason = "stack would be deeper"
	NoRegisters     Reason = "out of registers"
)

// Error is a reason with the particulars.
type Error struct {
	Reason Reason
	Detail string
}

// Errorf makes an Error.
func Errorf(reason Reason, format string, args ...any) *Error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Detail == "" {
		return string(e.Reason)
	}
	return string(e.Reason) + ": " + e.Detail
}
