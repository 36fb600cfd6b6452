package verify

import (
	"math"
	"slices"

	"github.com/zrelink/zrelink/internal/verify/term"
)

// generaliseOld is for values of the old code that different instructions made.
func (m *merger) generaliseOld(a, b value) value {
	news, key := m.slots[New], m.keyOf(a, b)
	if i := slices.IndexFunc(news, func(s slot) bool { return s.key == key }); i >= 0 && !news[i].done {
		*news[i].to, news[i].done = m.generalise(news[i].a, news[i].b, true), true
	}
	if m.sameOperation(a, b) {
		if v := m.generalise(a, b, false); v != junk {
			return v
		}
	}
	return m.generalise(a, b, true)
}

// generaliseNew is for values of the new code, which matter only as far as they can be made
// from the old code's. Two conditions may be equal by chance though their operands are not.
func (m *merger) generaliseNew(a, b value) value {
	if m.sameOperation(a, b) && m.force(a) == m.force(b) && !m.isOwn(a) && (m.careful && m.apart || m.isDynamic(m.force(a))) && (m.literal || m.Known(m.force(a)).Zeros|1 == ^uint32(0)) {
		x := m.force(a)
		holds := func(v value) bool { return m.values[v].term == x || v == a || v == b }
		old := &m.node.state.halves[Old]
		if !m.isDynamic(x) || !slices.ContainsFunc(old.regs[:], holds) && !slices.ContainsFunc(old.cells, func(c cell) bool { return holds(c.value) }) {
			if v := m.remake(a, b, m.generaliseNew); v != junk {
				m.changed = m.changed || m.force(v) != x
				return v
			}
		}
	}
	return m.generalise(a, b, false)
}

func (m *merger) sameOperation(a, b value) bool {
	return m.values[a].op == m.values[b].op && m.values[a].op <= term.Apply
}

// madeAlike reports whether one instruction made two values. The last attempts count its copies too.
func (m *merger) madeAlike(a, b value) bool {
	x, y := &m.values[a], &m.values[b]
	return m.sameOperation(a, b) && (x.site == y.site || m.literal && m.apart && m.values[x.b].op == number && m.force(x.b) == m.force(y.b))
}

func (m *merger) keyOf(a, b value) uint64 {
	return pairOf(m.simplify(m.facts[0], m.force(a)), m.simplify(m.facts[1], m.force(b)))
}

// generalise returns a value that covers two. Unless it may make variables, it returns
// junk where it would need one.
func (m *merger) generalise(a, b value, mayMake bool) value {
	if a == junk || b == junk {
		return junk
	}
	x, y, own := m.force(a), m.force(b), m.isOwn(a)
	if x == y && !own {
		// They may be equal by chance, as two products of 0 are, and the new code may still hold their operands.
		if _, seen := m.byValues.get(pairOf(a, b)); m.careful && !m.literal && mayMake && a != b && !seen && m.madeAlike(a, b) {
			m.byValues.put(pairOf(a, b), a)
			if made := m.remake(a, b, func(a, b value) value { return m.generalise(a, b, true) }); made != junk && m.force(made) == x {
				return made
			}
		}
		return a
	}
	simpleX, simpleY := m.simplify(m.facts[0], x), m.simplify(m.facts[1], y)
	key, made := pairOf(simpleX, simpleY), junk
	// How a value is made says more than facts do, which a later state may lack.
	if _, isNumber := m.Value(simpleX); isNumber && simpleX == simpleY && (!m.literal || !m.madeAlike(a, b)) {
		return m.keepMaking(a, b, simpleX, mayMake)
	}
	_, isMerged := m.byTerms.get(key)
	byMaking := m.madeAlike(a, b) && m.careful || m.careful && m.node.retained && !mayMake && m.sameOperation(a, b)
	if !own && !byMaking && (!isMerged || simpleX == simpleY) {
		if v, ok := m.withoutVariable(a, b, simpleX, simpleY); ok {
			m.changed = m.changed || m.force(v) != x
			return v
		}
	}
	if v, ok := m.byValues.get(pairOf(a, b)); ok && (v != junk || !mayMake) {
		made = v
	} else if (m.madeAlike(a, b) || !mayMake && m.sameOperation(a, b)) && !m.isTooDeep(mayMake) { // as when a delay slot has a copy
		made = m.byValues.put(pairOf(a, b), m.remake(a, b, func(a, b value) value { return m.generalise(a, b, mayMake) }))
	} else if m.isAnchored(x) && m.isAnchored(y) {
		made = m.reanchor(x, y, mayMake)
	}
	if v, ok := m.byTerms.get(key); ok && (made == junk || m.force(made) != m.force(v)) {
		return v
	}
	if made == junk && m.careful {
		made = m.guess(a, b, simpleX, simpleY)
	}
	if made == junk && mayMake {
		made = m.variable(x, m.Known(simpleX), m.Known(simpleY))
	}
	if made == junk && !own {
		made, _ = m.withoutVariable(a, b, simpleX, simpleY)
		m.changed = m.changed || made != junk && m.force(made) != x
		return made
	}
	if made != junk {
		m.byTerms.put(key, made)
		m.merged = append(m.merged, merged{[2]term.Term{simpleX, simpleY}, made})
	}
	return made
}

