// Package mips gives the validator the meaning of MIPS32 instructions. It is written
// from the architecture manual, and shares nothing with the optimiser's tables.
package mips

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify/cpu"
)

const (
	at, v0, v1, a0, a1, a2, a3 cpu.Loc = 1, 2, 3, 4, 5, 6, 7
	s0, s7, t8, t9             cpu.Loc = 16, 23, 24, 25
	gp, sp, fp, ra             cpu.Loc = 28, 29, 30, 31

	hi, lo = cpu.FirstStatus, cpu.FirstStatus + 1
	// firstCondition is the first of the FPU's eight condition bits.
	firstCondition = lo + 1
)

// The optional parts of the architecture.
const (
	needsR2 cpu.Features = 1 << iota
	needsFPU
	// needsPairs is to reach the upper half of a double as the odd register after it.
	needsPairs
	// wideFloats is that each FPU register has 64 bits.
	wideFloats
)

func features(f *object.File) (has cpu.Features) {
	const abiFlags, floatABIAt, flagFP64, release2 = 0x7000002a, 7, 0x200, 7
	const soft, old64, either, wide, wideNoOdd = 3, 4, 5, 6, 7
	var float byte
	if i := slices.IndexFunc(f.Sections, func(s *object.Section) bool { return s.Type == abiFlags && len(s.Data) > floatABIAt }); i >= 0 {
		float = f.Sections[i].Data[floatABIAt]
	}
	if f.Flags>>28 >= release2 {
		has |= needsR2
	}
	if float != soft {
		has |= needsFPU
	}
	if f.Flags&flagFP64 != 0 || float == old64 || float == wide || float == wideNoOdd {
		has |= wideFloats
	} else if float != either {
		has |= needsPairs
	}
	return has
}

// New describes the processor of an object.
func New(f *object.File) *cpu.Machine {
	const flagPIC, flagCallsPIC = 2, 4
	m := &cpu.Machine{
		Order: f.Order, Has: features(f), Name: name, Form: form,
		Helper:      func(string) (int, int, bool) { return 0, 0, false },
		FollowsJump: func(*cpu.Code, uint32, uint8) bool { return false },
		SP:          sp, Link: ra, GP: gp, Callee: cpu.Nowhere, Home: 16,
		Args: []cpu.Loc{a0, a1, a2, a3}, Results: []cpu.Loc{v0, v1, a0, a1},
		Scratch:   cpu.Span(at, s0-1).Or(cpu.Of(t8, t9, ra)).Or(cpu.Span(hi, firstCondition+7)),
		Preserved: cpu.Span(s0, s7).Or(cpu.Of(fp)),
		Shared:    cpu.Of(cpu.FloatMode, cpu.FloatStatus), Veneer: cpu.Of(at, t9),
	}
	m.HardFloat = m.Has&needsFPU != 0
	for n := range uint32(32) {
		words := cpu.Of(double(m, n&^1)...)
		if m.Has&wideFloats != 0 {
			words = cpu.Of(double(m, n)...)
		}
		switch {
		case n >= 20 && (n%2 == 0 || m.Has&wideFloats == 0):
			m.Preserved = m.Preserved.Or(words)
			continue
		case n == 0 || n == 2:
			m.FloatResults = m.FloatResults.Or(words)
		case n == 12 || n == 14:
			m.FloatArgs = m.FloatArgs.Or(words)
		}
		m.Scratch = m.Scratch.Or(words)
	}
	if f.Flags&(flagPIC|flagCallsPIC) != 0 {
		m.Scratch = m.Scratch.Or(cpu.Of(gp))
	}
	if f.Flags&flagPIC != 0 {
		m.Callee, m.Linkage = t9, cpu.Of(t9, gp)
	}
	m.Decode = func(b *cpu.Builder, code *cpu.Code, at cpu.Position) (cpu.Inst, bool) {
		d := decoder{Builder: b, m: m, code: code}
		return d.decode(at)
	}
	return m
}

// double is the low and the high word of a register that holds 64 bits.
func double(m *cpu.Machine, n uint32) []cpu.Loc {
	low := cpu.FirstFloat + cpu.Loc(n)
	if m.Has&wideFloats != 0 {
		return []cpu.Loc{low, low + 32}
	}
	return []cpu.Loc{low, low | 1}
}

func name(l cpu.Loc) string {
	const general = "zero at v0 v1 a0 a1 a2 a3 t0 t1 t2 t3 t4 t5 t6 t7 s0 s1 s2 s3 s4 s5 s6 s7 t8 t9 k0 k1 gp sp fp ra hi lo"
	switch {
	case l >= cpu.FirstFloat:
		return fmt.Sprintf("$f%d", (l-cpu.FirstFloat)%32)
	case l >= firstCondition:
		return "$fcsr"
	case l == 0:
		return "$zero"
	}
	return "$" + general[2+3*int(l):][:2]
}

var (
	half   = &cpu.Field{Size: 4, Mask: 0xffff, Addend: func(w uint32) uint32 { return cpu.Signed(w, 16) }}
	branch = &cpu.Field{Size: 4, Mask: 0xffff, Bias: 4, Addend: func(w uint32) uint32 { return cpu.Signed(w<<2, 18) }}
	region = &cpu.Field{Size: 4, Mask: 0x3ffffff, Addend: func(w uint32) uint32 { return cpu.Signed(w<<2, 28) }}
)

func form(relocation uint32) (cpu.Form, *cpu.Field) {
	switch elf.R_MIPS(relocation) {
	case elf.R_MIPS_NONE:
		return cpu.Marker, nil
	case elf.R_MIPS_JALR:
		return cpu.CallHint, nil
	case elf.R_MIPS_26:
		return cpu.Branch, region
	case elf.R_MIPS_PC16:
		return cpu.Branch, branch
	case elf.R_MIPS_32:
		return cpu.Absolute, cpu.Word
	case elf.R_MIPS_PC32:
		return cpu.Relative, cpu.Word
	case elf.R_MIPS_GPREL32:
		return cpu.FromGP, cpu.Word
	case elf.R_MIPS_HI16:
		return cpu.High, half
	case elf.R_MIPS_LO16:
		return cpu.Low, half
	case elf.R_MIPS_GOT16:
		return cpu.PageSlot, half
	case elf.R_MIPS_CALL16, elf.R_MIPS_GOT_DISP:
		return cpu.Slot, half
	case elf.R_MIPS_GPREL16:
		return cpu.FromGP, half
	case elf.R_MIPS_TLS_TPREL_HI16:
		return cpu.ThreadHigh, half
	case elf.R_MIPS_TLS_TPREL_LO16:
		return cpu.ThreadLow, half
	case elf.R_MIPS_TLS_GOTTPREL:
		return cpu.ThreadSlot, half
	case elf.R_MIPS_TLS_DTPREL32, elf.R_MIPS_TLS_TPREL32:
		return cpu.Other, cpu.Word
	case elf.R_MIPS_LITERAL, elf.R_MIPS_CALL_HI16, elf.R_MIPS_CALL_LO16, elf.R_MIPS_GOT_PAGE, elf.R_MIPS_GOT_OFST, elf.R_MIPS_GOT_HI16,
		elf.R_MIPS_GOT_LO16, elf.R_MIPS_TLS_GD, elf.R_MIPS_TLS_LDM, elf.R_MIPS_TLS_DTPREL_HI16, elf.R_MIPS_TLS_DTPREL_LO16:
		return cpu.Other, half
	}
	return cpu.Unknown, nil
}
