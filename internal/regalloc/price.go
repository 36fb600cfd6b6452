package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// cheapest returns the best of some registers for a node, or nowhere.
func (a *allocator) cheapest(n int32, among mir.RegSet) (best place, least int) {
	was := a.at[n]
	a.put(n, nowhere)
	var costs prices
	a.price(&costs, []int32{n}, among)
	best, least = nowhere, impossible
	for r := range among.All() {
		if costs[r] >= least { // a save can only add to it
			continue
		}
		if cost := costs[r] + a.newSaveCost(r); cost < least {
			best, least = place(r), cost
		}
	}
	a.put(n, was)
	return best, least
}

// prices holds a cost for each register.
type prices [mir.FirstState]int

func (p *prices) add(regs mir.RegSet, cost int) {
	for ; regs != 0 && cost != 0; regs &= regs - 1 {
		p[regs.First()%mir.FirstState] += cost
	}
}

// price adds what a group's instructions would cost with all of it in each of some
// registers. Those that an instruction cannot tell apart are priced together.
func (a *allocator) price(costs *prices, group []int32, among mir.RegSet) {
	if among == 0 {
		return
	}
	var was [largestGroup]place
	for i, n := range group {
		was[i] = a.at[n]
	}
	everywhere := 0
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
					a.at[s.nodes[j]] = place(rest.First())
				}
				if cost := a.siteCost(s); alike == among {
					everywhere += cost
				} else {
					costs.add(alike, cost)
				}
				rest &^= alike
			}
		}
	}
	costs.add(among, everywhere)
	for i, n := range group {
		a.at[n] = was[i]
	}
}

// members has a bit for each operand that is in a group, and first is the earliest
// of their indexes in it.
func (s *site) members(group []int32) (members uint8, first int) {
	first = len(group)
	for j, n := range s.nodes[:s.count] {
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
	if s.uniform {
		return alike
	}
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
	for j, n := range s.nodes[:s.count] {
		switch {
		case !related || n < 0 || members>>j&1 != 0:
		case a.at[n] >= 0:
			split(mir.Reg(a.at[n]).Set())
		case s.copy:
			split(a.loads[0].Allowed[0])
			split(a.accessible())
		}
	}
	return alike
}
