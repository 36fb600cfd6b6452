package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// Contract is what a function and its callers expect of each other.
type Contract struct {
	// Reads is the scratch registers that the old code may read on entry, and Supplied
	// those of them that the new code does not.
	Reads, Supplied mir.RegSet
	// AtExit is the scratch registers that some caller reads afterwards, and Clobbers
	// those that the code which was committed may write.
	AtExit, Clobbers mir.RegSet
	// Constants holds the registers that have the same value at every call in the input.
	Constants map[mir.Reg]int32
	// StackArgs is how much of its caller's frame it can reach, or mir.UnknownStackArgs.
	StackArgs int32
	// GPSave is the word of its frame, as an offset from the entry sp, in which the old code
	// keeps the global pointer and nothing else, or 0.
	GPSave int32
	// InheritsGP says that the new code needs the global pointer to be set, as it is at
	// every call in the output. Unless Clobbers has that register, it is set on return too.
	InheritsGP bool
	// Inlined lists the calls that the new code does not make.
	Inlined []Inlined
	// Exported says that it may be called from where no call is seen.
	Exported     bool
	NeverReturns bool
}

// Contract is valid once the unit's link has been analysed.
func (u *Unit) Contract() Contract {
	all := ^mir.RegSet(0)
	c := Contract{Reads: all, AtExit: all, Clobbers: all, StackArgs: mir.UnknownStackArgs, Exported: true}
	if u.regular() {
		c = Contract{
			Reads: u.reads, Supplied: u.supplied, AtExit: u.atExit, Clobbers: u.overwrites(u.final), Constants: u.constants, Inlined: u.inlined,
			StackArgs: u.stackArgs, GPSave: u.gpSave, InheritsGP: u.inherits, Exported: u.exported, NeverReturns: u.neverExits,
		}
	} else if u.Func != nil && !u.needsAddress {
		c.Reads &^= u.abi.ownAddress
	}
	return c
}

// Departure says how a unit's calls differ from what its prototype has a debugger expect:
// whether it no longer keeps to the ABI, and which argument registers callers may not set.
func (u *Unit) Departure() (fitted bool, unpassed mir.RegSet) {
	if !u.regular() || len(u.callers) == 0 {
		return false, 0
	}
	abi, signature := u.abi, u.signature()
	unpassed = abi.args &^ (u.reads &^ u.supplied)
	if signature != nil && signature.ArgsKnown {
		unpassed &= firstRegs(abi.Args, signature.ArgRegs)
	}
	return u.inherits || u.constants != nil || signature != nil && abi.resultsOf(signature)&u.spoils&^u.atExit != 0, unpassed
}
