package image

// In ARM's exception index, the linker sorts the inputs' entries, merges those that
// repeat, and says CANTUNWIND for code that had none. That is undone here, and done again.

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/elfext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

const (
	indexEntrySize = 2 * wordSize
	cantUnwind     = 1
	inlineBit      = 1 << 31
	prel31         = uint32(elf.R_ARM_PREL31)
)

// indexEntry says how to unwind from an offset in a piece on: by a word, or by a handler.
type indexEntry struct {
	code    *piece
	offset  uint32
	word    uint32
	handler mir.Ref
}

func (im *image) index() *piece {
	for p := range im.pieces() {
		if p.kind == table && im.isIndex(p.section.Section) {
			return p
		}
	}
	return nil
}

func fromPrel31(at, word uint32) uint32 { return at + uint32(int32(word<<1)>>1) }

// splitIndex gives each piece of code that can be unwound an index of its own.
func (im *image) splitIndex() error {
	index := im.index()
	if index == nil {
		return nil
	}
	s := index.section
	if s.Size()%indexEntrySize != 0 || slices.ContainsFunc(im.loaded, func(other *section) bool { return other != s && im.isIndex(other.Section) }) {
		return refuse("the exception index %q is not one table of whole entries", s.Name)
	}
	var places []uint32
	for at := s.Addr; at < s.end(); at += indexEntrySize {
		places = append(places, at)
	}
	codeOf := func(at uint32) uint32 { return fromPrel31(at, im.word(s, at)) &^ 1 }
	slices.SortStableFunc(places, func(a, b uint32) int { return cmp.Compare(codeOf(a), codeOf(b)) })
	after := func(addr uint32) int {
		return sort.Search(len(places), func(i int) bool { return codeOf(places[i]) > addr })
	}
	for p := range im.pieces() {
		if p.indexed = p.isCode() && after(p.end()-1) > 0; !p.indexed {
			continue
		}
		starts := []uint32{p.addr}
		for _, at := range places[after(p.addr):after(p.end()-1)] {
			starts = append(starts, codeOf(at))
		}
		for _, sym := range im.symbolsIn(p.section.symbols, p.addr, p.end()) {
			if isFunction(sym) && p.kind == compiled {
				starts = append(starts, im.address(sym))
			}
		}
		slices.Sort(starts)
		var entries []indexEntry
		for _, addr := range slices.Compact(starts) {
			e := indexEntry{code: p, offset: addr - p.addr, word: cantUnwind}
			if i := after(addr) - 1; i >= 0 {
				if err := im.readIndexEntry(&e, s, places[i]+wordSize, codeOf(places[i]) == addr); err != nil {
					return err
				}
			}
			entries = append(entries, e)
		}
		if slices.ContainsFunc(entries, func(e indexEntry) bool { return e.word != cantUnwind }) {
			own := &object.Section{Name: ".ARM.exidx" + p.obj.Name, Type: elfext.ARMIndex, Flags: elf.SHF_ALLOC | elf.SHF_LINK_ORDER, Align: wordSize, Link: p.obj}
			im.addSection(own)
			im.view.Output[own] = s.Name
			if err := im.target.WriteRefs(own, im.encodeIndex(own, entries)); err != nil {
				return err
			}
		}
	}
	return nil
}

// readIndexEntry reads an entry's second word. A handler serves only its own function.
func (im *image) readIndexEntry(e *indexEntry, s *section, at uint32, own bool) error {
	word := im.word(s, at)
	if word == cantUnwind || word&inlineBit != 0 {
		e.word = word
		return nil
	}
	handler := fromPrel31(at, word)
	in := im.loadedAt(handler)
	if in == nil {
		return refuse("the entry at %#x of %q leads to no section", at-wordSize, s.Name)
	}
	if p := in.pieceAt(handler); own {
		e.word, e.handler = 0, mir.Ref{Type: prel31, Symbol: p.symbol, Addend: int32(handler - p.addr)}
	}
	return nil
}

// encodeIndex fills a section, and returns its references.
func (im *image) encodeIndex(s *object.Section, entries []indexEntry) (refs []mir.PlacedRef) {
	s.Data = make([]byte, indexEntrySize*len(entries))
	for i, e := range entries {
		at := uint32(i) * indexEntrySize
		refs = append(refs, mir.PlacedRef{Offset: at, Ref: mir.Ref{Type: prel31, Symbol: e.code.symbol, Addend: int32(e.offset)}})
		if im.linked.Order.PutUint32(s.Data[at+wordSize:], e.word); e.handler.Symbol != nil {
			refs = append(refs, mir.PlacedRef{Offset: at + wordSize, Ref: e.handler})
		}
	}
	return refs
}

// gatherIndex returns the entries of the new index.
func (im *image) gatherIndex() ([]indexEntry, error) {
	own := map[*piece][]indexEntry{}
	for _, s := range im.file.Sections {
		if !im.isIndex(s) {
			continue
		}
		refs, err := im.target.ReadRefs(s)
		if err != nil {
			return nil, err
		}
		at := map[uint32]mir.Ref{}
		for _, r := range refs {
			if r.Type == prel31 {
				at[r.Offset] = r.Ref
			}
		}
		for offset := uint32(0); offset+indexEntrySize <= s.Size(); offset += indexEntrySize {
			code, e := at[offset], indexEntry{handler: at[offset+wordSize]}
			if code.Symbol == nil {
				continue
			}
			if e.code, e.offset = im.pieceOf[code.Symbol.Section], (code.Symbol.Value+uint32(code.Addend))&^1; e.handler.Symbol == nil {
				e.word = im.linked.Order.Uint32(s.Data[offset+wordSize:])
			}
			own[e.code] = append(own[e.code], e)
		}
	}
	code := slices.DeleteFunc(slices.Collect(im.pieces()), func(p *piece) bool { return !p.indexed || p.obj.Size() == 0 })
	slices.SortStableFunc(code, func(a, b *piece) int { return cmp.Compare(a.addr, b.addr) })
	var entries []indexEntry
	add := func(e indexEntry) {
		if n := len(entries); n == 0 || e.word == 0 || e.word != entries[n-1].word {
			entries = append(entries, e)
		}
	}
	for _, p := range code {
		list := slices.Concat([]indexEntry{{code: p, word: cantUnwind}}, own[p])
		slices.SortStableFunc(list, func(a, b indexEntry) int { return cmp.Compare(a.offset, b.offset) })
		for i, e := range list {
			if e.offset < p.obj.Size() && (i+1 == len(list) || list[i+1].offset > e.offset) {
				add(e)
			}
		}
	}
	if len(code) > 0 {
		last := code[len(code)-1]
		add(indexEntry{code: last, offset: last.obj.Size(), word: cantUnwind})
	}
	return entries, nil
}
