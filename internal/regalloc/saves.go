package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// These trials change what a whole register is used for.

// occupants lists the nodes in a register.
func (s *search) occupants(r mir.Reg) (nodes []int32) {
	for i := range s.nodes {
		if s.nodes[i].at == place(r) {
			nodes = append(nodes, int32(i))
		}
	}
	return nodes
}

// swapRegisters tries exchanging two callee-saved registers throughout, which no
// call or return can object to.
func (s *search) swapRegisters() (better bool) {
	candidates := s.ABI().Preserved & s.Registers
	if candidates&s.used&^s.loads[0].Allowed[0] == 0 {
		return false // those in use are all alike
	}
	var in [mir.FirstState][]int32
	for r := range candidates.All() {
		in[r] = s.occupants(r)
	}
	for x := range (candidates & s.loads[0].Allowed[0]).All() {
		for y := range (candidates &^ s.loads[0].Allowed[0]).All() {
			if len(in[y]) > 0 && s.legalFor(in[x]).Has(y) && s.legalFor(in[y]).Has(x) && s.attempt(func() bool {
				for _, n := range slices.Concat(in[x], in[y]) {
					s.move(n, place(x+y)-s.nodes[n].at)
				}
				return true
			}) {
				in[x], in[y], better = in[y], in[x], true
			}
		}
	}
	return better
}

// vacateRegisters tries to empty each callee-saved register, to spare its save.
func (s *search) vacateRegisters(maySpill bool) (better bool) {
	const mostOccupants = 12
	if s.fn.Frame == nil {
		return false
	}
	for _, r := range slices.Backward(slices.Collect((s.savable & s.used &^ s.saved).All())) {
		if s.users[r] == 0 || s.users[r] > mostOccupants {
			continue
		}
		occupants := s.occupants(r)
		better = s.attempt(func() bool {
			for _, n := range occupants {
				if s.nodes[n].at == place(r) && (!s.movable(n) || !s.relocate(n, maySpill)) {
					return false
				}
			}
			return true
		}) || better
	}
	return better
}

// unspill tries a value that is in memory in a register, together with the values that
// were loaded from it or stored to it. One that is used often may push others out.
func (s *search) unspill(n int32, maySpill bool) bool {
	const often = 8
	nd := &s.nodes[n]
	to, _ := s.cheapest(n, nd.legal&^s.taken(n))
	if to == nowhere && len(nd.sites) >= often {
		to = s.leastUsed(n)
	}
	return to != nowhere && s.attempt(func() bool {
		s.move(n, to)
		s.stamp[n] = s.trial
		for _, other := range nd.neighbors {
			if s.nodes[other].at == to && !s.relocate(other, maySpill) {
				return false
			}
		}
		for _, index := range nd.sites {
			for _, partner := range s.sites[index].nodes[:2] {
				if partner >= 0 && s.nodes[partner].at >= 0 && s.nodes[partner].at != to && s.movable(partner) {
					s.follow(s.group(partner), to)
				}
			}
		}
		return true
	})
}

// leastUsed is the register that a node's neighbours have least use for, if that is less
// than its own would be.
func (s *search) leastUsed(n int32) place {
	nd := &s.nodes[n]
	var uses prices
	for _, other := range nd.neighbors {
		if at := s.nodes[other].at; at >= 0 {
			uses[at] += len(s.nodes[other].sites)
		}
	}
	best, least := nowhere, len(nd.sites)
	for r := range (nd.legal &^ nd.fixedNear).All() {
		if uses[r] < least {
			best, least = place(r), uses[r]
		}
	}
	return best
}

// follow moves a group to a register if that is free and no dearer.
func (s *search) follow(group []int32, to place) {
	if s.work <= 0 || !s.freeFor(group).Has(mir.Reg(to)) {
		return
	}
	length, delta := len(s.log), s.delta
	for _, n := range group {
		s.move(n, to)
	}
	if s.delta > delta {
		s.rollBack(length, delta)
	}
}
