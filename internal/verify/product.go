package verify

import (
	"container/heap"
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// Each side runs until it stops. Then the two either do the same thing, which is checked,
// or one is at a condition, and the state splits. A pair of stops that the old code comes
// to by way of a join is a node, where states wait for one another and merge.

// nodeKey is what tells apart the nodes at one point of the old code.
type nodeKey struct {
	at       *point
	step     [2]int
	foregone [2]uint32
}

type node struct {
	nodeKey
	sibling *node
	// state is nil if none is waiting, unless the node is retained.
	state *state
	// retained says that the node is in a loop, so that it keeps the state that it has explored.
	retained, queued bool
	firstOwn         term.Term
	priority, id     int32
	// rounds counts how often it has been explored.
	rounds int32
}

type queue []*node

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(n any)   { *q = append(*q, n.(*node)) }

func (q queue) Less(i, j int) bool {
	return q[i].priority < q[j].priority || q[i].priority == q[j].priority && q[i].id < q[j].id
}

func (q *queue) Pop() any {
	n := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return n
}

// mostRounds ends an attempt whose merges keep undoing each other, while there is work left for others.
const mostRounds = 300

// explore covers all that can follow a state.
func (p *proof) explore(start *state) {
	p.ready = append(p.ready, start)
	for len(p.ready) > 0 || len(p.queue) > 0 {
		if n := len(p.ready); n > 0 {
			s := p.ready[n-1]
			p.ready = p.ready[:n-1]
			p.advance(s, false)
			continue
		}
		n := heap.Pop(&p.queue).(*node)
		s := n.state
		if n.rounds++; n.rounds > mostRounds {
			p.giveUp("a loop does not settle")
		}
		if n.queued = false; n.retained {
			s = p.clone(s)
		} else {
			n.state = nil
		}
		s.joined, s.head, s.again = false, nil, false
		p.advance(s, true)
	}
}

// advance follows a state until it ends or comes to a node. One that is resumed is at a node.
func (p *proof) advance(s *state, resumed bool) {
	for p.joins = s.joins; ; resumed = false {
		old, next := p.run(s, Old), p.run(s, New)
		if next == atCall && p.expand(s, old) {
			continue
		}
		s.joined = s.joined && !p.staysApart(s.halves[Old].at)
		if !resumed && old < atReturn && (s.joined || s.head != nil) && (old != atCall || !p.isLast(&s.halves[Old])) {
			p.arrive(s)
			return
		}
		if !p.meet(s, old, next) {
			p.release(s)
			return
		}
	}
}

// rewind takes a side back over the steps that have only filled temporaries. They are then made
// from the merged registers.
func (h *half) rewind() {
	var needed, filled uint32
	step := h.step
	for ; step > 0; step-- {
		s := &h.at.Steps[step-1]
		if s.Kind > cpu.Compute || s.Dst < cpu.FirstTemp {
			break
		}
		needed, filled = needed&^tempBit(s.Dst)|tempBit(s.A.Loc)|tempBit(s.B.Loc), filled|tempBit(s.Dst)
	}
	if needed&filled == 0 {
		h.step = step
	}
}

// tempBit is the member of a set of temporaries, or 0 for any other place.
func tempBit(l cpu.Loc) uint32 { return 1 << (l - cpu.FirstTemp) }

// pending returns the comparison of a branch whose delay slot a side has stopped in, or nil.
func (h *half) pending() *cpu.Step {
	steps := h.at.Steps
	n := len(steps)
	if n < h.step+4 || steps[n-2].Kind != cpu.Guard || steps[n-3].Kind != cpu.Compute || steps[n-2].A.Loc != steps[n-3].Dst {
		return nil
	}
	test := &steps[n-3]
	if slices.ContainsFunc(steps[h.step:n-3], func(s cpu.Step) bool { return s.Kind == cpu.Guard || s.Dst == test.A.Loc || s.Dst == test.B.Loc }) ||
		test.A.Loc < cpu.FirstTemp || test.B.Loc < cpu.FirstTemp {
		return nil
	}
	return test
}

// foresee notes how a pending comparison will come out, if that is known. The other side may have
// gone that way already, and a merge would lose the reason. As it may also have its own test still
// to come, some attempts do without.
func (p *proof) foresee(s *state, h *half, test *cpu.Step) {
	if p.careful && !p.apart {
		return
	}
	condition := p.make(making{op: test.Op, a: p.read(h, test.A), b: p.read(h, test.B)})
	if holds, decided := p.Value(p.simplify(p.knowing(s), p.force(condition))); decided {
		h.foregone = 1 + holds
	}
}

// isLast reports whether nothing follows a call, so that merging would only lose knowledge.
func (p *proof) isLast(h *half) bool { return len(h.at.successors) == 0 }

func (p *proof) nodeAt(old *point, key nodeKey) *node {
	for n := old.nodes; n != nil; n = n.sibling {
		if p.spend(1); n.nodeKey == key {
			return n
		}
	}
	old.nodes = p.nodeRoom.New(node{nodeKey: key, sibling: old.nodes, id: int32(len(p.nodes))})
	p.nodes = append(p.nodes, old.nodes)
	return old.nodes
}

func (p *proof) arrive(s *state) {
	before, after := &s.halves[Old], &s.halves[New]
	if old, next := before.pending(), after.pending(); old != nil && next == nil {
		p.foresee(s, before, old)
	} else if next != nil && old == nil {
		p.foresee(s, after, next)
	}
	before.rewind()
	after.rewind()
	n := p.nodeAt(before.at, nodeKey{after.at, [2]int{before.step, after.step}, [2]uint32{before.foregone, after.foregone}})
	priority := before.at.order
	if n.retained = n.retained || s.head != nil; s.again {
		// The rest of the loop goes first, so that all its ways back are merged at once.
		priority = s.head.end
	}
	if n.state == nil {
		n.state, n.firstOwn = s, 0
	} else {
		changed := p.merge(n, s)
		if joins := &n.state.joins; !n.retained && joins[0] != before.at {
			*joins = trail{before.at, joins[0], joins[1]}
		}
		if p.release(s); !changed {
			return
		}
	}
	if !n.queued {
		n.queued, n.priority = true, priority
		heap.Push(&p.queue, n)
	}
}

// meet deals with a pair of stops, and reports whether the state goes on.
func (p *proof) meet(s *state, old, next stop) bool {
	if old == atTest || next == atTest {
		p.split(s, old == atTest, next == atTest)
		return true
	}
	if old != next {
		p.differ("the old code %s where the new %s", stopNames[old], stopNames[next])
	}
	s.stalled = notStalled
	switch old {
	case atLoad, atStore:
		p.access(s)
		return true
	case atEffect:
		return p.special(s)
	case atCall:
		return p.call(s)
	case atReturn:
		p.exit(s)
	case atTable:
		p.branchByTable(s)
	}
	return false
}

// split goes both ways from a condition: on both sides if theirs are the same, and else on one.
func (p *proof) split(s *state, oldTests, newTests bool) {
	var conditions [2]value
	var moved [2]bool
	for side, tests := range [...]bool{oldTests, newTests} {
		if h := &s.halves[side]; tests {
			conditions[side] = p.read(h, h.current().A)
			_, moved[side] = p.decide(s, h)
		}
	}
	if moved[Old] || moved[New] { // a loop has gone on for long, with its conditions decided
		s.noteProgress(moved[New])
		for side := range moved {
			if moved[side] {
				holds, _ := p.decide(s, &s.halves[side])
				p.pass(s, Side(side), holds)
			}
		}
		return
	}
	flip, together := p.relate(s, conditions)
	if oldTests && newTests && !together {
		p.suspect(s.joins[0])
	}
	s.noteProgress(together || !oldTests)
	other := p.clone(s)
	for holds, way := range [...]*state{other, s} {
		if oldTests {
			p.learn(way, conditions[Old], uint32(holds))
			p.pass(way, Old, uint32(holds))
		}
		if together || !oldTests {
			p.learn(way, conditions[New], uint32(holds)^flip)
			p.pass(way, New, uint32(holds)^flip)
		}
	}
	p.ready = append(p.ready, other)
}

// noteProgress records whether the new code is about to move, or only the old.
func (s *state) noteProgress(newMoves bool) {
	if s.stalled = min(s.stalled, s.halves[Old].at.order); newMoves {
		s.stalled = notStalled
	}
}

// relate reports whether two conditions are the same, and if so 1 if they are opposite.
func (p *proof) relate(s *state, conditions [2]value) (flip uint32, together bool) {
	if conditions[Old] == junk || conditions[New] == junk {
		return 0, false
	}
	k := p.knowing(s)
	old, next := p.simplify(k, p.force(conditions[Old])), p.simplify(k, p.force(conditions[New]))
	switch {
	case old == next:
		return 0, true
	case old == p.Not(next):
		return 1, true
	case p.Traits(p.force(conditions[Old]))&loose == 0:
		old, next = p.redo(k, conditions[Old]), p.redo(k, conditions[New])
		if old == p.Not(next) {
			return 1, true
		}
		return 0, old == next
	case p.refines(k, conditions[Old], conditions[New]):
		return 0, true
	case p.refines(k, conditions[Old], p.by(term.Xor, conditions[New], 1)):
		return 1, true
	}
	return 0, false
}
