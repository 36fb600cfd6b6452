package machineir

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
	// SavedFloats is the floating-point registers that the input saved.
	SavedFloats []Reg
	// Align is the alignment that the input kept sp at for its calls.
	Align int32

	// Size, Base and BaseOffset are set by frame layout: register Base holds
	// the entry sp plus BaseOffset, and sp is Size below the entry sp.
	Size       int32
	Base       Reg
	BaseOffset int32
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
	// FromInput says that the slot was at offset Origin from the input's entry sp.
	FromInput bool
	Origin    int32
	// Offset is from the entry sp, and is set by frame layout.
	Offset int32
}

// AddSlot adds a slot to the frame.
func (f *Frame) AddSlot(s Slot) *Slot {
	s.ID = len(f.Slots)
	f.Slots = append(f.Slots, &s)
	return &s
}
