package arm32

import (
	"slices"

	mir "github.com/zrelink/zrelink/machineir"
)

// standIn returns the machine instruction that stands behind a copy or a frame
// operand, with the frame offset taken to be small.
func (m *Machine) standIn(in *mir.Inst) *mir.Inst {
	slot := in.Find(mir.KindSlot)
	if in.Op != mir.Copy && in.Op != opCallByBX && slot == nil {
		return in
	}
	out := *in
	switch {
	case in.Op == opCallByBX:
		out.Op = opBX
	case in.Op != mir.Copy:
		out.Args = slices.Clone(in.Args)
		if out.Args[in.Op.Base] = mir.Use(sp); out.Args[in.Op.Base+1].Kind == mir.KindImm {
			out.Args[in.Op.Base+1].Imm = (slot.Imm + slot.Slot().Origin) & 3
		}
	case slot != nil:
		out.Op, out.Args = opADD, []mir.Operand{in.Args[0], mir.Use(sp), mir.Imm(4)}
	case in.Args[0].Kind == mir.KindSpill:
		out.Op, out.Args = opSTR, []mir.Operand{in.Args[1], mir.Use(sp), mir.Imm(0)}
	case in.Args[1].Kind == mir.KindSpill:
		out.Op, out.Args = opLDR, []mir.Operand{in.Args[0], mir.Use(sp), mir.Imm(0)}
	default:
		out.Op = opMOV
	}
	return &out
}

// Shapes is the ways to encode an instruction, given what is live after it.
func (m *Machine) Shapes(in *mir.Inst, live mir.RegSet) []mir.Shape {
	shapes := m.codec.shapes(m.standIn(in), context{liveFlags: live & mir.Flags})
	anyReg := mir.GeneralRegs & (1<<pc - 1) &^ sp.Set()
	switch {
	case in.Op == opCallByBX:
		shapes[0].Size, shapes[0].Allowed[0] = 8, shapes[0].Allowed[0]&^stateLR
	case in.Flow == mir.Test && m.has(hasThumb2): // the encoder will make it cmp and b
		if live&mir.Flags == 0 {
			shapes = append(shapes, mir.Shape{Size: 6, Allowed: [mir.MaxShapeOperands]mir.RegSet{anyReg}})
		}
	case in.Op == mir.Copy && in.Args[0].IsVirtual() && in.Args[1].IsVirtual() && m.thumb1() && !m.has(hasV6):
		// The legalizer goes by way of a high register if the flags must stay.
		shapes = append(shapes, mir.Shape{Size: 4, Allowed: [mir.MaxShapeOperands]mir.RegSet{anyReg, anyReg}})
	}
	return shapes
}

// Size is the bytes that an instruction takes with its registers as they are, and
// with the best ones in place of any that are virtual. It is 0 if there is no
// encoding. Places count as near, and a constant counts apart from its load.
func (m *Machine) Size(in *mir.Inst, live mir.RegSet) int {
	in = m.standIn(in)
	at := mir.Site{Live: live, Guarded: m.needsGuard(in, false)}
	for i := range in.Explicit() {
		if arg := &in.Args[i]; arg.IsVirtual() || arg.Kind > mir.KindRef {
			if shapes := m.codec.shapes(in, context{liveFlags: live & mir.Flags, inIT: at.Guarded}); len(shapes) > 0 {
				return shapes[0].Size
			}
			return 0
		}
	}
	var buf [4]byte
	return m.Encode(buf[:], in, at)
}

