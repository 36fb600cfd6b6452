package lift

import (
	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Options says how to put a unit in SSA form.
type Options struct {
	// KeepFrame leaves the stack to the function's own instructions. Otherwise
	// the prologue and epilogues dissolve, and the frame becomes slots.
	KeepFrame bool
	// KeepBases leaves in place each frame base register other than sp.
	KeepBases bool
	// Banned is the registers that the output must not use.
	Banned mir.RegSet
	// Workspace is where the result goes, or nil for the heap.
	Workspace *mir.Workspace
}

// Virtual is a unit in SSA form.
type Virtual struct {
	*mir.Func
	// Allocatable is the registers that its values may be given.
	Allocatable mir.RegSet
}

// virtualizer renames a copy of a unit's Func. Physical register r first becomes
// virtual register r, with as many definitions as it had.
type virtualizer struct {
	*frameTrace
	Options
	fn    *mir.Func
	slots *slotMap // nil if the frame is kept
	// renamed is the registers that become virtual.
	renamed mir.RegSet
}

// liveRegs is the liveness of a unit's Func.
type liveRegs struct {
	mir.Liveness
	block *mir.Block
	sets  []mir.RegSet
}

// after is what is live after each instruction of a block.
func (l *liveRegs) after(b *mir.Block) []mir.RegSet {
	if l.block != b {
		l.block, l.sets = b, l.After(b, l.sets)
	}
	return l.sets
}

// Virtualize puts a regular unit in SSA form.
func (u *Unit) Virtualize(options Options) (Virtual, *hold.Error) {
	t := u.frameTrace()
	v := &virtualizer{frameTrace: t, Options: options, fn: u.Func.CloneIn(options.Workspace)}
	v.fn.Virtuals = int(2 * mir.FirstState)
	abi, live := t.abi, &liveRegs{Liveness: v.fn.Liveness()}
	v.renamed = (abi.Clobbered | abi.Preserved) & mir.GeneralRegs &^ abi.Untouchable
	allocatable := v.renamed &^ (abi.Reluctant &^ u.own.writes &^ u.program.saved) &^ options.Banned &^ u.program.globals
	v.renamed &= allocatable | u.own.writes // what only passes through can stay as it is
	if options.KeepFrame {
		if t.completeVerdict(); t.irregular != nil {
			return Virtual{}, t.irregular
		}
		v.renamed &^= abi.Preserved&^t.saved | u.Func.Reserved
		allocatable &= v.renamed
	} else {
		use, why := t.surveyFrame(options.KeepBases, live)
		if why == nil {
			v.slots, why = use.makeSlots()
		}
		if why != nil {
			return Virtual{}, why
		}
		v.fn.Frame, v.fn.Reserved = v.slots.frame, abi.Untouchable
	}
	for _, b := range v.fn.Blocks {
		v.renameBlock(b, live)
	}
	v.addEntry(live.In[0])
	var homes [mir.FirstState]mir.Location
	for r := range v.renamed.All() {
		homes[r] = mir.InReg(r)
	}
	v.fn.ToSSA(homes[:])
	dropUndefinedArguments(v.fn)
	return Virtual{v.fn, allocatable}, nil
}

func virtualOf(r mir.Reg) mir.Reg { return mir.Virtual(int(r)) }

// entryCopyOf holds what register r held on entry, for loads from its save.
func entryCopyOf(r mir.Reg) mir.Reg { return mir.Virtual(int(mir.FirstState + r)) }

// Pinned returns a copy of the unit's Func whose operands say which registers cannot
// change, for passes that keep to physical form.
func (u *Unit) Pinned(w *mir.Workspace) *mir.Func {
	fn := u.Func.CloneIn(w)
	for _, in := range fn.Insts() {
		u.machine.Pin(in, 0)
	}
	return fn
}

// IsShrinkWrapped reports whether a regular unit branches before it makes its frame.
func (u *Unit) IsShrinkWrapped() bool {
	t := u.frameTrace()
	t.completeVerdict()
	return t.framed && t.branchesFirst
}

// HasFramePointer reports whether a regular unit sets up a frame pointer.
func (u *Unit) HasFramePointer() bool { return u.own.framePointers != 0 }

// LivesInFrame reports whether much of a regular unit reads a frame pointer, as in
// unoptimised code. Far from it, that is an addition and not the load or store itself.
func (u *Unit) LivesInFrame() bool {
	pointers, accesses, count := u.own.framePointers, 0, 0
	if pointers == 0 {
		return false
	}
	for _, in := range u.Func.Insts() {
		count++
		if named, _ := operandRegs(in); named&pointers != 0 && (in.Op.Width > 0 || !in.Op.Is(mir.Loads|mir.Stores)) {
			accesses++
		}
	}
	return 8*accesses > count
}
