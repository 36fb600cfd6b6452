package dwarfobj

import (
	"debug/dwarf"
	"slices"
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
	// Entries is in file order, so it starts with the root. It is never empty.
	Entries []*Entry
	offsets []uint32 // of Entries, packed for searching
}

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
	// An attribute may take no room, and abbreviation tables may overlap. Compilers
	// average one attribute in four bytes.
	maxAttrsPerByte = 4
)

// spend counts attributes against the file's allowance.
func (d *Data) spend(r *Reader, attrs int) {
	if d.allowance -= attrs; d.allowance < 0 {
		r.Failf("too many attributes")
	}
}

// Abbrev is the shape of an entry. Its Attrs hold only implicit values.
type Abbrev struct {
	Tag      dwarf.Tag
	Children bool
	Attrs    []Attr
}

type abbrevTable map[uint64]*Abbrev

// Root returns the entry that describes the unit itself.
func (u *Unit) Root() *Entry { return u.Entries[0] }

// EntryAt returns the entry at an offset from the unit's start, or nil.
func (u *Unit) EntryAt(offset uint64) *Entry {
	i, found := slices.BinarySearch(u.offsets, uint32(offset))
	if !found || offset>>32 != 0 {
		return nil
	}
	return u.Entries[i]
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
	u.readEntries(&r, abbrevs)
	if len(u.Entries) == 0 {
		r.Failf("empty unit")
	} else if u.Root().Attr(AttrGNUDwoName) != nil {
		r.Failf("split DWARF")
	}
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
		abbrev := &Abbrev{Tag: dwarf.Tag(r.ULEB()), Children: r.Byte() != 0}
		for {
			a := Attr{Name: dwarf.Attr(r.ULEB()), Form: Form(min(r.ULEB(), 0xffff))}
			if a.Name == 0 && a.Form == 0 {
				break
			}
			if a.Form == FormImplicitConst {
				a.Value = uint64(r.SLEB())
			}
			if abbrev.Attrs = append(abbrev.Attrs, a); len(abbrev.Attrs) > maxAttrs {
				r.Failf("too many attributes")
			}
		}
		d.spend(&r, 1+len(abbrev.Attrs))
		table[code] = abbrev
	}
	d.abbrevs[at] = table
	return table, r.Err()
}

func (u *Unit) readEntries(r *Reader, abbrevs abbrevTable) {
	var (
		entries          slab[Entry]
		attrs            slab[Attr]
		parent, previous *Entry
		depth            int
	)
	for r.More() {
		offset := r.pos - u.Start.Offset
		code := r.ULEB()
		if code == 0 {
			if parent != nil {
				parent, previous, depth = parent.Parent, parent, depth-1
			}
			continue
		}
		abbrev := abbrevs[code]
		if abbrev == nil || depth > maxNesting || parent == nil && previous != nil {
			r.Failf("damaged entry")
			return
		}
		u.Data.spend(r, len(abbrev.Attrs))
		e := &entries.take(1)[0]
		*e = Entry{Unit: u, Abbrev: abbrev, Tag: abbrev.Tag, Offset: offset, Index: len(u.Entries), Parent: parent}
		e.Attrs = attrs.take(len(abbrev.Attrs))
		for i, a := range abbrev.Attrs {
			if name := a.Name; a.Form != FormImplicitConst {
				a = r.Value(a.Form)
				a.Name = name
			}
			e.Attrs[i] = a
		}
		u.Entries, u.offsets = append(u.Entries, e), append(u.offsets, offset)
		if previous != nil {
			previous.Next = e
		} else if parent != nil {
			parent.Child = e
		}
		previous = e
		if abbrev.Children {
			parent, previous, depth = e, nil, depth+1
		}
	}
}

// slab hands out many small slices from few allocations.
type slab[T any] struct {
	free []T
	size int
}

func (s *slab[T]) take(n int) []T {
	if len(s.free) < n {
		s.size = min(2*s.size+16, 4096)
		s.free = make([]T, max(n, s.size))
	}
	taken := s.free[:n:n]
	s.free = s.free[n:]
	return taken
}
