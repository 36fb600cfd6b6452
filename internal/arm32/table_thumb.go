package arm32

import (
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/isa"
)

// Thumb's default class of registers lacks sp and the pc.

// narrowRows is the 16-bit encodings.
func narrowRows() []row {
	const sets = isa.SetsFlagsOutsideIT
	return slices.Concat([]row{
		// The forms for high registers came to accept two low ones only later.
		{"mov", "=any.1d, any.m", "0100 0110 1mmm mddd", 0, 0},
		{"mov", "=any.Dd, any.1m", "0100 0110 D1mm mddd", 0, 0},
		{"mov", "=any.Dd, any.m", "0100 0110 Dmmm mddd", hasV6, 0},
		{"add", "=any.1d, any.1d, nopc.m", "0100 0100 1mmm mddd", 0, 0},
		{"add", "=nopc.Dd, nopc.Dd, any.1m", "0100 0100 D1mm mddd", 0, 0},
		{"add", "=nopc.Dd, nopc.Dd, nopc.m", "0100 0100 Dmmm mddd", hasV6 | hasHints, 0},
		{"cmp", "nopc.1n, nopc.m", "0100 0101 1mmm mnnn", 0, isa.SetsFlags},
		{"cmp", "nopc.Nn, nopc.1m", "0100 0101 N1mm mnnn", 0, isa.SetsFlags},

		{"mov", "=d, m", "0000 0000 00mm mddd", 0, isa.SetsFlags | isa.OutsideIT},
		{"mov", "=d, #i", "0010 0ddd iiii iiii", 0, sets},
		{"cmp", "n, #i", "0010 1nnn iiii iiii", 0, isa.SetsFlags},
		{"add sub", "=d, d, #i", "0011 oddd iiii iiii", 0, sets},
		{"add sub", "=d, n, #i", "0001 11oi iinn nddd", 0, sets},
		{"add sub", "=d, n, m", "0001 10om mmnn nddd", 0, sets},
		{"add sub", "=sp, sp, #i00", "1011 0000 oiii iiii", 0, 0},
		{"add", "=d, sp, #i00", "1010 1ddd iiii iiii", 0, 0},
		{"adr", "=d, @ahead(i00)", "1010 0ddd iiii iiii", 0, 0},
		{"lsl", "=d, m, #nonzero(i)", "0000 0iii iimm mddd", 0, sets},
		{"- lsr asr", "=d, m, #upTo32(i)", "000o oiii iimm mddd", 0, sets},

		{"and eor - - - adc sbc - - - - - orr - bic", "=d, d, m", "0100 00oo oomm mddd", 0, sets},
		{"- - lsl lsr asr - - ror", "=d, d, m", "0100 000o oomm mddd", 0, sets | isa.ShiftsByRegister},
		{"tst - cmp cmn", "n, m", "0100 0010 oomm mnnn", 0, isa.SetsFlags},
		{"rsb", "=d, n, #0", "0100 0010 01nn nddd", 0, sets},
		{"mvn", "=d, m", "0100 0011 11mm mddd", 0, sets},
		{"sxth sxtb uxth uxtb", "=d, m", "1011 0010 oomm mddd", hasV6, 0},
		{"rev rev16 - revsh", "=d, m", "1011 1010 oomm mddd", hasV6, 0},
	}, unless(hasV6, "d!=n", row{"mul", "=d, n, d", "0100 0011 01nn nddd", 0, sets}), []row{
		{"str strh strb", "t, n, m", "0101 0oom mmnn nttt", 0, 0},
		{"- - - ldrsb ldr ldrh ldrb ldrsh", "=t, n, m", "0101 ooom mmnn nttt", 0, 0},
		{"str", "t, n, #i00", "0110 0iii iinn nttt", 0, 0},
		{"ldr", "=t, n, #i00", "0110 1iii iinn nttt", 0, 0},
		{"strb", "t, n, #i", "0111 0iii iinn nttt", 0, 0},
		{"ldrb", "=t, n, #i", "0111 1iii iinn nttt", 0, 0},
		{"strh", "t, n, #i0", "1000 0iii iinn nttt", 0, 0},
		{"ldrh", "=t, n, #i0", "1000 1iii iinn nttt", 0, 0},
		{"str", "t, sp, #i00", "1001 0ttt iiii iiii", 0, 0},
		{"ldr", "=t, sp, #i00", "1001 1ttt iiii iiii", 0, 0},
		{"ldr", "=t, @ahead(i00), #0", "0100 1ttt iiii iiii", 0, 0},
		{"push", "{M000000r}", "1011 010M rrrr rrrr", 0, 0},
		{"pop", "={any.P0000000r}", "1011 110P rrrr rrrr", 0, 0},
		{"stm", "n, {r}, =n", "1100 0nnn rrrr rrrr", 0, isa.PostIndexed | isa.BaseFirstInList},
		{"ldm", "n, ={r}, =n", "1100 1nnn rrrr rrrr", 0, isa.PostIndexed | isa.BaseNotInList},
		{"ldm", "n, ={r}", "1100 1nnn rrrr rrrr", 0, isa.BaseInList},

		{"b", "@signed(i0)", "1110 0iii iiii iiii", 0, 0},
		{"b", "@signed(i0)", "1101 cccc iiii iiii", 0, isa.Conditional | isa.OutsideIT},
		{"cbz cbnz", "n, @i0", "1011 o0i1 iiii innn", hasCBZ, isa.OutsideIT},
		{"bx", "any.m", "0100 0111 0mmm m000", 0, 0},
		{"blx", "nopc.m", "0100 0111 1mmm m000", hasV5, 0},
		{"bxns blxns", "m", "0100 0111 ommm m100", hasV8 | mProfile, 0},
		{"it", "#f, #itMask(m)", "1011 1111 ffff mmmm", hasThumb2, isa.OutsideIT},

		{"nop yield wfe wfi sev sevl", "", "1011 1111 0ooo 0000", hasHints, 0},
		{"nop", "", "0100 0110 1100 0000", 0, 0},     // mov r8, r8
		{"nop", "", "0100 0110 0000 0000", hasV6, 0}, // mov r0, r0
		{"udf svc", "#i", "1101 111o iiii iiii", 0, 0},
		{"bkpt", "#i", "1011 1110 iiii iiii", hasV5, isa.OutsideIT}, // it would ignore its condition
		{"cpsie cpsid", "#nonzero(i)", "1011 0110 011o 0iii", hasV6, isa.OutsideIT},
	})
}

