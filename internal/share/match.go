package share

import (
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// value is something that a run reads or makes, by the register that it has at a site
// and in a routine.
type value struct {
	site, routine mir.Reg
	// arrives says that it is there before the run, and made that the run writes it.
	arrives, made bool
}

// matching pairs the values of a site with those of a routine.
type matching struct {
	values []value
	// atSite and inRoutine hold 1 more than the index of the value in each register.
	atSite, inRoutine [mir.FirstState]uint8
}

// step goes past one instruction of each, and reports whether they read the same values.
func (m *matching) step(site, routine *mir.Inst) bool {
	a, b := site.Explicit(), routine.Explicit()
	if len(a) != len(b) {
		return false
	}
	add := func(i int, v value) {
		v.site, v.routine = a[i].Reg, b[i].Reg
		m.values = append(m.values, v)
		m.atSite[v.site], m.inRoutine[v.routine] = uint8(len(m.values)), uint8(len(m.values))
	}
	for i := range a {
		switch {
		case isGeneral(&a[i]) != isGeneral(&b[i]):
			return false
		case !isRead(site, &a[i]):
		case m.atSite[a[i].Reg] != m.inRoutine[b[i].Reg]:
			return false
		case m.atSite[a[i].Reg] == 0:
			add(i, value{arrives: true})
		}
	}
	for i := range a {
		switch {
		case !a[i].Def || !isGeneral(&a[i]):
		case site.Cond != mir.Always:
			m.values[m.atSite[a[i].Reg]-1].made = true
		default:
			add(i, value{made: true})
		}
	}
	return len(m.values) < 1<<8-32
}

// result is the value that a site leaves in a register, if it made one. kept says that
// the routine still has it at its end.
func (m *matching) result(r mir.Reg) (v value, kept bool) {
	if m.atSite[r] == 0 || !m.values[m.atSite[r]-1].made {
		return value{}, false
	}
	v = m.values[m.atSite[r]-1]
	return v, m.inRoutine[v.routine] == m.atSite[r]
}

// asInRoutine gives the instructions that a site had the routine's registers, so that
// debug information can follow values through them.
func asInRoutine(insts, routine []*mir.Inst) {
	var m matching
	for i, in := range insts {
		in.Notes = renameNotes(in.Notes, func(r mir.Reg) (mir.Reg, bool) {
			if m.atSite[r] == 0 {
				return 0, false
			}
			to := m.values[m.atSite[r]-1].routine
			return to, m.inRoutine[to] == m.atSite[r]
		})
		if i < len(routine) && m.step(in, routine[i]) {
			for j := range in.Explicit() {
				in.Args[j].Reg = routine[i].Args[j].Reg
			}
		}
	}
}
