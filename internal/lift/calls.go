package lift

import (
	"debug/elf"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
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
	// copied says that the program may run a copy of it.
	copied bool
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
	// switchesStack says that it may return with another stack than it was called with.
	switchesStack bool
	// walksFrames says that it reads its caller's frame pointer.
	walksFrames bool
	// globals is the callee-saved registers that it uses as global variables, and reserved
	// the registers that its compiler was told to leave alone.
	globals, reserved mir.RegSet
	// hasIrregularCaller says that code which follows no ABI may call it.
	hasIrregularCaller bool
	// touches is the registers that it or its callees read anywhere.
	touches mir.RegSet
	// outline lasts until the link is analysed.
	outline *outline
	// addressed is the units whose address it lets out of its sight.
	addressed []*Unit
	// idleLoops is its loops that may do nothing but take time.
	idleLoops []mir.Loop
	// finalClobbers replaces clobbers once the unit's new code is chosen.
	finalClobbers mir.RegSet
	final         bool
	stackArgs     int32
	// floats is nil if the unit is irregular, or its object has no floating point.
	floats *floatSummary
}

// growClobbers takes one step toward all that the unit and its callees write.
func (u *Unit) growClobbers() bool {
	before, abi := [2]mir.RegSet{u.clobbers, u.spoils}, u.abi
	u.clobbers, u.spoils = u.clobbers|abi.Link.Set()|u.own.clobbers, u.spoils|u.own.spoils
	for i := 0; i < len(u.sites) && abi.Clobbered&^(u.clobbers&u.spoils) != 0; i++ {
		s := &u.sites[i]
		e := effect{writes: abi.Clobbered}
		if !u.isForeign(s) {
			e = u.effectOf(s)
		}
		u.clobbers, u.spoils = u.clobbers|e.writes, u.spoils|e.writes&^e.partial
	}
	return [2]mir.RegSet{u.clobbers, u.spoils} != before
}

func (u *Unit) readAtReturn() mir.RegSet {
	return u.atExit&u.abi.scratch | u.abi.Preserved | u.abi.Untouchable
}

// annotate gives the unit's calls and returns their registers.
func (u *Unit) annotate() {
	for _, b := range u.Func.Blocks {
		if in := b.Last(); in != nil && in.Flow == mir.Return {
			in.Reads = u.readAtReturn() &^ (in.Defs() &^ in.Writes)
		}
	}
	callees := make([]mir.Callee, len(u.sites))
	for i := range u.sites {
		s := &u.sites[i]
		e, in := u.effectOf(s), s.inst
		if e.stackArgs != mir.UnknownStackArgs {
			e.stackArgs = max(e.stackArgs, u.abi.HomeBytes)
		}
		callees[i] = mir.Callee{Name: s.name, StackArgs: e.stackArgs, Results: e.results, Clobbers: e.writes}
		if in.Callee, in.Reads = &callees[i], u.readsAt(s, &e); !s.tail {
			in.Writes, in.Partial = e.writes, e.partial
		}
	}
}

// fixedEffect is what an instruction reads and overwrites whatever the summaries say.
func fixedEffect(in *mir.Inst) (uses, kills mir.RegSet) {
	named, made := operandRegs(in)
	switch {
	case in.Flow == mir.Call || in.Flow == mir.TailCall:
		return named, 0
	case in.Flow == mir.Return:
		return named, made &^ in.Writes
	case in.Cond != mir.Always:
		return named | in.Reads | in.Cond.Reads(), 0
	}
	return named | in.Reads, (made | in.Writes) &^ in.Partial
}

// growLiveness takes one step toward what the unit reads and what its callees must
// leave. It passes the callees that changed to again, and reports whether its own reads did.
func (u *Unit) growLiveness(again func(*Unit)) bool {
	abi := u.abi
	if u.touches |= u.own.reads; u.helper {
		u.atExit |= abi.Clobbered & mir.GeneralRegs &^ u.clobbers
	}
	for i := range u.sites {
		s := &u.sites[i]
		e := u.effectOf(s)
		u.outline.setCall(i, u.readsAt(s, &e), (s.made|e.writes)&^e.partial)
		u.touches |= e.reads
	}
	u.outline.solve(u.readAtReturn())
	for i := range u.sites {
		s := &u.sites[i]
		s.after = u.outline.afterCall(i)
		needed := s.after
		if s.tail {
			needed = u.atExit
		}
		if s.remote {
			needed &= u.effectOf(s).results
		}
		if s.unit != nil {
			s.unit.mustLeave(needed, again)
		} else if s.indirect {
			for _, to := range u.takes {
				to.mustLeave(needed, again)
			}
		}
	}
	before := u.reads
	u.reads |= u.outline.In[0] & (u.clobbers | u.touches) & abi.scratch
	return u.reads != before
}

// mustLeave notes registers that a caller reads after a call of the unit.
func (u *Unit) mustLeave(needed mir.RegSet, again func(*Unit)) {
	if u.abi == nil || needed&u.abi.Clobbered&^u.atExit == 0 {
		return
	}
	signature := u.signature()
	junk := u.spoils & u.abi.settledBy(signature) &^ u.abi.resultsOf(signature)
	if more := needed & u.abi.Clobbered &^ junk &^ u.atExit; more != 0 {
		u.atExit |= more
		again(u)
	}
}

// shortenCalls spares calls within a section the loading of their callee's address.
func (u *Unit) shortenCalls() {
	for i := range u.sites {
		if s := &u.sites[i]; s.trusted && !s.remote && s.unit.regular() {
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

// HasHomes reports whether its callers are sure to leave room for the argument registers, where
// the ABI asks for that. Clang does not for its local functions, nor does some start-up
// code, which may be out of sight when it calls main.
func (u *Unit) HasHomes() bool {
	return !u.hasIrregularCaller && u.Name != "main" &&
		slices.ContainsFunc(u.Symbols(), func(sym *object.Symbol) bool { return sym.Bind != elf.STB_LOCAL })
}