// baselineRows is the 32-bit encodings that some cores without Thumb-2 have.
// Among those, hasHints marks v6-M and hasCBZ marks v8-M.
func baselineRows() []row {
	return []row{
		{"bl", "@signed(i0)", "1111 0iii iiii iiii 1111 1iii iiii iiii", 0, 0},
		{"bl", "@far(sjki0)", "1111 0sii iiii iiii 11j1 kiii iiii iiii", hasHints, 0},
		{"blx_imm", "@signedAligned(i00)", "1111 0iii iiii iiii 1110 1iii iiii iii0", hasV5 | hasA32, 0},
		{"blx_imm", "@farAligned(sjki00)", "1111 0sii iiii iiii 11j0 kiii iiii iii0", hasThumb2 | hasA32, 0},
		{"b", "@far(sjki0)", "1111 0sii iiii iiii 10j1 kiii iiii iiii", hasCBZ, 0},

		{"mov", "=d, #modified(i)", "1111 0i00 010S 1111 0iii dddd iiii iiii", hasThumb2, 0}, // preferred to movw
		{"mov", "=d, #half(kji)", "1111 0j10 0100 kkkk 0iii dddd iiii iiii", hasMovw, 0},
		{"movt", "=d, d, #half(kji)", "1111 0j10 1100 kkkk 0iii dddd iiii iiii", hasMovw, 0},
		{"sdiv udiv", "=d, n, m", "1111 1011 10o1 nnnn 1111 dddd 1111 mmmm", hasThumbDiv, 0},

		{"ldrex", "=t, nopc.n, #i00", "1110 1000 0101 nnnn tttt 1111 iiii iiii", hasExclusive | hasCBZ, 0},
		{"strex", "=d, t, nopc.n, #i00; d!=t d!=n", "1110 1000 0100 nnnn tttt dddd iiii iiii", hasExclusive | hasCBZ, 0},
		{"ldrexb ldrexh", "=t, nopc.n", "1110 1000 1101 nnnn tttt 1111 010o 1111", hasExclusive | hasCBZ, 0},
		{"strexb strexh", "=d, t, nopc.n; d!=t d!=n", "1110 1000 1100 nnnn tttt 1111 010o dddd", hasExclusive | hasCBZ, 0},
		{"clrex", "", "1111 0011 1011 1111 1000 1111 0010 1111", hasExclusive | hasCBZ, 0},
		{"ldab ldah lda - ldaexb ldaexh ldaex", "=t, nopc.n", "1110 1000 1101 nnnn tttt 1111 1ooo 1111", hasV8, 0},
		{"stlb stlh stl", "t, nopc.n", "1110 1000 1100 nnnn tttt 1111 10oo 1111", hasV8, 0},
		{"stlexb stlexh stlex", "=d, t, nopc.n; d!=t d!=n", "1110 1000 1100 nnnn tttt 1111 11oo dddd", hasV8, 0},

		{"dsb dmb isb", "#i", "1111 0011 1011 1111 1000 1111 01oo iiii", hasBarriers, 0},
		{"mrs", "=d, #source(R0000s)", "1111 0011 111R 1111 1000 dddd ssss ssss", hasHints, 0},
		{"msr", "#destination(Rks), n", "1111 0011 100R nnnn 1000 kkkk ssss ssss", hasHints, 0},
		{"udf", "#i", "1111 0111 1111 iiii 1010 iiii iiii iiii", hasHints, 0},
		{"tt ttt tta ttat", "=d, nopc.n", "1110 1000 0100 nnnn 1111 dddd oo00 0000", hasV8 | mProfile, 0},
		{"sg", "", "1110 1001 0111 1111 1110 1001 0111 1111", hasV8 | mProfile, 0},
	}
}

