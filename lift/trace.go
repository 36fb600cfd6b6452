package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/machineir"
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

func (s *machineState) savedIn(offset int32) (mir.Reg, bool) {
	r := slices.Index(s.savedAt[:], offset)
	return mir.Reg(r), r >= 0 && offset != 0
}

// forget notes that part of the frame no longer holds what was saved there.
func (s *machineState) forget(e mir.Extent) {
	for r, at := range s.savedAt {
		if at != 0 && e.Overlaps(mir.Extent{Start: at, End: at + 4}) {
			s.savedAt[r] = 0
		}
	}
}

// wordRole is why a register is stored to or loaded from the frame.
type wordRole uint8

const (
	ordinary wordRole = iota
	// saving is a callee-saved register or the return address, on its way out or back.
	saving
	// filler is only there to move sp as part of a push.
	filler
)

// roles classifies the registers of a transfer, in the state before it.
func (t *frameTrace) roles(s *machineState, in *mir.Inst, ft *frameTransfer) (roles [mir.FirstState]wordRole) {
	anySave := false
	for i := range ft.Count {
		r, saves := in.Args[ft.First+i].Reg, false
		switch {
		case !r.IsGeneral():
			words := t.machine.PreservedFloat(r, ft.Each)
			if in.Op.Is(mir.Stores) {
				saves = words != 0 && s.floats&words == 0
			} else {
				saves = s.floats&words != 0 && t.floatSaves[r].Offset == ft.offsetOf(i)
			}
		case ft.Each != 4:
		case in.Op.Is(mir.Stores):
			v := s.regs[r]
			saves = v.kind == entryValue && t.saved.Has(mir.Reg(v.n)) && ft.offsetOf(i) < 0 &&
				(s.savedAt[v.n] == 0 || s.savedAt[v.n] == ft.offsetOf(i))
		default:
			saved, ok := s.savedIn(ft.offsetOf(i))
			saves = ok && t.saved.Has(saved)
		}
		if saves {
			roles[i], anySave = saving, true
		}
	}
	for i := 0; anySave && ft.BaseArg < 0 && in.Op.Is(mir.Stores) && i < ft.Count; i++ {
		if roles[i] == ordinary {
			roles[i] = filler
		}
	}
	return roles
}

func (t *frameTrace) store(s *machineState, in *mir.Inst, ft *frameTransfer) {
	roles := t.roles(s, in, ft)
	s.forget(mir.Extent{Start: ft.at, End: ft.at + ft.Size()})
	for i := range ft.Count {
		switch r := in.Args[ft.First+i].Reg; {
		case roles[i] == ordinary:
		case !r.IsGeneral():
			if t.floatSaves == nil {
				t.floatSaves = map[mir.Reg]mir.Save{}
			}
			s.floats |= t.machine.PreservedFloat(r, ft.Each)
			t.floatSaves[r] = mir.Save{Reg: r, Offset: ft.offsetOf(i), Size: ft.Each}
		case roles[i] == saving || s.regs[r] == entryOf(r):
			s.savedAt[s.regs[r].n] = ft.offsetOf(i)
		}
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

// stackArgs is how much of its caller's frame the function can reach.
func (t *frameTrace) stackArgs() int32 {
	reach, bounded := int32(0), t.unusual == nil
	t.replay(func(b *mir.Block, index int, s *machineState) {
		in := b.Insts[index]
		uses := in.Uses() &^ in.Reads & mir.GeneralRegs
		if ft, ok := t.transferOf(s, in); ok {
			reach, uses = max(reach, ft.at+ft.Size()), 0
			for _, arg := range in.Args[ft.First : ft.First+ft.Count] {
				if arg.IsUse() && ft.BaseArg >= 0 {
					uses |= arg.Reg.Set() & mir.GeneralRegs
				}
			}
		} else if t.result(s, in).kind == frameAddress && (t.abi.FramePointers | t.abi.SP.Set()).Has(in.Args[0].Reg) {
			uses = 0
		}
		for r := range uses.All() {
			bounded = bounded && s.regs[r].kind != frameAddress
		}
		bounded = bounded && in.Flow != mir.TailCall && !in.Op.Is(mir.System)
	})
	if !bounded || len(t.lostAddresses(nil)) > 0 {
		return mir.UnknownStackArgs
	}
	return reach
}

// lostAddresses returns the frame addresses that meet other values in a register,
// which is live unless live is nil.
func (t *frameTrace) lostAddresses(live []mir.RegSet) []int32 {
	var lost []int32
	for _, b := range t.Func.Blocks {
		s := t.entry[b.ID]
		for _, in := range b.Insts {
			t.step(&s, in)
		}
		for _, to := range b.Succs {
			for r, v := range s.regs {
				if v.kind == frameAddress && v != t.entry[to.ID].regs[r] && (live == nil || live[to.ID].Has(mir.Reg(r))) {
					lost = append(lost, v.n)
				}
			}
		}
	}
	return lost
}

// FrameAddresses returns, by input offset, the registers that hold a known
// offset from the entry sp just before each instruction.
func (u *Unit) FrameAddresses() map[uint32]map[mir.Reg]int32 {
	known := map[uint32]map[mir.Reg]int32{}
	var last map[mir.Reg]int32
	u.frameTrace().replay(func(b *mir.Block, index int, s *machineState) {
		count, same := 0, true
		for r, v := range s.regs {
			if v.kind == frameAddress {
				n, ok := last[mir.Reg(r)]
				count, same = count+1, same && ok && n == v.n
			}
		}
		if !same || count != len(last) {
			last = map[mir.Reg]int32{}
			for r, v := range s.regs {
				if v.kind == frameAddress {
					last[mir.Reg(r)] = v.n
				}
			}
		}
		known[b.Insts[index].Origin] = last
	})
	return known
}

// frameTrace is the trace of the unit's Func once its calls are known.
func (u *Unit) frameTrace() *frameTrace {
	if u.trace == nil {
		u.trace = u.traceFrame()
	}
	return u.trace
}
