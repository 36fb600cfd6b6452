package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// The members of a register list or pair are fixed values with copies around them, so the
// colouring need not know of order. They start in the registers that the operands name,
// and the search moves them all at once.

// moveTuples tries to put each tuple in the registers that suit its members best.
func (s *search) moveTuples() {
	for i := range s.sites {
		if st := &s.sites[i]; !st.copy && !st.uniform && s.hasTuple(st.inst) {
			s.moveTuple(int32(i))
		}
	}
}

// hasTuple reports whether an instruction has a tuple that may move. In a frame that is
// kept, unwind data may name its registers.
func (a *allocator) hasTuple(in *mir.Inst) bool {
	t := a.Tuple(in)
	return t.Count > 0 && a.fn.Frame != nil && in.Flow == mir.Onward && !slices.ContainsFunc(in.Args[t.First:][:t.Count], func(arg mir.Operand) bool {
		_, fixed := arg.Fixed()
		return !fixed || !arg.IsVirtual()
	})
}

func (s *search) moveTuple(index int32) {
	st := &s.sites[index]
	t := s.Tuple(st.inst)
	operands := st.inst.Args[t.First:][:t.Count]
	// Each member takes along the values that share its register.
	s.trial, s.groups = s.trial+1, s.groups[:0]
	groups, costs := make([][]int32, t.Count), make([]prices, t.Count)
	for i := range operands {
		groups[i] = s.group(int32(operands[i].Reg.Index()))
		for _, n := range groups[i] {
			s.stamp[n] = s.trial
		}
	}
	for i, group := range groups {
		s.priceMember(&costs[i], group)
	}
	regs := cheapestAscending(costs, t.Pair)
	if regs == nil || slices.EqualFunc(regs, groups, func(r mir.Reg, group []int32) bool { return place(r) == s.at[group[0]] }) {
		return
	}
	was, shapes := slices.Clone(operands), st.shapes
	if !s.attempt(func() bool { return s.tryTuple(index, operands, groups, regs) }) {
		st.shapes = shapes
		copy(operands, was)
		return
	}
	*s.shapes.At(st.inst) = shapeSet{st.shapes, s.fittedShape(st)}
	for i, r := range regs {
		nd := &s.nodes[groups[i][0]]
		s.values[groups[i][0]].seed, nd.allowed, nd.legal = place(r), r.Set(), r.Set()
	}
	for _, group := range groups {
		for _, other := range s.nodes[group[0]].neighbors {
			s.findFixedNear(other)
		}
	}
}

// priceMember prices a member's group in each register, as if the rest of its tuple, which
// is stamped, were out of the way.
func (s *search) priceMember(costs *prices, group []int32) {
	const displacing = byteCost
	usable := s.legalFor(group[1:]) & s.accessible()
	s.priceGroup(costs, group, usable)
	var taken mir.RegSet
	for _, n := range group {
		usable &^= s.nodes[n].blocked
		for _, other := range s.nodes[n].neighbors {
			switch at := s.at[other]; {
			case at < 0 || s.stamp[other] == s.trial:
			case s.values[other].fixed:
				usable &^= mir.Reg(at).Set()
			default:
				taken |= mir.Reg(at).Set()
			}
		}
	}
	for r := range mir.FirstState {
		switch {
		case !usable.Has(r):
			costs[r] = impossible
		case taken.Has(r):
			costs[r] += displacing
		case s.savable.Has(r): // leaving it may spare a save
			costs[r] += 1 + s.newSaveCost(r)
		}
	}
}

// cheapestAscending picks a register for each member, each above the last, or returns nil.
func cheapestAscending(costs []prices, pair bool) []mir.Reg {
	// From the last member back, each cost takes in the best of those after it.
	next := make([][mir.FirstState]mir.Reg, len(costs))
	for i := len(costs) - 2; i >= 0; i-- {
		for r := range mir.FirstState {
			least := impossible
			for above := r + 1; above < mir.FirstState && (!pair || r%2 == 0 && above == r+1); above++ {
				if costs[i+1][above] < least {
					least, next[i][r] = costs[i+1][above], above
				}
			}
			costs[i][r] += least
		}
	}
	least := slices.Min(costs[0][:])
	if least >= impossible {
		return nil
	}
	regs := []mir.Reg{mir.Reg(slices.Index(costs[0][:], least))}
	for i := range len(costs) - 1 {
		regs = append(regs, next[i][regs[i]])
	}
	return regs
}

// tryTuple moves a tuple's groups, and what is in their way.
func (s *search) tryTuple(index int32, operands []mir.Operand, groups [][]int32, regs []mir.Reg) bool {
	st := &s.sites[index]
	for i, group := range groups {
		for _, n := range group {
			s.stamp[n] = s.trial
			s.move(n, place(regs[i]))
		}
		operands[i] = operands[i].In(regs[i])
	}
	// Which registers the base may be depends on the list.
	st.shapes = s.listShapes(st.inst, 0)
	s.reprice(index)
	for _, n := range slices.Concat(groups...) {
		for _, other := range s.nodes[n].neighbors {
			if s.at[other] == s.at[n] && (s.stamp[other] == s.trial || !s.movable(other) || !s.relocate(other, false)) {
				return false
			}
		}
	}
	return s.fittedShape(st) != nil
}

// fittedShape is the last shape that a site's registers fit, which asks least of them.
func (s *search) fittedShape(st *site) *mir.Shape {
	at, _ := s.placesAt(st)
	for i := range slices.Backward(st.shapes) {
		if smallest(st.shapes[i:i+1], &at, st.count) < impossible/byteCost {
			return &st.shapes[i]
		}
	}
	return nil
}