// thumb2Rows is the other 32-bit encodings outside the coprocessor space.
func thumb2Rows() []row {
	return needing(hasThumb2, thumb2DataRows(), needing(hasDSP, thumb2DSPRows()), thumb2AccessRows(), thumb2OtherMemoryRows(), thumb2SystemRows())
}

func thumb2DataRows() []row {
	const (
		binary   = "and bic orr orn eor - - - add - adc sbc - sub rsb"
		addOrSub = "add - - - - sub"
		cmnOrCmp = "cmn - - - - cmp"
	)
	return []row{
		{binary, "=d, n, #modified(i)", "1111 0i0o oooS nnnn 0iii dddd iiii iiii", 0, 0},
		{addOrSub, "=nopc.d, sp, #modified(i)", "1111 0i01 oooS 1101 0iii dddd iiii iiii", 0, 0},
		{"mvn", "=d, #modified(i)", "1111 0i00 011S 1111 0iii dddd iiii iiii", 0, 0},
		{"tst teq", "n, #modified(i)", "1111 0i00 o001 nnnn 0iii 1111 iiii iiii", 0, isa.SetsFlags},
		{cmnOrCmp, "nopc.n, #modified(i)", "1111 0i01 ooo1 nnnn 0iii 1111 iiii iiii", 0, isa.SetsFlags},

		{addOrSub, "=d, n, #i", "1111 0i10 ooo0 nnnn 0iii dddd iiii iiii", 0, 0},
		{addOrSub, "=nopc.d, sp, #i", "1111 0i10 ooo0 1101 0iii dddd iiii iiii", 0, 0},
		{"adr", "=d, @ahead(i)", "1111 0i10 0000 1111 0iii dddd iiii iiii", 0, 0},
		{"adr", "=d, @behind(i)", "1111 0i10 1010 1111 0iii dddd iiii iiii", 0, 0},

		{binary, "=d, n, m<shift(iy)", "1110 101o oooS nnnn 0iii dddd iiyy mmmm", 0, 0},
		{addOrSub, "=d, sp, m<shift(iy)", "1110 1011 oooS 1101 0iii dddd iiyy mmmm", 0, 0},
		{addOrSub, "=sp, sp, m<shift(i00)", "1110 1011 oooS 1101 0000 1101 ii00 mmmm", 0, 0},
		{"mvn", "=d, m<shift(iy)", "1110 1010 011S 1111 0iii dddd iiyy mmmm", 0, 0},
		{"tst teq", "n, m<shift(iy)", "1110 1010 o001 nnnn 0iii 1111 iiyy mmmm", 0, isa.SetsFlags},
		{cmnOrCmp, "nopc.n, m<shift(iy)", "1110 1011 ooo1 nnnn 0iii 1111 iiyy mmmm", 0, isa.SetsFlags},

		{"mov", "=d, m", "1110 1010 010S 1111 0000 dddd 0000 mmmm", 0, 0},
		{"mov", "=sp, m", "1110 1010 0100 1111 0000 1101 0000 mmmm", 0, 0},
		{"mov", "=d, sp", "1110 1010 0100 1111 0000 dddd 0000 1101", 0, 0},
		{"mov", "=d, m<shift(iy)", "1110 1010 010S 1111 0iii dddd iiyy mmmm", 0, isa.EncodeOnly},
		{"lsl - - ror", "=d, m, #nonzero(i)", "1110 1010 010S 1111 0iii dddd iioo mmmm", 0, 0},
		{"- lsr asr", "=d, m, #upTo32(i)", "1110 1010 010S 1111 0iii dddd iioo mmmm", 0, 0},
		{"rrx", "=d, m", "1110 1010 010S 1111 0000 dddd 0011 mmmm", 0, 0},
		{"lsl lsr asr ror", "=d, n, m", "1111 1010 0ooS nnnn 1111 dddd 0000 mmmm", 0, isa.ShiftsByRegister},

		{"sxth uxth - - sxtb uxtb", "=d, m<rotation(r000)", "1111 1010 0ooo 1111 1111 dddd 10rr mmmm", 0, 0},
		{"rev rev16 rbit revsh", "=d, m; n==m", "1111 1010 1001 nnnn 1111 dddd 10oo mmmm", 0, 0},
		{"clz", "=d, m; n==m", "1111 1010 1011 nnnn 1111 dddd 1000 mmmm", 0, 0},
		{"sbfx ubfx", "=d, n, #p, #count(w)", "1111 0011 o100 nnnn 0ppp dddd pp0w wwww", 0, 0},
		{"bfi", "=d, n, #p, #top(w), d", "1111 0011 0110 nnnn 0ppp dddd pp0w wwww", 0, 0},
		{"bfc", "=d, #p, #top(w), d", "1111 0011 0110 1111 0ppp dddd pp0w wwww", 0, 0},
		{"ssat", "=d, #plus1(w), n<shift(i00)", "1111 0011 0000 nnnn 0iii dddd ii0w wwww", 0, 0},
		{"ssat", "=d, #plus1(w), n<asr(i)", "1111 0011 0010 nnnn 0iii dddd ii0w wwww", 0, 0},
		{"usat", "=d, #w, n<shift(i00)", "1111 0011 1000 nnnn 0iii dddd ii0w wwww", 0, 0},
		{"usat", "=d, #w, n<asr(i)", "1111 0011 1010 nnnn 0iii dddd ii0w wwww", 0, 0},
		{"crc32b crc32h crc32w - crc32cb crc32ch crc32cw", "=d, n, m", "1111 1010 110o nnnn 1111 dddd 10oo mmmm", hasV8, isa.OutsideIT},

		{"mul", "=d, n, m", "1111 1011 0000 nnnn 1111 dddd 0000 mmmm", 0, 0},
		{"mla mls", "=d, n, m, a", "1111 1011 0000 nnnn aaaa dddd 000o mmmm", 0, 0},
		{"smull umull", "=l, =h, n, m; l!=h", "1111 1011 10o0 nnnn llll hhhh 0000 mmmm", 0, 0},
		{"smlal umlal", "=l, =h, n, m, l, h; l!=h", "1111 1011 11o0 nnnn llll hhhh 0000 mmmm", 0, 0},
	}
}

