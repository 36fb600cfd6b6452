package dwarfobj

import (
	"debug/dwarf"
	"iter"
	"strings"
)

// Unit is a compilation unit or a type unit.
type Unit struct {
	Data    *Data
	Start   Place
	Version uint16
	// Type is the DW_UT code, also before DWARF 5.
	Type    uint8
	Abbrevs Place
	// Signature and TypeOffset identify the type of a type unit.
	Signature  uint64
	TypeOffset uint32

	// entries is in file order, so it starts with the root. It is never empty.
	entries []Entry
	attrs   []Attr
	// firstIn has, for each stretch of the unit, the first entry that starts in or after it.
	firstIn []uint32
	// section is a reader of the unit, and base is what its lists start out relative to.
	section Reader
	base    Place
}

// stretch is the bytes of a few entries.
const stretch = 32

// The types of unit.
const (
	UnitCompile = 1
	UnitType    = 2
	UnitPartial = 3
)

// AddressSize is the size of an address and of an offset into a section.
const AddressSize = 4

// Limits that keep damaged input from exhausting the stack or the heap.
const (
	maxNesting = 2000
	maxAttrs   = 200
)

// spend counts attributes against the file's allowance.
func (d *Data) spend(r *Reader, attrs int) {
	if d.attrsRead += attrs; d.attrsRead > d.Allowance() {
		r.Failf("too many attributes")
	}
}

// abbrev is the shape of an entry. Its attrs hold only implicit values.
type abbrev struct {
	tag      dwarf.Tag
	children bool
	attrs    []Attr
}

type abbrevTable map[uint64]*abbrev

// Root returns the entry that describes the unit itself.
func (u *Unit) Root() *Entry { return &u.entries[0] }

// Len is how many entries the unit has.
func (u *Unit) Len() int { return len(u.entries) }

// Entries yields the entries in file order.
func (u *Unit) Entries() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for i := 0; i < len(u.entries) && yield(&u.entries[i]); i++ {
		}
	}
}

// Has reports whether some entry passes a test.
func (u *Unit) Has(test func(*Entry) bool) bool {
	for e := range u.Entries() {
		if test(e) {
			return true
		}
	}
	return false
}

// EntryAt returns the entry at an offset from the unit's start, or nil.
func (u *Unit) EntryAt(offset uint64) *Entry {
	if offset/stretch >= uint64(len(u.firstIn)) {
		return nil
	}
	for i := int(u.firstIn[offset/stretch]); i < len(u.entries) && uint64(u.entries[i].Offset) <= offset; i++ {
		if uint64(u.entries[i].Offset) == offset {
			return &u.entries[i]
		}
	}
	return nil
}

// Producer returns the compiler's account of itself.
func (u *Unit) Producer() string { return u.Root().Text(dwarf.AttrProducer) }

// RewrittenMark is a word in the producer of a unit whose code is no longer as
// unoptimised as the rest of the producer says.
const RewrittenMark = "zrelink"

// FromGCC reports whether GCC compiled the unit.
func (u *Unit) FromGCC() bool {
	producer := u.Producer()
	return strings.HasPrefix(producer, "GNU ") && !strings.HasPrefix(producer, "GNU AS")
}

func (d *Data) readUnit(section *Reader) (*Unit, error) {
	u := &Unit{Data: d, Start: section.Place(), Type: UnitCompile}
	r := section.Contribution()
	u.readHeader(&r)
	if err := r.Err(); err != nil {
		return nil, err
	}
	abbrevs, err := d.abbrevsAt(u.Abbrevs)
	if err != nil {
		return nil, err
	}
	u.section = r
	if u.readEntries(&r, abbrevs); len(u.entries) == 0 {
		r.Failf("empty unit")
	}
	if err := r.Err(); err != nil {
		return nil, err
	}
	if u.Root().Attr(AttrGNUDwoName) != nil {
		r.Failf("split DWARF")
	}
	u.base, _ = u.Root().Place(dwarf.AttrLowpc)
	if u.Type == UnitType {
		d.typeUnits[u.Signature] = u
	}
	return u, r.Err()
}

func (u *Unit) readHeader(r *Reader) {
	var addressSize uint8
	switch u.Version = uint16(r.Fixed(2)); u.Version {
	case 2, 3, 4:
		u.Abbrevs, addressSize = u.Data.Resolve(r.Word()), r.Byte()
		if u.Start.Section.Name == ".debug_types" {
			u.Type = UnitType
		}
	case 5:
		u.Type, addressSize, u.Abbrevs = r.Byte(), r.Byte(), u.Data.Resolve(r.Word())
	default:
		r.Failf("DWARF version %d", u.Version)
	}
	if addressSize != AddressSize {
		r.Failf("addresses of %d bytes", addressSize)
	}
	switch u.Type {
	case UnitCompile, UnitPartial:
	case UnitType:
		u.Signature, u.TypeOffset = r.Fixed(8), uint32(r.Fixed(4))
	default:
		r.Failf("split DWARF")
	}
}

func (d *Data) abbrevsAt(at Place) (abbrevTable, error) {
	if table, ok := d.abbrevs[at]; ok {
		return table, nil
	}
	table := abbrevTable{}
	r := d.Open(at)
	for code := r.ULEB(); code != 0; code = r.ULEB() {
		shape := &abbrev{tag: dwarf.Tag(r.ULEB()), children: r.Byte() != 0}
		for {
			a := Attr{Name: dwarf.Attr(r.ULEB()), Form: Form(min(r.ULEB(), 0xffff))}
			if a.Name == 0 && a.Form == 0 {
				break
			}
			if a.Form == FormImplicitConst {
				a.Value = uint64(r.SLEB())
			}
			if shape.attrs = append(shape.attrs, a); len(shape.attrs) > maxAttrs {
				r.Failf("too many attributes")
			}
		}
		d.spend(&r, 1+len(shape.attrs))
		table[code] = shape
	}
	d.abbrevs[at] = table
	return table, r.Err()
}

func (u *Unit) readEntries(r *Reader, abbrevs abbrevTable) {
	// The capacities are a little over what GCC averages.
	u.entries, u.attrs, u.firstIn = make([]Entry, 0, r.Len()/10), make([]Attr, 0, r.Len()/3), make([]uint32, 0, r.Len()/stretch+2)
	// previous is the last entry at this depth, or else its parent.
	var parent, previous uint32
	for depth := 0; r.More(); {
		offset, index := r.pos-u.Start.Offset, uint32(len(u.entries))
		code := r.ULEB()
		if code == 0 {
			if depth > 0 {
				parent, previous, depth = u.entries[parent].parent, parent, depth-1
			}
			continue
		}
		shape := abbrevs[code]
		if shape == nil || depth > maxNesting || depth == 0 && index > 0 {
			r.Failf("damaged entry")
			return
		}
		u.Data.spend(r, len(shape.attrs))
		u.entries = append(u.entries, Entry{Unit: u, Tag: shape.tag, Offset: offset, Index: index, parent: parent, firstAttr: uint32(len(u.attrs))})
		for uint32(len(u.firstIn)) <= offset/stretch {
			u.firstIn = append(u.firstIn, index)
		}
		for _, a := range shape.attrs {
			if name := a.Name; a.Form != FormImplicitConst {
				a = r.Value(a.Form)
				a.Name = name
			}
			u.attrs = append(u.attrs, a)
		}
		if previous != parent {
			u.entries[previous].next = index
		}
		if previous = index; shape.children {
			parent, depth = index, depth+1
		}
	}
}
