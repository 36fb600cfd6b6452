package mips32

import (
	"debug/elf"
	"fmt"

	"github.com/zrelink/zrelink/internal/buildattr"
	"github.com/zrelink/zrelink/internal/object"
)

// cpu is what an object says about its processor and ABI.
type cpu struct {
	features    features
	pic         bool // the code itself is position-independent
	abiCalls    bool // it calls as position-independent code expects
	softFloat   bool
	singleFloat bool // the FPU has no doubles
	fp64        bool // each FPU register holds a double
	fpxx        bool // the code must work with either width of FPU register
	// unsupported says why none of the object's code can be modelled, or is "".
	unsupported string
}

// Fields of e_flags.
const (
	efPIC      = 0x2
	efCPIC     = 0x4
	efN32      = 0x20
	efFP64     = 0x200
	efABIMask  = 0xf000
	efO32      = 0x1000
	efO64      = 0x2000
	efISAShift = 28
)

// Values of the ISA field of e_flags.
const (
	efMIPS1 = iota
	efMIPS2
	efMIPS3
	efMIPS4
	efMIPS5
	efMIPS32
	efMIPS64
	efMIPS32R2
	efMIPS64R2
	efMIPS32R6
	efMIPS64R6
)

// floatABI is a value of Tag_GNU_MIPS_ABI_FP.
type floatABI uint64

const (
	floatABIAny    floatABI = 0
	floatABISingle floatABI = 2
	floatABISoft   floatABI = 3
	floatABIOld64  floatABI = 4
	floatABIXX     floatABI = 5
	floatABI64     floatABI = 6
	floatABI64A    floatABI = 7
)

func readCPU(f *object.File) (cpu, error) {
	float, err := readFloatABI(f)
	if err != nil {
		return cpu{}, err
	}
	c := cpu{
		pic:         f.Flags&efPIC != 0,
		abiCalls:    f.Flags&(efPIC|efCPIC) != 0,
		softFloat:   float == floatABISoft,
		singleFloat: float == floatABISingle,
		fp64:        f.Flags&efFP64 != 0 || float == floatABIOld64 || float == floatABI64 || float == floatABI64A,
		fpxx:        float == floatABIXX,
	}
	switch f.Flags >> efISAShift {
	case efMIPS1:
	case efMIPS2, efMIPS3, efMIPS4, efMIPS5:
		c.features = hasMIPS2
	case efMIPS32:
		c.features = hasMIPS2 | hasMIPS32
	case efMIPS32R2:
		c.features = hasMIPS2 | hasMIPS32 | hasR2
	case efMIPS64, efMIPS64R2:
		c.unsupported = "the MIPS64 instruction set"
	case efMIPS32R6, efMIPS64R6:
		c.unsupported = "MIPS release 6"
	default:
		c.unsupported = "an unknown MIPS instruction set"
	}
	switch abi := f.Flags & efABIMask; {
	case f.Flags&efN32 != 0:
		c.unsupported = "the n32 ABI"
	case abi == efO64:
		c.unsupported = "the o64 ABI"
	case abi != 0 && abi != efO32:
		c.unsupported = "the MIPS EABI"
	}
	if !c.softFloat {
		c.features |= hasFPU
	}
	return c, nil
}

// readFloatABI prefers .MIPS.abiflags to the older .gnu.attributes.
func readFloatABI(f *object.File) (floatABI, error) {
	const (
		abiFlagsType   elf.SectionType = 0x7000002a // SHT_MIPS_ABIFLAGS
		abiFlagsSize                   = 24
		floatABIOffset                 = 7
		tagFloatABI    buildattr.Tag   = 4
	)
	float := floatABIAny
	for _, s := range f.Sections {
		switch s.Type {
		case abiFlagsType:
			if len(s.Data) < abiFlagsSize {
				return 0, fmt.Errorf("section %q is cut short", s.Name)
			}
			return floatABI(s.Data[floatABIOffset]), nil
		case elf.SHT_GNU_ATTRIBUTES:
			values, err := buildattr.Parse(s.Data, f.Order, "gnu", func(tag buildattr.Tag) bool { return tag%2 == 1 })
			if err != nil {
				return 0, fmt.Errorf("section %q: %w", s.Name, err)
			}
			float = floatABI(values[tagFloatABI])
		}
	}
	return float, nil
}
