package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/term"
)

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
func (m *merger) loosen(a, b value, isFlag bool) value {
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
	found := make([]term.Term, 0, 16)
	result := junk
	indices, lost := m.serving(a, b, isFlag)
	for _, i := range indices {
		s := &m.slots[New][i]
		if *s.to == junk && s.a != junk && s.b != junk {
			*s.to = m.generalise(s.a, s.b, true)
		} else if *s.to == junk {
			*s.to = m.variable(m.force(m.settle(s.a)), term.Known{}, term.Known{})
		}
		if result = *s.to; !slices.Contains(found, m.force(result)) {
			found = append(found, m.force(result))
		}
	}
	m.spend(len(m.slots[New]) / 8)
	switch wasOpen := a > undefined && m.candidatesFor(m.force(a)) != nil; {
	case len(found) == 0 && m.madeAlike(a, b):
		result = m.remake(a, b, func(a, b value) value { return m.loosen(a, b, isFlag) })
		m.changed = m.changed || result == junk
	case len(found) > 1:
		result = m.eitherOf(found...)
		m.changed = m.changed || lost || !wasOpen || !m.isOwn(a)
	default:
		m.changed = m.changed || result == junk || m.isLoose(a) || m.isAnchored(m.force(a))
	}
	return m.byValues.put(pairOf(a, b), result)
}

func (m *merger) prepareToLoosen() {
	news := m.slots[New]
	for state := range m.offered {
		m.offered[state] = append(m.offered[state][:0], make([]term.Term, len(news))...)
	}
	m.allSlots, m.plainSlots = m.allSlots[:0], m.plainSlots[:0]
	for i := range int32(len(news)) {
		if m.allSlots = append(m.allSlots, i); !news[i].isFlag {
			m.plainSlots = append(m.plainSlots, i)
		}
	}
}

// serving returns the slots of the new code that will do for a pair of old values, in room that the next
// call reuses. It also reports whether some other does so only for the first.
func (m *merger) serving(a, b value, isFlag bool) (indices []int32, lost bool) {
	if indices = m.plainSlots; isFlag {
		indices = m.allSlots
	}
	m.served = append(m.served[:0], indices...)
	indices = m.narrow(m.served, 0, a)
	count := len(indices)
	indices = m.narrow(indices, 1, b)
	return indices, len(indices) < count
}

// narrow keeps the slots of the new code that in one of the two states will do for an old value.
func (m *merger) narrow(indices []int32, state int, old value) []int32 {
	if m.isUndefined(old) {
		return indices
	}
	k, kept := m.facts[state], indices[:0]
	if old == junk {
		return kept
	}
	x := m.force(old)
	if m.Traits(x)&loose != 0 && m.candidatesFor(x) == nil {
		return slices.DeleteFunc(indices, func(i int32) bool {
			next := m.slots[New][i].in(state)
			return !m.refines(k, old, next) && !m.areDistances(old, next)
		})
	}
	wanted := append(make([]term.Term, 0, 16), m.simplify(k, x))
	for _, candidate := range m.candidatesFor(x) {
		wanted = append(wanted, m.simplify(k, candidate))
	}
	var residues uint64 // rule out most at a glance
	for _, x := range wanted {
		residues |= 1 << (x & 63)
	}
	offered := m.offered[state]
	for _, i := range indices {
		if offered[i] == 0 {
			offered[i] = m.offer(i, state)
		}
		if residues>>(offered[i]&63)&1 != 0 && slices.Contains(wanted, offered[i]) {
			kept = append(kept, i)
		}
	}
	return kept
}

// offer is what the facts of a state make of a new slot, or -1 for junk.
func (m *merger) offer(index int32, state int) term.Term {
	if v := m.slots[New][index].in(state); v != junk {
		return m.simplify(m.facts[state], m.force(v))
	}
	return -1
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
