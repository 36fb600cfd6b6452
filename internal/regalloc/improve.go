package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// search lowers the cost of a valid colouring. Each trial moves some nodes, moves
// whatever is then in their way, and is undone unless the total has fallen.
type search struct {
	*allocator
	// log holds the trial's moves, and delta their cost apart from saves.
	log   []move
	delta int
	// stamp marks the nodes that the trial has moved or is about to.
	stamp []int32
	trial int32
	// work bounds the search by the moves that it has tried and the lists that it has read.
	work int
}

type move struct {
	node int32
	from place
}

// Bounds on one trial: how many nodes move together, and how many are pushed aside.
const (
	largestGroup = 24
	mostInTheWay = 6
	largestChain = 48
)

// improve searches until nothing helps. With maySpill it may also move values to
// memory that will then need stand-ins.
func (a *allocator) improve(maySpill bool) {
	const passes, movesPerSite = 4, 120
	s := &search{allocator: a, stamp: make([]int32, len(a.nodes)), work: 2000 + movesPerSite*len(a.sites)}
	for pass, better := 0, true; better && pass < passes; pass++ {
		if better = s.swapRegisters(); s.hasTuples && s.work > 0 {
			better = s.moveTuples() || better
		}
		for i := range a.nodes {
			if n := int32(i); s.work > 0 && s.movable(n) && s.regrets(n) {
				better = s.improveNode(n) || s.nodes[i].at == memory && s.unspill(n, maySpill) || better
			}
			if n := int32(i); maySpill && s.nodes[i].remat != nil && s.nodes[i].at >= 0 && s.spillable(n) {
				s.attempt(func() bool {
					s.move(n, memory)
					return true
				})
			}
		}
		better = s.vacateRegisters(maySpill) || better
	}
}

func (s *search) movable(n int32) bool {
	nd := &s.nodes[n]
	return !s.values[n].fixed && (nd.at >= 0 || nd.at == memory && nd.onlyCopied)
}

// regrets reports whether any of a node's instructions could be smaller.
func (s *search) regrets(n int32) bool {
	return slices.ContainsFunc(s.nodes[n].sites, func(i int32) bool {
		st := &s.sites[i]
		return st.copy && s.siteCost(st) > 0 || len(st.shapes) > 1 && s.siteCost(st) >= byteCost*(st.shapes[0].Size+2)
	})
}

func (s *search) move(n int32, to place) {
	s.log = append(s.log, move{n, s.nodes[n].at})
	s.delta -= s.nodeCost(n)
	s.put(n, to)
	s.delta += s.nodeCost(n)
	s.work -= 1 + len(s.nodes[n].sites)/4
}

// look counts the work of going through a list, which in a long function may be as long.
func (s *search) look(list []int32) { s.work -= len(list) / 16 }

// rollBack undoes the moves from one on.
func (s *search) rollBack(length, delta int) {
	for _, m := range slices.Backward(s.log[length:]) {
		s.put(m.node, m.from)
	}
	s.log, s.delta = s.log[:length], delta
}

// attempt keeps what a trial did if it succeeded and lowered the cost.
func (s *search) attempt(trial func() bool) bool {
	s.trial++
	s.log, s.delta = s.log[:0], 0
	saves := s.saveCost(0)
	if trial() && s.delta+s.saveCost(0) < saves {
		return true
	}
	s.rollBack(0, 0)
	return false
}

// group returns a node and those that share its place and are joined to it by copies
// or ties, which it would cost to part from.
func (s *search) group(n int32) []int32 {
	group := append(make([]int32, 0, 4), n)
	for i := 0; i < len(group); i++ {
		s.look(s.nodes[group[i]].sites)
		for _, st := range s.nodes[group[i]].sites {
			if site := &s.sites[st]; site.copy || len(site.shapes) > 1 {
				for _, other := range site.nodes {
					if other >= 0 && len(group) < largestGroup && s.nodes[other].at == s.nodes[n].at && s.movable(other) && s.stamp[other] != s.trial && !slices.Contains(group, other) {
						group = append(group, other)
					}
				}
			}
		}
	}
	return group
}

