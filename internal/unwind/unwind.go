// Package unwind makes unwind metadata follow rewritten code: ARM's exception
// index and table, DWARF call frame information, the call-site tables of C and
// C++ handlers, and the procedure descriptors of MIPS.
//
// [Parse] reads each table into entries, and each entry lays a claim on the
// code that it describes. [Tables.Describe] sums up the claims on a function.
// [Tables.Rewrite] has every claimant follow its code, then puts the tables
// back together and corrects the references to and between them.
package unwind

import (
	"debug/elf"
	"errors"
	"fmt"
	"strings"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/object"
)

// Tables is the unwind metadata of one object.
type Tables struct {
	file      *object.File
	abi       abi
	tables    []*table
	bySection map[*object.Section]*table
	byName    map[string][]*table
	claims    map[*object.Section][]claim
	immovable map[*object.Section]string
	rewritten bool

	// These are by code section: its index entries in ascending order, whether any of
	// those is not CANTUNWIND, its index if that has none, and its .pdr.
	indexed         map[*object.Section][]*indexEntry
	hasOpcodes      map[*object.Section]bool
	emptyIndexes    map[*object.Section]*table
	procedureTables map[*object.Section]*table
}

// A format is a kind of table.
type format uint8

const (
	notATable format = iota
	armIndex
	armHandlers
	gccHandlers
	ehFrame
	debugFrame
	procedures
)

func formatOf(s *object.Section) format {
	named := func(prefix string) bool { return strings.HasPrefix(s.Name, prefix) }
	switch {
	case isCode(s):
		return notATable
	case s.Type == elfext.ARMIndex:
		return armIndex
	case named(".ARM.extab"), named(".gnu.linkonce.armextab."):
		return armHandlers
	case named(".gcc_except_table"):
		return gccHandlers
	case s.Name == ".eh_frame":
		return ehFrame
	case s.Name == ".debug_frame":
		return debugFrame
	case s.Name == ".pdr":
		return procedures
	}
	return notATable
}

func isCode(s *object.Section) bool { return s != nil && s.Flags&elf.SHF_EXECINSTR != 0 }

// Owns reports whether Rewrite takes care of the section's references to code.
func Owns(s *object.Section) bool { return formatOf(s) != notATable }

// Parse reads the tables of f, which must not have changed yet. It cannot fail:
// what it does not understand holds the code concerned, as Describe reports.
func Parse(f *object.File) *Tables {
	t := &Tables{
		file:      f,
		abi:       abi{order: f.Order, mips: f.Machine == elf.EM_MIPS},
		bySection: map[*object.Section]*table{},
		claims:    map[*object.Section][]claim{},
		immovable: map[*object.Section]string{},
		byName:    map[string][]*table{},

		indexed:         map[*object.Section][]*indexEntry{},
		hasOpcodes:      map[*object.Section]bool{},
		emptyIndexes:    map[*object.Section]*table{},
		procedureTables: map[*object.Section]*table{},
	}
	for _, s := range f.Sections {
		if Owns(s) {
			t.addTable(s)
		}
	}
	if len(t.tables) == 0 {
		return t
	}
	if f.Type != elf.ET_REL {
		for _, s := range f.Sections {
			t.immovable[s] = "the unwind tables of a linked file have no relocations"
		}
		return t
	}

	for _, tab := range t.tables {
		tab.freeze(tab.parse())
	}
	t.freezeReferenced()
	t.parseHandlers()
	t.claimIndexed()
	for _, tab := range t.tables {
		if tab.frozen != nil {
			t.immobilize(tab)
			continue
		}
		t.claimFrames(tab)
		t.claimProcedures(tab)
		t.claimStrays(tab)
	}
	for _, claims := range t.claims {
		sortClaims(claims)
	}
	return t
}

func (t *Tables) addTable(s *object.Section) *table {
	tab := &table{abi: t.abi, section: s, format: formatOf(s), data: s.Data}
	t.tables = append(t.tables, tab)
	t.bySection[s], t.byName[s.Name] = tab, append(t.byName[s.Name], tab)
	return tab
}

// freezeReferenced freezes the tables that are addressed by offset from a place
// that Rewrite does not correct. A named symbol is no such case: it moves along.
func (t *Tables) freezeReferenced() {
	freezeTargets := func(from *object.Section, byName bool) {
		for _, r := range from.Relocs {
			if r.Symbol == nil || r.Type == relocNone || r.Symbol.Type != elf.STT_SECTION && !byName {
				continue
			}
			if tab := t.bySection[r.Symbol.Section]; tab != nil {
				tab.freeze(errors.New("referred to from " + from.Name))
			}
		}
	}
	for _, s := range t.file.Sections {
		if !Owns(s) {
			freezeTargets(s, false)
		}
	}
	for _, tab := range t.tables {
		if tab.frozen != nil {
			freezeTargets(tab.section, true)
		}
	}
}

// immobilize holds all the code that a frozen table may describe.
func (t *Tables) immobilize(tab *table) {
	why := fmt.Sprintf("%s: %v", tab.section.Name, tab.frozen)
	if tab.format == armIndex && isCode(tab.section.Link) {
		t.immovable[tab.section.Link] = why
	}
	for _, r := range tab.section.Relocs {
		if r.Symbol != nil && isCode(r.Symbol.Section) {
			t.immovable[r.Symbol.Section] = why
		}
	}
}

// claimStrays holds the code that a table refers to for an unknown purpose.
func (t *Tables) claimStrays(tab *table) {
	for _, r := range tab.refs {
		if !r.understood && isCode(r.to.section) && !r.namesFunction() {
			t.addClaim(r.to, claim{
				length: 1,
				traits: traits{obstacle: tab.section.Name + " holds an address inside the function"},
			})
		}
	}
}
