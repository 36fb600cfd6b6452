// Package term holds 32-bit symbolic values in a normal form.
//
// Terms are hash-consed, so two that normalise alike are the same small integer.
// Sums are linear combinations, and every shift, mask and extension by a constant is
// one of two shapes. The rules are sound but not complete: different terms may still
// be equal values.
package term

import (
	"math"
	"math/bits"

	"github.com/zrelink/zrelink/internal/scratch"
)

// Term names a value in a Table. The zero Term is none.
type Term int32

// Trait is a set of marks that a term inherits from its variables.
type Trait uint8

// The traits. The package itself gives meaning only to Local.
const (
	// Local marks a variable that Newest reports.
	Local Trait = 1 << iota
	// Dynamic marks what the linker does not fix.
	Dynamic
	// Undefined marks what may, on some path, be any value at all.
	Undefined
	// OneSided marks an address that means something in only one of two programs.
	OneSided
)

// shape is what a node is made of.
type shape struct {
	op  Op
	rot uint8
	// A sum is a + k*b + flip, where a is a shorter list or none. Bits are a, rotated
	// right by rot, and k, xor flip. The other forms use k for their number, and
	// a variable has its label in flip.
	a, b    Term
	k, flip uint32
}

type node struct {
	shape
	zeros, ones uint32
	low, high   int32
	// variables has a bit set for each variable in the term, modulo 32.
	variables uint32
	newest    Term
	traits    Trait
	// users is the first terms that were made with this as their youngest operand. Most are
	// found here, near what is being worked on, and only the rest in the buckets.
	users [2]Term
}

// Table makes and holds terms. It is not safe for concurrent use.
type Table struct {
	nodes []node
	// buckets is a hash table, with so many terms.
	buckets []Term
	hashed  int
	addends []addend
	// numbers holds some constants by their low bits, which is quicker than the buckets.
	numbers [128]Term
}

// Reset forgets every term, and makes room for some. A Table must be Reset before its first use.
func (t *Table) Reset(expected int) {
	const fewestBuckets = 256
	t.nodes, t.numbers = append(scratch.Grow(t.nodes[:0], 2*expected), node{}), [len(t.numbers)]Term{}
	t.buckets, t.hashed = scratch.Zeroed(t.buckets, max(fewestBuckets, 1<<bits.Len(uint(expected/2)))), 0
}

func (t *Table) addBuckets() {
	old := t.buckets
	t.buckets = make([]Term, 4*len(old))
	for _, x := range old {
		if x != 0 {
			*t.bucket(&t.nodes[x].shape) = x
		}
	}
}

// Len counts the terms.
func (t *Table) Len() int { return len(t.nodes) }

func (t *Table) bucket(s *shape) *Term {
	h := (uint64(uint32(s.a))<<32|uint64(s.k))*0x9e3779b97f4a7c15 ^ (uint64(uint32(s.b))<<32|uint64(s.flip)+uint64(s.op)<<24+uint64(s.rot)<<16)*0xc2b2ae3d27d4eb4f
	for i := int(h >> 36); ; i++ {
		if x := &t.buckets[i&(len(t.buckets)-1)]; *x == 0 || t.nodes[*x].shape == *s {
			return x
		}
	}
}

// find returns the place that has a shape's term, or that is to, and whether it is a bucket.
func (t *Table) find(s *shape) (place *Term, hashed bool) {
	users := &t.nodes[max(s.a, s.b)].users
	for i := 0; i < len(users) && s.op != constant; i++ {
		if users[i] == 0 || t.nodes[users[i]].shape == *s {
			return &users[i], false
		}
	}
	return t.bucket(s), true
}

// intern finds or makes the term of a shape that is in normal form.
func (t *Table) intern(s shape) Term {
	t.nodes = scratch.Grow(t.nodes, 1) // so that the place stays
	place, hashed := t.find(&s)
	if *place != 0 {
		return *place
	}
	a, b := &t.nodes[s.a], &t.nodes[s.b]
	n := node{shape: s, variables: a.variables | b.variables, newest: max(a.newest, b.newest), traits: a.traits | b.traits}
	n.bound(a, b)
	if n.settle(); n.low == n.high && s.op != constant && s.op != sum {
		return t.Const(uint32(n.low))
	}
	x := Term(len(t.nodes))
	if *place, t.nodes = x, append(t.nodes, n); hashed {
		if t.hashed++; 2*t.hashed > len(t.buckets) {
			t.addBuckets()
		}
	}
	return x
}

// Const is a number.
func (t *Table) Const(k uint32) Term {
	recent := &t.numbers[k%uint32(len(t.numbers))]
	if *recent == 0 || t.nodes[*recent].k != k {
		*recent = t.intern(shape{op: constant, k: k})
	}
	return *recent
}

// Value is the number that a term is, if it is one.
func (t *Table) Value(x Term) (uint32, bool) { return t.nodes[x].k, t.nodes[x].op == constant }

// Known is what is known of a value's bits. The zero Known is nothing.
type Known struct {
	Zeros, Ones uint32
	// Copies is how many bits below the top one are the same as it.
	Copies uint8
}

// Meet is what is known of a value that is one of two.
func (k Known) Meet(other Known) Known {
	return Known{k.Zeros & other.Zeros, k.Ones & other.Ones, min(k.Copies, other.Copies)}
}

// Var makes a new variable.
func (t *Table) Var(known Known, traits Trait) Term {
	x := Term(len(t.nodes))
	t.nodes = append(scratch.Grow(t.nodes, 1), node{})
	n := &t.nodes[x]
	n.op, n.zeros, n.ones, n.variables, n.traits = variable, known.Zeros, known.Ones, 1<<(x&31), traits
	if n.setCopies(int(known.Copies)); known != (Known{}) {
		n.settle()
	}
	if traits&Local != 0 {
		n.newest = x
	}
	return x
}

