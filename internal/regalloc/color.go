package regalloc

import (
	"cmp"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// color gives every node a place and returns -1, or returns a node that can have none.
// Nodes keep their seeds where those still fit, and with strict only within their base shapes.
func (a *allocator) color(strict bool) int32 {
	seeded, rest := a.nodeList(), a.nodeList()
	for i := range a.nodes {
		switch n, v := int32(i), a.values[i]; {
		case a.nodes[i].defs == 0:
		case v.fixed:
			a.put(n, v.seed)
		case (v.seed == memory || a.SpillAll) && a.spillable(n) && (len(a.nodes[i].sites) > 0 || a.SpillAll):
			a.put(n, memory)
		case v.seed >= 0:
			seeded = append(seeded, n)
		default:
			rest = append(rest, n)
		}
	}
	for i, v := range a.values {
		if n := int32(i); v.fixed && a.nodes[i].defs > 0 && (a.nodes[i].legal == 0 || a.nodes[i].fixedNear.Has(mir.Reg(v.seed))) {
			return n
		}
	}
	if strict {
		a.sortNodes(seeded, func(nd *node) int { return -len(nd.sites) })
	}
	for _, n := range seeded {
		seed := a.values[n].seed
		fits := a.nodes[n].allowed.Has(mir.Reg(seed)) || !strict && a.nodes[n].legal.Has(mir.Reg(seed))
		if a.put(n, seed); !fits || a.taken(n).Has(mir.Reg(seed)) || !a.fitsShapes(n) {
			a.put(n, nowhere)
			rest = append(rest, n)
		}
	}
	for _, n := range a.selectionOrder(rest) {
		if !a.assign(n) {
			return n
		}
	}
	return -1
}

// fitsShapes reports whether all of a node's instructions have an encoding.
func (a *allocator) fitsShapes(n int32) bool {
	return !slices.ContainsFunc(a.nodes[n].sites, func(s int32) bool { return !a.sites[s].uniform && a.siteCost(&a.sites[s]) >= impossible })
}

func (a *allocator) nodeList() []int32 { return scratch.Empty[int32](a.fn.Temp(), len(a.nodes)) }

// sortNodes sorts by a key, and then by number.
func (a *allocator) sortNodes(nodes []int32, key func(*node) int) {
	keyed := scratch.Take[int64](a.fn.Temp(), len(nodes))
	for i, n := range nodes {
		keyed[i] = int64(key(&a.nodes[n]))<<32 | int64(n)
	}
	slices.Sort(keyed)
	for i := range nodes {
		nodes[i] = int32(keyed[i])
	}
}

// selectionOrder is Chaitin and Briggs's: a node comes after its neighbours if it is
// sure to find a register even so, or if it is the cheapest to do without one.
func (a *allocator) selectionOrder(nodes []int32) []int32 {
	if len(nodes) == 0 {
		return nil
	}
	degree, waiting := scratch.Take[int](a.fn.Temp(), len(a.nodes)), a.fn.TempBits(len(a.nodes))
	for _, n := range nodes {
		waiting.Add(int(n))
	}
	price := scratch.Take[int](a.fn.Temp(), len(a.nodes))
	easy, hard, order := a.nodeList(), a.nodeList(), a.nodeList()
	for _, n := range nodes {
		nd := &a.nodes[n]
		degree[n] = 1 - (nd.allowed &^ a.taken(n)).Len()
		for _, other := range nd.neighbors {
			if waiting.Has(int(other)) && a.nodes[other].allowed&nd.allowed != 0 {
				degree[n]++
			}
		}
		if degree[n] <= 0 {
			easy = append(easy, n)
		} else {
			hard, price[n] = append(hard, n), a.spillCost(n)
		}
	}
	// Short lives go last: they fit wherever the long ones have left room.
	a.sortNodes(easy, func(nd *node) int { return nd.length })
	slices.SortStableFunc(hard, func(x, y int32) int {
		return cmp.Compare(price[x]*(a.nodes[y].length+1), price[y]*(a.nodes[x].length+1))
	})
	for len(order) < len(nodes) {
		if len(easy) == 0 {
			easy, hard = append(easy, hard[0]), hard[1:]
		}
		n := easy[0]
		if easy = easy[1:]; !waiting.Has(int(n)) {
			continue
		}
		waiting.Remove(int(n))
		order = append(order, n)
		for _, other := range a.nodes[n].neighbors {
			if waiting.Has(int(other)) && a.nodes[other].allowed&a.nodes[n].allowed != 0 {
				if degree[other]--; degree[other] == 0 {
					easy = append(easy, other)
				}
			}
		}
	}
	slices.Reverse(order)
	return order
}

// assign finds a node a place: a free register, one that its neighbours can move out
// of, one that cheaper neighbours are spilled from, or memory.
func (a *allocator) assign(n int32) bool {
	nd := &a.nodes[n]
	best, least := a.cheapest(n, nd.allowed&^a.taken(n))
	if (nd.remat != nil || nd.onlyCopied && a.values[n].split) && a.spillable(n) && a.costAt(n, memory) < least {
		best, least = memory, 0
	}
	if best != nowhere && (least < noRoom/2 || least-a.costAt(n, nowhere) < noRoom/2) {
		a.put(n, best)
		return true
	}
	own := a.spillCost(n)
	best, least = nowhere, own
	for r := range nd.allowed.All() {
		if cost := a.evict(n, place(r), least, false); cost < least {
			best, least = place(r), cost
		}
	}
	if best != nowhere {
		a.evict(n, best, impossible, true)
		return true
	}
	a.put(n, memory)
	return own < impossible
}

// evict returns the cost of clearing a register for a node, and does it if asked. If not, it
// stops counting at a limit.
func (a *allocator) evict(n int32, r place, limit int, commit bool) int {
	moved := make([]int32, 0, 16)
	for _, other := range a.nodes[n].neighbors {
		if a.at[other] == r {
			if a.values[other].fixed {
				return impossible
			}
			moved = append(moved, other)
		}
	}
	cost := max(0, a.costAt(n, r)-a.costAt(n, nowhere))
	if cost >= impossible/2 {
		return impossible
	}
	a.put(n, r)
	for _, other := range moved {
		if !commit && cost >= limit {
			break
		}
		if !commit && a.dwarfs(other, n) {
			cost = min(impossible, cost+a.firstSpillCost(other))
			continue
		}
		before := a.nodeCost(other)
		to, after := a.cheapest(other, a.nodes[other].allowed&^a.taken(other))
		if to == nowhere || after-before > noRoom/2 {
			if spilled := before + a.spillCost(other); spilled < after || to == nowhere {
				to, after = memory, spilled
			}
		}
		a.put(other, to)
		cost = min(impossible, cost+max(0, after-before))
	}
	if !commit {
		a.put(n, nowhere)
		for _, other := range moved {
			a.put(other, r)
		}
	}
	return cost
}

// firstSpillCost is spillCost as it was when first asked for.
func (a *allocator) firstSpillCost(n int32) int {
	if a.nodes[n].spillCost == 0 {
		a.nodes[n].spillCost = a.spillCost(n)
	}
	return a.nodes[n].spillCost
}
