package lift

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/listing"
	"github.com/zrelink/zrelink/internal/object"
)

// Variables can be taken from the middle of a section only if nothing relies on their
// being neighbours, which is so where a compiler has put them side by side unasked.

// pooledSections are where compilers do that. Any other name is that of one variable, or
// a programmer's, who may walk the section as a table.
var pooledSections = strings.Fields(`.rodata .data .bss .sdata .sbss .tdata .tbss
	.data.rel .data.rel.local .data.rel.ro .data.rel.ro.local`)

// separableVariables returns the variables of each section that holds nothing else but a
// compiler's constants.
func (p *Program) separableVariables() map[*object.Section][]*object.Symbol {
	named, anchored := p.relocationTargets()
	variables, mixed := map[*object.Section][]*object.Symbol{}, map[*object.Section]bool{}
	for _, sym := range p.File.Symbols {
		s := sym.Section
		if s == nil || sym.Type == elf.STT_SECTION || !slices.Contains(pooledSections, s.Name) || !p.compiled(s) {
			continue
		}
		_, mapping := p.Target.Mode(sym)
		switch {
		case mapping || sym.Size == 0 && isCompilerLabel(sym):
		case sym.Size == 0 || sym.Type != elf.STT_OBJECT && sym.Type != elf.STT_TLS:
			// Code and inline assembly have distances that no relocation records.
			mixed[s] = true
		case sym.Bind == elf.STB_LOCAL && !named[sym] && !anchored[s]:
			mixed[s] = true // only such a distance can lead to it
		default:
			variables[s] = append(variables[s], sym)
		}
	}
	for s := range mixed {
		delete(variables, s)
	}
	return variables
}

func isCompilerLabel(sym *object.Symbol) bool {
	return sym.Bind == elf.STB_LOCAL && (strings.HasPrefix(sym.Name, ".L") || strings.HasPrefix(sym.Name, "$"))
}

// relocationTargets returns the local symbols that loaded sections name, and the sections
// that they reach through a place that is no variable.
func (p *Program) relocationTargets() (named map[*object.Symbol]bool, anchored map[*object.Section]bool) {
	named, anchored = map[*object.Symbol]bool{}, map[*object.Section]bool{}
	for _, s := range p.File.Sections {
		if s.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		for _, r := range s.Relocs {
			switch sym := r.Symbol; {
			case sym == nil || sym.Bind != elf.STB_LOCAL:
			case sym.Size == 0 || isCompilerLabel(sym):
				anchored[sym.Section] = true
			default:
				named[sym] = true
			}
		}
	}
	return named, anchored
}

// variablePieces divides a section where its variables start. Their sizes do not say where
// they end: GCC for MIPS leaves out the elements of a flexible array.
func variablePieces(variables []*object.Symbol, size uint32) (pieces []piece) {
	slices.SortFunc(variables, func(a, b *object.Symbol) int { return cmp.Compare(a.Value, b.Value) })
	var covered uint64
	for _, sym := range variables {
		switch last := len(pieces) - 1; {
		case sym.Value >= size:
		case uint64(sym.Value) < covered:
			pieces[last].aliased = true
		default:
			if last >= 0 {
				pieces[last].End = sym.Value
			}
			pieces = append(pieces, piece{Range: listing.Range{Start: sym.Value, End: size}})
		}
		covered = max(covered, uint64(sym.Value)+uint64(sym.Size))
	}
	return pieces
}
