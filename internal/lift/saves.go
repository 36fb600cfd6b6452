package lift

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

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
