package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// coalesce merges the two sides of each tight copy that it can. Other copies are left to
// the search, which can change its mind.
func (a *allocator) coalesce() {
	if len(a.tight) == 0 {
		return
	}
	for _, in := range a.tight {
		a.values[in.Args[0].Reg.Index()].tight, a.values[in.Args[1].Reg.Index()].tight = true, true
	}
	a.coalescing = true
	a.build()
	a.coalescing = false
	merged := newPartition(len(a.nodes))
	heat := make(map[*mir.Inst]int, len(a.tight))
	for i := range a.sites {
		if s := &a.sites[i]; s.copy && a.values[s.nodes[0]].tight && a.values[s.nodes[1]].tight {
			heat[s.inst] = s.heat
		}
	}
	slices.SortStableFunc(a.tight, func(x, y *mir.Inst) int { return heat[y] - heat[x] })
	for _, in := range a.tight {
		x, y := merged.find(int32(in.Args[0].Reg.Index())), merged.find(int32(in.Args[1].Reg.Index()))
		vx, vy := &a.values[x], &a.values[y]
		both := a.nodes[x].allowed & a.nodes[y].allowed
		if x == y || vx.fixed || vy.fixed || vx.seed != vy.seed || both == 0 && vx.seed != memory {
			continue
		}
		a.merge(merged, x, y)
	}
	a.rename(merged)
}

// merge joins two roots of a partition unless they interfere, and reports whether it did.
func (a *allocator) merge(merged partition, x, y int32) bool {
	if len(a.nodes[x].neighbors) < len(a.nodes[y].neighbors) {
		x, y = y, x
	}
	large, small := &a.nodes[x], &a.nodes[y]
	if slices.ContainsFunc(small.neighbors, func(other int32) bool { return merged.find(other) == x }) {
		return false
	}
	merged[y], large.neighbors, large.allowed = x, append(large.neighbors, small.neighbors...), large.allowed&small.allowed
	if a.values[x].original != a.values[y].original {
		a.values[x].original = 0
	}
	a.values[x].stage = min(a.values[x].stage, a.values[y].stage)
	return true
}

// rename gives each value the name of its root, and drops the copies that leaves
// with nothing to do.
func (a *allocator) rename(merged partition) {
	for _, b := range a.fn.Blocks {
		for _, in := range b.Insts {
			for i := range in.Args {
				if arg := &in.Args[i]; arg.IsVirtual() && arg.Reg.Index() < len(merged) {
					arg.Reg = mir.Virtual(int(merged.find(int32(arg.Reg.Index()))))
				}
			}
		}
		b.Remove(func(in *mir.Inst) bool { return isCopy(in) && in.Args[0].Reg == in.Args[1].Reg })
	}
}

// partition is a union-find forest.
type partition []int32

func newPartition(size int) partition {
	p := make(partition, size)
	for i := range p {
		p[i] = int32(i)
	}
	return p
}

func (p partition) find(n int32) int32 {
	for p[n] != n {
		p[n], n = p[p[n]], p[p[n]]
	}
	return n
}
