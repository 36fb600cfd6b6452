package floatalloc

import (
	"cmp"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// placeOf is the word of a cluster's first half.
func (a *allocator) placeOf(c *cluster) mir.Reg {
	nd := &a.nodes[c.nodes[0]]
	if nd.at == atHome {
		return atHome
	}
	return nd.at - nd.half
}

func (a *allocator) put(c *cluster, at mir.Reg) {
	for _, n := range c.nodes {
		nd := &a.nodes[n]
		if nd.at != atHome {
			a.users[nd.at]--
		}
		nd.at = at + nd.half
		a.users[nd.at]++
	}
}

// free is the places that a cluster could move to. It leaves out what those of another,
// which may be nil, are in the way of.
func (a *allocator) free(c, ignoring *cluster) mir.FloatSet {
	if c.pinned {
		return a.placeOf(c).Set()
	}
	free := c.allowed
	a.work -= c.edges + 1
	for _, n := range c.nodes {
		for _, e := range a.nodes[n].edges {
			switch other := &a.nodes[e.other]; {
			case other.at == atHome || other.cluster == ignoring || other.cluster == c:
			case e.whole:
				free &^= (other.at &^ 1).Set()
			default:
				free &^= other.at.Set() >> a.nodes[n].half
			}
		}
	}
	return free
}

// inUse is the callee-saved words that hold something.
func (a *allocator) inUse() (words mir.FloatSet) {
	for word := range a.abi.Preserved.All() {
		if a.users[word] > 0 {
			words |= word.Set()
		}
	}
	return words
}

// covered is the words that take no more saves to use, with some that are used.
func (a *allocator) covered(used mir.FloatSet) (words mir.FloatSet, stack int32) {
	saves, _ := a.FloatSaves(used)
	for _, save := range saves {
		saved, _ := mir.NamedFloats(a, a.Access(mir.Use(save.Reg), mir.Operand{}, save.Size))
		words, stack = words|saved, stack+save.Size
	}
	return words | a.abi.Clobbered, stack
}

// chooseWanted returns the clusters that would be better in a register, the best first.
// It starts from all of them, as a word that passes through a general register gains
// only if that comes too.
func (a *allocator) chooseWanted() (wanted []*cluster) {
	for n := range a.nodes {
		if c := a.nodes[n].cluster; c != nil && c.nodes[0] == int32(n) && a.placeOf(c) == atHome && !c.pinned && c.allowed != 0 {
			c.wanted, wanted = true, append(wanted, c)
		}
	}
	const rounds = 4
	for range rounds {
		wanted = slices.DeleteFunc(wanted, func(c *cluster) bool {
			c.gain = a.gain(c)
			c.wanted = c.gain > 0
			return !c.wanted
		})
	}
	slices.SortStableFunc(wanted, func(x, y *cluster) int {
		return cmp.Or(cmp.Compare(a.nodes[x.nodes[0]].home, a.nodes[y.nodes[0]].home), y.gain-x.gain)
	})
	return wanted
}

// gain is how much less a cluster's moves cost with it in a register, if those between
// two registers go.
func (a *allocator) gain(c *cluster) (gain int) {
	for _, s := range c.moves {
		to, from := a.sides(s)
		side := func(other *cluster) int {
			if other.wanted || a.placeOf(other) != atHome {
				return 1
			}
			return 0
		}
		costs := s.costs
		if costs[1][1] = 0; s.dead {
			costs[1][0] = 0
		}
		if to == c {
			gain += costs[0][side(from)] - costs[1][side(from)]
		} else {
			gain += costs[side(to)][0] - costs[side(to)][1]
		}
	}
	return gain
}

// bringIn gives registers to the wanted clusters, as far as there are any worth their saves.
func (a *allocator) bringIn(wanted []*cluster, room func() int32) {
	var left []*cluster
	total := 0
	for _, c := range wanted {
		cheap, _ := a.covered(a.inUse())
		if at, ok := a.choose(c, a.free(c, nil)&cheap); ok {
			a.put(c, at)
		} else if a.nodes[c.nodes[0]].home == inFrame {
			left, total = append(left, c), total+c.gain
		} else {
			c.wanted = false
		}
	}
	if len(left) > 0 && room != nil && a.usable&a.abi.Preserved&^a.saved != 0 {
		a.room = room()
		for _, nd := range a.nodes {
			switch {
			case nd.home != inFrame || !nd.cell.slot.Private:
			case nd.at != atHome:
				a.room += 4
			case !nd.needsFrame: // it is as likely to get a scratch register as not
				a.room += 2
			}
		}
	}
	for _, c := range left {
		c.wanted = a.bringInSaved(c, total)
		total -= c.gain
	}
	// A general register is worth replacing only beside words that did come in.
	for _, c := range wanted {
		if a.nodes[c.nodes[0]].home == inGeneral && a.placeOf(c) != atHome && a.gain(c) <= 0 {
			for _, n := range c.nodes {
				a.users[a.nodes[n].at]--
				a.nodes[n].at = atHome
			}
			c.wanted = false
		}
	}
}

// vacated is the bytes by which the frame shrinks with a cluster in a register.
func (a *allocator) vacated(c *cluster) int32 {
	if !a.nodes[c.nodes[0]].cell.slot.Private {
		return 0
	}
	return 4 * int32(len(c.nodes))
}

// bringInSaved gives a cluster a register that may need a new save. Where further saves
// cost nothing, the first has only to be worth the total gain of all that are waiting.
func (a *allocator) bringInSaved(c *cluster, total int) bool {
	used, free := a.inUse(), a.free(c, nil)
	cheap, stack := a.covered(used)
	at, ok := a.choose(c, free&cheap)
	if !ok && free != 0 {
		at = free.First()
		_, before := a.FloatSaves(used)
		_, after := a.FloatSaves(used | at.Set())
		_, all := a.FloatSaves(a.abi.Preserved)
		words, deeper := a.covered(used | at.Set())
		// A save and a restore are also two more instructions to execute.
		cost := byteCost*(after-before) + 4
		ok = (c.gain > cost || after == all && total > cost) && deeper-stack <= a.room+a.vacated(c) && words&^a.abi.Clobbered&^a.usable == 0
		if ok {
			a.room -= deeper - stack
		}
	}
	if ok {
		a.room += a.vacated(c)
		a.put(c, at)
	}
	return ok
}

// choose picks the place that spares a cluster's moves the most, and otherwise the last
// scratch one, which is the least likely to be wanted for an argument.
func (a *allocator) choose(c *cluster, among mir.FloatSet) (best mir.Reg, ok bool) {
	var spared [64]int
	for _, s := range c.moves {
		own, other := &a.nodes[s.defs[0].nodes[0]], &a.nodes[s.uses[0].nodes[0]]
		if other.cluster == c {
			own, other = other, own
		}
		if other.at != atHome && other.at >= own.half {
			spared[other.at-own.half] += s.costs[1][1]
		}
	}
	most := -1
	for at := range among.All() {
		score := 4 * spared[at]
		if a.abi.Clobbered.Has(at) {
			score++
		}
		if score >= most {
			best, most = at, score
		}
	}
	return best, among != 0
}

// vacateSaves moves what is in callee-saved registers to scratch ones, and else to the
// lowest that are in use anyway.
func (a *allocator) vacateSaves() {
	cheap, _ := a.covered(a.inUse())
	for n := range a.nodes {
		c := a.nodes[n].cluster
		if c == nil || c.nodes[0] != int32(n) || c.pinned || !a.abi.Preserved.Has(a.placeOf(c)) {
			continue
		}
		free := a.free(c, nil) & cheap
		if scratch := free & a.abi.Clobbered; scratch != 0 {
			a.put(c, scratch.First())
		} else if free != 0 && free.First() < a.placeOf(c) {
			a.put(c, free.First())
		}
	}
}
