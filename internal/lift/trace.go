package lift

import (
	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// value is what is known of a register's contents. The zero value is nothing.
type value struct {
	kind valueKind
	n    int32
}

// valueKind is as wide as n, so that states have no padding and compare quickly.
type valueKind int32

const (
	constant     valueKind = 1 + iota // n
	frameAddress                      // the entry sp plus n
	entryValue                        // what register n held on entry
)

func entryOf(r mir.Reg) value { return value{entryValue, int32(r)} }

// machineState is what is known before an instruction.
type machineState struct {
	reached bool
	regs    [mir.FirstState]value
	// savedAt is where the frame holds each register's entry value, or 0.
	savedAt [mir.FirstState]int32
	// floats is the callee-saved floating-point words that are saved.
	floats uint32
}

func (s *machineState) of(arg *mir.Operand) value {
	switch {
	case arg.Kind == mir.KindImm:
		return value{constant, arg.Imm}
	case arg.Kind != mir.KindReg || !arg.Reg.IsGeneral():
		return value{}
	case arg.IsPlain():
		return s.regs[arg.Reg]
	}
	if v := s.regs[arg.Reg]; v.kind == constant {
		if n, ok := arg.Shifted(v.n); ok {
			return value{constant, n}
		}
	}
	return value{}
}

// frameAddresses is the registers that hold one.
func (s *machineState) frameAddresses() (set mir.RegSet) {
	for r, v := range s.regs {
		if v.kind == frameAddress {
			set |= mir.Reg(r).Set()
		}
	}
	return set
}

// frameTrace follows sp, the addresses made from it, and the saved registers
// through a function in physical form.
type frameTrace struct {
	*Unit
	abi *mir.ABI
	// entry is the state at the start of each block.
	entry []machineState
	// saved is the registers whose entry values the function has to give back.
	saved mir.RegSet
	// floatSaves is where each saved floating-point register went.
	floatSaves map[mir.Reg]mir.Save
	// irregular says why the function does not follow the ABI, and unusual why
	// its frame cannot be dissolved.
	irregular, unusual *hold.Error
	// private says that callers may know of what is irregular, and globals is the
	// callee-saved registers that it reads or changes without saving them.
	private bool
	globals mir.RegSet
}

func (u *Unit) traceFrame() *frameTrace {
	t, _ := u.solveFrame(func(_, _ *mir.Block) bool { return true })
	t.check()
	return t
}

// solveFrame follows the edges that it is told to, and returns the state at the end
// of each block too.
func (u *Unit) solveFrame(follows func(from, to *mir.Block) bool) (*frameTrace, []machineState) {
	abi := u.machine.ABI()
	t := &frameTrace{Unit: u, abi: abi, entry: make([]machineState, len(u.Func.Blocks))}
	t.saved = u.clobbersItself()&abi.Preserved | abi.Link.Set()
	start := &t.entry[0]
	start.reached = true
	for r := range mir.FirstState {
		start.regs[r] = entryOf(r)
	}
	start.regs[abi.SP] = value{frameAddress, 0}
	exits := make([]machineState, len(u.Func.Blocks))
	u.Func.Solve(false, func(b *mir.Block) bool {
		for _, pred := range b.Preds {
			if follows(pred, b) {
				t.merge(&t.entry[b.ID], &exits[pred.ID])
			}
		}
		s := t.entry[b.ID]
		for _, in := range b.Insts {
			t.step(&s, in)
		}
		changed := s != exits[b.ID]
		exits[b.ID] = s
		return changed
	})
	return t, exits
}

func (t *frameTrace) merge(into, from *machineState) {
	if !from.reached || !into.reached {
		if from.reached {
			*into = *from
		}
		return
	}
	if *into == *from {
		return
	}
	for r := range into.regs {
		if into.regs[r] != from.regs[r] {
			into.regs[r] = value{}
		}
		if into.savedAt[r] != from.savedAt[r] {
			into.savedAt[r] = 0
		}
	}
	if into.floats != from.floats {
		into.floats |= from.floats
		t.unusual = hold.Errorf(hold.UnusualFrame, "floating-point saves differ by path")
	}
}

// frameTransfer is a load or store at a known place in the frame.
type frameTransfer struct {
	mir.Transfer
	// at is the offset of the first register's bytes from the entry sp.
	at int32
}

func (ft *frameTransfer) offsetOf(i int) int32 { return ft.at + int32(i)*ft.Each }

func (t *frameTrace) transferOf(s *machineState, in *mir.Inst) (frameTransfer, bool) {
	if !in.Op.Is(mir.Loads | mir.Stores) {
		return frameTransfer{}, false
	}
	tr, ok := t.machine.Transfer(in)
	if !ok {
		return frameTransfer{}, false
	}
	address := s.regs[tr.Base]
	if tr.Index != nil {
		if tr.Updates {
			return frameTransfer{}, false
		}
		address = sum(address, s.of(tr.Index))
	}
	return frameTransfer{tr, address.n + tr.Offset}, address.kind == frameAddress
}

func sum(a, b value) value {
	switch {
	case a.kind == frameAddress && b.kind == constant, a.kind == constant && b.kind == frameAddress:
		return value{frameAddress, a.n + b.n}
	case a.kind == constant && b.kind == constant:
		return value{constant, a.n + b.n}
	}
	return value{}
}

// result is what an instruction that is no load computes.
func (t *frameTrace) result(s *machineState, in *mir.Inst) value {
	if len(in.Args) < 2 || !in.Args[0].Def {
		return value{}
	}
	for i := 1; i < len(in.Args); i++ {
		if arg := &in.Args[i]; arg.IsUse() && arg.Reg.IsGeneral() && s.regs[arg.Reg].kind == 0 {
			return value{}
		}
	}
	e := t.machine.Expr(in)
	a, b := s.of(&e.A), s.of(&e.B)
	switch {
	case e.Kind == mir.Move:
		return a
	case e.Kind == mir.Add:
		return sum(a, b)
	case e.Kind == mir.Sub && b.kind == constant:
		return sum(a, value{constant, -b.n})
	case a.kind == constant && (b.kind == constant || e.Kind == mir.Not):
		if n, ok := e.Kind.Eval(a.n, b.n); ok {
			return value{constant, n}
		}
	}
	return value{}
}

// step applies an instruction to a state.
func (t *frameTrace) step(s *machineState, in *mir.Inst) {
	ft, inFrame := t.transferOf(s, in)
	computed, base := t.result(s, in), s.regs[ft.Base]
	if inFrame && in.Op.Is(mir.Stores) {
		t.store(s, in, &ft)
	}
	for r := range (in.Defs() & mir.GeneralRegs).All() {
		s.regs[r] = value{}
	}
	if computed.kind != 0 && in.Args[0].Reg.IsGeneral() {
		s.regs[in.Args[0].Reg] = computed
	}
	if !inFrame {
		return
	}
	if ft.Updates {
		s.regs[ft.Base] = value{frameAddress, base.n + ft.Update}
	}
	for i := 0; i < ft.Count && in.Op.Is(mir.Loads); i++ {
		if r := in.Args[ft.First+i].Reg; !r.IsGeneral() {
			if t.floatSaves[r].Offset == ft.offsetOf(i) {
				s.floats &^= t.machine.PreservedFloat(r, ft.Each)
			}
		} else if s.regs[r] = (value{}); ft.Each == 4 {
			if saved, ok := s.savedIn(ft.offsetOf(i)); ok {
				s.regs[r] = entryOf(saved)
			}
		}
	}
	if sp := s.regs[t.abi.SP]; ft.Updates && sp.kind == frameAddress {
		s.forget(mir.Extent{Start: -1 << 31, End: sp.n})
	}
}

// replay calls visit on each instruction of the unit's Func with the state before it.
func (t *frameTrace) replay(visit func(b *mir.Block, index int, s *machineState)) {
	var s machineState
	for _, b := range t.Func.Blocks {
		s = t.entry[b.ID]
		for i := 0; i < len(b.Insts) && s.reached; i++ {
			visit(b, i, &s)
			t.step(&s, b.Insts[i])
		}
	}
}

// frameTrace is the trace of the unit's Func once its calls are known.
func (u *Unit) frameTrace() *frameTrace {
	if u.trace == nil {
		u.trace = u.traceFrame()
	}
	return u.trace
}
