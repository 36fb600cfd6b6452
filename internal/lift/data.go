package lift

import (
	"bytes"
	"debug/elf"
	"sort"

	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// An offset from a section's start shows nothing of what it reaches: it may be an
// anchor for many variables, a base that lies outside its array, or a GOT page. So such
// a reference keeps the whole section. One through a variable's own symbol keeps only
// that variable, and one into a section that the linker merges only that entry.

// dataSection is a section of data, in the pieces that can be reached apart.
type dataSection struct {
	*object.Section
	program *Program
	// pieces is in order, and need not cover the section.
	pieces []piece
	refs   []mir.PlacedRef // by offset
	whole  bool            // all of it is live
}

type piece struct {
	listing.Range
	live bool
	// aliased says that several symbols overlap in it. One may mean the end of what lies
	// before, as ".set end, array+8" inherits a size.
	aliased bool
}

func (d *dataSection) ordinary() bool {
	return (d.Type == elf.SHT_PROGBITS || d.Type == elf.SHT_NOBITS) &&
		hasOrdinaryName(d.Section, ".rodata", ".data", ".bss", ".sdata", ".sbss", ".tdata", ".tbss")
}

func (d *dataSection) merged() bool { return d.Flags&elf.SHF_MERGE != 0 }

// divideData adds the program's sections of data to a table.
func (p *Program) divideData(table map[*object.Section]*dataSection) {
	variables := p.separableVariables()
	for _, s := range p.File.Sections {
		if s.Flags&elf.SHF_ALLOC == 0 || p.IsCode(s) || p.Describes(s) || !p.inLink(s) {
			continue
		}
		d := &dataSection{Section: s, program: p, refs: byOffset(p.Refs[s])}
		if table[s] = d; d.merged() {
			d.pieces = mergedEntries(s)
		} else {
			d.pieces = variablePieces(variables[s], s.Size())
		}
	}
}

func (p *Program) findVariables() map[*object.Section][]listing.Range {
	variables := map[*object.Section][]listing.Range{}
	for _, sym := range p.File.Symbols {
		if sym.Section != nil && sym.Size > 0 && uint64(sym.Value)+uint64(sym.Size) <= uint64(sym.Section.Size()) {
			variables[sym.Section] = append(variables[sym.Section], listing.Range{Start: sym.Value, End: sym.Value + sym.Size})
		}
	}
	for s, ranges := range variables {
		variables[s] = join(ranges)
	}
	return variables
}

// mergedEntries returns the strings or the constants of a section that the linker merges.
func mergedEntries(s *object.Section) (entries []piece) {
	size, start := int(s.EntSize), 0
	if size == 0 || len(s.Data)%size != 0 {
		return nil
	}
	for end := size; end <= len(s.Data); end += size {
		if s.Flags&elf.SHF_STRINGS == 0 || len(bytes.TrimLeft(s.Data[end-size:end], "\x00")) == 0 {
			entries, start = append(entries, piece{Range: listing.Range{Start: uint32(start), End: uint32(end)}}), end
		}
	}
	return entries
}

// addData marks what a reference through a symbol of a data section may reach.
func (r *reach) addData(d *dataSection, def *object.Symbol, ref *mir.Ref) {
	offset, exact := def.Value, def.Size > 0 || d.merged()
	if def.Type == elf.STT_SECTION {
		offset, exact = offset+uint32(ref.Addend), d.merged() && !d.program.Target.IsPCRelative(ref.Type) && d.program.Target.Known(ref.Type)
	}
	i := sort.Search(len(d.pieces), func(i int) bool { return d.pieces[i].End > offset })
	switch {
	case d.whole:
	case !exact || i == len(d.pieces) || !d.pieces[i].Has(offset) || d.pieces[i].aliased:
		r.addWhole(d)
	case !d.pieces[i].live:
		d.pieces[i].live = true
		r.followData(d, d.pieces[i].Range)
	}
}

func (r *reach) addWhole(d *dataSection) {
	if !d.whole {
		d.whole = true
		r.followData(d, listing.Range{End: d.Size()})
	}
}

func (r *reach) followData(d *dataSection, within listing.Range) {
	r.work = append(r.work, func() {
		all := listing.Text{Refs: d.refs}
		for _, ref := range all.RefsIn(within.Start, within.End) {
			r.follow(d.program, &ref.Ref, true)
		}
	})
}

// LiveData returns the ranges of a section of data that can be reached, in order, and
// whether they are known to be less than all of it.
func (l *Link) LiveData(s *object.Section) (live []listing.Range, partial bool) {
	d := l.data[s]
	if d == nil || d.whole {
		return nil, false
	}
	size := uint32(0)
	for _, p := range d.pieces {
		if p.live {
			live, size = append(live, p.Range), size+p.End-p.Start
		}
	}
	return live, size < s.Size()
}