func thumb2DSPRows() []row {
	const long = "=l, =h, n, m, l, h; l!=h"
	const lanes = "add8 add16 asx - sub8 sub16 sax"
	return []row{
		{prefixed("s", lanes), "=d, n, m", "1111 1010 1ooo nnnn 1111 dddd 0000 mmmm", 0, 0},
		{prefixed("q", lanes), "=d, n, m", "1111 1010 1ooo nnnn 1111 dddd 0001 mmmm", 0, 0},
		{prefixed("sh", lanes), "=d, n, m", "1111 1010 1ooo nnnn 1111 dddd 0010 mmmm", 0, 0},
		{prefixed("u", lanes), "=d, n, m", "1111 1010 1ooo nnnn 1111 dddd 0100 mmmm", 0, 0},
		{prefixed("uq", lanes), "=d, n, m", "1111 1010 1ooo nnnn 1111 dddd 0101 mmmm", 0, 0},
		{prefixed("uh", lanes), "=d, n, m", "1111 1010 1ooo nnnn 1111 dddd 0110 mmmm", 0, 0},
		{"sel", "=d, n, m", "1111 1010 1010 nnnn 1111 dddd 1000 mmmm", 0, 0},
		{"pkhbt", "=d, n, m<shift(i00)", "1110 1010 1100 nnnn 0iii dddd ii00 mmmm", 0, 0},
		{"pkhtb", "=d, n, m<shift(i10)", "1110 1010 1100 nnnn 0iii dddd ii10 mmmm", 0, 0},
		{"qadd qdadd qsub qdsub", "=d, m, n", "1111 1010 1000 nnnn 1111 dddd 10oo mmmm", 0, 0},
		{"ssat16", "=d, #plus1(w), n", "1111 0011 0010 nnnn 0000 dddd 0000 wwww", 0, 0},
		{"usat16", "=d, #w, n", "1111 0011 1010 nnnn 0000 dddd 0000 wwww", 0, 0},
		{"sxtb16 uxtb16", "=d, m<rotation(r000)", "1111 1010 001o 1111 1111 dddd 10rr mmmm", 0, 0},
		{"sxtah uxtah sxtab16 uxtab16 sxtab uxtab", "=d, n, m<rotation(r000)", "1111 1010 0ooo nnnn 1111 dddd 10rr mmmm", 0, 0},

		{"smlabb smlabt smlatb smlatt", "=d, n, m, a", "1111 1011 0001 nnnn aaaa dddd 00oo mmmm", 0, 0},
		{"smulbb smulbt smultb smultt", "=d, n, m", "1111 1011 0001 nnnn 1111 dddd 00oo mmmm", 0, 0},
		{"smlad smladx smlawb smlawt", "=d, n, m, a", "1111 1011 001o nnnn aaaa dddd 000o mmmm", 0, 0},
		{"smuad smuadx smulwb smulwt", "=d, n, m", "1111 1011 001o nnnn 1111 dddd 000o mmmm", 0, 0},
		{"smlsd smlsdx smmla smmlar smmls smmlsr usada8", "=d, n, m, a", "1111 1011 01oo nnnn aaaa dddd 000o mmmm", 0, 0},
		{"smusd smusdx smmul smmulr - - usad8", "=d, n, m", "1111 1011 01oo nnnn 1111 dddd 000o mmmm", 0, 0},
		{"smlalbb smlalbt smlaltb smlaltt", long, "1111 1011 1100 nnnn llll hhhh 10oo mmmm", 0, 0},
		{"smlald smlaldx smlsld smlsldx", long, "1111 1011 110o nnnn llll hhhh 110o mmmm", 0, 0},
		{"umaal", long, "1111 1011 1110 nnnn llll hhhh 0110 mmmm", 0, 0},
	}
}

