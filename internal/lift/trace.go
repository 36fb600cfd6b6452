package lift

import (
	"sync"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// frameTrace follows sp, the addresses made from it, and the saved registers
// through a function in physical form.
type frameTrace struct {
	*Unit
	// entry is the state at the start of each block, and fresh says that solve has yet to
	// carry it through the block.
	entry []machineState
	fresh []bool
	// readings holds those of all the instructions, and first the index of each block's.
	// They are final once the trace is solved.
	readings        []reading
	first           []int32
	solved, checked bool
	// now is where a walk has got to.
	now moment
	verdict
}

// verdict is what a trace shows of a whole function.
type verdict struct {
	// saved is the registers whose entry values the function has to give back.
	saved mir.RegSet
	// floatSaves is where each saved floating-point register went.
	floatSaves map[mir.Reg]mir.Save
	// irregular says why the function does not follow the ABI, and unusual why
	// its frame cannot be dissolved.
	irregular, unusual *hold.Error
	// ownConvention says that callers may know of what is irregular, and unsaved is the
	// callee-saved registers that it reads or changes without saving them.
	ownConvention bool
	unsaved       mir.RegSet
	// pushed is the registers whose saves moved sp, and pushesList says that one was of a list.
	pushed     mir.RegSet
	pushesList bool
	// framed says that it has a frame, and branchesFirst that it branches outside one.
	framed, branchesFirst bool
}

// moment is an instruction, the state before it, and what that makes of the instruction.
type moment struct {
	machineState
	block *mir.Block
	index int
	in    *mir.Inst
	reading
	ft frameTransfer
}

// reading is what an instruction does in some state.
type reading struct {
	// named and made are the registers that its operands read and write.
	named, made mir.RegSet
	// result is what it computes, if it is no load from memory that can change.
	result value
	// inFrame says that it is a frameTransfer.
	inFrame bool
}

// operandRegs is the registers that an instruction's operands read and write.
func operandRegs(in *mir.Inst) (named, made mir.RegSet) {
	for i := range in.Args {
		switch arg := &in.Args[i]; {
		case arg.Kind != mir.KindReg:
		case arg.Def:
			made |= arg.Reg.Set()
		default:
			named |= arg.Reg.Set()
		}
	}
	return named, made
}

// spareTraces keeps the space of traces, which is as large as a function's code.
var spareTraces = sync.Pool{New: func() any { return new(frameTrace) }}

// release ends the use of a trace.
func (t *frameTrace) release() {
	*t = frameTrace{entry: t.entry, fresh: t.fresh, readings: t.readings, first: t.first[:0]}
	spareTraces.Put(t)
}

// solveFrame finds the state at the start of each block. Follows, if set, picks the
// edges that count.
func (u *Unit) solveFrame(follows func(from, to *mir.Block) bool) *frameTrace {
	t, sp := spareTraces.Get().(*frameTrace), u.abi.SP
	t.Unit, t.saved = u, u.own.writes&u.abi.Preserved|u.abi.Link.Set()
	t.entry, t.fresh = scratch.Zeroed(t.entry, len(u.Func.Blocks)), scratch.Zeroed(t.fresh, len(u.Func.Blocks))
	t.entry[0], t.fresh[0] = machineState{reached: true, addresses: sp.Set(), intact: mir.GeneralRegs &^ sp.Set()}, true
	count := 0
	for _, b := range u.Func.Blocks {
		t.first, count = append(t.first, int32(count)), count+len(b.Insts)
	}
	t.readings = scratch.Grow(t.readings[:0], count)[:count]
	u.Func.Solve(false, func(b *mir.Block) (changed bool) {
		if !t.fresh[b.ID] {
			return false
		}
		t.fresh[b.ID] = false
		end := t.walk(b, nil)
		for _, to := range b.Succs {
			if follows != nil && !follows(b, to) {
				continue
			}
			if next := &t.entry[to.ID]; next.reached && next.floats != end.floats {
				t.unusual = hold.Errorf(hold.UnusualFrame, "floating-point saves differ by path")
			}
			if t.entry[to.ID].meet(end) {
				t.fresh[to.ID], changed = true, true
			}
		}
		return changed
	})
	t.solved = true
	return t
}

// frameTrace is the trace of the unit's Func once its calls are known. It lasts until the
// unit commits to its code.
func (u *Unit) frameTrace() *frameTrace {
	if u.trace == nil {
		u.trace = u.solveFrame(nil)
	}
	return u.trace
}

// replayChecked is replay. The first time, it also completes the verdict and notes the
// unit's FrameAddresses.
func (t *frameTrace) replayChecked(visit func(*moment), leave func(*mir.Block, *machineState)) {
	if t.checked {
		t.replay(visit, leave)
		return
	}
	t.checked = true
	t.addresses.reset(t.Unit)
	t.replay(func(m *moment) {
		t.check(m)
		t.addresses.note(m)
		t.addresses.noteBody(m, t.abi.bases)
		visit(m)
	}, leave)
}

func (t *frameTrace) completeVerdict() {
	if !t.checked {
		t.replayChecked(func(*moment) {}, nil)
	}
}

func (u *Unit) dropTrace() {
	if u.trace != nil {
		u.trace.release()
		u.trace = nil
	}
}

// replay calls visit on each instruction that control reaches, and leave, if it is
// set, at the end of each such block.
func (t *frameTrace) replay(visit func(*moment), leave func(*mir.Block, *machineState)) {
	for _, b := range t.Func.Blocks {
		if !t.entry[b.ID].reached {
			continue
		}
		if end := t.walk(b, visit); leave != nil {
			leave(b, end)
		}
	}
}

// walk goes through a block. The state that it returns lasts until the next walk.
func (t *frameTrace) walk(b *mir.Block, visit func(*moment)) *machineState {
	m := t.enter(b)
	for i := range b.Insts {
		if t.look(m, i); visit != nil {
			visit(m)
		}
		t.step(&m.machineState, m)
	}
	return &m.machineState
}

func (t *frameTrace) enter(b *mir.Block) *moment {
	t.now.machineState, t.now.block = t.entry[b.ID], b
	return &t.now
}

// look turns to an instruction of the moment's block.
func (t *frameTrace) look(m *moment, index int) {
	in, kept := m.block.Insts[index], &t.readings[int(t.first[m.block.ID])+index]
	if m.index, m.in = index, in; t.solved && m.reached {
		m.reading = *kept
		m.inFrame = m.inFrame && t.locateTransfer(m)
		return
	}
	named, made := operandRegs(in)
	m.reading = reading{named: named, made: made}
	switch uses := (named | in.Reads) & mir.GeneralRegs; {
	case in.Op.Is(mir.Loads|mir.Stores) && uses != 0:
		m.inFrame = uses&m.addresses != 0 && t.locateTransfer(m)
	case made != 0 && named&mir.GeneralRegs&^m.known() == 0 && len(in.Args) >= 2 && in.Args[0].Def:
		m.result = t.compute(m)
	}
	*kept = m.reading
}

func (t *frameTrace) compute(m *moment) value {
	e := t.machine.Expr(m.in)
	a, b := m.of(&e.A), m.of(&e.B)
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

// computesAddress reports whether the instruction does nothing but make a frame address.
func (m *moment) computesAddress() bool { return m.result.kind == frameAddress && m.in.Writes == 0 }

// step applies a moment's instruction to its state, or to a copy of that.
func (t *frameTrace) step(s *machineState, m *moment) {
	if m.inFrame {
		t.stepTransfer(s, m)
		return
	}
	if s.lose(m.made | m.in.Writes); m.result.kind != 0 && m.in.Args[0].Reg.IsGeneral() {
		s.set(m.in.Args[0].Reg, m.result)
	}
}

// after is the state that follows a moment's instruction.
func (t *frameTrace) after(m *moment) machineState {
	s := m.machineState
	t.step(&s, m)
	return s
}
