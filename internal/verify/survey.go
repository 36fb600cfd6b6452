package verify

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// The survey runs each instruction of the old code once, to find its graph. That gives the
// proof an order to work in and says what it may forget. A mistake here can only make a
// proof fail, but for the calls that are found not to return.

// flow is what the survey finds out about a point.
type flow struct {
	successors   []*point
	predecessors int32
	surveyed     bool
	// sp is where that is in the frame, if knowsSP.
	sp      int32
	knowsSP bool
	// order counts from 1. If the point is the head of a loop, end is the number after its last.
	order, end int32
	// reads and kills are what a call or an exit here does, besides its instruction.
	reads, kills cpu.Set
	// stops says that a call here does not return.
	stops    bool
	accesses []access
	// suspected says that a merge here may have made an attempt fail, and passedApart counts the
	// states that this attempt has therefore let by.
	suspected   bool
	passedApart int32
	// nodes starts the list of those at which the old code is here.
	nodes *node
	// table is the one in data that a jump here reads, if that is known.
	table place
	// in and out are the registers that are live, and words the frame's words that are.
	in, out cpu.Set
	words   wordSet
	// depth is scratch for the ordering.
	depth int32
	// These are room for the lists, which are rarely longer.
	firstAccess     [1]access
	firstSuccessors [2]*point
}

// access is a load or a store in the frame.
type access struct {
	offset, size    int32
	store, byCallee bool
}

func (p *proof) survey() {
	p.surveying = true
	start := p.begin()
	entry := start.halves[Old].at
	entry.predecessors, entry.surveyed, p.graph = 1, true, append(p.graph[:0], entry)
	for p.ready = append(p.ready, start); len(p.ready) > 0; p.resumeCalls() {
		s := p.ready[len(p.ready)-1]
		for p.ready = p.ready[:len(p.ready)-1]; p.surveyStep(s); {
		}
		p.release(s)
	}
	p.surveying = false
	for _, pt := range p.graph {
		p.floats, p.written = p.floats.Or(namedFloats(pt.Steps)), p.written.Or(writes(pt.Steps))
	}
	p.sortGraph(entry)
	p.findLiveness()
}

// link records an edge, and reports whether it leads to a point that is new.
func (p *proof) link(from, to *point) bool {
	if !slices.Contains(from.successors, to) {
		from.successors, to.predecessors = append(from.successors, to), to.predecessors+1
	}
	if to.surveyed {
		return false
	}
	to.surveyed, p.graph = true, append(p.graph, to)
	return true
}

// branch goes on from a copy of a state later, if the point is new.
func (p *proof) branch(s *state, from, to *point) {
	if p.link(from, to) {
		next := p.clone(s)
		p.goTo(next, Old, to)
		p.ready = append(p.ready, next)
	}
}

// surveyStep goes on to the next instruction or past a stop, and reports whether there is more.
func (p *proof) surveyStep(s *state) bool {
	h := &s.halves[Old]
	pt := h.at
	if p.decode(pt) && pt.owner == nil {
		p.giveUp("the old code goes where no function is")
	}
	if !p.decode(pt) || !pt.owner.holds(Old, pt.Offset|1) {
		return false
	}
	p.forgetOldCells(h)
	if p.runs++; h.step == 0 {
		pt.sp, pt.knowsSP = p.frameOffset(Old, p.force(p.read(h, cpu.In(p.unit.SP))))
	}
	switch p.execute(s, Old) {
	case atTest:
		p.surveyTest(s)
		return true
	case atLoad:
		p.write(h, Old, h.current().Dst, p.loadedFrom(p.read(h, h.current().A), h.current().Size))
		h.step++
		return true
	case atStore:
		h.step++
		return true
	case atEffect:
		return p.surveyEffect(s)
	case atCall:
		return p.surveyCall(s)
	case atReturn:
		pt.reads = p.liveAtExit()
		return false
	case atTable:
		if target := p.jumpTarget(h); p.Traits(target)&term.OneSided != 0 {
			p.codeCases(s, func(_ uint32, to *point) { p.branch(s, pt, to) })
		} else {
			for _, word := range p.dataCases(s, p.loadedTarget(s, Old)) {
				if to := p.caseInData(s, Old, word); to != nil {
					p.branch(s, pt, to)
				}
			}
		}
		return false
	}
	return p.link(pt, h.at)
}

