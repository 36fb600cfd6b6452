package mips32

import (
	"strings"
	"sync"

	"github.com/zrelink/zrelink/internal/isa"
)

// row is an isa.Row. That package explains the notation.
type row struct {
	names, operands, pattern string
	needs                    features
}

var encodings = sync.OnceValue(func() *isa.Table { return isa.NewTable(dialect(), allRows()) })

func allRows() (rows []isa.Row) {
	add := func(r row) {
		rows = append(rows, isa.Row{Names: r.names, Operands: r.operands, Pattern: r.pattern, Needs: uint32(r.needs)})
	}
	for _, r := range integerRows {
		add(r)
	}
	for _, r := range floatRows {
		r.needs |= hasFPU
		if !strings.Contains(r.pattern, "F") {
			add(r)
			continue
		}
		add(row{inFormat(r.names, "s"), r.operands, strings.Replace(r.pattern, "F", "0", 1), r.needs})
		add(row{inFormat(r.names, "d"), r.operands, strings.Replace(r.pattern, "F", "1", 1), r.needs})
	}
	return rows
}

var integerRows = []row{
	// Arithmetic.
	{"add addu sub subu and or xor nor", "=d, s, t", "000000 sssss ttttt ddddd 00000 100ooo", 0},
	{"slt sltu", "=d, s, t", "000000 sssss ttttt ddddd 00000 10101o", 0},
	{"addi addiu slti sltiu", "=t, s, #simm(i)", "0010oo sssss ttttt iiiii iiiii iiiiii", 0},
	{"andi ori xori", "=t, s, #uimm(i)", "0011oo sssss ttttt iiiii iiiii iiiiii", 0},
	{"lui", "=t, #uimm(i)", "001111 00000 ttttt iiiii iiiii iiiiii", 0},
	{"sll - srl sra", "=d, t, #i", "000000 00000 ttttt ddddd iiiii 0000oo", 0},
	{"rotr", "=d, t, #i", "000000 00001 ttttt ddddd iiiii 000010", hasR2},
	{"sllv - srlv srav", "=d, t, s", "000000 sssss ttttt ddddd 00000 0001oo", 0},
	{"rotrv", "=d, t, s", "000000 sssss ttttt ddddd 00001 000110", hasR2},
	{"movz movn", "=d, s, t, d", "000000 sssss ttttt ddddd 00000 00101o", hasMIPS32},
	{"clz clo", "=d, s; t==d", "011100 sssss ttttt ddddd 00000 10000o", hasMIPS32},
	{"ext", "=t, s, #p, #count(w)", "011111 sssss ttttt wwwww ppppp 000000", hasR2},
	{"ins", "=t, s, #p, #top(w), t", "011111 sssss ttttt wwwww ppppp 000100", hasR2},
	{"wsbh", "=d, t", "011111 00000 ttttt ddddd 00010 100000", hasR2},
	{"seb seh", "=d, t", "011111 00000 ttttt ddddd 1o000 100000", hasR2},

	// The multiply and divide unit.
	{"mul", "=d, s, t", "011100 sssss ttttt ddddd 00000 000010", hasMIPS32},
	{"mult multu div divu", "s, t", "000000 sssss ttttt 00000 00000 0110oo", 0},
	{"madd maddu msub msubu", "s, t", "011100 sssss ttttt 00000 00000 000o0o", hasMIPS32},
	{"mfhi mflo", "=d", "000000 00000 00000 ddddd 00000 0100o0", 0},
	{"mthi mtlo", "s", "000000 sssss 00000 00000 00000 0100o1", 0},

	// Memory.
	{"lb lh - lw lbu lhu", "=t, b, #simm(i)", "100ooo bbbbb ttttt iiiii iiiii iiiiii", 0},
	{"lwl lwr", "=t, b, #simm(i), t", "100o10 bbbbb ttttt iiiii iiiii iiiiii", 0},
	{"sb sh swl sw - - swr", "t, b, #simm(i)", "101ooo bbbbb ttttt iiiii iiiii iiiiii", 0},
	{"ll", "=t, b, #simm(i)", "110000 bbbbb ttttt iiiii iiiii iiiiii", hasMIPS2},
	{"sc", "=t, b, #simm(i), t", "111000 bbbbb ttttt iiiii iiiii iiiiii", hasMIPS2},
	{"cache", "#h, b, #simm(i)", "101111 bbbbb hhhhh iiiii iiiii iiiiii", hasMIPS32},
	{"pref", "#h, b, #simm(i)", "110011 bbbbb hhhhh iiiii iiiii iiiiii", hasMIPS32},
	{"synci", "b, #simm(i)", "000001 bbbbb 11111 iiiii iiiii iiiiii", hasR2},
	{"sync", "#i", "000000 00000 00000 00000 iiiii 001111", hasMIPS2},

	// Control. What links may not read $ra, or it could not be restarted.
	{"b", "@signed(i00)", "000100 00000 00000 iiiii iiiii iiiiii", 0},
	{"beq bne", "s, t, @signed(i00)", "0L010o sssss ttttt iiiii iiiii iiiiii", 0},
	{"blez bgtz", "s, @signed(i00)", "0L011o sssss 00000 iiiii iiiii iiiiii", 0},
	{"bltz bgez", "s, @signed(i00)", "000001 sssss 000Lo iiiii iiiii iiiiii", 0},
	{"bal", "@signed(i00)", "000001 00000 10001 iiiii iiiii iiiiii", 0},
	{"bltzal bgezal", "nora.s, @signed(i00)", "000001 sssss 100Lo iiiii iiiii iiiiii", 0},
	{"j jal", "#target(i00)", "00001o iiiii iiiii iiiii iiiii iiiiii", 0},
	{"jr", "s", "000000 sssss 00000 00000 00000 001000", 0},
	{"jr.hb", "s", "000000 sssss 00000 00000 10000 001000", hasR2},
	{"jalr", "nora.s", "000000 sssss 00000 11111 00000 001001", 0},
	{"jalr.hb", "nora.s", "000000 sssss 00000 11111 10000 001001", hasR2},

	// The system. A register of another set is an immediate.
	{"nop ssnop - ehb - pause", "", "000000 00000 00000 00000 00ooo 000000", 0},
	{"syscall", "#i", "000000 iiiii iiiii iiiii iiiii 001100", 0},
	{"break", "#i, #j", "000000 iiiii iiiii jjjjj jjjjj 001101", 0},
	{"sdbbp", "#i", "011100 iiiii iiiii iiiii iiiii 111111", hasMIPS32},
	{"tge tgeu tlt tltu teq - tne", "s, t, #i", "000000 sssss ttttt iiiii iiiii 110ooo", hasMIPS2},
	{"tgei tgeiu tlti tltiu teqi - tnei", "s, #simm(i)", "000001 sssss 01ooo iiiii iiiii iiiiii", hasMIPS2},
	{"mfc0", "=t, #r, #i", "010000 00000 ttttt rrrrr 00000 000iii", 0},
	{"mtc0", "t, #r, #i", "010000 00100 ttttt rrrrr 00000 000iii", 0},
	{"di ei", "=t", "010000 01011 ttttt 01100 00000 o00000", hasR2},
	{"rdpgpr", "=d, #r", "010000 01010 rrrrr ddddd 00000 000000", hasR2},
	{"wrpgpr", "#r, t", "010000 01110 ttttt rrrrr 00000 000000", hasR2},
	{"rdhwr", "=t, #r", "011111 00000 ttttt rrrrr 00000 111011", hasR2},
	{"- tlbr tlbwi - - - tlbwr - tlbp", "", "010000 10000 00000 00000 00000 00oooo", 0},
	{"eret", "", "010000 10000 00000 00000 00000 011000", hasMIPS32},
	{"deret", "", "010000 10000 00000 00000 00000 011111", hasMIPS32},
	{"wait", "#i", "010000 1iiii iiiii iiiii iiiii 100000", hasMIPS32},
}

