// Package dwarfedit makes an object's DWARF follow code that was rewritten.
//
// Everything in DWARF that depends on layout can change size: a scope whose
// blocks were reordered needs a range list, and a variable that now moves needs
// a location list. So nothing is patched. The units, their abbreviations, their
// lists and the line tables are written anew, and the sections that point into
// those are copied with their pointers renewed. Call frame information is not
// handled here.
package dwarfedit

import (
	"bytes"
	"debug/elf"
	"fmt"
	"strings"

	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
)

// Info is the debug information of an object as it was before any change.
type Info struct {
	// IsSaveSlot, if set, tells whether the input kept one of the caller's
	// registers at an offset from the frame address, at an old offset in s.
	IsSaveSlot func(s *object.Section, at uint32, fromCFA int64) bool

	file *object.File
	// described holds the code sections that debug information refers to.
	described map[*object.Section]bool
	// inStabs holds those that stabs refer to. That holds them, but no other code.
	inStabs map[*object.Section]bool
	// oldCode keeps those sections' bytes on ARM, to tell how long each call was.
	oldCode map[*object.Section][]byte
	// problem, if set, is why nothing can be rewritten.
	problem error

	data       *dwarfobj.Data
	lineTables []*lineTable
	lineTable  map[dwarfobj.Place]*lineTable
	arangeSets []arangeSet
	indexes    []index
	// decoder holds the expressions of the attribute in hand.
	decoder dwarfobj.Decoder
	// listItems counts the ranges and operations in lists, once for each entry that uses them.
	listItems int
}

// Parse reads an object's debug information. Call it before anything changes.
// What it cannot read, it reports through Obstacle.
func Parse(f *object.File, load dwarfobj.Loader) *Info {
	info := &Info{
		file:      f,
		described: map[*object.Section]bool{},
		inStabs:   map[*object.Section]bool{},
		oldCode:   map[*object.Section][]byte{},
		lineTable: map[dwarfobj.Place]*lineTable{},
	}
	for _, s := range f.Sections {
		described := info.described
		if roleOf(s) == roleStabs {
			described = info.inStabs
		} else if roleOf(s) == roleNone {
			continue
		}
		var last *object.Section
		for _, reloc := range s.Relocs {
			if sym := reloc.Symbol; sym != nil && sym.Section != last && isCode(sym.Section) {
				described[sym.Section], last = true, sym.Section
			}
		}
	}
	if len(info.described) > 0 {
		info.problem = info.parse(load)
	}
	if info.problem == nil && f.Machine == elf.EM_ARM {
		for s := range info.described {
			info.oldCode[s] = bytes.Clone(s.Data)
		}
	}
	return info
}

// Obstacle says why the code in a section must not change, or returns "".
func (i *Info) Obstacle(s *object.Section) string {
	switch {
	case i.inStabs[s]:
		return "stabs"
	case i.problem != nil && i.described[s]:
		return i.problem.Error()
	}
	return ""
}

func (i *Info) parse(load dwarfobj.Loader) (err error) {
	for _, s := range i.file.Sections {
		if err := i.checkFormat(s); err != nil {
			return err
		}
	}
	if i.data, err = load(); err != nil {
		return err
	}
	for _, s := range i.file.Sections {
		r := i.data.Open(dwarfobj.Place{Section: s})
		switch roleOf(s) {
		case roleLines:
			for r.More() {
				table := readLineTable(i.data, &r)
				i.lineTables, i.lineTable[table.start] = append(i.lineTables, table), table
			}
		case roleAranges:
			for r.More() {
				i.arangeSets = append(i.arangeSets, readArangeSet(i.data, &r))
			}
		case roleIndex:
			i.indexes = append(i.indexes, readIndex(i.data, &r))
		default:
			continue
		}
		if err := r.Err(); err != nil {
			return err
		}
	}
	return i.checkReferences()
}

// checkFormat rejects a section that this package cannot even start to read.
func (i *Info) checkFormat(s *object.Section) error {
	switch roleOf(s) {
	case roleNone, roleStabs:
		return nil
	case roleForeign:
		return fmt.Errorf("debug format of %s", s.Name)
	}
	for _, reloc := range s.Relocs {
		if !isWordReloc(i.file.Machine, reloc.Type) {
			return fmt.Errorf("relocation type %d in %s", reloc.Type, s.Name)
		}
	}
	return nil
}

func isWordReloc(machine elf.Machine, kind uint32) bool {
	if machine == elf.EM_MIPS {
		kind := elf.R_MIPS(kind)
		return kind == elf.R_MIPS_NONE || kind == elf.R_MIPS_32 || kind == elf.R_MIPS_TLS_DTPREL32
	}
	switch elf.R_ARM(kind) {
	case elf.R_ARM_NONE, elf.R_ARM_ABS32, elf.R_ARM_SBREL32, elf.R_ARM_TLS_LDO32:
		return true
	}
	return false
}

func isCode(s *object.Section) bool { return s != nil && s.Flags&elf.SHF_EXECINSTR != 0 }

// role is what Rewrite does with a section.
type role uint8

const (
	roleNone    role = iota // not this package's concern
	roleForeign             // debug information in another format
	roleStabs               // left as it is
	roleUnits
	roleAbbrevs
	roleLists
	roleLines
	roleAranges
	roleIndex     // copied, with its offsets of entries renewed
	roleAddresses // copied, with its pointers to code renewed
	roleOpaque    // copied, with its pointers to units and line tables renewed
)

func roleOf(s *object.Section) role {
	if s == nil || s.Flags&elf.SHF_ALLOC != 0 {
		return roleNone
	}
	switch s.Name {
	case ".debug_frame":
		return roleNone
	case ".debug_info", ".debug_types":
		return roleUnits
	case ".debug_abbrev":
		return roleAbbrevs
	case ".debug_loc", ".debug_loclists", ".debug_ranges", ".debug_rnglists":
		return roleLists
	case ".debug_line":
		return roleLines
	case ".debug_aranges":
		return roleAranges
	case ".debug_names", ".debug_pubnames", ".debug_pubtypes", ".debug_gnu_pubnames", ".debug_gnu_pubtypes":
		return roleIndex
	case ".debug_addr":
		return roleAddresses
	case ".debug", ".line":
		return roleForeign
	}
	switch {
	case strings.HasPrefix(s.Name, ".debug_"):
		return roleOpaque
	case strings.HasPrefix(s.Name, ".stab"):
		return roleStabs
	case strings.HasPrefix(s.Name, ".zdebug_"), strings.HasPrefix(s.Name, ".apple_"):
		return roleForeign
	}
	return roleNone
}
