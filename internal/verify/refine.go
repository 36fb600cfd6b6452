package verify

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// A new value must be the old one, with two exceptions, which make an old value loose.
// What the old code leaves undefined, on all paths or on some, may be anything there. And
// the address of a constant among the code may be that of a copy.

const loose = term.Undefined | term.OneSided

// refines reports whether a value of the new code will do for one of the old.
func (p *proof) refines(k *knowledge, old, next value) bool {
	const mostSteps = 4000
	if p.patience = mostSteps; old != next {
		p.assumed.clear()
	}
	return p.match(k, old, next)
}

func (p *proof) match(k *knowledge, old, next value) bool {
	switch {
	case old == junk:
		return false
	case old == next || p.isUndefined(old):
		return true
	case next == junk:
		return false
	}
	a, b := p.force(old), p.force(next)
	if a == b {
		return true
	}
	if a, b = p.simplify(k, a), p.simplify(k, b); a == b {
		return true
	}
	p.spend(1)
	if p.patience--; p.Traits(p.force(old))&loose == 0 || p.patience < 0 {
		return false
	}
	if p.matchCandidates(k, p.force(old), b) || p.matchPlaces(k, a, b) || p.matchDistances(a, b) {
		return true
	}
	x, y := p.values[old], p.values[next]
	if x.op == term.And || x.op == term.Extend || x.op == term.Shl || x.op == term.Lshr {
		if _, fixed := p.Value(p.force(x.b)); fixed && p.isUndefined(x.a) {
			return p.Known(b).Meet(p.Known(a)) == p.Known(a)
		}
	}
	if _, seen := p.assumed.get(pairOf(old, next)); seen {
		return true
	}
	// One pair that does not match ends the whole search.
	p.assumed.put(pairOf(old, next), junk)
	return x.op == y.op && x.op <= term.Apply && p.match(k, x.a, y.a) && p.match(k, x.b, y.b)
}

// matchCandidates tries, for each variable that is undefined on some paths, the values of
// the new code that it equals on the others.
func (p *proof) matchCandidates(k *knowledge, old, next term.Term) bool {
	const mostSteps, mostTries = 64, 24
	var open []term.Term
	p.Variables(old, term.Undefined, mostSteps, func(x term.Term) {
		if p.candidatesFor(x) != nil && !slices.Contains(open, x) {
			open = append(open, x)
		}
	})
	if len(open) == 1 && open[0] == old {
		return slices.ContainsFunc(p.candidatesFor(old), func(x term.Term) bool { return p.simplify(k, x) == next })
	}
	for try := 0; try < mostTries && len(open) > 0; try++ {
		p.choice.Clear()
		rest := try
		for _, x := range open {
			list := p.candidatesFor(x)
			p.Replace(&p.choice, x, list[rest%len(list)])
			rest /= len(list)
		}
		if rest > 0 {
			break
		}
		if p.spend(1); p.simplify(k, p.Substitute(&p.choice, old)) == next {
			return true
		}
	}
	return false
}

// matchDistances reports whether two terms are the distances to one address from the same place in
// a function that has only moved.
func (p *proof) matchDistances(old, next term.Term) bool {
	f := p.function
	if f.Fate != Kept || !p.isAnchored(old) || !p.isAnchored(next) {
		return false
	}
	return p.Do(term.Add, old, p.inSection(f.at[Old])) == p.Do(term.Add, next, p.inSection(f.at[New]))
}

// areDistances reports whether two values are distances from some pc to about the same address. That
// will do only where they are left over, as they are of no use but for adding that pc.
func (p *proof) areDistances(old, next value) bool {
	if old <= undefined || next <= undefined || p.function.Fate == Kept || !p.isAnchored(p.force(old)) || !p.isAnchored(p.force(next)) {
		return false
	}
	from, _, _ := p.Find(p.force(old), p.isOwnSection)
	to, _, _ := p.Find(p.force(next), p.isOwnSection)
	_, same := p.Value(p.Do(term.Sub, p.Do(term.Add, p.force(old), from), p.Do(term.Add, p.force(next), to)))
	return same
}

// matchPlaces reports whether two addresses in code lead to the same thing.
func (p *proof) matchPlaces(k *knowledge, old, next term.Term) bool {
	from, index, ok := p.ownBase(old)
	to, other, ok2 := p.ownBase(next)
	if !ok || !ok2 || index != other && !p.matchCandidates(k, index, other) {
		return false
	}
	if f := to.functionAt(to.offset &^ 1); f != nil && f.at[Old].section == from.section {
		if offset, ok := f.oldOffset(New, to.offset&^1); ok && offset|to.offset&1 == from.offset && (f.Fate == Kept || index == p.Const(0)) {
			return true
		}
	}
	if from.offset > uint32(len(from.Bytes)) {
		return isUnmoved(from, to)
	}
	size := from.dataEnd(from.offset) - from.offset
	return size > 0 && (to.offset-from.offset)%min(4, from.offset&-from.offset|4) == 0 && p.sameBytes(from, to, size) == size
}

// isUnmoved reports whether two places are the same in a section in which nothing has changed.
// They may lie outside it, as an offset that is folded into an address can lead anywhere.
func isUnmoved(from, to place) bool {
	return from.other == to.section && from.offset == to.offset &&
		!slices.ContainsFunc(from.functions, func(f *function) bool { return f.Fate != Kept || f.NewStart != f.Start })
}