// Pin fixes the registers of lists and of A32's pairs, which must be in order.
// They stay the input's unless one of those is banned.
func (m *Machine) Pin(in *mir.Inst, banned mir.RegSet) {
	var first, count int
	step := mir.Reg(1)
	switch t, ok := m.Transfer(in); {
	case ok && in.Op.Width == 0 && !in.Op.Is(mir.Effect):
		first, count = t.First, t.Count
	case m.codec.thumb:
		return
	case in.Op == opLDRD || in.Op == opSTRD || in.Op.Name == "ldrexd" || in.Op.Name == "ldaexd":
		count, step = 2, 2
	case in.Op.Name == "strexd" || in.Op.Name == "stlexd":
		first, count, step = 1, 2, 2
	default:
		return
	}
	var used mir.RegSet
	for _, arg := range in.Args[first : first+count] {
		used |= arg.Reg.Set()
	}
	if used&banned != 0 && in.Op != opPUSH && in.Op != opPOP {
		used = m.otherRegs(count, step, banned)
	}
	for i := first; i < first+count && used != 0; i, used = i+1, used&(used-1) {
		in.Args[i] = in.Args[i].In(used.First())
	}
}

// otherRegs returns a run of registers that starts at a multiple of step.
func (m *Machine) otherRegs(count int, step mir.Reg, banned mir.RegSet) mir.RegSet {
	free := mir.GeneralRegs & (1<<sp - 1) &^ banned &^ m.abi.Untouchable
	for step == 2 && free != 0 && (free.First()%2 != 0 || !free.Has(free.First()+1)) {
		free &= free - 1
	}
	var set mir.RegSet
	for ; free != 0 && set.Len() < count; free &= free - 1 {
		set |= free.First().Set()
	}
	return set
}

// SaveCost is the bytes that saving registers adds to a prologue and one epilogue.
func (m *Machine) SaveCost(saved mir.RegSet) int {
	high := saved &^ lowRegs &^ stateLR
	switch {
	case saved == 0:
		return 0
	case !m.codec.thumb:
		return 4
	case high == 0:
		return 2
	case m.thumb1():
		return 6 + 4*high.Len()
	}
	return 6
}

// Allocatable is the registers that are worth giving out in a function of so many
// instructions. A long Thumb-1 function needs lr for its jumps.
func (m *Machine) Allocatable(instructions int) mir.RegSet {
	if m.NeedsLink(instructions) {
		return ^stateLR
	}
	return ^mir.RegSet(0)
}

// NeedsLink reports whether a function may be so long that its jumps overwrite lr.
func (m *Machine) NeedsLink(instructions int) bool { return m.thumb1() && instructions > 700 }

// Predicable reports whether an instruction may be made conditional. A call that
// was not is left alone, as the linker would need a veneer to change its mode.
func (m *Machine) Predicable(in *mir.Inst, wasPredicated bool) bool {
	if m.thumb1() || in.Cond != mir.Always || in.Op == mir.Entry || in.Flow > mir.Call && in.Flow < mir.Return || in.Op == opBLXimm {
		return false
	}
	if !wasPredicated && (in.Flow == mir.Call && in.Op != opBLX || in.Op.Is(mir.System|mir.Exclusive|mir.Privileged) || in.Op == opNOP) {
		return false
	}
	return in.Op.Name != "neon" && in.Op.Name != "vldn" && in.Op.Name != "vstn" || wasPredicated
}

// GuardSize is the bytes that predicating so many instructions adds.
func (m *Machine) GuardSize(count int) int {
	if !m.codec.thumb {
		return 0
	}
	return (count + 3) / 4 * 2
}

// Rebase returns what replaces a frame access that has no encoding from sp.
func (m *Machine) Rebase(in *mir.Inst, newReg func() mir.Reg) []*mir.Inst {
	address, base := in.Args[in.Op.Base], newReg()
	// A base that is a multiple of 4 takes one instruction, and neighbours can share it.
	offset := (address.Imm + address.Slot().Origin) & 3
	offset += max(0, address.Imm-offset) & 28
	address.Imm -= offset
	insts := []*mir.Inst{in.Derive(mir.Copy, mir.Def(base), address)}
	in.Args[in.Op.Base], in.Args[in.Op.Base+1] = mir.Use(base), mir.Imm(offset)
	if m.Size(in, 0) == 0 {
		index := newReg()
		insts = append(insts, m.literal(mir.Def(index), offset))
		insts[1].Origin, in.Args[in.Op.Base+1] = in.Origin, mir.Use(index)
	}
	return append(insts, in)
}
