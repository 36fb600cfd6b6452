package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/machineir"
)

// impossible is the cost of an instruction that no shape fits.
const impossible = 1 << 24

// noRoom is the cost of saving a register that the frame has no room for.
const noRoom = 1 << 14

// put gives a node a place, and keeps count of each register's users.
func (a *allocator) put(n int32, at place) {
	nd := &a.nodes[n]
	if !a.values[n].fixed {
		if nd.at >= 0 {
			if a.users[nd.at]--; a.users[nd.at] == 0 {
				a.used &^= mir.Reg(nd.at).Set()
			}
		}
		if at >= 0 {
			a.users[at]++
			a.used |= mir.Reg(at).Set()
		}
	}
	nd.at = at
}

// saveCost is the cost of saving the registers in use, and some more. Each has a small
// cost of its own, for the stack that it takes.
func (a *allocator) saveCost(more mir.RegSet) int {
	if a.fn.Frame == nil {
		return 0
	}
	saved := a.saved | (a.used|more)&a.savable
	return byteCost*a.SaveCost(saved) + 2*saved.Len() + noRoom*max(0, saved.Len()-a.MostSaved)
}

// smallest is the size of the first shape that the places fit. An operand that is
// not in a register fits anything.
func smallest(shapes []mir.Shape, at *[mir.MaxShapeOperands]place) int {
next:
	for i := range shapes {
		shape := &shapes[i]
		for j, p := range at {
			if p >= 0 && !shape.Allowed[j].Has(mir.Reg(p)) {
				continue next
			}
		}
		for _, pair := range shape.Same {
			if pair[1] < mir.MaxShapeOperands && at[pair[0]] != at[pair[1]] && at[pair[0]] >= 0 && at[pair[1]] >= 0 {
				continue next
			}
		}
		for _, pair := range shape.Differ {
			if at[pair[0]] == at[pair[1]] && at[pair[0]] >= 0 {
				continue next
			}
		}
		return shape.Size
	}
	return impossible / byteCost
}

// siteCost is what an instruction costs with its nodes where they now are, counting
// the loads and stores that those in memory will need.
func (a *allocator) siteCost(s *site) int {
	at := [mir.MaxShapeOperands]place{nowhere, nowhere, nowhere, nowhere, nowhere, nowhere}
	if s.copy {
		if at[0], at[1] = a.nodes[s.nodes[0]].at, a.nodes[s.nodes[1]].at; at[0] == at[1] && at[0] >= 0 {
			return 0
		}
		return a.copyCost(s, &at)
	}
	for i, n := range s.nodes {
		if n >= 0 {
			at[i] = a.nodes[n].at
		}
	}
	cost := byteCost * smallest(s.shapes, &at)
	for i, n := range s.nodes {
		switch {
		case at[i] != memory:
		case a.nodes[n].remat == s.inst:
			return 0
		case a.nodes[n].remat != nil:
			cost += byteCost*a.nodes[n].rematSize + s.heat
		default:
			cost += byteCost*a.loads[0].Size + 2*s.heat
		}
	}
	if n := s.nodes[0]; n >= 0 && a.nodes[n].remat == s.inst {
		cost += s.heat
	}
	return cost
}

func (a *allocator) copyCost(s *site, at *[mir.MaxShapeOperands]place) int {
	dst, src := at[0], at[1]
	switch source := &a.nodes[s.nodes[1]]; {
	case src == memory && source.remat != nil && dst == memory:
		return byteCost*(source.rematSize+a.stores[0].Size) + 3*s.heat
	case src == memory && source.remat != nil:
		return byteCost*source.rematSize + s.heat + a.detour(a.loads, at)
	case dst == src && dst != memory, dst == nowhere && src >= 0, src == nowhere && dst >= 0:
		return 0
	case dst == memory && src == memory:
		return byteCost * a.loads[0].Size // nothing if they share a slot, else twice this
	case src == memory:
		return byteCost*a.accessSize(a.loads, at) + 2*s.heat + a.detour(a.loads, at)
	case dst == memory:
		at[0], at[1] = src, nowhere
		return byteCost*a.accessSize(a.stores, at) + 2*s.heat + a.detour(a.stores, at)
	}
	return byteCost*smallest(s.shapes, at) + s.heat
}

func (a *allocator) accessSize(shapes []mir.Shape, at *[mir.MaxShapeOperands]place) int {
	if size := smallest(shapes, at); size < impossible/byteCost {
		return size
	}
	return shapes[0].Size
}

// detour is the cost of going by way of another register, where an access needs to.
func (a *allocator) detour(shapes []mir.Shape, at *[mir.MaxShapeOperands]place) int {
	if smallest(shapes, at) < impossible/byteCost {
		return 0
	}
	return byteCost * (a.moves[0][0].Size + 1)
}

