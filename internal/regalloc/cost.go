package regalloc

import mir "github.com/zrelink/zrelink/internal/machineir"

// impossible is the cost of an instruction that no shape fits.
const impossible = 1 << 24

// noRoom is the cost of saving a register that the frame has no room for.
const noRoom = 1 << 14

// put gives a node a place, and keeps count of each register's users.
func (a *allocator) put(n int32, at place) {
	nd := &a.nodes[n]
	if v := &a.values[n]; !v.fixed || v.member {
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

func (a *allocator) placesAt(s *site) (at [mir.MaxShapeOperands]place) {
	for i, n := range s.nodes {
		if at[i] = nowhere; n >= 0 {
			at[i] = a.nodes[n].at
		}
	}
	return at
}

// siteCost is what an instruction costs with its nodes where they now are, counting
// the loads and stores that those in memory will need.
func (a *allocator) siteCost(s *site) int {
	if s.copy && a.nodes[s.nodes[0]].at == a.nodes[s.nodes[1]].at && a.nodes[s.nodes[0]].at >= 0 {
		return 0
	}
	at := a.placesAt(s)
	if s.copy {
		return a.copyCost(s, &at)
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
