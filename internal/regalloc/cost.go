package regalloc

import mir "github.com/zrelink/zrelink/internal/machineir"

// impossible is the cost of an instruction that no shape fits.
const impossible = 1 << 24

// noRoom is the cost of saving a register that the frame has no room for.
const noRoom = 1 << 14

// put gives a node a place, and keeps count of each register's users.
func (a *allocator) put(n int32, at place) {
	if v, was := &a.values[n], a.at[n]; !v.fixed || v.member {
		if was >= 0 {
			if a.users[was]--; a.users[was] == 0 {
				a.used &^= mir.Reg(was).Set()
			}
		}
		if at >= 0 {
			a.users[at]++
			a.used |= mir.Reg(at).Set()
		}
	}
	a.at[n] = at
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

// places says where each operand of an instruction is.
type places [mir.MaxShapeOperands]place

func placesOf(first, second place) places {
	return places{first, second, nowhere, nowhere, nowhere, nowhere}
}

// smallest is the size of the first shape that the places fit, of which all from count on
// are nowhere. An operand that is not in a register fits anything.
func smallest(shapes []mir.Shape, at *places, count uint8) int {
next:
	for i := range shapes {
		shape := &shapes[i]
		for j, p := range at[:count] {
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

// placesAt also reports whether any of them is memory.
func (a *allocator) placesAt(s *site) (at places, spilled bool) {
	at = placesOf(nowhere, nowhere)
	for i, n := range s.nodes[:s.count] {
		if n >= 0 {
			at[i], spilled = a.at[n], spilled || a.at[n] == memory
		}
	}
	return at, spilled
}

// siteCost is what an instruction costs with its nodes where they now are, counting
// the loads and stores that those in memory will need.
func (a *allocator) siteCost(s *site) int {
	if s.copy {
		if dst, src := a.at[s.nodes[0]], a.at[s.nodes[1]]; dst != src || dst < 0 {
			return a.copyCost(s, dst, src)
		}
		return 0
	}
	at, spilled := a.placesAt(s)
	cost := byteCost * s.shapes[0].Size
	if !s.uniform {
		cost = byteCost * smallest(s.shapes, &at, s.count)
	}
	for i := 0; spilled && i < len(at); i++ {
		switch n := s.nodes[i]; {
		case at[i] != memory:
		case a.nodes[n].remat == s.inst:
			return 0
		case a.nodes[n].remat != nil:
			cost += byteCost*a.nodes[n].rematSize + s.heat
		default:
			cost += byteCost*a.loads[0].Size + 2*s.heat
		}
	}
	if s.repeatable {
		cost += s.heat
	}
	return cost
}

func (a *allocator) copyCost(s *site, dst, src place) int {
	switch source := &a.nodes[s.nodes[1]]; {
	case dst >= 0 && src >= 0:
		at := placesOf(dst, src)
		return byteCost*smallest(s.shapes, &at, 2) + s.heat
	case dst != memory && src != memory:
		return 0
	case src == memory && source.remat != nil && dst == memory:
		return byteCost*(source.rematSize+a.stores[0].Size) + 3*s.heat
	case src == memory && source.remat != nil:
		_, detour := a.access(a.loads, dst)
		return byteCost*source.rematSize + s.heat + detour
	case dst == src:
		return byteCost * a.loads[0].Size // nothing if they share a slot, else twice this
	}
	shapes := a.loads
	if dst == memory {
		shapes = a.stores
	}
	size, detour := a.access(shapes, max(dst, src))
	return byteCost*size + 2*s.heat + detour
}

// access is the size of a load or a store of a register, and the cost of going by way
// of another register if it needs to.
func (a *allocator) access(shapes []mir.Shape, data place) (size, detour int) {
	for i := range shapes {
		if data < 0 || shapes[i].Allowed[0].Has(mir.Reg(data)) {
			return shapes[i].Size, 0
		}
	}
	return shapes[0].Size, byteCost * (a.moves[0][0].Size + 1)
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
	was := a.at[n]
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
	places := a.at
	for _, other := range a.nodes[n].neighbors {
		set |= 1 << (places[other] & 63)
	}
	return set & mir.GeneralRegs // the other places are negative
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