// Labelled makes a new variable that carries a number for the caller's use.
func (t *Table) Labelled(label uint32, traits Trait) Term {
	x := t.Var(Known{}, traits)
	t.nodes[x].flip = label
	return x
}

// Label is the number that a variable was made with, or 0.
func (t *Table) Label(x Term) uint32 {
	if n := &t.nodes[x]; n.op == variable {
		return n.flip
	}
	return 0
}

// IsVar reports whether a term is a variable.
func (t *Table) IsVar(x Term) bool { return t.nodes[x].op == variable }

// Known is what is known of a term's bits.
func (t *Table) Known(x Term) Known {
	n := &t.nodes[x]
	return Known{n.zeros, n.ones, uint8(n.copies())}
}

// Traits is the traits of all the variables in a term.
func (t *Table) Traits(x Term) Trait { return t.nodes[x].traits }

// Newest is the last made of the Local variables in a term, or none.
func (t *Table) Newest(x Term) Term { return t.nodes[x].newest }

// Parts returns the operands of a term that is one of the public binary operations.
func (t *Table) Parts(x Term, op Op) (a, b Term, ok bool) {
	n := &t.nodes[x]
	return n.a, n.b, n.op == op
}

// Variables calls visit on the variables in a term that have a trait, perhaps more than
// once, and gives up after so many steps. It returns the steps that are left.
func (t *Table) Variables(x Term, trait Trait, steps int, visit func(Term)) int {
	switch n := t.nodes[x]; {
	case n.traits&trait == 0 || steps == 0:
		return steps
	case n.op == variable:
		visit(x)
		return steps - 1
	default:
		return t.Variables(n.a, trait, t.Variables(n.b, trait, steps-1, visit), visit)
	}
}

func copiesOf(k int32) int { return bits.LeadingZeros32(uint32(k^k>>31)) - 1 }

func (n *node) copies() int { return min(copiesOf(n.low), copiesOf(n.high)) }

func (n *node) setCopies(copies int) {
	n.low, n.high = math.MinInt32>>max(copies, 0), math.MaxInt32>>max(copies, 0)
}

func (n *node) unknown() uint32 { return ^(n.zeros | n.ones) }

// settle makes the range and the known bits agree.
func (n *node) settle() {
	sign := n.unknown() & (1 << 31)
	n.low, n.high = max(n.low, int32(n.ones|sign)), min(n.high, int32(^n.zeros&^sign))
	common := ^lowBits(bits.Len32(uint32(n.low ^ n.high)))
	n.zeros, n.ones = n.zeros|common&^uint32(n.low), n.ones|common&uint32(n.low)
}

func lowBits(count int) uint32 { return uint32(1<<max(count, 0) - 1) }

func rotateRight(x uint32, by uint8) uint32 { return bits.RotateLeft32(x, -int(by)) }

func trailingZeros(n *node) int { return bits.TrailingZeros32(^n.zeros) }

// bound works out what is known of a node from its operands.
func (n *node) bound(a, b *node) {
	n.setCopies(0)
	leading := func(n *node) int { return bits.LeadingZeros32(^n.zeros) }
	switch n.op {
	case constant:
		n.zeros, n.ones = ^n.k, n.k
	case sum:
		n.boundSum(a, b)
	case shuffle:
		n.zeros, n.ones = ^n.k&^n.flip, ^n.k&n.flip
		if left := -n.rot & 31; n.k&lowBits(int(left)) == 0 {
			n.setCopies(min(a.copies()-int(left), copiesOf(int32(n.k)), copiesOf(int32(n.flip))))
		}
	case signed:
		n.zeros, n.ones = a.zeros&lowBits(int(n.k)), a.ones&lowBits(int(n.k))
		n.setCopies(32 - int(n.k))
	case equals, Less, Below:
		n.zeros = ^uint32(1)
	case And:
		n.zeros, n.ones = a.zeros|b.zeros, a.ones&b.ones
		n.setCopies(min(a.copies(), b.copies()))
	case Or:
		n.zeros, n.ones = a.zeros&b.zeros, a.ones|b.ones
		n.setCopies(min(a.copies(), b.copies()))
	case Xor:
		n.zeros, n.ones = a.zeros&b.zeros|a.ones&b.ones, a.zeros&b.ones|a.ones&b.zeros
		n.setCopies(min(a.copies(), b.copies()))
	case Mul:
		n.zeros = ^lowBits(min(32, 64-leading(a)-leading(b))) | lowBits(min(32, trailingZeros(a)+trailingZeros(b)))
	case Lshr:
		n.zeros = ^lowBits(32 - leading(a))
	case Clz:
		n.low, n.high = 0, 32
	}
}

func (n *node) boundSum(rest, atom *node) {
	aligned := bits.TrailingZeros32(n.k) + trailingZeros(atom)
	if n.a != 0 {
		aligned = min(aligned, trailingZeros(rest))
	}
	fixed := lowBits(min(aligned, 32))
	n.zeros, n.ones = fixed&^n.flip, fixed&n.flip
	factor := int64(int32(n.k))
	x, y := factor*int64(atom.low), factor*int64(atom.high)
	low, high := min(x, y)+int64(rest.low)+int64(int32(n.flip)), max(x, y)+int64(rest.high)+int64(int32(n.flip))
	if low >= math.MinInt32 && high <= math.MaxInt32 {
		n.low, n.high = int32(low), int32(high)
	}
}
