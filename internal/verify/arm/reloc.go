package arm

import (
	"debug/elf"

	"github.com/zrelink/zrelink/internal/verify/cpu"
)

var (
	bits = cpu.Bits

	a32Branch = &cpu.Field{Size: 4, Mask: 0xffffff, Bias: 8, Addend: func(w uint32) uint32 {
		if w>>28 == 15 {
			return cpu.Signed(w<<2, 26) | bits(w, 24, 24)<<1
		}
		return cpu.Signed(w<<2, 26)
	}}
	longBranch = &cpu.Field{Size: 4, Halves: true, Mask: 0x07ff2fff, Bias: 4, Addend: func(w uint32) uint32 {
		s := bits(w, 26, 26)
		return cpu.Signed(s<<24|(bits(w, 13, 13)^s^1)<<23|(bits(w, 11, 11)^s^1)<<22|bits(w, 25, 16)<<12|bits(w, 10, 0)<<1, 25)
	}}
	longTest = &cpu.Field{Size: 4, Halves: true, Mask: 0x043f2fff, Bias: 4, Addend: func(w uint32) uint32 {
		return cpu.Signed(bits(w, 26, 26)<<20|bits(w, 11, 11)<<19|bits(w, 13, 13)<<18|bits(w, 21, 16)<<12|bits(w, 10, 0)<<1, 21)
	}}
	shortBranch = &cpu.Field{Size: 2, Mask: 0x7ff, Bias: 4, Addend: func(w uint32) uint32 { return cpu.Signed(w<<1, 12) }}
	shortTest   = &cpu.Field{Size: 2, Mask: 0xff, Bias: 4, Addend: func(w uint32) uint32 { return cpu.Signed(w<<1, 9) }}
	zeroTest    = &cpu.Field{Size: 2, Mask: 0x2f8, Bias: 4, Addend: func(w uint32) uint32 { return bits(w, 9, 9)<<6 | bits(w, 7, 3)<<1 }}

	a32Half   = &cpu.Field{Size: 4, Mask: 0x000f0fff, Addend: func(w uint32) uint32 { return cpu.Signed(bits(w, 19, 16)<<12|w&0xfff, 16) }}
	thumbHalf = &cpu.Field{Size: 4, Halves: true, Mask: 0x040f70ff, Addend: func(w uint32) uint32 {
		return cpu.Signed(bits(w, 19, 16)<<12|thumbImm12(w), 16)
	}}
	prel31 = &cpu.Field{Size: 4, Mask: 0x7fffffff, Addend: func(w uint32) uint32 { return cpu.Signed(w, 31) }}
)

func form(relocation uint32) (cpu.Form, *cpu.Field) {
	switch elf.R_ARM(relocation) {
	case elf.R_ARM_NONE, elf.R_ARM_V4BX, elf.R_ARM_GNU_VTENTRY, elf.R_ARM_GNU_VTINHERIT:
		return cpu.Marker, nil
	case elf.R_ARM_PC24, elf.R_ARM_PLT32, elf.R_ARM_CALL, elf.R_ARM_JUMP24:
		return cpu.Branch, a32Branch
	case elf.R_ARM_THM_PC22, elf.R_ARM_THM_JUMP24:
		return cpu.Branch, longBranch
	case elf.R_ARM_THM_JUMP19:
		return cpu.Branch, longTest
	case elf.R_ARM_THM_JUMP11:
		return cpu.Branch, shortBranch
	case elf.R_ARM_THM_JUMP8:
		return cpu.Branch, shortTest
	case elf.R_ARM_THM_JUMP6:
		return cpu.Branch, zeroTest
	case elf.R_ARM_MOVW_ABS_NC:
		return cpu.UnsignedLow, a32Half
	case elf.R_ARM_MOVT_ABS:
		return cpu.UnsignedHigh, a32Half
	case elf.R_ARM_THM_MOVW_ABS_NC:
		return cpu.UnsignedLow, thumbHalf
	case elf.R_ARM_THM_MOVT_ABS:
		return cpu.UnsignedHigh, thumbHalf
	case elf.R_ARM_ABS32, elf.R_ARM_TARGET1:
		return cpu.Absolute, cpu.Word
	case elf.R_ARM_REL32:
		return cpu.Relative, cpu.Word
	case elf.R_ARM_PREL31:
		return cpu.Other, prel31
	case elf.R_ARM_GOTOFF:
		return cpu.FromGP, cpu.Word
	case elf.R_ARM_GOTPC:
		return cpu.BaseRelative, cpu.Word
	case elf.R_ARM_GOT32:
		return cpu.Slot, cpu.Word
	case elf.R_ARM_GOT_PREL:
		return cpu.SlotRelative, cpu.Word
	case elf.R_ARM_TLS_LE32:
		return cpu.Thread, cpu.Word
	case elf.R_ARM_TLS_IE32:
		return cpu.ThreadSlotRelative, cpu.Word
	case elf.R_ARM_ABS32_NOI, elf.R_ARM_SBREL32, elf.R_ARM_BASE_ABS, elf.R_ARM_GOT_ABS, elf.R_ARM_TLS_LDO32, elf.R_ARM_TLS_DTPOFF32:
		return cpu.Other, cpu.Word
	case elf.R_ARM_REL32_NOI, elf.R_ARM_TARGET2, elf.R_ARM_TLS_GD32, elf.R_ARM_TLS_LDM32:
		return cpu.OtherRelative, cpu.Word
	}
	return cpu.Unknown, nil
}
