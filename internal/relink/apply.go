package relink

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/listing"
	"github.com/zrelink/zrelink/object"
)

// Apply gives the sections their new contents. Symbols keep their old values until
// MoveSymbols, so that whatever describes the code can still be read.
func (plan *Plan) Apply() {
	plan.placeSymbols()
	for s, next := range plan.contents {
		s.Data, s.Relocs, s.Align = next.Data, next.Relocs, next.Align
	}
	plan.program.File.Symbols = append(plan.program.File.Symbols, plan.added...)
}

// placeSymbols works out the new value and size of each symbol that moves.
func (plan *Plan) placeSymbols() {
	plan.values = map[*object.Symbol][2]uint32{}
	for _, sym := range plan.program.File.Symbols {
		if l := plan.bySection[sym.Section]; l != nil && sym.Type != elf.STT_SECTION {
			value, offset := plan.symbolValue(sym), plan.program.SymbolOffset(sym)
			plan.values[sym] = [2]uint32{value, l.sizeOf(offset, sym.Size)}
		}
	}
}

// sizeOf is the new size of a symbol.
func (l *Layout) sizeOf(offset, size uint32) uint32 {
	if size == 0 {
		return 0
	}
	start, last := l.Remap(offset), &l.Placed[l.index[l.UnitAt(offset+size-1)]]
	if end := offset + size; end < last.End && l.Remap(end) > start {
		return l.Remap(end) - start
	}
	return last.NewEnd - min(start, last.NewEnd)
}

// MoveSymbols gives symbols their new values and sizes, and the changed sections new
// mapping symbols.
func (plan *Plan) MoveSymbols() {
	f := plan.program.File
	f.Symbols = append(slices.DeleteFunc(f.Symbols, plan.isReplaced), plan.mappingSymbols()...)
	for sym, next := range plan.values {
		sym.Value, sym.Size = next[0], next[1]
	}
}

// isReplaced reports whether a symbol is a mapping symbol of a section that changes.
func (plan *Plan) isReplaced(sym *object.Symbol) bool {
	if _, moves := plan.values[sym]; !moves {
		return false
	}
	_, mapping := plan.program.Target.Mode(sym)
	return mapping
}

func (plan *Plan) mappingSymbols() (symbols []*object.Symbol) {
	for _, l := range plan.Layouts {
		last := listing.Foreign
		mark := func(offset uint32, mode listing.Mode) {
			if name := plan.target.MappingSymbol(mode); mode != last && name != "" {
				symbols, last = append(symbols, &object.Symbol{Name: name, Value: offset, Section: l.Section.Section}), mode
			}
		}
		for _, p := range l.Placed {
			if p.Code == nil {
				for offset, mode := range l.ModeChanges(p.Range) {
					mark(offset-p.Start+p.NewStart, mode)
				}
				continue
			}
			for _, span := range p.Code.Spans {
				if span.Inst == nil {
					mark(span.Offset, listing.Data)
				} else {
					mark(span.Offset, p.Mode)
				}
			}
		}
	}
	return symbols
}

// Preview is the file as the plan would leave it, but that unwind data is as it was and
// debug sections are empty. It has the file's sections in their order, and then any new ones. The
// file does not change.
func (plan *Plan) Preview() *object.File {
	plan.placeSymbols()
	f := *plan.program.File
	sections, symbols := map[*object.Section]*object.Section{}, map[*object.Symbol]*object.Symbol{}
	f.Sections = slices.Clone(f.Sections)
	for i, s := range f.Sections {
		next := *s
		if changed := plan.contents[s]; changed != nil {
			next = *changed
		}
		f.Sections[i], sections[s] = &next, &next
	}
	f.Symbols = slices.Concat(slices.DeleteFunc(slices.Clone(f.Symbols), plan.isReplaced), plan.added, plan.mappingSymbols())
	for i, sym := range f.Symbols {
		next := *sym
		if moved, ok := plan.values[sym]; ok {
			next.Value, next.Size = moved[0], moved[1]
		}
		next.Section = sections[sym.Section]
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
