package dwarfobj

import (
	"debug/dwarf"
	"fmt"

	"github.com/zrelink/zrelink/internal/object"
)

// Range is the code from Begin up to End. Section is nil for absolute addresses.
type Range struct {
	Section    *object.Section
	Begin, End uint32
}

// Location is an entry of a location list.
type Location struct {
	Range
	// Views tells apart the rows of the line table at Begin and at End.
	Views [2]uint32
	Expr  Expr
}

// The kinds of entry in a range list of DWARF 5.
const (
	ListEnd          = 0
	ListBaseAddressx = 1
	ListStartxEndx   = 2
	ListStartxLength = 3
	ListOffsetPair   = 4
	ListBaseAddress  = 5
	ListStartEnd     = 6
	ListStartLength  = 7
	// ListDefaultLocation is what location lists have in addition. It displaces
	// the kinds from ListBaseAddress on by one.
	ListDefaultLocation = 5
)

// BaseSelection starts an entry that sets the base address, before DWARF 5.
const BaseSelection = 0xffffffff

// IsLocationList reports whether the attribute refers to a location list.
func (a *Attr) IsLocationList() bool {
	return a.Form == FormLoclistx || a.link == toLocations && a.Name != AttrGNULocviews && a.Name != dwarf.AttrLoclistsBase
}

// IsRangeList reports whether the attribute refers to a range list.
func (a *Attr) IsRangeList() bool {
	return a.Form == FormRnglistx || a.link == toRanges && a.Name != dwarf.AttrRnglistsBase
}

// Place returns where an attribute that is an address points.
func (e *Entry) Place(name dwarf.Attr) (Place, bool) {
	a := e.Attr(name)
	if a == nil || !a.Form.IsAddress() {
		return Place{}, false
	}
	w, err := e.Unit.Address(a)
	return e.Unit.Data.Resolve(w), err == nil
}

// Ranges returns the code that the entry covers, however that is given.
func (e *Entry) Ranges() ([]Range, error) {
	if a := e.Attr(dwarf.AttrRanges); a != nil {
		return e.Unit.RangeList(a)
	}
	a := e.Attr(dwarf.AttrHighpc)
	if a == nil {
		return nil, nil
	}
	low, ok := e.Place(dwarf.AttrLowpc)
	high, isAddress := e.Place(dwarf.AttrHighpc)
	if !isAddress {
		high, ok = low.Plus(uint32(a.Value)), ok && a.Form.IsConstant() && !a.IsRelocated()
	}
	if !ok || low.Section != high.Section || low.Offset > high.Offset {
		return nil, fmt.Errorf("bad address range at %v", e.Unit.Start.Plus(e.Offset))
	}
	return []Range{{low.Section, low.Offset, high.Offset}}, nil
}

// RangeList decodes an attribute that IsRangeList.
func (u *Unit) RangeList(a *Attr) ([]Range, error) {
	var ranges []Range
	l := u.openList(a, false)
	for covered, ok := l.next(); ok; covered, ok = l.next() {
		ranges = append(ranges, covered)
	}
	return ranges, l.Err()
}

// LocationList decodes an attribute of an entry that IsLocationList. The list lasts
// until the next is decoded.
func (d *Decoder) LocationList(e *Entry, a *Attr) ([]Location, error) {
	u, list := e.Unit, d.list[:0]
	l := u.openList(a, true)
	for covered, ok := l.next(); ok; covered, ok = l.next() {
		var length uint64
		if u.Version >= 5 {
			length = l.ULEB()
		} else {
			length = l.Fixed(2)
		}
		list = append(list, Location{Range: covered, Expr: d.subExpr(&l.Reader, length, 0)})
	}
	if views := e.Attr(AttrGNULocviews); views != nil && a.Name == dwarf.AttrLocation {
		r := u.Data.Open(u.Data.Resolve(u.Word(views)))
		for i := range list {
			list[i].Views = [2]uint32{uint32(r.ULEB()), uint32(r.ULEB())}
		}
		l.Fail(r.Err())
	}
	d.list = list
	return list, l.Err()
}

