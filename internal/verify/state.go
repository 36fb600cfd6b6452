package verify

import (
	"math"
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// half is the state of one side, before a step of an instruction.
type half struct {
	at   *point
	step int
	// foregone is 1 more than the value of the condition later in the instruction, if that has been noted.
	foregone uint32
	regs     [cpu.Locs]value
	cells    []cell
}

func (h *half) current() *cpu.Step { return &h.at.Steps[h.step] }

// state describes both sides at once. It stands for all that its terms can be, whatever
// values its variables have that fit its facts.
type state struct {
	halves [2]half
	// facts is never changed in place.
	facts []fact
	// stalled is the earliest point of the old code since the new last moved, by order.
	stalled int32
	// exclusive says that a load-exclusive awaits its store, and excess is by how many
	// accesses and jumps the new code has since outdone the old.
	exclusive bool
	excess    int8
	// saved is those of the proof's saves that the old code has made on every path here, and
	// owed those that on some path only the new has.
	saved, owed uint64

	// The rest is about the old code's way since the last node: whether it has passed a
	// join, the head of the outermost loop that it has passed and is still in, and whether
	// it came to that from inside.
	joined bool
	head   *point
	again  bool
	joins  trail
}

// trail is the last points of the old code, the latest first, at which a state was merged with
// another and need not have been.
type trail [3]*point

const notStalled = math.MaxInt32

// fact says that a term is a number.
type fact struct {
	of, is term.Term
	// test says that the term is a condition.
	test bool
}

func (p *proof) clone(s *state) *state {
	if len(p.spare) == 0 {
		p.release(&state{})
	}
	next := p.spare[len(p.spare)-1]
	p.spare = p.spare[:len(p.spare)-1]
	before, after := next.halves[Old].cells[:0], next.halves[New].cells[:0]
	*next = *s
	next.halves[Old].cells, next.halves[New].cells = append(before, s.halves[Old].cells...), append(after, s.halves[New].cells...)
	p.spend(1 + (len(next.halves[Old].cells)+len(next.halves[New].cells))/32)
	return next
}

func (p *proof) release(s *state) { p.spare = append(p.spare, s) }

// knowledge applies a list of facts to terms.
type knowledge struct {
	term.Substitution
	facts []fact
}

func (p *proof) teach(k *knowledge, facts []fact) *knowledge {
	if !areSame(facts, k.facts) {
		k.Clear()
		for _, f := range facts {
			p.Replace(&k.Substitution, f.of, f.is)
		}
		k.facts = facts
	}
	return k
}

// knowing is the knowledge of a state.
func (p *proof) knowing(s *state) *knowledge { return p.teach(&p.known[0], s.facts) }

// areSame reports whether two lists of facts are one.
func areSame(a, b []fact) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// simplify is what a term is, given some facts, as the new side would have it.
func (p *proof) simplify(k *knowledge, x term.Term) term.Term {
	x = p.Substitute(&k.Substitution, p.expose(x))
	if rebuilt := k.Rebuilt; rebuilt > 0 {
		k.Rebuilt = 0
		p.spend(rebuilt)
	}
	return x
}

// learn records which way a condition went.
func (p *proof) learn(s *state, condition value, holds uint32) {
	const mostTests, mostFacts = 10, 28
	k := p.knowing(s)
	learned := make([]fact, 0, 2)
	add := func(f fact) {
		if _, decided := p.Value(f.of); !decided && !slices.Contains(learned, f) {
			learned = append(learned, f)
		}
	}
	if m := p.values[condition]; m.op == term.Equal && holds == 1 {
		a, b := p.simplify(k, p.force(m.a)), p.simplify(k, p.force(m.b))
		if _, ok := p.Value(b); ok {
			add(fact{of: a, is: b})
		} else if _, ok := p.Value(a); ok {
			add(fact{of: b, is: a})
		}
	}
	test, negated := p.Plain(p.simplify(k, p.force(condition)))
	if negated {
		holds ^= 1
	}
	if x, number, ok := p.Equation(test); ok && holds == 1 {
		add(fact{of: x, is: p.Const(number)})
	} else {
		add(fact{of: test, is: p.Const(holds), test: true})
	}
	facts, tests := p.factRoom.Empty(len(s.facts)+len(learned)), 0
	for _, f := range s.facts {
		if f.test {
			tests++
		}
	}
	for i, f := range s.facts {
		if f.test && tests >= mostTests {
			tests--
		} else if len(s.facts)-i < mostFacts {
			facts = append(facts, f)
		}
	}
	s.facts = append(facts, learned...)
}

// bound returns the number that the facts say an index is below, once it is shifted left.
func (p *proof) bound(facts []fact, scaled term.Term, shift uint32) (uint32, bool) {
	for _, f := range slices.Backward(facts) {
		index, limit, ok := p.Parts(f.of, term.Below)
		count, number := p.Value(limit)
		if holds, _ := p.Value(f.is); ok && number && holds == 1 && p.equalTerms(p.Do(term.Shl, index, p.Const(shift)), scaled) {
			return count, true
		}
	}
	return 0, false
}

func (p *proof) equalTerms(a, b term.Term) bool {
	if a == b {
		return true
	}
	difference, ok := p.Value(p.Do(term.Sub, a, b))
	return ok && difference == 0
}