// thumb2AccessRows is each load and store of one register in each mode.
func thumb2AccessRows() []row {
	var rows []row
	// In a kind's opcode, x is set for the form with 12 bits of offset.
	for _, kind := range []struct{ names, data, opcode string }{
		{"ldr", "=any.t", "1111 1000 x101"},
		{"str", "nopc.t", "1111 1000 x100"},
		{"ldrb ldrh ldrsb ldrsh", "=t", "1111 100o x0o1"},
		{"strb strh", "t", "1111 1000 x0o0"},
	} {
		access := func(address, x, rest string) row {
			return row{kind.names, kind.data + ", " + address, kind.opcode + " " + rest, 0, 0}.drawing("x", x)
		}
		rows = append(rows,
			access("nopc.n, #i", "1", "nnnn tttt iiii iiii iiii"),
			access("nopc.n, #negative(i)", "0", "nnnn tttt 1100 iiii iiii"),
			access("nopc.n, m<shift(i00)", "0", "nnnn tttt 0000 00ii mmmm"))
		rows = append(rows, preAndPost(access("nopc.n, #offset(Ui); t!=n", "0", "nnnn tttt 1PU1 iiii iiii"))...)
		if strings.HasPrefix(kind.data, "=") {
			rows = append(rows, access("@literal(Ui), #0", "U", "1111 tttt iiii iiii iiii"))
		}
	}
	return rows
}

