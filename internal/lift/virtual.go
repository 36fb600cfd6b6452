package lift

import (
	"slices"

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
	homes   [mir.FirstState]mir.Location
}

// Virtualize puts a regular unit in SSA form.
func (u *Unit) Virtualize(options Options) (Virtual, *hold.Error) {
	t := u.frameTrace()
	v := &virtualizer{frameTrace: t, Options: options, fn: u.Func.CloneIn(options.Workspace)}
	v.fn.Virtuals = int(2 * mir.FirstState)
	abi := t.abi
	v.renamed = (abi.Clobbered | abi.Preserved) & mir.GeneralRegs &^ abi.Untouchable
	allocatable := v.renamed &^ (abi.Reluctant &^ u.clobbersItself() &^ u.program.saved) &^ options.Banned &^ u.program.globals
	v.renamed &= allocatable | u.clobbersItself() // what only passes through can stay as it is
	if options.KeepFrame {
		if t.irregular != nil {
			return Virtual{}, t.irregular
		}
		v.renamed &^= abi.Preserved&^t.saved | u.Func.Reserved
		allocatable &= v.renamed
	} else {
		use, why := t.surveyFrame(options.KeepBases)
		if why == nil {
			v.slots, why = use.makeSlots()
		}
		if why != nil {
			return Virtual{}, why
		}
		v.fn.Frame, v.fn.Reserved = v.slots.frame, abi.Untouchable
	}
	for r := range v.renamed.All() {
		v.homes[r] = mir.InReg(r)
	}
	live := u.Func.Liveness()
	var after []mir.RegSet
	var state machineState
	for _, b := range v.fn.Blocks {
		original, index := u.Func.Blocks[b.ID], 0
		state = t.entry[b.ID]
		after = live.After(original, after)
		b.Rewrite(func(in *mir.Inst, emit func(*mir.Inst)) {
			if v.slots == nil {
				v.rename(in, &state, after[index], emit)
			} else {
				v.dissolve(in, &state, after[index], emit)
			}
			t.step(&state, original.Insts[index])
			index++
		})
	}
	v.addEntry(live.In[0])
	v.fn.ToSSA(v.homes[:])
	dropUndefinedArguments(v.fn)
	return Virtual{v.fn, allocatable}, nil
}

func virtualOf(r mir.Reg) mir.Reg { return mir.Virtual(int(r)) }

// entryCopyOf holds what register r held on entry, for loads from its save.
func entryCopyOf(r mir.Reg) mir.Reg { return mir.Virtual(int(mir.FirstState + r)) }

// framePointers is the registers that unwind data may take the frame's address from.
func (u *Unit) framePointers() mir.RegSet {
	var set mir.RegSet
	abi := u.machine.ABI()
	for _, in := range u.Func.Insts() {
		if e := u.machine.Expr(in); (e.Kind == mir.Move || e.Kind == mir.Add || e.Kind == mir.Sub) && (e.A.Is(abi.SP) || e.B.Is(abi.SP)) {
			set |= in.Args[0].Reg.Set() & abi.FramePointers
		}
	}
	return set
}

// Pinned returns a copy of the unit's Func whose operands say which registers cannot
// change, for passes that keep to physical form.
func (u *Unit) Pinned(w *mir.Workspace) *mir.Func {
	fn := u.Func.CloneIn(w)
	for _, in := range fn.Insts() {
		u.machine.Pin(in, 0)
	}
	return fn
}

// Spelled returns a copy of the unit's Raw graph. Nothing is known there of what
// calls and exits read, so they read all that the encoder might otherwise overwrite.
func (u *Unit) Spelled() *mir.Func {
	fn := u.Raw.Clone()
	for _, in := range fn.Insts() {
		switch in.Flow {
		case mir.Call, mir.Return, mir.Halt:
			in.Reads |= mir.StateRegs
		case mir.TailCall:
			in.Reads |= mir.StateRegs | u.machine.ABI().Link.Set()
		}
	}
	return fn
}

// IsShrinkWrapped reports whether a regular unit branches before it makes its frame.
func (u *Unit) IsShrinkWrapped() bool {
	t, framed, branches := u.frameTrace(), false, false
	t.replay(func(b *mir.Block, index int, s *machineState) {
		frameless := s.regs[t.abi.SP] == value{frameAddress, 0}
		framed, branches = framed || !frameless, branches || frameless && b.Insts[index].Conditional()
	})
	return framed && branches
}

// HasFramePointer reports whether a regular unit sets up a frame pointer.
func (u *Unit) HasFramePointer() bool { return u.framePointers() != 0 }

// LivesInFrame reports whether much of a regular unit is loads and stores through a frame
// pointer, as in unoptimised code.
func (u *Unit) LivesInFrame() bool {
	pointers, accesses, count := u.framePointers(), 0, 0
	for _, in := range u.Func.Insts() {
		if count++; in.Op.Width > 0 && in.Args[in.Op.Base].IsUse() && pointers.Has(in.Args[in.Op.Base].Reg) {
			accesses++
		}
	}
	return 8*accesses > count
}

