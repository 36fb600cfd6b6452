package dwarfedit

import (
	"github.com/zrelink/zrelink/internal/dwarfobj"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Where DWARF's numbers for floating-point registers start. Each has 32.
const (
	mipsFloats = 32
	armSingles = 64
	armDoubles = 256
)

// movedFloat is the first word of a floating-point register, if that may not hold what
// it did in the input.
func (t *translator) movedFloat(reg int64) (mir.Reg, bool) {
	switch first := reg &^ 31; {
	case t.fn.Frame == nil || !t.fn.Frame.FloatsMoved:
	case t.cpu.delaySlots:
		return mir.Reg(reg - first), first == mipsFloats
	case first == armSingles:
		return mir.Reg(reg - first), true
	case first == armDoubles:
		return mir.Reg(2 * (reg - first)), true
	}
	return 0, false
}

// floatRegister is the floating-point register that now holds some bytes of the input.
func (t *translator) floatRegister(old mir.Location, size uint32) (int64, bool) {
	if t.fn.Frame == nil || !t.fn.Frame.FloatsMoved || t.fn.Values == nil || size != wordSize && size != 2*wordSize {
		return 0, false
	}
	a := t.ask(question{old: old, size: size})
	switch word, ok := a.now.Float(); {
	case !a.ok || !ok:
		return 0, false
	case t.cpu.delaySlots: // what an odd register is depends on the FPU's mode
		return mipsFloats + int64(word), word%2 == 0
	case size == wordSize:
		return armSingles + int64(word), word < 32
	default:
		return armDoubles + int64(word/2), true
	}
}

func readsRegister(op dwarfobj.Op) bool {
	return op.Code == dwarfobj.OpRegx || op.Code == dwarfobj.OpBregx || op.Code == dwarfobj.OpRegvalType || op.Code == dwarfobj.OpGNURegval
}

// floatValue translates an operation that reads a floating-point register.
func (t *translator) floatValue(op dwarfobj.Op, word mir.Reg) bool {
	if op.Code == dwarfobj.OpRegx || op.Code == dwarfobj.OpBregx {
		return false // its size is not known
	}
	reg, ok := t.floatRegister(mir.InFloat(word), dwarfobj.SizeOf(t.unit.EntryAt(uint64(op.Args[1]))))
	t.emit(op.Code, reg, op.Args[1])
	return ok
}
