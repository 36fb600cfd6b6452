package floatalloc

import (
	"cmp"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// interfere finds the edges, and the words that each cluster may be in. Two values that
// are known to be equal do not interfere, even if both are live.
func (a *allocator) interfere() {
	live := a.fn.LivenessOf(len(a.nodes), func(b *mir.Block, read, write func(int)) {
		for _, s := range a.steps[b.ID] {
			a.eachNode(s.uses, func(n int32) { read(int(n)) })
			a.eachNode(s.defs, func(n int32) { write(int(n)) })
		}
	})
	for _, r := range live.In[0] {
		if nd := &a.nodes[r.Index()]; nd.home == inFrame && nd.cell.slot.Placement == mir.Incoming {
			nd.pinned = true
		}
	}
	holds := scratch.Take[int32](a.fn.Temp(), len(a.nodes))
	set := &liveNodes{position: scratch.Take[int32](a.fn.Temp(), len(a.nodes))}
	for _, b := range a.fn.Blocks {
		a.scan(a.steps[b.ID], live.In[b.ID], live.Out[b.ID], set, holds)
	}
	for n := range a.nodes {
		if nd := &a.nodes[n]; nd.cluster != nil && nd.cluster.nodes[0] == int32(n) {
			a.summarize(nd.cluster)
		}
	}
	for s := range a.allSteps {
		if s.move {
			to, from := a.sides(s)
			to.moves, from.moves = append(to.moves, s), append(from.moves, s)
		}
	}
}

func (a *allocator) sides(move *step) (to, from *cluster) {
	return a.nodes[move.defs[0].nodes[0]].cluster, a.nodes[move.uses[0].nodes[0]].cluster
}

// isFollowed reports whether a node is in a register or may come into one.
func (a *allocator) isFollowed(n int32) bool { return a.nodes[n].home == inFloat || !a.nodes[n].pinned }

func wordCount(operands []operand) (count int) {
	for i := range operands {
		count += len(operands[i].nodes)
	}
	return count
}

// eachNode visits those of some operands that are followed.
func (a *allocator) eachNode(operands []operand, visit func(int32)) {
	for i := range operands {
		for _, n := range operands[i].nodes {
			if a.isFollowed(n) {
				visit(n)
			}
		}
	}
}

func (a *allocator) summarize(c *cluster) {
	if c.allowed = ^mir.FloatSet(0); c.wide || a.abi.Paired {
		c.allowed, c.wide = evenWords, true
	}
	for _, n := range c.nodes {
		nd := &a.nodes[n]
		c.allowed, c.pinned, c.edges = c.allowed&(nd.allowed>>nd.half), c.pinned || nd.pinned, c.edges+len(nd.edges)
		if nd.at != atHome {
			a.users[nd.at]++
		}
	}
	a.work += 16 * (c.edges + 1)
}

// liveNodes is a set of nodes.
type liveNodes struct {
	list []int32
	// position is 1 more than each node's index in list, or 0.
	position []int32
}

func (l *liveNodes) add(n int32) (isNew bool) {
	if isNew = l.position[n] == 0; isNew {
		l.list = append(l.list, n)
		l.position[n] = int32(len(l.list))
	}
	return isNew
}

func (l *liveNodes) remove(n int32) (found bool) {
	at := l.position[n]
	if at != 0 {
		last := l.list[len(l.list)-1]
		l.list[at-1], l.position[last] = last, at
		l.list, l.position[n] = l.list[:len(l.list)-1], 0
	}
	return at != 0
}

func (l *liveNodes) reset(regs []mir.Reg) {
	for _, n := range l.list {
		l.position[n] = 0
	}
	l.list = l.list[:0]
	for _, r := range regs {
		l.add(int32(r.Index()))
	}
}

// findEndings lists, for each of a block's steps, the nodes that it names and that are dead
// after it: each use n as n, and each definition as ^n.
func (a *allocator) findEndings(steps []*step, live *liveNodes) [][]int32 {
	endings, space := scratch.Take[[]int32](a.fn.Temp(), len(steps)), scratch.SlabOf[int32](a.fn.Temp())
	for i, s := range slices.Backward(steps) {
		ending := space.Empty(wordCount(s.uses) + wordCount(s.defs))
		s.dead = s.move
		a.eachNode(s.defs, func(n int32) {
			if live.remove(n) {
				s.dead = false
			} else {
				ending = append(ending, ^n)
			}
		})
		a.eachNode(s.uses, func(n int32) {
			if live.add(n) {
				ending = append(ending, n)
			}
		})
		endings[i] = ending
	}
	return endings
}

// scan goes through a block's steps. It numbers the values in holds, never by 0.
func (a *allocator) scan(steps []*step, in, out []mir.Reg, live *liveNodes, holds []int32) {
	if len(steps) == 0 {
		return
	}
	live.reset(out)
	endings := a.findEndings(steps, live)
	live.reset(in)
	for _, n := range live.list {
		holds[n] = n + 1
	}
	fresh := int32(0)
	for i, s := range steps {
		var copied [2]int32
		for j := 0; s.move && j < len(s.uses[0].nodes); j++ {
			if n := s.uses[0].nodes[j]; a.isFollowed(n) {
				copied[j] = holds[n]
			}
		}
		for _, n := range endings[i] {
			if n >= 0 {
				live.remove(n)
			}
		}
		calls := s.inst.RunsOtherCode()
		for j := 0; calls && j < len(live.list); j++ {
			a.nodes[live.list[j]].allowed &= a.abi.Preserved
		}
		if s.dead {
			continue
		}
		// What a call leaves is all pinned, and so has no edges within it.
		others := len(live.list)
		a.eachNode(s.defs, func(n int32) {
			fresh--
			if holds[n] = fresh; s.move {
				holds[n] = cmp.Or(copied[slices.Index(s.defs[0].nodes, n)], fresh)
			}
			a.define(n, live.list[:others], holds, a.abi.HalvesShare && (len(s.defs[0].nodes) == 1 || s.defs[0].implicit) && !calls)
			if live.add(n); !s.defs[0].implicit {
				others = len(live.list)
			}
		})
		for _, n := range endings[i] {
			if n < 0 {
				live.remove(^n)
			}
		}
	}
}

// define gives a node its edges. Alone says that writing a low half spoils the high one.
func (a *allocator) define(n int32, live, holds []int32, alone bool) {
	nd := &a.nodes[n]
	for _, other := range live {
		od := &a.nodes[other]
		switch whole := alone && nd.half == 0 && od.half == 1; {
		case !whole && holds[other] == holds[n], nd.pinned && od.pinned:
		case od.cluster != nd.cluster:
			nd.edges, od.edges = append(nd.edges, edge{other, whole}), append(od.edges, edge{n, whole})
		case whole || od.half == nd.half:
			nd.allowed = 0
		}
	}
}
