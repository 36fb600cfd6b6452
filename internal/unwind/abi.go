package unwind

import (
	"debug/elf"
	"encoding/binary"
)

// abi is the little that the tables depend on: ARM or MIPS, and the byte order.
type abi struct {
	order binary.ByteOrder
	mips  bool
}

// DWARF register numbers.
const (
	armSP = 13
	armLR = 14
	armPC = 15
	armD0 = 256

	mipsSP = 29
	mipsRA = 31
	mipsF0 = 32
)

const (
	wordSize  = 4
	relocNone = 0 // R_ARM_NONE and R_MIPS_NONE

	rMIPSPC32 = 248
)

func (a abi) stackPointer() uint32 {
	if a.mips {
		return mipsSP
	}
	return armSP
}

func (a abi) returnAddress() uint32 {
	if a.mips {
		return mipsRA
	}
	return armLR
}

// ordinarySave reports whether an ordinary prologue may save the register.
// ARM code pushes argument registers as padding. MIPS code saves them only for
// __builtin_eh_return or an interrupt, and then the slots matter.
func (a abi) ordinarySave(reg uint32) bool {
	if a.mips {
		const s0, s7, gp, fp = 16, 23, 28, 30
		return s0 <= reg && reg <= s7 || reg == gp || reg == fp || reg == mipsRA ||
			mipsF0+20 <= reg && reg < mipsF0+32
	}
	const s0 = 64 // GCC describes a d register by its two halves
	return reg < armSP || reg == armLR || s0+16 <= reg && reg < s0+32 || armD0+8 <= reg && reg < armD0+16
}

// addendBits returns how many low bits of its word a relocation patches, or 0
// if it is not one that unwind tables use.
func (a abi) addendBits(typ uint32) int {
	if a.mips {
		if typ == uint32(elf.R_MIPS_32) || typ == rMIPSPC32 {
			return 32
		}
		return 0
	}
	switch elf.R_ARM(typ) {
	case elf.R_ARM_ABS32, elf.R_ARM_REL32, elf.R_ARM_TARGET1, elf.R_ARM_TARGET2:
		return 32
	case elf.R_ARM_PREL31:
		return 31
	}
	return 0
}

func (a abi) appendWord(b []byte, w uint32) []byte {
	b = append(b, 0, 0, 0, 0)
	a.order.PutUint32(b[len(b)-wordSize:], w)
	return b
}

// wordAligned rounds up, also below zero.
func wordAligned(n int) int { return (n + wordSize - 1) &^ (wordSize - 1) }