// sameBytes returns how far from two places the bytes and the relocations agree, up to a size.
func (p *proof) sameBytes(from, to place, size uint32) uint32 {
	size = min(size, uint32(len(to.Bytes))-min(to.offset, uint32(len(to.Bytes))))
	if size == 0 {
		return 0
	}
	before, after := from.Bytes[from.offset:][:size], to.Bytes[to.offset:][:size]
	patches := func(at place) []cpu.Ref {
		return slices.DeleteFunc(slices.Clone(at.RefsIn(at.offset, at.offset+size)), func(ref cpu.Ref) bool { return ref.Form == cpu.Marker })
	}
	old, refs := patches(from), patches(to)
	for done := uint32(0); ; old, refs = old[1:], refs[1:] {
		next := size
		if len(old) > 0 {
			next = old[0].Offset - from.offset
		}
		if len(refs) > 0 {
			next = min(next, refs[0].Offset-to.offset)
		}
		if done < next && !bytes.Equal(before[done:next], after[done:next]) {
			for before[done] == after[done] {
				done++
			}
			return done
		}
		if next == size || len(old) == 0 || len(refs) == 0 || old[0].Offset-from.offset != refs[0].Offset-to.offset || !p.sameRefs(from, to, &old[0], &refs[0]) {
			return next
		}
		if done = max(done, next); old[0].Field != nil {
			done = max(done, next+old[0].Field.Size)
		}
	}
}

// sameRefs reports whether two relocations in corresponding bytes make the same of them.
func (p *proof) sameRefs(from, to place, old, ref *cpu.Ref) bool {
	if old.Type != ref.Type || old.Field != nil &&
		(p.unit.Read(old.Field, from.Bytes[old.Offset:])^p.unit.Read(old.Field, to.Bytes[ref.Offset:]))&^old.Field.Mask != 0 {
		return false
	}
	if p.uppers != nil && p.isLowerHalfOfCode(old) {
		if same, fits := p.uppers.follows(old, ref); fits {
			return same
		}
	}
	a, b := p.target(from.section, old), p.target(to.section, ref)
	if p.sameAddress(a, b) {
		return true
	}
	// The addend of a relative word may hold a distance to the code that uses it.
	if old.Form != cpu.Relative && old.Form != cpu.SlotRelative && old.Form != cpu.OtherRelative {
		return false
	}
	return old.Addend == ref.Addend && old.Symbol != nil && old.Symbol.Name != "" &&
		p.sameAddress(p.symbol(from.section, old.Symbol, 0), p.symbol(to.section, ref.Symbol, 0))
}

// sameAddress reports whether two addresses correspond, by the hints where they are in code.
func (p *proof) sameAddress(a, b term.Term) bool {
	if a == b {
		return true
	}
	if f := p.meaning(a).function; f != nil {
		return f.final == p.meaning(b).function
	}
	from, ok := p.ownPlace(a)
	to, ok2 := p.ownPlace(b)
	if !ok || !ok2 || from.other != to.section || (from.offset^to.offset)&1 != 0 {
		return false
	}
	f := from.functionAt(from.offset)
	if f == nil {
		return isUnmoved(from, to)
	}
	if f.Fate == Kept {
		return from.offset-f.Start == to.offset-f.NewStart
	}
	label, ok := f.Labels[from.offset&^1]
	return ok && label == to.offset&^1
}

// compare requires that a value of the new code will do for one of the old.
func (p *proof) compare(s *state, what string, old, next value) {
	if !p.agree(s, old, next) {
		p.differ("%s differs: it was %s and is %s", what, p.describe(old), p.describe(next))
	}
}

// compareIn is compare for a register, whose name goes into what.
func (p *proof) compareIn(s *state, what string, r cpu.Loc, old, next value) {
	if !p.agree(s, old, next) {
		p.compare(s, fmt.Sprintf(what, p.unit.Name(r)), old, next)
	}
}

func (p *proof) agree(s *state, old, next value) bool {
	if old > undefined && next > undefined && (old == next || p.force(old) == p.force(next)) {
		return true
	}
	k := p.knowing(s)
	return p.refines(k, old, next) || old > undefined && next != junk &&
		(p.equalTerms(p.simplify(k, p.force(old)), p.simplify(k, p.force(next))) || p.redo(k, old) == p.redo(k, next))
}

// redo is simplify for a value, but applies the facts to its operands before it works it out. That
// gives the form that code would have which had the numbers from the start.
func (p *proof) redo(k *knowledge, v value) term.Term {
	const mostSteps = 48
	p.patience = mostSteps
	return p.redoPart(k, v)
}

func (p *proof) redoPart(k *knowledge, v value) term.Term {
	x, m := p.simplify(k, p.force(v)), p.values[v]
	if p.patience--; p.patience < 0 || m.op >= term.Apply || x == p.expose(m.term) || p.Traits(m.term)&loose != 0 {
		return x
	}
	if _, isNumber := p.Value(x); isNumber {
		return x
	}
	// An address in the old frame is restated as a whole, and not by its parts.
	if _, inFrame := p.frameOffset(Old, m.term); inFrame {
		return x
	}
	p.spend(1)
	return p.simplify(k, p.Do(m.op, p.redoPart(k, m.a), p.redoPart(k, m.b)))
}
