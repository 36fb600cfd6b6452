package lift

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Machine code does not say what a call reads, or which registers its caller
// expects to survive it. Both are found here, as liveness across the link.
// What is live after any call of a function is live at that function's returns.
// So a register that the callee writes is a result, and one that it does not
// write is thereby preserved, by it and by all that it calls.

// summary is what a unit's callers need to know of it, and it of them.
type summary struct {
	// exported says that it may be called from where no call is seen.
	exported bool
	// pinned says that it stays whatever refers to it.
	pinned bool
	// fitted says that it owes its callers no more than they read.
	fitted bool
	// callers is the regular units that call it or take its address.
	callers []*Unit
	// branchesTo and takes are the units whose entry it branches to or names.
	branchesTo, takes []*Unit
	sites             []site
	// reads and clobbers are the scratch registers that it may read on entry and
	// may write. atExit is those that must be as in the input when it returns.
	reads, clobbers, atExit mir.RegSet
	// spoils is the part of clobbers that its compiler, too, took to be written. The
	// rest (veneers, traps, callees that only the compiler could trust) may carry values.
	spoils mir.RegSet
	// private says that its convention is its own, so that its callers' is too.
	private bool
	// globals is the callee-saved registers that it uses as global variables.
	globals mir.RegSet
	// touches is the registers that it or its callees read anywhere.
	touches mir.RegSet
	ownDefs mir.RegSet // see clobbersItself
	// finalClobbers replaces clobbers once the unit's new code is chosen.
	finalClobbers mir.RegSet
	final         bool
	stackArgs     int32
	// floats is nil if the unit is irregular, or its object has no floating point.
	floats *floatSummary
}

// site is a call or tail call.
type site struct {
	inst *mir.Inst
	callee
	// own is what the instruction itself writes.
	own mir.RegSet
	// after is what is live after it in the input.
	after mir.RegSet
	// plain is the instruction before any fitting, and madeDirect says that this has
	// left it to the linker.
	plain      *mir.Inst
	madeDirect bool
	// constants is what the input is sure to pass.
	constants map[mir.Reg]int32
	// hadGlobalPointer says that the input has that set here, and hasGlobalPointer that the Func has.
	hadGlobalPointer, hasGlobalPointer bool
}

// writes is what a call overwrites before its callee starts.
func (s *site) writes(abi *mir.ABI) mir.RegSet {
	if s.linked || s.madeDirect {
		return s.own | abi.Veneer
	}
	return s.own
}

// effect is what a call does to the registers, by the summaries so far.
type effect struct {
	reads, writes, partial, results mir.RegSet
	stackArgs                       int32
}

func (u *Unit) effectOf(s *site) effect {
	abi := u.machine.ABI()
	scratch := abi.Clobbered &^ abi.Link.Set()
	e := effect{
		reads: mir.Regs(abi.Args...) | abi.Linkage, writes: abi.Clobbered,
		results: results(abi, s.signature), stackArgs: mir.UnknownStackArgs,
	}
	if s.signature != nil && s.signature.ArgsKnown {
		e.reads, e.stackArgs = firstRegs(abi.Args, s.signature.ArgRegs)|abi.Linkage, s.signature.StackArgs
	}
	if u.program.link.absolute && (s.unit == nil || s.remote) {
		e.reads &^= globalPointer(abi) // only a stub for lazy binding would read it
	}
	if s.linked {
		e.reads &^= abi.Linkage & abi.Veneer // a callee that needs its address gets it from the linker's stub
	}
	switch to := s.unit; {
	case s.remote:
		// The compiler expected nothing to survive, but an argument may come back as it is.
		intact := e.results & mir.Regs(abi.Args...) &^ to.spoils
		e.reads, e.writes, e.partial = (e.reads|abi.Chain.Set())&to.reads, e.writes&^(intact&^to.clobbers), intact&to.clobbers
		e.results, e.stackArgs = e.results&(to.clobbers|intact), max(e.stackArgs, to.stackArgs)
	case to == nil && s.signature != nil:
	case to == nil && isHelper(s.name):
		e.partial = scratch
	case to == nil && s.indirect && len(u.takes) > 0:
		// The compiler may have known that it is one of these, and what that keeps.
		for _, known := range u.takes {
			e.partial |= scratch &^ known.spoiled()
		}
	case to == nil:
		// What the input reads after an unknown callee and is no result survived it.
		e.partial = scratch &^ e.results
	case !to.regular() && s.signature != nil:
		e.partial = scratch &^ e.results &^ to.spoiled()
	case !to.regular():
		e.reads, e.partial, e.results = e.reads|scratch&mir.GeneralRegs, scratch&^to.spoiled(), scratch
	case s.trusted:
		e.reads = to.reads &^ (mir.Regs(abi.Args...) &^ e.reads)
		e.writes = to.clobbers | s.writes(abi)
		e.partial = e.writes & scratch &^ to.spoils
		e.results |= scratch &^ conventional(abi, s.signature != nil)
		if to.stackArgs != mir.UnknownStackArgs {
			e.stackArgs = max(e.stackArgs, to.stackArgs)
		}
	default:
		// The compiler may have known that this definition is the one that runs.
		e.reads |= to.reads &^ mir.Regs(abi.Args...)
		e.partial = scratch &^ to.spoils
	}
	return e
}

