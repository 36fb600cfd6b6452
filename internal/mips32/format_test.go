package mips32

import (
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
