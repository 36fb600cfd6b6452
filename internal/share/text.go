package share

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// text is all the code in one array, so that a repeat is a range of indices. Within a
// round nothing in it moves: a replacement leaves holes.
type text struct {
	places []place
	runs   []*run
	// after and window are room for what is asked about one run at a time.
	after  []mir.RegSet
	window []*mir.Inst
}

// run is a block's range of places. The one at its head holds no instruction.
type run struct {
	*mir.Block
	fn        *Func
	head, end int32
	// stays says that it keeps all its code.
	stays bool
	// changed says that this round has changed it, and fresh that the last one did.
	changed, fresh bool
}

// place is an instruction, and the point just after it.
type place struct {
	inst *mir.Inst // nil at a run's head and in a hole
	run  *run
	// live is what is live at the point, and saved the caller's registers that are in
	// the frame by then.
	live, saved mir.RegSet
	// token is equal for instructions that differ only in registers that may be renamed.
	// It is 0 if the instruction has to stay.
	token int32
	size  int16
	role  role
	// sources says, for each register that is read, where it was last named.
	sources [mostSources]source
	summary
}

// role is what an instruction means for the routine that it goes into.
type role uint8

const (
	plain role = iota
	// opening saves a register, and closing helps to end the frame.
	opening
	closing
	// A call or an exit can only be last.
	call
	exit
)

// flatten lists the functions and the routines so far. One that has not changed since it was
// last listed keeps what was worked out for it.
func (o *outliner) flatten(funcs []*Func) {
	funcs = slices.Clip(funcs)
	for _, r := range o.Routines {
		funcs = append(funcs, &r.Func)
	}
	count := 0
	for _, f := range funcs {
		count += f.InstCount() + len(f.Blocks)
	}
	// No function grows, so the list is written over itself and overtakes nothing that is kept.
	old := o.places
	o.places, o.runs = scratch.Grow(o.places[:0], count), o.runs[:0]
	for _, f := range funcs {
		if f.runs == nil || f.changed || int(f.runs[0].head) < len(o.places) {
			o.addFunc(f)
		} else {
			o.keepFunc(f, old)
		}
		for i := range f.runs {
			r := &f.runs[i]
			o.runs, r.fresh, r.changed = append(o.runs, r), r.changed, false
		}
		f.changed = false
	}
}

func (o *outliner) keepFunc(f *Func, old []place) {
	head, end := f.runs[0].head, f.runs[len(f.runs)-1].end
	shift := int32(len(o.places)) - head
	o.places = append(o.places, old[head:end]...)
	for i := range f.runs {
		f.runs[i].head, f.runs[i].end = f.runs[i].head+shift, f.runs[i].end+shift
	}
}

func (o *outliner) addFunc(f *Func) {
	if f.runs == nil {
		f.Link()
		stays := fixedBlocks(f.Func)
		f.runs = make([]run, len(f.Blocks))
		for i, b := range f.Blocks {
			f.runs[i] = run{Block: b, fn: f, stays: stays[i], changed: true}
		}
	}
	f.countLiterals()
	live, saved := f.Liveness(), o.savedOnEntry(f)
	for _, b := range f.Blocks {
		r := &f.runs[b.ID]
		r.head, o.after = int32(len(o.places)), live.After(b, o.after)
		at := o.addPlace(place{run: r, live: live.In[b.ID], saved: saved[b.ID]})
		lastCall := len(b.Insts) // a landing pad belongs to the last call of its block
		for i := 0; b.Pad != nil && i < len(b.Insts); i++ {
			if b.Insts[i].Flow == mir.Call {
				lastCall = i
			}
		}
		for i, in := range b.Insts {
			in.Notes = withoutStale(in.Notes, at)
			at = o.addPlace(place{inst: in, run: r, live: o.after[i], saved: at.saved | o.saves(in), role: o.roleOf(f, b, in, at.saved)})
			if at.size = int16(o.Size(in, at.live)); at.size != 0 && !r.stays && i <= lastCall && o.mayMove(in) {
				at.token = o.tokenOf(at)
			}
		}
		b.Notes, r.end = withoutStale(b.Notes, at), int32(len(o.places))
		o.findSources(r)
	}
}

func (o *outliner) addPlace(p place) *place {
	o.places = append(o.places, p)
	added := &o.places[len(o.places)-1]
	o.sumUp(added)
	return added
}

// writeBack gives the blocks their new instructions.
func (o *outliner) writeBack() {
	for _, r := range o.runs {
		if r.changed {
			r.Insts = o.insts(r.Insts[:0], r.head, r.end)
		}
	}
}

// insts appends the instructions of a range of places.
func (o *outliner) insts(to []*mir.Inst, start, end int32) []*mir.Inst {
	for i := start; i < end; i++ {
		if in := o.places[i].inst; in != nil {
			to = append(to, in)
		}
	}
	return to
}

func (f *Func) countLiterals() {
	f.literals, f.anchored = nil, nil
	for _, in := range f.Insts() {
		if arg := in.Find(mir.KindConst); arg != nil {
			if f.literals == nil {
				f.literals, f.anchored = map[mir.ConstKey]int{}, map[*mir.Anchor]int{}
			}
			f.literals[arg.Const().Key()]++
			for _, ref := range arg.Const().Refs {
				f.anchored[ref.Anchor]++
			}
		}
	}
}

