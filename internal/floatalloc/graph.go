package floatalloc

import (
	"cmp"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// cluster is nodes that move together. All are in one word, or if it is wide in the two
// halves of a double.
type cluster struct {
	nodes []int32
	wide  bool
	// allowed is the words that its first half may be in.
	allowed mir.FloatSet
	pinned  bool
	// moves is those that name it, and edges counts its nodes' interferences.
	moves []*step
	edges int
	// wanted says that it is at home but would be better in a register, by gain.
	wanted bool
	gain   int
}

// edge is an interference. If whole, the two cannot even be halves of one double.
type edge struct {
	other int32
	whole bool
}

const evenWords mir.FloatSet = 0x5555_5555_5555_5555

// A byte costs byteCost. An executed instruction costs less, even in a loop.
const byteCost = 16

// constrain makes the clusters, and prices the moves.
func (a *allocator) constrain() {
	var singles mir.FloatSet
	for word := range atHome {
		if _, ok := a.FloatReg(word, 1); ok || a.abi.Paired {
			singles |= word.Set()
		}
	}
	clusters := scratch.SlabOf[cluster](a.fn.Temp())
	for o := range a.operands {
		for i, n := range o.nodes {
			if nd := &a.nodes[n]; nd.cluster == nil {
				if nd.cluster = clusters.New(cluster{nodes: o.nodes[i : i+1 : i+1], wide: a.abi.Paired && nd.home == inFloat}); nd.cluster.wide {
					nd.half = nd.at % 2
				}
			}
		}
		if len(o.nodes) == 1 || o.implicit {
			for _, n := range o.nodes {
				a.nodes[n].allowed &= singles
			}
		} else if !a.pair(o.nodes[0], o.nodes[1]) {
			a.pin(o)
		}
	}
	for s := range a.allSteps {
		if s.move {
			a.price(s)
		}
	}
}

// pair makes two nodes the halves of a double, if they can be.
func (a *allocator) pair(low, high int32) bool {
	x, y := &a.nodes[low], &a.nodes[high]
	if low == high || x.cluster.wide && x.half != 0 || y.cluster.wide && y.half != 1 {
		return false
	}
	x.half, y.half, x.cluster.wide, y.cluster.wide = 0, 1, true, true
	a.unite(x.cluster, y.cluster)
	return true
}

// unite joins two clusters whose halves agree, and returns the one that is left.
func (a *allocator) unite(x, y *cluster) *cluster {
	if x == y {
		return x
	}
	if len(x.nodes) < len(y.nodes) {
		x, y = y, x
	}
	for _, n := range y.nodes {
		a.nodes[n].cluster = x
	}
	x.nodes, x.edges, x.pinned, x.wide = append(x.nodes, y.nodes...), x.edges+y.edges, x.pinned || y.pinned, x.wide || y.wide
	return x
}

// price finds what a move costs with each side at home and in a register, and pins the
// sides that it could not be spelled for.
func (a *allocator) price(s *step) {
	dst, src := &s.defs[0], &s.uses[0]
	// Any register does as well as another that is the same half of a double.
	places := func(o *operand, double mir.Reg) []mir.Reg {
		switch nd := &a.nodes[o.nodes[0]]; {
		case o.home == inFloat:
			return []mir.Reg{double + nd.half, double + nd.half}
		case nd.pinned:
			return []mir.Reg{atHome, atHome}
		default:
			return []mir.Reg{atHome, double + nd.half}
		}
	}
	for i, to := range places(dst, 0) {
		for j, from := range places(src, 2) {
			insts := a.spell(s, to, from)
			for _, in := range insts {
				if s.costs[i][j] += byteCost*a.Size(in, 0) + s.heat; in.Op.Is(mir.Loads | mir.Stores) {
					s.costs[i][j] += s.heat
				}
			}
			if to == atHome && from == atHome && !a.nodes[dst.nodes[0]].needsFrame && !a.nodes[src.nodes[0]].needsFrame {
				s.costs[i][j] = 0 // it will be a copy
			}
			switch {
			case insts != nil:
			case dst.home == inGeneral && to != atHome:
				a.pin(dst)
			case src.home == inGeneral && from != atHome:
				a.pin(src)
			default:
				a.pin(dst)
				a.pin(src)
			}
		}
	}
}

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
	for _, b := range a.fn.Blocks {
		a.scan(a.steps[b.ID], live.In[b.ID], live.Out[b.ID], holds)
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

// scan goes through a block's steps. It numbers the values in holds, never by 0.
func (a *allocator) scan(steps []*step, in, out []mir.Reg, holds []int32) {
	if len(steps) == 0 {
		return
	}
	live := make([]int32, 0, 64)
	reset := func(regs []mir.Reg) {
		live = live[:0]
		for _, r := range regs {
			live, holds[r.Index()] = append(live, int32(r.Index())), int32(r.Index()+1)
		}
	}
	// ending holds, for each step, the nodes that it names and that are dead after it.
	ending, space := scratch.Take[[]int32](a.fn.Temp(), len(steps)), scratch.SlabOf[int32](a.fn.Temp())
	reset(out)
	for i, s := range slices.Backward(steps) {
		s.dead, ending[i] = s.move, space.Empty(wordCount(s.uses)+wordCount(s.defs))
		a.eachNode(s.defs, func(n int32) {
			if at := slices.Index(live, n); at >= 0 {
				live, s.dead = slices.Delete(live, at, at+1), false
			} else {
				ending[i] = append(ending[i], ^n)
			}
		})
		a.eachNode(s.uses, func(n int32) {
			if !slices.Contains(live, n) {
				live, ending[i] = append(live, n), append(ending[i], n)
			}
		})
	}
	reset(in)
	fresh := int32(0)
	for i, s := range steps {
		var copied [2]int32
		for j := 0; s.move && j < len(s.uses[0].nodes); j++ {
			if n := s.uses[0].nodes[j]; a.isFollowed(n) {
				copied[j] = holds[n]
			}
		}
		live = slices.DeleteFunc(live, func(n int32) bool { return slices.Contains(ending[i], n) })
		for j := 0; s.inst.RunsOtherCode() && j < len(live); j++ {
			a.nodes[live[j]].allowed &= a.abi.Preserved
		}
		if s.dead {
			continue
		}
		a.eachNode(s.defs, func(n int32) {
			fresh--
			if holds[n] = fresh; s.move {
				holds[n] = cmp.Or(copied[slices.Index(s.defs[0].nodes, n)], fresh)
			}
			a.define(n, live, holds, a.abi.HalvesShare && (len(s.defs[0].nodes) == 1 || s.defs[0].implicit) && !s.inst.RunsOtherCode())
			live = append(live, n)
		})
		live = slices.DeleteFunc(live, func(n int32) bool { return slices.Contains(ending[i], ^n) })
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