// forgetOldCells keeps states small in a function with very many variables, as the survey
// cannot tell which are dead. Only addresses and the latest results can still lead to a jump table.
func (p *proof) forgetOldCells(h *half) {
	const many, recent = 128, 256
	if len(h.cells) < many || p.runs%many != 0 {
		return
	}
	h.cells = slices.DeleteFunc(h.cells, func(c cell) bool {
		if c.own || c.value <= undefined || int(c.value) >= len(p.values)-recent {
			return !c.own && c.value <= undefined
		}
		_, isNumber := p.Value(p.force(c.value))
		return isNumber || p.Newest(p.force(c.value)) != 0
	})
}

// surveyTest goes both ways. It forgets numbers, which may be others the next time.
func (p *proof) surveyTest(s *state) {
	h := &s.halves[Old]
	pt, step := h.at, h.current()
	condition := p.read(h, step.A)
	if !p.isComputed(condition) {
		for l := range cpu.FirstStatus {
			if v := h.regs[l]; v > undefined && p.Traits(p.force(v)) == 0 {
				if _, isNumber := p.Value(p.force(v)); isNumber {
					h.regs[l] = junk
				}
			}
		}
		for i := range h.cells {
			if v := h.cells[i].value; v > undefined {
				if _, isNumber := p.Value(p.force(v)); isNumber {
					h.cells[i].value = junk
				}
			}
		}
	}
	note := func(s *state, holds uint32) {
		if !p.mayBeBound(condition) {
			return
		}
		test, negated := p.Plain(p.force(condition))
		if _, _, bounds := p.Parts(test, term.Below); bounds && negated == (holds == 0) {
			s.facts = append(p.factRoom.Empty(1), fact{of: test, is: p.Const(1), test: true})
		}
	}
	count := len(p.ready)
	if p.branch(s, pt, p.following(pt)); len(p.ready) > count {
		note(p.ready[count], step.B.K^1)
	}
	note(s, step.B.K)
	h.step++
}

// isComputed is isDynamic for a value, but does without its term where it can.
func (p *proof) isComputed(v value) bool {
	for m := &p.values[v]; m.term == 0 && m.op <= term.Apply; m = &p.values[v] {
		if v = m.a; p.values[v].op == number {
			v = m.b
		}
	}
	return p.isDynamic(p.force(v))
}

// mayBeBound reports whether a condition is made with an unsigned comparison, as a jump table's is.
func (p *proof) mayBeBound(v value) bool {
	const deepest = 4
	for range deepest {
		m := &p.values[v]
		if m.op != term.Equal && m.op != term.And && m.op != term.Xor {
			return m.op == term.Below || m.op == term.NotBelow || m.op == term.Carry
		}
		if v = m.a; p.values[v].op == number {
			v = m.b
		}
	}
	return false
}

func (p *proof) surveyEffect(s *state) bool {
	h := &s.halves[Old]
	pt, step := h.at, h.current()
	if step.Attr&cpu.Trap != 0 {
		e := p.trapEffect()
		pt.reads = e.reads
		p.surveyArguments(h, &e)
		if pt.stops = step.Attr&cpu.Final != 0 || p.runsOff(pt); pt.stops {
			return false
		}
		for r := range e.passes.And(p.general).All() {
			h.regs[r] = junk
		}
	}
	if pt.stops = pt.Steps[len(pt.Steps)-1].Kind == cpu.Effect && p.runsOff(pt); pt.stops {
		return false
	}
	h.regs[step.Dst] = junk
	h.step++
	return true
}

