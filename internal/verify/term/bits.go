package term

import "math/bits"

// shuffle is x rotated right, and mask, xor flip. In normal form the mask selects no
// known bit, and x is the simplest term with the bits that it does select.
func (t *Table) shuffle(x Term, rot uint8, mask, flip uint32) Term {
	for {
		rot &= 31
		n := t.nodes[x]
		flip ^= rotateRight(n.ones, rot) & mask
		mask &= rotateRight(n.unknown(), rot)
		left, used := -rot&31, rotateRight(mask, -rot&31)
		width := bits.Len32(used)
		switch sign := 31 - n.copies(); {
		case mask == 0:
			return t.Const(flip)
		case rot == 0 && mask == n.unknown() && flip == n.ones:
			return x
		case n.op == shuffle:
			x, rot, mask, flip = n.a, rot+n.rot, mask&rotateRight(n.k, rot), flip^rotateRight(n.flip, rot)&mask
			continue
		case n.op == signed && width <= int(n.k):
			x = n.a
			continue
		case n.op == sum && mask == n.unknown()<<left && flip&mask == 0:
			return t.Offset(t.scale(x, 1<<left), flip-n.ones<<left)
		case rot == 0 && mask == n.unknown() && mask&(mask+1) == 0 && flip&mask == 0:
			return t.Offset(x, flip-n.ones)
		case used&(used-1) == 0 && width-1 > sign:
			rot -= uint8(width - 1 - sign)
			continue
		case width-1 > sign && rot != 0 && mask <= ^uint32(0)>>rot && int(rot) <= sign && n.op != sum:
			x, rot = t.shiftSigned(x, uint32(rot)), 0
			continue
		case n.op == sum:
			shift := t.commonShift(x)
			if simpler := t.quotient(x, shift, width-shift); simpler != x {
				x, rot = simpler, rot-uint8(shift)
				continue
			}
		}
		return t.intern(shape{op: shuffle, a: x, rot: rot, k: mask, flip: flip})
	}
}

func (t *Table) shiftLeft(x Term, by uint32) Term {
	if by >= 32 {
		return t.Const(0)
	}
	return t.shuffle(x, uint8(-by), ^uint32(0)<<by, 0)
}

func (t *Table) shiftRight(x Term, by uint32) Term {
	if by >= 32 {
		return t.Const(0)
	}
	return t.shuffle(x, uint8(by), ^uint32(0)>>by, 0)
}

func (t *Table) shiftSigned(x Term, by uint32) Term {
	if by == 0 {
		return x
	}
	width := 32 - t.nodes[x].copies()
	shift := int(min(by, uint32(width-1)))
	return t.extend(t.shuffle(x, uint8(shift), lowBits(width-shift), 0), width-shift)
}

// Not is the opposite of a condition, which is 0 or 1.
func (t *Table) Not(x Term) Term { return t.shuffle(x, 0, 1, 1) }

// Plain returns a condition without its negation, and whether it had one.
func (t *Table) Plain(x Term) (plain Term, negated bool) {
	if n := &t.nodes[x]; n.op == shuffle && n.flip == 1 && n.k == 1 {
		return t.Not(x), true
	}
	return x, false
}

// Low is the simplest term that has the same low bits as x.
func (t *Table) Low(x Term, width int) Term {
	if width >= 32 {
		return x
	}
	switch n, low := t.nodes[x], lowBits(width); n.op {
	case constant:
		return t.Const(n.k & low)
	case sum:
		return t.quotient(x, 0, width)
	case signed:
		if width <= int(n.k) {
			return t.Low(n.a, width)
		}
	case shuffle:
		from, left := &t.nodes[n.a], int(-n.rot&31)
		if left < width && (from.unknown()<<left^n.k)&low == 0 && (from.ones<<left^n.flip)&low == 0 {
			return t.shiftLeft(t.Low(n.a, width-left), uint32(left))
		}
		if (n.k|n.flip)&^low != 0 {
			return t.shuffle(n.a, n.rot, n.k&low, n.flip&low)
		}
	}
	return x
}

// extend copies the highest of the low width bits of x into those above.
func (t *Table) extend(x Term, width int) Term {
	if t.nodes[x].copies() >= 32-width {
		return x
	}
	x = t.Low(x, width)
	switch n, sign := &t.nodes[x], uint32(1)<<(width-1); {
	case n.copies() >= 32-width:
		return x
	case n.zeros&sign != 0:
		return t.shuffle(x, 0, lowBits(width), 0)
	case n.ones&sign != 0:
		return t.shuffle(x, 0, lowBits(width), ^lowBits(width))
	case n.op == shuffle && n.rot == 0 && n.k&sign != 0 && width >= 8:
		mask, flip := n.k|-sign, n.flip&(sign-1)|-(n.flip&sign)
		return t.shuffle(t.extend(n.a, width), 0, mask, flip)
	}
	return t.intern(shape{op: signed, a: x, k: uint32(width)})
}

// logic is And, Or or Xor.
func (t *Table) logic(op Op, a, b Term) Term {
	if _, ok := t.Value(a); ok {
		a, b = b, a
	}
	k, number := t.Value(b)
	switch {
	case number && op == And:
		return t.shuffle(a, 0, k, 0)
	case number && op == Or:
		return t.shuffle(a, 0, ^k, k)
	case number:
		return t.shuffle(a, 0, ^uint32(0), k)
	case a == b && op == Xor:
		return t.Const(0)
	case a == b:
		return a
	case (t.nodes[a].zeros & t.nodes[b].zeros) == ^uint32(1):
		if x := t.condition(op, a, b); x != 0 {
			return x
		}
	}
	return t.intern(shape{op: op, a: min(a, b), b: max(a, b)})
}

// condition recognises the ways in which flags make up a comparison.
func (t *Table) condition(op Op, a, b Term) Term {
	for range 2 {
		switch n := t.nodes[a]; {
		case op == And:
			if less, low, high := t.atMost(a); less != 0 && b == t.Not(t.equal(low, high)) {
				return t.less(less, low, high)
			}
		case op != Xor:
		case n.op == Xor && n.a == b:
			return n.b
		case n.op == Xor && n.b == b:
			return n.a
		case n.op == shuffle && n.flip == 1:
			return t.Not(t.logic(Xor, t.Not(a), b))
		}
		a, b = b, a
	}
	return 0
}
