package dwarfobj

import (
	"bytes"
	"debug/dwarf"
	"fmt"
)

// Entry is a debugging information entry.
type Entry struct {
	Unit *Unit
	Tag  dwarf.Tag
	// Offset is from the start of the unit, and Index counts its entries.
	Offset, Index uint32
	// These are indexes into the unit's arrays. The root is no sibling, so next is 0 for none.
	parent, next, firstAttr uint32
}

// Attr is an attribute as it was encoded. There are many, so it holds no pointer.
type Attr struct {
	// Value is the number that the form holds, or the length of a block or an inline string.
	Value uint64
	Name  dwarf.Attr
	// pos is where the value starts in the section, and reloc is the index of the first
	// relocation from there on.
	pos, reloc uint32
	Form       Form
	link       link
}

// link is what the relocation of an attribute points to.
type link uint8

const (
	notLinked link = iota
	toLocations
	toRanges
	toOther
)

// maxIndirection bounds chains of references, which damage can make circular.
const maxIndirection = 64

// IsRelocated reports whether the attribute is a word that the linker completes.
func (a *Attr) IsRelocated() bool { return a.link != notLinked }

// Word returns the value of an attribute of 4 bytes.
func (u *Unit) Word(a *Attr) Word {
	if !a.IsRelocated() {
		return Word{Value: uint32(a.Value)}
	}
	return Word{uint32(a.Value), &u.section.relocs[a.reloc]}
}

// Parent is nil for the root.
func (e *Entry) Parent() *Entry {
	if e.Index == 0 {
		return nil
	}
	return &e.Unit.entries[e.parent]
}

// Child returns the first child, or nil.
func (e *Entry) Child() *Entry {
	if after := e.Unit.entries[e.Index+1:]; len(after) > 0 && after[0].parent == e.Index {
		return &after[0]
	}
	return nil
}

// Next returns the following sibling, or nil.
func (e *Entry) Next() *Entry {
	if e.next == 0 {
		return nil
	}
	return &e.Unit.entries[e.next]
}

// Attrs returns the entry's own attributes.
func (e *Entry) Attrs() []Attr {
	u := e.Unit
	if after := u.entries[e.Index+1:]; len(after) > 0 {
		return u.attrs[e.firstAttr:after[0].firstAttr]
	}
	return u.attrs[e.firstAttr:]
}

// Attr returns the entry's own attribute of that name, or nil.
func (e *Entry) Attr(name dwarf.Attr) *Attr {
	attrs := e.Attrs()
	for i := range attrs {
		if attrs[i].Name == name {
			return &attrs[i]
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

// maxText bounds the work on one string, which any number of entries may share.
const maxText = 16 << 10

// Text returns an attribute that is a string, or "". It stops after 16 KiB.
func (e *Entry) Text(name dwarf.Attr) string {
	a, u := e.Attr(name), e.Unit
	if a == nil {
		return ""
	}
	var at Place
	switch a.Form {
	case FormString:
		at = Place{u.Start.Section, a.pos}
	case FormStrp, FormLineStrp:
		at = u.Data.Resolve(u.Word(a))
	case FormStrx, FormStrx1, FormStrx2, FormStrx3, FormStrx4:
		w, _, _ := u.tableWord(dwarf.AttrStrOffsetsBase, a.Value)
		at = u.Data.Resolve(w)
	}
	if at.Section == nil || at.Offset >= uint32(len(at.Section.Data)) {
		return ""
	}
	rest := at.Section.Data[at.Offset:]
	text, _, _ := bytes.Cut(rest[:min(len(rest), maxText)], []byte{0})
	return string(text)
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
		return u.Data.EntryAt(u.Data.Resolve(u.Word(a)))
	case a.Form == FormRefSig8:
		if other := u.Data.typeUnits[a.Value]; other != nil {
			return other.EntryAt(uint64(other.TypeOffset))
		}
	}
	return nil
}

// Block returns a reader of the bytes of a block or an inline string.
func (u *Unit) Block(a *Attr) Reader {
	r := u.section
	r.data, r.pos, r.nextReloc = r.data[:a.pos+uint32(a.Value)], a.pos, int(a.reloc)
	return r
}

// Address returns the value of an attribute whose form IsAddress.
func (u *Unit) Address(a *Attr) (Word, error) {
	if a.Form == FormAddr {
		return u.Word(a), nil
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
	table = u.Data.Resolve(u.Word(a))
	r := u.Data.Open(table.Plus(uint32(index) * AddressSize))
	w = r.Word()
	return w, table, r.Err()
}
