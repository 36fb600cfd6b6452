package arm32

import (
	"slices"
	"strings"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Word n is sn, and words 32 to 63 are the halves of d16 to d31.
var floatABI = mir.FloatABI{
	Args: 0xffff, Results: 0xffff, Preserved: 0xffff_0000,
	Clobbered: 0xffff_ffff_0000_ffff, Optional: 0xffff_ffff_0000_0000,
	LostByLongjmp: true, // newlib's
}

var (
	opVMOV32    = operations.Named("vmov.f32")
	opVMOV64    = operations.Named("vmov.f64")
	opVMOVToS   = operations.Named("vmov_to_s")
	opVMOVFromS = operations.Named("vmov_from_s")
	opVMOVToD   = operations.Named("vmov_to_d")
	opVMOVFromD = operations.Named("vmov_from_d")
)

// FloatRole is what an instruction asks of its floating-point operands.
func (*Machine) FloatRole(in *mir.Inst) mir.FloatRole {
	name := in.Op.Name
	switch in.Op {
	case opVMOV32, opVMOV64, opVMOVToS, opVMOVFromS, opVMOVToD, opVMOVFromD:
		return mir.FloatMove
	}
	switch {
	case !in.Op.Is(mir.Effect):
		return mir.NoFloats
	// vmsr may turn on short vectors, and the others write part of a register.
	case name == "neon", name == "vldn", name == "vstn", name == "vmsr", strings.HasPrefix(name, "vdup"),
		strings.HasSuffix(name, "_to_lane"), strings.Contains(name, ".f16."):
		return mir.FloatsOpaque
	case !slices.ContainsFunc(in.Args, func(arg mir.Operand) bool { return arg.IsFloat() }):
		return mir.NoFloats
	case in.Op.Width == 0 && in.Op.Is(mir.Loads|mir.Stores), strings.HasSuffix(name, "_ss"):
		return mir.FloatList
	case len(in.Args) == 4, len(in.Args) == 3 && strings.HasPrefix(name, "vcvt"):
		return mir.FloatInPlace
	}
	return mir.FloatsFree
}

// FloatWords is the words of a floating-point operand.
func (*Machine) FloatWords(in *mir.Inst, index int) mir.FloatSet {
	switch r := in.Args[index].Reg; {
	case r >= firstQ:
		return 0xf << (4 * (r - firstQ))
	case r >= firstD:
		return 3 << (2 * (r - firstD))
	default:
		return 1 << (r - firstS)
	}
}

// FloatReg is the register that is one or two words, if there is one.
func (*Machine) FloatReg(word mir.Reg, count int) (mir.Reg, bool) {
	if count == 2 {
		return firstD + word/2, word%2 == 0
	}
	return firstS + word, word < 32
}

// HasDoubles reports whether an instruction shows that the FPU has double precision.
// Without, it can still load, store and exchange a double, but not move one.
func (*Machine) HasDoubles(in *mir.Inst) bool { return strings.Contains(in.Op.Name, ".f64") }

// MoveFloat copies one or two words, or returns nil.
func (m *Machine) MoveFloat(to, from mir.Reg, count int, doubles bool) []*mir.Inst {
	if count == 2 && doubles {
		return []*mir.Inst{inst(opVMOV64, mir.Def(firstD+to/2), mir.Use(firstD+from/2))}
	}
	var insts []*mir.Inst
	for i := range mir.Reg(count) {
		insts = append(insts, inst(opVMOV32, mir.Def(firstS+to+i), mir.Use(firstS+from+i)))
	}
	return insts
}

// ExchangeFloat copies words to the general operands if those are definitions, and
// otherwise from them.
func (m *Machine) ExchangeFloat(word mir.Reg, general []mir.Operand) *mir.Inst {
	r, _ := m.FloatReg(word, len(general))
	to, from := opVMOVToS, opVMOVFromS
	if len(general) == 2 {
		to, from = opVMOVToD, opVMOVFromD
	}
	if general[0].Def {
		return inst(from, append(slices.Clone(general), mir.Use(r))...)
	}
	return inst(to, append([]mir.Operand{mir.Def(r)}, general...)...)
}

// FloatSaves is the saves that cover some callee-saved words, and the bytes of code that
// those take. One vpush needs a run of registers, and unwinders expect doubles.
func (*Machine) FloatSaves(words mir.FloatSet) (saves []mir.Save, size int) {
	if words == 0 {
		return nil, 0
	}
	for word := words.First() &^ 1; words>>word != 0; word += 2 {
		saves = append(saves, mir.Save{Reg: firstD + word/2, Size: 8})
	}
	return saves, 8
}
