package term

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func randomNumber(r *rand.Rand) uint32 {
	switch width := r.UintN(33); r.IntN(6) {
	case 0:
		return r.Uint32N(34)
	case 1:
		return 1 << width
	case 2:
		return lowBits(int(width)) << r.UintN(3)
	case 3:
		return -(r.Uint32() & lowBits(int(width)))
	default:
		return r.Uint32() & lowBits(int(width))
	}
}

func plainName(x Term) string { return fmt.Sprint("v", x) }

// TestNormalFormsKeepValues builds random expressions and follows their values on a few
// inputs: each term must evaluate to them, and they must fit what is known of it.
func TestNormalFormsKeepValues(t *testing.T) {
	const inputs = 6
	type sample struct {
		term   Term
		values [inputs]uint32
	}
	common := []Op{Add, Sub, Mul, And, Or, Xor, Shl, Lshr, Ashr, Extend, Equal}
	var table Table
	for seed := range uint64(6000) {
		r := rand.New(rand.NewPCG(seed, 1))
		table.Reset(0)
		var given [inputs]Substitution
		var pool []sample
		for range 3 {
			var s sample
			known := Known{^uint32(0), ^uint32(0), 31}
			for i := range s.values {
				s.values[i] = randomNumber(r) >> (seed % 3 * 12)
				known = known.Meet(table.Known(table.Const(s.values[i])))
			}
			s.term = table.Var(known, Local)
			for i := range given {
				table.Replace(&given[i], s.term, table.Const(s.values[i]))
			}
			pool = append(pool, s)
		}
		for range 40 {
			op := Add + Op(r.IntN(int(Apply-Add)))
			if r.IntN(3) > 0 {
				op = common[r.IntN(len(common))]
			}
			a, b := pool[len(pool)-1-r.IntN(min(len(pool), 4))], pool[r.IntN(len(pool))]
			if k := randomNumber(r); op == Extend || r.IntN(2) == 0 {
				if op == Extend || op >= Shl && op <= Ror {
					k = 1 + k%32
				}
				b = sample{table.Const(k), [inputs]uint32{k, k, k, k, k, k}}
			}
			if op != Extend && r.IntN(6) == 0 {
				a, b = b, a
			}
			s := sample{term: table.Do(op, a.term, b.term)}
			for i := range s.values {
				want, n := op.Eval(a.values[i], b.values[i]), table.nodes[s.term]
				got, ok := table.Value(table.Substitute(&given[i], s.term))
				if s.values[i] = want; !ok || got != want || want&n.zeros != 0 || ^want&n.ones != 0 || int32(want) < n.low || int32(want) > n.high {
					t.Fatalf("seed %d: operation %d on %s and %s gives %s, which is %#x with %+v, not %#x", seed, op,
						table.Format(a.term, 5, plainName), table.Format(b.term, 5, plainName), table.Format(s.term, 5, plainName), got, n, want)
				}
			}
			if _, number := table.Value(s.term); !number {
				pool = append(pool, s)
			}
		}
	}
}

func TestIdiomsNormaliseAlike(t *testing.T) {
	var table Table
	table.Reset(0)
	x, y := table.Var(Known{}, Local), table.Var(Known{}, Local)
	small := table.Var(Known{Zeros: ^uint32(0xff)}, Local)
	do := table.Do
	by := func(op Op, a Term, k uint32) Term { return do(op, a, table.Const(k)) }
	for _, v := range []Term{x, do(Add, x, y), by(Add, x, 200), by(Add, small, 3), by(Extend, x, 16), do(Xor, x, y), by(Shl, do(Sub, x, y), 2)} {
		difference := do(Sub, v, y)
		atLeast := table.Not(do(Xor, by(Lshr, difference, 31), do(Underflow, v, y)))
		for name, pair := range map[string][2]Term{
			"zero extension": {by(Lshr, by(Shl, v, 24), 24), by(And, v, 0xff)},
			"sign extension": {by(Ashr, by(Shl, v, 16), 16), by(Extend, v, 16)},
			"field":          {by(Lshr, by(Shl, v, 20), 25), by(And, by(Ashr, v, 5), 0x7f)},
			"needless mask":  {by(Shl, by(And, v, 0xffff), 16), by(Shl, v, 16)},
			"two shifts":     {by(Ashr, by(Ashr, v, 3), 4), by(Ashr, v, 7)},
			"product":        {by(Mul, v, 8), by(Shl, v, 3)},
			"bit test":       {by(Equal, by(And, v, 0x10), 0), table.Not(by(Lshr, by(Shl, v, 27), 31))},
			"low bits test":  {by(Equal, by(And, v, 0x3f), 0), by(Equal, by(Shl, v, 26), 0)},
			"xor test":       {by(Equal, do(Xor, v, y), 0), do(Equal, y, v)},
			"cmn":            {by(Carry, v, 5), by(NotBelow, v, 0xfffffffb)},
			"signed test":    {atLeast, table.Not(do(Less, v, y))},
			"higher":         {do(And, do(NotBelow, v, y), table.Not(do(Equal, v, y))), do(Below, y, v)},
		} {
			if pair[0] != pair[1] {
				t.Errorf("%s of %s: %s and %s", name, table.Format(v, 5, plainName), table.Format(pair[0], 5, plainName), table.Format(pair[1], 5, plainName))
			}
		}
	}
}
