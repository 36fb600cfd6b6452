package debuginfo

// ABI is the calling convention of an object.
type ABI struct {
	// MIPS selects o32. Otherwise it is the AAPCS.
	MIPS bool
	// HardFloat says that both floats and doubles travel in floating-point
	// registers. It tightens no bound on ARM, where the pcs attribute gives a
	// function the other variant and leaves no trace in GCC's DWARF.
	HardFloat bool
}

const (
	argRegs       = 4
	argRegBytes   = 4 * argRegs
	maxResultRegs = 4
	// vfpArgBytes is the size of d0 to d7, and of the largest homogeneous aggregate.
	vfpArgBytes = 64
	// maxArgBytes is far beyond any real call, and keeps the sums in range.
	maxArgBytes = 1 << 24
)

var (
	pointerShape = shape{kind: kindInteger, size: 4}
	doubleShape  = shape{kind: kindReal, size: 8, doubleword: true, floating: true}
)

func (abi ABI) stackPointer() int64 {
	if abi.MIPS {
		return 29
	}
	return 13
}

func (abi ABI) isGeneral(reg int64) bool { return 0 <= reg && (reg < 16 || abi.MIPS && reg < 32) }

// result bounds the general registers that return a value, and reports whether
// the caller may pass the address for it as a first argument.
func (abi ABI) result(s shape) (regs int, hiddenPointer bool) {
	switch s.kind {
	case kindVoid:
		return 0, false
	case kindInteger:
		return s.words(), false
	case kindReal:
		if abi.MIPS && abi.HardFloat {
			return 0, false
		}
		return s.words(), false
	case kindComplex:
		// Clang gives each part a register, however small it is.
		return min(max(s.words(), 2), maxResultRegs), true
	case kindAggregate:
		if !abi.MIPS {
			// A class that is not trivial to copy returns in memory at any size, and so
			// does every struct with -fpcc-struct-return.
			return 1, true
		}
		// With -freg-struct-return, one that fits a machine mode uses registers.
		switch {
		case s.size == 0 || s.size == 16 && s.floating:
			return maxResultRegs, true
		case s.size == 8:
			return 2, true
		}
		return 1, true
	}
	return maxResultRegs, true
}

// arguments bounds the general registers and the stack that carry parameters.
//
// Both o32 and the base AAPCS lay the arguments out like a struct whose first
// 16 bytes are in registers. The end of that struct never falls when a member
// grows or is aligned more strictly, so an upper bound on each gives one on the
// whole. That covers classes that are really passed by reference, too.
//
// The VFP variant takes some members out, which needs no more of either kind,
// until its registers run out. From then on anything may be on the stack.
func (abi ABI) arguments(params []shape) (regs int, stack int32, ok bool) {
	var end, vfpEnd uint32
	for _, p := range params {
		if p.size == 0 || p.size > maxArgBytes || end > maxArgBytes {
			return 0, 0, false
		}
		if p.doubleword {
			end = alignUp(end, 8)
		}
		end += alignUp(p.size, 4)
		switch {
		case p.kind == kindReal:
			vfpEnd = alignUp(vfpEnd, max(p.size, 4)) + p.size
		case p.floating && p.size <= vfpArgBytes:
			vfpEnd = alignUp(vfpEnd, 16) + 2*p.size // a half takes a whole register
		}
	}
	regs = int(min(end, argRegBytes) / 4)
	switch {
	case abi.MIPS:
		return regs, int32(max(end, argRegBytes)), true
	case vfpEnd > vfpArgBytes:
		return regs, int32(end), true
	}
	return regs, int32(max(end, argRegBytes) - argRegBytes), true
}

// floatWords bounds the words of floating-point registers that values are passed in,
// whether or not the convention uses those.
func (abi ABI) floatWords(values []shape) int {
	var end uint32
	for _, v := range values {
		switch {
		case v.kind == kindReal && abi.MIPS:
			end += 8
		case v.kind == kindReal:
			end = alignUp(end, max(v.size, 4)) + max(v.size, 4)
		case v.floating && (v.size == 0 || abi.MIPS):
			end = vfpArgBytes
		case v.floating && v.size <= vfpArgBytes:
			end = alignUp(end, 16) + 2*v.size // a half takes a whole register
		}
	}
	return int(min(end+3, vfpArgBytes) / 4)
}

func alignUp(n, alignment uint32) uint32 { return (n + alignment - 1) / alignment * alignment }
