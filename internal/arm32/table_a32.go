package arm32

import (
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/isa"
)

// a32Rows is A32 outside the coprocessor space. Its default class lacks the pc.
func a32Rows() []row {
	return slices.Concat(a32DataRows(), a32MultiplyRows(), a32MediaRows(), a32AccessRows(), a32OtherMemoryRows(), a32SystemRows())
}

// alsoToPC adds the forms that write the pc. They have no S bit, with which
// they would return from an exception.
func alsoToPC(rows ...row) []row {
	for _, r := range rows {
		r.operands = strings.Replace(r.operands, "=d", "=pc", 1)
		rows = append(rows, r.drawing("S", "0").drawing("dddd", "1111"))
	}
	return rows
}

func a32DataRows() []row {
	const binary = "and eor sub rsb add adc sbc rsc - - - - orr - bic"
	const compare = "tst teq cmp cmn"
	return slices.Concat([]row{
		{"adr", "=any.d, @rotated(i)", "cccc 0010 1000 1111 dddd iiii iiii iiii", 0, 0},
		{"adr", "=any.d, @rotatedBehind(i)", "cccc 0010 0100 1111 dddd iiii iiii iiii", 0, 0},
	}, alsoToPC([]row{
		{binary, "=d, any.n, #rotated(i)", "cccc 001o oooS nnnn dddd iiii iiii iiii", 0, 0},
		{binary, "=d, any.n, any.m<shift(iy)", "cccc 000o oooS nnnn dddd iiii iyy0 mmmm", 0, 0},
		{"mov mvn", "=d, #rotated(i)", "cccc 0011 1o1S 0000 dddd iiii iiii iiii", 0, 0},
		{"mov", "=d, any.m", "cccc 0001 101S 0000 dddd 0000 0000 mmmm", 0, 0},
		{"mvn", "=d, any.m<shift(iy)", "cccc 0001 111S 0000 dddd iiii iyy0 mmmm", 0, 0},
		{"lsl - - ror", "=d, any.m, #nonzero(i)", "cccc 0001 101S 0000 dddd iiii ioo0 mmmm", 0, 0},
		{"- lsr asr", "=d, any.m, #upTo32(i)", "cccc 0001 101S 0000 dddd iiii ioo0 mmmm", 0, 0},
		{"rrx", "=d, any.m", "cccc 0001 101S 0000 dddd 0000 0110 mmmm", 0, 0},
	}...), []row{
		{binary, "=d, n, m<by(y), s", "cccc 000o oooS nnnn dddd ssss 0yy1 mmmm", 0, isa.ShiftsByRegister},
		{"mvn", "=d, m<by(y), s", "cccc 0001 111S 0000 dddd ssss 0yy1 mmmm", 0, isa.ShiftsByRegister},
		{"lsl lsr asr ror", "=d, m, s", "cccc 0001 101S 0000 dddd ssss 0oo1 mmmm", 0, isa.ShiftsByRegister},
		{"mov", "=d, m<shift(iy)", "cccc 0001 101S 0000 dddd iiii iyy0 mmmm", 0, isa.EncodeOnly},
		{"mov", "=d, #half(i)", "cccc 0011 0000 iiii dddd iiii iiii iiii", hasMovw, 0},
		{"movt", "=d, d, #half(i)", "cccc 0011 0100 iiii dddd iiii iiii iiii", hasMovw, 0},

		{compare, "any.n, #rotated(i)", "cccc 0011 0oo1 nnnn 0000 iiii iiii iiii", 0, isa.SetsFlags},
		{compare, "any.n, any.m<shift(iy)", "cccc 0001 0oo1 nnnn 0000 iiii iyy0 mmmm", 0, isa.SetsFlags},
		{compare, "n, m<by(y), s", "cccc 0001 0oo1 nnnn 0000 ssss 0yy1 mmmm", 0, isa.SetsFlags | isa.ShiftsByRegister},

		{"b bl", "@signed(i00)", "cccc 101o iiii iiii iiii iiii iiii iiii", 0, 0},
		{"blx_imm", "@signed(ih0)", "1111 101h iiii iiii iiii iiii iiii iiii", hasV5, 0},
		{"bx", "any.m", "cccc 0001 0010 1111 1111 1111 0001 mmmm", 0, 0},
		{"blx", "m", "cccc 0001 0010 1111 1111 1111 0011 mmmm", hasV5, 0},
	})
}

