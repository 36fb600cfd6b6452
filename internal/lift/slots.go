package lift

import (
	"maps"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// The input's frame has three parts. The saves dissolve. Above them is the
// incoming part, which keeps its place. Below them is the body, which starts
// with the outgoing arguments.
//
// Where no address escapes, each run of overlapping accesses in the body is a
// slot of its own. Where one does, offsets do not show what it can reach, so the
// body stays in one piece, less whatever is known to be out of its reach. That
// piece may still move, unless an address could lead from it to the incoming part.

// variable is a frame variable that DWARF describes.
type variable struct {
	mir.Extent
	scalar, volatile bool
}

// slotMap is the new frame, and where each offset of the input's is in it.
type slotMap struct {
	*frameUse
	frame     *mir.Frame
	variables []variable
	// described is all that they take, and volatile what the volatile ones do.
	described, volatile extents
	// locals is the lowest offset that is surely no outgoing argument.
	locals int32
	// reachable is all that an escaped address may lead to.
	reachable extents
	rigid     bool
	incoming  *mir.Slot
	// escaped is the part of the body that stays in one piece, if any.
	escaped *mir.Slot
	body    []*mir.Slot // by offset
}

func (f *frameUse) makeSlots() (*slotMap, *hold.Error) {
	m := &slotMap{frameUse: f, frame: &mir.Frame{InputSize: -f.bottom, InputSaved: f.savedRegs, Align: 4}}
	if f.bottom%8 == 0 && f.calls || f.abi.HomeBytes > 0 {
		m.frame.Align = 8
	}
	if len(f.floatSaves) > 0 {
		m.frame.SavedFloats = slices.SortedFunc(maps.Values(f.floatSaves), func(a, b mir.Save) int { return int(a.Reg) - int(b.Reg) })
	}
	m.placeVariables()
	if why := m.findReach(); why != nil {
		return nil, why
	}
	m.findLocals()
	m.makeIncoming()
	m.makeBody()
	return m, nil
}

func (m *slotMap) placeVariables() {
	if m.facts == nil {
		return
	}
	anywhere := false // there is a volatile variable at an unknown place
	for _, v := range m.facts.Variables {
		start, known := v.Offset, v.FromEntry
		if base := mir.Reg(v.Base); !known && m.hasBases.Has(base) {
			start, known = start+m.bases[base], true
		}
		switch {
		case !known && v.Volatile || v.Size == 0 && v.Volatile:
			anywhere = true
		case known && v.Size > 0:
			m.variables = append(m.variables, variable{mir.Extent{Start: start, End: start + int32(v.Size)}, v.Scalar, v.Volatile})
		}
	}
	m.described = extentsOf(m.variables, func(v *variable) (mir.Extent, bool) { return v.Extent, true })
	m.volatile = extentsOf(m.variables, func(v *variable) (mir.Extent, bool) { return v.Extent, v.volatile })
	if anywhere {
		m.volatile = extents{{Start: m.saves.Start - 1<<30, End: 1 << 30}}
	}
}

// clusters returns the runs of overlapping accesses that start in an extent.
func (m *slotMap) clusters(within mir.Extent) extents {
	return extentsOf(m.accesses, func(a *access) (mir.Extent, bool) { return a.Extent, within.Start <= a.Start && a.Start < within.End })
}

// loaded is the bytes of the frame that some access reads.
func (m *slotMap) loaded() extents {
	return extentsOf(m.accesses, func(a *access) (mir.Extent, bool) { return a.Extent, a.inst.Op.Is(mir.Loads) })
}

// private reports whether only accesses that name their slot reach an extent.
func (m *slotMap) private(e mir.Extent) bool {
	return !m.reachable.overlaps(e) && !m.volatile.overlaps(e)
}

// addSlot makes a slot of an extent, and lists the private clusters in it.
func (m *slotMap) addSlot(e mir.Extent, placement mir.Placement, private func(mir.Extent) bool) *mir.Slot {
	s := m.frame.AddSlot(mir.Slot{Size: e.End - e.Start, Align: 8, Placement: placement, FromInput: true, Origin: e.Start})
	for _, c := range m.clusters(e) {
		if private(c) {
			s.Scalars = append(s.Scalars, mir.Extent{Start: c.Start - e.Start, End: c.End - e.Start})
		}
	}
	return s
}

func (m *slotMap) makeIncoming() {
	e := mir.Extent{Start: 0, End: 1 << 30}
	area := mir.Extent{Start: m.saves.End, End: 0}
	if m.reachable.overlaps(area) || len(m.clusters(area)) > 0 {
		e.Start = area.Start
	}
	var loaded extents
	if slices.ContainsFunc(m.accesses, func(a access) bool { return a.End > m.abi.HomeBytes }) {
		loaded = m.loaded()
	}
	m.incoming = m.addSlot(e, mir.Incoming, func(c mir.Extent) bool {
		forwarded := c.End > 0 && (m.forwarded == mir.UnknownStackArgs || c.Start < m.forwarded)
		return m.private(c) && !forwarded && m.isArgument(c, loaded)
	})
}

// isArgument reports whether a cluster of the incoming area is the function's own. Beyond its
// arguments lies the caller's frame, or the registers that an exception has stacked.
func (m *slotMap) isArgument(c mir.Extent, loaded extents) bool {
	if c.End <= m.abi.HomeBytes {
		return true
	}
	if signature := m.signature(); signature != nil && signature.ArgsKnown {
		return c.End <= signature.StackArgs
	}
	return loaded.overlaps(c)
}

func (m *slotMap) makeBody() {
	top := m.saves.Start
	for _, a := range m.accesses {
		if a.byRegister {
			m.reachable = append(m.reachable, a.Extent)
		}
	}
	m.reachable = join(m.reachable)
	m.incoming.Scalars = slices.DeleteFunc(m.incoming.Scalars, func(c mir.Extent) bool {
		return !m.private(mir.Extent{Start: c.Start + m.incoming.Origin, End: c.End + m.incoming.Origin})
	})
	arguments := mir.Extent{Start: m.bottom, End: m.locals}
	// Stack arguments may be made through a pointer. What looks like home slots may be
	// locals, as Clang leaves none for the local functions that it calls.
	glued := m.locals > m.bottom && (slices.ContainsFunc(m.escapes, func(e escape) bool { return e.offset < m.locals }) ||
		slices.ContainsFunc(m.accesses, func(a access) bool { return a.byRegister && a.Overlaps(arguments) }))
	hull, clusters := mir.Extent{Start: top, End: m.bottom}, m.clusters(mir.Extent{Start: m.bottom, End: top})
	include := func(e mir.Extent) { hull = mir.Extent{Start: min(hull.Start, e.Start), End: max(hull.End, e.End)} }
	for _, e := range m.reachable {
		if e.Start < top && e.End > m.locals {
			include(mir.Extent{Start: max(e.Start, m.locals), End: min(e.End, top)})
		}
	}
	for _, c := range clusters {
		glued = glued || c.Start < m.locals && c.End > m.locals
	}
	if glued {
		include(arguments)
	}
	for _, c := range clusters {
		if c.Overlaps(hull) {
			include(c)
		}
	}
	// An unused gap that is less than the stack's alignment only aligns it.
	if size := m.locals - m.bottom; !glued && (size >= 8 || len(m.clusters(arguments)) > 0 || m.outgoing > 0) {
		s := m.addSlot(arguments, mir.Outgoing, func(mir.Extent) bool { return false })
		s.OnlyArguments, m.body = m.outgoing != mir.UnknownStackArgs && m.private(arguments), append(m.body, s)
	}
	if hull.Start < hull.End {
		m.escaped = m.addSlot(hull, placementOf(glued, m.rigid), func(c mir.Extent) bool { return c.Start >= m.locals && m.private(c) })
		m.body = append(m.body, m.escaped)
	}
	for _, c := range clusters {
		if c.Start >= m.locals && !c.Overlaps(hull) {
			s := m.frame.AddSlot(mir.Slot{Size: c.End - c.Start, Align: 4, Private: m.private(c), FromInput: true, Origin: c.Start})
			if m.body = append(m.body, s); s.Size >= 8 {
				s.Align = 8
			}
		}
	}
	slices.SortFunc(m.body, func(a, b *mir.Slot) int { return int(a.Origin) - int(b.Origin) })
}

func placementOf(outgoing, pinned bool) mir.Placement {
	switch {
	case outgoing && pinned:
		return mir.PinnedOutgoing
	case outgoing:
		return mir.Outgoing
	case pinned:
		return mir.Pinned
	}
	return mir.Local
}

// accessed is the address of accessed bytes.
func (m *slotMap) accessed(offset int32) mir.Operand {
	s := m.incoming
	if offset < m.saves.End {
		s = m.body[sort.Search(len(m.body), func(i int) bool { return m.body[i].Origin > offset })-1]
	}
	return mir.SlotAt(s, offset-s.Origin)
}

// address is a frame address as a value, which may lie outside what it will reach.
func (m *slotMap) address(offset int32) mir.Operand {
	s := m.incoming
	if m.escaped != nil && (offset < m.saves.End || m.saves.Start == m.saves.End && offset == 0) {
		s = m.escaped
	}
	return mir.SlotAt(s, offset-s.Origin)
}
