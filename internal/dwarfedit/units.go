package dwarfedit

import (
	"debug/dwarf"
	"encoding/binary"

	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
)

// abbrevTable is the new abbreviations in one section, which all its units share.
type abbrevTable struct {
	out   *buffer
	codes map[string]uint64
}

// code returns the number of an encoded abbreviation, adding it if it is new.
func (t *abbrevTable) code(abbrev []byte) uint64 {
	code, ok := t.codes[string(abbrev)]
	if !ok {
		code = uint64(len(t.codes) + 1)
		t.codes[string(abbrev)] = code
		t.out.uleb(code)
		t.out.bytes(abbrev...)
		t.out.bytes(0, 0)
	}
	return code
}

// unitWriter writes one unit, and the lists that it refers to.
type unitWriter struct {
	*rewriter
	unit              *dwarfobj.Unit
	placement         *placement
	out               *buffer
	abbrevs           *abbrevTable
	ranges, locations listWriter
	locator           locator
	sites             map[*dwarfobj.Entry]*site
	boundScopes       map[*dwarfobj.Entry]*scope
	// callees holds the offsets of the entries that beginFunction made, by name.
	callees map[string]uint32
	// abbrev is the abbreviation of the entry being written, so far.
	abbrev []byte
}

func (r *rewriter) writeUnits() {
	tables := map[*object.Section]*abbrevTable{}
	for _, u := range r.data.Units {
		s := u.Abbrevs.Section
		if tables[s] == nil {
			tables[s] = &abbrevTable{out: r.bufferFor(s), codes: map[string]uint64{}}
		}
		w := unitWriter{
			rewriter:  r,
			unit:      u,
			out:       r.bufferFor(u.Start.Section),
			abbrevs:   tables[s],
			ranges:    listWriter{r: r, unit: u},
			locations: listWriter{r: r, unit: u, locations: true},
			locator:   locator{r: r, translator: translator{cpu: &r.cpu, unit: u}},
			callees:   map[string]uint32{},
			sites:     r.findSites(u),
		}
		w.boundScopes = w.findBoundScopes()
		w.write()
	}
	for _, t := range tables {
		t.out.bytes(0)
	}
}

func (w *unitWriter) write() {
	u, b := w.unit, w.out
	w.placement = &placement{start: b.len(), entries: make([]uint32, u.Len())}
	w.placed[u] = w.placement

	start := b.beginLength(4)
	b.fixed(2, uint64(u.Version))
	if u.Version >= 5 {
		b.bytes(u.Type, dwarfobj.AddressSize)
	}
	b.pointer(dwarfobj.Place{Section: u.Abbrevs.Section})
	if u.Version < 5 {
		b.bytes(dwarfobj.AddressSize)
	}
	if u.Type == dwarfobj.UnitType {
		b.fixed(8, u.Signature)
		b.reference(unitOffset, u, u.EntryAt(uint64(u.TypeOffset)))
	}
	w.entry(u.Root(), &scope{})
	b.endLength(start, 4)

	w.placement.size = b.len() - w.placement.start
	w.ranges.close()
	w.locations.close()
}

func (w *unitWriter) entry(e *dwarfobj.Entry, outer *scope) {
	code, _ := e.Ranges()
	s := w.enter(outer, e, code)
	if e.Tag == dwarf.TagArrayType && len(s.code) == 0 && w.boundScopes[e] != nil {
		s = w.boundScopes[e]
	}
	child := w.nextSurvivor(e.Child(), s)
	var routines []routine
	var tails []tail
	if e.Parent() == nil {
		routines = w.routines[w.unit]
	} else if e.Tag == dwarf.TagSubprogram && s.altered && listsTailCalls(e) {
		tails = w.undescribedTails(code)
	}
	hasChildren := child != nil || len(routines)+len(tails) > 0

	start := w.begin(e.Tag, hasChildren)
	w.placement.entries[e.Index] = start - w.placement.start
	w.attrs(e, s, code)
	w.finish(start)

	if !hasChildren {
		return
	}
	for _, rt := range routines {
		w.routine(rt)
	}
	if e.Parent() == nil {
		w.declareCallees()
	}
	for ; child != nil; child = w.nextSurvivor(child.Next(), s) {
		w.entry(child, s)
	}
	for _, t := range tails {
		w.tailSite(t)
	}
	w.out.bytes(0)
}

// begin starts an entry. Its attributes come next, and then finish.
func (w *unitWriter) begin(tag dwarf.Tag, hasChildren bool) (start uint32) {
	w.abbrev = append(binary.AppendUvarint(w.abbrev[:0], uint64(tag)), 0)
	if hasChildren {
		w.abbrev[len(w.abbrev)-1] = 1
	}
	return w.out.len()
}

func (w *unitWriter) finish(start uint32) { w.out.insertULEB(start, w.abbrevs.code(w.abbrev)) }

func (w *unitWriter) flag(name dwarf.Attr) { w.declare(name, dwarfobj.FormFlag).bytes(1) }

// nextSurvivor skips the siblings that have nothing true left to say: a call
// that is gone, and an argument whose value can no longer be computed.
func (w *unitWriter) nextSurvivor(e *dwarfobj.Entry, s *scope) *dwarfobj.Entry {
	for ; e != nil; e = e.Next() {
		switch {
		case e.IsCallSite():
			if site := w.sites[e]; site != nil && site.call == nil {
				continue
			}
		case e.Parent() != nil && e.Parent().IsCallSite() && !w.keepsArgument(e, s):
			continue
		}
		return e
	}
	return nil
}

// declare adds an attribute to the entry. Its value is to be written next.
func (w *unitWriter) declare(name dwarf.Attr, form dwarfobj.Form) *buffer {
	w.abbrev = binary.AppendUvarint(binary.AppendUvarint(w.abbrev, uint64(name)), uint64(form))
	return w.out
}
