package arm32

import (
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/isa"
)

// coprocessorRows is the coprocessor space, VFP included, as A32 has it.
func coprocessorRows() []row {
	return slices.Concat(
		needing(hasVFP, eachPrecision(vfpArithmeticRows()), vfpTransferRows(), vfpMemoryRows()),
		needing(hasCoprocessors, genericCoprocessorRows()))
}

// A row for both precisions has F in its names and operands, and z in its pattern.
var (
	asSingle = strings.NewReplacer("Fd", "s.dD", "Fn", "s.nN", "Fm", "s.mM")
	asDouble = strings.NewReplacer("Fd", "d.Dd", "Fn", "d.Nn", "Fm", "d.Mm")
)

func eachPrecision(rows []row) []row {
	both := make([]row, 0, 2*len(rows))
	for _, r := range rows {
		single, double := r.drawing("z", "0"), r.drawing("z", "1")
		single.names, single.operands = strings.ReplaceAll(r.names, "F", "f32"), asSingle.Replace(r.operands)
		double.names, double.operands = strings.ReplaceAll(r.names, "F", "f64"), asDouble.Replace(r.operands)
		both = append(both, single, double)
	}
	return both
}

func inBothPrecisions(names string) string {
	return strings.ReplaceAll(names, "F", "f32") + " " + strings.ReplaceAll(names, "F", "f64")
}

// The conversions from and to fixed point.
const (
	fixedPoint16 = "vcvt.F.s16 vcvt.F.u16 vcvt.s16.F vcvt.u16.F"
	fixedPoint32 = "vcvt.F.s32_fixed vcvt.F.u32_fixed vcvt.s32.F_fixed vcvt.u32.F_fixed"
)

func vfpArithmeticRows() []row {
	return []row{
		{"vmla.F vmls.F vnmls.F vnmla.F", "=Fd, Fn, Fm, Fd", "cccc 1110 0D0o nnnn dddd 101z NoM0 mmmm", 0, 0},
		{"vmul.F vnmul.F vadd.F vsub.F", "=Fd, Fn, Fm", "cccc 1110 0D1o nnnn dddd 101z NoM0 mmmm", 0, 0},
		{"vdiv.F", "=Fd, Fn, Fm", "cccc 1110 1D00 nnnn dddd 101z N0M0 mmmm", 0, 0},
		{"- - vfnms.F vfnma.F vfma.F vfms.F", "=Fd, Fn, Fm, Fd", "cccc 1110 1Doo nnnn dddd 101z NoM0 mmmm", 0, 0},
		{"vmov.F_imm", "=Fd, #i", "cccc 1110 1D11 iiii dddd 101z 0000 iiii", 0, 0},
		{"vmov.F vabs.F vneg.F vsqrt.F", "=Fd, Fm", "cccc 1110 1D11 000o dddd 101z o1M0 mmmm", 0, 0},
		{"vcmp.F vcmpe.F", "Fd, Fm", "cccc 1110 1D11 0100 dddd 101z o1M0 mmmm", 0, 0},
		{"vcmp.F vcmpe.F", "Fd, #0", "cccc 1110 1D11 0101 dddd 101z o100 0000", 0, 0},

		{"vcvtb.F.f16 vcvtt.F.f16", "=Fd, s.mM", "cccc 1110 1D11 0010 dddd 101z o1M0 mmmm", 0, 0},
		{"vcvtb.f16.F vcvtt.f16.F", "=s.dD, Fm", "cccc 1110 1D11 0011 dddd 101z o1M0 mmmm", 0, 0},
		{"vcvt.F.u32 vcvt.F.s32", "=Fd, s.mM", "cccc 1110 1D11 1000 dddd 101z o1M0 mmmm", 0, 0},
		{"vcvtr.u32.F vcvt.u32.F vcvtr.s32.F vcvt.s32.F", "=s.dD, Fm", "cccc 1110 1D11 110o dddd 101z o1M0 mmmm", 0, 0},
		{fixedPoint16, "=Fd, Fd, #from16(ij)", "cccc 1110 1D11 1o1o dddd 101z 01j0 iiii", 0, 0},
		{fixedPoint32, "=Fd, Fd, #from32(ij)", "cccc 1110 1D11 1o1o dddd 101z 11j0 iiii", 0, 0},

		{"vrintr.F vrintz.F vrintx.F", "=Fd, Fm", "cccc 1110 1D11 011o dddd 101z o1M0 mmmm", hasV8, 0},
		{"vseleq.F vselvs.F vselge.F vselgt.F", "=Fd, Fn, Fm", "1111 1110 0Doo nnnn dddd 101z N0M0 mmmm", hasV8, isa.OutsideIT},
		{"vmaxnm.F vminnm.F", "=Fd, Fn, Fm", "1111 1110 1D00 nnnn dddd 101z NoM0 mmmm", hasV8, isa.OutsideIT},
		{"vrinta.F vrintn.F vrintp.F vrintm.F", "=Fd, Fm", "1111 1110 1D11 10oo dddd 101z 01M0 mmmm", hasV8, isa.OutsideIT},
		{prefixed("vcvta vcvtn vcvtp vcvtm", ".u32.F .s32.F"), "=s.dD, Fm", "1111 1110 1D11 11oo dddd 101z o1M0 mmmm", hasV8, isa.OutsideIT},
	}
}

