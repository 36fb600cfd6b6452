package unwind

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
)

// An entry of .ARM.exidx is two words: the address from which it holds, and
// then CANTUNWIND, up to three opcodes, or the address of a handler.
const (
	indexEntrySize = 2 * wordSize
	cantUnwind     = 1
	compactModel   = 1 << 31
	inlineOpcodes  = 3
)

type indexEntry struct {
	table  *table // nil for a new entry
	offset uint32
	code   place
	covers uint32 // the distance to the next entry's code
	// One of these says how to unwind.
	cantUnwind bool
	inline     []byte
	handlerAt  place

	handler *handler // what is at handlerAt
	// newOpcodes is valid if reframed.
	newOpcodes []byte
	reframed   bool
	gone       bool
	// movedTo is where a new entry starts in the output, or one whose own function is gone.
	movedTo *place
	// before and after are the new entries around this one.
	before, after []*indexEntry
}

func (t *table) parseIndex() error {
	if t.mips || t.size()%indexEntrySize != 0 {
		return errors.New("not a whole number of ARM entries")
	}
	for offset := uint32(0); offset < t.size(); offset += indexEntrySize {
		code, ok := t.codeAt(offset)
		if !ok || !code.inCode(0) {
			return fmt.Errorf("entry at %#x does not point to code", offset)
		}
		e := &indexEntry{table: t, offset: offset, code: code}
		switch word, r := t.order.Uint32(t.data[offset+wordSize:]), t.refAt(offset+wordSize); {
		case r != nil && r.to.section != nil && word&compactModel == 0:
			e.handlerAt = r.to
		case r == nil && word == cantUnwind:
			e.cantUnwind = true
		case r == nil && word>>24 == compactModel>>24:
			e.inline = unpackOpcodes(nil, word, inlineOpcodes)
		default:
			return fmt.Errorf("entry at %#x is of no known kind", offset)
		}
		t.index = append(t.index, e)
	}
	return nil
}

// claimIndexed makes the claims of index entries, each of which holds up to the
// next one in its code section.
func (t *Tables) claimIndexed() {
	for _, tab := range t.tables {
		if tab.frozen != nil || tab.format != armIndex {
			continue
		}
		if len(tab.index) == 0 {
			t.emptyIndexes[tab.section.Link] = tab
		}
		for _, e := range tab.index {
			s := e.code.section
			t.indexed[s], t.hasOpcodes[s] = append(t.indexed[s], e), t.hasOpcodes[s] || !e.cantUnwind
		}
	}
	for s, entries := range t.indexed {
		slices.SortStableFunc(entries, func(a, b *indexEntry) int { return cmp.Compare(a.code.offset, b.code.offset) })
		for i, e := range entries {
			end := uint32(len(s.Data))
			if i+1 < len(entries) {
				end = entries[i+1].code.offset
			}
			if e.covers = end - e.code.offset; e.covers > 0 { // or else its function is empty
				t.claimIndexEntry(e)
			}
		}
	}
}

func (t *Tables) claimIndexEntry(e *indexEntry) {
	if e.cantUnwind {
		// That stays true of any code, so only the start matters.
		t.addClaim(e.code, claim{length: 1})
		return
	}
	c := claim{entry: e, length: 1, covers: e.covers, traits: opcodeTraits(e.opcodes())}
	c.unwinds = true
	if h := e.handler; h != nil {
		c.handles = h.generic || h.obstacle != ""
		t.claimHandler(h, e.code, e.covers)
	}
	t.addClaim(e.code, c)
}

func (e *indexEntry) growth(fn *codemap.Func) (int, error) {
	if fn.Frame == nil {
		return 0, nil
	}
	opcodes, err := frameOpcodes(fn.Frame)
	if h := e.handler; h != nil {
		return wordSize*len(headerWords(opcodes, h.generic)) - int(h.headerEnd-h.opcodesAt), err
	}
	if words := headerWords(opcodes, false); words != nil {
		return wordSize*len(words) + wordSize - 1, err // an LSDA before it may end in mid-word
	}
	return 0, err
}

func (e *indexEntry) regenerate(fn *codemap.Func) (err error) {
	if fn.Frame == nil {
		return nil
	}
	e.reframed = true
	e.newOpcodes, err = frameOpcodes(fn.Frame)
	if e.handler != nil {
		e.handler.reframe(e.newOpcodes)
	}
	return err
}

func (e *indexEntry) shift(*codemap.Section) error { return nil }
