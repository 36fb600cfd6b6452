package relink

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/listing"
	"github.com/zrelink/zrelink/internal/object"
)

// Apply gives the sections their new contents. Symbols keep their old values until
// MoveSymbols, so that whatever describes the code can still be read.
func (plan *Plan) Apply() {
	for s, next := range plan.contents {
		s.Data, s.Relocs, s.Align = next.Data, next.Relocs, next.Align
	}
	f := plan.program.File
	f.Sections, f.Symbols = append(f.Sections, plan.sections...), append(f.Symbols, plan.added...)
}

// placeSymbols works out the new form of each symbol of a section that changes.
func (plan *Plan) placeSymbols() {
	plan.moved = map[*object.Symbol]*object.Symbol{}
	for _, sym := range plan.program.File.Symbols {
		l := plan.bySection[sym.Section]
		if l == nil || sym.Type == elf.STT_SECTION {
			continue
		}
		next, offset := *sym, plan.program.SymbolOffset(sym)
		_, mapping := plan.program.Target.Mode(sym)
		switch p := l.placed(l.UnitAt(offset)); {
		case mapping:
			plan.moved[sym] = nil
		case !p.Gone || offset >= p.End:
			next.Value, next.Size = plan.symbolValue(sym), l.sizeOf(offset, sym.Size)
			plan.moved[sym] = &next
		case p.Twin != nil && offset == p.Start:
			var start uint32
			next.Section, start = plan.startOf(p.Twin)
			if next.Value += start - offset; plan.bySection[next.Section] != nil {
				next.Size = plan.bySection[next.Section].sizeOf(p.Twin.Start, p.Twin.End-p.Twin.Start)
			}
			plan.moved[sym] = &next
		default:
			plan.moved[sym] = plan.retire(sym)
		}
	}
}

// removedSection holds the names of removed functions. The linker discards it, and so
// complains if anything that it keeps still refers to one.
const removedSection = ".zrelink.removed"

// retire returns what becomes of a removed function's symbol.
func (plan *Plan) retire(sym *object.Symbol) *object.Symbol {
	next := *sym
	next.Value, next.Size = 0, 0
	view := plan.program.View
	switch {
	case sym.Bind == elf.STB_LOCAL && (sym.Section.Group == nil || sym.Section.Group.Signature != sym):
		return nil
	case sym.Section.Group != nil: // it stands for the group, whose other copies are discarded
	case view != nil && view.Bound[sym] != nil && view.Bound[sym] != sym:
		next.Section, next.Type = nil, elf.STT_NOTYPE
	default:
		if n := len(plan.sections); n == 0 || plan.sections[n-1].Name != removedSection {
			plan.sections = append(plan.sections, &object.Section{Name: removedSection, Type: elf.SHT_PROGBITS, Flags: elfext.Exclude, Align: 1})
		}
		next.Section = plan.sections[len(plan.sections)-1]
	}
	return &next
}

// sizeOf is the new size of a symbol.
func (l *Layout) sizeOf(offset, size uint32) uint32 {
	if size == 0 {
		return 0
	}
	start, last := l.Remap(offset), l.placed(l.UnitAt(offset+size-1))
	if end := offset + size; end < last.End && l.Remap(end) > start {
		return l.Remap(end) - start
	}
	return last.NewEnd - min(start, last.NewEnd)
}

// MoveSymbols gives symbols their new values and sizes, and the changed sections new
// mapping symbols.
func (plan *Plan) MoveSymbols() {
	f := plan.program.File
	f.Symbols = append(slices.DeleteFunc(f.Symbols, plan.goes), plan.mappingSymbols()...)
	for sym, next := range plan.moved {
		if next != nil {
			*sym = *next
		}
	}
	for _, s := range f.Sections {
		if s.Type == elfext.AddressSignificance {
			s.Listed = slices.DeleteFunc(s.Listed, plan.goes)
		}
	}
}

func (plan *Plan) goes(sym *object.Symbol) bool {
	next, changes := plan.moved[sym]
	return changes && next == nil
}

func (plan *Plan) mappingSymbols() (symbols []*object.Symbol) {
	for _, l := range plan.Layouts {
		last := listing.Foreign
		mark := func(offset uint32, mode listing.Mode) {
			if name := plan.target.MappingSymbol(mode); mode != last && name != "" {
				symbols, last = append(symbols, &object.Symbol{Name: name, Value: offset, Section: l.Section.Section}), mode
			}
		}
		markCode := func(code *encode.Code, mode listing.Mode) {
			for _, span := range code.Spans {
				if span.Inst == nil {
					mark(span.Offset, listing.Data)
				} else {
					mark(span.Offset, mode)
				}
			}
		}
		routines := l.Routines
		markRoutines := func(end uint32) {
			for ; len(routines) > 0 && routines[0].Start < end; routines = routines[1:] {
				markCode(routines[0].Code, routines[0].Model.Mode)
			}
		}
		for _, p := range l.Placed {
			if markRoutines(p.NewStart); p.Code != nil {
				markCode(p.Code, p.Mode)
			} else if !p.Gone {
				for offset, mode := range l.ModeChanges(p.Range) {
					mark(offset-p.Start+p.NewStart, mode)
				}
			}
		}
		markRoutines(l.Size())
	}
	return symbols
}

// Preview is the file as the plan would leave it, but that unwind data is as it was and
// debug sections are empty. It has the file's sections in their order, and then any new ones. The
// file does not change.
func (plan *Plan) Preview() *object.File {
	f := *plan.program.File
	sections, symbols := map[*object.Section]*object.Section{}, map[*object.Symbol]*object.Symbol{}
	f.Sections = slices.Concat(f.Sections, plan.sections)
	for i, s := range f.Sections {
		next := *s
		if changed := plan.contents[s]; changed != nil {
			next = *changed
		}
		f.Sections[i], sections[s] = &next, &next
	}
	f.Symbols = slices.Concat(slices.DeleteFunc(slices.Clone(f.Symbols), plan.goes), plan.added, plan.mappingSymbols())
	for i, sym := range f.Symbols {
		next := *sym
		if moved := plan.moved[sym]; moved != nil {
			next = *moved
		}
		next.Section = sections[next.Section]
		f.Symbols[i], symbols[sym] = &next, &next
	}
	for _, s := range f.Sections {
		s.Link, s.InfoLink, s.Group, s.Signature, s.Listed = sections[s.Link], sections[s.InfoLink], sections[s.Group], symbols[s.Signature], nil
		if s.IsDebug() {
			s.Data, s.Relocs = nil, nil
		}
		s.Relocs = slices.Clone(s.Relocs)
		for i := range s.Relocs {
			s.Relocs[i].Symbol = symbols[s.Relocs[i].Symbol]
		}
	}
	return &f
}