// In the names and patterns of floating-point rows, F stands for the format:
// single or double.
const (
	floatArithmetic = "add.F sub.F mul.F div.F"
	floatUnary      = "sqrt.F abs.F mov.F neg.F"
	floatFused      = "madd.F msub.F nmadd.F nmsub.F"
	floatToLong     = "round.l.F trunc.l.F ceil.l.F floor.l.F"
	floatToWord     = "round.w.F trunc.w.F ceil.w.F floor.w.F"
	floatCompares   = "c.f.F c.un.F c.eq.F c.ueq.F c.olt.F c.ult.F c.ole.F c.ule.F " +
		"c.sf.F c.ngle.F c.seq.F c.ngl.F c.lt.F c.nge.F c.le.F c.ngt.F"
)

func inFormat(names, format string) string { return strings.ReplaceAll(names, "F", format) }

func inBothFormats(lists ...string) string {
	names := strings.Join(lists, " ")
	return inFormat(names, "s") + " " + inFormat(names, "d")
}

var floatRows = []row{
	{"lwc1", "=f.t, b, #simm(i)", "110001 bbbbb ttttt iiiii iiiii iiiiii", 0},
	{"swc1", "f.t, b, #simm(i)", "111001 bbbbb ttttt iiiii iiiii iiiiii", 0},
	{"ldc1", "=f.t, b, #simm(i)", "110101 bbbbb ttttt iiiii iiiii iiiiii", hasMIPS2},
	{"sdc1", "f.t, b, #simm(i)", "111101 bbbbb ttttt iiiii iiiii iiiiii", hasMIPS2},
	{"lwxc1 ldxc1 - luxc1", "=f.d, b, x", "010011 bbbbb xxxxx 00000 ddddd 000o0o", hasR2},
	{"swxc1 sdxc1 - suxc1", "f.s, b, x", "010011 bbbbb xxxxx sssss 00000 001o0o", hasR2},
	{"prefx", "#h, b, x", "010011 bbbbb xxxxx hhhhh 00000 001111", hasR2},

	{"mfc1", "=t, f.s", "010001 00000 ttttt sssss 00000 000000", 0},
	{"mtc1", "=f.s, t", "010001 00100 ttttt sssss 00000 000000", 0},
	{"mfhc1", "=t, f.s", "010001 00011 ttttt sssss 00000 000000", hasR2},
	{"mthc1", "=f.s, t", "010001 00111 ttttt sssss 00000 000000", hasR2},
	{"cfc1", "=t, #r", "010001 00010 ttttt rrrrr 00000 000000", 0},
	{"ctc1", "t, #r", "010001 00110 ttttt rrrrr 00000 000000", 0},

	{floatArithmetic, "=f.d, f.s, f.t", "010001 1000F ttttt sssss ddddd 0000oo", 0},
	{floatUnary, "=f.d, f.s", "010001 1000F 00000 sssss ddddd 0001oo", 0},
	{floatFused, "=f.d, f.r, f.s, f.t", "010011 rrrrr ttttt sssss ddddd 1oo00F", hasR2},
	{"- recip.F rsqrt.F", "=f.d, f.s", "010001 1000F 00000 sssss ddddd 0101oo", hasR2},

	{floatToLong, "=f.d, f.s", "010001 1000F 00000 sssss ddddd 0010oo", hasR2},
	{floatToWord, "=f.d, f.s", "010001 1000F 00000 sssss ddddd 0011oo", hasMIPS2},
	{"cvt.w.F", "=f.d, f.s", "010001 1000F 00000 sssss ddddd 100100", 0},
	{"cvt.l.F", "=f.d, f.s", "010001 1000F 00000 sssss ddddd 100101", hasR2},
	{"- cvt.d.s cvt.s.d", "=f.d, f.s", "010001 1000o 00000 sssss ddddd 10000o", 0},
	{"cvt.F.w", "=f.d, f.s", "010001 10100 00000 sssss ddddd 10000F", 0},
	{"cvt.F.l", "=f.d, f.s", "010001 10101 00000 sssss ddddd 10000F", hasR2},

	{floatCompares, "#k, f.s, f.t", "010001 1000F ttttt sssss kkk00 11oooo", 0},
	{"bc1f bc1t", "#k, @signed(i00)", "010001 01000 kkkLo iiiii iiiii iiiiii", 0},
	{"movf movt", "=d, s, #k, d", "000000 sssss kkk0o ddddd 00000 000001", hasMIPS32},
	{"movf.F movt.F", "=f.d, f.s, #k, f.d", "010001 1000F kkk0o sssss ddddd 010001", hasMIPS32},
	{"movz.F movn.F", "=f.d, f.s, t, f.d", "010001 1000F ttttt sssss ddddd 01001o", hasMIPS32},
}
