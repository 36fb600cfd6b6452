package mips32

import (
	"github.com/zrelink/zrelink/internal/isa"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

const (
	accumulator mir.RegSet = 1<<hi | 1<<lo
	linkage     mir.RegSet = 1 << ra
)

// operations is every operation that the table encodes. A register that an
// operation updates in place is also its last operand.
var operations = isa.NewOps([]isa.Family{
	// Arithmetic.
	{Names: "addu and or xor nor", Traits: mir.Commutes},
	{Names: "subu slt sltu sllv srlv srav rotrv addiu slti sltiu andi ori xori sll srl sra rotr lui seb seh wsbh clz clo ext"},
	{Names: "add addi sub", Traits: mir.Effect},
	{Names: "ins", Syntax: "%0, %1, %2, %3"},
	{Names: "movn movz", Syntax: "%0, %1, %2"},
	{Names: "mul", Traits: mir.Commutes, Writes: accumulator},
	{Names: "mult multu", Writes: accumulator},
	{Names: "div divu", Writes: accumulator, Syntax: "$zero, %0, %1"},
	{Names: "madd maddu msub msubu", Reads: accumulator, Writes: accumulator},
	{Names: "mfhi", Reads: hi.Set()},
	{Names: "mflo", Reads: lo.Set()},
	{Names: "mthi", Writes: hi.Set()},
	{Names: "mtlo", Writes: lo.Set()},

	// Memory.
	{Names: "lb", Traits: mir.Loads | mir.SignExtends, Width: 1, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "lh", Traits: mir.Loads | mir.SignExtends, Width: 2, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "lbu", Traits: mir.Loads, Width: 1, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "lhu", Traits: mir.Loads, Width: 2, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "lw", Traits: mir.Loads, Width: 4, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "sb", Traits: mir.Stores, Width: 1, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "sh", Traits: mir.Stores, Width: 2, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "sw", Traits: mir.Stores, Width: 4, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "lwc1", Traits: mir.Loads | mir.Effect, Width: 4, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "ldc1", Traits: mir.Loads | mir.Effect, Width: 8, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "swc1", Traits: mir.Stores | mir.Effect, Width: 4, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "sdc1", Traits: mir.Stores | mir.Effect, Width: 8, Base: 1, Syntax: "%0, %2(%1)"},
	{Names: "lwl lwr", Traits: mir.Loads, Syntax: "%0, %2(%1)"},
	{Names: "swl swr", Traits: mir.Stores, Syntax: "%0, %2(%1)"},
	{Names: "ll", Traits: mir.Loads | mir.Exclusive | mir.Effect, Syntax: "%0, %2(%1)"},
	{Names: "sc", Traits: mir.Stores | mir.Exclusive | mir.Effect, Syntax: "%0, %2(%1)"},
	{Names: "lwxc1 ldxc1 luxc1", Traits: mir.Loads | mir.Effect, Syntax: "%0, %2(%1)"},
	{Names: "swxc1 sdxc1 suxc1", Traits: mir.Stores | mir.Effect, Syntax: "%0, %2(%1)"},
	{Names: "cache pref prefx", Traits: mir.Effect, Syntax: "%0, %2(%1)"},
	{Names: "synci", Traits: mir.Effect, Syntax: "%1(%0)"},

	// Control.
	{Names: "b beq bne blez bgtz bltz bgez j jr jr.hb"},
	{Names: "bal bltzal bgezal jal jalr jalr.hb", Writes: linkage},
	{Names: "bc1f bc1t", Traits: mir.Effect, Syntax: "$fcc%0, %1"},

	// The system.
	{Names: "nop ssnop ehb pause sync di ei wait tlbr tlbwi tlbwr tlbp", Traits: mir.Effect},
	{Names: "tge tgeu tlt tltu teq tne tgei tgeiu tlti tltiu teqi tnei", Traits: mir.Effect},
	{Names: "mfc0 mtc0", Traits: mir.Effect, Syntax: "%0, $%1, %2"},
	{Names: "rdhwr rdpgpr cfc1 ctc1", Traits: mir.Effect, Syntax: "%0, $%1"},
	{Names: "wrpgpr", Traits: mir.Effect, Syntax: "$%0, %1"},
	{Names: "syscall break sdbbp", Traits: mir.System | mir.Effect},
	{Names: "eret deret", Traits: mir.Privileged | mir.Effect},

	// Floating point.
	{Names: "mfc1 mfhc1 cvt.s.w cvt.s.l cvt.s.d cvt.d.w cvt.d.l cvt.d.s", Traits: mir.Effect},
	{Names: "mtc1 mthc1", Traits: mir.Effect, Syntax: "%1, %0"},
	{Names: inBothFormats(floatArithmetic, floatUnary, floatFused, "recip.F rsqrt.F cvt.w.F cvt.l.F"), Traits: mir.Effect},
	{Names: inBothFormats(floatToLong, floatToWord), Traits: mir.Effect},
	{Names: inBothFormats(floatCompares), Traits: mir.Effect, Syntax: "$fcc%0, %1, %2"},
	{Names: inBothFormats("movz.F movn.F"), Traits: mir.Effect, Syntax: "%0, %1, %2"},
	{Names: inBothFormats("movf.F movt.F") + " movf movt", Traits: mir.Effect, Syntax: "%0, %1, $fcc%2"},
})

// opByName is the operation with a name, or nil.
func opByName(name string) *mir.Op { return operations.Lookup(name) }

// The operations that code refers to.
var (
	opADDU = operations.Named("addu")
	opSUBU = operations.Named("subu")
	opAND  = operations.Named("and")
	opOR   = operations.Named("or")
	opXOR  = operations.Named("xor")
	opNOR  = operations.Named("nor")
	opSLT  = operations.Named("slt")
	opSLTU = operations.Named("sltu")
	opMUL  = operations.Named("mul")
	opSLLV = operations.Named("sllv")
	opSRLV = operations.Named("srlv")
	opSRAV = operations.Named("srav")

	opADDIU = operations.Named("addiu")
	opSLTI  = operations.Named("slti")
	opSLTIU = operations.Named("sltiu")
	opANDI  = operations.Named("andi")
	opORI   = operations.Named("ori")
	opXORI  = operations.Named("xori")
	opSLL   = operations.Named("sll")
	opSRL   = operations.Named("srl")
	opSRA   = operations.Named("sra")
	opLUI   = operations.Named("lui")

	opMOVN = operations.Named("movn")
	opEXT  = operations.Named("ext")
	opINS  = operations.Named("ins")
	opSEB  = operations.Named("seb")
	opSEH  = operations.Named("seh")
	opCLZ  = operations.Named("clz")
	opCLO  = operations.Named("clo")

	opLW   = operations.Named("lw")
	opLH   = operations.Named("lh")
	opLHU  = operations.Named("lhu")
	opLB   = operations.Named("lb")
	opLBU  = operations.Named("lbu")
	opSW   = operations.Named("sw")
	opLWC1 = operations.Named("lwc1")
	opSWC1 = operations.Named("swc1")
	opLDC1 = operations.Named("ldc1")
	opSDC1 = operations.Named("sdc1")

	opB      = operations.Named("b")
	opBEQ    = operations.Named("beq")
	opBNE    = operations.Named("bne")
	opBLEZ   = operations.Named("blez")
	opBGTZ   = operations.Named("bgtz")
	opBLTZ   = operations.Named("bltz")
	opBGEZ   = operations.Named("bgez")
	opBC1T   = operations.Named("bc1t")
	opBC1F   = operations.Named("bc1f")
	opBAL    = operations.Named("bal")
	opBLTZAL = operations.Named("bltzal")
	opBGEZAL = operations.Named("bgezal")
	opJ      = operations.Named("j")
	opJAL    = operations.Named("jal")
	opJR     = operations.Named("jr")
	opJALR   = operations.Named("jalr")
	opJRHB   = operations.Named("jr.hb")
	opJALRHB = operations.Named("jalr.hb")

	opNOP  = operations.Named("nop")
	opMTC1 = operations.Named("mtc1")
)
