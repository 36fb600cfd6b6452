package arm32

import (
	"encoding/binary"

	"github.com/zrelink/zrelink/internal/buildattr"
	"github.com/zrelink/zrelink/internal/object"
)

// cpu is what an object's attributes say about its processor and ABI.
type cpu struct {
	features  features
	arch      int  // Tag_CPU_arch
	hardFloat bool // floating-point arguments travel in VFP registers
	bigEndian bool
	// compiled says that the object has attributes that only compilers emit.
	compiled bool
	// forSize says that it was optimised for size.
	forSize    bool
	reservesR9 bool
	hasMVE     bool
}

// readCPU assumes ARMv4T if the object has no attributes.
func readCPU(f *object.File) (cpu, error) {
	tags, err := readAttributes(f)
	if err != nil {
		return cpu{}, err
	}
	if len(tags) == 0 {
		tags = buildattr.Values{tagCPUArch: archV4T}
	}
	arch := int(min(tags[tagCPUArch], 0xff))
	return cpu{
		features:   withExtensions(archFeatures(arch, tags[tagCPUArchProfile]), tags),
		arch:       arch,
		hardFloat:  tags[tagVFPArgs] == vfpArgsInRegs,
		bigEndian:  f.Order == binary.BigEndian,
		compiled:   tags[tagOptimizationGoals] != 0 || tags[tagEnumSize] != 0 || tags[tagWcharSize] != 0 || f.CommentHas("rustc version"),
		forSize:    tags[tagOptimizationGoals] == goalSize || tags[tagOptimizationGoals] == goalLeastSize,
		reservesR9: tags[tagR9Use] != 0,
		hasMVE:     tags[tagMVEArch] != 0,
	}, nil
}

// archFeatures is what every core of an architecture and profile has.
func archFeatures(arch int, profile uint64) features {
	const (
		v4T  = hasA32 | hasThumb
		v5TE = v4T | hasV5 | hasV5E
		v6   = v5TE | hasV6 | hasExclusive
		v6T2 = v6 | hasThumb2 | hasMovw | hasCBZ | hasHints | hasDSP
		v7A  = v6T2 | hasV6K | hasBarriers

		v6M = mProfile | hasThumb | hasV5 | hasV6 | hasHints | hasBarriers
		// fromV7M is the part of v7-M that the v8-M baseline has too.
		fromV7M = hasV6K | hasMovw | hasCBZ | hasExclusive | hasThumbDiv
		v7M     = v6M | fromV7M | hasThumb2
	)
	switch arch {
	case archPreV4, archV4:
		return hasA32
	case archV4T:
		return v4T
	case archV5T:
		return v4T | hasV5
	case archV5TE, archV5TEJ:
		return v5TE
	case archV6:
		return v6
	case archV6K, archV6KZ:
		return v6 | hasV6K
	case archV6T2:
		return v6T2
	case archV7:
		switch profile {
		case 'M':
			return v7M
		case 'R':
			return v7A | hasThumbDiv
		case 0: // the common subset, which may end up on a v7-M core
			return v7A &^ hasDSP
		}
		return v7A
	case archV6M, archV6SM:
		return v6M
	case archV7EM:
		return v7M | hasDSP
	case archV8MBase:
		return v6M | fromV7M | hasV8
	case archV8MMain, archV8dot1Main:
		return v7M | hasV8
	}
	// The rest are v8-A, v8-R and their successors.
	if profile == 'M' {
		return v7M | hasV8
	}
	return v7A | hasThumbDiv | hasARMDiv | hasV8
}

// withExtensions applies the attributes that describe optional parts.
func withExtensions(set features, tags buildattr.Values) features {
	add := func(present bool, more features) {
		if present {
			set |= more
		}
	}
	add(tags[tagThumbISAUse] != 0, hasThumb)
	add(tags[tagDSPExtension] != 0, hasDSP)
	add(tags[tagFPArch] != 0 || tags[tagMVEArch] != 0, hasVFP) // MVE has the registers, and the moves
	add(tags[tagFPArch] >= fpArchV8, hasV8)                    // a Cortex-M7 has vsel and vrint
	add(tags[tagAdvancedSIMDArch] != 0, hasNEON|hasVFP)
	add(tags[tagDivUse] == divExtension, hasThumbDiv)
	add(tags[tagDivUse] == divExtension && set&hasA32 != 0, hasARMDiv)
	if tags[tagDivUse] == divForbidden {
		set &^= hasThumbDiv | hasARMDiv
	}
	return set
}
