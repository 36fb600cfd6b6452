package unwind

import (
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/object"
)

// survives reports whether any function in an old range still has code.
func survives(code *codemap.Section, start, end uint32) bool {
	if code == nil || len(code.Funcs) == 0 || start >= code.OldSize {
		return true
	}
	for at := start; at == start || at < min(end, code.OldSize); {
		fn := code.FuncAt(at)
		if !fn.Vanished() {
			return true
		}
		at = max(fn.OldEnd, at+1)
	}
	return false
}

// isGone reports whether none of the n bytes of code at a place is left.
func isGone(m codemap.Map, at place, n uint32) bool {
	return !survives(m[at.section], at.offset, at.offset+n)
}

// dropGone marks the entries of removed functions, so that they are not built.
func (t *table) dropGone(m codemap.Map) {
	for f := range t.fdes() {
		if f.gone = isGone(m, f.code, f.length); f.gone && f.handler != nil {
			f.handler.gone = true
		}
	}
	for _, e := range t.index {
		if e.gone = isGone(m, e.code, e.covers); e.gone && e.handler != nil {
			e.handler.gone = true
		}
	}
	t.procedures = slices.DeleteFunc(t.procedures, func(p *procedure) bool { return isGone(m, p.code, 1) })
}

// removeEmptiedIndexes removes the index sections that lost all their entries,
// for linkers take it that an index has a last one.
func (t *Tables) removeEmptiedIndexes() {
	emptied := map[*object.Section]bool{}
	for _, tab := range t.tables {
		if tab.format == armIndex && tab.size() > 0 && len(tab.section.Data) == 0 {
			emptied[tab.section] = true
		}
	}
	if len(emptied) == 0 {
		return
	}
	for _, s := range t.file.Sections {
		for _, r := range s.Relocs {
			if r.Symbol != nil {
				delete(emptied, r.Symbol.Section)
			}
		}
	}
	t.file.RemoveSections(func(s *object.Section) bool { return emptied[s] })
}
