package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// inspectFrame traces the unit and checks it against the ABI.
func (u *Unit) inspectFrame() stackReach {
	r := stackReach{frameTrace: u.solveFrame(nil)}
	r.replay(func(m *moment) {
		r.check(m)
		r.visit(m)
		u.walksFrames = u.walksFrames || u.loadsCallersFrame(m)
	}, r.leave)
	return r
}

// loadsCallersFrame reports whether an instruction takes the saved frame pointer for
// something other than restoring it, as __builtin_frame_address(1) does.
func (u *Unit) loadsCallersFrame(m *moment) bool {
	for i := 0; m.inFrame && i < m.ft.Count; i++ {
		data := &m.in.Args[m.ft.First+i]
		if !m.ft.saves(i) || !data.Def || m.ft.Updates {
			continue
		}
		if saved, ok := m.savedIn(m.ft.offsetOf(i)); ok && saved != data.Reg && u.own.framePointers.Has(saved) {
			return true
		}
	}
	return false
}

// WalksFrames reports whether some function follows the chain of frame pointers, so that
// those that may be its callers have to keep theirs.
func (l *Link) WalksFrames() bool {
	return slices.ContainsFunc(l.units, func(u *Unit) bool { return u.walksFrames })
}

func (t *frameTrace) fail(what string, in *mir.Inst) {
	if t.irregular == nil {
		t.irregular = hold.Errorf(hold.NoConvention, what, in.Origin)
	}
}

// check verifies that each exit gives the caller its registers and stack back, and
// that no callee-saved register is a global variable.
func (t *frameTrace) check(m *moment) {
	in, abi := m.in, t.abi
	pushes := m.inFrame && m.ft.BaseArg < 0 && in.Op.Is(mir.Stores)
	if read := m.named &^ in.Reads & abi.Preserved &^ t.saved; read != 0 && !pushes {
		t.ownConvention, t.unsaved = true, t.unsaved|read
		t.fail("%#x reads a register of its caller", in)
	}
	for r := range (m.made &^ in.Writes & abi.Preserved & m.intact &^ m.stored).All() {
		if m.holders(r)&(r.Set()-1|abi.Link.Set()) == 0 {
			// A compiler need not save anything for a caller that it never goes back to.
			if !t.neverExits {
				t.ownConvention, t.unsaved = true, t.unsaved|r.Set()
			}
			t.fail("%#x overwrites a register of its caller", in)
		}
	}
	if kept := t.keptAsVariables(m); kept != 0 {
		t.ownConvention, t.unsaved = true, t.unsaved|kept
		t.fail("%#x keeps a register of its caller in a variable", in)
	}
	if !m.addresses.Has(abi.SP) {
		t.unusual = dynamicFrame
	}
	if m.get(abi.SP) != (value{frameAddress, 0}) {
		t.framed = true
	} else if in.Conditional() {
		t.branchesFirst = true
	}
	if isExit(in) {
		t.checkExit(m)
	}
}

// keptAsVariables is the callee-saved registers whose entry values an instruction shows to be
// kept where no prologue puts them. C does that to set a global register variable for a while,
// and then give it back.
func (t *frameTrace) keptAsVariables(m *moment) mir.RegSet {
	switch saves := t.saved & t.abi.Preserved; {
	case m.in.Flow == mir.Call:
		return saves & (m.onlyCopied(t.abi.Preserved) | m.storedApart()&^t.pushed)
	case !m.inFrame || !m.in.Op.Is(mir.Stores) || m.ft.saving == 0:
	case m.ft.Updates:
		t.pushed, t.pushesList = t.pushed|m.newlySaved(), t.pushesList || m.ft.BaseArg < 0
	case t.pushesList || t.own.framePointers.Has(m.ft.Base):
		return saves & m.newlySaved()
	}
	return 0
}

// newlySaved is the general registers whose entry values a store is the first to put in the frame.
func (m *moment) newlySaved() (saved mir.RegSet) {
	for i := range m.ft.Count {
		if r := m.in.Args[m.ft.First+i].Reg; m.ft.saves(i) && r.IsGeneral() {
			saved |= mir.Reg(m.get(r).n).Set()
		}
	}
	return saved &^ m.stored
}

var dynamicFrame = &hold.Error{Reason: hold.DynamicFrame}

func (t *frameTrace) checkExit(m *moment) {
	in, abi, after := m.in, t.abi, t.after(m)
	var goesTo value
	switch i := slices.IndexFunc(in.Args, func(arg mir.Operand) bool { return arg.IsUse() }); {
	case in.Flow == mir.TailCall:
		goesTo = m.get(abi.Link)
	case m.inFrame:
		goesTo = after.get(in.Args[m.ft.First+m.ft.Count-1].Reg)
	case i >= 0:
		goesTo = m.of(&in.Args[i])
	}
	if goesTo != entryOf(abi.Link) || after.get(abi.SP) != (value{frameAddress, 0}) || abi.Preserved&^after.intact != 0 {
		t.ownConvention = true
		t.fail("the exit at %#x does not restore its caller's state", in)
	}
	if after.floats != 0 {
		t.unusual = hold.Errorf(hold.UnusualFrame, "a floating-point save is not restored")
	}
}

// cutFalseReturns finds calls that do not return by the stack: without a frame pointer,
// no compiler lets paths with different frames meet. It cuts their edges if that
// explains all that a trace found irregular, and returns the trace that then holds.
func (u *Unit) cutFalseReturns(irregular stackReach) stackReach {
	endsInCall := func(b *mir.Block) bool { return b.Last() != nil && b.Last().Flow == mir.Call }
	t := u.solveFrame(func(from, to *mir.Block) bool {
		return from.Next != to || !endsInCall(from) || !slices.ContainsFunc(to.Preds, func(b *mir.Block) bool { return !endsInCall(b) && b.ID < to.ID })
	})
	cut := map[*mir.Block]*mir.Block{}
	t.replay(nil, func(b *mir.Block, end *machineState) {
		if b.Next == nil || !endsInCall(b) {
			return
		}
		if from, to := end.get(u.abi.SP), t.entry[b.Next.ID].get(u.abi.SP); from.kind == frameAddress && to.kind == frameAddress && from != to {
			cut[b], b.Next = b.Next, nil
		}
	})
	t.release()
	u.Func.Link()
	if r := u.inspectFrame(); r.irregular == nil {
		return r
	}
	for b, next := range cut {
		b.Next = next
	}
	u.Func.Link()
	return irregular
}
