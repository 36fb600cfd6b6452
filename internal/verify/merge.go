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
	// isFlag says that the place is one for status bits.
	done, isFlag bool
}

// in is its value in the first state or the second.
func (s *slot) in(state int) value {
	if state == 0 {
		return s.a
	}
	return s.b
}

type merger struct {
	*proof
	node  *node
	facts [2]*knowledge
	// firstOwn is the oldest of the node's own variables.
	firstOwn term.Term
	changed  bool
	// depth is how far down in the making of a value the merge is.
	depth int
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
	// derived is the facts that the merge adds, and renewed what each is about in the first state.
	derived []fact
	renewed []term.Term
	// arriving holds the other state's value for each of cells.
	arriving []value
	// offered is what the facts of each state make of the new slots, as far as that has been asked.
	offered [2][]term.Term
	// allSlots numbers the new slots, plainSlots leaves out those for status bits, and served is room for a choice.
	allSlots, plainSlots, served []int32
	// before is the state of a retained node as it was.
	before state
}

// merge makes a node's state cover another, and reports whether it did not already.
func (p *proof) merge(n *node, from *state) bool {
	m, into := &p.merger, n.state
	m.proof, m.node, m.firstOwn, m.changed, m.depth = p, n, math.MaxInt32, false, 0
	if n.retained && n.firstOwn != 0 {
		m.firstOwn = n.firstOwn
	}
	m.facts = [2]*knowledge{p.teach(&p.known[1], into.facts), p.knowing(from)}
	m.byTerms.clear()
	m.byValues.clear()
	m.renamed.clear()
	m.byFacts.clear()
	first := term.Term(p.Len())
	before := &m.before
	if n.retained {
		*before = *into
	}

	m.loose, m.merged, m.derived, m.renewed = m.loose[:0], m.merged[:0], m.derived[:0], m.renewed[:0]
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
		*into = *before
		return false
	}
	n.firstOwn = first
	return true
}

func (m *merger) mergeRest(into, from *state) {
	// A fact about the node's own variables lasts only if it has been derived again for their heirs.
	isOwn := func(f fact) bool { return m.Newest(f.of) >= m.firstOwn }
	same := areSame(into.facts, from.facts)
	ends := func(f fact) bool { return isOwn(f) || !same && !slices.Contains(from.facts, f) }
	if len(m.derived) > 0 || slices.ContainsFunc(into.facts, ends) {
		m.changed = m.changed || slices.ContainsFunc(into.facts, func(f fact) bool { return ends(f) && (!isOwn(f) || !slices.Contains(m.renewed, f.of)) })
		into.facts = append(slices.DeleteFunc(append(m.factRoom.Empty(len(into.facts)+len(m.derived)), into.facts...), ends), m.derived...)
	}
	if into.saved&^from.saved != 0 || from.owed&^into.owed != 0 {
		into.saved, into.owed, m.changed = into.saved&from.saved, into.owed|from.owed, true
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
	live, temps := m.tracked, uint32(0)
	switch {
	case side == Old && h.step > 0:
		live, temps = liveBefore(h.at, h.step, h.at.out)
	case side == Old:
		live = h.at.in
	case h.step > 0:
		_, temps = liveBefore(h.at, h.step, m.tracked)
	}
	for l := range m.tracked.Less(live).All() {
		m.forget(&h.regs[l])
	}
	for l := range m.tracked.And(live).All() {
		m.add(side, &h.regs[l], other.regs[l], l >= cpu.FirstStatus && l < cpu.FloatMode && m.unit.Modes)
	}
	l := cpu.FirstTemp
	for ; temps != 0; l, temps = l+1, temps>>1 {
		if temps&1 == 0 {
			h.regs[l] = junk
		} else {
			m.add(side, &h.regs[l], other.regs[l], false)
		}
	}
	clear(h.regs[l:])
	m.alignCells(side, h, other)
	for i := range h.cells {
		c := &h.cells[i]
		if side == Old && !c.own && !m.isLive(h.at.words, c.offset) && !m.isLive(h.at.words, c.end()-1) && (h.step == 0 || len(h.at.accesses) == 0) {
			m.forget(&c.value)
			continue
		}
		if arriving := m.arriving[i]; c.size < 4 && (c.value != arriving || m.isOwn(c.value)) && m.candidatesFor(m.values[c.value].term) == nil {
			c.value = m.truncate(c.value, c.size)
			m.add(side, &c.value, m.truncate(arriving, c.size), false)
		} else {
			m.add(side, &c.value, arriving, false)
		}
	}
}

// forget counts as a change, so that no proof rests on a place being dead.
func (m *merger) forget(v *value) { *v, m.changed = junk, m.changed || *v != junk }

func (m *merger) add(side Side, to *value, b value, isFlag bool) {
	same := *to == b && !m.isOwn(b)
	if same && (side == Old || len(m.loose) == 0 || b == junk) {
		return
	}
	switch s := (slot{a: *to, b: b, to: to, done: same, isFlag: isFlag}); {
	case side == New:
		m.slots[New] = append(m.slots[New], s)
	case s.a == junk:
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
			arriving, m.changed, c.own = theirs[0].value, m.changed || c.own && !theirs[0].own, c.own && theirs[0].own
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
	if len(m.loose) > 0 {
		m.prepareToLoosen()
	}
	for _, s := range m.loose {
		*s.to = m.loosen(s.a, s.b, s.isFlag)
	}
	m.changed = m.changed || slices.ContainsFunc(news, func(s slot) bool { return *s.to == junk && s.a != junk })
}

// isLate reports whether a slot's value in one state was made from two that were not numbers.
func (m *merger) isLate(s *slot) bool {
	return slices.ContainsFunc([]value{s.a, s.b}, func(v value) bool {
		return m.values[v].op <= term.Apply && m.values[m.values[v].b].op != number
	})
}
