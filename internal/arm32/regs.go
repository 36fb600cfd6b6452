package arm32

import (
	"strconv"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// The general registers.
const (
	r0 mir.Reg = iota
	r1
	r2
	r3
	r4
	r5
	r6
	r7
	r8
	r9
	r10
	r11
	r12
	sp
	lr
	pc

	ip = r12
)

// The status bits beyond N, Z, C and V. Saturation only ever sets Q, so an
// instruction that writes it also reads it.
const (
	flagQ = mir.FlagV + 1 + iota
	flagGE
)

// The three views of the floating-point and vector registers.
const (
	firstS = mir.FirstFloat
	firstD = firstS + 32
	firstQ = firstD + 32
	endQ   = firstQ + 16
)

func sReg(n int) mir.Reg { return firstS + mir.Reg(n) }
func dReg(n int) mir.Reg { return firstD + mir.Reg(n) }

// regName is a register's name in assembly.
func regName(r mir.Reg) string {
	switch {
	case r < sp:
		return "r" + strconv.Itoa(int(r))
	case r <= pc:
		return [...]string{"sp", "lr", "pc"}[r-sp]
	case r >= mir.FlagN && r <= flagGE:
		return [...]string{"N", "Z", "C", "V", "Q", "GE"}[r-mir.FlagN]
	case r >= firstS && r < firstD:
		return "s" + strconv.Itoa(int(r-firstS))
	case r >= firstD && r < firstQ:
		return "d" + strconv.Itoa(int(r-firstD))
	case r >= firstQ && r < endQ:
		return "q" + strconv.Itoa(int(r-firstQ))
	case r.IsVirtual():
		return "%" + strconv.Itoa(r.Index())
	}
	return "?" + strconv.Itoa(int(r))
}

// features is a set of optional parts of the architecture. No bit implies
// another: a core has every bit that applies to it.
type features uint32

const (
	hasA32       features = 1 << iota
	hasThumb              // the 16-bit instructions and bl
	hasV5                 // blx, bkpt, clz
	hasV5E                // ldrd, pld and the DSP multiplies in A32
	hasV6                 // extends, rev, cps; low registers in Thumb's high-register forms
	hasV6K                // A32 hints, clrex and the exclusives other than of a word
	hasThumb2             // v6T2, which also adds bit fields, rbit and mls to A32
	hasMovw               // movw and movt: v6T2, v7, v8-M baseline
	hasCBZ                // cbz and the unconditional b.w: Thumb-2, v8-M baseline
	hasHints              // the 16-bit hints: v6T2, v6-M and later
	hasBarriers           // dmb, dsb, isb: v7, v6-M
	hasExclusive          // ldrex and strex
	hasDSP                // in Thumb, the DSP multiplies, parallel arithmetic and extend-and-add
	hasThumbDiv           // sdiv and udiv in Thumb
	hasARMDiv             // sdiv and udiv in A32
	hasV8                 // acquire and release, crc32, vsel, vrint
	mProfile              // a microcontroller
	hasVFP
	hasNEON
)
