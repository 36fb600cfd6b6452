package arm32

import (
	"debug/elf"
	"math/bits"
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/isa"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// opCallByBX is ARMv4T's indirect call: mov lr, pc and then bx.
var opCallByBX = &mir.Op{Name: "call_bx", Traits: mir.Pseudo}

type disassembler struct {
	*Machine
	*listing.Text
	*listing.Listing
	room isa.Room
	// pending is the relocations that have yet to be met.
	pending []mir.PlacedRef
	// constants is the addresses of data that the lines so far have read.
	constants []uint32
}

// Disassemble lists a function's instructions.
func (m *Machine) Disassemble(text *listing.Text) *listing.Listing {
	count := 0
	eachInstruction(text, func(offset, _ uint32) uint32 {
		count++
		return offset + uint32(m.codec.sizeAt(text.Bytes[offset:text.End]))
	})
	d := &disassembler{Machine: m, Text: text, Listing: listing.New(count), room: isa.RoomFor(count), pending: text.Refs}
	eachInstruction(text, d.decodeRun)
	lines := d.Lines
	d.Lines = lines[:0]
	for i := 0; i < len(lines); i++ {
		line := &lines[i]
		if line.Inst != nil {
			i += d.classify(line, lines[i+1:])
		}
		d.Lines = append(d.Lines, *line)
	}
	d.measureAddresses()
	return d.Listing
}

// eachInstruction steps through the code that is not marked as data. Step is told where
// the next data starts, and returns where the next instruction does.
func eachInstruction(text *listing.Text, step func(offset, limit uint32) uint32) {
	offset := text.Start
	for _, run := range text.Data {
		for offset < min(run.Start, text.End) {
			offset = step(offset, run.Start)
		}
		offset = max(offset, run.End)
	}
	for offset < text.End {
		offset = step(offset, text.End)
	}
}

// decodeRun decodes one instruction, or an IT block, and returns the offset after.
func (d *disassembler) decodeRun(offset, limit uint32) uint32 {
	line := d.decodeLine(offset, limit, false)
	if line.Inst == nil || line.Inst.Op != opIT {
		d.Lines = append(d.Lines, line)
		return line.End
	}
	const always = 14
	first, mask := line.Inst.Args[0].Imm, line.Inst.Args[1].Imm
	if first >= always {
		d.Fail(hold.Instruction, "an IT block with no condition at %#x", offset)
	}
	for i := range 4 - bits.TrailingZeros32(uint32(mask)) {
		if line.End >= min(limit, d.End) {
			d.Fail(hold.Instruction, "the IT block at %#x is cut short", offset)
			break
		}
		cond := first
		if line = d.decodeLine(line.End, limit, true); i > 0 {
			cond = first&^1 | mask>>(4-i)&1
		} else {
			line.Start = offset
		}
		if in := line.Inst; in != nil && first < always {
			in.Cond, in.Hint.Guarded, in.Hint.OpensIT = mir.Cond(cond+1), true, i == 0
		}
		d.Lines = append(d.Lines, line)
	}
	return line.End
}

func (d *disassembler) decodeLine(offset, limit uint32, inIT bool) listing.Line {
	in, size := d.codec.decodeIn(&d.room, d.Bytes[:d.End], offset, inIT)
	line := listing.Line{Inst: in, Range: listing.Range{Start: offset, End: min(offset+uint32(size), d.End)}}
	if in == nil || line.End > limit {
		d.Fail(hold.Instruction, "%x at %#x", d.Bytes[offset:line.End], offset)
		line.Inst = nil
		return line
	}
	refs := listing.TakeRefs(&d.pending, offset, line.End)
	for i := range refs {
		if ref := &refs[i]; ref.Offset != offset || !d.attach(in, &ref.Ref) {
			d.Fail(hold.Relocation, "%v at %#x", elf.R_ARM(ref.Type), ref.Offset)
			if arg := in.Find(mir.KindAddress); arg != nil {
				*arg = mir.Imm(0) // it is no distance that has to be kept
			}
		}
	}
	return line
}

// attach makes a relocation an operand, and reports whether it is one that can be.
func (d *disassembler) attach(in *mir.Inst, ref *mir.Ref) bool {
	field := relocations.Of(ref.Type).Field
	switch typ := elf.R_ARM(ref.Type); {
	case typ == elf.R_ARM_V4BX || typ == elf.R_ARM_NONE:
		marker := mir.RefTo(ref)
		marker.Implicit = true
		in.Args = append(in.Args, marker)
		return typ == elf.R_ARM_V4BX
	case d.IsBranch(ref.Type) && (in.Op == opB || in.Op == opBL || in.Op == opBLXimm):
		in.Args[0] = mir.RefTo(ref)
	case (field == relA32Movw || field == relThumbMovw) && !d.IsPCRelative(ref.Type) && (in.Op == opMOV || in.Op == opMOVT):
		in.Args[len(in.Args)-1] = mir.RefTo(ref)
	default:
		return false
	}
	return true
}

// previous is the nth instruction before the one being classified, or a nop.
func (d *disassembler) previous(n int) *mir.Inst {
	if n <= len(d.Lines) && d.Lines[len(d.Lines)-n].Inst != nil {
		return d.Lines[len(d.Lines)-n].Inst
	}
	return &mir.Inst{Op: opNOP}
}

// classify says where control goes from a line, and returns how many of the lines
// after it have become part of it.
func (d *disassembler) classify(line *listing.Line, rest []listing.Line) int {
	in := line.Inst
	branches := in.Op == opB || in.Op == opBL || in.Op == opBLXimm || in.Op == opCBZ || in.Op == opCBNZ
	if arg := in.Find(mir.KindAddress); arg != nil && branches {
		line.Branch = d.branchRelocation(in, line.End-in.Origin == 2, in.Hint.Guarded)
	} else if arg != nil {
		line.Extent, d.constants = uint32(in.Op.Width), append(d.constants, uint32(arg.Imm))
	}
	switch {
	case in.Op.Is(mir.Privileged):
		d.Irregular = hold.Errorf(hold.NoConvention, "%s at %#x", in.Op.Name, in.Origin)
		if in.Defs().Has(pc) || slices.Contains([]string{"eret", "bxns", "rfeda", "rfeia", "rfedb", "rfeib"}, in.Op.Name) {
			in.Flow = mir.Halt
		} else if in.Op.Name == "blxns" || in.Op.Name == "sg" {
			d.Fail(hold.Instruction, "%s at %#x", in.Op.Name, in.Origin)
		} else {
			in.Reads, in.Writes, in.Partial = mir.GeneralRegs, mir.GeneralRegs&^pc.Set(), mir.GeneralRegs // banks change
		}
	case in.Op == opMRS || in.Op == opMSR:
		d.checkSpecialRegister(in)
	case branches:
		d.classifyBranch(line)
	case in.Op == opBLX:
		in.Flow = mir.Call
	case d.isMove(in, lr, pc) && !d.codec.thumb && len(rest) > 0 && rest[0].Inst != nil &&
		rest[0].Inst.Op == opBX && rest[0].Inst.Cond == in.Cond && !rest[0].Inst.Args[0].Is(lr):
		line.Inst, line.End = rest[0].Inst, rest[0].End
		line.Inst.Op, line.Inst.Flow, line.Inst.Writes = opCallByBX, mir.Call, stateLR
		return 1
	case d.joinCase(line, rest):
		return caseParts - 1
	case in.Op == opBX || in.Op == opTBB || in.Op == opTBH || in.Defs().Has(pc):
		return d.classifyIndirect(line, rest)
	case in.Uses().Has(pc):
		adds := in.Op == opADD && len(in.Args) == 3 && in.Args[1].IsPlain() && in.Args[2].IsPlain()
		loads := in.Op == opLDR && in.Indexing == mir.NotIndexed && in.Args[1].Is(pc) && in.Args[2].IsPlain()
		if line.PCBias = d.pipelineBias(); !adds && !loads {
			d.readsPC(in)
		}
	}
	return 0
}

// readsPC takes precedence over other problems, as it puts more at risk.
func (d *disassembler) readsPC(in *mir.Inst) {
	d.Problem = hold.Errorf(hold.ReadsPC, "%s at %#x", in.Op.Name, in.Origin)
}

func (m *Machine) pipelineBias() uint32 {
	if m.codec.thumb {
		return thumbPipelineBias
	}
	return a32PipelineBias
}

func (*Machine) isMove(in *mir.Inst, dst, src mir.Reg) bool {
	return in.Op == opMOV && in.Args[0].Is(dst) && in.Args[1].Is(src) && in.Writes == 0
}

// checkSpecialRegister notes code that looks at or switches the stack or the mode.
func (d *disassembler) checkSpecialRegister(in *mir.Inst) {
	const mainStack, processStack, control = 8, 9, 20
	r := specialRegister(in.Find(mir.KindImm).Imm)
	stack := r.number()&0x7f == mainStack || r.number()&0x7f == processStack
	if stack || in.Op == opMSR && (r.number()&0x7f == control || r&specialControl != 0) {
		d.Irregular = hold.Errorf(hold.NoConvention, "%s at %#x", format(in), in.Origin)
		in.Reads |= stateSP
		if in.Op == opMSR {
			d.SwitchesStack = d.SwitchesStack || r&specialControl == 0 // another mode has another lr too
			in.Reads, in.Writes, in.Partial = in.Reads|mir.GeneralRegs, in.Writes|mir.GeneralRegs&^pc.Set(), mir.GeneralRegs
		}
	}
}

func (d *disassembler) classifyBranch(line *listing.Line) {
	in := line.Inst
	arg := &in.Explicit()[len(in.Explicit())-1]
	inside := arg.Kind == mir.KindAddress && d.Has(uint32(arg.Imm))
	switch {
	case in.Op == opB && inside:
		in.Flow = mir.Jump
	case in.Op == opB:
		in.Flow = mir.TailCall
	case in.Op == opCBZ || in.Op == opCBNZ:
		if in.Flow = mir.Test; !inside {
			d.Fail(hold.FixedDistance, "%s at %#x leaves the function", in.Op.Name, in.Origin)
		}
	case !inside || uint32(arg.Imm) == d.Start && in.Op == opBL:
		in.Flow = mir.Call
		if arg.Kind == mir.KindRef && arg.Ref().Symbol != nil {
			d.caseHelperTable(line, arg.Ref().Symbol.Name)
		}
	default:
		// Thumb-1 has no long jump but bl. ARMv4T also uses it to call a lone bx.
		target, _ := d.codec.decode(d.Bytes, uint32(arg.Imm), false)
		if in.Flow = mir.Jump; !d.thumb1() || !d.Compiled || in.Op != opBL || target == nil || target.Op == opBX && !target.Args[0].Is(lr) {
			d.Fail(hold.IndirectJump, "%#x calls into its own function", in.Origin)
		}
	}
}

func (d *disassembler) classifyIndirect(line *listing.Line, rest []listing.Line) int {
	in := line.Inst
	switch {
	case in.Op == opPOP, in.Op == opBX && in.Args[0].Is(lr), d.isMove(in, pc, lr), in.Op == opBX && d.justPopped(in.Args[0].Reg):
		in.Flow = mir.Return
		return 0
	case in.Op == opBX:
		in.Flow = mir.TailCall
	default:
		in.Flow = mir.Switch
	}
	taken := d.inlineTable(line, rest)
	if line.Table != nil {
		in.Flow = mir.Switch
	} else if in.Uses().Has(pc) || in.Find(mir.KindAddress) != nil {
		d.readsPC(in)
	} else if in.Op != opBX && in.Op != opMOV && in.Op != opLDR || in.Cond != mir.Always && in.Op != opBX {
		d.Fail(hold.IndirectJump, "%s at %#x", in.Op.Name, in.Origin)
	}
	return taken
}

// justPopped recognises Thumb-1's way to return without popping the pc.
func (d *disassembler) justPopped(r mir.Reg) bool {
	pop := d.previous(1)
	if pop.Op == opADD && pop.Args[0].Is(sp) {
		pop = d.previous(2)
	}
	return d.thumb1() && pop.Op == opPOP && pop.Args[len(pop.Args)-1].Is(r)
}

// measureAddresses finds how much data each address that is made from the pc is used to read.
func (d *disassembler) measureAddresses() {
	for i := range d.Lines {
		if in := d.Lines[i].Inst; in != nil && in.Op == opADR && in.Find(mir.KindAddress) != nil {
			d.Lines[i].Extent = d.readThrough(in, d.Lines[i+1:])
		}
	}
}

// readThrough is the size of the one load that consumes an address, or 0.
func (d *disassembler) readThrough(adr *mir.Inst, rest []listing.Line) uint32 {
	base := adr.Args[0].Reg
	for _, line := range rest[:min(len(rest), 8)] {
		in := line.Inst
		if in == nil || in.Flow != mir.Onward {
			break
		}
		if !in.Uses().Has(base) {
			continue
		}
		t, ok := d.Transfer(in)
		if ok && in.Op.Is(mir.Loads) && t.Base == base && t.Index == nil && t.Offset == 0 && !t.Updates && in.Defs().Has(base) && in.Cond == adr.Cond {
			return uint32(t.Size())
		}
		break
	}
	return 0
}

// IsPadding reports whether bytes are zeros and nops.
func (m *Machine) IsPadding(gap []byte) bool {
	for len(gap) > 0 {
		size := 1
		if gap[0] != 0 || len(gap) > 1 && len(gap)%2 == 0 && gap[1] != 0 || len(gap)%4 == 0 && !m.codec.thumb && gap[2]|gap[3] != 0 {
			var in *mir.Inst
			if in, size = m.codec.decode(gap, 0, false); in == nil || in.Op != opNOP {
				// Clang fills with a trap that is the same in both instruction sets.
				if size = 2; len(gap) < 2 || gap[0] != 0xd4 || gap[1] != 0xd4 {
					return false
				}
			}
		}
		gap = gap[size:]
	}
	return true
}

// IsNop reports whether an instruction does nothing.
func (*Machine) IsNop(in *mir.Inst) bool { return in.Op == opNOP }
