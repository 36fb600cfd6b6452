package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A unit is regular if it and its callees can be shown to follow the ABI. Only then is
// anything assumed about which registers its calls and returns read.

// regular reports whether the unit's effect on registers is understood.
func (u *Unit) regular() bool { return u.Func != nil && u.Irregular == nil }

// survey finds the unit's calls and checks that it follows the ABI. It also does all else
// that needs the instructions but no other unit's summary, while they are in the cache.
func (u *Unit) survey() {
	if u.Func == nil {
		return
	}
	if u.program.View != nil {
		u.cutAtNoReturns(u.Func)
	}
	// A long call names its callee only where it loads the address.
	for i := range u.Fixups {
		if sym := u.Fixups[i].Symbol; sym != nil {
			if u.ReturnsTwice = u.ReturnsTwice || returnsTwice(sym.Name); hasOwnConvention(sym.Name) {
				u.demote(hold.Errorf(hold.NoConvention, "it calls %s", sym.Name))
			}
		}
	}
	if hasOwnConvention(u.Name) {
		u.demote(&hold.Error{Reason: hold.NoConvention})
	}
	u.findSites(u.takeCensus())
	if u.Irregular != nil {
		u.findIdleLoops(nil)
		return
	}
	r := u.inspectFrame()
	if r.irregular != nil && u.own.framePointers == 0 {
		r = u.cutFalseReturns(r)
	}
	defer r.release()
	u.Irregular, u.stackArgs, u.private, u.globals = r.irregular, r.stackArgs(), r.ownConvention, r.unsaved
	if u.findIdleLoops(r.frameTrace); u.Irregular == nil {
		u.outline, u.addressed = u.makeOutline(fixedEffect), u.findAddressed()
	}
}

// followCallees makes a unit irregular if a callee has a convention of its own. An
// irregular unit's calls and returns read every register.
func (u *Unit) followCallees() {
	for i := range u.sites {
		if s := &u.sites[i]; s.unit != nil && (!s.remote && s.unit.private || s.unit.switchesStack) {
			u.demote(hold.Errorf(hold.NoConvention, "it calls %s", s.unit.Name))
		}
	}
	if u.Func == nil || u.Irregular == nil {
		return
	}
	abi := u.abi
	for _, in := range u.Func.Insts() {
		switch in.Flow {
		case mir.Call:
			in.Reads, in.Partial = ^abi.Link.Set(), ^abi.Link.Set()
			in.Writes = ^abi.SP.Set()
		case mir.Return, mir.TailCall, mir.Halt:
			in.Reads = ^in.Defs() | in.Reads
		}
	}
}

// spreadStackSwitches marks the units that end by jumping to one that switches stacks.
func (l *Link) spreadStackSwitches() {
	var pending []*Unit
	for _, u := range l.units {
		if u.switchesStack {
			pending = append(pending, u)
		}
	}
	if len(pending) == 0 {
		return
	}
	jumpers := map[*Unit][]*Unit{}
	for _, u := range l.units {
		for i := range u.sites {
			if s := &u.sites[i]; s.tail && s.unit != nil {
				jumpers[s.unit] = append(jumpers[s.unit], u)
			}
		}
	}
	for ; len(pending) > 0; pending = pending[1:] {
		for _, u := range jumpers[pending[0]] {
			if !u.switchesStack {
				u.switchesStack, pending = true, append(pending, u)
			}
		}
	}
}

// addPrivateArguments keeps what inline assembly may pass outside the ABI: a value
// that is made just before a call, and that nothing else would read. Such a call may
// read any other register too. A static chain may be made anywhere before. It reports
// whether it found any.
func (u *Unit) addPrivateArguments(live mir.Liveness) (found bool) {
	abi := u.abi
	readAll := func(call *mir.Inst) {
		call.Reads, call.Callee.ReadsAll, found = call.Reads|abi.Preserved|abi.args, true, true
	}
	var chain mir.RegSet
	unusual := mir.GeneralRegs &^ abi.args &^ abi.results &^ abi.Linkage &^ u.own.framePointers
	for _, b := range u.Func.Blocks {
		if !leavesUnread(b, unusual, live.Out[b.ID]) {
			continue
		}
		var unread mir.RegSet
		for i, after := range live.After(b, nil) {
			in := b.Insts[i]
			if unread != 0 && (in.Flow == mir.Call || in.Flow == mir.TailCall) {
				if in.Reads, found = in.Reads|unread, true; in.Flow == mir.Call {
					readAll(in)
				}
			}
			unread &^= in.Defs()
			if makes := u.machine.Expr(in).Kind != mir.Opaque || in.Op.Width == 4 || in.Find(mir.KindRef) != nil; makes && in.Flow == mir.Onward && in.Writes&after == 0 {
				unread |= in.Defs() &^ after & unusual
				chain |= unread & abi.Chain.Set()
			}
		}
	}
	for i := range u.sites {
		s := &u.sites[i]
		if s.name == systemCallStub && !s.tail {
			readAll(s.inst)
		}
		if s.unit == nil {
			s.inst.Reads |= chain
		}
	}
	return found || chain != 0
}

// leavesUnread reports whether a block gives any of some registers a value that nothing reads.
func leavesUnread(b *mir.Block, regs, live mir.RegSet) bool {
	for _, in := range slices.Backward(b.Insts) {
		named, made := operandRegs(in)
		if in.Flow == mir.Onward && (made|in.Writes)&regs&^live != 0 {
			return true
		}
		live = live&^((made|in.Writes)&^in.Partial) | named | in.Reads
	}
	return false
}
