package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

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