func a32MultiplyRows() []row {
	const long = "=l, =h, n, m, l, h; l!=h"
	return slices.Concat(unless(hasV6, "d!=n", []row{
		{"mul", "=d, n, m", "cccc 0000 000S dddd 0000 mmmm 1001 nnnn", 0, 0},
		{"mla", "=d, n, m, a", "cccc 0000 001S dddd aaaa mmmm 1001 nnnn", 0, 0},
	}...), unless(hasV6, "l!=n h!=n", []row{
		{"umull smull", "=l, =h, n, m; l!=h", "cccc 0000 1o0S hhhh llll mmmm 1001 nnnn", 0, 0},
		{"umlal smlal", long, "cccc 0000 1o1S hhhh llll mmmm 1001 nnnn", 0, 0},
	}...), []row{
		{"umaal", long, "cccc 0000 0100 hhhh llll mmmm 1001 nnnn", hasV6, 0},
		{"mls", "=d, n, m, a", "cccc 0000 0110 dddd aaaa mmmm 1001 nnnn", hasThumb2, 0},
		{"sdiv udiv", "=d, n, m", "cccc 0111 00o1 dddd 1111 mmmm 0001 nnnn", hasARMDiv, 0},

		{"smlabb smlatb smlabt smlatt", "=d, n, m, a", "cccc 0001 0000 dddd aaaa mmmm 1oo0 nnnn", hasV5E, 0},
		{"smlawb smlawt", "=d, n, m, a", "cccc 0001 0010 dddd aaaa mmmm 1o00 nnnn", hasV5E, 0},
		{"smulwb smulwt", "=d, n, m", "cccc 0001 0010 dddd 0000 mmmm 1o10 nnnn", hasV5E, 0},
		{"smlalbb smlaltb smlalbt smlaltt", long, "cccc 0001 0100 hhhh llll mmmm 1oo0 nnnn", hasV5E, 0},
		{"smulbb smultb smulbt smultt", "=d, n, m", "cccc 0001 0110 dddd 0000 mmmm 1oo0 nnnn", hasV5E, 0},

		{"smlad smladx smlsd smlsdx", "=d, n, m, a", "cccc 0111 0000 dddd aaaa mmmm 0oo1 nnnn", hasV6, 0},
		{"smuad smuadx smusd smusdx", "=d, n, m", "cccc 0111 0000 dddd 1111 mmmm 0oo1 nnnn", hasV6, 0},
		{"smlald smlaldx smlsld smlsldx", long, "cccc 0111 0100 hhhh llll mmmm 0oo1 nnnn", hasV6, 0},
		{"smmla smmlar - - - - smmls smmlsr", "=d, n, m, a", "cccc 0111 0101 dddd aaaa mmmm ooo1 nnnn", hasV6, 0},
		{"smmul smmulr", "=d, n, m", "cccc 0111 0101 dddd 1111 mmmm 00o1 nnnn", hasV6, 0},
		{"usada8", "=d, n, m, a", "cccc 0111 1000 dddd aaaa mmmm 0001 nnnn", hasV6, 0},
		{"usad8", "=d, n, m", "cccc 0111 1000 dddd 1111 mmmm 0001 nnnn", hasV6, 0},
	})
}

