package machineir

import "slices"

// Frame is the stack frame of a function whose prologue and epilogues have
// dissolved. From high addresses to low it becomes:
//
//	incoming arguments     Incoming slots at offsets from 0
//	---------------------  sp at entry
//	argument registers     Incoming slots at offsets below 0
//	saved registers
//	locals and spills      Local slots, and the Pinned one
//	outgoing arguments     the Outgoing slot
//	---------------------  sp
type Frame struct {
	Slots []*Slot
	// InputSize is the deepest that the input's sp went.
	InputSize int32
	// InputSaved is the general registers that the input saved.
	InputSaved RegSet
	// SavedFloats is the floating-point registers to save, in ascending order.
	SavedFloats []Save
	// FloatsMoved says that floating-point values are no longer where the input had them.
	FloatsMoved bool
	// Promoted is the parts of the input's frame that have become registers.
	Promoted []Extent
	// Align is the alignment that the input kept sp at for its calls.
	Align int32

	// Size, Base and BaseOffset are set by frame layout: register Base holds
	// the entry sp plus BaseOffset, and sp is Size below the entry sp.
	Size       int32
	Base       Reg
	BaseOffset int32
	// Saves is set by frame layout, in ascending order of offset.
	Saves []Save
}

// Placement says how free frame layout is with a slot.
type Placement uint8

// The placements.
const (
	// Local may go anywhere that keeps its alignment.
	Local Placement = iota
	// Incoming keeps its distance from the entry sp, above the saved registers.
	Incoming
	// Outgoing starts at sp.
	Outgoing
	// Pinned keeps its distance from the entry sp, below the saved registers.
	Pinned
	// PinnedOutgoing is both Pinned and Outgoing, and so fixes the frame's size.
	PinnedOutgoing
)

// Slot is a run of frame bytes that stay together.
type Slot struct {
	ID        int
	Size      int32
	Align     int32 // the slot keeps its Origin modulo this
	Placement Placement
	// Private says that only the function's own loads and stores reach the slot.
	Private bool
	// OnlyArguments says that all of it is known to be outgoing arguments.
	OnlyArguments bool
	// FromInput says that the slot was at offset Origin from the input's entry sp.
	FromInput bool
	Origin    int32
	// Scalars lists the parts of a slot that is not Private which only the
	// function's own loads and stores reach.
	Scalars []Extent
	// Holes lists the offsets of words that promotion has vacated.
	Holes []int32
	// Placed and Offset, which is from the entry sp, are set by frame layout. It
	// leaves out a slot that nothing uses.
	Placed bool
	Offset int32
}

// Extent is a range of offsets.
type Extent struct{ Start, End int32 }

// Holds reports whether the extent takes in all of another.
func (e Extent) Holds(other Extent) bool { return e.Start <= other.Start && other.End <= e.End }

// Overlaps reports whether two extents share a byte.
func (e Extent) Overlaps(other Extent) bool { return e.Start < other.End && other.Start < e.End }

// Save is where a frame keeps a register of the caller.
type Save struct {
	Reg    Reg
	Offset int32 // from the entry sp
	Size   int32
}

// Framing is the state of a new frame just before an instruction of its
// prologue or epilogue.
type Framing struct {
	Epilogue bool
	// Depth is how far sp is below the entry sp.
	Depth int32
	// Saved has a bit for each of the frame's saves that holds its value.
	Saved uint64
	// ReturnIn, if set, is the register that holds the return address in place
	// of the link register.
	ReturnIn Location
}

// IsPrivate reports whether only the function's own loads and stores reach size
// bytes at a slot operand.
func (o *Operand) IsPrivate(size int32) bool {
	s := o.Slot()
	return s != nil && (s.Private || slices.ContainsFunc(s.Scalars, func(e Extent) bool {
		return e.Holds(Extent{o.Imm, o.Imm + size})
	}))
}

// AccessesSlot reports whether an instruction is a load or a store whose base is a slot.
func (in *Inst) AccessesSlot() bool {
	return in.Op.Width > 0 && in.Args[in.Op.Base].Kind == KindSlot
}

// Publish makes size bytes at a slot operand no longer private.
func (o *Operand) Publish(size int32) {
	s := o.Slot()
	s.Private, s.Scalars = false, slices.DeleteFunc(slices.Clone(s.Scalars), Extent{o.Imm, o.Imm + size}.Overlaps)
}

// AddSlot adds a slot to the frame.
func (f *Frame) AddSlot(s Slot) *Slot {
	s.ID = len(f.Slots)
	f.Slots = append(f.Slots, &s)
	return &s
}

// Promote notes that some bytes of a slot have become a register.
func (f *Frame) Promote(s *Slot, offset, size int32) {
	origin := s.Origin + offset
	f.Promoted = append(f.Promoted, Extent{origin, origin + size})
	if size == 4 && origin%4 == 0 && !s.Private {
		s.Holes = append(s.Holes, offset)
	}
}

// FramePlan is what a prologue has to do.
type FramePlan struct {
	// Above is the bytes to leave between the entry sp and the saves.
	Above int32
	// Saved is the general registers to save, and Floats the others.
	Saved  RegSet
	Floats []Save
	// Spare is the callee-saved registers that may be saved as well, if that helps.
	Spare RegSet
	// Homes is offsets, none below 0, that saves may be given in place of new words.
	Homes []int32
	// Aligned says that Size must be a multiple of 8.
	Aligned bool
	// Size is how far sp goes down in all.
	Size int32
}

// FloatBytes is the stack that the floating-point saves take.
func (p *FramePlan) FloatBytes() (bytes int32) {
	for _, save := range p.Floats {
		bytes += save.Size
	}
	return bytes
}
