package term

import (
	"math/bits"
	"slices"
)

// A sum is a list of atoms with their factors, the newest atom first, and a number in
// its head. No atom is a number, a sum or a left shift. The tails of lists are nodes,
// but no terms.

type addend struct {
	atom   Term
	factor uint32
}

// adder gathers a sum of which only the low width bits matter. Its addends are the top
// of the table's stack.
type adder struct {
	*Table
	base, width int
	number      uint32
}

func (t *Table) adder(width int) adder { return adder{Table: t, base: len(t.addends), width: width} }

// add takes in factor times x.
func (s *adder) add(factor uint32, x Term) {
	needed := s.width - bits.TrailingZeros32(factor)
	if needed <= 0 {
		return
	}
	switch n := s.nodes[x]; {
	case n.op == constant:
		s.number += factor * n.k
	case n.op == sum:
		s.number += factor * n.flip
		for ; x != 0; x = s.nodes[x].a {
			s.add(factor*s.nodes[x].k, s.nodes[x].b)
		}
	case n.op == shuffle && (n.k|n.flip)&1 == 0:
		shift := uint8(bits.TrailingZeros32(n.k | n.flip))
		s.add(factor<<shift, s.shuffle(n.a, n.rot+shift, n.k>>shift, n.flip>>shift))
	default:
		if simpler := s.Low(x, needed); simpler != x {
			s.add(factor, simpler)
		} else {
			s.addends = append(s.addends, addend{x, factor})
		}
	}
}

// nearest is the number closest to 0 that has the same low bits.
func (s *adder) nearest(k uint32) uint32 {
	unused := 32 - s.width
	return uint32(-(int32(-k<<unused) >> unused))
}

func (s *adder) total() Term {
	list := s.addends[s.base:]
	s.addends = s.addends[:s.base]
	slices.SortFunc(list, func(a, b addend) int { return int(a.atom - b.atom) })
	var head shape
	for i := 0; i < len(list); {
		next := addend{atom: list[i].atom}
		for ; i < len(list) && list[i].atom == next.atom; i++ {
			next.factor += list[i].factor
		}
		if next.factor = s.nearest(next.factor); next.factor == 0 {
			continue
		}
		var rest Term
		if head.op == sum {
			rest = s.intern(head)
		}
		head = shape{op: sum, a: rest, b: next.atom, k: next.factor}
	}
	if head.op != sum {
		return s.Const(s.nearest(s.number))
	}
	head.flip = s.nearest(s.number)
	return s.close(head)
}

// close makes a term of the head of a list.
func (t *Table) close(head shape) Term {
	if head.a != 0 || head.flip != 0 || head.k&(head.k-1) != 0 {
		x := t.intern(head)
		if n := &t.nodes[x]; n.unknown() == 0 {
			return t.Const(n.ones)
		}
		return x
	}
	return t.shiftLeft(head.b, uint32(bits.TrailingZeros32(head.k)))
}

// Offset is x + k.
func (t *Table) Offset(x Term, k uint32) Term {
	switch n := &t.nodes[x]; {
	case k == 0:
		return x
	case n.op == sum:
		head := n.shape
		head.flip += k
		return t.close(head)
	case n.op == variable:
		return t.close(shape{op: sum, b: x, k: 1, flip: k})
	}
	s := t.adder(32)
	s.number = k
	s.add(1, x)
	return s.total()
}

// combine is x + factor*y.
func (t *Table) combine(x Term, factor uint32, y Term) Term {
	if k, ok := t.Value(y); ok {
		return t.Offset(x, factor*k)
	}
	if k, ok := t.Value(x); ok && factor == 1 {
		return t.Offset(y, k)
	}
	s := t.adder(32)
	s.add(1, x)
	s.add(factor, y)
	return s.total()
}

// scale is factor*x.
func (t *Table) scale(x Term, factor uint32) Term {
	s := t.adder(32)
	s.add(factor, x)
	return s.total()
}

// quotient is a sum's addends divided by a power of two that divides every factor,
// right in its low width bits.
func (t *Table) quotient(x Term, shift, width int) Term {
	s := t.adder(width)
	s.number = t.nodes[x].flip >> shift
	for ; x != 0; x = t.nodes[x].a {
		s.add(t.nodes[x].k>>shift, t.nodes[x].b)
	}
	return s.total()
}

// commonShift is the power of two that divides every factor of a sum.
func (t *Table) commonShift(x Term) int {
	var all uint32
	for ; x != 0; x = t.nodes[x].a {
		all |= t.nodes[x].k
	}
	return bits.TrailingZeros32(all)
}

// Split returns the atom and the number of which a term is the sum. Any other term is
// its own atom.
func (t *Table) Split(x Term) (Term, uint32) {
	if n := &t.nodes[x]; n.op == sum && n.a == 0 && n.k == 1 {
		return n.b, n.flip
	}
	return x, 0
}

// Find returns an atom of a sum that match accepts, with its factor and the sum's
// number. A term that is no sum is one of a single atom.
func (t *Table) Find(x Term, match func(Term) bool) (atom Term, factor, number uint32) {
	if t.nodes[x].op != sum {
		if match(x) {
			return x, 1, 0
		}
		return 0, 0, 0
	}
	for list := x; list != 0; list = t.nodes[list].a {
		if n := &t.nodes[list]; match(n.b) {
			return n.b, n.k, t.nodes[x].flip
		}
	}
	return 0, 0, 0
}
