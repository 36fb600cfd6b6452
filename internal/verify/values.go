package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/scratch"
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// value is what a register or a frame cell holds: a term, and the way that it was made.
// The term is worked out only when it is asked for, which for most flags is never. The
// way lets a merge put its variable where the paths met, and not in each later result.
type value int32

const (
	// junk is a value of which nothing is known, and that equals no other.
	junk value = iota
	// undefined is a value of the old code that it may not rely on. Any will do for it.
	undefined
)

// The ways of making a value that are no term.Op.
const (
	given term.Op = term.Apply + 1 + iota
	// number has its bits in a.
	number
	// unknown is a new variable.
	unknown
	// lookup is the entry of a jump table at the address a, of b bytes.
	lookup
)

type making struct {
	term term.Term
	op   term.Op
	// site is the same for the results of one step of one instruction.
	site int32
	a, b value
}

const computed = term.Local | term.Dynamic

func (p *proof) make(m making) value {
	p.values = append(scratch.Grow(p.values, 1), m)
	return value(len(p.values) - 1)
}

func (p *proof) given(x term.Term) value { return p.make(making{term: x, op: given}) }
func (p *proof) number(k uint32) value   { return p.make(making{op: number, a: value(k)}) }
func (p *proof) unknown() value          { return p.make(making{op: unknown}) }

// by is an operation with a number that belongs to no instruction.
func (p *proof) by(op term.Op, x value, k uint32) value {
	return p.make(making{op: op, a: x, b: p.operand(k)})
}

// operand is number for one that no place will hold, so that the same value may serve again.
func (p *proof) operand(k uint32) value {
	recent := &p.operands[k%uint32(len(p.operands))]
	if *recent == junk || p.values[*recent].a != value(k) {
		*recent = p.number(k)
	}
	return *recent
}

// truncate keeps the low bytes of a value.
func (p *proof) truncate(x value, size int32) value {
	if size == 4 || x <= undefined {
		return x
	}
	mask := uint32(1)<<(8*size) - 1
	if m := &p.values[x]; m.op == term.And && m.site == 0 && p.values[m.b].a == value(mask) {
		return x
	}
	return p.by(term.And, x, mask)
}

// settle gives junk or an undefined value an identity.
func (p *proof) settle(v value) value {
	switch v {
	case junk:
		return p.unknown()
	case undefined:
		return p.given(p.Var(term.Known{}, computed|term.Undefined))
	}
	return v
}

// force returns the term of a value that has an identity.
func (p *proof) force(v value) term.Term {
	if p.values[v].term == 0 {
		p.workOut(v)
	}
	return p.values[v].term
}

func (p *proof) workOut(v value) {
	x := p.evaluate(p.values[v])
	p.values[v].term = x
}

func (p *proof) evaluate(m making) term.Term {
	switch m.op {
	case given:
		panic("a value that has no identity is asked for its term")
	case number:
		return p.Const(uint32(m.a))
	case unknown:
		return p.Var(term.Known{}, computed)
	case lookup:
		return p.Do(term.Apply, p.force(m.a), p.force(m.b))
	}
	a, b := p.force(m.a), p.force(m.b)
	_, first := p.Value(a)
	_, second := p.Value(b)
	// An address in the old frame stays one as long as only numbers are added to it.
	if steps := m.op == term.Add && (first || second) || m.op == term.Sub && second; !steps {
		a, b = p.expose(a), p.expose(b)
	}
	if m.op == term.Apply {
		b = p.uncovered(a, b)
	}
	x := p.Do(m.op, a, b)
	if m.op == term.Add && p.Traits(x) == term.OneSided {
		return p.recognise(x)
	}
	if (m.op == term.Add || m.op == term.Sub) && !first && !second && (p.hasty || p.surveying) {
		return p.shortened(x)
	}
	return x
}

// shortened makes one atom of a long sum, as each operation on that would go through all of it.
func (p *proof) shortened(x term.Term) term.Term {
	const longest = 32
	count := 0
	last, _, k := p.Find(x, func(term.Term) bool {
		count++
		return count > longest
	})
	if last == 0 || p.Traits(x)&loose != 0 || !p.surveying && !p.takesShortcut() {
		return x
	}
	return p.Offset(p.apply(wholeSum, p.Offset(x, -k)), k)
}

// uncovered is as much of a register's value as matters to a load of a part of a word. After
// the load of the other part, that is not what the register held before.
func (p *proof) uncovered(load, register term.Term) term.Term {
	partOf := func(load term.Term) (which uint32, word term.Term) {
		placed, _, ok := p.Parts(load, term.Apply)
		function, word, ok2 := p.Parts(placed, term.Apply)
		if which, ok3 := p.Value(function); ok && ok2 && ok3 && (which == cpu.FirstBytes || which == cpu.LastBytes) {
			return which, word
		}
		return 0, 0
	}
	if earlier, _, ok := p.Parts(register, term.Apply); ok {
		which, word := partOf(load)
		if other, same := partOf(earlier); word != 0 && word == same && which != other {
			return earlier
		}
	}
	return register
}

// eitherOf is a value of the old code for which each of some terms of the new will do.
func (p *proof) eitherOf(candidates ...term.Term) value {
	p.candidates = append(p.candidates, slices.Clone(candidates))
	return p.given(p.Labelled(uint32(len(p.candidates)-1), computed|term.Undefined))
}

// candidatesFor returns, for a variable that is undefined on some paths, the values of the new
// code that it equals on the others.
func (p *proof) candidatesFor(x term.Term) []term.Term {
	if p.Traits(x)&term.Undefined == 0 {
		return nil
	}
	return p.candidates[p.Label(x)]
}

// isUndefined reports whether a value of the old code is undefined on every path.
func (p *proof) isUndefined(v value) bool {
	if v <= undefined {
		return v == undefined
	}
	x := p.force(v)
	return p.Traits(x)&term.Undefined != 0 && p.IsVar(x) && p.Label(x) == 0
}

// pairMap maps pairs of small integers to values, and is cleared in no time.
type pairMap struct {
	entries      []pairEntry
	epoch, count int32
}

type pairEntry struct {
	key   uint64
	value value
	epoch int32
}

func pairOf[T ~int32](a, b T) uint64 { return uint64(uint32(a))<<32 | uint64(uint32(b)) }

func (m *pairMap) clear() {
	if m.epoch, m.count = m.epoch+1, 0; m.entries == nil {
		m.entries = make([]pairEntry, 256)
	}
}

func (m *pairMap) find(key uint64) *pairEntry {
	for i := int(key * 0x9e3779b97f4a7c15 >> 40); ; i++ {
		if e := &m.entries[i&(len(m.entries)-1)]; e.epoch != m.epoch || e.key == key {
			return e
		}
	}
}

func (m *pairMap) get(key uint64) (value, bool) {
	if e := m.find(key); e.epoch == m.epoch {
		return e.value, true
	}
	return 0, false
}

func (m *pairMap) put(key uint64, v value) value {
	if m.count++; int(m.count)*2 > len(m.entries) {
		old := m.entries
		m.entries = make([]pairEntry, 4*len(old))
		for _, e := range old {
			if e.epoch == m.epoch {
				*m.find(e.key) = e
			}
		}
	}
	*m.find(key) = pairEntry{key, v, m.epoch}
	return v
}
