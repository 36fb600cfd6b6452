package image

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/object"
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
		if v := o.veneerOf(a.piece, sym); v != nil && v.target != nil && v.target.Symbol.Name != "" && !v.keptTarget {
			next.Name = "__" + v.target.Symbol.Name + "_veneer"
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

func (*output) veneerOf(p *piece, sym *object.Symbol) *veneer {
	if p == nil || p.veneer == nil || p.veneer.symbol != sym {
		return nil
	}
	return p.veneer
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
	for _, p := range s.pieces {
		linked, err := o.relocate(p, o.rename)
		if err != nil {
			return err
		}
		copy(s.out.Data[p.newAddr-s.out.Addr:], linked.Data)
		if p.runsOn && p.rigid && p.kind == assembly {
			// Control passes through the padding too.
			copy(s.out.Data[p.newAddr+p.size-s.out.Addr:], s.bytes(p.end(), s.pieces[min(slices.Index(s.pieces, p)+1, len(s.pieces)-1)].start(p)))
		}
		for i := 0; p.veneer == nil && i < len(linked.Relocs); i++ {
			linked.Relocs[i].Offset += p.newAddr
			s.out.Relocs = append(s.out.Relocs, linked.Relocs[i])
		}
	}
	return nil
}

// start is the piece's address, but no lower than the end of another.
func (p *piece) start(after *piece) uint32 { return max(p.addr, after.end()) }

// patchWords writes what no relocation describes.
func (o *output) patchWords() error {
	for _, w := range o.loadWords {
		at := w.at + anchor{piece: w.in.pieceAt(w.at)}.shift()
		o.linked.Order.PutUint32(w.in.out.Data[at-w.in.out.Addr:], w.of.pieces[0].newLoad)
	}
	for _, s := range o.loaded {
		if s.Name == frameIndexName {
			if err := o.writeFrameIndex(s); err != nil {
				return err
			}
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
