package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A reserved register belongs to the whole program, and an interrupt may use it at any time.
// A function that names one keeps its registers, and no other may come to use it.

// OffLimits is the registers that are reserved somewhere in the link, and that the unit does not name.
func (u *Unit) OffLimits() mir.RegSet {
	if u.Raw == nil {
		return 0
	}
	return (u.reserved | u.program.link.reserved | u.program.globals) &^ u.Raw.Registers
}

// reservations is what the unit's compiler was told, or if that is not known, any in its object.
func (u *Unit) reservations() []*debuginfo.Reserved {
	switch {
	case u.facts == nil:
		return u.program.Facts.Reserved
	case u.facts.Reserved == nil:
		return nil
	}
	return []*debuginfo.Reserved{u.facts.Reserved}
}

// respectReserved makes a unit irregular if it has to do with a reserved register. It returns
// those that other objects can do without.
func (u *Unit) respectReserved() (reserved mir.RegSet) {
	if u.Raw == nil {
		return 0
	}
	for _, all := range u.reservations() {
		for _, name := range all.Named {
			if r, ok := u.machine.RegByName(name); ok && r.IsGeneral() {
				reserved |= r.Set()
			}
		}
		for r := range mir.GeneralRegs.All() {
			if slices.Contains(all.Numbered, int64(u.program.Target.DwarfReg(r))) {
				reserved |= r.Set()
			}
		}
		if all.Reassigned {
			u.demote(hold.Errorf(hold.NoConvention, "it was compiled with -fcall-saved or -fcall-used"))
		}
	}
	abi := u.abi
	u.reserved = reserved &^ abi.Untouchable
	if named := u.reserved & u.Raw.Registers; named != 0 {
		u.demote(hold.Errorf(hold.NoConvention, "it uses %s, which is reserved", u.machine.RegName(named.First())))
	}
	return u.reserved &^ (abi.args | abi.results | abi.Link.Set() | abi.Linkage)
}
