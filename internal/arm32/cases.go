package arm32

import (
	"bytes"

	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Thumb-1 has no tbb or tbh, so LLVM puts this just before a table:
//
//	add  r, pc
//	ldrb r, [r, #4]
//	lsls r, #1
//	add  pc, r
//
// Nothing may come between those, so they are one instruction until the end. Its operands are r
// as it is left, and r as it comes, which is the entry's offset in the table.
var (
	opCaseByte = &mir.Op{Name: "case_byte", Traits: mir.Pseudo}
	opCaseHalf = &mir.Op{Name: "case_half", Traits: mir.Pseudo}
)

const caseParts = 4

var caseShape = mir.Shape{Size: 2 * caseParts, Allowed: [mir.MaxShapeOperands]mir.RegSet{lowRegs, lowRegs}, Same: [][2]uint8{{0, 1}}}

func isCase(in *mir.Inst) bool { return in.Op == opCaseByte || in.Op == opCaseHalf }

// caseSize is Size for such an instruction.
func caseSize(in *mir.Inst) int {
	left, index := &in.Args[0], &in.Args[1]
	if left.IsVirtual() || index.IsVirtual() || left.Reg == index.Reg && lowRegs.Has(index.Reg) {
		return caseShape.Size
	}
	return 0
}

// spellCase returns the parts, for a register and the operation that loads an entry.
func spellCase(r mir.Reg, load *mir.Op) []*mir.Inst {
	parts := []*mir.Inst{
		inst(opADD, mir.Def(r), mir.Use(r), mir.Use(pc)), inst(load, mir.Def(r), mir.Use(r), mir.Imm(4)),
		inst(opLSL, mir.Def(r), mir.Use(r), mir.Imm(1)), inst(opADD, mir.Def(pc), mir.Use(pc), mir.Use(r)),
	}
	parts[2].Writes = stateNZ | stateC
	return parts
}

// joinCase reports whether the lines from one on are the parts and their table, and if so makes
// the first stand for all.
func (d *disassembler) joinCase(line *listing.Line, rest []listing.Line) bool {
	first := line.Inst
	if !d.thumb1() || first.Op != opADD || !first.Uses().Has(pc) || len(rest) < caseParts-1 || rest[caseParts-2].End != line.Start+2*caseParts {
		return false
	}
	r, load := first.Args[0].Reg, rest[0].Inst
	if load == nil || load.Op != opLDRB && load.Op != opLDRH {
		return false
	}
	var spelt [4]byte
	for i, part := range spellCase(r, load.Op) {
		if d.Encode(spelt[:], part, mir.Site{}) != 2 || !bytes.HasPrefix(d.Bytes[line.Start+2*uint32(i):], spelt[:2]) {
			return false
		}
	}
	op, format := opCaseByte, llvmByteOffsets
	if load.Op == opLDRH {
		op, format = opCaseHalf, llvmHalfOffsets
	}
	if d.readTable(line, line.Start+2*caseParts, format); line.Table == nil {
		return false
	}
	line.End = line.Start + 2*caseParts
	line.Inst = &mir.Inst{Op: op, Args: []mir.Operand{mir.Def(r), mir.Use(r)}, Writes: stateNZ | stateC, Flow: mir.Switch, Origin: first.Origin}
	return true
}

// partCase replaces such an instruction, which ends a block, by its parts.
func partCase(b *mir.Block) {
	in, load := b.Last(), opLDRB
	if in.Op == opCaseHalf {
		load = opLDRH
	}
	parts := spellCase(in.Args[0].Reg, load)
	for i, part := range parts {
		part.Origin, part.Glued = in.Origin, i > 0
	}
	jump := parts[caseParts-1]
	parts[0].Notes, parts[0].Args[0] = in.Notes, in.Args[0]
	jump.Flow, jump.Args = mir.Switch, append(jump.Args, *in.Find(mir.KindTable))
	b.Insts = append(b.Insts[:len(b.Insts)-1:len(b.Insts)-1], parts...)
}