// fixedBlocks says, by ID, which blocks keep all their code: those of innermost loops,
// where a call costs most, and those with exclusive accesses, which one would disturb.
func fixedBlocks(f *mir.Func) []bool {
	stays := scratch.Take[bool](f.Temp(), len(f.Blocks))
	for _, loop := range f.FindLoops() {
		if !slices.ContainsFunc(loop.Blocks, func(b *mir.Block) bool { return b.Depth > loop.Blocks[0].Depth }) {
			for _, b := range loop.Blocks {
				stays[b.ID] = true
			}
		}
	}
	for b, in := range f.Insts() {
		stays[b.ID] = stays[b.ID] || in.Op.Is(mir.Exclusive)
	}
	return stays
}

// saves is the caller's registers that an instruction puts away.
func (o *outliner) saves(in *mir.Inst) mir.RegSet {
	if isOpen(in) {
		return (in.Uses()&o.abi.Preserved | o.abi.Link.Set()) &^ in.Defs()
	}
	if !in.Op.Is(mir.Stores) || in.Cond != mir.Always {
		return 0
	}
	if t, ok := o.Transfer(in); !ok || t.Base != o.abi.SP {
		return 0
	}
	return in.Uses() & (o.abi.Preserved | o.abi.Link.Set())
}

// savedOnEntry is, by block ID, what has been saved on every path. Liveness cannot say
// that, as a register seems dead wherever no path leads to a return.
func (o *outliner) savedOnEntry(f *Func) []mir.RegSet {
	entry, own := make([]mir.RegSet, len(f.Blocks)), make([]mir.RegSet, len(f.Blocks))
	for b, in := range f.Insts() {
		own[b.ID] |= o.saves(in)
	}
	for i := 1; i < len(entry); i++ {
		entry[i] = ^mir.RegSet(0)
	}
	f.Solve(false, func(b *mir.Block) bool {
		before := entry[b.ID]
		for _, from := range b.Preds {
			entry[b.ID] &= entry[from.ID] | own[from.ID]
		}
		return entry[b.ID] != before
	})
	return entry
}

func (o *outliner) roleOf(f *Func, b *mir.Block, in *mir.Inst, saved mir.RegSet) role {
	switch {
	case in.Flow == mir.Call || in.Flow == mir.TailCall:
		return call
	case in.Flow == mir.Return:
		return exit
	case in.Defs()&(o.abi.SP.Set()|f.Reserved&o.abi.FramePointers) != 0 || (in.Uses() | in.Defs()).Has(o.abi.Link):
		return closing
	case isOpen(in):
		return opening
	case in.Framing != nil:
		return closing
	case f.Frame != nil || !in.Op.Is(mir.Loads|mir.Stores):
		return plain
	}
	// Nothing marks the saves and restores of a frame that was kept.
	t, ok := o.Transfer(in)
	if !ok || t.Base != o.abi.SP {
		return plain
	}
	data, last := in.Args[t.First].Reg, b.Last()
	callers := o.abi.Preserved.Has(data) || o.PreservedFloat(data, t.Each) != 0
	if callers && (in.Op.Is(mir.Stores) && !saved.Has(data) || in.Op.Is(mir.Loads) && (last.Flow == mir.Return || last.Flow == mir.TailCall)) {
		return closing
	}
	return plain
}

// mayMove reports whether an instruction would do the same in a routine.
func (o *outliner) mayMove(in *mir.Inst) bool {
	floating := false
	for i := range in.Args {
		switch arg := &in.Args[i]; arg.Kind {
		case mir.KindBlock, mir.KindTable, mir.KindAddress:
			return false
		case mir.KindReg:
			floating = floating || arg.Reg >= mir.FirstFloat
		}
	}
	switch in.Flow {
	case mir.Call, mir.TailCall, mir.Return:
		return in.Cond == mir.Always && !in.Glued && (in.Callee == nil || !in.Callee.ReadsAll)
	case mir.Onward:
		return !in.Glued && !in.Op.Is(mir.System|mir.Privileged|mir.Exclusive) && !o.IsNop(in) && (floating || !in.Op.Is(mir.Effect)) &&
			(in.Op == mir.Copy || !in.Op.Is(mir.Pseudo)) && (in.Reads|in.Writes)&mir.GeneralRegs&^o.abi.SP.Set() == 0
	}
	return false
}

// withoutStale forgets where notes say that a value is, if its register is not in use at
// the point. Renaming follows only registers that are.
func withoutStale(notes []mir.Note, at *place) []mir.Note {
	if len(notes) == 0 {
		return notes
	}
	inUse := at.live
	if at.inst != nil {
		inUse |= at.inst.Defs()
	}
	return renameNotes(notes, func(r mir.Reg) (mir.Reg, bool) { return r, inUse.Has(r) })
}

// renameNotes changes the output registers that notes name, without changing the slice.
func renameNotes(notes []mir.Note, rename func(mir.Reg) (mir.Reg, bool)) []mir.Note {
	shared := true
	for i, note := range notes {
		r, inReg := note.Src.Reg()
		if !note.InOutput || !inReg || !r.IsGeneral() {
			continue
		}
		next := mir.Note{Dst: note.Dst}
		if to, known := rename(r); known {
			next.Src, next.InOutput = mir.InReg(to), true
		}
		if next != note {
			if shared {
				notes, shared = slices.Clone(notes), false
			}
			notes[i] = next
		}
	}
	return notes
}
