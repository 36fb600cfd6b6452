package lift

import (
	"slices"
	"sync"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A unit is regular if it and its callees can be shown to follow the ABI. Only then is
// anything assumed about which registers its calls and returns read.

// regular reports whether the unit's effect on registers is understood.
func (u *Unit) regular() bool { return u.Func != nil && u.Irregular == nil }

// census is what a unit's own instructions do, apart from its callees.
type census struct {
	// writes is sp and the registers that their operands write, and reads all that they read.
	writes, reads mir.RegSet
	// clobbers and spoils are their part in those of the summary.
	clobbers, spoils mir.RegSet
	// framePointers is the registers that unwind data may take the frame's address from.
	framePointers mir.RegSet
	usesFloats    bool
}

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

// takeCensus returns how many calls and tail calls there are.
func (u *Unit) takeCensus() (sites int) {
	abi, own := u.abi, census{writes: u.abi.SP.Set()}
	savesLink := sync.OnceValue(u.savesLink)
	for _, in := range u.Func.Insts() {
		named, made := operandRegs(in)
		switch own.reads |= named; {
		case in.Flow == mir.Call:
			sites, own.writes = sites+1, own.writes|made&^in.Writes&^abi.Clobbered
			continue
		case in.Flow == mir.TailCall:
			sites++
		case in.Flow == mir.Return:
		case in.Op.Is(mir.System):
			u.annotateTrap(in, savesLink())
			fallthrough
		default:
			own.reads |= in.Reads | in.Cond.Reads()
		}
		own.writes |= made &^ in.Writes
		own.clobbers, own.spoils = own.clobbers|(made|in.Writes)&abi.Clobbered, own.spoils|(made|in.Writes)&^in.Partial
		own.usesFloats = own.usesFloats || in.Op.Is(mir.Effect) && u.machine.FloatRole(in) != mir.NoFloats
		if named.Has(abi.SP) && made&abi.FramePointers != 0 {
			if e := u.machine.Expr(in); (e.Kind == mir.Move || e.Kind == mir.Add || e.Kind == mir.Sub) && (e.A.Is(abi.SP) || e.B.Is(abi.SP)) {
				own.framePointers |= made & abi.FramePointers
			}
		}
	}
	u.own = own
	return sites
}

func (u *Unit) savesLink() bool {
	for _, in := range u.Func.Insts() {
		if in.Op.Is(mir.Stores) && in.ReadsReg(u.abi.Link) {
			return true
		}
	}
	return false
}

// annotateTrap has a system call or a breakpoint read and write all that it might.
func (u *Unit) annotateTrap(in *mir.Inst, savesLink bool) {
	abi := u.abi
	in.Reads |= abi.scratch&mir.GeneralRegs | abi.Preserved | abi.SP.Set()
	if in.Writes |= abi.scratch; u.program.link.absolute {
		in.Reads &^= abi.Linkage // Linux has no use for them
	}
	// A supervisor call overwrites lr if it is made in that mode, and only then is lr saved for it.
	if savesLink && abi.HomeBytes == 0 {
		in.Writes |= abi.Link.Set()
	}
	in.Partial, in.Callee = in.Writes, &mir.Callee{StackArgs: mir.UnknownStackArgs, ReadsAll: true, Results: in.Writes}
}

// findSites lists the calls and tail calls. Until more is known, a call overwrites all
// that the ABI allows.
func (u *Unit) findSites(count int) {
	u.sites = make([]site, 0, count)
	for _, in := range u.Func.Insts() {
		if in.Flow != mir.Call && in.Flow != mir.TailCall {
			continue
		}
		s := site{inst: in, callee: u.identify(in), own: in.Writes, tail: in.Flow == mir.TailCall}
		if _, s.made = operandRegs(in); !s.tail {
			in.Writes |= u.abi.Clobbered
		}
		if u.sites = append(u.sites, s); s.private {
			u.demote(hold.Errorf(hold.NoConvention, "the call at %#x", in.Origin))
		}
	}
}

// followCallees makes a unit irregular if a callee has a convention of its own. An
// irregular unit's calls and returns read every register.
func (u *Unit) followCallees() {
	for i := range u.sites {
		if s := &u.sites[i]; s.unit != nil && !s.remote && s.unit.private {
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
