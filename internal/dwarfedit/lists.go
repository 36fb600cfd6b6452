package dwarfedit

import (
	"slices"

	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// listWriter writes one unit's range lists or location lists.
type listWriter struct {
	unit      *dwarfobj.Unit
	r         *rewriter
	locations bool
	// unitBase is what each list starts out relative to, and base what the next entry is.
	unitBase, base dwarfobj.Place

	// out is nil until the first list, so that a unit with none gets no header.
	out   *buffer
	start uint32
}

func (w *listWriter) tagged() bool { return w.unit.Version >= 5 }

// open returns the buffer, ready for the next list.
func (w *listWriter) open() *buffer {
	w.base = w.unitBase
	if w.out != nil {
		return w.out
	}
	names := [2]string{".debug_ranges", ".debug_rnglists"}
	if w.locations {
		names = [2]string{".debug_loc", ".debug_loclists"}
	}
	name := names[0]
	if w.tagged() {
		name = names[1]
	}
	w.out = w.r.bufferFor(w.r.sectionNamed(name, w.unit.Start.Section))
	if w.tagged() {
		w.start = w.out.beginLength(4)
		w.out.fixed(2, 5)
		w.out.bytes(dwarfobj.AddressSize, 0)
		w.out.fixed(4, 0) // no table of offsets
	}
	return w.out
}

func (w *listWriter) close() {
	if w.out != nil && w.tagged() {
		w.out.endLength(w.start, 4)
	}
}

// rangeList writes a list and returns its place.
func (w *listWriter) rangeList(ranges []dwarfobj.Range) dwarfobj.Place {
	at := w.open().place()
	for i, code := range ranges {
		w.entry(code, i+1 < len(ranges) && ranges[i+1].Section == code.Section)
	}
	w.end()
	return at
}

// locationList writes a list, and before it the views if they are wanted.
func (w *listWriter) locationList(list []dwarfobj.Location, withViews bool) (at, views dwarfobj.Place) {
	b := w.open()
	views = b.place()
	if withViews {
		for _, entry := range list {
			b.uleb(uint64(entry.Views[0]))
			b.uleb(uint64(entry.Views[1]))
		}
	}
	at = b.place()
	for i, entry := range list {
		w.entry(entry.Range, i+1 < len(list) && list[i+1].Section == entry.Section)
		if w.tagged() {
			b.countedExpr(w.unit, entry.Expr)
		} else {
			start := b.beginLength(2)
			b.expr(w.unit, entry.Expr)
			b.endLength(start, 2)
		}
	}
	w.end()
	return at, views
}

// encodable drops what would read as the end of a list before DWARF 5.
func (w *listWriter) encodable(list []dwarfobj.Location) []dwarfobj.Location {
	if w.tagged() {
		return list
	}
	return slices.DeleteFunc(list, func(l dwarfobj.Location) bool {
		return l.Begin == l.End && (l.Begin == 0 || l.Start() == w.unitBase)
	})
}

// entry writes an address range. More says that the next is in the same section.
func (w *listWriter) entry(code dwarfobj.Range, more bool) {
	b := w.out
	isRelative := code.Section == w.base.Section && code.Begin >= w.base.Offset
	switch {
	case isRelative:
	case w.tagged() && !more:
		w.kind(dwarfobj.ListStartLength)
		b.pointer(code.Start())
		b.uleb(uint64(code.End - code.Begin))
		return
	case w.tagged():
		w.base = code.Start()
		w.kind(dwarfobj.ListBaseAddress)
		b.pointer(w.base)
	case w.base == dwarfobj.Place{}:
		b.pointer(code.Start())
		b.pointer(dwarfobj.Place{Section: code.Section, Offset: code.End})
		return
	default:
		w.base = dwarfobj.Place{Section: code.Section}
		b.fixed(4, dwarfobj.BaseSelection)
		b.pointer(w.base)
	}
	begin, end := uint64(code.Begin-w.base.Offset), uint64(code.End-w.base.Offset)
	if w.tagged() {
		w.kind(dwarfobj.ListOffsetPair)
		b.uleb(begin)
		b.uleb(end)
	} else {
		b.fixed(4, begin)
		b.fixed(4, end)
	}
}

func (w *listWriter) kind(kind byte) {
	if w.locations && kind >= dwarfobj.ListDefaultLocation {
		kind++
	}
	w.out.bytes(kind)
}

func (w *listWriter) end() {
	if w.tagged() {
		w.kind(dwarfobj.ListEnd)
	} else {
		w.out.fixed(2*dwarfobj.AddressSize, 0)
	}
}
