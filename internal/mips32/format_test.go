package mips32

import (
	"strconv"

	"github.com/zrelink/zrelink/internal/isa"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// format spells an instruction as the GNU assembler does.
func format(in *mir.Inst) string {
	text := isa.Mnemonic(in.Op)
	if in.Hint.Likely {
		text += "l"
	}
	if operands := operations.Operands(in, spellOperand); operands != "" {
		text += " " + operands
	}
	return text
}

func spellOperand(_ byte, args []mir.Operand) string {
	switch arg := &args[0]; arg.Kind {
	case mir.KindReg:
		return regName(arg.Reg)
	case mir.KindImm:
		return strconv.Itoa(int(arg.Imm))
	default:
		return isa.Place(arg)
	}
}
