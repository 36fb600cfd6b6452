package mips32

import (
	"slices"
	"strings"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// floatRoles numbers the words as the registers of a 32-bit FPU. In a 64-bit one, an odd
// word is the high half of the register before it, and the odd registers are not modelled.
func floatRoles(c cpu) mir.FloatABI {
	return mir.FloatABI{
		Args: 0xf << 12, Results: 0xf, Clobbered: 1<<20 - 1, Preserved: 0xfff << 20,
		Paired: true, HalvesShare: c.fp64 || c.fpxx,
	}
}

var (
	opMOVS  = operations.Named("mov.s")
	opMOVD  = operations.Named("mov.d")
	opMFC1  = operations.Named("mfc1")
	opMTHC1 = operations.Named("mthc1")
	opMFHC1 = operations.Named("mfhc1")
)

// FloatRole is what an instruction asks of its floating-point operands.
func (m *Machine) FloatRole(in *mir.Inst) mir.FloatRole {
	switch {
	case !in.Op.Is(mir.Effect) || !slices.ContainsFunc(in.Args, func(arg mir.Operand) bool { return arg.IsFloat() }):
		return mir.NoFloats
	case m.abi.Floats.HalvesShare && slices.ContainsFunc(in.Args, func(arg mir.Operand) bool { return arg.IsFloat() && arg.Reg%2 != 0 }):
		return mir.FloatsOpaque
	}
	switch in.Op {
	case opMOVS, opMOVD, opMTC1, opMFC1, opMTHC1, opMFHC1:
		return mir.FloatMove
	}
	if strings.HasPrefix(in.Op.Name, "mov") {
		return mir.FloatInPlace
	}
	return mir.FloatsFree
}

// FloatWords is the words of a floating-point operand, which the operation's name gives:
// its last format is that of the sources, and in a conversion the first is the result's.
func (*Machine) FloatWords(in *mir.Inst, index int) mir.FloatSet {
	name, word := in.Op.Name, mir.FloatSet(1)<<(in.Args[index].Reg-mir.FirstFloat)
	_, formats, formatted := strings.Cut(name, ".")
	var double bool
	switch {
	case in.Op == opMTHC1 || in.Op == opMFHC1:
		return word << 1
	case !formatted:
		double = in.Op.Is(mir.Loads|mir.Stores) && name[1] != 'w'
	case in.Args[index].Def:
		double = formats[0] == 'd' || formats[0] == 'l'
	default:
		double = strings.HasSuffix(name, ".d") || strings.HasSuffix(name, ".l")
	}
	if double {
		return word | word<<1
	}
	return word
}

// FloatReg is the register that is one or two words, if there is one.
func (m *Machine) FloatReg(word mir.Reg, count int) (mir.Reg, bool) {
	return mir.FirstFloat + word, word%2 == 0 || count == 1 && !m.abi.Floats.HalvesShare
}

// HasDoubles is true: an FPU that can load a double can move one.
func (*Machine) HasDoubles(*mir.Inst) bool { return true }

// MoveFloat copies one or two words, or returns nil. Not every FPU can work on an odd register.
func (*Machine) MoveFloat(to, from mir.Reg, count int, _ bool) []*mir.Inst {
	if (to|from)%2 != 0 {
		return nil
	}
	return []*mir.Inst{inst([]*mir.Op{1: opMOVS, 2: opMOVD}[count], mir.Def(mir.FirstFloat+to), mir.Use(mir.FirstFloat+from))}
}

// ExchangeFloat copies a word to the general operand if that is a definition, and
// otherwise from it. It returns nil if it cannot.
func (m *Machine) ExchangeFloat(word mir.Reg, general []mir.Operand) *mir.Inst {
	to, from := opMTC1, opMFC1
	r, named := m.FloatReg(word, 1)
	if !named {
		to, from, r = opMTHC1, opMFHC1, r-1
	}
	switch {
	case len(general) > 1 || !named && m.cpu.features&hasR2 == 0:
		return nil
	case general[0].Def:
		return inst(from, general[0], mir.Use(r))
	}
	return inst(to, mir.Def(r), general[0])
}

// FloatSaves is the saves that cover some callee-saved words, and the bytes of code that
// those take.
func (m *Machine) FloatSaves(words mir.FloatSet) (saves []mir.Save, size int) {
	for word := range words.All() {
		if m.cpu.singleFloat {
			saves = append(saves, mir.Save{Reg: mir.FirstFloat + word, Size: 4})
		} else if word%2 == 0 || !words.Has(word-1) {
			saves = append(saves, mir.Save{Reg: mir.FirstFloat + word&^1, Size: 8})
		}
	}
	return saves, 8 * len(saves)
}
