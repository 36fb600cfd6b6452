package mips32

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/isa"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// opGPDisp is the lui and addiu that load _gp_disp. The linker takes them to be the
// first two instructions of their function.
var opGPDisp = &mir.Op{Name: "gp_disp", Traits: mir.Pseudo}

type disassembler struct {
	*Machine
	*listing.Text
	*listing.Listing
}

// Disassemble lists a function's instructions.
func (m *Machine) Disassemble(text *listing.Text) *listing.Listing {
	count := int(text.End-text.Start+3) / 4
	d, room, refs := &disassembler{m, text, listing.New(count)}, isa.RoomFor(count), text.Refs
	for offset := text.Start; offset < text.End; offset += 4 {
		in := m.codec.decode(&room, text.Bytes[:text.End], offset)
		line := listing.Line{Inst: in, Range: listing.Range{Start: offset, End: min(offset+4, text.End)}}
		if in == nil {
			d.Fail(hold.Instruction, "%x at %#x", text.Bytes[offset:line.End], offset)
		} else {
			own := listing.TakeRefs(&refs, offset, offset+4)
			d.attachRefs(in, own)
			d.classify(&line, len(own) > 0)
		}
		d.Lines = append(d.Lines, line)
	}
	d.joinGPDisp()
	return d.Listing
}

func (d *disassembler) attachRefs(in *mir.Inst, refs []mir.PlacedRef) {
	for i := range refs {
		ref := &refs[i]
		arg, field := mir.RefTo(&ref.Ref), relocations.Of(ref.Type).Field
		at := slices.IndexFunc(in.Args, func(arg mir.Operand) bool { return arg.Kind == mir.KindImm })
		switch {
		case elf.R_MIPS(ref.Type) == elf.R_MIPS_JALR && (in.Op == opJALR || in.Op == opJR):
			arg.Implicit = true
			in.Args = append(in.Args, arg)
		case field == relBranch && in.Find(mir.KindAddress) != nil:
			*in.Find(mir.KindAddress) = arg
		case field == relJump && (in.Op == opJ || in.Op == opJAL),
			field == relImm16 && !d.IsPCRelative(ref.Type) && at == len(in.Args)-1 && (in.Op.Width > 0 || in.Op == opLUI || in.Op == opADDIU || in.Op == opORI),
			field == relImm16 && !d.IsPCRelative(ref.Type) && at == 2 && in.Op.Is(mir.Loads|mir.Stores):
			in.Args[at] = arg
		default:
			d.Fail(hold.Relocation, "%v at %#x", elf.R_MIPS(ref.Type), ref.Offset)
		}
	}
}

func isTest(op *mir.Op) bool { return opposites[op] != nil }

var opposites = map[*mir.Op]*mir.Op{
	opBEQ: opBNE, opBNE: opBEQ, opBLEZ: opBGTZ, opBGTZ: opBLEZ, opBLTZ: opBGEZ, opBGEZ: opBLTZ, opBC1T: opBC1F, opBC1F: opBC1T,
}

func (d *disassembler) classify(line *listing.Line, relocated bool) {
	in := line.Inst
	if relocated && in.Op == opJ {
		d.resolveJump(&in.Args[0])
	}
	address := in.Find(mir.KindAddress)
	inside := address != nil && d.Has(uint32(address.Imm))
	if address != nil {
		line.Branch = uint32(elf.R_MIPS_PC16)
	}
	switch op := in.Op; {
	case op.Is(mir.Privileged):
		in.Flow, d.Irregular = mir.Halt, hold.Errorf(hold.NoConvention, "%s at %#x", op.Name, in.Origin)
	case (op == opJ || op == opJAL) && in.Args[0].Kind == mir.KindImm, op == opJRHB, op == opJALRHB:
		d.Fail(hold.IndirectJump, "%s at %#x", op.Name, in.Origin)
	case op == opBLTZAL, op == opBGEZAL, op == opBAL && inside && uint32(address.Imm) != d.Start:
		d.Problem = hold.Errorf(hold.ReadsPC, "%s at %#x", op.Name, in.Origin)
	case op == opB || op == opJ:
		if in.Flow = mir.TailCall; inside {
			in.Flow = mir.Jump
		}
	case (address != nil || relocated) && isTest(op):
		if in.Flow = mir.Test; !inside {
			d.Fail(hold.FixedDistance, "%s at %#x leaves the function", op.Name, in.Origin)
		}
	case op == opBAL || op == opJAL || op == opJALR:
		in.Flow = mir.Call
	case op != opJR:
		if in.Defs()&mir.Regs(k0, k1) != 0 || op.Name == "wrpgpr" || op.Name == "rdpgpr" {
			d.Irregular = hold.Errorf(hold.NoConvention, "%s at %#x", op.Name, in.Origin)
		}
	case in.Args[0].Is(ra):
		in.Flow = mir.Return
	case in.Args[0].Is(t9) || !d.Compiled || !d.cpu.abiCalls:
		in.Flow = mir.TailCall
	default:
		in.Flow = mir.Switch
	}
	line.Delayed = d.Delayed(in)
}

// resolveJump makes an address of the target of a j that stays in its function.
func (d *disassembler) resolveJump(target *mir.Operand) {
	if ref := target.Ref(); ref != nil && ref.Symbol != nil && ref.Symbol.Type != elf.STT_FUNC {
		if offset, ok := d.Text.Target(ref); ok && d.Has(offset) {
			*target = mir.Address(offset)
		}
	}
}

// joinGPDisp makes one instruction of the pair that loads _gp_disp.
func (d *disassembler) joinGPDisp() {
	names := func(line listing.Line) bool {
		if line.Inst == nil {
			return false
		}
		arg := line.Inst.Find(mir.KindRef)
		return arg != nil && arg.Ref().Symbol != nil && arg.Ref().Symbol.Name == gpDisp
	}
	joined := d.Start
	if len(d.Lines) > 1 && names(d.Lines[0]) && names(d.Lines[1]) {
		upper, lower := d.Lines[0].Inst, d.Lines[1].Inst
		if r := upper.Args[0].Reg; upper.Op == opLUI && lower.Op == opADDIU && lower.Args[0].Is(r) && lower.Args[1].Is(r) {
			upper.Op, upper.Args, upper.Glued = opGPDisp, append(upper.Args, lower.Args[2]), true
			d.Lines[1].Inst, d.Lines[1].Start = upper, d.Start
			d.Lines, joined = d.Lines[1:], d.Lines[1].End
		}
	}
	for _, ref := range d.RefsIn(joined, d.End) {
		if ref.Symbol != nil && ref.Symbol.Name == gpDisp {
			d.Fail(hold.Relocation, "%s at %#x", gpDisp, ref.Offset)
		}
	}
}

// IsPadding reports whether bytes are all zero, which is also the nop.
func (*Machine) IsPadding(gap []byte) bool {
	return !slices.ContainsFunc(gap, func(b byte) bool { return b != 0 })
}

// IsNop reports whether an instruction does nothing.
func (*Machine) IsNop(in *mir.Inst) bool { return in.Op == opNOP }
