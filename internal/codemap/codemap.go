// Package codemap says where rewritten code went and what became of its frame
// and its values. The pipeline fills it in; whatever describes code (unwind
// tables, DWARF) is rewritten from it and from nothing else.
//
// Offsets are within one section and never carry the Thumb bit. Registers are
// DWARF register numbers. Frame offsets are from the canonical frame address,
// which is sp at the function's entry.
package codemap

import (
	"cmp"
	"slices"
	"sort"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Map holds the sections whose code changed, and those that are new. Others are absent.
type Map map[*object.Section]*Section

// Section is the old and new layout of one code section.
type Section struct {
	OldSize, NewSize uint32
	// Funcs is in ascending order, old and new alike, and the old ranges tile
	// the section: each takes in the padding that followed it.
	Funcs []*Func
	// Routines is the shared code, in ascending order. It lies between the Funcs' new
	// ranges, or in a new section that has no Funcs.
	Routines []*Routine
}

// Routine is code that several places share, and that the input did not have. If it
// has a call that comes back to it, exceptions pass through: then none of its users has
// a handler or a cleanup, and all can unwind or none.
type Routine struct {
	// Symbol names it, and has its final value.
	Symbol           *object.Symbol
	NewStart, NewEnd uint32
	// Model is one of the sections that it was taken from. The Origin of each span is
	// an old offset in that, and all lie in one function.
	Model *object.Section
	Spans []Span
	// Frame and the spans' Unwind describe it whole. A routine that is called starts
	// with no frame. One that is jumped to starts with its users' frame, and ends it. One
	// that builds its caller's frame has that frame as its own, less the return address.
	Frame Frame
}

// Func is one function, or several that could not be told apart.
type Func struct {
	OldStart, OldEnd uint32
	NewStart, NewEnd uint32
	// Gone says that the function was removed. Its new range is empty.
	Gone bool
	// Spans tiles the new range in ascending order. It is nil if the function
	// only moved, with every byte keeping its distance from the start.
	Spans []Span
	// Labels maps the old offset of each block that something outside the code
	// names (symbols, jump tables, landing pads) to its new offset.
	Labels map[uint32]uint32
	// Frame is nil if the function kept its frame: then the frame at each span
	// is the one that the input had at the span's State.
	Frame *Frame
	// Values is nil if every value is where the input had it at the span's State.
	// A function with a Detour has Values.
	Values Values
	// Merged holds the Origin of each instruction that now serves several paths.
	Merged map[uint32]bool
	// Jumps names the routine or function that a span leaves for, by the span's index,
	// where the input had no tail call.
	Jumps map[int]string
	// Fitted says that the function no longer follows the ABI, so that a debugger can
	// neither call it nor tell its result.
	Fitted bool
	// Unpassed has a bit for each register that no longer brings the argument that it did.
	Unpassed uint32
}

// Vanished reports whether the function has no code left: it is Gone, or only falls
// through into the next.
func (f *Func) Vanished() bool { return f.Gone || f.Spans != nil && f.NewStart == f.NewEnd }

// Origin is an old offset in the function that the routine is modelled on.
func (r *Routine) Origin() uint32 {
	if len(r.Spans) == 0 {
		return 0
	}
	return r.Spans[0].Origin
}

// Span is one new instruction, or a run of data or padding.
type Span struct {
	New, Size uint32
	// Origin is the old offset of the instruction that this came from. It gives
	// the source line, the scope and the exception region. Many spans may share
	// an origin, origins come in any order, and an old instruction may have no span.
	// Data has the origin of the instruction before it.
	Origin uint32
	// State is the old offset whose machine state corresponds to the state just
	// before this span. It differs from Origin only around a delay slot.
	State uint32
	Role  Role
	// BecameTail marks a Call that is a tail call and was not one in the input, such as
	// the branch to a twin. One that falls through has a Size of 0.
	BecameTail bool
	// Unwind is the state of a new Frame just before this span executes.
	Unwind Unwind
}

// Role says what a span is for.
type Role uint8

// The roles. Prologue and Epilogue occur only in a new Frame.
const (
	Body Role = iota
	// Call is a call or a tail call. Only inlined code has several with one Origin.
	// On MIPS the next span is its delay slot.
	Call
	Prologue
	Epilogue
	Data
	// Detour calls a Routine that comes back without calling anything. It has the Origin
	// and State of the first instruction that it stands for, and on MIPS a delay slot.
	// A call of a Routine that ends by jumping to a function is a Call, with the Origin
	// of the call that it stands for. If the slot's Unwind has ReturnIn, the routine
	// builds the frame, and unwinding it leads back to the state before the slot.
	Detour
)

// Frame is a frame that was laid out anew. It is addressed from sp, which does
// not move between the prologue and an epilogue.
type Frame struct {
	// Size is how far sp is below the frame address after the prologue.
	Size uint32
	// Saves is in ascending order of offset.
	Saves []Save
	// FloatsMoved says that Values must be asked about floating-point registers too.
	FloatsMoved bool
}

// Save is where a register of the caller is kept. On ARM the return address is
// register 14 and d0 is 256; on MIPS they are 31 and, for $f0, 32.
type Save struct {
	Reg    uint16
	Offset int32
	Size   uint8
}

// Unwind is the state of a new frame at one instruction.
type Unwind struct {
	// Saved has bit i set if Frame.Saves[i] holds the caller's value. If not,
	// that value is in the register itself.
	Saved uint64
	// Depth is how far sp is below the frame address.
	Depth uint32
	// ReturnIn, if not 0, is 1 more than the register that holds the return
	// address in place of the link register. This also counts with a kept frame.
	ReturnIn uint8
}

// Moment is the time just before a span executes or, for a Call or a Detour, while its
// callee runs. The input's state is then that after the old call's delay slot, or for a
// Detour that at its State.
type Moment struct {
	Span     int
	InCallee bool
}

// Values says where the contents of the input's registers and frame went.
type Values interface {
	// Locate returns where the output holds what the input held in old at the
	// span's State. For the frame it asks about size bytes, and answers only if
	// they are still together: in the frame, or (size 4 or less) in the low bytes
	// of a register, or (size 4 or 8) in the floating-point words from mir.InFloat on.
	Locate(at Moment, old mir.Location, size uint32) (mir.Location, bool)
	// FrameBase reports the frame offset that the input's register held at the
	// span's State, if it held a known one (as sp and the frame pointer do) and
	// the frame is new. With a kept frame, sp and the frame pointer are as they
	// were, and so is all of the frame's memory.
	FrameBase(at Moment, reg mir.Reg) (int32, bool)
	// BaseInBody is FrameBase between the input's prologue and its epilogues, for a register
	// that locals were reached from.
	BaseInBody(reg mir.Reg) (int32, bool)
	// Steady returns a span up to which, from this one, Locate and FrameBase give the answers about a
	// location that they give now. It need not be the furthest such span.
	Steady(at Moment, old mir.Location, size uint32) int
}

// FuncAt returns the function whose old range holds the offset. The end of the
// section belongs to the last function.
func (s *Section) FuncAt(old uint32) *Func {
	i := sort.Search(len(s.Funcs), func(i int) bool { return s.Funcs[i].OldEnd > old })
	return s.Funcs[min(i, len(s.Funcs)-1)]
}

// Piece is a function or a routine in the new layout.
type Piece struct {
	Start, End uint32
	Func       *Func
	Routine    *Routine
}

// Pieces returns the section's new code in ascending order, less what has vanished.
func (s *Section) Pieces() []Piece {
	pieces := make([]Piece, 0, len(s.Funcs)+len(s.Routines))
	for _, f := range s.Funcs {
		if !f.Vanished() {
			pieces = append(pieces, Piece{Start: f.NewStart, End: f.NewEnd, Func: f})
		}
	}
	for _, r := range s.Routines {
		pieces = append(pieces, Piece{Start: r.NewStart, End: r.NewEnd, Routine: r})
	}
	slices.SortStableFunc(pieces, func(a, b Piece) int { return cmp.Compare(a.Start, b.Start) })
	return pieces
}
