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

// survey finds the unit's calls and checks that it follows the ABI.
func (u *Unit) survey() {
	if u.Func == nil {
		return
	}
	abi := u.machine.ABI()
	if u.program.View != nil {
		u.cutAtNoReturns(u.Func)
	}
	// A long call names its callee only where it loads the address.
	for _, ref := range u.Fixups {
		if ref.Symbol != nil {
			if u.ReturnsTwice = u.ReturnsTwice || returnsTwice(ref.Symbol.Name); hasOwnConvention(ref.Symbol.Name) {
				u.demote(hold.Errorf(hold.NoConvention, "it calls %s", ref.Symbol.Name))
			}
		}
	}
	if hasOwnConvention(u.Name) {
		u.demote(&hold.Error{Reason: hold.NoConvention})
	}
	// A supervisor call overwrites lr if it is made in that mode, and only then is lr saved for it.
	kept := abi.Link.Set()
	for _, in := range u.Func.Insts() {
		if in.Op.Is(mir.Stores) && in.ReadsReg(abi.Link) && abi.HomeBytes == 0 {
			kept = 0
		}
	}
	for _, in := range u.Func.Insts() {
		switch {
		case in.Flow == mir.Call || in.Flow == mir.TailCall:
			s := site{inst: in, callee: u.identify(in), own: in.Writes}
			if u.sites = append(u.sites, s); s.private {
				u.demote(hold.Errorf(hold.NoConvention, "the call at %#x", in.Origin))
			}
			if in.Flow == mir.Call {
				in.Writes |= abi.Clobbered
			}
		case in.Op.Is(mir.System):
			in.Reads |= abi.Clobbered&^abi.Link.Set()&mir.GeneralRegs | abi.Preserved | abi.SP.Set()
			if in.Writes |= abi.Clobbered &^ kept; u.program.link.absolute {
				in.Reads &^= abi.Linkage // Linux has no use for them
			}
			in.Partial, in.Callee = in.Writes, &mir.Callee{StackArgs: mir.UnknownStackArgs, ReadsAll: true, Results: in.Writes}
		}
	}
	if u.Irregular == nil {
		trace := u.traceFrame()
		if trace.irregular != nil && u.framePointers() == 0 {
			trace = u.cutFalseReturns(trace)
		}
		u.Irregular, u.stackArgs = trace.irregular, trace.stackArgs()
		u.private, u.globals = trace.private, trace.globals
	}
}

