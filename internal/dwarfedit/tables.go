package dwarfedit

import (
	"strings"

	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
)

// This file handles the tables that find a unit by address or an entry by name.

// arangeSet is the code of one unit, as .debug_aranges lists it.
type arangeSet struct {
	section *object.Section
	unit    *dwarfobj.Unit
	ranges  []dwarfobj.Range
}

const (
	arangesVersion = 2
	// arangesPadding follows the header, to align the pairs of words.
	arangesPadding = 4
)

func readArangeSet(data *dwarfobj.Data, section *dwarfobj.Reader) arangeSet {
	set := arangeSet{section: section.Place().Section}
	r := section.Contribution()
	version := r.Fixed(2)
	set.unit = readUnitPointer(data, &r)
	if version != arangesVersion || r.Byte() != dwarfobj.AddressSize || r.Byte() != 0 {
		r.Failf("unknown kind of address table")
	}
	for r.Fixed(arangesPadding); r.More(); {
		begin := data.Resolve(r.Word())
		if length := uint32(r.Fixed(4)); begin.Offset+length > begin.Offset {
			set.ranges = append(set.ranges, dwarfobj.Range{Section: begin.Section, Begin: begin.Offset, End: begin.Offset + length})
		}
	}
	section.Fail(r.Err())
	return set
}

func (r *rewriter) writeAranges() {
	for _, set := range r.arangeSets {
		b := r.bufferFor(set.section)
		start := b.beginLength(4)
		b.fixed(2, arangesVersion)
		b.reference(sectionOffset, set.unit, nil)
		b.bytes(dwarfobj.AddressSize, 0)
		b.fixed(arangesPadding, 0)
		for _, code := range r.withRoutines(set.unit, r.newRanges(set.ranges)) {
			b.pointer(code.Start())
			b.fixed(4, uint64(code.End-code.Begin))
		}
		b.fixed(2*dwarfobj.AddressSize, 0)
		b.endLength(start, 4)
	}
}

func readUnitPointer(data *dwarfobj.Data, r *dwarfobj.Reader) *dwarfobj.Unit {
	at := data.Resolve(r.Word())
	u := data.UnitAt(at)
	if u == nil || u.Start != at {
		r.Failf("dangling reference to a unit")
	}
	return u
}

// index is a table of names. It keeps its layout, and only these fields change.
type index struct {
	section *object.Section
	fixups  []fixup
}

func readIndex(data *dwarfobj.Data, section *dwarfobj.Reader) index {
	x := index{section: section.Place().Section}
	for section.More() {
		r := section.Contribution()
		if x.section.Name == ".debug_names" {
			x.readNames(data, &r)
		} else {
			x.readPublicNames(data, &r)
		}
		section.Fail(r.Err())
	}
	return x
}

// noteEntry records that the field at an offset holds the offset of an entry.
func (x *index) noteEntry(r *dwarfobj.Reader, at uint32, u *dwarfobj.Unit, offset uint64) {
	if u == nil || u.EntryAt(offset) == nil {
		r.Failf("dangling reference to an entry")
		return
	}
	x.fixups = append(x.fixups, fixup{at: at, kind: unitOffset, unit: u, entry: u.EntryAt(offset)})
}

func (x *index) readPublicNames(data *dwarfobj.Data, r *dwarfobj.Reader) {
	r.Fixed(2) // version
	u := readUnitPointer(data, r)
	x.fixups = append(x.fixups, fixup{at: r.Place().Offset, kind: unitSize, unit: u})
	for r.Fixed(4); r.More(); r.CString() {
		at, offset := r.Place().Offset, r.Fixed(4)
		if offset == 0 {
			return
		}
		x.noteEntry(r, at, u, offset)
		if strings.HasPrefix(x.section.Name, ".debug_gnu_") {
			r.Byte() // the kind of name
		}
	}
}

// The DW_IDX codes that locate an entry.
const (
	indexCompileUnit = 1
	indexTypeUnit    = 2
	indexEntryOffset = 3
)

type indexField struct {
	code uint64
	form dwarfobj.Form
}

func (x *index) readNames(data *dwarfobj.Data, r *dwarfobj.Reader) {
	if r.Fixed(2) != 5 || r.Fixed(2) != 0 {
		r.Failf("unknown kind of name index")
	}
	compileUnits, typeUnits, foreignUnits := r.Fixed(4), r.Fixed(4), r.Fixed(4)
	buckets, names, abbrevsSize := r.Fixed(4), r.Fixed(4), r.Fixed(4)
	r.Sub(r.Fixed(4)) // augmentation
	var units []*dwarfobj.Unit
	for uint64(len(units)) < compileUnits+typeUnits && r.More() {
		units = append(units, readUnitPointer(data, r))
	}
	r.Sub(8*foreignUnits + 4*buckets + 4*names*min(buckets, 1) + 8*names) // up to the offsets of entries
	abbrevs := readIndexAbbrevs(r, abbrevsSize)

	for r.More() {
		code := r.ULEB()
		fields, ok := abbrevs[code]
		if !ok && code != 0 {
			r.Failf("damaged name index")
		}
		var unit uint64
		var offset dwarfobj.Attr
		var offsetEnd uint32
		for _, field := range fields {
			switch value := r.Value(field.form); field.code {
			case indexCompileUnit:
				unit = value.Value
			case indexTypeUnit:
				unit = compileUnits + value.Value
			case indexEntryOffset:
				offset, offsetEnd = value, r.Place().Offset
			}
		}
		if offset.Form == dwarfobj.FormRef4 && unit < uint64(len(units)) {
			x.noteEntry(r, offsetEnd-4, units[unit], offset.Value)
		} else if offset.Form != 0 {
			r.Failf("unknown kind of name index entry")
		}
	}
}

// maxIndexFields bounds the work on an entry, since a field may take no room.
const maxIndexFields = 32

func readIndexAbbrevs(index *dwarfobj.Reader, size uint64) map[uint64][]indexField {
	r, abbrevs := index.Sub(size), map[uint64][]indexField{}
	for code := r.ULEB(); code != 0; code = r.ULEB() {
		r.ULEB() // tag
		var fields []indexField
		for {
			field := indexField{r.ULEB(), dwarfobj.Form(r.ULEB())}
			if field == (indexField{}) {
				break
			}
			fields = append(fields, field)
		}
		if abbrevs[code] = fields; len(fields) > maxIndexFields {
			index.Failf("damaged name index")
		}
	}
	return abbrevs
}
