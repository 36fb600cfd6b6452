package mips32

import (
	"debug/elf"
	"errors"
	"slices"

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

// Return is a return through $ra.
func (*Machine) Return() *mir.Inst {
	return &mir.Inst{Op: opJR, Args: []mir.Operand{mir.Use(ra)}, Flow: mir.Return}
}

// Nop does nothing.
func (*Machine) Nop() *mir.Inst { return inst(opNOP) }

// Delayed reports whether an instruction has a delay slot.
func (*Machine) Delayed(in *mir.Inst) bool { return in.Flow != mir.Onward && in.Flow != mir.Halt }

// Invert makes a conditional branch test the opposite, and reports whether it could.
func (*Machine) Invert(in *mir.Inst) bool {
	if !isTest(in.Op) {
		return false
	}
	in.Op = opposites[in.Op]
	return true
}

// Finish makes a function ready for the encoder.
func (m *Machine) Finish(fn *mir.Func, slots mir.Slots) error {
	if slots == mir.SlotsAsHinted {
		rejoinSlots(fn)
	}
	fn.MakeJumps(m.Jump)
	for _, in := range fn.Insts() {
		if in.Op == mir.Copy {
			in.Op, in.Args = opOR, append(fn.Operands(3)[:0], in.Args[0], in.Args[1], mir.Use(zero))
		}
		if slots != mir.SlotsAsHinted {
			in.Hint.InSlot, in.Hint.Likely = false, false
		}
	}
	if err := splitGPDisp(fn); err != nil {
		return err
	}
	if slots == mir.SlotsFilled {
		m.fillSlots(fn)
	}
	for _, b := range fn.Blocks {
		for i := 0; i < len(b.Insts); i++ {
			if in := b.Insts[i]; m.Delayed(in) && !hasSlot(b, i) {
				nop := fn.NewInst(opNOP, in.Origin)
				nop.Hint.InSlot, nop.Framing, nop.Notes, in.Notes = true, in.Framing, in.Notes, nil
				b.Insert(i, nop)
				i++
			}
		}
	}
	return nil
}

// splitGPDisp puts the load of _gp_disp first in its function.
func splitGPDisp(fn *mir.Func) error {
	var before mir.RegSet
	straight := true
	for _, b := range fn.Blocks {
		straight = straight && len(b.Preds) == min(b.ID, 1)
		for i, in := range b.Insts {
			if in.Op != opGPDisp && !straight {
				continue
			}
			if in.Op != opGPDisp {
				before |= in.Defs() | in.Uses()
				straight = in.Flow == mir.Onward
				continue
			}
			dst := in.Args[0]
			if !straight || before.Has(dst.Reg) {
				return errors.New("the load of _gp_disp cannot come first")
			}
			upper, lower := in.Derive(opLUI, mir.Def(dst.Reg), in.Args[1]), in.Derive(opADDIU, dst, mir.Use(dst.Reg), in.Args[2])
			upper.Glued, lower.Glued, lower.Origin = true, true, in.Origin+4
			if fn.Frame != nil {
				upper.Framing, lower.Framing = &mir.Framing{}, &mir.Framing{}
			}
			notes := in.Notes
			b.Insts = slices.Delete(b.Insts, i, i+1)
			b.NoteAt(i, notes)
			fn.Blocks[0].Insert(0, upper, lower)
			return nil
		}
	}
	return nil
}

// Encode writes an instruction.
func (m *Machine) Encode(dst []byte, in *mir.Inst, at mir.Site) int {
	args := in.Explicit()
	if i := slices.IndexFunc(args, func(arg mir.Operand) bool { return arg.Kind == mir.KindRef || in.Op == opJ }); i >= 0 {
		var space [mir.MaxShapeOperands]mir.Operand
		plain := *in
		plain.Args = append(space[:0], args...)
		if plain.Args[i] = mir.Imm(0); in.Op == opB || in.Op == opBAL {
			plain.Args[i] = mir.Address(at.Offset)
		}
		return m.codec.encode(dst, &plain, context{at.Offset})
	}
	return m.codec.encode(dst, in, context{at.Offset})
}

// Relocation is the type that a reference has. A j needs one even within a function.
func (*Machine) Relocation(in *mir.Inst, ref *mir.Ref, _ mir.Site) uint32 {
	switch {
	case ref != nil:
		return ref.Type
	case in.Op == opJ:
		return uint32(elf.R_MIPS_26)
	}
	return 0
}

// Fill pads with nops.
func (*Machine) Fill(dst []byte) { clear(dst) }

// Guard is nil: nothing is predicated.
func (*Machine) Guard([]*mir.Inst, bool) (*mir.Inst, int) { return nil, 0 }

// Relax is nil: a function that outgrows a branch's 128 KiB keeps its code.
func (*Machine) Relax(*mir.Inst, mir.RegSet, *mir.Block) []*mir.Inst { return nil }

// Reach is none: there are no pools.
func (*Machine) Reach(*mir.Inst) mir.Reach { return mir.Reach{} }

// TableLayout is none: jump tables are in data sections.
func (*Machine) TableLayout(mir.TableFormat) mir.TableLayout { return mir.TableLayout{} }

// WidenTable is false, for the same reason.
func (*Machine) WidenTable(*mir.Inst) bool { return false }
