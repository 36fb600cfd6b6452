package term

import (
	"math"
	"math/bits"
)

func (t *Table) truth(holds bool) Term {
	if holds {
		return t.Const(1)
	}
	return t.Const(0)
}

func (t *Table) equal(a, b Term) Term {
	if k, ok := t.Value(b); ok {
		return t.is(a, k)
	}
	if k, ok := t.Value(a); ok {
		return t.is(b, k)
	}
	return t.is(t.combine(a, ^uint32(0), b), 0)
}

// is compares a term with a number, after moving all that it can to the number's side.
func (t *Table) is(x Term, k uint32) Term {
	const mostSteps = 12
	for range mostSteps {
		n := t.nodes[x]
		switch unknown := n.unknown(); {
		case k&^unknown != n.ones || int32(k) < n.low || int32(k) > n.high:
			return t.Const(0)
		case unknown == 0:
			return t.Const(1)
		case unknown&(unknown-1) == 0:
			bit := uint8(bits.TrailingZeros32(unknown))
			return t.shuffle(x, bit, 1, ^k>>bit&1)
		}
		next, number := t.isolate(x, k)
		if next == x {
			break
		}
		x, k = next, number
	}
	return t.intern(shape{op: equals, a: x, k: k})
}

// isolate returns a simpler equation with the same solutions as x = k, whose known bits
// agree, or that one.
func (t *Table) isolate(x Term, k uint32) (Term, uint32) {
	switch n := t.nodes[x]; n.op {
	case sum:
		if n.flip != 0 {
			return t.Offset(x, -n.flip), k - n.flip
		}
		if t.leadsNegative(x) {
			return t.scale(x, ^uint32(0)), -k
		}
		shift := uint32(t.commonShift(x))
		return t.shiftRight(x, shift), k >> shift
	case shuffle:
		if back := -n.rot & 31; n.rot != 0 || n.flip != 0 {
			return t.shuffle(n.a, 0, rotateRight(n.k, back), 0), rotateRight((k^n.flip)&n.k, back)
		}
		switch from := t.nodes[n.a]; {
		case from.op != sum || n.k&(n.k+1) != 0:
		case from.flip != 0:
			return t.shuffle(t.Offset(n.a, -from.flip), 0, n.k, 0), (k - from.flip) & n.k
		case t.leadsNegative(n.a):
			return t.shuffle(t.scale(n.a, ^uint32(0)), 0, n.k, 0), -k & n.k
		}
	case signed:
		return t.shuffle(n.a, 0, lowBits(int(n.k)), 0), k & lowBits(int(n.k))
	case Xor:
		if k == 0 {
			return t.combine(n.a, ^uint32(0), n.b), 0
		}
	}
	return x, k
}

// leadsNegative picks one of a sum and its opposite, by the first factor with the fewest low zeros.
func (t *Table) leadsNegative(x Term) bool {
	for shift := t.commonShift(x); t.nodes[x].k>>shift&1 == 0; {
		x = t.nodes[x].a
	}
	return int32(t.nodes[x].k) < 0 && t.nodes[x].k != 1<<31
}

// Equation returns the term and the number that a condition says are equal.
func (t *Table) Equation(x Term) (Term, uint32, bool) {
	n := &t.nodes[x]
	return n.a, n.k, n.op == equals
}

// span is the least and the greatest value of a term in the order of Less or Below.
func (t *Table) span(op Op, x Term) (low, high int64) {
	switch n := &t.nodes[x]; {
	case op == Less:
		return int64(n.low), int64(n.high)
	case n.low >= 0 || n.high < 0:
		return int64(uint32(n.low)), int64(uint32(n.high))
	default:
		return int64(n.ones), int64(^n.zeros)
	}
}

// less is a < b, where op is Less or Below. A number ends up on the right.
func (t *Table) less(op Op, a, b Term) Term {
	aLow, aHigh := t.span(op, a)
	bLow, bHigh := t.span(op, b)
	switch {
	case a == b || aHigh < bLow || aLow >= bHigh:
		return t.truth(aHigh < bLow)
	case aLow == aHigh:
		return t.Not(t.less(op, b, t.Const(uint32(aLow+1))))
	case bLow != bHigh && a > b && t.nodes[a].ones&t.nodes[b].zeros|t.nodes[a].zeros&t.nodes[b].ones != 0:
		return t.Not(t.less(op, b, a))
	case bLow != bHigh:
	case op == Less && bLow == 0:
		return t.shiftRight(a, 31)
	case op == Below && bLow == 1:
		return t.is(a, 0)
	default:
		// Round up to a number that a could be, as far as its low bits go.
		n := &t.nodes[a]
		if up := bLow + int64((n.ones-uint32(bLow))&lowBits(bits.TrailingZeros32(n.unknown()))); up != bLow && up <= aHigh {
			b = t.Const(uint32(up))
		}
	}
	return t.intern(shape{op: op, a: a, b: b})
}

// atMost reads a condition as low <= high, in the order of Less or Below.
func (t *Table) atMost(x Term) (op Op, low, high Term) {
	plain, negated := t.Plain(x)
	n := t.nodes[plain]
	ordered := n.op == Less || n.op == Below
	switch k, number := t.Value(n.b); {
	case negated && ordered:
		return n.op, n.b, n.a
	case negated && n.op == equals:
		return Below, t.Const(1), t.Offset(n.a, -n.k)
	case negated && n.op == shuffle && n.k == 1 && int(n.rot) == 31-t.nodes[n.a].copies():
		return Less, t.Const(0), n.a
	case ordered && number:
		return n.op, n.a, t.Const(k - 1)
	}
	return 0, 0, 0
}

// carry is the carry out of a + b. Adding a number sets it as subtracting the opposite does.
func (t *Table) carry(a, b Term) Term {
	if _, ok := t.Value(a); ok {
		a, b = b, a
	}
	if k, ok := t.Value(b); ok && k != 0 {
		return t.Not(t.less(Below, a, t.Const(-k)))
	}
	return t.less(Below, t.combine(a, 1, b), min(a, b))
}

// overflow is that of the signed a + b.
func (t *Table) overflow(a, b Term) Term {
	if _, ok := t.Value(a); ok {
		a, b = b, a
	}
	if k, ok := t.Value(b); ok && int32(k) != math.MinInt32 {
		return t.underflow(a, t.Const(-k))
	}
	total := t.combine(a, 1, b)
	return t.shiftRight(t.logic(And, t.logic(Xor, total, a), t.logic(Xor, total, b)), 31)
}

// underflow is the overflow of the signed a - b, in the form that a signed test undoes.
func (t *Table) underflow(a, b Term) Term {
	return t.logic(Xor, t.less(Less, a, b), t.shiftRight(t.combine(a, ^uint32(0), b), 31))
}
