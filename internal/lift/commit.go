package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// Callees get their new code first, so that callers know just what it overwrites.

// overwrites is what a call of the unit may write, by its new code if that is final.
func (u *Unit) overwrites(final bool) mir.RegSet {
	abi := u.abi
	writes := u.clobbers | abi.Clobbered&^u.atExit
	if final {
		writes = u.finalClobbers | u.clobbers&u.atExit
	}
	if u.keeps {
		writes &^= abi.globalPointer
	}
	return writes
}

// Bind updates the unit's calls with what their callees' new code overwrites. A
// callee that is not final yet may overwrite all that no caller needs. Final says
// which callees those are, so that the answer does not depend on timing.
func (u *Unit) Bind(final func(*Unit) bool) {
	if u.dropTrace(); !u.regular() {
		return
	}
	abi := u.abi
	for i := range u.sites {
		s := &u.sites[i]
		to := s.unit
		if !s.trusted || !to.regular() {
			continue
		}
		writes := to.overwrites(final(to) && to.final)
		if writes |= s.writes(abi); s.remote {
			// What later calls only might read is not worth keeping across this one.
			writes |= s.after&u.effectOf(s).writes | ^to.abi.Clobbered
			writes &= abi.Clobbered
		}
		if s.inst.Callee.Clobbers = writes; s.inst.Flow == mir.Call {
			s.inst.Writes, s.inst.Partial = writes, s.inst.Partial&writes
		}
	}
}

// Commit records the code that the unit will have, or with nil that it keeps its own.
func (u *Unit) Commit(fn *mir.Func) {
	if u.dropTrace(); !u.regular() {
		return
	}
	abi := u.abi
	if fn == nil {
		fn = u.Func
	}
	// Any flag that no caller needs may be set by a narrow encoding.
	clobbers := mir.StateRegs &^ u.atExit
	for _, in := range fn.Insts() {
		if clobbers |= in.Defs(); in.Flow == mir.TailCall {
			clobbers |= in.Callee.Clobbers
		}
	}
	if fn == u.Func {
		clobbers |= u.clobbers
	}
	u.finalClobbers, u.final = clobbers&abi.Clobbered&(u.clobbers|^u.atExit), true
}