// keepMaking merges two values that the facts of each state make the same number. One of the new
// code keeps how it was made, and that it is the number becomes a fact about the result.
func (m *merger) keepMaking(a, b value, number term.Term, isOld bool) value {
	made := junk
	if m.careful && !isOld && m.sameOperation(a, b) {
		made = m.remake(a, b, func(a, b value) value { return m.generalise(a, b, false) })
	}
	if made == junk {
		m.changed = m.changed || m.force(a) != number
		return m.given(number)
	}
	if _, isNumber := m.Value(m.force(made)); !isNumber {
		m.derived, m.renewed = append(m.derived, fact{of: m.force(made), is: number}), append(m.renewed, m.force(a))
	}
	return made
}

// merged is a pair of terms, and the value that covers them.
type merged struct {
	terms [2]term.Term
	value value
}

// guess looks for an operation that made a value in one state, and that would have given the
// other's value too, from operands that have been merged.
func (m *merger) guess(a, b value, x, y term.Term) value {
	const most = 4
	for side, v := range [...]value{a, b} {
		made := m.values[v]
		if made.op > term.Apply {
			continue
		}
		var choices [2][]merged
		for i, operand := range [...]value{made.a, made.b} {
			t := m.simplify(m.facts[side], m.force(operand))
			for _, pair := range m.merged {
				if pair.terms[side] == t && len(choices[i]) < most {
					choices[i] = append(choices[i], pair)
				}
			}
			if !m.isOwn(operand) {
				choices[i] = append(choices[i], merged{[2]term.Term{m.simplify(m.facts[0], m.force(operand)), m.simplify(m.facts[1], m.force(operand))}, operand})
			}
		}
		for _, left := range choices[0] {
			for _, right := range choices[1] {
				if m.spend(1); m.Do(made.op, left.terms[0], right.terms[0]) == x && m.Do(made.op, left.terms[1], right.terms[1]) == y {
					return m.make(making{op: made.op, site: made.site, a: left.value, b: right.value})
				}
			}
		}
	}
	return junk
}

// withoutVariable returns a value that the facts of each state make equal to its own.
func (m *merger) withoutVariable(a, b value, x, y term.Term) (value, bool) {
	key := pairOf(x, y)
	if x == y {
		return m.given(x), true
	}
	if v, ok := m.byFacts.get(key); ok {
		return v, true
	}
	switch {
	case m.simplify(m.facts[1], m.force(a)) == y:
		return m.byFacts.put(key, a), true
	case m.simplify(m.facts[0], m.force(b)) == x:
		return m.byFacts.put(key, b), true
	}
	return junk, false
}

// noteTested prepares for a register of the new code that holds the same term in both states,
// but that each knows to be a number of its own. The old code may have those numbers.
func (m *merger) noteTested(into, from *state) {
	isNew := func(f fact) bool { return !f.test && !slices.Contains(into.facts, f) }
	if areSame(into.facts, from.facts) || !slices.ContainsFunc(from.facts, isNew) && !slices.ContainsFunc(into.facts, func(f fact) bool { return !f.test && !slices.Contains(from.facts, f) }) {
		return
	}
	note := func(a, b value) {
		if a != junk && b != junk && m.force(a) == m.force(b) && !m.isOwn(a) {
			if key := m.keyOf(a, b); key>>32 != key&math.MaxUint32 {
				m.byFacts.put(key, a)
			}
		}
	}
	h, other := &into.halves[New], &from.halves[New]
	for l := range m.general.All() {
		note(h.regs[l], other.regs[l])
	}
}

// isTooDeep keeps each merge from making all of a long computation again. The new code may
// take more steps to what the old has made a variable of.
func (m *merger) isTooDeep(mayMake bool) bool {
	const deepest = 12
	return (m.depth >= 2*deepest || m.depth >= deepest && mayMake) && m.takesShortcut()
}

// remake applies the operation that made two values to their merged operands.
func (m *merger) remake(a, b value, merge func(a, b value) value) value {
	m.spend(1)
	x, y := m.values[a], m.values[b]
	m.depth++
	if x.a = merge(x.a, y.a); x.a != junk {
		x.b = merge(x.b, y.b)
	}
	if m.depth--; x.a == junk || x.b == junk {
		return junk
	}
	x.term, x.a, x.b = 0, m.settle(x.a), m.settle(x.b)
	return m.make(x)
}

// variable makes the variable for a pair of values, of which the first is x.
func (m *merger) variable(x term.Term, a, b term.Known) value {
	const patience = 2
	known := a.Meet(b)
	_, renamed := m.renamed.get(uint64(x))
	own := x >= m.firstOwn && m.IsVar(x) && m.Traits(x)&^computed == 0 && m.Newest(x) == x
	m.renamed.put(uint64(x), junk)
	m.changed = m.changed || !own || renamed || known != a
	losses, _ := m.losses.get(uint64(x))
	if known != a && m.node.retained {
		// A counter would lose one bit in each round.
		counts := own || a.Zeros^a.Ones == math.MaxUint32 && b.Zeros^b.Ones == math.MaxUint32
		if losses++; m.careful && own && losses > patience {
			known = width(known)
		} else if !m.careful && counts {
			known = term.Known{}
		}
	}
	made := m.Var(known, computed)
	if m.careful && m.node.retained && own {
		m.losses.put(uint64(made), losses)
	}
	return m.given(made)
}

// width forgets all about a value but that it fits a byte or a halfword.
func width(known term.Known) term.Known {
	for _, upper := range [...]uint32{0xffffff00, 0xffff0000} {
		if known.Zeros&upper == upper {
			return term.Known{Zeros: upper}
		}
	}
	return term.Known{}
}
