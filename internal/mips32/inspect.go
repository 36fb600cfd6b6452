package mips32

import (
	"debug/elf"
	"fmt"
	"strconv"

	"github.com/zrelink/zrelink/internal/isa"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Inspect is Disassemble for code that is only read, in a section at an address. It
// also gives a flow to the jumps that could not be rewritten, and a target to those
// that a linker has resolved.
func (m *Machine) Inspect(text *listing.Text, address uint32) *listing.Listing {
	const region = 0xf000_0000 // j and jal keep these bits of the pc
	list := m.Disassemble(text)
	for i := range list.Lines {
		line := &list.Lines[i]
		in := line.Inst
		if in == nil || in.Flow != mir.Onward {
			continue
		}
		if (in.Op == opJ || in.Op == opJAL) && in.Args[0].Kind == mir.KindImm {
			in.Args[0] = mir.Address((address+line.End)&region | uint32(in.Args[0].Imm) - address)
			line.Branch = uint32(elf.R_MIPS_26)
		}
		switch in.Op {
		case opJ, opJRHB:
			in.Flow = mir.TailCall
		case opJAL, opJALRHB, opBAL, opBLTZAL, opBGEZAL:
			in.Flow = mir.Call
		}
		line.Delayed = m.Delayed(in)
	}
	return list
}

var relocationOperators = map[elf.R_MIPS]string{
	elf.R_MIPS_HI16: "hi", elf.R_MIPS_LO16: "lo", elf.R_MIPS_GPREL16: "gp_rel", elf.R_MIPS_LITERAL: "gp_rel",
	elf.R_MIPS_GOT16: "got", elf.R_MIPS_CALL16: "call16", elf.R_MIPS_GOT_DISP: "got_disp",
	elf.R_MIPS_GOT_PAGE: "got_page", elf.R_MIPS_GOT_OFST: "got_ofst",
	elf.R_MIPS_GOT_HI16: "got_hi", elf.R_MIPS_GOT_LO16: "got_lo", elf.R_MIPS_CALL_HI16: "call_hi", elf.R_MIPS_CALL_LO16: "call_lo",
	elf.R_MIPS_TLS_GD: "tlsgd", elf.R_MIPS_TLS_LDM: "tlsldm", elf.R_MIPS_TLS_GOTTPREL: "gottprel",
	elf.R_MIPS_TLS_DTPREL_HI16: "dtprel_hi", elf.R_MIPS_TLS_DTPREL_LO16: "dtprel_lo",
	elf.R_MIPS_TLS_TPREL_HI16: "tprel_hi", elf.R_MIPS_TLS_TPREL_LO16: "tprel_lo",
}

// Spell writes an instruction for people, with the assembler's usual shorthand. Its
// Address or Ref is written as place.
func (m *Machine) Spell(in *mir.Inst, place string) string {
	spell := func(verb byte, args []mir.Operand) string {
		switch ref := args[0].Ref(); {
		case ref != nil && relocationOperators[elf.R_MIPS(ref.Type)] != "":
			return fmt.Sprintf("%%%s(%s)", relocationOperators[elf.R_MIPS(ref.Type)], place)
		case ref != nil || args[0].Kind == mir.KindAddress:
			return place
		case args[0].Kind == mir.KindImm && in.Op == opLUI:
			return fmt.Sprintf("%#x", args[0].Imm)
		}
		return spellOperand(verb, args)
	}
	mnemonic, operands := isa.Mnemonic(in.Op), operations.Operands(in, spell)
	switch e := m.Expr(in); {
	case e.Kind == mir.Move && e.A.Kind == mir.KindReg:
		mnemonic, operands = "move", spell(0, in.Args)+", "+regName(e.A.Reg)
	case e.Kind == mir.Move && in.Op != opLUI:
		mnemonic, operands = "li", fmt.Sprintf("%s, %d", spell(0, in.Args), e.A.Imm)
	case (in.Op == opBEQ || in.Op == opBNE) && in.Args[1].Is(zero):
		mnemonic, operands = mnemonic+"z", spell(0, in.Args)+", "+place
	}
	if in.Hint.Likely {
		mnemonic += "l"
	}
	if operands == "" {
		return mnemonic
	}
	return mnemonic + " " + operands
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