func thumb2OtherMemoryRows() []row {
	return slices.Concat(
		unless(ldrdIntoBase, "t!=n", row{"ldrd", "=t, =u, nopc.n, #offset(Ui00); t!=u", "1110 1001 U101 nnnn tttt uuuu iiii iiii", 0, 0}),
		preAndPost(row{"ldrd", "=t, =u, nopc.n, #offset(Ui00); t!=u t!=n u!=n", "1110 100P U111 nnnn tttt uuuu iiii iiii", 0, 0}),
		preAndPost(row{"strd", "t, u, nopc.n, #offset(Ui00); t!=n u!=n", "1110 100P U110 nnnn tttt uuuu iiii iiii", 0, 0}),
		optionalWriteback(row{"- stm stmdb", "nopc.n, {several(r)}", "1110 100o o0W0 nnnn rrrr rrrr rrrr rrrr", 0, 0}, isa.BaseNotInList),
		optionalWriteback(row{"- ldm ldmdb", "nopc.n, ={nosp.several(r)}", "1110 100o o0W1 nnnn rrrr rrrr rrrr rrrr", 0, 0}, isa.BaseNotInList),
		[]row{
			{"ldrd", "=t, =u, @literal(Ui00), #0; t!=u", "1110 1001 U101 1111 tttt uuuu iiii iiii", 0, 0},
			{"strd", "t, u, nopc.n, #offset(Ui00)", "1110 1001 U100 nnnn tttt uuuu iiii iiii", 0, 0},
			{"push", "t", "1111 1000 0100 1101 tttt 1101 0000 0100", 0, 0},
			{"pop", "=nosp.t", "1111 1000 0101 1101 tttt 1011 0000 0100", 0, 0},
			{"push", "{several(r)}", "1110 1001 0010 1101 rrrr rrrr rrrr rrrr", 0, 0},
			{"pop", "={nosp.several(r)}", "1110 1000 1011 1101 rrrr rrrr rrrr rrrr", 0, 0},

			{"ldrexd ldaexd", "=t, =u, nopc.n; t!=u", "1110 1000 1101 nnnn tttt uuuu o111 1111", hasExclusive | hasA32, 0},
			{"strexd stlexd", "=d, t, u, nopc.n; d!=t d!=u d!=n", "1110 1000 1100 nnnn tttt uuuu o111 dddd", hasExclusive | hasA32, 0},

			{"ldrbt ldrht ldrt - ldrsbt ldrsht", "=t, nopc.n, #i", "1111 100o 0oo1 nnnn tttt 1110 iiii iiii", 0, 0},
			{"strbt strht strt", "t, nopc.n, #i", "1111 1000 0oo0 nnnn tttt 1110 iiii iiii", 0, 0},

			{"pld pldw pli", "nopc.n, #i", "1111 100o 10o1 nnnn 1111 iiii iiii iiii", 0, 0},
			{"pld pldw pli", "nopc.n, #negative(i)", "1111 100o 00o1 nnnn 1111 1100 iiii iiii", 0, 0},
			{"pld pldw pli", "nopc.n, m<shift(i00)", "1111 100o 00o1 nnnn 1111 0000 00ii mmmm", 0, 0},
			{"pld pli", "@literal(Ui), #0", "1111 100o U001 1111 1111 iiii iiii iiii", 0, 0},
		})
}

