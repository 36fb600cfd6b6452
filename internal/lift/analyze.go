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
	l.each(func(u *Unit) { u.survey() })
	l.each(func(u *Unit) { u.followCallees() })
	l.each(func(u *Unit) { u.distrustIrregular() })
	l.findExported()
	for _, u := range l.units {
		p := u.program
		p.globals |= u.globals
		u.fitted = a.Fit != nil && a.Fit(u)
		if u.seedExit(); u.regular() {
			p.saved |= u.clobbersItself() & u.machine.ABI().Preserved
			u.noteCalls()
		}
	}
	l.iterate(func(u *Unit, _ func(*Unit)) bool { return u.growClobbers() })
	l.iterate((*Unit).growLiveness)
	l.each(func(u *Unit) {
		if u.regular() {
			u.annotate()
			u.addPrivateArguments()
			u.findLiveAfterCalls()
			u.shortenCalls()
		}
		if u.Func != nil {
			u.Func.Reserved |= u.machine.ABI().Untouchable | u.framePointers()
			u.Func.DropDeadFlags(u.machine.Normalize)
			u.findDelayLoops()
			u.needsAddress = u.readsOwnAddress()
		}
	})
	l.analyzeFloats()
}

// noteCalls tells the units that this one calls, or may, about it.
func (u *Unit) noteCalls() {
	tell := func(to *Unit) {
		if n := len(to.callers); n == 0 || to.callers[n-1] != u {
			to.callers = append(to.callers, u)
		}
	}
	known := map[*Unit]bool{}
	for _, s := range u.sites {
		if s.unit == nil {
			continue
		}
		if tell(s.unit); s.trusted && s.unit.regular() && !known[s.unit] {
			known[s.unit], u.Callees = true, append(u.Callees, s.unit)
		}
	}
	for _, to := range u.takes {
		tell(to)
	}
}

// iterate steps the regular units until nothing changes. A step may ask for another
// unit to be stepped again, and reports whether its unit's callers must be.
func (l *Link) iterate(step func(u *Unit, again func(*Unit)) bool) {
	queue, waiting := slices.Clone(l.units), map[*Unit]bool{}
	for _, u := range queue {
		waiting[u] = true
	}
	again := func(u *Unit) {
		if !waiting[u] {
			queue, waiting[u] = append(queue, u), true
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		u := queue[0]
		if waiting[u] = false; u.regular() && step(u, again) {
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
			to.atExit = ^mir.RegSet(0)
		}
		return
	}
	// A debugger shows the result that a prototype promises.
	if signature := u.signature(); u.exported || signature != nil && !u.fitted {
		u.atExit |= results(u.machine.ABI(), signature)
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
