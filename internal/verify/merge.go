package verify

import (
	"math"
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// Two states at one node become the most specific one that covers both. Each pair of
// values that differ becomes a variable, the same one wherever that pair occurs on either
// side, so what is equal on both paths stays equal. Values that one instruction made on
// both paths become that instruction's result on their merged operands.
//
// The head of a loop keeps its state. The variables that its last merge made are its own,
// and a merge changes nothing if it only gives those new names.

// slot is a place whose values in the two states have to be merged.
type slot struct {
	a, b value
	to   *value
	key  uint64
	done bool
}

type merger struct {
	*proof
	node  *node
	facts [2]*knowledge
	// firstOwn is the oldest of the node's own variables.
	firstOwn term.Term
	changed  bool
	mergeRoom
}

// mergeRoom is what merges reuse.
type mergeRoom struct {
	// losses counts how often the ancestors of a loop's variable have lost known bits.
	losses                              pairMap
	byTerms, byValues, byFacts, renamed pairMap
	slots                               [2][]slot
	loose                               []slot
	cells                               [2][]cell
	merged                              []merged
	// arriving holds the other state's value for each of cells.
	arriving []value
}

// merge makes a node's state cover another, and reports whether it did not already.
func (p *proof) merge(n *node, from *state) bool {
	m, into := &p.merger, n.state
	m.proof, m.node, m.firstOwn, m.changed = p, n, math.MaxInt32, false
	if n.retained && n.firstOwn != 0 {
		m.firstOwn = n.firstOwn
	}
	m.facts = [2]*knowledge{p.known[1].of(into.facts), p.known[0].of(from.facts)}
	m.byTerms.clear()
	m.byValues.clear()
	m.renamed.clear()
	m.byFacts.clear()
	first := term.Term(p.Len())
	var before state
	if n.retained {
		before = *into
	}

	m.loose, m.merged = m.loose[:0], m.merged[:0]
	m.noteTested(into, from)
	m.gather(Old, into, from)
	m.gather(New, into, from)
	m.mergeSlots()
	for side := range into.halves {
		m.keepCells(Side(side), &into.halves[side])
	}
	m.mergeRest(into, from)
	p.spend(1 + len(m.slots[Old]) + len(m.slots[New])/4)

	if n.retained && !m.changed {
		// The state stays as it was explored, with the variables that it had.
		for side := range into.halves {
			m.cells[side], before.halves[side].cells = into.halves[side].cells, m.cells[side]
		}
		*into = before
		return false
	}
	n.firstOwn = first
	return true
}

func (m *merger) mergeRest(into, from *state) {
	if slices.ContainsFunc(into.facts, func(f fact) bool { return !slices.Contains(from.facts, f) }) {
		into.facts, m.changed = slices.DeleteFunc(slices.Clone(into.facts), func(f fact) bool { return !slices.Contains(from.facts, f) }), true
	}
	if from.stalled < into.stalled {
		into.stalled, m.changed = from.stalled, true
	}
	if from.exclusive && (!into.exclusive || from.excess > into.excess) {
		into.exclusive, into.excess, m.changed = true, from.excess, true
	}
}

func (m *merger) isOwn(v value) bool {
	return m.firstOwn != math.MaxInt32 && v > undefined && m.Newest(m.force(v)) >= m.firstOwn
}

// gather lists the slots of a side. The old side's dead places become junk.
func (m *merger) gather(side Side, into, from *state) {
	h, other := &into.halves[side], &from.halves[side]
	m.slots[side] = m.slots[side][:0]
	live, temps := h.at.in, uint32(0)
	if side == Old && h.step > 0 {
		live, temps = liveBefore(h.at, h.step, h.at.out)
	} else if h.step > 0 {
		_, temps = liveBefore(h.at, h.step, m.tracked)
	}
	for l := range m.tracked.All() {
		if side == Old && !live.Has(l) {
			h.regs[l] = junk
		} else {
			m.add(side, &h.regs[l], other.regs[l])
		}
	}
	for l := cpu.FirstTemp; l < cpu.Locs; l, temps = l+1, temps>>1 {
		if temps&1 == 0 {
			h.regs[l] = junk
		} else {
			m.add(side, &h.regs[l], other.regs[l])
		}
	}
	m.alignCells(side, h, other)
	for i := range h.cells {
		c := &h.cells[i]
		if side == Old && !c.own && !m.isLive(h.at.words, c.offset) && !m.isLive(h.at.words, c.end()-1) && (h.step == 0 || len(h.at.accesses) == 0) {
			c.value = junk
			continue
		}
		if arriving := m.arriving[i]; c.size < 4 && (c.value != arriving || m.isOwn(c.value)) {
			c.value = m.truncate(c.value, c.size)
			m.add(side, &c.value, m.truncate(arriving, c.size))
		} else {
			m.add(side, &c.value, arriving)
		}
	}
}

func (m *merger) add(side Side, to *value, b value) {
	s := slot{a: *to, b: b, to: to}
	switch same := s.a == b && !m.isOwn(b); {
	case side == New:
		if s.done = same; !same || len(m.loose) > 0 && b != junk {
			m.slots[New] = append(m.slots[New], s)
		}
	case same || s.a == junk:
	case b == junk:
		*to, m.changed = junk, true
	case m.areLoose(s.a, b):
		m.loose = append(m.loose, s)
	default:
		m.slots[Old] = append(m.slots[Old], s)
	}
}

// alignCells gives a side a cell wherever either state has one, in a list of its own.
func (m *merger) alignCells(side Side, h, other *half) {
	cells, mine, theirs := m.cells[side][:0], h.cells, other.cells
	m.arriving = m.arriving[:0]
	for at := int32(math.MinInt32); len(mine) > 0 || len(theirs) > 0; {
		var c cell
		switch {
		case len(theirs) > 0 && theirs[0].end() <= at:
			theirs = theirs[1:]
			continue
		case len(mine) > 0 && (len(theirs) == 0 || mine[0].offset <= max(at, theirs[0].offset)):
			c, mine = mine[0], mine[1:]
		default:
			start, end := max(at, theirs[0].offset), theirs[0].end()
			if len(mine) > 0 {
				end = min(end, mine[0].offset)
			}
			c = cell{offset: start, size: end - start, value: m.peek(h, side, start, end-start), own: theirs[0].own}
			m.changed = m.changed || c.own && m.isShared(side, start, end-start)
		}
		arriving := junk
		if len(theirs) > 0 && theirs[0].offset == c.offset && theirs[0].size == c.size {
			arriving = theirs[0].value
		} else if !c.own {
			arriving = m.peek(other, side, c.offset, c.size)
		}
		cells, m.arriving, at = append(cells, c), append(m.arriving, arriving), c.end()
	}
	m.cells[side], h.cells = h.cells, cells
}

// keepCells drops the cells that say no more than having none.
func (m *merger) keepCells(side Side, h *half) {
	h.cells = slices.DeleteFunc(h.cells, func(c cell) bool {
		return c.value <= undefined && !c.own && c.offset < 0 && c.offset&^3 == (c.end()-1)&^3 && c.value == m.unwritten(side, c.offset, c.end())
	})
}

// mergeSlots does first the values that show how they were made, as their terms say more.
func (m *merger) mergeSlots() {
	olds, news := m.slots[Old], m.slots[New]
	for i := range olds {
		if s := &olds[i]; m.madeAlike(s.a, s.b) {
			*s.to, s.done = m.generalise(s.a, s.b, true), true
		}
	}
	for i := range news {
		if s := &news[i]; !s.done && s.a != junk && s.b != junk && m.madeAlike(s.a, s.b) {
			s.key = m.keyOf(s.a, s.b)
		}
	}
	for _, late := range []bool{false, true} {
		for i := range olds {
			if s := &olds[i]; !s.done && (m.sameOperation(s.a, s.b) || m.careful && m.isLate(s)) == late {
				*s.to, s.done = m.generaliseOld(s.a, s.b), true
			}
		}
	}
	for i := range news {
		if s := &news[i]; !s.done {
			*s.to = m.generaliseNew(s.a, s.b)
		}
	}
	for _, s := range m.loose {
		*s.to = m.loosen(s.a, s.b)
	}
	m.changed = m.changed || slices.ContainsFunc(news, func(s slot) bool { return *s.to == junk && s.a != junk })
}

// isLate reports whether a slot's value in one state was made from two that were not numbers.
func (m *merger) isLate(s *slot) bool {
	return slices.ContainsFunc([]value{s.a, s.b}, func(v value) bool {
		return m.values[v].op <= term.Apply && m.values[m.values[v].b].op != number
	})
}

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
// from the old code's. Two may be equal by chance though their operands are not.
func (m *merger) generaliseNew(a, b value) value {
	if m.sameOperation(a, b) && m.force(a) == m.force(b) && !m.isOwn(a) && m.isDynamic(m.force(a)) {
		x := m.force(a)
		holds := func(v value) bool { return m.values[v].term == x || v == a || v == b }
		old := &m.node.state.halves[Old]
		if !slices.ContainsFunc(old.regs[:], holds) && !slices.ContainsFunc(old.cells, func(c cell) bool { return holds(c.value) }) {
			if v := m.remake(a, b, m.generaliseNew); v != junk && m.force(v) != x {
				m.changed = true
				return v
			}
		}
	}
	return m.generalise(a, b, false)
}

func (m *merger) sameOperation(a, b value) bool {
	return m.values[a].op == m.values[b].op && m.values[a].op <= term.Apply
}

func (m *merger) madeAlike(a, b value) bool {
	return m.sameOperation(a, b) && m.values[a].site == m.values[b].site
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
		return a
	}
	simpleX, simpleY := m.simplify(m.facts[0], x), m.simplify(m.facts[1], y)
	key, made := pairOf(simpleX, simpleY), junk
	// How a value is made says more than facts do, which a later state may lack.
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
	} else if m.madeAlike(a, b) || !mayMake && m.sameOperation(a, b) { // as when a delay slot has a copy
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
	if !slices.ContainsFunc(from.facts, isNew) && !slices.ContainsFunc(into.facts, func(f fact) bool { return !f.test && !slices.Contains(from.facts, f) }) {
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

// remake applies the operation that made two values to their merged operands.
func (m *merger) remake(a, b value, merge func(a, b value) value) value {
	m.spend(1)
	x, y := m.values[a], m.values[b]
	if x.a = merge(x.a, y.a); x.a == junk {
		return junk
	}
	if x.b = merge(x.b, y.b); x.b == junk {
		return junk
	}
	x.term = 0
	return m.make(x)
}

// reanchor merges two distances from the pc as the addresses that they lead to, which the
// other side has too.
func (m *merger) reanchor(x, y term.Term, mayMake bool) value {
	section, _, offset := m.Find(x, m.isOwnSection)
	pc := m.Offset(section, -offset)
	a, b := m.Do(term.Add, x, pc), m.Do(term.Add, y, pc)
	if (m.Traits(a)|m.Traits(b))&term.OneSided != 0 {
		return junk
	}
	target := m.generalise(m.given(a), m.given(b), mayMake)
	if target == junk {
		return junk
	}
	return m.given(m.Do(term.Sub, m.force(target), pc))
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
		if losses++; m.careful && own && losses > patience || !m.careful && counts {
			known = term.Known{}
		}
	}
	made := m.Var(known, computed)
	if m.careful && m.node.retained && own {
		m.losses.put(uint64(made), losses)
	}
	return m.given(made)
}

// areLoose reports whether two old values cannot be merged as they are.
func (m *merger) areLoose(a, b value) bool {
	return m.isLoose(a) || m.isLoose(b) || m.isAnchored(m.force(a)) != m.isAnchored(m.force(b))
}

func (m *merger) isLoose(v value) bool {
	if v == undefined {
		return true
	}
	x := m.force(v)
	return m.Traits(x)&term.Undefined != 0 || m.Traits(x)&term.OneSided != 0 && !m.isAnchored(x)
}

// loosen merges values of the old code of which one is loose. The result is the value of
// the new code that will do for both, or a variable that stands for any of several.
func (m *merger) loosen(a, b value) value {
	switch {
	case m.isUndefined(a) && m.isUndefined(b):
		return undefined
	case !m.areLoose(a, b):
		return m.generalise(a, b, true)
	case a > undefined && b > undefined && m.force(a) == m.force(b) && !m.isOwn(a):
		return a
	}
	if v, ok := m.byValues.get(pairOf(a, b)); ok {
		return v
	}
	var found []term.Term
	result, lost := junk, false
	for i := range m.slots[New] {
		s := &m.slots[New][i]
		if !m.refines(m.facts[0], a, s.a) {
			continue
		}
		if !m.refines(m.facts[1], b, s.b) {
			lost = true
			continue
		}
		if *s.to == junk && s.a != junk && s.b != junk {
			*s.to = m.generalise(s.a, s.b, true)
		} else if *s.to == junk {
			*s.to = m.variable(m.force(m.settle(s.a)), term.Known{}, term.Known{})
		}
		if result = *s.to; !slices.Contains(found, m.force(result)) {
			found = append(found, m.force(result))
		}
	}
	m.spend(len(m.slots[New]) / 4)
	switch wasOpen := a > undefined && m.candidates[m.force(a)] != nil; {
	case len(found) == 0 && m.madeAlike(a, b):
		result = m.remake(a, b, m.loosen)
		m.changed = m.changed || result == junk
	case len(found) > 1:
		x := m.Var(term.Known{}, computed|term.Undefined)
		m.candidates[x], result = found, m.given(x)
		m.changed = m.changed || lost || !wasOpen || !m.isOwn(a)
	default:
		m.changed = m.changed || result == junk || m.isLoose(a) || m.isAnchored(m.force(a))
	}
	return m.byValues.put(pairOf(a, b), result)
}
