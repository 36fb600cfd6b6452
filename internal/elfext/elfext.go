// Package elfext holds the ELF constants that package debug/elf lacks.
package elfext

import "debug/elf"

// Section types.
const (
	CompactRelocs       elf.SectionType = 0x40000014 // SHT_CREL
	OldCallGraphProfile elf.SectionType = 0x6fff4c02 // SHT_LLVM_CALL_GRAPH_PROFILE up to LLVM 12
	AddressSignificance elf.SectionType = 0x6fff4c03 // SHT_LLVM_ADDRSIG
	ARMIndex            elf.SectionType = 0x70000001 // SHT_ARM_EXIDX
	ARMAttributes       elf.SectionType = 0x70000003 // SHT_ARM_ATTRIBUTES
	MIPSGPTable         elf.SectionType = 0x70000003 // SHT_MIPS_GPTAB
	MIPSRegisterInfo    elf.SectionType = 0x70000006 // SHT_MIPS_REGINFO
)

// Section flags.
const (
	// ARMPureCode (SHF_ARM_PURECODE) marks code that may be executed but not read.
	ARMPureCode elf.SectionFlag = 0x20000000
	// Exclude (SHF_EXCLUDE) marks a section that the linker discards.
	Exclude elf.SectionFlag = 0x80000000
)

// Sizes of ELF32 records, in bytes.
const (
	HeaderSize        = 52
	SectionHeaderSize = 40
	RelSize           = 8
	RelaSize          = 12
	// CallGraphEdgeSize covers two symbol indices and a 64-bit weight.
	CallGraphEdgeSize = 16
)
