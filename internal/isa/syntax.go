package isa

import (
	"fmt"
	"strings"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Mnemonic is an operation's name in assembly.
func Mnemonic(op *mir.Op) string {
	mnemonic, _, _ := strings.Cut(op.Name, "_")
	return mnemonic
}

// Operands writes an instruction's operands by its family's Syntax. There "%1"
// is operand 1, and "%x1" is whatever the target's verb x makes of the operands
// from 1 on. An empty Syntax lists every operand. The text comes from spell,
// whose verb is 0 for a plain operand.
func (ops *Ops) Operands(in *mir.Inst, spell func(verb byte, args []mir.Operand) string) string {
	args, syntax := in.Explicit(), ops.Family(in.Op).Syntax
	var text strings.Builder
	if syntax == "" {
		for i := range args {
			if i > 0 {
				text.WriteString(", ")
			}
			text.WriteString(spell(0, args[i:]))
		}
	}
	for syntax != "" {
		literal, rest, found := strings.Cut(syntax, "%")
		text.WriteString(literal)
		if !found {
			break
		}
		var verb byte
		if rest[0] > '9' {
			verb, rest = rest[0], rest[1:]
		}
		if index := int(rest[0] - '0'); index < len(args) {
			text.WriteString(spell(verb, args[index:]))
		}
		syntax = rest[1:]
	}
	return strings.TrimRight(text.String(), ", ")
}

// Place spells an operand that is neither a register nor an immediate.
func Place(arg *mir.Operand) string {
	switch arg.Kind {
	case mir.KindAddress:
		return fmt.Sprintf("%#x", uint32(arg.Imm))
	case mir.KindRef:
		if ref := arg.Ref(); ref.Symbol != nil {
			return plus(ref.Symbol.Name, ref.Addend)
		}
	case mir.KindBlock:
		return fmt.Sprintf("b%d", arg.Block().ID)
	case mir.KindSlot:
		return plus(fmt.Sprintf("slot%d", arg.Slot().ID), arg.Imm)
	case mir.KindSpill:
		return plus(fmt.Sprintf("spill%d", arg.Slot().ID), arg.Imm)
	case mir.KindConst:
		return plus(fmt.Sprintf("const@%#x", arg.Const().Origin), arg.Imm)
	case mir.KindTable:
		return "table"
	}
	return "?"
}

func plus(name string, offset int32) string {
	if offset == 0 {
		return name
	}
	return fmt.Sprintf("%s%+d", name, offset)
}
