// Package elfext holds the ELF constants that package debug/elf lacks.
package elfext

import "debug/elf"

// Section types.
const (
	CompactRelocs       elf.SectionType = 0x40000014 // SHT_CREL
	OldCallGraphProfile elf.SectionType = 0x6fff4c02 // SHT_LLVM_CALL_GRAPH_PROFILE up to LLVM 12
	AddressSignificance elf.SectionType = 0x6fff4c03 // SHT_LLVM_ADDRSIG
	MIPSGPTable         elf.SectionType = 0x70000003 // SHT_MIPS_GPTAB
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
