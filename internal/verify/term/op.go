package term

import "math/bits"

// Op is an operation on two values.
type Op uint8

// The forms that only nodes have.
const (
	variable Op = 1 + iota
	constant
	sum
	shuffle
	signed
	equals
)

// The operations. Conditions are 0 or 1. Shifts take their whole amount, and so give 0
// or the sign from 32 on.
const (
	Add Op = equals + 1 + iota
	Sub
	Mul
	MulHigh
	MulHighSigned
	And
	Or
	Xor
	Shl
	Lshr
	Ashr
	Ror
	// Extend sign-extends from as many bits as its second operand, a number from 1 to 32.
	Extend
	// Clz counts the leading zeros of its first operand.
	Clz
	Equal
	Less
	Below
	// NotBelow and Underflow are the carry and the overflow of a subtraction.
	NotBelow
	Underflow
	// Carry and Overflow are those of an addition.
	Carry
	Overflow
	// Apply is a function of which nothing is known.
	Apply
)

// Eval is what any operation but Apply makes of two numbers.
func (op Op) Eval(a, b uint32) uint32 {
	x, y, holds := int64(int32(a)), int64(int32(b)), false
	switch op {
	case Add:
		return a + b
	case Sub:
		return a - b
	case Mul:
		return a * b
	case MulHigh:
		return uint32(uint64(a) * uint64(b) >> 32)
	case MulHighSigned:
		return uint32(x * y >> 32)
	case And:
		return a & b
	case Or:
		return a | b
	case Xor:
		return a ^ b
	case Shl:
		return a << b
	case Lshr:
		return a >> b
	case Ashr:
		return uint32(int32(a) >> b)
	case Ror:
		return rotateRight(a, uint8(b&31))
	case Extend:
		return uint32(int32(a) << (32 - b) >> (32 - b))
	case Clz:
		return uint32(bits.LeadingZeros32(a))
	case Equal:
		holds = a == b
	case Less:
		holds = x < y
	case Below:
		holds = a < b
	case NotBelow:
		holds = a >= b
	case Underflow:
		holds = x-y != int64(int32(a-b))
	case Carry:
		holds = a+b < a
	case Overflow:
		holds = x+y != int64(int32(a+b))
	}
	if holds {
		return 1
	}
	return 0
}

// Do applies an operation.
func (t *Table) Do(op Op, a, b Term) Term {
	j, first := t.Value(a)
	k, second := t.Value(b)
	if first && second && op != Apply {
		return t.Const(op.Eval(j, k))
	}
	switch op {
	case Add:
		return t.combine(a, 1, b)
	case Sub:
		return t.combine(a, ^uint32(0), b)
	case Mul, MulHigh, MulHighSigned:
		return t.multiply(op, a, b)
	case And, Or, Xor:
		return t.logic(op, a, b)
	case Shl, Lshr, Ashr, Ror:
		if second {
			return t.shift(op, a, k)
		}
		if first && j == 0 {
			return a
		}
	case Extend:
		return t.extend(a, int(k))
	case Equal:
		return t.equal(a, b)
	case Less, Below:
		return t.less(op, a, b)
	case NotBelow:
		return t.Not(t.less(Below, a, b))
	case Underflow:
		return t.underflow(a, b)
	case Carry:
		return t.carry(a, b)
	case Overflow:
		return t.overflow(a, b)
	}
	return t.intern(shape{op: op, a: a, b: b})
}

func (t *Table) shift(op Op, x Term, by uint32) Term {
	switch op {
	case Shl:
		return t.shiftLeft(x, by)
	case Lshr:
		return t.shiftRight(x, by)
	case Ashr:
		return t.shiftSigned(x, by)
	}
	return t.shuffle(x, uint8(by&31), ^uint32(0), 0)
}

func (t *Table) multiply(op Op, a, b Term) Term {
	if _, ok := t.Value(a); ok {
		a, b = b, a
	}
	switch k, ok := t.Value(b); {
	case !ok || op != Mul:
		return t.intern(shape{op: op, a: min(a, b), b: max(a, b)})
	case k&(k-1) == 0:
		return t.shiftLeft(a, uint32(bits.TrailingZeros32(k)))
	default:
		return t.scale(a, k)
	}
}