func a32MediaRows() []row {
	const lanes = "add16 asx sax sub16 add8 - - sub8"
	return []row{
		{prefixed("s u", lanes), "=d, n, m", "cccc 0110 0o01 nnnn dddd 1111 ooo1 mmmm", hasV6, 0},
		{prefixed("q sh uq uh", lanes), "=d, n, m", "cccc 0110 0o1o nnnn dddd 1111 ooo1 mmmm", hasV6, 0},
		{"sel", "=d, n, m", "cccc 0110 1000 nnnn dddd 1111 1011 mmmm", hasV6, 0},
		{"pkhbt", "=d, n, m<shift(i00)", "cccc 0110 1000 nnnn dddd iiii i001 mmmm", hasV6, 0},
		{"pkhtb", "=d, n, m<shift(i10)", "cccc 0110 1000 nnnn dddd iiii i101 mmmm", hasV6, 0},

		{"qadd qsub qdadd qdsub", "=d, m, n", "cccc 0001 0oo0 nnnn dddd 0000 0101 mmmm", hasV5E, 0},
		{"ssat", "=d, #plus1(w), n<shift(iy0)", "cccc 0110 101w wwww dddd iiii iy01 nnnn", hasV6, 0},
		{"usat", "=d, #w, n<shift(iy0)", "cccc 0110 111w wwww dddd iiii iy01 nnnn", hasV6, 0},
		{"ssat16", "=d, #plus1(w), n", "cccc 0110 1010 wwww dddd 1111 0011 nnnn", hasV6, 0},
		{"usat16", "=d, #w, n", "cccc 0110 1110 wwww dddd 1111 0011 nnnn", hasV6, 0},

		{"sxtb16 - sxtb sxth uxtb16 - uxtb uxth", "=d, m<rotation(r000)", "cccc 0110 1ooo 1111 dddd rr00 0111 mmmm", hasV6, 0},
		{"sxtab16 - sxtab sxtah uxtab16 - uxtab uxtah", "=d, n, m<rotation(r000)", "cccc 0110 1ooo nnnn dddd rr00 0111 mmmm", hasV6, 0},
		{"rev rev16 - revsh", "=d, m", "cccc 0110 1o11 1111 dddd 1111 o011 mmmm", hasV6, 0},
		{"rbit", "=d, m", "cccc 0110 1111 1111 dddd 1111 0011 mmmm", hasThumb2, 0},
		{"clz", "=d, m", "cccc 0001 0110 1111 dddd 1111 0001 mmmm", hasV5, 0},
		{"sbfx ubfx", "=d, n, #p, #count(w)", "cccc 0111 1o1w wwww dddd pppp p101 nnnn", hasThumb2, 0},
		{"bfi", "=d, n, #p, #top(w), d", "cccc 0111 110w wwww dddd pppp p001 nnnn", hasThumb2, 0},
		{"bfc", "=d, #p, #top(w), d", "cccc 0111 110w wwww dddd pppp p001 1111", hasThumb2, 0},
		{"crc32b crc32cb crc32h crc32ch crc32w crc32cw", "=d, n, m", "1110 0001 0oo0 nnnn dddd 00o0 0100 mmmm", hasV8, 0},
	}
}

// a32AccessRows is each load and store of one or two registers in each mode.
func a32AccessRows() []row {
	// A mode's patterns have xxx for bits 22 to 20, and xx for bits 6 and 5.
	type modes struct{ immediate, index, register string }
	word := modes{"cccc 010P Uxxx nnnn tttt iiii iiii iiii", "m<index(Uiy)", "cccc 011P Uxxx nnnn tttt iiii iyy0 mmmm"}
	extra := modes{"cccc 000P U1xx nnnn tttt iiii 1xx1 iiii", "m<index(U0000000)", "cccc 000P U0xx nnnn tttt 0000 1xx1 mmmm"}

	var rows []row
	for _, kind := range []struct {
		modes
		names, unprivileged, data, high, low string
		// indexRules holds for any index register, and baseRules with writeback.
		indexRules, baseRules string
		needs                 features
	}{
		{word, "ldr", "ldrt", "=any.t", "0W1", "", "", "t!=n", 0},
		{word, "str", "strt", "any.t", "0W0", "", "", "t!=n", 0},
		{word, "ldrb", "ldrbt", "=t", "1W1", "", "", "t!=n", 0},
		{word, "strb", "strbt", "t", "1W0", "", "", "t!=n", 0},
		{extra, "- ldrh ldrsb ldrsh", "- ldrht ldrsbt ldrsht", "=t", "W1", "oo", "", "t!=n", 0},
		{extra, "strh", "strht", "t", "W0", "01", "", "t!=n", 0},
		{extra, "ldrd", "", "=t0, =t1", "W0", "10", "t0!=m t1!=m", "t0!=n t1!=n", hasV5E},
		{extra, "strd", "", "t0, t1", "W0", "11", "", "t0!=n t1!=n", hasV5E},
	} {
		access := func(address, pattern string) row {
			r := row{kind.names, kind.data + ", " + address, pattern, kind.needs, 0}
			if strings.Contains(kind.data, "t0") {
				r = r.drawing("tttt", "ttt0")
			}
			return r.drawing("xxx"[:len(kind.high)], kind.high).drawing("xx", kind.low)
		}
		offset := func(r row) row { return r.drawing("P", "1").drawing("W", "0") }
		immediate := access("n, #offset(Ui)", kind.immediate)
		register := access("any.n, "+kind.index, kind.register).obeying(kind.indexRules)
		literal := access("@literal(Ui), #0", kind.immediate).drawing("nnnn", "1111")
		rows = append(rows, offset(immediate), offset(register), offset(literal))

		immediate, register = immediate.obeying(kind.baseRules), register.obeying(kind.baseRules)
		rows = append(rows, preAndPost(immediate)...)
		rows = append(rows, unless(hasV6, "m!=n", preAndPost(register)...)...)
		if kind.unprivileged != "" {
			for _, r := range []row{immediate, register} {
				r.names, r.operands = kind.unprivileged, strings.Replace(r.operands, "=any.t", "=t", 1)
				rows = append(rows, r.drawing("P", "0").drawing("W", "1").updatingBase(isa.PostIndexed))
			}
		}
	}
	return rows
}

