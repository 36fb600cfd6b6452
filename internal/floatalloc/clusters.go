package floatalloc

import (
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
