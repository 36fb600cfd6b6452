package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// frameTransfer is a load or store at a known place in the frame.
type frameTransfer struct {
	mir.Transfer
	// at is the offset of the first register's bytes from the entry sp.
	at int32
	// saving has a bit for each of its registers that is a callee-saved one or the return
	// address, on its way out or back. Filler has one for each that is only there to move
	// sp as part of a push.
	saving, filler uint32
}

func (ft *frameTransfer) offsetOf(i int) int32 { return ft.at + int32(i)*ft.Each }
func (ft *frameTransfer) extent() mir.Extent   { return mir.Extent{Start: ft.at, End: ft.at + ft.Size()} }
func (ft *frameTransfer) saves(i int) bool     { return ft.saving>>i&1 != 0 }
func (ft *frameTransfer) fills(i int) bool     { return ft.filler>>i&1 != 0 }

// dissolves reports whether the transfer will be replaced by one for each register.
func (ft *frameTransfer) dissolves(sp mir.Reg) bool {
	return ft.Updates && ft.Base == sp || ft.saving != 0
}

// popsFiller reports whether a load is a pop that restores registers, so that any
// others in it only move sp.
func (ft *frameTransfer) popsFiller() bool { return ft.BaseArg < 0 && ft.saving != 0 }

// locateTransfer sets a moment's ft, and reports whether that is in the frame.
func (t *frameTrace) locateTransfer(m *moment) bool {
	tr, ok := t.machine.Transfer(m.in)
	if !ok || tr.Index != nil && tr.Updates {
		return false
	}
	address := m.get(tr.Base)
	if tr.Index != nil {
		address = sum(address, m.of(tr.Index))
	}
	if address.kind != frameAddress {
		return false
	}
	m.ft = frameTransfer{Transfer: tr, at: address.n + tr.Offset}
	for i := range tr.Count {
		if t.isSave(m, m.in.Args[tr.First+i].Reg, m.ft.offsetOf(i)) {
			m.ft.saving |= 1 << i
		}
	}
	if m.ft.saving != 0 && tr.BaseArg < 0 && m.in.Op.Is(mir.Stores) {
		m.ft.filler = (1<<tr.Count - 1) &^ m.ft.saving
	}
	return true
}

// isSave reports whether a moment's transfer saves or restores a register at an offset.
func (t *frameTrace) isSave(m *moment, r mir.Reg, at int32) bool {
	switch stores := m.in.Op.Is(mir.Stores); {
	case !r.IsGeneral():
		words := t.machine.PreservedFloat(r, m.ft.Each)
		if stores {
			return words != 0 && m.floats&words == 0
		}
		return m.floats&words != 0 && t.floatSaves[r].Offset == at
	case m.ft.Each != 4:
		return false
	case stores:
		v := m.get(r)
		of := mir.Reg(v.n)
		return v.kind == entryValue && t.saved.Has(of) && at < 0 && (!m.stored.Has(of) || m.savedAt[of] == at)
	}
	of, ok := m.savedIn(at)
	return ok && t.saved.Has(of)
}

// stepTransfer is step for a transfer in the frame.
func (t *frameTrace) stepTransfer(s *machineState, m *moment) {
	in, ft := m.in, &m.ft
	if in.Op.Is(mir.Stores) {
		t.store(s, in, ft)
	}
	base := s.get(ft.Base)
	if s.lose(m.made | in.Writes); ft.Updates {
		s.set(ft.Base, value{frameAddress, base.n + ft.Update})
	}
	for i := 0; i < ft.Count && in.Op.Is(mir.Loads); i++ {
		if r := in.Args[ft.First+i].Reg; !r.IsGeneral() {
			if t.floatSaves[r].Offset == ft.offsetOf(i) {
				s.floats &^= t.machine.PreservedFloat(r, ft.Each)
			}
		} else if saved, ok := s.savedIn(ft.offsetOf(i)); ok && ft.Each == 4 {
			s.set(r, entryOf(saved))
		} else {
			s.lose(r.Set())
		}
	}
	if sp := t.abi.SP; ft.Updates && s.addresses.Has(sp) {
		s.forget(mir.Extent{Start: -1 << 31, End: s.n[sp]})
	}
}

func (t *frameTrace) store(s *machineState, in *mir.Inst, ft *frameTransfer) {
	s.forget(ft.extent())
	for i := range ft.Count {
		switch r, at := in.Args[ft.First+i].Reg, ft.offsetOf(i); {
		case !ft.saves(i) && !ft.fills(i):
		case !r.IsGeneral():
			if t.floatSaves == nil {
				t.floatSaves = map[mir.Reg]mir.Save{}
			}
			s.floats |= t.machine.PreservedFloat(r, ft.Each)
			t.floatSaves[r] = mir.Save{Reg: r, Offset: at, Size: ft.Each}
		case ft.saves(i) || s.intact.Has(r):
			of := mir.Reg(s.get(r).n)
			s.stored, s.savedAt[of] = s.stored|of.Set(), at
		}
	}
}