func a32OtherMemoryRows() []row {
	return slices.Concat([]row{
		{"push", "nosp.t", "cccc 0101 0010 1101 tttt 0000 0000 0100", 0, 0},
		{"pop", "=nosp.t", "cccc 0100 1001 1101 tttt 0000 0000 0100", 0, 0},
		{"push", "{nosp.r}", "cccc 1001 0010 1101 rrrr rrrr rrrr rrrr", 0, 0},
		{"pop", "={nosp.r}", "cccc 1000 1011 1101 rrrr rrrr rrrr rrrr", 0, 0},
	},
		optionalWriteback(row{"stmda stm stmdb stmib", "n, {any.r}", "cccc 100o o0W0 nnnn rrrr rrrr rrrr rrrr", 0, 0}, isa.BaseFirstInList),
		optionalWriteback(row{"ldmda ldm ldmdb ldmib", "n, ={any.r}", "cccc 100o o0W1 nnnn rrrr rrrr rrrr rrrr", 0, 0}, isa.BaseNotInList),
		[]row{
			{"swp swpb", "=t, m, n; t!=n m!=n", "cccc 0001 0o00 nnnn tttt 0000 1001 mmmm", 0, 0},
			{"ldrex", "=t, n, #0", "cccc 0001 1001 nnnn tttt 1111 1001 1111", hasExclusive, 0},
			{"strex", "=d, t, n, #0; d!=t d!=n", "cccc 0001 1000 nnnn dddd 1111 1001 tttt", hasExclusive, 0},
			{"ldrexb ldrexh", "=t, n", "cccc 0001 11o1 nnnn tttt 1111 1001 1111", hasV6K, 0},
			{"strexb strexh", "=d, t, n; d!=t d!=n", "cccc 0001 11o0 nnnn dddd 1111 1001 tttt", hasV6K, 0},
			{"ldrexd", "=t0, =t1, n", "cccc 0001 1011 nnnn ttt0 1111 1001 1111", hasV6K, 0},
			{"strexd", "=d, t0, t1, n; d!=t0 d!=t1 d!=n", "cccc 0001 1010 nnnn dddd 1111 1001 ttt0", hasV6K, 0},
			{"lda - ldab ldah", "=t, n", "cccc 0001 1oo1 nnnn tttt 1100 1001 1111", hasV8, 0},
			{"stl - stlb stlh", "t, n", "cccc 0001 1oo0 nnnn 1111 1100 1001 tttt", hasV8, 0},
			{"ldaex - ldaexb ldaexh", "=t, n", "cccc 0001 1oo1 nnnn tttt 1110 1001 1111", hasV8, 0},
			{"stlex - stlexb stlexh", "=d, t, n; d!=t d!=n", "cccc 0001 1oo0 nnnn dddd 1110 1001 tttt", hasV8, 0},
			{"ldaexd", "=t0, =t1, n", "cccc 0001 1011 nnnn ttt0 1110 1001 1111", hasV8, 0},
			{"stlexd", "=d, t0, t1, n; d!=t0 d!=t1 d!=n", "cccc 0001 1010 nnnn dddd 1110 1001 ttt0", hasV8, 0},

			{"- pli pldw pld", "n, #offset(Ui)", "1111 010o Uo01 nnnn 1111 iiii iiii iiii", hasV5E, 0},
			{"pli pld", "@literal(Ui), #0", "1111 010o U101 1111 1111 iiii iiii iiii", hasV5E, 0},
			{"- pli pldw pld", "n, m<index(Uiy)", "1111 011o Uo01 nnnn 1111 iiii iyy0 mmmm", hasV5E, 0},
		})
}

