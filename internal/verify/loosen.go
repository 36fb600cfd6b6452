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
