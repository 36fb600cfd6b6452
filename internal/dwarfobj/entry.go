package dwarfobj

import (
	"debug/dwarf"
	"fmt"

	"github.com/zrelink/zrelink/internal/object"
)

// Entry is a debugging information entry.
type Entry struct {
	Unit   *Unit
	Abbrev *Abbrev
	Tag    dwarf.Tag
	// Offset is from the start of the unit, and Index is into its Entries.
	Offset uint32
	Index  int
	Attrs  []Attr
	// Child is the first child, and Next the following sibling.
	Parent, Child, Next *Entry
}

// Attr is an attribute as it was encoded.
type Attr struct {
	Name dwarf.Attr
	Form Form
	// Value is the number that the form holds, or the length of a block or an
	// inline string, whose bytes start at Pos in the section.
	Value uint64
	Pos   uint32
	Reloc *object.Reloc
}

// maxIndirection bounds chains of references, which damage can make circular.
const maxIndirection = 64

// Word returns the value of an attribute of 4 bytes.
func (a *Attr) Word() Word { return Word{uint32(a.Value), a.Reloc} }

// Attr returns the entry's own attribute of that name, or nil.
func (e *Entry) Attr(name dwarf.Attr) *Attr {
	for i := range e.Attrs {
		if e.Attrs[i].Name == name {
			return &e.Attrs[i]
		}
	}
	return nil
}

// Flag reports whether the entry has a flag, and it is set.
func (e *Entry) Flag(name dwarf.Attr) bool {
	a := e.Attr(name)
	return a != nil && a.Value != 0
}

// Constant returns an attribute that is an integer.
func (e *Entry) Constant(name dwarf.Attr) (uint64, bool) {
	if a := e.Attr(name); a != nil && a.Form.IsConstant() {
		return a.Value, true
	}
	return 0, false
}

// Text returns an attribute that is a string, or "".
func (e *Entry) Text(name dwarf.Attr) string {
	a, d := e.Attr(name), e.Unit.Data
	if a == nil {
		return ""
	}
	var at Place
	switch a.Form {
	case FormString:
		at = Place{e.Unit.Start.Section, a.Pos}
	case FormStrp, FormLineStrp:
		at = d.Resolve(a.Word())
	case FormStrx, FormStrx1, FormStrx2, FormStrx3, FormStrx4:
		w, _, _ := e.Unit.tableWord(dwarf.AttrStrOffsetsBase, a.Value)
		at = d.Resolve(w)
	}
	r := d.Open(at)
	return string(r.CString())
}

// Ref returns the entry that an attribute refers to, or nil.
func (e *Entry) Ref(name dwarf.Attr) *Entry {
	if a := e.Attr(name); a != nil {
		return e.Unit.Target(a)
	}
	return nil
}

// Origin returns the abstract instance or declaration that the entry completes, or nil.
func (e *Entry) Origin() *Entry {
	if origin := e.Ref(dwarf.AttrAbstractOrigin); origin != nil {
		return origin
	}
	return e.Ref(dwarf.AttrSpecification)
}

// Lineage returns the entry and its origins, nearest first. It is nil if one of
// them is missing, so that part of what describes the entry is unknown.
func (e *Entry) Lineage() []*Entry {
	lineage := make([]*Entry, 0, 3)
	for ; e != nil && len(lineage) < maxIndirection; e = e.Origin() {
		lineage = append(lineage, e)
		if e.Attr(dwarf.AttrAbstractOrigin) == nil && e.Attr(dwarf.AttrSpecification) == nil {
			return lineage
		}
	}
	return nil
}

// IsCallSite reports whether the entry describes a call.
func (e *Entry) IsCallSite() bool { return e.Tag == dwarf.TagCallSite || e.Tag == TagGNUCallSite }

// Target returns the entry that a reference names, or nil.
func (u *Unit) Target(a *Attr) *Entry {
	switch {
	case a.Form.IsUnitRef():
		return u.EntryAt(a.Value)
	case a.Form == FormRefAddr:
		return u.Data.EntryAt(u.Data.Resolve(a.Word()))
	case a.Form == FormRefSig8:
		if other := u.Data.typeUnits[a.Value]; other != nil {
			return other.EntryAt(uint64(other.TypeOffset))
		}
	}
	return nil
}

// Block returns a reader of the bytes of a block or an inline string.
func (u *Unit) Block(a *Attr) Reader {
	r := u.Data.Open(Place{u.Start.Section, a.Pos})
	return r.Sub(a.Value)
}

// Address returns the value of an attribute whose form IsAddress.
func (u *Unit) Address(a *Attr) (Word, error) {
	if a.Form == FormAddr {
		return a.Word(), nil
	}
	w, _, err := u.tableWord(dwarf.AttrAddrBase, a.Value)
	return w, err
}

// tableWord reads a word from the table that an attribute of the root locates.
func (u *Unit) tableWord(base dwarf.Attr, index uint64) (w Word, table Place, err error) {
	a := u.Root().Attr(base)
	if a == nil || index >= 1<<28 {
		return Word{}, Place{}, fmt.Errorf("bad index in the unit at %v", u.Start)
	}
	table = u.Data.Resolve(a.Word())
	r := u.Data.Open(table.Plus(uint32(index) * AddressSize))
	w = r.Word()
	return w, table, r.Err()
}
