package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// site is a call or tail call.
type site struct {
	inst *mir.Inst
	callee
	// own is what the instruction itself writes, apart from made, which its operands do.
	own, made mir.RegSet
	// after is what is live after it in the input.
	after mir.RegSet
	// plain is the instruction before any fitting, and madeDirect says that this has
	// left it to the linker.
	plain      plainCall
	madeDirect bool
	// tail says that it is a tail call.
	tail bool
	// constants is what the input is sure to pass.
	constants map[mir.Reg]int32
	// hadGlobalPointer says that the input has that set here, and hasGlobalPointer that the Func has.
	hadGlobalPointer, hasGlobalPointer bool
}

// writes is what a call overwrites before its callee starts.
func (s *site) writes(abi *convention) mir.RegSet {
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
	abi, scratch := u.abi, u.abi.scratch
	e := effect{
		reads: abi.args | abi.Linkage, writes: abi.Clobbered,
		results: abi.resultsOf(s.signature), stackArgs: mir.UnknownStackArgs,
	}
	if s.signature != nil && s.signature.ArgsKnown {
		e.reads, e.stackArgs = firstRegs(abi.Args, s.signature.ArgRegs)|abi.Linkage, s.signature.StackArgs
	}
	if u.program.link.absolute && (s.unit == nil || s.remote) {
		e.reads &^= abi.globalPointer // only a stub for lazy binding would read it
	}
	if s.linked {
		e.reads &^= abi.Linkage & abi.Veneer // a callee that needs its address gets it from the linker's stub
	}
	switch to := s.unit; {
	case s.remote:
		// The compiler expected nothing to survive, but an argument may come back as it is.
		intact := e.results & abi.args &^ to.spoils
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
		e.reads = to.reads &^ (abi.args &^ e.reads)
		e.writes = to.clobbers | s.writes(abi)
		e.partial = e.writes & scratch &^ to.spoils
		e.results |= scratch &^ abi.settledBy(s.signature)
		if to.stackArgs != mir.UnknownStackArgs {
			e.stackArgs = max(e.stackArgs, to.stackArgs)
		}
	default:
		// The compiler may have known that this definition is the one that runs.
		e.reads |= to.reads &^ abi.args
		e.partial = scratch &^ to.spoils
	}
	return e
}

// spoiled is what no compiler takes to survive a call of the unit. For one that is
// not understood, that is everything if it calls another object, and else nothing.
func (u *Unit) spoiled() mir.RegSet {
	for i := 0; !u.regular() && i < len(u.sites); i++ {
		if u.isForeign(&u.sites[i]) {
			return ^mir.RegSet(0)
		}
	}
	return u.spoils
}

// isForeign reports whether the compiler knew nothing of a callee but the ABI.
func (u *Unit) isForeign(s *site) bool {
	return s.remote || s.unit == nil && !s.private && (s.signature != nil || !isHelper(s.name) && (!s.indirect || len(u.takes) == 0))
}

// readsAt is all that a site reads, apart from its operands.
func (u *Unit) readsAt(s *site, e *effect) mir.RegSet {
	if s.tail {
		return e.reads | u.abi.Link.Set() | u.readAtReturn()&^(e.writes&^e.partial)
	}
	return e.reads | u.abi.Untouchable
}
