package mips32

import (
	"github.com/zrelink/zrelink/internal/isa"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// dialect is the vocabulary of the table's operands.
func dialect() *isa.Dialect {
	const all = 1<<32 - 1
	return &isa.Dialect{
		Ops: operations,
		Classes: map[string]isa.Class{
			"":     {Numbers: all},
			"nora": {Numbers: all &^ (1 << ra)},
			"f":    {First: fReg(0), Numbers: all},
		},
		Coders: map[string]isa.Coder{
			"signed": isa.Signed(),
			"simm":   isa.Signed().Relocatable(mir.KindRef),
			"uimm":   isa.Unsigned().Relocatable(mir.KindRef),
			"target": isa.Unsigned().Relocatable(mir.KindRef, mir.KindBlock),
			"count":  isa.BitCount(),
			"top":    isa.TopBit(),
		},
		Allocatable: mir.GeneralRegs &^ mir.Regs(zero, sp),
		PCBias:      4,
		Index:       0xfc00_000f, // the opcode, and most of the function
	}
}
