package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// These trials move a node, or a group of them, to another register.

// isRooted reports whether a node is too large to move in the trials in hand.
func (s *search) isRooted(n int32) bool { return s.subject >= 0 && s.dwarfs(n, s.subject) }

// group returns a node and those that share its place and are joined to it by copies
// or ties, which it would cost to part from.
func (s *search) group(n int32) []int32 {
	start, at := len(s.groups), s.at[n]
	s.groups = append(s.groups, n)
	for i := start; i < len(s.groups) && !s.isRooted(n); i++ {
		sites := s.nodes[s.groups[i]].sites
		s.look(sites)
		for _, st := range sites {
			if site := &s.sites[st]; site.copy || len(site.shapes) > 1 {
				for _, other := range site.nodes[:site.count] {
					if other >= 0 && s.at[other] == at && len(s.groups)-start < largestGroup && s.movable(other) && !s.isRooted(other) &&
						s.stamp[other] != s.trial && !slices.Contains(s.groups[start:], other) {
						s.groups = append(s.groups, other)
					}
				}
			}
		}
	}
	return slices.Clip(s.groups[start:])
}

func (s *search) legalFor(group []int32) mir.RegSet {
	legal := s.Registers
	for _, n := range group {
		legal &= s.nodes[n].legal
	}
	return legal
}

// improveNode tries a node elsewhere, if any of its instructions could be smaller, and
// one that can be recomputed nowhere at all.
func (s *search) improveNode(n int32, maySpill bool) {
	s.groups, s.subject = s.groups[:0], n
	defer func() { s.subject = -1 }()
	if tempting := s.tempting(n); s.work > 0 && tempting != 0 && !s.moveAloneOrGrouped(n, tempting) && s.at[n] == memory {
		s.unspill(n, maySpill)
	}
	if maySpill && s.nodes[n].remat != nil && s.at[n] >= 0 && s.spillable(n) {
		s.attempt(func() bool {
			s.move(n, memory)
			return true
		})
	}
}

func (s *search) moveAloneOrGrouped(n int32, tempting mir.RegSet) bool {
	// Another member of its group is tried for its own sake.
	if tempting&s.nodes[n].legal&^s.nodes[n].fixedNear == 0 {
		return false
	}
	s.trial++
	group := s.group(n)
	if s.moveGroup(group[:1], tempting) {
		return true
	}
	return len(group) > 1 && s.at[n] >= 0 && s.moveGroup(group, tempting)
}

// moveGroup tries a group in those of some registers that it would be cheaper in if they
// were free, the best first.
func (s *search) moveGroup(group []int32, choices mir.RegSet) bool {
	now := s.at[group[0]]
	for _, n := range group {
		choices &= s.Registers & s.nodes[n].legal &^ s.nodes[n].fixedNear
	}
	if now >= 0 {
		choices &^= mir.Reg(now).Set()
	}
	if choices == 0 {
		return false
	}
	var costs prices
	current := s.priceGroup(&costs, group, choices)
	for {
		best, least := nowhere, current
		for r := range choices.All() {
			if costs[r] < least {
				best, least = place(r), costs[r]
			}
		}
		if best == nowhere {
			return false
		}
		if s.attempt(func() bool { return s.displace(group, best) }) || now >= 0 && s.attempt(func() bool { return s.swapChain(group, best) }) {
			return true
		}
		choices &^= mir.Reg(best).Set()
	}
}

func (s *search) freeFor(group []int32) mir.RegSet {
	free := s.legalFor(group)
	for i := 0; i < len(group) && free != 0; i++ {
		s.look(s.nodes[group[i]].neighbors)
		free &^= s.taken(group[i])
	}
	return free
}

// priceGroup prices a group in some registers, and returns what it costs where it is.
func (s *search) priceGroup(costs *prices, group []int32, among mir.RegSet) int {
	for _, n := range group {
		s.work -= 2 + len(s.nodes[n].sites)/2
	}
	now := s.at[group[0]]
	if now < 0 {
		s.price(costs, group, among)
		return s.costNow(group[0])
	}
	s.price(costs, group, among|mir.Reg(now).Set())
	return costs[now]
}

// displace moves a group to a register, and what is in its way to free ones.
func (s *search) displace(group []int32, to place) bool {
	for _, n := range group {
		s.stamp[n] = s.trial
	}
	inTheWay := make([]int32, 0, mostInTheWay+1)
	for _, n := range group {
		s.look(s.nodes[n].neighbors)
		for _, other := range s.nodes[n].neighbors {
			if s.at[other] == to && !slices.Contains(inTheWay, other) {
				if inTheWay = append(inTheWay, other); !s.movable(other) || s.isRooted(other) || len(inTheWay) > mostInTheWay {
					return false
				}
			}
		}
	}
	for _, n := range group {
		s.move(n, to)
	}
	for _, other := range inTheWay {
		if s.at[other] == to && !s.relocate(other, false) {
			return false
		}
	}
	return true
}

// relocate moves a node, alone or with its group, to the best other place that is free.
func (s *search) relocate(n int32, maySpill bool) bool {
	from := s.at[n]
	var bestGroup []int32
	best, least := nowhere, impossible/2
	// consider is given the group's change in cost apart from saves.
	consider := func(group []int32, to place, change int) {
		for _, member := range group {
			s.put(member, to)
		}
		if cost := change + s.saveCost(0); cost < least {
			bestGroup, best, least = group, to, cost
		}
		for _, member := range group {
			s.put(member, from)
		}
	}
	group := s.group(n)
	for _, group := range [][]int32{group, group[:1]}[:min(2, len(group))] {
		free := s.freeFor(group) &^ mir.Reg(from).Set()
		if free == 0 {
			continue
		}
		var costs prices
		current, tried := s.priceGroup(&costs, group, free), impossible
		for r := range free.All() {
			// One that needs no new save is beaten only by a cheaper one.
			if costs[r] < tried {
				if consider(group, place(r), costs[r]-current); s.newSaveCost(r) == 0 {
					tried = costs[r]
				}
			}
		}
	}
	if s.spillable(n) && (maySpill || s.nodes[n].onlyCopied && s.values[n].split) {
		consider(group[:1], memory, s.costAt(n, memory)-s.costNow(n))
	}
	for _, member := range bestGroup {
		s.move(member, best)
	}
	return best != nowhere
}

// swapChain exchanges two registers among all the nodes that interference connects to
// a group, as Kempe did for maps.
func (s *search) swapChain(group []int32, to place) bool {
	from, chain := s.at[group[0]], append(make([]int32, 0, largestChain+largestGroup), group...)
	for _, n := range chain {
		s.stamp[n] = s.trial
	}
	for i := 0; i < len(chain); i++ {
		nd := &s.nodes[chain[i]]
		other := from + to - s.at[chain[i]]
		if s.values[chain[i]].fixed || s.isRooted(chain[i]) || !nd.legal.Has(mir.Reg(other)) || len(chain) > largestChain {
			return false
		}
		s.look(nd.neighbors)
		for _, n := range nd.neighbors {
			if s.at[n] == other && s.stamp[n] != s.trial && len(chain) <= largestChain {
				for _, member := range s.group(n) {
					s.stamp[member], chain = s.trial, append(chain, member)
				}
			}
		}
	}
	for _, n := range chain {
		s.move(n, from+to-s.at[n])
	}
	return true
}