// globalPointer is the register through which position-independent code finds its GOT,
// if the convention has one.
func globalPointer(abi *mir.ABI) mir.RegSet { return abi.Linkage & abi.Reluctant }

// spoiled is what no compiler takes to survive a call of the unit. For one that is
// not understood, that is everything if it calls another object, and else nothing.
func (u *Unit) spoiled() mir.RegSet {
	if !u.regular() && slices.ContainsFunc(u.sites, func(s site) bool { return u.isForeign(&s) }) {
		return ^mir.RegSet(0)
	}
	return u.spoils
}

// isForeign reports whether the compiler knew nothing of a callee but the ABI.
func (u *Unit) isForeign(s *site) bool {
	return s.remote || s.unit == nil && !s.private && (s.signature != nil || !isHelper(s.name) && (!s.indirect || len(u.takes) == 0))
}

// conventional is the registers whose use a signature settles, if there is one.
func conventional(abi *mir.ABI, signed bool) mir.RegSet {
	if !signed {
		return 0
	}
	return mir.Regs(abi.Args...) | mir.Regs(abi.Results...) | abi.Veneer | abi.Linkage
}

// clobbersItself is the registers that the unit's own instructions name and write.
func (u *Unit) clobbersItself() mir.RegSet {
	if u.ownDefs == 0 {
		u.ownDefs = u.machine.ABI().SP.Set()
		for _, in := range u.Func.Insts() {
			u.ownDefs |= in.Defs() &^ in.Writes
		}
	}
	return u.ownDefs
}

// growClobbers takes one step toward all that the unit and its callees write.
func (u *Unit) growClobbers() bool {
	before, abi := [2]mir.RegSet{u.clobbers, u.spoils}, u.machine.ABI()
	if u.clobbers == 0 {
		u.clobbers = abi.Link.Set()
		for _, in := range u.Func.Insts() {
			if in.Flow != mir.Call {
				u.clobbers, u.spoils = u.clobbers|in.Defs()&abi.Clobbered, u.spoils|in.Defs()&^in.Partial
			}
		}
	}
	for i := range u.sites {
		s := &u.sites[i]
		e := u.effectOf(s)
		if u.isForeign(s) {
			e.writes, e.partial = abi.Clobbered, 0
		}
		u.clobbers, u.spoils = u.clobbers|e.writes, u.spoils|e.writes&^e.partial
	}
	return [2]mir.RegSet{u.clobbers, u.spoils} != before
}

func (u *Unit) readAtReturn(abi *mir.ABI) mir.RegSet {
	return u.atExit&abi.Clobbered&^abi.Link.Set() | abi.Preserved | abi.Untouchable
}

// annotate gives the unit's calls and returns their registers.
func (u *Unit) annotate() {
	abi := u.machine.ABI()
	always := abi.Untouchable
	atExit := u.readAtReturn(abi)
	for _, b := range u.Func.Blocks {
		if in := b.Terminator(); in != nil && in.Flow == mir.Return {
			in.Reads = atExit &^ (in.Defs() &^ in.Writes)
		}
	}
	for i := range u.sites {
		s := &u.sites[i]
		e, in := u.effectOf(s), s.inst
		if e.stackArgs != mir.UnknownStackArgs {
			e.stackArgs = max(e.stackArgs, abi.HomeBytes)
		}
		in.Callee = &mir.Callee{Name: s.name, StackArgs: e.stackArgs, Results: e.results, Clobbers: e.writes}
		if in.Flow == mir.Call {
			in.Reads, in.Writes, in.Partial = e.reads|always, e.writes, e.partial
		} else {
			in.Reads = e.reads | abi.Link.Set() | atExit&^(e.writes&^e.partial)
		}
	}
}

