package arm32

import (
	"github.com/zrelink/zrelink/internal/isa"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// The state that operations use without naming it.
const (
	stateNZ   mir.RegSet = 1<<mir.FlagN | 1<<mir.FlagZ
	stateC    mir.RegSet = 1 << mir.FlagC
	stateQ    mir.RegSet = 1 << flagQ
	stateGE   mir.RegSet = 1 << flagGE
	stateSP   mir.RegSet = 1 << sp
	stateLR   mir.RegSet = 1 << lr
	stateAPSR            = mir.Flags | stateQ | stateGE
)

// operations is shared by A32 and Thumb. Definitions come first, except for a
// new base, and a register that is updated in place is also a use. The verbs of
// the syntax are those of spellOperand.
var operations = isa.NewOps([]isa.Family{
	// Data processing.
	{Names: "add", Traits: mir.Commutes, Flags: mir.Flags, Syntax: "%0, %1, %s2"},
	{Names: "adc", Traits: mir.Commutes, Flags: mir.Flags, Reads: stateC, Syntax: "%0, %1, %s2"},
	{Names: "sub rsb", Flags: mir.Flags, Syntax: "%0, %1, %s2"},
	{Names: "sbc rsc", Flags: mir.Flags, Reads: stateC, Syntax: "%0, %1, %s2"},
	{Names: "and eor orr", Traits: mir.Commutes, Flags: stateNZ, Syntax: "%0, %1, %s2"},
	{Names: "bic orn", Flags: stateNZ, Syntax: "%0, %1, %s2"},
	{Names: "mov mvn tst teq", Flags: stateNZ, Syntax: "%0, %s1"},
	{Names: "cmp cmn", Flags: mir.Flags, Syntax: "%0, %s1"},
	{Names: "lsl lsr asr ror", Flags: stateNZ | stateC},
	{Names: "rrx", Flags: stateNZ | stateC, Reads: stateC},
	{Names: "movt", Syntax: "%0, %2"},
	{Names: "adr clz rev rev16 revsh rbit ubfx sbfx pkhbt pkhtb"},
	{Names: "bfi", Syntax: "%0, %1, %2, %3"},
	{Names: "bfc", Syntax: "%0, %1, %2"},
	{Names: "uxtb uxth sxtb sxth uxtb16 sxtb16 uxtab uxtah sxtab sxtah uxtab16 sxtab16"},
	{Names: "crc32b crc32h crc32w crc32cb crc32ch crc32cw"},

	// Multiplication and division.
	{Names: "mul mla", Traits: mir.Commutes, Flags: stateNZ},
	{Names: "mls", Traits: mir.Commutes},
	{Names: "umull smull", Flags: stateNZ},
	{Names: "umlal smlal", Flags: stateNZ, Syntax: "%0, %1, %2, %3"},
	{Names: "umaal smlalbb smlalbt smlaltb smlaltt smlald smlaldx smlsld smlsldx", Syntax: "%0, %1, %2, %3"},
	{Names: "sdiv udiv smulbb smulbt smultb smultt smulwb smulwt smusd smusdx"},
	{Names: "smmul smmulr smmla smmlar smmls smmlsr usad8 usada8"},
	{Names: "smlabb smlabt smlatb smlatt smlawb smlawt smuad smuadx smlad smladx smlsd smlsdx", Reads: stateQ, Writes: stateQ},

	// Saturating and parallel arithmetic.
	{Names: "qadd qsub qdadd qdsub ssat usat ssat16 usat16", Reads: stateQ, Writes: stateQ},
	{Names: prefixed("s u", "add16 asx sax sub16 add8 sub8"), Writes: stateGE},
	{Names: prefixed("q sh uq uh", "add16 asx sax sub16 add8 sub8")},
	{Names: "sel", Reads: stateGE},

	// Loads and stores with a base and an offset.
	{Names: "ldrsb", Traits: mir.Loads | mir.SignExtends, Width: 1, Base: 1, Syntax: "%0, %m1"},
	{Names: "ldrsh", Traits: mir.Loads | mir.SignExtends, Width: 2, Base: 1, Syntax: "%0, %m1"},
	{Names: "ldrb", Traits: mir.Loads, Width: 1, Base: 1, Syntax: "%0, %m1"},
	{Names: "ldrh", Traits: mir.Loads, Width: 2, Base: 1, Syntax: "%0, %m1"},
	{Names: "ldr", Traits: mir.Loads, Width: 4, Base: 1, Syntax: "%0, %m1"},
	{Names: "ldrd", Traits: mir.Loads, Width: 8, Base: 2, Syntax: "%0, %1, %m2"},
	{Names: "strb", Traits: mir.Stores, Width: 1, Base: 1, Syntax: "%0, %m1"},
	{Names: "strh", Traits: mir.Stores, Width: 2, Base: 1, Syntax: "%0, %m1"},
	{Names: "str", Traits: mir.Stores, Width: 4, Base: 1, Syntax: "%0, %m1"},
	{Names: "strd", Traits: mir.Stores, Width: 8, Base: 2, Syntax: "%0, %1, %m2"},
	{Names: "vldr.32", Traits: mir.Loads | mir.Effect, Width: 4, Base: 1, Syntax: "%0, %m1"},
	{Names: "vldr.64", Traits: mir.Loads | mir.Effect, Width: 8, Base: 1, Syntax: "%0, %m1"},
	{Names: "vstr.32", Traits: mir.Stores | mir.Effect, Width: 4, Base: 1, Syntax: "%0, %m1"},
	{Names: "vstr.64", Traits: mir.Stores | mir.Effect, Width: 8, Base: 1, Syntax: "%0, %m1"},

	// Register lists.
	{Names: "pop", Traits: mir.Loads, Reads: stateSP, Writes: stateSP, Syntax: "%l0"},
	{Names: "push", Traits: mir.Stores, Reads: stateSP, Writes: stateSP, Syntax: "%l0"},
	{Names: "vpop", Traits: mir.Loads | mir.Effect, Reads: stateSP, Writes: stateSP, Syntax: "%l0"},
	{Names: "vpush", Traits: mir.Stores | mir.Effect, Reads: stateSP, Writes: stateSP, Syntax: "%l0"},
	{Names: "ldm ldmib ldmda ldmdb", Traits: mir.Loads, Syntax: "%w0, %l1"},
	{Names: "stm stmib stmda stmdb", Traits: mir.Stores, Syntax: "%w0, %l1"},
	{Names: "vldmia vldmdb fldmiax fldmdbx", Traits: mir.Loads | mir.Effect, Syntax: "%w0, %l1"},
	{Names: "vstmia vstmdb fstmiax fstmdbx", Traits: mir.Stores | mir.Effect, Syntax: "%w0, %l1"},

	// Other accesses to memory.
	{Names: "ldrt ldrbt ldrht lda ldab ldah", Traits: mir.Loads | mir.Effect, Syntax: "%0, %m1"},
	{Names: "ldrsbt ldrsht", Traits: mir.Loads | mir.SignExtends | mir.Effect, Syntax: "%0, %m1"},
	{Names: "strt strbt strht stl stlb stlh", Traits: mir.Stores | mir.Effect, Syntax: "%0, %m1"},
	{Names: "ldrex ldrexb ldrexh ldaex ldaexb ldaexh", Traits: mir.Loads | mir.Exclusive | mir.Effect, Syntax: "%0, %m1"},
	{Names: "ldrexd ldaexd", Traits: mir.Loads | mir.Exclusive | mir.Effect, Syntax: "%0, %1, %m2"},
	{Names: "strex strexb strexh stlex stlexb stlexh", Traits: mir.Stores | mir.Exclusive | mir.Effect, Syntax: "%0, %1, %m2"},
	{Names: "strexd stlexd", Traits: mir.Stores | mir.Exclusive | mir.Effect, Syntax: "%0, %1, %2, %m3"},
	{Names: "swp swpb", Traits: mir.Loads | mir.Stores | mir.Effect, Syntax: "%0, %1, %m2"},
	{Names: "pld pldw pli", Traits: mir.Loads | mir.Effect, Syntax: "%m0"},

	// Control.
	{Names: "b bx cbz cbnz"},
	{Names: "bl blx blx_imm", Writes: stateLR},
	{Names: "tbb", Traits: mir.Loads, Syntax: "[%0, %1]"},
	{Names: "tbh", Traits: mir.Loads, Syntax: "[%0, %1, lsl #1]"},
	{Names: "it", Traits: mir.Effect, Syntax: "%c0"},

	// The system. Operand 0 of msr, and 1 of mrs, is a specialRegister.
	{Names: "nop yield wfe wfi sev sevl csdb dbg clrex tt ttt tta ttat", Traits: mir.Effect},
	{Names: "dmb dsb isb", Traits: mir.Effect, Syntax: "%b0"},
	{Names: "cpsie cpsid", Traits: mir.Effect, Syntax: "%i0"},
	{Names: "mrs", Traits: mir.Effect, Syntax: "%0, %x1"},
	{Names: "msr", Traits: mir.Effect, Syntax: "%x0, %1"},
	{Names: "udf bkpt svc smc hvc", Traits: mir.System | mir.Effect},
	{Names: "subs_return movs_return eret", Traits: mir.Privileged | mir.Effect, Writes: stateAPSR},
	{Names: "rfeda rfeia rfedb rfeib", Traits: mir.Privileged | mir.Loads | mir.Effect, Writes: stateAPSR, Syntax: "%w0"},
	{Names: "srsda srsia srsdb srsib", Traits: mir.Privileged | mir.Stores | mir.Effect, Reads: stateLR, Syntax: "%w0, %1"},
	{Names: "cpsie_mode cpsid_mode", Traits: mir.Privileged | mir.Effect, Syntax: "%i0, %1"},
	{Names: "cps bxns", Traits: mir.Privileged | mir.Effect},
	{Names: "blxns", Traits: mir.Privileged | mir.Effect, Writes: stateLR},
	{Names: "sg", Traits: mir.Privileged | mir.Effect, Reads: stateLR, Writes: stateLR},

	// Coprocessors, whose registers are immediates.
	{Names: "cdp cdp2", Traits: mir.Effect, Syntax: "p%n0, %1, c%n2, c%n3, c%n4, %5"},
	{Names: "mcr mcr2 mrc mrc2", Traits: mir.Effect, Syntax: "p%n1, %2, %0, c%n3, c%n4, %5"},
	{Names: "mrc_flags mrc2_flags", Traits: mir.Effect, Writes: mir.Flags, Syntax: "p%n0, %1, apsr_nzcv, c%n2, c%n3, %4"},
	{Names: "mcrr mcrr2 mrrc mrrc2", Traits: mir.Effect, Syntax: "p%n2, %3, %0, %1, c%n4"},
	{Names: "ldc ldcl ldc2 ldc2l", Traits: mir.Loads | mir.Effect, Syntax: "p%n0, c%n1, %m2"},
	{Names: "stc stcl stc2 stc2l", Traits: mir.Stores | mir.Effect, Syntax: "p%n0, c%n1, %m2"},
	{Names: "ldc_option ldcl_option ldc2_option ldc2l_option", Traits: mir.Loads | mir.Effect, Syntax: "p%n0, c%n1, [%2], {%n3}"},
	{Names: "stc_option stcl_option stc2_option stc2l_option", Traits: mir.Stores | mir.Effect, Syntax: "p%n0, c%n1, [%2], {%n3}"},

	// Floating point.
	{Names: inBothPrecisions("vadd.F vsub.F vmul.F vnmul.F vdiv.F vmaxnm.F vminnm.F vmov.F vabs.F vneg.F vsqrt.F vcmp.F vcmpe.F"), Traits: mir.Effect},
	{Names: inBothPrecisions("vmla.F vmls.F vnmla.F vnmls.F vfma.F vfms.F vfnma.F vfnms.F"), Traits: mir.Effect, Syntax: "%0, %1, %2"},
	{Names: inBothPrecisions(prefixed("vrint", "r.F z.F x.F a.F n.F p.F m.F")), Traits: mir.Effect},
	{Names: inBothPrecisions(prefixed("vcvt vcvtr vcvta vcvtn vcvtp vcvtm", ".u32.F .s32.F")), Traits: mir.Effect},
	{Names: inBothPrecisions("vcvt.F.u32 vcvt.F.s32 vcvtb.F.f16 vcvtt.F.f16 vcvtb.f16.F vcvtt.f16.F"), Traits: mir.Effect},
	{Names: inBothPrecisions(fixedPoint16 + " " + fixedPoint32), Traits: mir.Effect},
	{Names: "vcvt.f64.f32 vcvt.f32.f64", Traits: mir.Effect},
	{Names: inBothPrecisions("vmov.F_imm"), Traits: mir.Effect, Syntax: "%0, %f1"},
	{Names: inBothPrecisions("vseleq.F"), Traits: mir.Effect, Reads: mir.EQ.Reads()},
	{Names: inBothPrecisions("vselvs.F"), Traits: mir.Effect, Reads: mir.VS.Reads()},
	{Names: inBothPrecisions("vselge.F"), Traits: mir.Effect, Reads: mir.GE.Reads()},
	{Names: inBothPrecisions("vselgt.F"), Traits: mir.Effect, Reads: mir.GT.Reads()},
	{Names: "vmov_to_s vmov_from_s vmov_to_ss vmov_from_ss vmov_to_d vmov_from_d vdup.8 vdup.16 vdup.32", Traits: mir.Effect},
	{Names: "vmov.8_to_lane vmov.16_to_lane vmov.32_to_lane", Traits: mir.Effect, Syntax: "%0[%n1], %2"},
	{Names: "vmov.s8 vmov.u8 vmov.s16 vmov.u16 vmov.32_from_lane", Traits: mir.Effect, Syntax: "%0, %1[%n2]"},
	{Names: "vmrs", Traits: mir.Effect, Syntax: "%0, %v1"},
	{Names: "vmsr", Traits: mir.Effect, Syntax: "%v0, %1"},
	{Names: "vmrs_flags", Traits: mir.Effect, Writes: mir.Flags, Syntax: "apsr_nzcv, fpscr"},

	// NEON is opaque but for its general registers: operand 0 is the other bits.
	{Names: "neon", Traits: mir.Effect},
	{Names: "vldn", Traits: mir.Loads | mir.Effect, Syntax: "%0, %e1"},
	{Names: "vstn", Traits: mir.Stores | mir.Effect, Syntax: "%0, %e1"},
})

// opByName is the operation with a name, or nil.
func opByName(name string) *mir.Op { return operations.Lookup(name) }

// The operations that code refers to.
var (
	opAND = operations.Named("and")
	opEOR = operations.Named("eor")
	opSUB = operations.Named("sub")
	opRSB = operations.Named("rsb")
	opADD = operations.Named("add")
	opORR = operations.Named("orr")
	opORN = operations.Named("orn")
	opBIC = operations.Named("bic")
	opMOV = operations.Named("mov")
	opMVN = operations.Named("mvn")
	opTST = operations.Named("tst")
	opCMP = operations.Named("cmp")
	opCMN = operations.Named("cmn")

	opLSL  = operations.Named("lsl")
	opLSR  = operations.Named("lsr")
	opASR  = operations.Named("asr")
	opADR  = operations.Named("adr")
	opMOVT = operations.Named("movt")

	opMUL = operations.Named("mul")
	opMLA = operations.Named("mla")
	opMLS = operations.Named("mls")

	opUXTB  = operations.Named("uxtb")
	opUXTH  = operations.Named("uxth")
	opSXTB  = operations.Named("sxtb")
	opSXTH  = operations.Named("sxth")
	opUXTAB = operations.Named("uxtab")
	opUXTAH = operations.Named("uxtah")
	opSXTAH = operations.Named("sxtah")
	opUBFX  = operations.Named("ubfx")
	opSBFX  = operations.Named("sbfx")
	opCLZ   = operations.Named("clz")

	opLDR    = operations.Named("ldr")
	opLDRB   = operations.Named("ldrb")
	opLDRH   = operations.Named("ldrh")
	opLDRSB  = operations.Named("ldrsb")
	opLDRSH  = operations.Named("ldrsh")
	opLDRD   = operations.Named("ldrd")
	opSTR    = operations.Named("str")
	opSTRD   = operations.Named("strd")
	opVLDR32 = operations.Named("vldr.32")
	opVLDR64 = operations.Named("vldr.64")
	opVSTR32 = operations.Named("vstr.32")
	opVSTR64 = operations.Named("vstr.64")

	opPUSH  = operations.Named("push")
	opPOP   = operations.Named("pop")
	opVPUSH = operations.Named("vpush")
	opVPOP  = operations.Named("vpop")
	opLDM   = operations.Named("ldm")

	opB      = operations.Named("b")
	opBL     = operations.Named("bl")
	opBLXimm = operations.Named("blx_imm")
	opBLX    = operations.Named("blx")
	opBX     = operations.Named("bx")
	opCBZ    = operations.Named("cbz")
	opCBNZ   = operations.Named("cbnz")
	opTBB    = operations.Named("tbb")
	opTBH    = operations.Named("tbh")
	opIT     = operations.Named("it")

	opNOP = operations.Named("nop")
	opMRS = operations.Named("mrs")
	opMSR = operations.Named("msr")
)
