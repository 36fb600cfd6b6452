package lift

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Analyze finds the dead code, gives every call and return its Reads and Writes, and
// finds the units that do not follow the ABI. All of that is about the input's code, so
// it holds for any mix of old and new functions.
func (l *Link) Analyze(a Analysis) {
	l.findLive(a)
	l.each((*Unit).survey)
	for _, u := range l.units {
		l.reserved |= u.respectReserved()
	}
	l.spreadStackSwitches()
	l.each((*Unit).followCallees)
	l.each((*Unit).distrustIrregular)
	for _, u := range l.units {
		u.markLeaked()
	}
	for _, u := range l.units {
		p := u.program
		p.globals |= u.globals
		u.fitted = a.Fit != nil && a.Fit(u)
		if u.seedExit(); u.regular() {
			p.saved |= u.own.writes & u.abi.Preserved
			p.usesFloats = p.usesFloats || u.own.usesFloats
			u.noteCalls()
		}
	}
	l.findCopied()
	l.iterate(func(u *Unit, _ func(*Unit)) bool { return u.growClobbers() })
	l.iterate((*Unit).growLiveness)
	l.each((*Unit).applySummaries)
	l.analyzeFloats()
}

// applySummaries brings the unit's Func up to date with what is known of all units.
func (u *Unit) applySummaries() {
	if u.Func == nil {
		return
	}
	if u.regular() {
		if u.annotate(); u.addPrivateArguments(u.outline.Liveness) {
			u.findLiveAfterCalls()
		}
		u.shortenCalls()
	}
	u.outline = nil
	u.Func.Reserved |= u.abi.Untouchable | u.own.framePointers
	u.Func.DropDeadFlags(u.machine.Normalize)
	u.findDelayLoops()
	if u.needsAddress = u.readsOwnAddress(); u.regular() && u.program.usesFloats {
		u.seedFloats()
	}
}

// noteCalls tells the units that this one calls, or may, about it.
func (u *Unit) noteCalls() {
	tell := func(to *Unit) (first bool) {
		if first = len(to.callers) == 0 || to.callers[len(to.callers)-1] != u; first {
			to.callers = append(to.callers, u)
		}
		return first
	}
	for i := range u.sites {
		if s := &u.sites[i]; s.trusted && tell(s.unit) && s.unit.regular() {
			u.Callees = append(u.Callees, s.unit)
		}
	}
	for i := range u.sites {
		if to := u.sites[i].unit; to != nil {
			tell(to)
		}
	}
	for _, to := range u.takes {
		tell(to)
	}
}

// iterate steps the regular units until nothing changes. A step may ask for another
// unit to be stepped again, and reports whether its unit's callers must be.
func (l *Link) iterate(step func(u *Unit, again func(*Unit)) bool) {
	var queue []*Unit
	again := func(u *Unit) {
		if !u.waiting {
			queue, u.waiting = append(queue, u), true
		}
	}
	for _, u := range l.units {
		again(u)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		u := queue[0]
		if u.waiting = false; u.regular() && step(u, again) {
			for _, caller := range u.callers {
				again(caller)
			}
		}
	}
}

// seedExit sets what callers that cannot be analysed may expect of a unit.
func (u *Unit) seedExit() {
	if !u.regular() {
		for _, to := range slices.Concat(u.branchesTo, u.takes) {
			to.atExit, to.hasIrregularCaller = ^mir.RegSet(0), true
		}
		return
	}
	// A debugger shows the result that a prototype promises.
	if signature := u.signature(); u.exported || signature != nil && !u.fitted {
		u.atExit |= u.abi.resultsOf(signature)
	}
}

// distrustIrregular leaves to the ABI each call into another object where either side
// is not understood.
func (u *Unit) distrustIrregular() {
	for i := range u.sites {
		if s := &u.sites[i]; s.remote && (!u.regular() || !s.unit.regular()) {
			s.unit, s.trusted, s.remote = nil, false, false
		}
	}
}

// findLiveAfterCalls notes what is live after each call.
func (u *Unit) findLiveAfterCalls() {
	live, next := u.Func.Liveness(), 0
	var after []mir.RegSet
	for _, b := range u.Func.Blocks {
		after = live.After(b, after)
		for i, in := range b.Insts {
			if next < len(u.sites) && u.sites[next].inst == in {
				u.sites[next].after, next = after[i], next+1
			}
		}
	}
}
