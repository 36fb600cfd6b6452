package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// FloatContract is the scratch floating-point words that a function may read on entry,
// those that it gives its callers, and those that they keep values in across it.
func (u *Unit) FloatContract() (reads, results, passes mir.FloatSet) {
	abi := &u.abi.Floats
	if u.floats == nil {
		return abi.Args, abi.Results, abi.Clobbered &^ abi.Results
	}
	f := u.floats
	return f.reads, f.AtExit & f.spoils, f.AtExit &^ f.spoils
}

// NeverExits reports whether the function has no return and no tail call, even if it
// follows no ABI.
func (u *Unit) NeverExits() bool { return u.neverExits }