// followCallees makes a unit irregular if a callee has a convention of its own. An
// irregular unit's calls and returns read every register.
func (u *Unit) followCallees() {
	for _, s := range u.sites {
		if s.unit != nil && !s.remote && s.unit.private {
			u.demote(hold.Errorf(hold.NoConvention, "it calls %s", s.unit.Name))
		}
	}
	if u.Func == nil || u.Irregular == nil {
		return
	}
	abi := u.machine.ABI()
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
// read any other register too. A static chain may be made anywhere before.
func (u *Unit) addPrivateArguments() {
	abi, live := u.machine.ABI(), u.Func.Liveness()
	var after []mir.RegSet
	var chain mir.RegSet
	unusual := mir.GeneralRegs &^ mir.Regs(abi.Args...) &^ mir.Regs(abi.Results...) &^ abi.Linkage &^ u.framePointers()
	for _, b := range u.Func.Blocks {
		after = live.After(b, after)
		var unread mir.RegSet
		for i, in := range b.Insts {
			if in.Flow == mir.TailCall {
				in.Reads |= unread
			} else if in.Flow == mir.Call && (unread != 0 || in.Callee.Name == systemCallStub) {
				in.Reads, in.Callee.ReadsAll = in.Reads|unread|abi.Preserved|mir.Regs(abi.Args...), true
			}
			unread &^= in.Defs()
			if makes := u.machine.Expr(in).Kind != mir.Opaque || in.Op.Width == 4 || in.Find(mir.KindRef) != nil; makes && in.Flow == mir.Onward && in.Writes&after[i] == 0 {
				unread |= in.Defs() &^ after[i] & unusual
				chain |= unread & abi.Chain.Set()
			}
		}
	}
	for _, s := range u.sites {
		if s.unit == nil {
			s.inst.Reads |= chain
		}
	}
}

// check verifies that each exit gives the caller its registers and stack back, and
// that no callee-saved register is a global variable.
func (t *frameTrace) check() {
	fail := func(format string, args ...any) {
		if t.irregular == nil {
			t.irregular = hold.Errorf(hold.NoConvention, format, args...)
		}
	}
	t.replay(func(b *mir.Block, index int, s *machineState) {
		in := b.Insts[index]
		ft, inFrame := t.transferOf(s, in)
		pushes := inFrame && ft.BaseArg < 0 && in.Op.Is(mir.Stores)
		if read := in.Uses() &^ in.Reads & t.abi.Preserved &^ t.saved; read != 0 && !pushes {
			t.private, t.globals = true, t.globals|read
			fail("%#x reads a register of its caller", in.Origin)
		}
		for r := range (in.Defs() &^ in.Writes & t.abi.Preserved).All() {
			if s.regs[r] == entryOf(r) && s.savedAt[r] == 0 && !slices.Contains(s.regs[:r], entryOf(r)) && s.regs[t.abi.Link] != entryOf(r) {
				// A compiler need not save anything for a caller that it never goes back to.
				if !t.neverExits {
					t.private, t.globals = true, t.globals|r.Set()
				}
				fail("%#x overwrites a register of its caller", in.Origin)
			}
		}
		if s.regs[t.abi.SP].kind != frameAddress {
			t.unusual = &hold.Error{Reason: hold.DynamicFrame}
		}
		if in.Flow != mir.Return && in.Flow != mir.TailCall {
			return
		}
		after, goesTo := *s, s.regs[t.abi.Link]
		t.step(&after, in)
		if in.Flow == mir.Return && inFrame {
			goesTo = after.regs[in.Args[ft.First+ft.Count-1].Reg]
		} else if i := slices.IndexFunc(in.Args, func(arg mir.Operand) bool { return arg.IsUse() }); in.Flow == mir.Return && i >= 0 {
			goesTo = s.of(&in.Args[i])
		} else if in.Flow == mir.Return {
			goesTo = value{}
		}
		restored := goesTo == entryOf(t.abi.Link) && after.regs[t.abi.SP] == value{frameAddress, 0}
		for r := range t.abi.Preserved.All() {
			restored = restored && after.regs[r] == entryOf(r)
		}
		if !restored {
			t.private = true
			fail("the exit at %#x does not restore its caller's state", in.Origin)
		}
		if after.floats != 0 {
			t.unusual = hold.Errorf(hold.UnusualFrame, "a floating-point save is not restored")
		}
	})
}

// cutFalseReturns finds calls that do not return by the stack: without a frame pointer,
// no compiler lets paths with different frames meet. It cuts their edges if that
// explains all that a trace found irregular, and returns the trace that then holds.
func (u *Unit) cutFalseReturns(irregular *frameTrace) *frameTrace {
	endsInCall := func(b *mir.Block) bool { return b.Last() != nil && b.Last().Flow == mir.Call }
	t, exits := u.solveFrame(func(from, to *mir.Block) bool {
		return from.Next != to || !endsInCall(from) || !slices.ContainsFunc(to.Preds, func(b *mir.Block) bool { return !endsInCall(b) && b.ID < to.ID })
	})
	cut := map[*mir.Block]*mir.Block{}
	for _, b := range u.Func.Blocks {
		if b.Next == nil || !endsInCall(b) {
			continue
		}
		if from, to := exits[b.ID].regs[t.abi.SP], t.entry[b.Next.ID].regs[t.abi.SP]; from.kind == frameAddress && to.kind == frameAddress && from != to {
			cut[b], b.Next = b.Next, nil
		}
	}
	u.Func.Link()
	if t = u.traceFrame(); t.irregular == nil {
		return t
	}
	for b, next := range cut {
		b.Next = next
	}
	u.Func.Link()
	return irregular
}
