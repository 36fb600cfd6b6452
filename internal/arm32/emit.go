package arm32

import (
	"debug/elf"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

func inst(op *mir.Op, args ...mir.Operand) *mir.Inst {
	family := operations.Family(op)
	return &mir.Inst{Op: op, Args: args, Reads: family.Reads, Writes: family.Writes}
}

// Jump is a branch to a block.
func (*Machine) Jump(to *mir.Block) *mir.Inst {
	return &mir.Inst{Op: opB, Args: []mir.Operand{mir.BlockAt(to)}, Flow: mir.Jump}
}

// Return is a return through lr.
func (m *Machine) Return() *mir.Inst {
	if !m.has(hasThumb) && !m.has(hasV5) {
		return &mir.Inst{Op: opMOV, Args: []mir.Operand{mir.Def(pc), mir.Use(lr)}, Flow: mir.Return}
	}
	in := &mir.Inst{Op: opBX, Args: []mir.Operand{mir.Use(lr)}, Flow: mir.Return}
	if !m.has(hasV5) && !m.codec.thumb { // the linker may be asked to make it run on ARMv4
		in.Args = append(in.Args, mir.RefTo(&mir.Ref{Type: uint32(elf.R_ARM_V4BX)}))
		in.Args[1].Implicit = true
	}
	return in
}

// Nop does nothing.
func (*Machine) Nop() *mir.Inst { return inst(opNOP) }

// Delayed is false: there are no delay slots.
func (*Machine) Delayed(*mir.Inst) bool { return false }

// Finish makes a function ready for the encoder.
func (m *Machine) Finish(fn *mir.Func, _ mir.Slots) error {
	fn.MakeJumps(m.Jump)
	for _, b := range fn.Blocks {
		for i := 0; i < len(b.Insts); i++ {
			switch in := b.Insts[i]; in.Op {
			case mir.Copy:
				in.Op = opMOV
			case opCallByBX:
				link := in.Derive(opMOV, mir.Def(lr), mir.Use(pc))
				link.Cond, link.Notes, in.Op, in.Glued, in.Notes = in.Cond, in.Notes, opBX, true, nil
				b.Insert(i, link)
				i++
			case opCaseByte, opCaseHalf:
				partCase(b)
			}
		}
	}
	return nil
}

// Encode writes an instruction.
func (m *Machine) Encode(dst []byte, in *mir.Inst, at mir.Site) int {
	ctx := context{offset: at.Offset, inIT: at.Guarded, liveFlags: at.Live & mir.Flags, hinted: at.Hinted || in.Op == opNOP, minSize: at.MinSize}
	if args := in.Explicit(); len(args) > 0 && args[len(args)-1].Kind == mir.KindRef {
		// The stand-in picks the form that has the relocation's field.
		ref, standIn := args[len(args)-1].Ref(), mir.Imm(0x1235)
		if m.IsBranch(ref.Type) {
			standIn, ctx.minSize = mir.Address(at.Offset&^3+8), 4
			if isNarrowBranch(m.Relocation(in, ref, at)) {
				ctx.minSize = 0
			}
		}
		var space [mir.MaxShapeOperands]mir.Operand
		plain := *in
		plain.Args = append(append(space[:0], args[:len(args)-1]...), standIn)
		return m.codec.encode(dst, &plain, ctx)
	}
	return m.codec.encode(dst, in, ctx)
}

func isNarrowBranch(typ uint32) bool {
	return elf.R_ARM(typ) == elf.R_ARM_THM_JUMP11 || elf.R_ARM(typ) == elf.R_ARM_THM_JUMP8
}

// Relocation is the type that a reference has in an instruction at a site. That of
// a branch depends on its predicate.
func (m *Machine) Relocation(in *mir.Inst, ref *mir.Ref, at mir.Site) uint32 {
	switch {
	case ref == nil:
		return 0
	case !m.IsBranch(ref.Type) || at.Hinted && !ref.Resolved:
		return ref.Type
	}
	return m.branchRelocation(in, isNarrowBranch(ref.Type) && at.MinSize <= 2, at.Guarded)
}

func (m *Machine) branchRelocation(in *mir.Inst, narrow, guarded bool) uint32 {
	typ, conditional := elf.R_ARM_THM_JUMP24, in.Cond != mir.Always && !guarded
	switch {
	case !m.codec.thumb && (in.Op == opB || conditional):
		typ = elf.R_ARM_JUMP24
	case !m.codec.thumb:
		typ = elf.R_ARM_CALL
	case in.Op == opCBZ || in.Op == opCBNZ:
		typ = elf.R_ARM_THM_JUMP6
	case in.Op != opB:
		typ = relocThumbCall
	case narrow && conditional:
		typ = elf.R_ARM_THM_JUMP8
	case narrow:
		typ = elf.R_ARM_THM_JUMP11
	case conditional:
		typ = elf.R_ARM_THM_JUMP19
	}
	return uint32(typ)
}

// Fill pads with nops.
func (m *Machine) Fill(dst []byte) {
	clear(dst)
	var nop [4]byte
	size := m.codec.encode(nop[:], inst(opNOP), context{})
	for at := len(dst) % size; at < len(dst); at += size {
		copy(dst[at:], nop[:size])
	}
}

// needsGuard reports whether a predicated instruction must be in an IT block. A
// conditional branch to another object does unless the input's did not, as the
// linker cannot extend its reach.
func (m *Machine) needsGuard(in *mir.Inst, hinted bool) bool {
	switch {
	case !m.codec.thumb || in.Cond == mir.Always:
		return false
	case in.Op != opB || hinted && in.Hint.Guarded:
		return true
	}
	ref := in.Args[0].Ref()
	if ref == nil {
		return false
	}
	typ := elf.R_ARM(ref.Type)
	return typ != elf.R_ARM_THM_JUMP19 && typ != elf.R_ARM_THM_JUMP8
}

// Guard returns the IT instruction for the start of a run, and how much it covers.
func (m *Machine) Guard(run []*mir.Inst, hinted bool) (*mir.Inst, int) {
	if !m.needsGuard(run[0], hinted) {
		return nil, 0
	}
	first, count, mask := run[0].Cond, 1, int32(0)
	for ; count < min(4, len(run)) && run[count-1].Flow == mir.Onward; count++ {
		next := run[count]
		if next.Cond != first && next.Cond != first.Not() || !m.needsGuard(next, hinted) || hinted && next.Hint.OpensIT {
			break
		}
		mask |= int32(next.Cond-1) & 1 << (4 - count)
	}
	it := inst(opIT, mir.Imm(int32(first-1)), mir.Imm(mask|1<<(4-count)))
	it.Origin = run[0].Origin
	return it, count
}

// Relax returns what replaces a branch that cannot reach.
func (m *Machine) Relax(in *mir.Inst, live mir.RegSet, past *mir.Block) []*mir.Inst {
	far := m.Jump(in.Find(mir.KindBlock).Block())
	switch {
	case in.Flow == mir.Test && live&mir.Flags == 0 && m.has(hasThumb2):
		return m.compareAndBranch(in)
	case in.Conditional():
		skip := in.Clone()
		skip.Hint, skip.Notes = mir.Hint{}, nil
		m.Invert(skip)
		*skip.Find(mir.KindBlock) = mir.BlockAt(past)
		return []*mir.Inst{skip, far}
	case in.Op == opB && m.thumb1() && !live.Has(lr):
		far.Op, far.Writes = opBL, stateLR
		return []*mir.Inst{far}
	}
	return nil
}

// compareAndBranch is the long way to write cbz or cbnz.
func (m *Machine) compareAndBranch(in *mir.Inst) []*mir.Inst {
	cmp, branch := inst(opCMP, in.Args[0], mir.Imm(0)), m.Jump(in.Args[1].Block())
	if cmp.Writes, branch.Cond = mir.Flags, mir.EQ; in.Op == opCBNZ {
		branch.Cond = mir.NE
	}
	cmp.Origin, branch.Origin = in.Origin, in.Origin
	return []*mir.Inst{cmp, branch}
}

// Invert makes a conditional branch test the opposite, and reports whether it could.
func (*Machine) Invert(in *mir.Inst) bool {
	switch {
	case in.Op == opCBZ:
		in.Op = opCBNZ
	case in.Op == opCBNZ:
		in.Op = opCBZ
	case in.Flow == mir.Jump:
		in.Cond = in.Cond.Not()
	default:
		return false
	}
	return true
}

// Reach is how far an instruction can be from its constant.
func (m *Machine) Reach(in *mir.Inst) mir.Reach {
	const words, bytes, twelveBits = 1020, 255, 4095
	limit := int32(twelveBits)
	switch {
	case m.thumb1():
		return mir.Reach{Near: words, Ahead: words}
	case in.Op.Is(mir.Effect), in.Op == opLDRD && m.codec.thumb, in.Op == opADR && !m.codec.thumb:
		limit = words
	case !m.codec.thumb && in.Op != opLDR && in.Op != opLDRB:
		limit = bytes
	}
	reach := mir.Reach{Near: limit, Ahead: limit, Behind: limit}
	if m.codec.thumb && (in.Op == opLDR || in.Op == opADR) && lowRegs.Has(in.Args[0].Reg) {
		reach.Near = words
	}
	return reach
}
