package verify

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/unwind"
	"github.com/zrelink/zrelink/internal/verify/arm"
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/mips"
)

// Side is one of the two versions.
type Side int

// The sides.
const (
	Old Side = iota
	New
)

// Pair is an object before and after.
type Pair struct {
	Files [2]*object.File
	Hints *Hints
	// Facts is what the old file's DWARF says. If it is nil, that is read.
	Facts *debuginfo.Facts
	// Pad returns the landing pad for a call that has its last byte at an offset. If it
	// is nil, the files' tables are read.
	Pad func(side Side, function int, offset uint32) (uint32, bool)
}

// Program is one or more pairs that are linked together. It does not change, so its
// functions may be checked at once.
type Program struct {
	units []*unit
	view  *linkage.View
	// sections and names are the sections of every file, and the definitions that a name
	// reaches from a file that did not use it before.
	sections map[*object.Section]*section
	names    map[string]*object.Symbol
	// process says that the program is a static Linux process, in which no function counts
	// on its caller for the global pointer.
	process bool
	// changed says that some function has been rewritten.
	changed bool
	// matched counts the sections that both sides have.
	matched uint32
	// lastID is that of the last section or function.
	lastID uint32
}

type unit struct {
	Pair
	*cpu.Machine
	index     int
	functions []*function
	// sections is the program's.
	sections map[*object.Section]*section
	// globals holds each side's symbols that are not local.
	globals [2]map[string]*object.Symbol
	// helpers holds the prototypes of the run-time routines that have been asked about.
	helpers sync.Map
}

// NewProgram reads pairs of files. The view is nil for an object on its own.
func NewProgram(pairs []Pair, view *linkage.View) (*Program, error) {
	p := &Program{view: view, sections: map[*object.Section]*section{}, names: map[string]*object.Symbol{}}
	for _, pair := range pairs {
		u := &unit{Pair: pair, index: len(p.units), sections: p.sections}
		if err := p.read(u); err != nil {
			return nil, err
		}
		p.units = append(p.units, u)
	}
	for _, u := range p.units {
		p.findNames(u)
	}
	for _, u := range p.units {
		p.findReferences(u)
	}
	p.process = view != nil && view.Static && p.names["__libc_start_main"] != nil
	return p, nil
}

func (p *Program) read(u *unit) (err error) {
	switch before, after := u.Files[Old], u.Files[New]; {
	case before.Machine != after.Machine || before.Order != after.Order || before.Flags != after.Flags:
		return errors.New("the files are for different processors")
	case before.Machine == elf.EM_MIPS:
		u.Machine = mips.New(before)
	case before.Machine != elf.EM_ARM:
		return fmt.Errorf("the architecture is %v, not ARM or MIPS", before.Machine)
	default:
		if u.Machine, err = arm.New(before); err != nil {
			return err
		}
	}
	for side, f := range u.Files {
		for _, s := range f.Sections {
			p.lastID++
			read := &section{Section: s, unit: u, side: Side(side), id: p.lastID}
			if p.sections[s] = read; isCompared(s) {
				if read.Code, err = u.ReadCode(s); err != nil {
					return err
				}
			}
		}
		p.readSymbols(u, Side(side))
	}
	if u.Facts == nil {
		if u.Facts = new(debuginfo.Facts); !u.Hints.NoDebugInfo {
			u.Facts = debuginfo.Read(u.Files[Old], debuginfo.ABI{MIPS: !u.Modes, HardFloat: u.HardFloat})
		}
	}
	if u.Pad == nil {
		u.Pad = u.readPads()
	}
	p.matchSections(u)
	return p.placeFunctions(u)
}

// isCompared reports whether a section is part of the program, and not of what describes it.
func isCompared(s *object.Section) bool {
	const registersUsed elf.SectionType = 0x70000006 // .reginfo
	return s.Flags&(elf.SHF_ALLOC|elf.SHF_EXECINSTR) != 0 && s.Type != registersUsed && !unwind.Owns(s)
}

func (p *Program) readSymbols(u *unit, side Side) {
	u.globals[side] = map[string]*object.Symbol{}
	for _, sym := range u.Files[side].Symbols {
		if s := p.sections[sym.Section]; side == New && s != nil && isFunction(sym) && strings.HasPrefix(sym.Name, "__zrelink_") {
			if s.routines == nil {
				s.routines = map[uint32]object.Symbol{}
			}
			s.routines[sym.Value&^1] = *sym
		}
		if sym.Bind != elf.STB_LOCAL {
			u.globals[side][sym.Name] = sym
		} else if name, _, _ := strings.Cut(sym.Name, "."); u.Modes && sym.Section != nil && len(name) == 2 && name[0] == '$' {
			s := p.sections[sym.Section]
			s.marks = append(s.marks, mark{sym.Value, name[1]})
		}
	}
	for _, s := range u.Files[side].Sections {
		slices.SortStableFunc(p.sections[s].marks, func(a, b mark) int { return cmp.Compare(a.offset, b.offset) })
	}
}

// matchSections pairs the sections that have one name, in order.
func (p *Program) matchSections(u *unit) {
	byName := map[string][]*object.Section{}
	for _, s := range u.Files[New].Sections {
		byName[s.Name] = append(byName[s.Name], s)
	}
	for _, s := range u.Files[Old].Sections {
		if same := byName[s.Name]; len(same) > 0 {
			before, after := p.sections[s], p.sections[same[0]]
			before.other, after.other, byName[s.Name] = after, before, same[1:]
			p.matched++
			before.ordinal, after.ordinal = p.matched, p.matched
		}
	}
	for _, s := range u.Files[New].Sections {
		p.sections[s].isCode = p.sections[s].other == nil && s.Flags&elf.SHF_EXECINSTR != 0
	}
}