func (v *virtualizer) addEntry(live mir.RegSet) {
	entry := &mir.Inst{Op: mir.Entry, Origin: v.Start}
	insts := []*mir.Inst{entry}
	entry.Args = make([]mir.Operand, 0, (live & v.renamed).Len())
	for r := range (live & v.renamed).All() {
		entry.Args = append(entry.Args, implicit(mir.Def(virtualOf(r)), r))
		if v.slots != nil && v.saved.Has(r) {
			insts = append(insts, v.fn.NewInst(mir.Copy, v.Start, mir.Def(entryCopyOf(r)), mir.Use(virtualOf(r))))
		}
	}
	v.fn.Blocks[0].Insert(0, insts...)
}

func implicit(arg mir.Operand, r mir.Reg) mir.Operand {
	if arg.Implicit = true; arg.Def {
		arg.Home = mir.InReg(r)
	}
	return arg.In(r)
}

// rename makes an instruction's registers virtual, and spells out as operands the
// ones that it passes or receives.
func (v *virtualizer) rename(in *mir.Inst, s *machineState, after mir.RegSet, emit func(*mir.Inst)) {
	v.machine.Pin(in, v.Banned)
	ft, inFrame := v.transferOf(s, in)
	// Unwind data names the registers of saves, and an exit comes after the restores.
	roles := v.roles(s, in, &ft)
	pinAll := in.Flow == mir.Return || in.Flow == mir.TailCall || inFrame && slices.Contains(roles[:ft.Count], saving)
	for i := range in.Args {
		if arg := &in.Args[i]; arg.Kind == mir.KindReg && v.renamed.Has(arg.Reg) {
			if _, fixed := arg.Fixed(); pinAll && !fixed {
				*arg = arg.In(arg.Reg)
			}
			arg.Reg = virtualOf(arg.Reg)
		}
	}
	reads, defines := in.Reads|in.Partial&after, in.Writes&after&v.renamed
	var undefined mir.RegSet
	if in.Callee != nil {
		undefined = defines &^ in.Callee.Results &^ in.Partial
	}
	if in.Flow == mir.Call && v.slots == nil {
		// Where nothing returns, nothing else keeps a register that is not saved yet.
		for r := range v.abi.Preserved.All() {
			if s.regs[r] == entryOf(r) && s.savedAt[r] == 0 {
				reads |= r.Set()
			}
		}
	}
	if v.slots != nil && (in.Flow == mir.Return || in.Flow == mir.TailCall) {
		reads &^= v.abi.Preserved | v.abi.Link.Set()
	}
	if more := (reads & v.renamed).Len() + (defines &^ undefined).Len(); more > 0 {
		in.Args = append(v.fn.Operands(len(in.Args) + more)[:0], in.Args...)
	}
	for r := range (reads & v.renamed).All() {
		// A dissolved frame leaves no return address or frame pointer to pass on.
		if held := s.regs[r]; v.slots == nil || !v.onlyOfFrame(r, held, in) {
			in.Args = append(in.Args, implicit(mir.Use(virtualOf(r)), r))
		}
	}
	for r := range (defines &^ undefined).All() {
		in.Args = append(in.Args, implicit(mir.Def(virtualOf(r)), r))
	}
	in.Reads, in.Partial = in.Reads&^v.renamed, in.Partial&^v.renamed
	emit(in)
	for r := range undefined.All() {
		emit(v.fn.NewInst(mir.Undef, in.Origin, mir.Def(virtualOf(r))))
	}
}

// onlyOfFrame reports whether a register that an instruction may read holds only
// what the input's prologue or epilogue left in it.
func (v *virtualizer) onlyOfFrame(r mir.Reg, held value, in *mir.Inst) bool {
	if in.Callee != nil && in.Callee.ReadsAll {
		return held.kind == frameAddress && (v.abi.FramePointers&v.unoptimizedRegs()).Has(r) || held == entryOf(r) && v.abi.Preserved.Has(r)
	}
	return held.kind == entryValue && mir.Reg(held.n) != r && v.abi.Preserved.Has(mir.Reg(held.n)) ||
		in.Flow == mir.Return && held == entryOf(v.abi.Link) && r != v.abi.Results[0]
}

// dropUndefinedArguments takes from calls and returns the registers that no path
// has given a value.
func dropUndefinedArguments(fn *mir.Func) {
	defined := mir.NewBits(fn.Virtuals)
	for changed := true; changed; {
		changed = false
		for _, in := range fn.Insts() {
			for i := range in.Args {
				arg := &in.Args[i]
				if !arg.Def || !arg.IsVirtual() || defined.Has(arg.Reg.Index()) || in.Op == mir.Undef {
					continue
				}
				if in.Op != mir.Phi || slices.ContainsFunc(in.Args[1:], func(from mir.Operand) bool { return defined.Has(from.Reg.Index()) }) {
					defined.Add(arg.Reg.Index())
					changed = true
				}
			}
		}
	}
	for _, in := range fn.Insts() {
		in.Args = slices.DeleteFunc(in.Args, func(arg mir.Operand) bool {
			return arg.Implicit && arg.IsVirtual() && !arg.Def && !defined.Has(arg.Reg.Index())
		})
	}
}
