package image

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/object"
)

// output is the new image, less its program headers. It keeps what the input had, so it
// can be taken apart in turn.
type output struct {
	*image
	file *object.File
	// final maps the object's symbols to the output's.
	final          map[*object.Symbol]*object.Symbol
	sectionSymbols map[*section]*object.Symbol
}

func (im *image) write() ([]byte, error) {
	file := *im.linked
	file.Sections, file.Symbols = nil, nil
	o := &output{image: im, file: &file, final: map[*object.Symbol]*object.Symbol{}, sectionSymbols: map[*section]*object.Symbol{}}
	for _, s := range im.sections {
		if s.allocated() || !s.pieces[0].gone {
			out := *s.Section
			out.Addr, _ = s.newExtent()
			s.out, out.Relocs, file.Sections = &out, nil, append(file.Sections, &out)
			o.sectionSymbols[s] = &object.Symbol{Type: elf.STT_SECTION, Section: s.out, Value: out.Addr}
		}
	}
	o.addSymbols()
	for _, s := range im.sections {
		if s.out == nil || s.Type == elf.SHT_NOBITS {
			continue
		}
		if s.out.Link = nil; s.Link != nil {
			s.out.Link = im.of[s.Link].out
		}
		if err := o.fill(s); err != nil {
			return nil, err
		}
	}
	if err := o.patchWords(); err != nil {
		return nil, err
	}
	return o.encode()
}

// addSymbols keeps each local symbol under the name of its file, and new ones with their
// neighbours.
func (o *output) addSymbols() {
	rank := map[*object.Symbol]int{}
	for i, sym := range o.linked.Symbols {
		rank[sym] = i + 1
	}
	ranks := map[*object.Symbol]int{}
	add := func(twin *object.Symbol, sym object.Symbol, at int) {
		o.final[twin], ranks[&sym], o.file.Symbols = &sym, at, append(o.file.Symbols, &sym)
	}
	for _, s := range o.sections {
		if sym := o.sectionSymbols[s]; sym != nil {
			// Their place says whether the file symbols can be trusted.
			if o.file.Symbols = append(o.file.Symbols, sym); !o.namesAllFiles {
				ranks[sym] = len(rank) + 1
			}
		}
	}
	for _, sym := range o.linked.Symbols {
		a, anchored := o.anchors[sym]
		next := *sym
		if s := o.of[sym.Section]; s != nil {
			next.Section = s.out
		}
		if p := a.piece; p != nil && p.veneer != nil && p.veneer.symbol == sym {
			next.Name = p.veneer.name
		}
		if next.Value += a.shift(); anchored && (a.piece == nil || !a.piece.gone) && (sym.Section == nil || next.Section != nil) {
			add(o.twin[sym], next, rank[sym])
		}
	}
	for _, twin := range o.synthetic.file.Symbols {
		p := o.pieceOf[twin.Section]
		if p == nil || p.gone || twin.Type == elf.STT_SECTION || o.helpers[twin] {
			continue
		}
		next, at := *twin, rank[o.original[twin]]
		if next.Section, next.Value = p.section.out, p.newAddr+twin.Value; at == 0 {
			at = rank[p.section.markAt(p.addr)]
		}
		if was := o.original[twin]; was != nil {
			next.Bind = was.Bind
		}
		add(twin, next, max(at, 1))
	}
	slices.SortStableFunc(o.file.Symbols, func(a, b *object.Symbol) int { return cmp.Compare(ranks[a], ranks[b]) })
}

// rename is the symbol that a relocation has in the output.
func (o *output) rename(sym *object.Symbol) *object.Symbol {
	if sym == nil {
		return nil
	}
	if sym = o.definition(sym); o.final[sym] != nil {
		return o.final[sym]
	}
	if p := o.pieceOf[sym.Section]; p != nil {
		return o.sectionSymbols[p.section]
	}
	return nil
}

func (o *output) fill(s *section) error {
	_, size := s.newExtent()
	s.out.Data = make([]byte, size)
	for i, p := range s.pieces {
		linked, err := o.relocate(p, o.rename)
		if err != nil {
			return err
		}
		copy(s.out.Data[p.newAddr-s.out.Addr:], linked.Data)
		if p.runsOn && p.kind == assembly && !p.gone && i+1 < len(s.pieces) {
			// Control passes through the padding too.
			copy(s.out.Data[p.newAddr+p.size-s.out.Addr:], s.bytes(p.end(), s.pieces[i+1].addr))
		}
		for _, r := range linked.Relocs {
			if r.Offset += p.newAddr; p.veneer == nil {
				s.out.Relocs = append(s.out.Relocs, r)
			}
		}
	}
	return nil
}

// patchWords writes what no relocation describes.
func (o *output) patchWords() error {
	put := func(at slot, value uint32) {
		o.linked.Order.PutUint32(at.in.out.Data[at.newAddr()-at.in.out.Addr:], value)
	}
	for _, w := range o.loadWords {
		put(w.slot, w.of.pieces[0].newLoad)
	}
	for page, entry := range o.pages {
		put(entry, page)
	}
	for _, s := range o.loaded {
		const gpValueAt = 5 * wordSize // ri_gp_value
		if gp, err := o.tableBase(); !o.isARM() && s.Type == elfext.MIPSRegisterInfo && s.Size() >= gpValueAt+wordSize && err == nil {
			put(slot{s, s.Addr + gpValueAt}, gp)
		}
	}
	if s := o.loadedNamed(frameIndexName); s != nil {
		if err := o.writeFrameIndex(s); err != nil {
			return err
		}
	}
	o.balanceVectors()
	return nil
}

// balanceVectors keeps the first eight vectors summing to zero if they did. The boot ROM
// of NXP's LPC parts starts nothing else, and scripts compute the eighth to that end.
func (o *output) balanceVectors() {
	const count, last = 8, 7 * wordSize
	sum := func(data []byte) (total uint32) {
		for i := range count {
			total += o.linked.Order.Uint32(data[i*wordSize:])
		}
		return total
	}
	s := o.loaded[0]
	if head := s.pieceAt(s.Addr); o.isARM() && head.kind == data && head.size >= count*wordSize && sum(s.Data) == 0 {
		o.linked.Order.PutUint32(s.out.Data[last:], o.linked.Order.Uint32(s.out.Data[last:])-sum(s.out.Data))
	}
}

// newEntry is where the image now starts.
func (o *output) newEntry() uint32 {
	addr := o.target.CodeOffset(o.entry)
	for _, s := range o.loaded {
		if !s.has(addr) {
			continue
		}
		for _, sym := range o.symbolsIn(s.symbols, addr, addr+1) {
			if final := o.final[o.twin[sym]]; final != nil && !o.isScriptLike(sym) {
				return o.entry + final.Value - sym.Value
			}
		}
		return o.entry + anchor{piece: s.pieceAt(addr)}.shift()
	}
	return o.entry
}
