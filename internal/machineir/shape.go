package machineir

// Shape is one way to encode an instruction, as the allocator sees it: a size,
// and what that size asks of the registers.
type Shape struct {
	Size int
	// Allowed holds, for each of the first operands, the registers it may be.
	// It is meaningless for an operand that is no general register.
	Allowed [MaxShapeOperands]RegSet
	// Same lists pairs of operands that must be one register, and Differ pairs
	// that must not.
	Same, Differ [][2]uint8
}

// Tuple is Count operands from First whose registers must ascend. Those of a Pair are an
// even one and the next.
type Tuple struct {
	First, Count int
	Pair         bool
}

// MaxShapeOperands is the most operands that an instruction without a register
// list has.
const MaxShapeOperands = 6

// Fits reports whether physical registers, one for each operand, meet the shape.
// A register that is not general stands for an operand with no constraint.
func (s *Shape) Fits(regs *[MaxShapeOperands]Reg) bool {
	for i, r := range regs {
		if r.IsGeneral() && !s.Allowed[i].Has(r) {
			return false
		}
	}
	for _, pair := range s.Same {
		if pair[1] < MaxShapeOperands && regs[pair[0]] != regs[pair[1]] {
			return false
		}
	}
	for _, pair := range s.Differ {
		if regs[pair[0]] == regs[pair[1]] && regs[pair[0]].IsGeneral() {
			return false
		}
	}
	return true
}
