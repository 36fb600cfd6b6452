package verify

import (
	"maps"
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// A call is a jump to other code, after which a side goes on at whatever its link register
// held. So a tail call is a call and then a return, and equals one.

// enter is the place where a function that is followed in place starts.
func (p *proof) enter(f *function, side Side) place {
	if !slices.Contains(p.entered, f) {
		p.entered, p.hasTables, p.linkage = append(p.entered, f), p.hasTables || len(f.entries) > 0, p.linkage+1
	}
	return place{f.at[side].section, f.at[side].offset | uint32(f.mode)}
}

// sameCallee reports whether both sides are about to call the same function.
func (p *proof) sameCallee(s *state) bool {
	before, after := &s.halves[Old], &s.halves[New]
	old, next := p.calleeOf(before), p.calleeOf(after)
	if p.isDynamic(p.jumpTarget(after)) {
		return p.refines(p.knowing(s), p.read(before, before.current().A), p.read(after, after.current().A)) &&
			(p.hint(after.at) == nil || old == next)
	}
	return p.sameAddress(old, next)
}

// expand follows a jump of the new code to a function that the old does not call, and
// reports whether it did. It may loop to its own start, or go straight to a twin.
func (p *proof) expand(s *state, old stop) bool {
	if old == atCall && p.sameCallee(s) {
		return false
	}
	after := &s.halves[New]
	step, f := after.current(), p.meaning(p.jumpTarget(after)).function
	if f == nil || step.Attr&cpu.Links != 0 || f != after.at.owner && (!p.tryTwin || after.at.owner != p.function) {
		return false
	}
	if p.spend(1); step.A.Loc == cpu.Linked {
		p.passVeneer(after)
	}
	p.goTo(s, New, p.landing(after.at, p.enter(f, New), cpu.Exchange))
	return true
}

func (p *proof) call(s *state) bool {
	before, after := &s.halves[Old], &s.halves[New]
	callee := p.calleeOf(before)
	if !p.sameCallee(s) {
		p.differ("the callee differs: it was %s and is %s", p.spell(callee), p.spell(p.calleeOf(after)))
	}
	if old, step := before.current(), after.current(); step.A.Loc < cpu.Locs && p.unit.Modes && step.Attr&cpu.Exchange == 0 &&
		(old.A.Loc >= cpu.Locs || old.Attr&cpu.Exchange != 0) {
		p.differ("a call can no longer change the instruction set")
	}
	if forcesExchange(after) && !forcesExchange(before) {
		p.differ("a call now changes the instruction set")
	}
	e := p.effectOf(before.at, callee)
	p.checkKeptInRegisters(before)
	var links [2]value
	for side := range links {
		links[side] = p.read(&s.halves[side], cpu.In(p.unit.Link))
	}
	back, returns := p.ownPlace(p.force(links[Old]))
	if !returns && p.force(links[Old]) != p.force(p.returnAddress) {
		// Nothing is known of where it goes or comes back to.
		e.reads = p.tracked.Less(cpu.Of(p.unit.SP))
		p.passArguments(s, &e)
		return false
	}
	if p.careful && p.isDynamic(callee) && p.hasLeftGP(before) {
		e.reads = e.reads.Less(cpu.Of(p.unit.GP))
	}
	p.crossVeneer(s, &e)
	p.checkPreconditions(s, &e, callee)
	p.passArguments(s, &e)
	p.catch(s, back, returns, links[New])
	if before.at.stops {
		return false
	}
	p.receiveResults(s, &e)
	for side, link := range links {
		p.comeBack(s, Side(side), link)
	}
	return true
}

// forcesExchange reports whether a side is at a Thumb blx with a relocation. GNU ld makes a blx
// of a bl where that is needed, but never the reverse.
func forcesExchange(h *half) bool {
	return h.at.Mode == 1 && h.current().A.Loc == cpu.Linked && h.current().Attr&cpu.Exchange != 0
}

// crossVeneer lets the linker overwrite what it may in a call of the new code. Only if the
// old code ran the same risk with the same value are the two still equal.
func (p *proof) crossVeneer(s *state, e *effect) {
	before, after := &s.halves[Old], &s.halves[New]
	if after.current().A.Loc != cpu.Linked {
		return
	}
	if before.current().A.Loc == cpu.Linked { // the linker tells a callee its address if need be
		e.reads = e.reads.Less(cpu.Of(p.unit.Callee))
	}
	for r := range p.unit.Veneer.All() {
		switch matters := e.reads.Has(r) || before.at.out.Has(r) && (e.passes.Has(r) || e.keeps[Old].Has(r)); {
		case matters && before.current().A.Loc == cpu.Linked && p.refines(p.knowing(s), before.regs[r], after.regs[r]):
			before.regs[r] = p.unknown()
			after.regs[r] = before.regs[r]
		default:
			after.regs[r] = junk
		}
	}
}

func (p *proof) checkPreconditions(s *state, e *effect, callee term.Term) {
	before, after, u := &s.halves[Old], &s.halves[New], p.unit
	// A function that is told its own address may have been merged with another.
	if f := p.meaning(callee).function; f != nil && f.final != f && e.reads.Has(u.Callee) {
		p.compareIn(s, "%s", u.Callee, p.given(p.atom(atom{function: f.final})), after.regs[u.Callee])
		e.reads = e.reads.Less(cpu.Of(u.Callee))
	}
	if e.contract == nil {
		return
	}
	if constants := e.contract.Constants; len(constants) > 0 {
		for _, r := range slices.Sorted(maps.Keys(constants)) {
			p.compareIn(s, "the constant argument in %s", r, before.regs[r], p.number(constants[r]))
		}
	}
	if e.contract.NeedsGP && !p.isSetUp(u.GP, after.regs[u.GP]) {
		p.compareIn(s, "%s", u.GP, p.given(p.globalPointer), after.regs[u.GP])
	}
}

func (p *proof) receiveResults(s *state, e *effect) {
	before, after := &s.halves[Old], &s.halves[New]
	live := before.at.out
	for r := range p.scratch.Or(e.results).And(p.tracked).All() {
		old, next := &before.regs[r], &after.regs[r]
		switch {
		case r == p.unit.GP && e.passes.Has(r) && p.isUndefined(*old):
		case r == p.unit.GP && e.passes.Has(r) && p.careful && live.Has(r) && p.refines(p.knowing(s), *old, *next):
			// The global pointer is no result. If it has changed, the old code has no use for it.
			after := p.unknown()
			*old, *next = p.eitherOf(append([]term.Term{p.force(after), p.force(*next)}, p.candidatesFor(p.force(*old))...)...), after
			continue
		case e.results.Has(r), e.passes.Has(r) && live.Has(r) && (p.isLeftOver(r, *old, false) || p.refines(p.knowing(s), *old, *next)):
			*old = p.unknown()
			*next = *old
			continue
		case e.keeps[Old].Has(r):
		case e.undefined.Has(r):
			*old = undefined
		default:
			*old = junk
		}
		if !e.keeps[New].Has(r) {
			*next = junk
		}
	}
}

// comeBack takes a side to where its link register pointed.
func (p *proof) comeBack(s *state, side Side, link value) {
	h := &s.halves[side]
	if to, ok := p.ownPlace(p.force(link)); ok {
		next := p.landing(h.at, to, cpu.Exchange)
		if side == New && next.owner != nil && next.Offset == next.owner.at[New].offset {
			next = p.jumpPoint(next, cpu.Val{Loc: cpu.Here, K: next.Offset}, 0)
		}
		p.goTo(s, side, next)
		return
	}
	if p.force(link) != p.force(p.returnAddress) {
		p.differ("a call does not come back to the function or its caller")
	}
	if p.exits[side] == nil {
		p.exits[side] = p.jumpPoint(h.at, cpu.In(cpu.FirstTemp), cpu.Exchange)
	}
	h.regs[cpu.FirstTemp], h.at, h.step = link, p.exits[side], 0
}

// padOf is where an exception goes from a call that would come back to a place, or nil.
func (p *proof) padOf(pt *point, back place) *point {
	last := back.offset&^1 - 1
	f := back.functionAt(last)
	if f == nil {
		return nil
	}
	pad, ok := f.unit.Pad(back.side, f.index, last)
	if !ok {
		return nil
	}
	key := p.landing(pt, back, cpu.Exchange).pointKey
	key.Offset = pad
	return p.pointAt(key)
}

// catch follows an exception from a call.
func (p *proof) catch(s *state, back place, returns bool, link value) {
	var pads [2]*point
	if returns {
		pads[Old] = p.padOf(s.halves[Old].at, back)
	}
	if to, ok := p.ownPlace(p.force(link)); ok {
		pads[New] = p.padOf(s.halves[New].at, to)
	}
	if (pads[Old] == nil) != (pads[New] == nil) {
		p.differ("a call has lost or gained a landing pad")
	}
	if pads[Old] == nil {
		return
	}
	thrown := p.clone(s)
	e := effect{results: first(p.unit.Args, 2).Or(p.unit.Shared), undefined: p.scratch}
	if p.exact {
		e.results = p.tracked
	}
	p.receiveResults(thrown, &e)
	for side, pad := range pads {
		p.goTo(thrown, Side(side), pad)
	}
	p.ready = append(p.ready, thrown)
}

// liveAtExit is what the old code's caller may read.
func (p *proof) liveAtExit() cpu.Set {
	return p.contract.Results.Or(cpu.Set{Floats: p.contract.Passes}).Or(p.unit.Preserved).Or(p.fixed).Or(p.unit.Shared).And(p.tracked)
}

// isSpent reports whether the old code has used a scratch register for its own ends. If it is
// compiled and has no result there, no caller can count on what is left in it.
func (p *proof) isSpent(r cpu.Loc, old value) bool {
	prototype, u, entry := p.function.prototype, p.unit, p.entry[Old][r]
	return p.function.compiled && !p.exact && p.general.And(p.scratch).And(p.written).Less(cpu.Of(u.GP)).Less(u.resultsOf(prototype)).Has(r) &&
		(old <= undefined || entry <= undefined || p.force(old) != p.force(entry))
}

// exit checks the function's contract as both sides return.
func (p *proof) exit(s *state) {
	before, after, u := &s.halves[Old], &s.halves[New], p.unit
	if p.contract.NeverReturns {
		p.differ("it is said never to return")
	}
	p.checkOwed(s)
	if u.Modes && before.current().Attr&^after.current().Attr&cpu.Exchange != 0 && u.Interworks {
		p.differ("the return can no longer change the instruction set")
	}
	stack := [2]value{p.read(before, cpu.In(u.SP)), p.read(after, cpu.In(u.SP))}
	if p.force(stack[Old]) != p.stack[Old] || p.force(stack[New]) != p.stack[New] {
		p.compare(s, "sp", stack[Old], stack[New])
	}
	kept := p.scratch.And(p.tracked).Less(p.contract.Clobbers).Less(cpu.Of(u.Link))
	for r := range p.liveAtExit().Less(cpu.Of(u.SP, u.Link)).Less(kept).All() {
		old := before.regs[r]
		if old == p.filler && p.function.prototype != nil && u.resultsOf(p.function.prototype).Has(r) {
			p.differ("the result in %s is a pushed scratch register", u.Name(r))
		}
		leftOver := p.scratch.Has(r) && (p.isLeftOver(r, old, true) || !p.exact && before.current().A.Loc == r) // as in pop {r1}; bx r1
		if (old != after.regs[r] || old == junk) && !leftOver && !p.isSpent(r, old) && !p.isSetUp(r, after.regs[r]) {
			p.compareIn(s, "%s on return", r, old, after.regs[r])
		}
	}
	k := p.knowing(s)
	for r := range kept.All() {
		if !p.refines(k, p.entry[New][r], after.regs[r]) {
			p.differ("it overwrites %s, which its callers may keep values in", u.Name(r))
		}
		if p.contract.Results.Has(r) && !p.isSetUp(r, after.regs[r]) && !p.refines(k, before.regs[r], p.entry[Old][r]) {
			p.differ("it no longer returns a value in %s", u.Name(r))
		}
	}
}
