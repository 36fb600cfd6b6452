// Package frame lays out the frame of a function that has its registers, and gives
// it its prologue and epilogues.
package frame

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Machine is what frame layout needs to know of an instruction set.
type Machine interface {
	ABI() *mir.ABI
	// ArrangeSaves completes a plan's registers, given the bytes that will lie
	// below them, and returns where each is saved, lowest first.
	ArrangeSaves(plan *mir.FramePlan, below int32) []mir.Save
	Prologue(plan *mir.FramePlan, saves []mir.Save, live mir.RegSet) ([]*mir.Inst, bool)
	Epilogue(plan *mir.FramePlan, saves []mir.Save, exit *mir.Inst) ([]*mir.Inst, bool)
	// NeedsLink reports whether a function of so many instructions may have jumps
	// that overwrite the link register.
	NeedsLink(instructions int) bool
	// SavesAnywhere reports whether saves may be at any offsets of a frame of some size.
	SavesAnywhere(size int32) bool
	Size(in *mir.Inst, live mir.RegSet) int
	Access(data, address mir.Operand, size int32) *mir.Inst
	// MergeAccesses returns one instruction that loads or stores registers at consecutive
	// words from a base, or nil. Aligned says that the address is a multiple of 8.
	MergeAccesses(data []mir.Operand, base mir.Reg, offset int32, aligned bool) *mir.Inst
}

// Options says how to lay out.
type Options struct {
	// Spare is the registers that may be saved though nothing uses them, and Also
	// those that must be.
	Spare, Also mir.RegSet
	// MayDeepen lets the frame be larger than the input's.
	MayDeepen bool
}

// TooDeepError says that the frame would be larger than it may be.
type TooDeepError struct {
	Excess int32
	Saved  mir.RegSet
}

func (e *TooDeepError) Error() string {
	return fmt.Sprintf("the frame is %d bytes too large", e.Excess)
}

type layout struct {
	Machine
	Options
	frame *mir.Frame
	// uses counts the instructions that name each slot.
	uses []int
	plan mir.FramePlan
	// outgoing starts at sp, pinned keeps its offset, and free go wherever they fit.
	outgoing, pinned *mir.Slot
	free             []*mir.Slot
}

// Layout places the slots and adds the code that makes and unmakes the frame.
func Layout(m Machine, fn *mir.Func, options Options) error {
	l := &layout{Machine: m, Options: options, frame: fn.Frame, uses: make([]int, len(fn.Frame.Slots))}
	l.survey(fn)
	l.sortSlots()
	plan, saves, excess := l.arrange(nil)
	if holes := l.freeHoles(fn); excess > 0 && len(holes) > 0 {
		plan, saves, excess = l.arrangeInHoles(holes)
	}
	if excess > 0 {
		return &TooDeepError{excess, plan.Saved}
	}
	l.frame.Size, l.frame.Saves, l.frame.Base, l.frame.BaseOffset = plan.Size, saves, m.ABI().SP, -plan.Size
	return l.emit(fn, &plan, saves)
}

// Room estimates how many registers a function can save, or values spill, before its
// frame is deeper than the input's.
func Room(m Machine, fn *mir.Func) int {
	l := &layout{Machine: m, frame: fn.Frame, uses: make([]int, len(fn.Frame.Slots))}
	l.survey(fn)
	l.sortSlots()
	room := l.frame.InputSize - l.slotBytes()
	if l.pinned != nil {
		room = -l.pinned.Origin - l.pinned.Size
	}
	return int(room-l.plan.Above-l.plan.FloatBytes())/4 + len(l.freeHoles(fn))
}

func (l *layout) slotBytes() int32 {
	var total int32
	for _, s := range l.frame.Slots {
		if s.Placed && s.Placement != mir.Incoming {
			total += alignUp(s.Size, 4)
		}
	}
	return total
}

func (l *layout) survey(fn *mir.Func) {
	abi, count := l.ABI(), 0
	l.plan = mir.FramePlan{Saved: l.Also, Floats: l.frame.SavedFloats, Aligned: l.frame.Align == 8}
	for _, in := range fn.Insts() {
		if count++; in.Op != mir.Entry {
			l.plan.Saved |= in.Defs() &^ (in.Writes & abi.Preserved) & (abi.Preserved | abi.Link.Set())
		}
		for i := range in.Args {
			if s := in.Args[i].Slot(); s != nil {
				l.uses[s.ID]++
			}
		}
	}
	if l.NeedsLink(count) && (l.MayDeepen || l.frame.InputSaved.Has(abi.Link)) {
		l.plan.Saved |= abi.Link.Set()
	}
	l.plan.Spare = l.Spare & abi.Preserved &^ l.plan.Saved
}

