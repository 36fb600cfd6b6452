package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// These trials change what a whole register is used for.

// occupants lists the nodes in a register.
func (s *search) occupants(r mir.Reg) []int32 {
	start := len(s.groups)
	for i, at := range s.at {
		if at == place(r) {
			s.groups = append(s.groups, int32(i))
		}
	}
	return slices.Clip(s.groups[start:])
}

// swapRegisters tries exchanging two callee-saved registers throughout, which no
// call or return can object to.
func (s *search) swapRegisters() {
	candidates := s.ABI().Preserved & s.Registers
	if candidates&s.used&^s.loads[0].Allowed[0] == 0 {
		return // those in use are all alike
	}
	var in [mir.FirstState][]int32
	for r := range candidates.All() {
		in[r] = s.occupants(r)
	}
	for x := range (candidates & s.loads[0].Allowed[0]).All() {
		for y := range (candidates &^ s.loads[0].Allowed[0]).All() {
			if len(in[y]) > 0 && s.legalFor(in[x]).Has(y) && s.legalFor(in[y]).Has(x) && s.attempt(func() bool {
				for _, nodes := range [][]int32{in[x], in[y]} {
					for _, n := range nodes {
						s.move(n, place(x+y)-s.at[n])
					}
				}
				return true
			}) {
				in[x], in[y] = in[y], in[x]
			}
		}
	}
}

// vacateRegisters tries to empty each callee-saved register, to spare its save.
func (s *search) vacateRegisters(maySpill bool) {
	const mostOccupants = 12
	if s.fn.Frame == nil {
		return
	}
	for r, saved := mir.FirstState-1, s.savable&s.used&^s.saved; r < mir.FirstState; r-- {
		if !saved.Has(r) || s.users[r] == 0 || s.users[r] > mostOccupants {
			continue
		}
		s.groups = s.groups[:0]
		occupants := s.occupants(r)
		s.attempt(func() bool {
			for _, n := range occupants {
				if s.at[n] == place(r) && (!s.movable(n) || !s.relocate(n, maySpill)) {
					return false
				}
			}
			return true
		})
	}
}

// unspill tries a value that is in memory in a register, together with the values that
// were loaded from it or stored to it. One that is used often may push others out.
func (s *search) unspill(n int32, maySpill bool) {
	const often = 8
	nd := &s.nodes[n]
	to, _ := s.cheapest(n, nd.legal&^s.taken(n))
	if to == nowhere && len(nd.sites) >= often {
		to = s.leastUsed(n)
	}
	if to == nowhere {
		return
	}
	s.attempt(func() bool {
		s.move(n, to)
		s.stamp[n] = s.trial
		for _, other := range nd.neighbors {
			if s.at[other] == to && !s.relocate(other, maySpill) {
				return false
			}
		}
		for _, index := range nd.sites {
			for _, partner := range s.sites[index].nodes[:2] {
				if partner >= 0 && s.at[partner] >= 0 && s.at[partner] != to && s.movable(partner) {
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
		if at := s.at[other]; at >= 0 {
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
	before := s.mark()
	for _, n := range group {
		s.move(n, to)
	}
	if s.delta > before.delta {
		s.rollBack(before)
	}
}
