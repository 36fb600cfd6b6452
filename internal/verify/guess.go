package verify

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/object"
)

// GuessHints makes hints from the symbols of two files. With no contracts, every
// register must be the same at each call and return. Code with no symbol counts as one with what precedes it.
func GuessHints(files [2]*object.File) *Hints {
	h, ordinal := &Hints{Preemptible: true}, 0
	starts := [2]map[*object.Section][]*object.Symbol{functionStarts(files[Old]), functionStarts(files[New])}
	others := slices.Clone(files[New].Sections)
	for _, s := range files[Old].Sections {
		if s.Flags&elf.SHF_EXECINSTR == 0 {
			continue
		}
		ordinal++
		i := slices.IndexFunc(others, func(other *object.Section) bool { return other.Name == s.Name })
		if i < 0 {
			continue
		}
		next := others[i]
		others = slices.Delete(others, i, i+1)
		before, after := starts[Old][s], starts[New][next]
		if len(before) == 0 || before[0].Value > 1 || !slices.EqualFunc(before, after, func(a, b *object.Symbol) bool { return a.Name == b.Name }) {
			continue
		}
		for j, sym := range before {
			f := Function{Name: sym.Name, Section: ordinal - 1, Start: sym.Value &^ 1, NewStart: after[j].Value &^ 1, End: uint32(len(s.Data)), NewEnd: uint32(len(next.Data))}
			if j+1 < len(before) {
				f.End, f.NewEnd = before[j+1].Value&^1, after[j+1].Value&^1
			}
			if f.End-f.Start != f.NewEnd-f.NewStart {
				f.Fate = Rewritten
			}
			h.Functions = append(h.Functions, f)
		}
	}
	return h
}

// functionStarts returns one symbol for each function, by section and in order.
func functionStarts(f *object.File) map[*object.Section][]*object.Symbol {
	starts := map[*object.Section][]*object.Symbol{}
	for _, sym := range f.Symbols {
		if sym.Section != nil && isFunction(sym) && sym.Value < uint32(len(sym.Section.Data)) {
			starts[sym.Section] = append(starts[sym.Section], sym)
		}
	}
	for s, list := range starts {
		slices.SortFunc(list, func(a, b *object.Symbol) int {
			return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Name, b.Name))
		})
		starts[s] = slices.CompactFunc(list, func(a, b *object.Symbol) bool { return a.Value&^1 == b.Value&^1 })
	}
	return starts
}
