package arm32

import (
	mir "github.com/zrelink/zrelink/machineir"
)

// SharesGlobalPointer is false: each function finds the GOT for itself.
func (*Target) SharesGlobalPointer() bool { return false }

// LoadsAddress is neither: no call through a register says whom it calls.
func (*Machine) LoadsAddress(*mir.Inst) (whole, upper bool) { return false, false }