// sortSlots puts the slots with the most uses for their size nearest to sp.
func (l *layout) sortSlots() {
	for _, s := range l.frame.Slots {
		s.Placed = l.uses[s.ID] > 0 || s.Placement == mir.Outgoing || s.Placement == mir.PinnedOutgoing || s.Placement == mir.Incoming && s.Origin == 0
		switch {
		case s.Placement == mir.Incoming:
			if s.Offset = s.Origin; s.Placed {
				l.plan.Above = -s.Origin
			}
		case s.Placement == mir.Outgoing:
			l.outgoing = s
		case s.Placement == mir.PinnedOutgoing:
			l.outgoing, l.pinned = s, s
		case l.uses[s.ID] == 0:
		case s.Placement == mir.Pinned:
			l.pinned = s
		default:
			l.free = append(l.free, s)
		}
	}
	slices.SortStableFunc(l.free, func(a, b *mir.Slot) int {
		return cmp.Compare(int64(l.uses[b.ID])*int64(max(a.Size, 4)), int64(l.uses[a.ID])*int64(max(b.Size, 4)))
	})
}

// arrange finds the smallest frame that holds everything, or by how much it cannot.
func (l *layout) arrange(homes []int32) (plan mir.FramePlan, saves []mir.Save, excess int32) {
	plan = l.plan
	plan.Homes = homes
	saves = l.ArrangeSaves(&plan, l.slotBytes())
	top := -plan.Above
	if len(saves) > 0 {
		top = min(top, saves[0].Offset)
	}
	if l.pinned != nil && l.pinned.Origin+l.pinned.Size > top {
		return plan, saves, l.pinned.Origin + l.pinned.Size - top
	}
	step := int32(4)
	if plan.Aligned {
		step = 8
	}
	plan.Size = -top
	if l.pinned != nil {
		plan.Size = -l.pinned.Origin
	}
	for plan.Size = alignUp(plan.Size, step); ; {
		short := l.place(plan.Size, top)
		if short == 0 {
			break
		}
		if l.pinned != nil && l.pinned == l.outgoing {
			return plan, saves, short
		}
		plan.Size += max(step, short&-step-8)
	}
	if !l.MayDeepen {
		excess = max(0, plan.Size-l.frame.InputSize)
	}
	return plan, saves, excess
}

func alignUp(n, align int32) int32 { return (n + align - 1) & -align }

// place sets each slot's offset for a frame of some size whose saves start at top,
// and returns how many bytes did not fit.
func (l *layout) place(size, top int32) (short int32) {
	gaps := []mir.Extent{{Start: -size, End: top}}
	if s := l.outgoing; s != nil {
		if s.Offset, gaps[0].Start = -size, -size+s.Size; (s.Offset-s.Origin)%s.Align != 0 {
			return 4
		}
	}
	if s := l.pinned; s != nil && s != l.outgoing {
		s.Offset, gaps[0].End = s.Origin, s.Origin
		gaps = append(gaps, mir.Extent{Start: s.Origin + s.Size, End: top})
	}
	short = max(0, gaps[0].Start-gaps[0].End)
next:
	for _, s := range l.free {
		for i, gap := range gaps {
			at := gap.Start + (s.Origin-gap.Start)&(s.Align-1)
			if at+s.Size > gap.End {
				continue
			}
			s.Offset, gaps[i].Start = at, at+s.Size
			if at-gap.Start >= 4 {
				gaps = slices.Insert(gaps, i, mir.Extent{Start: gap.Start, End: at})
			}
			continue next
		}
		short += alignUp(s.Size, 4)
	}
	for _, gap := range gaps {
		if short > 0 {
			short = max(4, short-max(0, gap.End-gap.Start))
		}
	}
	return short
}

// emit adds the prologue, and gives each exit a block of its own with an epilogue.
func (l *layout) emit(fn *mir.Func, plan *mir.FramePlan, saves []mir.Save) error {
	noRoom := errors.New("no register is free to make the frame with")
	prologue, ok := l.Prologue(plan, saves, fn.Liveness().In[0]&^l.undefined(fn))
	if !ok {
		return noRoom
	}
	for _, in := range prologue {
		in.Origin = fn.Blocks[0].Origin
	}
	fn.Blocks[0].Insert(0, prologue...)
	blocks := fn.BlockList(len(fn.Blocks) + 2)
	for _, b := range fn.Blocks {
		blocks = append(blocks, b)
		exit := b.Terminator()
		if exit == nil || exit.Flow != mir.Return && exit.Flow != mir.TailCall {
			continue
		}
		b.Insts, b.Notes, exit.Notes = b.Insts[:len(b.Insts)-1], exit.Notes, nil
		b.Next = &mir.Block{Origin: exit.Origin}
		blocks = append(blocks, b.Next)
		if b.Next.Insts, ok = l.Epilogue(plan, saves, exit); !ok {
			return noRoom
		}
		for _, in := range b.Next.Insts {
			in.Origin = exit.Origin
		}
	}
	fn.Blocks = blocks
	fn.Link()
	return nil
}

// undefined is the callee-saved registers that can seem live on entry only because a
// value that has no definition is in them.
func (l *layout) undefined(fn *mir.Func) mir.RegSet {
	for _, in := range fn.Insts() {
		if in.Callee != nil && in.Callee.ReadsAll {
			return 0
		}
	}
	return l.ABI().Preserved
}
