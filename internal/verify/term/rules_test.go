package term

import (
	"math/rand/v2"
	"testing"
)

// world builds random terms beside their values on one input, which it reads back from
// the nodes without the help of any rule.
type world struct {
	Table
	*testing.T
	r      *rand.Rand
	seed   uint64
	values map[Term]uint32
	pool   []Term
}

func (w *world) value(x Term) uint32 {
	v, ok := w.values[x]
	if ok || x == 0 {
		return v
	}
	n := w.nodes[x]
	switch a, b := w.value(n.a), w.value(n.b); n.op {
	case constant:
		v = n.k
	case sum:
		v = a + n.k*b + n.flip
	case shuffle:
		v = rotateRight(a, n.rot)&n.k ^ n.flip
	case signed:
		v = Extend.Eval(a, n.k)
	case equals:
		v = Equal.Eval(a, n.k)
	default:
		v = n.op.Eval(a, b)
	}
	n32 := int32(v)
	w.expect(v&n.zeros == 0 && ^v&n.ones == 0 && n32 >= n.low && n32 <= n.high, "what is known", x)
	w.values[x] = v
	return v
}

func (w *world) expect(holds bool, what string, terms ...Term) {
	if !holds {
		w.Helper()
		for _, x := range terms {
			w.Log(w.Format(x, 6, plainName))
		}
		w.Fatalf("seed %d: %s is wrong", w.seed, what)
	}
}

func (w *world) do(op Op, a, b Term) Term {
	x := w.Do(op, a, b)
	w.expect(w.value(x) == op.Eval(w.value(a), w.value(b)), "an operation", w.Const(uint32(op)), a, b, x)
	return x
}

func (w *world) pick() Term { return w.pool[len(w.pool)-1-w.r.IntN(1+w.r.IntN(len(w.pool)))] }

// near is a number at or beside a term's value, where comparisons go wrong if anywhere.
func (w *world) near(x Term) Term { return w.Const(w.value(x) + w.r.Uint32N(3) - 1) }

// condition is one that a processor makes of its flags.
func (w *world) condition(a, b Term) Term {
	one, sign := w.Const(1), w.Const(31)
	combine, carry, overflow := Sub, NotBelow, Underflow
	if w.r.IntN(3) == 0 {
		combine, carry, overflow, b = Add, Carry, Overflow, w.do(Sub, w.Const(0), b)
	}
	result := w.do(combine, a, b)
	n, z, c := w.do(Lshr, result, sign), w.do(Equal, result, w.Const(0)), w.do(carry, a, b)
	atLeast, differs := w.do(Xor, w.do(Xor, n, w.do(overflow, a, b)), one), w.do(Xor, z, one)
	all := [...]Term{n, z, c, atLeast, w.do(And, c, differs), w.do(And, atLeast, differs), w.do(And, w.do(Xor, n, one), differs)}
	return w.do(Xor, all[w.r.IntN(len(all))], w.Const(w.r.Uint32N(2)))
}

func (w *world) grow() Term {
	a, b := w.pick(), w.pick()
	if w.r.IntN(2) == 0 {
		b = [...]Term{w.near(a), w.Const(randomNumber(w.r)), w.Const(w.r.Uint32N(3))}[w.r.IntN(3)]
	}
	switch w.r.IntN(8) {
	case 0:
		x := w.condition(a, b)
		plain, negated := w.Plain(x)
		w.expect((w.value(plain) != w.value(x)) == negated, "Plain", x)
		if side, k, ok := w.Equation(plain); ok {
			w.expect(Equal.Eval(w.value(side), k) == w.value(plain), "Equation", plain)
		}
		return x
	case 1:
		width := 1 + w.r.IntN(32)
		x := w.Low(a, width)
		w.expect((w.value(x)^w.value(a))&lowBits(width) == 0, "Low", a, x)
		return x
	case 2, 3:
		return w.do([...]Op{Shl, Lshr, Ashr, Ror, Extend}[w.r.IntN(5)], a, w.Const([...]uint32{1, 8, 16, 24, 31, 1 + w.r.Uint32N(32)}[w.r.IntN(6)]))
	case 4, 5:
		return w.do([...]Op{Add, Sub, Mul, And, Or, Xor}[w.r.IntN(6)], a, b)
	}
	if op := Add + Op(w.r.IntN(int(Apply-Add))); op != Extend {
		return w.do(op, a, b)
	}
	return w.do(Equal, b, a)
}

// TestRulesKeepValuesAtTheEdges aims at what random operands miss: comparisons of
// neighbours, conditions made of flags, and rewriting by equations that are true.
func TestRulesKeepValuesAtTheEdges(t *testing.T) {
	w := world{T: t, values: map[Term]uint32{}}
	for w.seed = range uint64(20000) {
		w.Reset(0)
		clear(w.values)
		w.r, w.pool = rand.New(rand.NewPCG(w.seed, 2)), w.pool[:0]
		for range 1 + w.r.IntN(3) {
			value := randomNumber(w.r)
			known := w.Known(w.Const(value)).Meet(w.Known(w.Const(^value)))
			if w.r.IntN(2) == 0 {
				known = w.Known(w.Const(value)).Meet(w.Known(w.Const(value ^ (randomNumber(w.r) | 1<<w.r.UintN(32)))))
			}
			x := w.Var(known, Local)
			w.values[x], w.pool = value, append(w.pool, x)
		}
		for range 30 {
			x := w.grow()
			atom, k := w.Split(x)
			w.expect(w.value(atom)+k == w.value(x), "Split", x)
			if _, number := w.Value(x); !number {
				w.pool = append(w.pool, x)
			}
		}
		var facts Substitution
		var replaced []Term
		for range 1 + w.r.IntN(3) {
			x := w.pick()
			w.Replace(&facts, x, w.Const(w.value(x)))
			replaced = append(replaced, x)
		}
		for _, x := range w.pool {
			simpler := w.Substitute(&facts, x)
			w.expect(w.value(simpler) == w.value(x), "Substitute", append([]Term{x, simpler}, replaced...)...)
		}
	}
}