func thumb2SystemRows() []row {
	return slices.Concat([]row{
		{"b", "@signed(skji0)", "1111 0scc ccii iiii 10j0 kiii iiii iiii", 0, isa.Conditional | isa.OutsideIT},
		{"tbb tbh", "nosp.n, m", "1110 1000 1101 nnnn 1111 0000 000o mmmm", 0, 0},

		{"nop yield wfe wfi sev sevl", "", "1111 0011 1010 1111 1000 0000 0000 0ooo", 0, 0},
		{"csdb", "", "1111 0011 1010 1111 1000 0000 0001 0100", 0, isa.OutsideIT},
		{"dbg", "#i", "1111 0011 1010 1111 1000 0000 1111 iiii", 0, 0},
		{"hvc", "#i", "1111 0111 1110 iiii 1000 iiii iiii iiii", hasA32, isa.OutsideIT},
		{"smc", "#i", "1111 0111 1111 iiii 1000 0000 0000 0000", hasA32, 0},
		{"cpsie cpsid", "#nonzero(i)", "1111 0011 1010 1111 1000 01o0 iii0 0000", hasA32, isa.OutsideIT},
		{"cpsie_mode cpsid_mode", "#nonzero(i), #m", "1111 0011 1010 1111 1000 01o1 iiim mmmm", hasA32, isa.OutsideIT},
		{"cps", "#m", "1111 0011 1010 1111 1000 0001 000m mmmm", hasA32, isa.OutsideIT},
		{"subs_return", "=pc, lr, #i", "1111 0011 1101 1110 1000 1111 iiii iiii", hasA32, 0},
		{"srsdb - - srsia", "sp, #m", "1110 100o o000 1101 1100 0000 000m mmmm", hasA32, 0},
		{"srsdb - - srsia", "sp, #m, =sp", "1110 100o o010 1101 1100 0000 000m mmmm", hasA32, isa.PostIndexed},
	}, optionalWriteback(row{"rfedb - - rfeia", "nopc.n", "1110 100o o0W1 nnnn 1100 0000 0000 0000", hasA32, 0}, 0))
}