func (s *search) legalFor(group []int32) mir.RegSet {
	legal := s.Registers
	for _, n := range group {
		legal &= s.nodes[n].legal
	}
	return legal
}

func (s *search) improveNode(n int32) bool {
	s.trial++
	groups := [][]int32{{n}}
	if group := s.group(n); len(group) > 1 && s.nodes[n].at >= 0 {
		groups = append(groups, group)
	}
	for _, group := range groups {
		for _, r := range s.promising(group) {
			if s.attempt(func() bool { return s.displace(group, r) }) || s.nodes[n].at >= 0 && s.attempt(func() bool { return s.swapChain(group, r) }) {
				return true
			}
		}
	}
	return false
}

func (s *search) freeFor(group []int32) mir.RegSet {
	free := s.legalFor(group)
	for _, n := range group {
		s.look(s.nodes[n].neighbors)
		free &^= s.taken(n)
	}
	return free
}

// promising returns the registers that a group would be cheaper in if they were free,
// the best first.
func (s *search) promising(group []int32) []place {
	now, choices := s.nodes[group[0]].at, s.legalFor(group)
	for _, n := range group {
		choices &^= s.nodes[n].fixedNear
	}
	var costs prices
	current := s.priceGroup(&costs, group, choices)
	var places []place
	for r := range choices.All() {
		if costs[r] < current && place(r) != now {
			places = append(places, place(r))
		}
	}
	slices.SortStableFunc(places, func(x, y place) int { return costs[x] - costs[y] })
	return places
}

// priceGroup prices a group in some registers, and returns what it costs where it is.
func (s *search) priceGroup(costs *prices, group []int32, among mir.RegSet) int {
	for _, n := range group {
		s.work -= 2 + len(s.nodes[n].sites)/2
	}
	now := s.nodes[group[0]].at
	if now < 0 {
		s.price(costs, group, among)
		return s.nodeCost(group[0])
	}
	s.price(costs, group, among|mir.Reg(now).Set())
	return costs[now]
}

// displace moves a group to a register, and what is in its way to free ones.
func (s *search) displace(group []int32, to place) bool {
	for _, n := range group {
		s.stamp[n] = s.trial
	}
	var inTheWay []int32
	for _, n := range group {
		s.look(s.nodes[n].neighbors)
		for _, other := range s.nodes[n].neighbors {
			if s.nodes[other].at == to && !slices.Contains(inTheWay, other) {
				if inTheWay = append(inTheWay, other); !s.movable(other) || len(inTheWay) > mostInTheWay {
					return false
				}
			}
		}
	}
	for _, n := range group {
		s.move(n, to)
	}
	for _, other := range inTheWay {
		if s.nodes[other].at == to && !s.relocate(other, false) {
			return false
		}
	}
	return true
}

// relocate moves a node, alone or with its group, to the best other place that is free.
func (s *search) relocate(n int32, maySpill bool) bool {
	from := s.nodes[n].at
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
		consider(group[:1], memory, s.costAt(n, memory)-s.nodeCost(n))
	}
	for _, member := range bestGroup {
		s.move(member, best)
	}
	return best != nowhere
}

// swapChain exchanges two registers among all the nodes that interference connects to
// a group, as Kempe did for maps.
func (s *search) swapChain(group []int32, to place) bool {
	from, chain := s.nodes[group[0]].at, slices.Clone(group)
	for _, n := range chain {
		s.stamp[n] = s.trial
	}
	for i := 0; i < len(chain); i++ {
		nd := &s.nodes[chain[i]]
		other := from + to - nd.at
		if s.values[chain[i]].fixed || !nd.legal.Has(mir.Reg(other)) || len(chain) > largestChain {
			return false
		}
		s.look(nd.neighbors)
		for _, n := range nd.neighbors {
			if s.nodes[n].at == other && s.stamp[n] != s.trial && len(chain) <= largestChain {
				for _, member := range s.group(n) {
					s.stamp[member], chain = s.trial, append(chain, member)
				}
			}
		}
	}
	for _, n := range chain {
		s.move(n, from+to-s.nodes[n].at)
	}
	return true
}
