package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// Firmware copies a function to RAM, to run it while the flash is being written. That works
// if the function reaches nothing outside itself by a distance, and so it must stay that way.

// MayBeCopied reports whether the unit would run at any address, and code does more with its
// address than call it.
func (u *Unit) MayBeCopied() bool { return u.copied }

// findCopied is for after the survey, while each Func is still the input.
func (l *Link) findCopied() {
	candidates := map[*Unit]bool{}
	for _, u := range l.units {
		if u.fitted && u.exported && u.regular() && u.callsOnlyPointers() {
			candidates[u] = true
		}
	}
	if len(candidates) == 0 {
		return
	}
	for _, u := range l.units {
		if u.regular() {
			for at, to := range u.addressesLetGo(func(to *Unit) bool { return candidates[to] && !to.copied }) {
				to.copied = !isCalledAtOnce(at)
			}
			continue
		}
		for i := range u.Fixups {
			if ref := &u.Fixups[i].Ref; !u.program.Target.IsBranch(ref.Type) {
				if to := u.program.unitNamed(ref); candidates[to] {
					to.copied = true
				}
			}
		}
	}
}

func (u *Unit) callsOnlyPointers() bool {
	for i := range u.sites {
		if !u.sites[i].indirect {
			return false
		}
	}
	return true
}

// isCalledAtOnce reports whether what an instruction loads is first used as the target of a
// call, as under -mlong-calls.
func isCalledAtOnce(load place) bool {
	_, holder := operandRegs(load.block.Insts[load.index])
	for _, in := range load.block.Insts[load.index+1:] {
		switch named, made := operandRegs(in); {
		case in.RunsOtherCode():
			return named&holder != 0
		case made == holder && in.Find(mir.KindRef) != nil: // the other half of the address
		case (named|made)&holder != 0:
			return false
		}
	}
	return false
}
