package lift

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// findLocals bounds the outgoing arguments. A callee owns its arguments, so they
// end below any variable and any value that is kept across a call.
func (m *slotMap) findLocals() {
	if m.locals = m.saves.Start; m.outgoing != mir.UnknownStackArgs {
		m.locals = min(m.locals, m.bottom+m.outgoing)
	}
	lower := func(offset int32) {
		if offset >= m.bottom+m.abi.HomeBytes {
			m.locals = min(m.locals, offset)
		}
	}
	for _, v := range m.variables {
		if m.unoptimizedRegs() != 0 { // optimised code may describe a variable by its copy in an argument
			lower(v.Start)
		}
	}
	var stored []int32
	for _, a := range m.accesses {
		if a.linkage {
			lower(a.Start)
		}
	}
	for _, a := range m.accesses {
		if a.inst.Op.Is(mir.Stores) && a.Start < m.locals {
			stored = append(stored, a.Start)
		}
	}
	if len(stored) > 0 && m.calls {
		slices.Sort(stored)
		stored = slices.Compact(stored)
		m.keptAcrossCalls(stored[:min(len(stored), 64)], lower)
	}
}

// keptAcrossCalls finds, for each call, the lowest of some offsets whose value the
// function stores before it and loads after it. They stand in for registers in a
// liveness problem.
func (m *slotMap) keptAcrossCalls(offsets []int32, found func(offset int32)) {
	below := func(offset int32) mir.RegSet {
		n, _ := slices.BinarySearch(offsets, offset)
		return 1<<n - 1
	}
	accesses := m.accesses
	o := m.makeOutline(func(in *mir.Inst) (uses, kills mir.RegSet) {
		for ; len(accesses) > 0 && accesses[0].inst == in; accesses = accesses[1:] {
			kills |= below(accesses[0].End) &^ below(accesses[0].Start)
		}
		if in.Op.Is(mir.Loads) {
			return kills, 0
		}
		return 0, kills
	})
	o.solve(0)
	for i := range o.calls {
		if kept := o.afterCall(i) &^ o.In[0]; kept != 0 {
			found(offsets[kept.First()])
		}
	}
}
