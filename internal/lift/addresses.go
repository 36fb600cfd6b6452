package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// stackReach works out how much of its caller's frame a function can reach.
type stackReach struct {
	*frameTrace
	bytes     int32
	unbounded bool
}

func (r *stackReach) visit(m *moment) {
	in := m.in
	passed := m.named &^ in.Reads
	if ft := &m.ft; m.inFrame {
		r.bytes, passed = max(r.bytes, ft.extent().End), 0
		for i := ft.First; i < ft.First+ft.Count && ft.BaseArg >= 0; i++ {
			if arg := &in.Args[i]; arg.IsUse() {
				passed |= arg.Reg.Set()
			}
		}
	} else if m.result.kind == frameAddress && r.abi.bases.Has(in.Args[0].Reg) {
		passed = 0
	}
	r.unbounded = r.unbounded || passed&m.addresses != 0 || in.Flow == mir.TailCall || in.Op.Is(mir.System)
}

func (r *stackReach) leave(b *mir.Block, end *machineState) {
	for _, to := range b.Succs {
		r.unbounded = r.unbounded || r.lostAddresses(end, to) != 0
	}
}

func (r *stackReach) stackArgs() int32 {
	if r.unbounded || r.unusual != nil {
		return mir.UnknownStackArgs
	}
	return r.bytes
}

// lostAddresses is the registers whose frame addresses meet other values on entering a block.
func (t *frameTrace) lostAddresses(from *machineState, to *mir.Block) mir.RegSet {
	next := &t.entry[to.ID]
	lost := from.addresses &^ next.addresses
	for r := range (from.addresses & next.addresses).All() {
		if from.n[r] != next.n[r] {
			lost |= r.Set()
		}
	}
	return lost
}

// FrameAddresses says which registers of the input hold addresses in the frame.
type FrameAddresses struct {
	start, step uint32
	// at holds, for each place where an instruction may start, an index in lists.
	at []int32
	// lists has one list after another. Each is a set of registers and then their offsets
	// from the entry sp. The first is empty.
	lists []int32
	last  int32
	// inBody is those of sp and the frame pointers that locals are reached from, and body has their offsets.
	inBody mir.RegSet
	body   [mir.FirstState]int32
}

// FrameAddresses is valid once the unit has been put in SSA form.
func (u *Unit) FrameAddresses() *FrameAddresses { return &u.addresses }

func (a *FrameAddresses) reset(u *Unit) {
	step := instructionAlign(u.Mode)
	*a = FrameAddresses{start: u.Start, step: step, at: make([]int32, (u.End-u.Start+step-1)/step), lists: make([]int32, 1, 8)}
}

func (a *FrameAddresses) note(m *moment) {
	list := a.lists[a.last:]
	same := uint32(list[0]) == uint32(m.addresses)
	for regs := m.addresses; same && regs != 0; regs &= regs - 1 {
		list = list[1:]
		same = list[0] == m.n[regs.First()]
	}
	if !same {
		a.last, a.lists = int32(len(a.lists)), append(a.lists, int32(m.addresses))
		for r := range m.addresses.All() {
			a.lists = append(a.lists, m.n[r])
		}
	}
	a.at[(m.in.Origin-a.start)/a.step] = a.last
}

// noteBody takes the offsets where a local is reached. If they differ, the lower are for a
// call's arguments.
func (a *FrameAddresses) noteBody(m *moment, bases mir.RegSet) {
	accesses := m.inFrame && m.ft.at < 0 && m.ft.saving == 0 && !m.ft.Updates
	if !accesses && (!m.computesAddress() || m.result.n >= 0 || m.made&bases != 0) {
		return
	}
	for r := range (m.named & m.addresses & bases).All() {
		if !a.inBody.Has(r) || m.n[r] > a.body[r] {
			a.inBody, a.body[r] = a.inBody|r.Set(), m.n[r]
		}
	}
}

// InBody is the offset from the entry sp that a base of the frame holds after the prologue.
func (a *FrameAddresses) InBody(r mir.Reg) (int32, bool) { return a.body[r], a.inBody.Has(r) }

// At is the offset from the entry sp that a register holds just before the instruction at
// an input offset, if that is known.
func (a *FrameAddresses) At(origin uint32, r mir.Reg) (int32, bool) {
	if origin-a.start >= uint32(len(a.at))*a.step {
		return 0, false
	}
	list := a.lists[a.at[(origin-a.start)/a.step]:]
	if regs := mir.RegSet(uint32(list[0])); regs.Has(r) {
		return list[1+(regs&(r.Set()-1)).Len()], true
	}
	return 0, false
}