func a32SystemRows() []row {
	return slices.Concat([]row{
		{"nop yield wfe wfi sev sevl", "", "cccc 0011 0010 0000 1111 0000 0000 0ooo", hasV6K, 0},
		{"nop", "", "cccc 0001 1010 0000 0000 0000 0000 0000", 0, 0}, // mov r0, r0
		{"csdb", "", "1110 0011 0010 0000 1111 0000 0001 0100", hasV6K, 0},
		{"dbg", "#i", "cccc 0011 0010 0000 1111 0000 1111 iiii", hasV6K, 0},
		{"clrex", "", "1111 0101 0111 1111 1111 0000 0001 1111", hasV6K, 0},
		{"dsb dmb isb", "#i", "1111 0101 0111 1111 1111 0000 01oo iiii", hasBarriers, 0},

		{"svc", "#i", "cccc 1111 iiii iiii iiii iiii iiii iiii", 0, 0},
		{"udf", "#i", "1110 0111 1111 iiii iiii iiii 1111 iiii", 0, 0},
		{"bkpt", "#i", "1110 0001 0010 iiii iiii iiii 0111 iiii", hasV5, 0},
		{"hvc", "#i", "1110 0001 0100 iiii iiii iiii 0111 iiii", hasV6K, 0},
		{"smc", "#i", "cccc 0001 0110 0000 0000 0000 0111 iiii", hasV6K, 0},

		{"mrs", "=d, #source(R000000000000)", "cccc 0001 0R00 1111 dddd 0000 0000 0000", 0, 0},
		{"msr", "#destination(Rk00000000), n", "cccc 0001 0R10 kkkk 1111 0000 0000 nnnn", 0, 0},
		{"msr", "#destination(Rk00000000), #rotated(i)", "cccc 0011 0R10 kkkk 1111 iiii iiii iiii", 0, 0},
		{"cpsie cpsid", "#nonzero(i)", "1111 0001 0000 1o00 0000 000i ii00 0000", hasV6, 0},
		{"cpsie_mode cpsid_mode", "#nonzero(i), #m", "1111 0001 0000 1o10 0000 000i ii0m mmmm", hasV6, 0},
		{"cps", "#m", "1111 0001 0000 0010 0000 0000 000m mmmm", hasV6, 0},

		{"subs_return", "=pc, lr, #rotated(i)", "cccc 0010 0101 1110 1111 iiii iiii iiii", 0, 0},
		{"movs_return", "=pc, m", "cccc 0001 1011 0000 1111 0000 0000 mmmm", 0, 0},
		{"eret", "", "cccc 0001 0110 0000 0000 0000 0110 1110", hasV6K, 0},
		{"srsda srsia srsdb srsib", "sp, #m", "1111 100o o100 1101 0000 0101 000m mmmm", hasV6, 0},
		{"srsda srsia srsdb srsib", "sp, #m, =sp", "1111 100o o110 1101 0000 0101 000m mmmm", hasV6, isa.PostIndexed},
	}, optionalWriteback(row{"rfeda rfeia rfedb rfeib", "n", "1111 100o o0W1 nnnn 0000 1010 0000 0000", hasV6, 0}, 0))
}