func vfpTransferRows() []row {
	return []row{
		{"vcvt.f64.f32", "=d.Dd, s.mM", "cccc 1110 1D11 0111 dddd 1010 11M0 mmmm", 0, 0},
		{"vcvt.f32.f64", "=s.dD, d.Mm", "cccc 1110 1D11 0111 dddd 1011 11M0 mmmm", 0, 0},

		{"vmov_to_s", "=s.nN, t", "cccc 1110 0000 nnnn tttt 1010 N001 0000", 0, 0},
		{"vmov_from_s", "=t, s.nN", "cccc 1110 0001 nnnn tttt 1010 N001 0000", 0, 0},
		{"vmov_to_ss", "={s.singles(mM00000010)}, t, u", "cccc 1100 0100 uuuu tttt 1010 00M1 mmmm", 0, 0},
		{"vmov_from_ss", "=t, =u, {s.singles(mM00000010)}; t!=u", "cccc 1100 0101 uuuu tttt 1010 00M1 mmmm", 0, 0},
		{"vmov_to_d", "=d.Mm, t, u", "cccc 1100 0100 uuuu tttt 1011 00M1 mmmm", 0, 0},
		{"vmov_from_d", "=t, =u, d.Mm; t!=u", "cccc 1100 0101 uuuu tttt 1011 00M1 mmmm", 0, 0},
		{"vmsr", "#writable(r), t", "cccc 1110 1110 rrrr tttt 1010 0001 0000", 0, 0},
		{"vmrs", "=t, #r", "cccc 1110 1111 rrrr tttt 1010 0001 0000", 0, 0},
		{"vmrs_flags", "", "cccc 1110 1111 0001 1111 1010 0001 0000", 0, 0},

		{"vmov.32_to_lane", "=d.Nn, #x, t", "cccc 1110 00x0 nnnn tttt 1011 N001 0000", 0, 0},
		{"vmov.16_to_lane", "=d.Nn, #x, t", "cccc 1110 00x0 nnnn tttt 1011 Nx11 0000", hasNEON, 0},
		{"vmov.8_to_lane", "=d.Nn, #x, t", "cccc 1110 01x0 nnnn tttt 1011 Nxx1 0000", hasNEON, 0},
		{"vmov.32_from_lane", "=t, d.Nn, #x", "cccc 1110 00x1 nnnn tttt 1011 N001 0000", 0, 0},
		{"vmov.s16 vmov.u16", "=t, d.Nn, #x", "cccc 1110 o0x1 nnnn tttt 1011 Nx11 0000", hasNEON, 0},
		{"vmov.s8 vmov.u8", "=t, d.Nn, #x", "cccc 1110 o1x1 nnnn tttt 1011 Nxx1 0000", hasNEON, 0},
		{"vdup.32 vdup.16 vdup.8", "=d.Nn, t", "cccc 1110 1o00 nnnn tttt 1011 N0o1 0000", hasNEON, 0},
		{"vdup.32 vdup.16 vdup.8", "=q.Nn, t", "cccc 1110 1o10 nnn0 tttt 1011 N0o1 0000", hasNEON, 0},
	}
}

