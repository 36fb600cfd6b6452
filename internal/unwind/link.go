package unwind

import (
	"debug/elf"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/object"
)

// A linker corrects the references that rebuilt tables make, to code and to
// each other, and the symbols that are defined in them.
type linker struct {
	file           *object.File
	code           codemap.Map
	builders       []*builder
	rebuilt        map[*object.Section]*builder
	sectionSymbols map[*object.Section]*object.Symbol
	globals        map[string]*object.Symbol
}

func newLinker(f *object.File, m codemap.Map) *linker {
	l := &linker{
		file:           f,
		code:           m,
		rebuilt:        map[*object.Section]*builder{},
		sectionSymbols: map[*object.Section]*object.Symbol{},
		globals:        map[string]*object.Symbol{},
	}
	for _, sym := range f.Symbols {
		if sym.Type == elf.STT_SECTION && sym.Value == 0 {
			l.sectionSymbols[sym.Section] = sym
		} else if sym.Bind != elf.STB_LOCAL {
			l.globals[sym.Name] = sym
		}
	}
	return l
}

func (l *linker) add(b *builder) {
	l.builders = append(l.builders, b)
	l.rebuilt[b.old.section] = b
}

func (l *linker) link() {
	for _, b := range l.builders {
		for i := range b.refs {
			l.correct(&b.refs[i])
		}
		b.install()
	}
	for _, sym := range l.file.Symbols {
		if b := l.rebuilt[sym.Section]; b != nil && sym.Type != elf.STT_SECTION {
			start, end := b.newOffset(sym.Value), b.newOffset(sym.Value+sym.Size)
			sym.Value, sym.Size = start, max(start, end)-start
		}
	}
}

func (l *linker) correct(r *ref) {
	s := r.to.section
	if code := l.code[s]; code != nil && (!r.namesFunction() || isGone(l.code, r.to, 1)) {
		r.Symbol, r.Addend = l.sectionSymbol(s), int32(newAddress(code, r.to.offset)|r.thumb)
	} else if b := l.rebuilt[s]; b != nil && (r.Symbol.Type == elf.STT_SECTION || r.Addend != 0) {
		r.Symbol, r.Addend = l.sectionSymbol(s), int32(b.newOffset(r.to.offset))
	}
}

func (l *linker) sectionSymbol(s *object.Section) *object.Symbol {
	if l.sectionSymbols[s] == nil {
		l.sectionSymbols[s] = l.define(&object.Symbol{Type: elf.STT_SECTION, Bind: elf.STB_LOCAL, Section: s})
	}
	return l.sectionSymbols[s]
}

// global returns the symbol of that name, which is undefined if it is new.
func (l *linker) global(name string) *object.Symbol {
	if l.globals[name] == nil {
		l.globals[name] = l.define(&object.Symbol{Name: name, Bind: elf.STB_GLOBAL})
	}
	return l.globals[name]
}

func (l *linker) define(sym *object.Symbol) *object.Symbol {
	l.file.Symbols = append(l.file.Symbols, sym)
	return sym
}
