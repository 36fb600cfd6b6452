package machineir

// ABI is the registers' roles under a target's calling convention.
type ABI struct {
	SP, Link Reg
	// Args and Results are in the order that they are used in.
	Args, Results []Reg
	// Clobbered is what a call may overwrite, flags and Link included, and
	// Preserved is the general registers that a callee must give back.
	Clobbered, Preserved RegSet
	// Linkage is what position-independent code passes besides its arguments.
	Linkage RegSet
	// Chain carries the frame of a nested function's parent.
	Chain Reg
	// Veneer is what the linker may overwrite at a call that it resolves.
	Veneer RegSet
	// Scratch is the legalizer's first choice for a temporary base.
	Scratch Reg
	// Untouchable is the general registers that never become virtual, and
	// Reluctant those that are only used where the input used them.
	Untouchable, Reluctant RegSet
	// FramePointers is the registers that compilers address frames from.
	FramePointers RegSet
	// HomeBytes is the room that a caller leaves for the argument registers.
	HomeBytes int32
	Floats    FloatABI
}

// Site is what an instruction's encoding depends on, apart from itself.
type Site struct {
	Offset uint32
	// Live is the flags and accumulators that are live after the instruction.
	Live RegSet
	// Guarded says that an IT instruction supplies the predicate.
	Guarded bool
	// Hinted asks for the input's own spelling.
	Hinted  bool
	MinSize int
}

// Reach is how far a pc-relative load can see from its own address, in its
// shortest encoding and in any.
type Reach struct{ Near, Ahead, Behind int32 }

// Slots says how a target with delay slots is to fill them.
type Slots uint8

// The ways to fill delay slots.
const (
	SlotsEmpty Slots = iota
	SlotsAsHinted
	SlotsFilled
)
