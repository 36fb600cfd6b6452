package lift

import (
	"math"
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// findReach decides what the escaped addresses can lead to.
func (m *slotMap) findReach() *hold.Error {
	if slices.ContainsFunc(m.accesses, func(a access) bool { return a.Start < m.bottom }) {
		return hold.Errorf(hold.UnusualFrame, "it reaches below its frame")
	}
	if len(m.escapes) == 0 {
		// An access that spans the entry sp belongs to a structure split across it.
		if m.saves.End == 0 && slices.ContainsFunc(m.accesses, func(a access) bool { return a.Start < 0 && a.End > 0 }) {
			return m.keepWhole()
		}
		return nil
	}
	m.addSources()
	unoptimized := m.unoptimizedRegs() != 0 && !m.guarded
	paramsSafe := m.facts != nil && !m.facts.AddressableParams
	stepped := slices.ContainsFunc(m.escapes, func(e escape) bool { return e.stepped })
	if m.spillsAddress(stepped) {
		stepped, unoptimized, paramsSafe = true, false, paramsSafe && m.takesNoStackArgs()
	}
	if stepped && m.hasParamsInMemory() {
		paramsSafe = false // even a scalar can be indexed, by the byte
	}
	above := slices.ContainsFunc(m.escapes, func(e escape) bool { return e.offset >= m.saves.End && (e.stepped || !unoptimized) })
	noSaves := m.saves.Start == m.saves.End
	m.rigid = stepped && (above || !paramsSafe) || noSaves && (above || !paramsSafe)
	// An address above the saves that is in no known variable may be one far past a local.
	m.rigid = m.rigid || slices.ContainsFunc(m.escapes, func(e escape) bool { return e.offset < m.saves.End }) &&
		slices.ContainsFunc(m.escapes, func(e escape) bool {
			return e.offset >= m.saves.End && !m.described.overlaps(mir.Extent{Start: e.offset, End: e.offset + 1})
		})
	if (!stepped || m.saves.Start == m.bottom) && !noSaves && slices.ContainsFunc(m.escapes, func(e escape) bool {
		return (m.saves.Start < e.offset || m.saves.Start == m.bottom) && e.offset < m.saves.End
	}) {
		return hold.Errorf(hold.UnusualFrame, "the address of the saved registers is taken")
	}
	if len(m.variables) == 0 && slices.ContainsFunc(m.fillers, func(e mir.Extent) bool { return e.End < m.saves.Start }) {
		return hold.Errorf(hold.UnusualFrame, "pushed scratch registers may be read through a pointer")
	}
	if noSaves && m.rigid {
		if why := m.keepWhole(); why != nil {
			return why
		}
	}
	body, incoming := mir.Extent{Start: m.bottom, End: m.saves.Start}, mir.Extent{Start: m.saves.End, End: 1 << 30}
	if m.rigid || slices.ContainsFunc(m.escapes, func(e escape) bool { return e.offset < m.saves.End }) {
		m.reachable = append(m.reachable, body)
	}
	if m.rigid || slices.ContainsFunc(m.escapes, func(e escape) bool { return e.offset >= m.saves.End }) {
		m.reachable = append(m.reachable, incoming)
	}
	for _, a := range m.accesses {
		if a.linkage {
			m.reachable = m.reachable.without(extents{a.Extent})
		}
	}
	if unoptimized {
		m.narrowReach(stepped)
	}
	return nil
}

// addSources lets an address escape with one that was made from it. In (c ? &a : &b)[i-4], GCC
// subtracts from each address before it chooses, so that neither is in its variable.
func (m *slotMap) addSources() {
	for i := 0; i < len(m.escapes); i++ {
		offset := m.escapes[i].offset
		for _, source := range m.sources[offset] {
			// It has to stay as far from its source, wherever it has landed.
			crosses := (source < m.saves.Start) != (offset < m.saves.Start) || (source < m.saves.End) != (offset < m.saves.End)
			m.escapes = append(m.escapes, escape{offset: source, stepped: crosses})
		}
		delete(m.sources, offset)
	}
}

// keepWhole makes all of a frame with no saves part of the incoming area.
func (m *slotMap) keepWhole() *hold.Error {
	if m.calls {
		return hold.Errorf(hold.UnusualFrame, "it calls but saves nothing")
	}
	m.saves = mir.Extent{Start: m.bottom, End: m.bottom}
	return nil
}

func (m *slotMap) takesNoStackArgs() bool {
	signature := m.signature()
	return signature != nil && signature.ArgsKnown && signature.StackArgs == 0
}

// hasParamsInMemory reports whether any parameter may lie above the saved registers.
func (m *slotMap) hasParamsInMemory() bool {
	return !m.takesNoStackArgs() || slices.ContainsFunc(m.accesses, func(a access) bool { return a.End > m.saves.End })
}

// spillsAddress reports whether a stash that may lead anywhere is in a word that is
// loaded and is no variable. A number counts only if some address is stepped.
func (m *slotMap) spillsAddress(stepped bool) bool {
	if len(m.stashes) == 0 {
		return false
	}
	loaded := m.loaded()
	return slices.ContainsFunc(m.stashes, func(s stash) bool {
		return (s.address || stepped) && loaded.overlaps(s.Extent) && (m.unoptimizedRegs() == 0 || !m.described.overlaps(s.Extent))
	})
}

// narrowReach uses that at -O0 each variable has its own place, and that the
// address of one is made whole before it is used. What DWARF leaves out may be an
// object as well, unless it is too small and unused to be more than alignment.
func (m *slotMap) narrowReach(stepped bool) {
	var pointers []int32
	for _, e := range m.escapes {
		if !e.stepped || !e.fromBase {
			pointers = append(pointers, e.offset)
		}
	}
	slices.Sort(pointers)
	// An address just past an object leads to it as well as to the next.
	pointedAt := func(e mir.Extent) bool {
		i, _ := slices.BinarySearch(pointers, e.Start)
		return i < len(pointers) && pointers[i] <= e.End
	}
	// Sibling scopes may share a place, so it is private only if all who share it are.
	var kept []mir.Extent
	gaps := m.reachable.without(m.described)
	for _, v := range m.variables {
		// GCC gives objects of different scopes one start, and the longest may have no name. At
		// -O0 only large ones share, but an attribute can change that unseen.
		const shareable = 32
		object, approach := v.Extent, v.Extent
		if next := gaps.from(v.End); len(next) > 0 && next[0].Start == v.End && v.End <= m.saves.Start {
			if _, direct := slices.BinarySearch(pointers, v.Start); direct {
				object.End = next[0].End
			}
			if v.End-v.Start >= shareable {
				object.End, approach.End = next[0].End, next[0].End
			}
		}
		if !v.scalar {
			// Code that counts from 1 passes the address of the element before an array.
			approach.Start -= (v.End - v.Start) / 2
		}
		if pointedAt(approach) || stepped && (!v.scalar || m.isAtBase(v.Extent)) {
			kept = append(kept, object)
		}
	}
	accessed := m.clusters(mir.Extent{Start: m.bottom, End: math.MaxInt32})
	for _, gap := range gaps {
		used := gap.End-gap.Start >= 8 || accessed.overlaps(gap)
		if pointedAt(gap) || stepped && used || gap.Start >= m.saves.End && m.facts.AddressableParams {
			kept = append(kept, gap)
		}
	}
	m.reachable = join(kept)
}

// isAtBase reports whether a variable is the first of the locals or of the parameters in
// memory. GCC has its address in a register that it later replaces by sp and a number, and
// then adds that number to the index.
func (m *slotMap) isAtBase(v mir.Extent) bool {
	isFirstFrom := func(base int32) bool {
		return v.Start >= base && !m.described.overlaps(mir.Extent{Start: base, End: v.Start})
	}
	return isFirstFrom(0) || isFirstFrom(m.saves.End) || m.abi.HomeBytes > 0 && isFirstFrom(m.bottom)
}
