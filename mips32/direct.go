package mips32

import (
	"debug/elf"

	mir "github.com/zrelink/zrelink/machineir"
)

// SharesGlobalPointer reports whether the object takes $gp to be the same everywhere.
func (t *Target) SharesGlobalPointer() bool { return !t.cpu.abiCalls }

// LoadsAddress reports whether an instruction leaves its reference's whole address in
// its first operand, or only the upper half.
func (*Machine) LoadsAddress(in *mir.Inst) (whole, upper bool) {
	ref := in.Find(mir.KindRef).Ref()
	if part, _ := partHeld(ref.Type, ref.Symbol); part == upperAddend {
		return false, true
	}
	typ := elf.R_MIPS(ref.Type)
	return in.Op == opADDIU && typ == elf.R_MIPS_LO16 || in.Op == opLW && (typ == elf.R_MIPS_CALL16 || typ == elf.R_MIPS_GOT16), false
}
