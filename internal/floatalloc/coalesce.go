package floatalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// coalesce gives the two sides of each move one register, where they can share it.
func (a *allocator) coalesce() {
	var moves []*step
	for s := range a.allSteps {
		if s.move && !s.dead && a.nodes[s.defs[0].nodes[0]].at != atHome && a.nodes[s.uses[0].nodes[0]].at != atHome {
			moves = append(moves, s)
		}
	}
	// A register that cannot move limits what joins it, so those come last.
	rank := func(s *step) int {
		if to, from := a.sides(s); to.pinned || from.pinned {
			return 2 * s.heat
		}
		return 2*s.heat + 1
	}
	slices.SortStableFunc(moves, func(x, y *step) int { return rank(y) - rank(x) })
	cheap, _ := a.covered(a.inUse())
	for _, s := range moves {
		a.merge(&a.nodes[s.defs[0].nodes[0]], &a.nodes[s.uses[0].nodes[0]], cheap)
	}
}

// merge tries to put two nodes in one word. Their clusters then move together.
func (a *allocator) merge(x, y *node, cheap mir.FloatSet) {
	if x.cluster.edges < y.cluster.edges {
		x, y = y, x
	}
	large, small := x.cluster, y.cluster
	if large == small || large.wide && small.wide && x.half != y.half || x.at != y.at && !a.meet(x, y, cheap) {
		return
	}
	allowed, half := large.allowed<<x.half&(small.allowed<<y.half), max(x.half, y.half)
	for _, nd := range []*node{x, y} {
		if nd.half == half {
			continue
		}
		for _, n := range nd.cluster.nodes { // it is narrow, and joins a high half
			a.nodes[n].half = half
		}
	}
	a.unite(large, small).allowed = allowed >> half
}

// meet moves one node's cluster or both to where the two are in one word, if it can. The
// second is the cheaper to look at.
func (a *allocator) meet(x, y *node, cheap mir.FloatSet) bool {
	if (a.free(y.cluster, nil) << y.half).Has(x.at) {
		a.put(y.cluster, x.at-y.half)
		return true
	}
	if a.work < x.cluster.edges || a.collide(y, x) {
		return false
	}
	both := a.free(x.cluster, y.cluster) << x.half & (a.free(y.cluster, x.cluster) << y.half) & (cheap | y.at.Set())
	if both == 0 {
		return a.displace(y, x.at, cheap) || a.displace(x, y.at, cheap)
	}
	at := y.at
	if !both.Has(at) {
		at = both.First()
	}
	a.put(x.cluster, at-x.half)
	a.put(y.cluster, at-y.half)
	return true
}

// displace moves a node's cluster so that the node is in a word, and those in its way to
// free places. If it cannot, it changes nothing.
func (a *allocator) displace(nd *node, word mir.Reg, cheap mir.FloatSet) bool {
	c := nd.cluster
	if c.pinned || !(c.allowed << nd.half).Has(word) {
		return false
	}
	moved, from := []*cluster{c}, []mir.Reg{a.placeOf(c)}
	a.put(c, word-nd.half)
	for _, n := range c.nodes {
		for _, e := range a.nodes[n].edges {
			other := &a.nodes[e.other]
			if other.cluster == c || other.at != a.nodes[n].at && (!e.whole || other.at/2 != word/2) {
				continue
			}
			free := a.free(other.cluster, nil) & cheap
			if other.cluster.pinned || free == 0 {
				for i, undone := range slices.Backward(moved) {
					a.put(undone, from[i])
				}
				return false
			}
			moved, from = append(moved, other.cluster), append(from, a.placeOf(other.cluster))
			at, _ := a.choose(other.cluster, free)
			a.put(other.cluster, at)
		}
	}
	return true
}

// collide reports whether two clusters would be in each other's way, if two of their
// nodes were in one word.
func (a *allocator) collide(x, y *node) bool {
	for _, n := range x.cluster.nodes {
		for _, e := range a.nodes[n].edges {
			if other := &a.nodes[e.other]; other.cluster == y.cluster && (e.whole || a.nodes[n].half-x.half == other.half-y.half) {
				return true
			}
		}
	}
	return false
}