// nodeCost is the cost of all of a node's instructions.
func (a *allocator) nodeCost(n int32) int {
	cost := 0
	for _, s := range a.nodes[n].sites {
		cost += a.siteCost(&a.sites[s])
	}
	return cost
}

// costAt is nodeCost with the node somewhere else, and with what that adds to the saves.
func (a *allocator) costAt(n int32, at place) int {
	was := a.nodes[n].at
	a.put(n, nowhere)
	saves := 0
	if at >= 0 {
		saves = a.newSaveCost(mir.Reg(at))
	}
	a.put(n, at)
	cost := a.nodeCost(n) + saves
	a.put(n, was)
	return cost
}

// newSaveCost is what it adds to the saves to use a register.
func (a *allocator) newSaveCost(r mir.Reg) int {
	if !(a.savable &^ a.used &^ a.saved).Has(r) {
		return 0
	}
	return a.saveCost(r.Set()) - a.saveCost(0)
}

// taken is the registers of a node's neighbours.
func (a *allocator) taken(n int32) mir.RegSet {
	var set mir.RegSet
	for _, other := range a.nodes[n].neighbors {
		if at := a.nodes[other].at; at >= 0 {
			set |= mir.Reg(at).Set()
		}
	}
	return set
}

// cheapest returns the best of some registers for a node, or nowhere.
func (a *allocator) cheapest(n int32, among mir.RegSet) (best place, least int) {
	was := a.nodes[n].at
	a.put(n, nowhere)
	var costs prices
	a.price(&costs, []int32{n}, among)
	best, least = nowhere, impossible
	for r := range among.All() {
		if cost := costs[r] + a.newSaveCost(r); cost < least {
			best, least = place(r), cost
		}
	}
	a.put(n, was)
	return best, least
}

// prices holds a cost for each register.
type prices [mir.FirstState]int

// price adds what a group's instructions would cost with all of it in each of some
// registers. Those that an instruction cannot tell apart are priced together.
func (a *allocator) price(costs *prices, group []int32, among mir.RegSet) {
	if among == 0 {
		return
	}
	var was [largestGroup]place
	for i, n := range group {
		was[i] = a.nodes[n].at
	}
	for i, n := range group {
		for _, index := range a.nodes[n].sites {
			s := &a.sites[index]
			members, first := s.members(group)
			if first < i {
				continue
			}
			for rest := among; rest != 0; {
				alike := rest & a.alike(s, members, rest.First())
				for j := range mir.RegSet(members).All() {
					a.nodes[s.nodes[j]].at = place(rest.First())
				}
				cost := a.siteCost(s)
				for r := range alike.All() {
					costs[r] += cost
				}
				rest &^= alike
			}
		}
	}
	for i, n := range group {
		a.nodes[n].at = was[i]
	}
}

// members has a bit for each operand that is in a group, and first is the earliest
// of their indexes in it.
func (s *site) members(group []int32) (members uint8, first int) {
	first = len(group)
	for j, n := range s.nodes {
		if n < 0 {
			continue
		}
		if i := slices.Index(group, n); i >= 0 {
			members, first = members|1<<j, min(first, i)
		}
	}
	return members, first
}

// alike is the registers that would cost as much as r for some operands of a site.
func (a *allocator) alike(s *site, members uint8, r mir.Reg) mir.RegSet {
	alike := mir.GeneralRegs
	split := func(set mir.RegSet) {
		if !set.Has(r) {
			set = ^set
		}
		alike &= set
	}
	related := s.copy
	for i := range s.shapes {
		shape := &s.shapes[i]
		related = related || len(shape.Same)+len(shape.Differ) > 0
		for j := range mir.RegSet(members).All() {
			split(shape.Allowed[j])
		}
	}
	for j, n := range s.nodes {
		switch {
		case !related || n < 0 || members>>j&1 != 0:
		case a.nodes[n].at >= 0:
			split(mir.Reg(a.nodes[n].at).Set())
		case s.copy:
			split(a.loads[0].Allowed[0])
			split(a.accessible())
		}
	}
	return alike
}

// spillable reports whether a node may be left in memory.
func (a *allocator) spillable(n int32) bool {
	return a.values[n].stage != tiny && (a.fn.Frame != nil || a.nodes[n].remat != nil)
}

// spillCost is how much more a node costs in memory than in the best of registers.
func (a *allocator) spillCost(n int32) int {
	if !a.spillable(n) {
		return impossible
	}
	return max(1, a.costAt(n, memory)-a.costAt(n, nowhere))
}
