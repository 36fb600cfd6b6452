package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// search lowers the cost of a valid colouring. Each trial moves some nodes, moves
// whatever is then in their way, and is undone unless the total has fallen.
type search struct {
	*allocator
	// log holds the trial's moves, and delta their cost apart from saves.
	log   []move
	delta int
	// costs is what each site now costs, and repriced holds what the trial has changed there.
	costs    []int32
	repriced []oldCost
	// settled marks the nodes that have been tried since anything near them moved.
	settled mir.Bits
	// gains counts the trials that were kept.
	gains int
	// groups is the space for the groups of one node's trials.
	groups []int32
	// stamp marks the nodes that the trial has moved or is about to.
	stamp []int32
	trial int32
	// work bounds the search by the moves that it has tried and the lists that it has read.
	work int
	// subject is the node that the trials in hand are for, or -1 if they are for all.
	subject int32
}

type move struct {
	node int32
	from place
}

type oldCost struct{ site, cost int32 }

// mark is a point in a trial.
type mark struct{ moves, repriced, delta int }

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
	temp := a.fn.Temp()
	s := &search{
		allocator: a, subject: -1, work: 2000 + movesPerSite*len(a.sites), settled: a.fn.TempBits(len(a.nodes)),
		stamp: scratch.Take[int32](temp, len(a.nodes)), costs: scratch.Take[int32](temp, len(a.sites)),
		log: scratch.Empty[move](temp, 64), repriced: scratch.Empty[oldCost](temp, 256), groups: scratch.Empty[int32](temp, 512),
	}
	for i := range a.sites {
		s.costs[i] = int32(a.siteCost(&a.sites[i]))
	}
	for pass, before, vacatedAt := 0, -1, -1; s.gains > before && pass < passes; pass++ {
		before = s.gains
		if s.swapRegisters(); s.hasTuples && s.work > 0 {
			s.moveTuples()
		}
		for i := range a.nodes {
			if n := int32(i); !s.settled.Has(i) && s.movable(n) {
				s.settled.Add(i)
				s.improveNode(n, maySpill)
			}
		}
		if vacatedAt < s.gains {
			vacatedAt = s.gains
			s.vacateRegisters(maySpill)
		}
	}
}

func (s *search) movable(n int32) bool {
	return !s.values[n].fixed && (s.at[n] >= 0 || s.at[n] == memory && s.nodes[n].onlyCopied)
}

// tempting is the registers in which one of a node's instructions might be smaller.
func (s *search) tempting(n int32) (regs mir.RegSet) {
	for _, i := range s.nodes[n].sites {
		st, cost := &s.sites[i], int(s.costs[i])
		switch {
		case !st.copy:
			if len(st.shapes) > 1 && cost >= byteCost*(st.shapes[0].Size+2) {
				return mir.GeneralRegs
			}
		case cost == 0:
		case s.at[st.nodes[0]] >= 0 && s.at[st.nodes[1]] >= 0 && cost == byteCost*st.shapes[0].Size+st.heat:
			regs |= mir.Reg(s.at[st.nodes[0]]).Set() | mir.Reg(s.at[st.nodes[1]]).Set()
		case s.at[n] < 0 || s.at[st.nodes[0]] >= 0 && s.at[st.nodes[1]] >= 0 || !s.loads[0].Allowed[0].Has(mir.Reg(s.at[n])):
			return mir.GeneralRegs
		}
	}
	return regs
}

func (s *search) move(n int32, to place) {
	s.log = append(s.log, move{n, s.at[n]})
	inRegisters := to >= 0 && s.at[n] >= 0
	s.put(n, to)
	for _, i := range s.nodes[n].sites {
		if !inRegisters || !s.sites[i].uniform {
			s.reprice(i)
		}
	}
	s.work -= 1 + len(s.nodes[n].sites)/4
}

func (s *search) reprice(site int32) {
	if cost := int32(s.siteCost(&s.sites[site])); cost != s.costs[site] {
		s.repriced, s.delta = append(s.repriced, oldCost{site, s.costs[site]}), s.delta+int(cost-s.costs[site])
		s.costs[site] = cost
	}
}

// costNow is nodeCost from the search's own figures.
func (s *search) costNow(n int32) (cost int) {
	for _, i := range s.nodes[n].sites {
		cost += int(s.costs[i])
	}
	return cost
}

// look counts the work of going through a list, which in a long function may be as long.
func (s *search) look(list []int32) { s.work -= len(list) / 16 }

func (s *search) mark() mark { return mark{len(s.log), len(s.repriced), s.delta} }

// rollBack undoes what the trial has done since a point.
func (s *search) rollBack(to mark) {
	for _, m := range slices.Backward(s.log[to.moves:]) {
		s.put(m.node, m.from)
	}
	for _, old := range slices.Backward(s.repriced[to.repriced:]) {
		s.costs[old.site] = old.cost
	}
	s.log, s.repriced, s.delta = s.log[:to.moves], s.repriced[:to.repriced], to.delta
}

// attempt keeps what a trial did if it succeeded and lowered the cost.
func (s *search) attempt(trial func() bool) bool {
	s.trial++
	s.log, s.repriced, s.delta = s.log[:0], s.repriced[:0], 0
	saves := s.saveCost(0)
	if !trial() || s.delta+s.saveCost(0) >= saves {
		s.rollBack(mark{})
		return false
	}
	s.gains++
	for _, m := range s.log {
		for _, other := range s.nodes[m.node].neighbors {
			s.settled.Remove(int(other))
		}
		for _, i := range s.nodes[m.node].sites {
			for _, other := range s.sites[i].nodes[:s.sites[i].count] {
				if other >= 0 {
					s.settled.Remove(int(other))
				}
			}
		}
	}
	return true
}
