package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// tightCopy is one that a phi or a tie made, whose sides are best merged outright.
type tightCopy struct {
	inst *mir.Inst
	heat int
}

// coalesce merges the two sides of each tight copy that it can, in the function and in what
// the scan found. Other copies are left to the search, which can change its mind.
func (a *allocator) coalesce() {
	if len(a.tight) == 0 {
		return
	}
	tight := a.fn.TempBits(len(a.nodes))
	for _, c := range a.tight {
		tight.Add(c.inst.Args[0].Reg.Index())
		tight.Add(c.inst.Args[1].Reg.Index())
	}
	edges := scratch.Empty[[2]int32](a.fn.Temp(), len(a.edges)/2)
	for _, edge := range a.edges {
		if tight.Has(int(edge[0])) && tight.Has(int(edge[1])) {
			edges = append(edges, edge)
		}
	}
	a.listNeighbors(edges)
	merged := a.newPartition()
	slices.SortStableFunc(a.tight, func(x, y tightCopy) int { return y.heat - x.heat })
	for _, c := range a.tight {
		x, y := merged.find(int32(c.inst.Args[0].Reg.Index())), merged.find(int32(c.inst.Args[1].Reg.Index()))
		vx, vy, nx, ny := &a.values[x], &a.values[y], &a.nodes[x], &a.nodes[y]
		both := nx.allowed & ny.allowed &^ nx.blocked &^ ny.blocked
		if x == y || vx.fixed || vy.fixed || vx.seed != vy.seed || both == 0 && vx.seed != memory || !a.merge(merged, x, y) {
			continue
		}
		if merged.find(x) != x {
			nx, ny = ny, nx
		}
		nx.absorb(ny)
	}
	a.renameGraph(a.rename(merged))
}

// absorb takes over another node's constraints and definitions.
func (nd *node) absorb(other *node) {
	nd.allowed, nd.legal, nd.blocked = nd.allowed&other.allowed, nd.legal&other.legal, nd.blocked|other.blocked
	nd.defs, nd.length, nd.onlyCopied = nd.defs+other.defs, nd.length+other.length, nd.onlyCopied && other.onlyCopied
	nd.remat, other.remat, other.defs = nil, nil, 0
}

// merge joins two roots of a partition unless they interfere, and reports whether it did.
func (a *allocator) merge(merged partition, x, y int32) bool {
	if merged[x].weight < merged[y].weight {
		x, y = y, x
	}
	for member, done := y, false; !done; done = member == y {
		if slices.ContainsFunc(a.nodes[member].neighbors, func(other int32) bool { return merged.find(other) == x }) {
			return false
		}
		member = merged[member].next
	}
	large, small := &merged[x], &merged[y]
	small.parent, large.weight, large.next, small.next = x, large.weight+small.weight, small.next, large.next
	if a.values[x].original != a.values[y].original {
		a.values[x].original = 0
	}
	a.values[x].stage = min(a.values[x].stage, a.values[y].stage)
	return true
}

// rename gives each value the name of its root, and drops the copies that leaves
// with nothing to do. It returns each node's root.
func (a *allocator) rename(merged partition) []int32 {
	roots := a.nodeList()
	for n := range int32(len(merged)) {
		roots = append(roots, merged.find(n))
	}
	idle := func(in *mir.Inst) bool { return isCopy(in) && in.Args[0].Reg == in.Args[1].Reg }
	for _, b := range a.fn.Blocks {
		found := false
		for _, in := range b.Insts {
			for i := range in.Args {
				if arg := &in.Args[i]; arg.IsVirtual() && arg.Reg.Index() < len(roots) {
					arg.Reg = mir.Virtual(int(roots[arg.Reg.Index()]))
				}
			}
			found = found || idle(in)
		}
		if found {
			b.Remove(idle)
		}
	}
	return roots
}

// renameGraph does the same for the sites and the edges.
func (a *allocator) renameGraph(roots []int32) {
	for i, edge := range a.edges {
		a.edges[i] = [2]int32{roots[edge[0]], roots[edge[1]]}
	}
	kept := a.sites[:0]
	for index := range a.sites {
		s := &a.sites[index]
		for i, n := range s.nodes[:s.count] {
			if n >= 0 {
				s.nodes[i] = roots[n]
			}
		}
		if !s.copy || s.nodes[0] != s.nodes[1] {
			kept = append(kept, *s)
		}
	}
	a.sites = kept
}

// partition is a union-find forest of nodes. The members of each tree are also in a ring,
// and the weight of its root counts them and their neighbours.
type partition []struct{ parent, next, weight int32 }

func (a *allocator) newPartition() partition {
	p := scratch.Take[struct{ parent, next, weight int32 }](a.fn.Temp(), len(a.nodes))
	for i := range p {
		p[i].parent, p[i].next, p[i].weight = int32(i), int32(i), int32(1+len(a.nodes[i].neighbors))
	}
	return p
}

func (p partition) find(n int32) int32 {
	for p[n].parent != n {
		above := p[p[n].parent].parent
		p[n].parent, n = above, above
	}
	return n
}