func vfpMemoryRows() []row {
	const singles, doubles, lowDoubles = "{s.singles(dDi)}", "{d.doubles(Dd0i)}", "{lowd.doubles(Dd0i)}"
	rows := []row{
		{"vldr.32", "=s.dD, nopc.n, #offset(Ui00)", "cccc 1101 UD01 nnnn dddd 1010 iiii iiii", 0, 0},
		{"vldr.64", "=d.Dd, nopc.n, #offset(Ui00)", "cccc 1101 UD01 nnnn dddd 1011 iiii iiii", 0, 0},
		{"vldr.32", "=s.dD, @literal(Ui00), #0", "cccc 1101 UD01 1111 dddd 1010 iiii iiii", 0, 0},
		{"vldr.64", "=d.Dd, @literal(Ui00), #0", "cccc 1101 UD01 1111 dddd 1011 iiii iiii", 0, 0},
		{"vstr.32", "s.dD, nopc.n, #offset(Ui00)", "cccc 1101 UD00 nnnn dddd 1010 iiii iiii", 0, 0},
		{"vstr.64", "d.Dd, nopc.n, #offset(Ui00)", "cccc 1101 UD00 nnnn dddd 1011 iiii iiii", 0, 0},
		{"vpush", singles, "cccc 1101 0D10 1101 dddd 1010 iiii iiii", 0, 0},
		{"vpush", doubles, "cccc 1101 0D10 1101 dddd 1011 iiii iii0", 0, 0},
		{"vpop", "=" + singles, "cccc 1100 1D11 1101 dddd 1010 iiii iiii", 0, 0},
		{"vpop", "=" + doubles, "cccc 1100 1D11 1101 dddd 1011 iiii iii0", 0, 0},
	}
	for _, kind := range []struct{ upward, downward, list, rest string }{
		{"vstmia", "vstmdb", singles, "0 nnnn dddd 1010 iiii iiii"},
		{"vstmia", "vstmdb", doubles, "0 nnnn dddd 1011 iiii iii0"},
		{"fstmiax", "fstmdbx", lowDoubles, "0 nnnn dddd 1011 iiii iii1"},
		{"vldmia", "vldmdb", "=" + singles, "1 nnnn dddd 1010 iiii iiii"},
		{"vldmia", "vldmdb", "=" + doubles, "1 nnnn dddd 1011 iiii iii0"},
		{"fldmiax", "fldmdbx", "=" + lowDoubles, "1 nnnn dddd 1011 iiii iii1"},
	} {
		operands := "nopc.n, " + kind.list
		rows = append(rows, optionalWriteback(row{kind.upward, operands, "cccc 1100 1DW" + kind.rest, 0, 0}, 0)...)
		rows = append(rows, row{kind.downward, operands, "cccc 1101 0D1" + kind.rest, 0, 0}.updatingBase(isa.PostIndexed))
	}
	return rows
}

func genericCoprocessorRows() []row {
	const address = "#coprocessor(p), #d, nopc.n, "
	rows := slices.Concat([]row{
		{"cdpV", "#coprocessor(p), #a, #d, #n, #m, #b", "cccc 1110 aaaa nnnn dddd pppp bbb0 mmmm", 0, 0},
		{"mcrV", "t, #coprocessor(p), #a, #n, #m, #b", "cccc 1110 aaa0 nnnn tttt pppp bbb1 mmmm", 0, 0},
		{"mrcV", "=t, #coprocessor(p), #a, #n, #m, #b", "cccc 1110 aaa1 nnnn tttt pppp bbb1 mmmm", 0, 0},
		{"mrcV_flags", "#coprocessor(p), #a, #n, #m, #b", "cccc 1110 aaa1 nnnn 1111 pppp bbb1 mmmm", 0, 0},
		{"mcrrV", "t, u, #coprocessor(p), #a, #m", "cccc 1100 0100 uuuu tttt pppp aaaa mmmm", 0, 0},
		{"mrrcV", "=t, =u, #coprocessor(p), #a, #m; t!=u", "cccc 1100 0101 uuuu tttt pppp aaaa mmmm", 0, 0},
		{"stcV ldcV stcVl ldcVl", address + "#offset(Ui00)", "cccc 1101 Uo0o nnnn dddd pppp iiii iiii", 0, 0},
		{"stcV_option ldcV_option stcVl_option ldcVl_option", address + "#i", "cccc 1100 1o0o nnnn dddd pppp iiii iiii", 0, 0},
	}, preAndPost(row{"stcV ldcV stcVl ldcVl", address + "#offset(Ui00)", "cccc 110P Uo1o nnnn dddd pppp iiii iiii", 0, 0}))

	// Each has a second version, V in its names, that takes no condition.
	for i, r := range rows {
		rows[i].names, r.names = strings.ReplaceAll(r.names, "V", ""), strings.ReplaceAll(r.names, "V", "2")
		rows = append(rows, r.drawing("cccc", "1111"))
	}
	return rows
}

// vectorRows is NEON, given the first byte of its data processing and of its
// element loads and stores.
func vectorRows(data, memory string) []row {
	return []row{
		{"neon", "#i", data + " iiii iiii iiii iiii iiii iiii", hasNEON, 0},
		{"vstn vldn", "#i, nopc.n", memory + " iio0 nnnn iiii iiii iiii 1111", hasNEON, 0},
		{"vstn vldn", "#i, nopc.n, =nopc.n", memory + " iio0 nnnn iiii iiii iiii 1101", hasNEON, isa.PostIndexed},
		{"vstn vldn", "#i, nopc.n, neither.m, =nopc.n", memory + " iio0 nnnn iiii iiii iiii mmmm", hasNEON, isa.PostIndexed},
	}
}
