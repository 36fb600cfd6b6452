package mips32

import (
	"debug/elf"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// SharesGlobalPointer reports whether the object takes $gp to be the same everywhere.
func (t *Target) SharesGlobalPointer() bool { return !t.cpu.abiCalls }

// LoadsAddress reports whether an instruction leaves its reference's whole address in
// its first operand, or only the upper half.
func (*Machine) LoadsAddress(in *mir.Inst) (whole, upper bool) {
	ref := in.Find(mir.KindRef).Ref()
	if part, _ := partHeld(ref.Type, ref.Symbol); part == upperAddend {
		return false, true
	}
	typ := elf.R_MIPS(ref.Type)
	return in.Op == opADDIU && typ == elf.R_MIPS_LO16 || in.Op == opLW && (typ == elf.R_MIPS_CALL16 || typ == elf.R_MIPS_GOT16), false
}

// localGP is the linker's name for the global pointer of the object that names it, which
// need not be every object's.
var localGP = &object.Symbol{Name: "__gnu_local_gp", Bind: elf.STB_GLOBAL}

// MakeAbsolute turns a position-independent function into one for a fixed address. What it
// loads from the GOT becomes immediates, so that it seldom needs a global pointer.
func (m *Machine) MakeAbsolute(fn *mir.Func, absolute func(mir.Ref) (mir.Ref, bool)) {
	t := traceGP(fn)
	if t == nil || !m.cpu.pic {
		return
	}
	for _, b := range fn.Blocks {
		b.Rewrite(func(in *mir.Inst, emit func(*mir.Inst)) {
			for _, made := range withoutGOT(in, absolute) {
				emit(made)
			}
		})
	}
	// To make it anew for a few uses, such as a jump table's, is shorter than to keep it.
	const mostRemade = 3
	uses := 0
	remakes := func(in *mir.Inst) bool {
		return in != t.save && (in.Uses() &^ in.Reads).Has(gp) && t.holders.At(in).Has(gp)
	}
	for _, in := range fn.Insts() {
		if remakes(in) {
			uses++
		}
	}
	pointer := mir.Ref{Symbol: localGP, New: true}
	for _, b := range fn.Blocks {
		b.Rewrite(func(in *mir.Inst, emit func(*mir.Inst)) {
			made := []*mir.Inst{in}
			if in == t.setup {
				made = loadHalves(in, in.Args[0], pointer, elf.R_MIPS_HI16, elf.R_MIPS_LO16)
			} else if uses <= mostRemade && remakes(in) {
				made = append(loadHalves(in, mir.Def(gp), pointer, elf.R_MIPS_HI16, elf.R_MIPS_LO16), in)
			}
			for _, one := range made {
				emit(one)
			}
		})
	}
	// Elsewhere the save shows where the outgoing arguments end, and promotion removes it.
	if t.dropIdleReloads() && !hasFixedFrame(fn) {
		for _, b := range fn.Blocks {
			b.Remove(func(in *mir.Inst) bool { return in == t.save })
		}
	}
}

// withoutGOT returns what gives the same value as an instruction that may load from the GOT.
func withoutGOT(in *mir.Inst, absolute func(mir.Ref) (mir.Ref, bool)) []*mir.Inst {
	if in.Op != opLW || in.Args[2].Kind != mir.KindRef {
		return []*mir.Inst{in}
	}
	typ := elf.R_MIPS(in.Args[2].Ref().Type)
	ref, ok := absolute(*in.Args[2].Ref())
	switch {
	case !ok:
	case typ == elf.R_MIPS_GOT16 && ref.Symbol.Bind == elf.STB_LOCAL: // the entry is the upper half
		ref.Type = uint32(elf.R_MIPS_HI16)
		return []*mir.Inst{in.Derive(opLUI, in.Args[0], mir.RefTo(&ref))}
	case ref.Addend != 0:
	case typ == elf.R_MIPS_GOT16 || typ == elf.R_MIPS_CALL16:
		return loadHalves(in, in.Args[0], ref, elf.R_MIPS_HI16, elf.R_MIPS_LO16)
	case typ == elf.R_MIPS_TLS_GOTTPREL:
		return loadHalves(in, in.Args[0], ref, elf.R_MIPS_TLS_TPREL_HI16, elf.R_MIPS_TLS_TPREL_LO16)
	}
	return []*mir.Inst{in}
}

// loadHalves makes a relocated value in two instructions that stand for one.
func loadHalves(from *mir.Inst, dst mir.Operand, ref mir.Ref, upper, lower elf.R_MIPS) []*mir.Inst {
	high, low := ref, ref
	high.Type, low.Type = uint32(upper), uint32(lower)
	return []*mir.Inst{
		from.Derive(opLUI, mir.Def(dst.Reg), mir.RefTo(&high)),
		from.Derive(opADDIU, dst, mir.Use(dst.Reg), mir.RefTo(&low)),
	}
}

// CallAbsolutely makes jal or j of a position-independent call that names its callee. As
// the object stays marked as position-independent, linkers add no stub to set $t9.
func (m *Machine) CallAbsolutely(in *mir.Inst) bool {
	direct := map[*mir.Op]*mir.Op{opJALR: opJAL, opJR: opJ}[in.Op]
	if direct == nil || !m.cpu.pic {
		return false
	}
	to := *in.Find(mir.KindRef).Ref()
	to.Type = uint32(elf.R_MIPS_26)
	in.Op, in.Args = direct, []mir.Operand{mir.RefTo(&to)}
	return true
}
