package program

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/zrelink/zrelink/internal/object"
)

// FindSources sets the Source of every piece that DWARF accounts for. Until then only
// local symbols have one, from the symbol table. Damaged DWARF is an error only for the
// caller to mention: the other objects are still read.
func (p *Program) FindSources() (err error) {
	for _, o := range p.Objects {
		if failure := o.findSources(); failure != nil && err == nil {
			err = fmt.Errorf("%s: source files are missing, as DWARF cannot be read: %w", cmp.Or(o.Member, p.Name), failure)
		}
	}
	return err
}

// span is addresses that one source file accounts for. A variable gives only its first.
type span struct {
	start, end uint64
	// entry is in the unit whose name is source.
	entry  dwarf.Offset
	source string
}

func (o *Object) findSources() error {
	var units []string
	var spans []span
	data, err := o.dwarf()
	if data != nil {
		units, spans, err = o.readUnits(data)
	}
	if len(units) == 0 {
		for _, sym := range o.File.Symbols {
			if sym.Type == elf.STT_FILE {
				units = append(units, sym.Name)
			}
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	// The symbol table has no folders, so its names take those of the units where they can.
	byBase := map[string]string{}
	for _, unit := range units {
		if old, seen := byBase[path.Base(unit)]; seen && old != unit {
			unit = path.Base(unit)
		}
		byBase[path.Base(unit)] = unit
	}
	for _, s := range o.Sections {
		for _, piece := range s.Pieces {
			address := uint64(piece.Address())
			if piece.Kind == Code {
				address |= 1 // DWARF may have the Thumb bit
			}
			i := sort.Search(len(spans), func(i int) bool { return spans[i].start > address }) - 1
			switch {
			case !o.Program.Linked && len(units) == 1:
				piece.Source = units[0]
			case i >= 0 && address < spans[i].end && spans[i].source != "":
				piece.Source = spans[i].source
			default:
				piece.Source = cmp.Or(byBase[piece.Source], piece.Source)
			}
		}
	}
	return err
}

// dwarf is the object's debug information with its relocations applied, or nil.
func (o *Object) dwarf() (*dwarf.Data, error) {
	sections := map[string][]byte{}
	for _, s := range o.File.Sections {
		if name, ok := strings.CutPrefix(s.Name, ".debug_"); ok && s.Group == nil && slices.Contains(dwarfSections, name) {
			var err error
			if sections[name], err = o.relocated(s); err != nil {
				return nil, err
			}
		}
	}
	if len(sections["info"]) == 0 {
		return nil, nil
	}
	data, err := dwarf.New(sections["abbrev"], nil, nil, sections["info"], nil, nil, sections["ranges"], sections["str"])
	for name, contents := range sections {
		if err == nil {
			err = data.AddSection(".debug_"+name, contents)
		}
	}
	if err != nil {
		return nil, err
	}
	return data, nil
}

var dwarfSections = strings.Fields("abbrev info ranges str addr line_str str_offsets rnglists")

func (o *Object) relocated(s *object.Section) ([]byte, error) {
	refs, err := o.target.ReadRefs(s)
	if len(refs) == 0 {
		return s.Data, err
	}
	data := slices.Clone(s.Data)
	for _, ref := range refs {
		if ref.Symbol == nil || o.target.IsMarker(ref.Type) || int(ref.Offset)+4 > len(data) {
			continue
		}
		value := ref.Symbol.Value + uint32(ref.Addend)
		if placed := o.Program.placed[ref.Symbol.Section]; placed != nil {
			value += placed.Address
		}
		o.File.Order.PutUint32(data[ref.Offset:], value)
	}
	return data, nil
}

// readUnits finds the names of the compiled files, and the addresses of each.
func (o *Object) readUnits(data *dwarf.Data) (units []string, spans []span, err error) {
	var starts []dwarf.Offset
	var addresses, table []byte // .debug_addr, and the unit's part of it
	if i := slices.IndexFunc(o.File.Sections, func(s *object.Section) bool { return s.Name == ".debug_addr" }); i >= 0 {
		addresses, _ = o.relocated(o.File.Sections[i]) // dwarf has met any error
	}
	for reader := data.Reader(); err == nil; {
		var entry *dwarf.Entry
		if entry, err = reader.Next(); entry == nil {
			break
		}
		var ranges [][2]uint64
		switch entry.Tag {
		case dwarf.TagCompileUnit, dwarf.TagSkeletonUnit:
			base, _ := entry.Val(dwarf.AttrAddrBase).(int64)
			units, starts, table = append(units, sourceName(entry)), append(starts, entry.Offset), addresses[min(uint64(base), uint64(len(addresses))):]
			if sourceName(entry) != "" {
				ranges, err = data.Ranges(entry)
			}
		case dwarf.TagSubprogram:
			if len(units) > 0 && units[len(units)-1] == "" {
				ranges, err = data.Ranges(entry)
			}
		case dwarf.TagVariable:
			location, _ := entry.Val(dwarf.AttrLocation).([]byte)
			if address, ok := o.staticAddress(location, table); ok {
				ranges = [][2]uint64{{address, address + 1}}
			}
		case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType, dwarf.TagEnumerationType, dwarf.TagSubroutineType:
			reader.SkipChildren()
		}
		for _, r := range ranges {
			// Link-time optimisation puts all code in a unit with no name, and refers to the real ones.
			origin, _ := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
			if o.isKept(r[0], r[1]) {
				spans = append(spans, span{start: r[0], end: r[1], entry: cmp.Or(origin, entry.Offset)})
			}
		}
	}
	for i := range spans {
		if unit := sort.Search(len(starts), func(j int) bool { return starts[j] > spans[i].entry }) - 1; unit >= 0 {
			spans[i].source = units[unit]
		}
	}
	return units, spans, err
}

// isKept reports whether DWARF's addresses are still those of something. Linkers give
// what they discard the address 0, where a microcontroller has its flash.
func (o *Object) isKept(start, end uint64) bool {
	piece := o.Program.At(uint32(start))
	return piece != nil && (start > 1 || piece.Kind == Code && end >= uint64(piece.End))
}

// staticAddress reads a location that is only an address.
func (o *Object) staticAddress(location, table []byte) (uint64, bool) {
	const opAddr, opAddrX = 0x03, 0xa1
	switch {
	case len(location) == 5 && location[0] == opAddr:
		return uint64(o.File.Order.Uint32(location[1:])), true
	case len(location) > 1 && location[0] == opAddrX:
		if index, size := binary.Uvarint(location[1:]); size > 0 && index < uint64(len(table)/4) {
			return uint64(o.File.Order.Uint32(table[4*index:])), true
		}
	}
	return 0, false
}

// sourceName is a unit's file, from the folder that it was compiled in if it lies there.
func sourceName(unit *dwarf.Entry) string {
	slashed := func(attr dwarf.Attr) string {
		text, _ := unit.Val(attr).(string)
		return strings.ReplaceAll(text, `\`, "/")
	}
	name := cmp.Or(slashed(dwarf.AttrName), slashed(dwarf.AttrDwoName))
	if name == "" || name == "<artificial>" {
		return ""
	}
	name = strings.TrimPrefix(path.Clean(name), path.Clean(slashed(dwarf.AttrCompDir))+"/")
	for strings.HasPrefix(name, "../") { // which says only where the build's folder was
		name = name[len("../"):]
	}
	return name
}
