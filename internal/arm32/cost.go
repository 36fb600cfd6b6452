package arm32

import (
	mir "github.com/zrelink/zrelink/internal/machineir"
)

func needsStandIn(in *mir.Inst) bool {
	return in.Op == mir.Copy || in.Op == opCallByBX || in.AccessesSlot()
}

// standIn returns the machine instruction that stands behind a copy or a frame
// operand, with the frame offset taken to be small. Its operands may be in args.
func standIn(in *mir.Inst, args *[mir.MaxShapeOperands]mir.Operand) mir.Inst {
	out, slot := *in, in.Find(mir.KindSlot)
	count := copy(args[:], in.Explicit())
	switch {
	case in.Op == opCallByBX:
		out.Op = opBX
	case in.Op != mir.Copy:
		if args[in.Op.Base] = mir.Use(sp); args[in.Op.Base+1].Kind == mir.KindImm {
			args[in.Op.Base+1].Imm = (slot.Imm + slot.Slot().Origin) & 3
		}
	case slot != nil:
		out.Op, args[1], args[2], count = opADD, mir.Use(sp), mir.Imm(4), 3
	case in.Args[0].Kind == mir.KindSpill:
		out.Op, args[0], args[1], args[2], count = opSTR, in.Args[1], mir.Use(sp), mir.Imm(0), 3
	case in.Args[1].Kind == mir.KindSpill:
		out.Op, args[1], args[2], count = opLDR, mir.Use(sp), mir.Imm(0), 3
	default:
		out.Op = opMOV
	}
	out.Args = args[:count]
	return out
}

// AppendShapes appends the ways to encode an instruction, given what is live after it.
func (m *Machine) AppendShapes(shapes []mir.Shape, in *mir.Inst, live mir.RegSet) []mir.Shape {
	if isCase(in) {
		return append(shapes, caseShape)
	}
	plain, first := in, len(shapes)
	if needsStandIn(in) {
		plain = new(standIn(in, new([mir.MaxShapeOperands]mir.Operand)))
	}
	shapes = m.codec.appendShapes(shapes, plain, context{liveFlags: live & mir.Flags})
	anyReg := mir.GeneralRegs & (1<<pc - 1) &^ sp.Set()
	switch {
	case in.Op == opCallByBX:
		shapes[first].Size = 8
		shapes[first].Allowed[0] &^= stateLR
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
	if isCase(in) {
		return caseSize(in)
	}
	if needsStandIn(in) {
		var args [mir.MaxShapeOperands]mir.Operand
		return m.machineSize(new(standIn(in, &args)), live)
	}
	return m.machineSize(in, live)
}

func (m *Machine) machineSize(in *mir.Inst, live mir.RegSet) int {
	at := mir.Site{Live: live, Guarded: m.needsGuard(in, false)}
	for i := range in.Explicit() {
		if arg := &in.Args[i]; arg.IsVirtual() || arg.Kind > mir.KindRef {
			ctx := m.codec.expand(context{liveFlags: live & mir.Flags, inIT: at.Guarded})
			return m.codec.table().LeastSize(in, &ctx)
		}
	}
	var buf [4]byte
	return m.Encode(buf[:], in, at)
}

// Tuple describes the operands of a list or of an A32 pair, whose registers must ascend.
func (m *Machine) Tuple(in *mir.Inst) mir.Tuple {
	if !in.Op.Is(mir.Loads | mir.Stores) {
		return mir.Tuple{}
	}
	switch t, ok := m.Transfer(in); {
	case ok && in.Op.Width == 0 && !in.Op.Is(mir.Effect):
		return mir.Tuple{First: t.First, Count: t.Count}
	case m.codec.thumb:
	case in.Op == opLDRD || in.Op == opSTRD || in.Op.Name == "ldrexd" || in.Op.Name == "ldaexd":
		return mir.Tuple{Count: 2, Pair: true}
	case in.Op.Name == "strexd" || in.Op.Name == "stlexd":
		return mir.Tuple{First: 1, Count: 2, Pair: true}
	}
	return mir.Tuple{}
}

// Pin fixes the registers of a tuple, for passes that choose each operand alone. They
// are the input's unless one of those is banned.
func (m *Machine) Pin(in *mir.Inst, banned mir.RegSet) {
	t := m.Tuple(in)
	members := in.Args[t.First : t.First+t.Count]
	var used mir.RegSet
	for _, arg := range members {
		used |= arg.Reg.Set()
	}
	if used&banned != 0 && in.Op != opPUSH && in.Op != opPOP {
		used = m.otherRegs(t, banned)
	}
	for i := 0; i < len(members) && used != 0; i, used = i+1, used&(used-1) {
		members[i] = members[i].In(used.First())
	}
}

// otherRegs returns the lowest registers that suit a tuple.
func (m *Machine) otherRegs(t mir.Tuple, banned mir.RegSet) mir.RegSet {
	free := mir.GeneralRegs & (1<<sp - 1) &^ banned &^ m.abi.Untouchable
	for t.Pair && free != 0 && (free.First()%2 != 0 || !free.Has(free.First()+1)) {
		free &= free - 1
	}
	var set mir.RegSet
	for ; free != 0 && set.Len() < t.Count; free &= free - 1 {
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

// BranchSize is the bytes of a conditional branch, or with nil of a jump, to so far from
// its own start.
func (m *Machine) BranchSize(in *mir.Inst, distance int32) int {
	within := func(low, high int32) bool { return low <= distance-4 && distance-4 < high }
	switch {
	case !m.codec.thumb:
		return 4
	case in == nil && within(-2048, 2048), in != nil && in.Flow == mir.Test && within(0, 128), in != nil && in.Flow == mir.Jump && within(-256, 256):
		return 2
	case in == nil:
		return 4
	case m.thumb1(): // the opposite branch, over a jump
		return 2 + m.BranchSize(nil, distance-2)
	case in.Flow == mir.Test && !within(-254, 258):
		return 6
	}
	return 4
}

// MergeAccesses returns one instruction that loads or stores registers at consecutive
// words from a base, or nil. Aligned says that the address is a multiple of 8.
func (m *Machine) MergeAccesses(data []mir.Operand, base mir.Reg, offset int32, aligned bool) *mir.Inst {
	pair, list := opSTRD, "stm"
	if data[0].Def {
		pair, list = opLDRD, "ldm"
	}
	var ways []*mir.Inst
	if len(data) == 2 && (aligned || m.has(hasThumb2)) {
		ways = append(ways, inst(pair, data[0], data[1], mir.Use(base), mir.Imm(offset)))
	}
	if suffix, ok := map[int32]string{0: "", 4: "ib"}[offset]; ok {
		ways = append(ways, inst(operations.Named(list+suffix), append([]mir.Operand{mir.Use(base)}, data...)...))
	}
	for _, in := range ways {
		if m.Size(in, 0) != 0 {
			m.Pin(in, 0)
			return in
		}
	}
	return nil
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