func (p *Program) placeFunctions(u *unit) error {
	code := slices.DeleteFunc(slices.Clone(u.Files[Old].Sections), func(s *object.Section) bool { return s.Flags&elf.SHF_EXECINSTR == 0 })
	for i := range u.Hints.Functions {
		p.lastID++
		f := &function{Function: &u.Hints.Functions[i], index: i, unit: u, id: p.lastID}
		if f.scan = sync.OnceValue(f.scanCode); f.Section < 0 || f.Section >= len(code) {
			return errHints
		}
		s := p.sections[code[f.Section]]
		if f.final, u.functions = f, append(u.functions, f); s.other == nil || !f.fits(s, Old, f.Start, f.End) {
			return errHints
		}
		if f.Fate < Merged && !f.fits(s.other, New, f.NewStart, f.NewEnd) || f.Fate == Kept && f.NewEnd-f.NewStart != f.End-f.Start {
			return errHints
		}
		if s.other.isCode = true; s.kindAt(f.Start) == 't' {
			f.mode = 1
		}
	}
	for _, f := range u.functions {
		if p.changed = p.changed || f.Fate == Rewritten; f.Fate != Merged {
			continue
		}
		if f.Twin < 0 || f.Twin >= len(u.functions) || u.functions[f.Twin].Fate >= Merged {
			return errHints
		}
		f.final = u.functions[f.Twin]
		f.final.merged = append(f.final.merged, f)
		f.at[New], f.end[New] = f.final.at[New], f.final.end[New]
	}
	p.describeFunctions(u)
	return nil
}

var errHints = errors.New("the proof does not belong to these files")

// fits adds a function to a section, if it lies there after the others.
func (f *function) fits(s *section, side Side, start, end uint32) bool {
	if n := len(s.ends); start > end || end > uint32(len(s.Bytes)) || n > 0 && s.ends[n-1] > start {
		return false
	}
	f.at[side], f.end[side] = place{s, start}, end
	s.functions, s.ends, s.isCode = append(s.functions, f), append(s.ends, end), true
	return true
}

func (p *Program) describeFunctions(u *unit) {
	for _, sym := range u.Files[Old].Symbols {
		if sym.Section == nil || sym.Type != elf.STT_FUNC && sym.Type != elf.STT_GNU_IFUNC {
			continue
		}
		if f := p.sections[sym.Section].entryAt(sym.Value &^ 1); f != nil {
			open := sym.Bind != elf.STB_LOCAL
			if p.view != nil {
				open = p.view.Open[sym]
			}
			f.symbols, f.exported = append(f.symbols, sym), f.exported || open
			if u.Modes {
				f.mode = uint8(sym.Value & 1)
			}
		}
	}
	for _, f := range u.functions {
		// Run-time routines promise more than their prototypes, and an alias may have another.
		if facts := u.Facts.Defined[debuginfo.Entry{Section: f.at[Old].Section, Offset: f.Start}]; facts != nil && len(f.symbols) == 1 && !isHelper(f.Name) {
			// A clone, such as f.isra.0, has no prototype.
			f.prototype, f.compiled = facts.Signature, facts.Signature != nil || strings.Contains(f.Name, ".")
		}
	}
}

func (p *Program) findNames(u *unit) {
	if p.view == nil {
		return
	}
	for name, sym := range u.globals[Old] {
		if def := p.view.Bound[sym]; def != nil && (sym.Section == nil || p.names[name] == nil) {
			p.names[name] = def
		}
	}
	for name, sym := range u.globals[New] {
		if sym.Section != nil && u.globals[Old][name] == nil {
			p.names[name] = sym
		}
	}
}

// findReferences notes the jump tables, and in an object on its own the functions that
// data names.
func (p *Program) findReferences(u *unit) {
	for _, raw := range u.Files[Old].Sections {
		s := p.sections[raw]
		for i := 0; !s.isCode && i < len(s.Refs); i++ {
			ref := &s.Refs[i]
			if ref.Symbol == nil || ref.Symbol.Section == nil || ref.Field != cpu.Word {
				continue
			}
			offset := (ref.Symbol.Value + ref.Addend) &^ 1
			switch f := p.sections[ref.Symbol.Section].functionAt(offset); {
			case f == nil:
			case offset != f.Start || ref.Form == cpu.FromGP:
				f.entries = append(f.entries, place{s, ref.Offset})
			case p.view == nil:
				f.exported = true
			}
		}
	}
}

// define returns the definition that a symbol of a file has, or nil, and whether
// references are sure to reach it.
func (p *Program) define(u *unit, side Side, sym *object.Symbol) (def *object.Symbol, sure bool) {
	switch {
	case sym.Bind == elf.STB_LOCAL:
		def, sure = sym, true
	case p.view == nil:
		def = sym
		sure = sym.Section != nil && sym.Section.Group == nil && sym.Bind == elf.STB_GLOBAL &&
			(elf.ST_VISIBILITY(sym.Other) != elf.STV_DEFAULT || !u.Hints.Preemptible)
	default:
		before := u.globals[Old][sym.Name]
		if def = p.view.Bound[before]; before == nil {
			def = p.names[sym.Name]
		}
		if sure = def != nil; !sure {
			def = sym
		} else if s := p.sections[def.Section]; s != nil && s.side != side && def.Bind != elf.STB_LOCAL {
			def = s.unit.globals[side][def.Name]
		}
	}
	if def == nil || def.Section == nil {
		return nil, false
	}
	if s := p.sections[def.Section]; s == nil || s.side != side {
		return nil, false
	}
	return def, sure && def.Type != elf.STT_GNU_IFUNC
}