// growLiveness takes one step toward what the unit reads and what its callees must
// leave. It passes the callees that changed to again, and reports whether its own reads did.
func (u *Unit) growLiveness(again func(*Unit)) bool {
	abi := u.machine.ABI()
	if u.isHelper() {
		u.atExit |= abi.Clobbered & mir.GeneralRegs &^ u.clobbers
	}
	u.annotate()
	live, next := u.Func.Liveness(), 0
	var after []mir.RegSet
	for _, b := range u.Func.Blocks {
		after = live.After(b, after)
		for i, in := range b.Insts {
			if next == len(u.sites) || u.sites[next].inst != in {
				if u.touches |= in.Uses() &^ in.Reads; in.Flow != mir.Return {
					u.touches |= in.Reads
				}
				continue
			}
			s, needed := &u.sites[next], after[i]
			if next++; in.Flow == mir.TailCall {
				needed = u.atExit
			}
			if u.touches |= u.effectOf(s).reads | in.Uses()&^in.Reads; s.remote {
				needed &= in.Callee.Results
			}
			callees := u.takes
			if s.unit != nil {
				callees = []*Unit{s.unit}
			} else if !s.indirect {
				callees = nil
			}
			for _, to := range callees {
				junk := to.spoils & conventional(abi, to.signature() != nil) &^ results(abi, to.signature())
				if more := needed & abi.Clobbered &^ junk &^ to.atExit; more != 0 {
					to.atExit |= more
					again(to)
				}
			}
		}
	}
	before := u.reads
	u.reads |= live.In[0] & (u.clobbers | u.touches) & abi.Clobbered &^ abi.Link.Set()
	return u.reads != before
}

// shortenCalls spares calls within a section the loading of their callee's address.
func (u *Unit) shortenCalls() {
	for _, s := range u.sites {
		if s.trusted && !s.remote && s.unit.regular() {
			u.callNearby(s.inst, s.unit, s.unit.reads)
		}
	}
}

// callNearby makes a call relative if its callee, which reads so much, is in reach.
func (u *Unit) callNearby(in *mir.Inst, to *Unit, reads mir.RegSet) {
	if u.program.NeverGrows && to.Section == u.Section {
		entry := mir.Ref{Symbol: u.Section.Symbol, Addend: int32(to.Start), Resolved: true}
		u.machine.CallDirectly(in, entry, max(u.End, to.End)-min(u.Start, to.Start), reads)
	}
}

// overwrites is what a call of the unit may write, by its new code if that is final.
func (u *Unit) overwrites(final bool) mir.RegSet {
	abi := u.machine.ABI()
	writes := u.clobbers | abi.Clobbered&^u.atExit
	if final {
		writes = u.finalClobbers | u.clobbers&u.atExit
	}
	if u.keeps {
		writes &^= globalPointer(abi)
	}
	return writes
}

// Bind updates the unit's calls with what their callees' new code overwrites. A
// callee that is not final yet may overwrite all that no caller needs. Final says
// which callees those are, so that the answer does not depend on timing.
func (u *Unit) Bind(final func(*Unit) bool) {
	if !u.regular() {
		return
	}
	abi := u.machine.ABI()
	for i := range u.sites {
		s := &u.sites[i]
		to := s.unit
		if !s.trusted || !to.regular() {
			continue
		}
		writes := to.overwrites(final(to) && to.final)
		if writes |= s.writes(abi); s.remote {
			// What later calls only might read is not worth keeping across this one.
			writes |= s.after&u.effectOf(s).writes | ^to.machine.ABI().Clobbered
			writes &= abi.Clobbered
		}
		if s.inst.Callee.Clobbers = writes; s.inst.Flow == mir.Call {
			s.inst.Writes, s.inst.Partial = writes, s.inst.Partial&writes
		}
	}
}

// Commit records the code that the unit will have, or with nil that it keeps its own.
func (u *Unit) Commit(fn *mir.Func) {
	if !u.regular() {
		return
	}
	abi := u.machine.ABI()
	if fn == nil {
		fn = u.Func
	}
	// Any flag that no caller needs may be set by a narrow encoding.
	clobbers := mir.StateRegs &^ u.atExit
	for _, in := range fn.Insts() {
		if clobbers |= in.Defs(); in.Flow == mir.TailCall {
			clobbers |= in.Callee.Clobbers
		}
	}
	if fn == u.Func {
		clobbers |= u.clobbers
	}
	u.finalClobbers, u.final = clobbers&abi.Clobbered&(u.clobbers|^u.atExit), true
}