// listReader reads the address ranges of either kind of list.
type listReader struct {
	Reader
	unit      *Unit
	base      Place
	locations bool
}

func (u *Unit) openList(a *Attr, locations bool) listReader {
	l := listReader{unit: u, base: u.base, locations: locations}
	if a.Form != FormLoclistx && a.Form != FormRnglistx {
		l.Reader = u.Data.Open(u.Data.Resolve(u.Word(a)))
		return l
	}
	base := dwarf.AttrRnglistsBase
	if locations {
		base = dwarf.AttrLoclistsBase
	}
	offset, table, err := u.tableWord(base, a.Value)
	l.Reader = u.Data.Open(table.Plus(offset.Value))
	l.Fail(err)
	return l
}

func (l *listReader) next() (Range, bool) {
	var begin, end Place
	var ok bool
	if l.unit.Version >= 5 {
		begin, end, ok = l.nextTagged()
	} else {
		begin, end, ok = l.nextPair()
	}
	if begin.Section != end.Section {
		l.Failf("address range across sections")
	}
	// GCC can end a range one byte before a call returns although it begins
	// after that. Such a range covers nothing.
	return Range{begin.Section, begin.Offset, max(begin.Offset, end.Offset)}, ok && l.err == nil
}

// nextPair reads an entry of the lists before DWARF 5.
func (l *listReader) nextPair() (begin, end Place, ok bool) {
	for range maxBases {
		first, second := l.Word(), l.Word()
		switch {
		case first == Word{} && second == Word{}:
			return Place{}, Place{}, false
		case first == Word{Value: BaseSelection}:
			l.base = l.resolve(second)
		case first.Reloc == nil && second.Reloc == nil:
			return l.base.Plus(first.Value), l.base.Plus(second.Value), true
		default:
			if l.base != (Place{}) {
				l.Failf("address added to a base address")
			}
			return l.resolve(first), l.resolve(second), true
		}
	}
	return l.runaway()
}

// nextTagged reads an entry of the lists of DWARF 5.
func (l *listReader) nextTagged() (begin, end Place, ok bool) {
	for range maxBases {
		kind := l.Byte()
		if l.locations && kind == ListDefaultLocation {
			l.Failf("default location")
		} else if l.locations && kind > ListDefaultLocation {
			kind--
		}
		switch kind {
		case ListEnd:
			return Place{}, Place{}, false
		case ListBaseAddressx:
			l.base = l.indexed()
		case ListBaseAddress:
			l.base = l.resolve(l.Word())
		case ListStartxEndx:
			return l.indexed(), l.indexed(), true
		case ListStartxLength:
			begin = l.indexed()
			return begin, begin.Plus(uint32(l.ULEB())), true
		case ListOffsetPair:
			return l.base.Plus(uint32(l.ULEB())), l.base.Plus(uint32(l.ULEB())), true
		case ListStartEnd:
			return l.resolve(l.Word()), l.resolve(l.Word()), true
		case ListStartLength:
			begin = l.resolve(l.Word())
			return begin, begin.Plus(uint32(l.ULEB())), true
		default:
			l.Failf("unknown kind of list entry")
		}
	}
	return l.runaway()
}

// maxBases bounds a run of entries that only set the base, which no allowance would count.
const maxBases = 256

func (l *listReader) runaway() (begin, end Place, ok bool) {
	l.Failf("list of nothing but base addresses")
	return Place{}, Place{}, false
}

func (l *listReader) indexed() Place {
	w, _, err := l.unit.tableWord(dwarf.AttrAddrBase, l.ULEB())
	l.Fail(err)
	return l.resolve(w)
}

func (l *listReader) resolve(w Word) Place {
	at := l.unit.Data.Resolve(w)
	if w.Reloc != nil && at.Section == nil {
		l.Failf("address in another object")
	}
	return at
}

// Start is where the range begins.
func (r Range) Start() Place { return Place{r.Section, r.Begin} }