func (p *proof) surveyArguments(h *half, e *effect) {
	if sp, ok := p.frameOffset(Old, p.force(p.read(h, cpu.In(p.unit.SP)))); ok {
		h.at.accesses = append(h.at.accesses, access{offset: sp, size: p.argumentBytes(e, sp), byCallee: true})
	}
}

func (p *proof) surveyCall(s *state) bool {
	h := &s.halves[Old]
	pt, link := h.at, p.read(h, cpu.In(p.unit.Link))
	e := p.effectOf(pt, p.calleeOf(h))
	pt.reads, pt.stops = e.reads.Or(cpu.Of(p.unit.Link)), e.stops
	pt.kills = p.scratch.Less(e.passes).Less(e.keeps[Old])
	if e.contract != nil {
		for r := range e.contract.Constants {
			pt.reads = pt.reads.Or(cpu.Of(r))
		}
	}
	if p.hint(pt) == nil && isIndirect(pt) {
		// Other paths may bring other callees.
		unknown := p.effectOf(pt, 0)
		pt.reads, pt.kills, pt.stops = pt.reads.Or(unknown.reads), pt.kills.Less(unknown.passes), false
	}
	p.surveyArguments(h, &e)
	back, returns := p.ownPlace(p.force(link))
	for r := range p.scratch.Less(e.keeps[Old]).All() {
		h.regs[r] = junk
	}
	if !returns {
		pt.reads, pt.out = pt.reads.Or(p.liveAtExit().Less(pt.kills)), p.liveAtExit()
		return false
	}
	if pad := p.padOf(pt, back); pad != nil {
		p.branch(s, pt, pad)
	}
	to := p.landing(pt, back, cpu.Exchange)
	if pt.stops = pt.stops || p.runsOut(to); pt.stops {
		return false
	}
	p.goTo(s, Old, to)
	p.returning = append(p.returning, comeback{pt, p.clone(s)})
	return false
}

// comeback is the state after a call.
type comeback struct {
	call *point
	*state
}

// resumeCalls goes on after a call, once there is no other way left. A call does not return if
// that would lead to code that another way reaches with another sp.
func (p *proof) resumeCalls() {
	const reach = 3
	for len(p.ready) == 0 && len(p.returning) > 0 {
		c := p.returning[0]
		p.returning = p.returning[1:]
		h := &c.halves[Old]
		sp, known := p.frameOffset(Old, p.force(p.read(h, cpu.In(p.unit.SP))))
		for pt, i := h.at, 0; known && i < reach && p.decode(pt); i++ {
			if pt.surveyed {
				c.call.stops = pt.knowsSP && pt.sp != sp
			}
			if pt.surveyed || slices.ContainsFunc(pt.Steps, func(s cpu.Step) bool { return s.Kind == cpu.Jump || s.Dst == p.unit.SP }) {
				break
			}
			pt = p.following(pt)
		}
		if !c.call.stops && p.link(c.call, h.at) {
			p.ready = append(p.ready, c.state)
		} else {
			p.release(c.state)
		}
	}
}

func (p *proof) runsOff(pt *point) bool {
	return pt.Next.Block == 0 && p.runsOut(p.pointAt(pointKey{pt.section, pt.Next, pt.context}))
}

// runsOut reports whether the code from a point on only runs into data or out of its
// function, so that its compiler knew that nothing gets there.
func (p *proof) runsOut(pt *point) bool {
	const reach = 12
	for range reach {
		if pt.owner == nil || !pt.owner.holds(Old, pt.Offset) || pt.section.kindAt(pt.Offset) == 'd' {
			return true
		}
		if !p.decode(pt) || slices.ContainsFunc(pt.Steps, func(s cpu.Step) bool { return s.Kind == cpu.Jump || s.Kind == cpu.Effect }) {
			return false
		}
		pt = p.pointAt(pointKey{pt.section, pt.Next, pt.context})
	}
	return false
}
