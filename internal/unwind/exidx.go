package unwind

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/object"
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
	table  *table
	offset uint32
	code   place
	// One of these says how to unwind.
	cantUnwind bool
	inline     []byte
	handlerAt  place

	handler *handler // what is at handlerAt
	// newOpcodes is valid if reframed.
	newOpcodes []byte
	reframed   bool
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
	bySection := map[*object.Section][]*indexEntry{}
	for _, tab := range t.tables {
		if tab.frozen == nil {
			for _, e := range tab.index {
				bySection[e.code.section] = append(bySection[e.code.section], e)
			}
		}
	}
	for s, entries := range bySection {
		slices.SortStableFunc(entries, func(a, b *indexEntry) int { return cmp.Compare(a.code.offset, b.code.offset) })
		for i, e := range entries {
			end := uint32(len(s.Data))
			if i+1 < len(entries) {
				end = entries[i+1].code.offset
			}
			if end > e.code.offset { // or else its function is empty
				t.claimIndexEntry(e, end-e.code.offset)
			}
		}
	}
}

func (t *Tables) claimIndexEntry(e *indexEntry, covers uint32) {
	if e.cantUnwind {
		// That stays true of any code, so only the start matters.
		t.addClaim(e.code, claim{length: 1})
		return
	}
	opcodes := e.inline
	if e.handler != nil {
		opcodes = e.handler.opcodes
		t.claimHandler(e.handler, e.code, covers)
	}
	c := claim{entry: e, length: 1, covers: covers, traits: opcodeTraits(opcodes)}
	c.unwinds = true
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

// placeOutgrownEntries gives a handler to each entry that no longer fits inline.
func (t *Tables) placeOutgrownEntries() {
	for _, index := range t.tables {
		var handlers *table
		for _, e := range index.index {
			if e.handler != nil || len(e.newOpcodes) <= inlineOpcodes {
				continue
			}
			if handlers == nil {
				handlers = t.handlerTableFor(index.section)
			}
			e.handler = handlers.appendHandler(e.newOpcodes)
		}
	}
}

// handlerTableFor finds or makes the .ARM.extab section that goes with an index.
func (t *Tables) handlerTableFor(index *object.Section) *table {
	name := ".ARM.extab"
	if suffix, ok := strings.CutPrefix(index.Name, ".ARM.exidx"); ok {
		name += suffix
	} else if suffix, ok := strings.CutPrefix(index.Name, ".gnu.linkonce.armexidx."); ok {
		name = ".gnu.linkonce.armextab." + suffix
	}
	for _, tab := range t.tables {
		if s := tab.section; tab.frozen == nil && s.Name == name && s.Group == index.Group {
			s.Align = max(s.Align, wordSize)
			return tab
		}
	}
	s := &object.Section{
		Name:            name,
		Type:            elf.SHT_PROGBITS,
		Flags:           elf.SHF_ALLOC | index.Flags&elf.SHF_GROUP,
		Align:           wordSize,
		Group:           index.Group,
		ExplicitAddends: index.ExplicitAddends,
	}
	t.file.Sections = append(t.file.Sections, s)
	return t.addTable(s)
}

func (t *table) buildIndex(b *builder, l *linker) {
	// An entry of a compact model names its routine by number. One R_ARM_NONE in
	// the section makes the linker bring that routine in.
	required := map[*object.Symbol]bool{}
	for _, r := range t.refs {
		if r.Type == relocNone && r.Offset%indexEntrySize == 0 {
			required[r.Symbol] = true
		}
	}
	require := func(routine string) {
		if sym := l.global(routine); !required[sym] {
			required[sym] = true
			b.relocate(object.Reloc{Offset: b.pos() - wordSize, Type: relocNone, Symbol: sym})
		}
	}

	for _, e := range t.index {
		if !e.reframed || e.handler != nil && e.handler.generic {
			b.copy(e.offset, e.offset+indexEntrySize)
			continue
		}
		b.copy(e.offset, e.offset+wordSize)
		if len(e.newOpcodes) <= inlineOpcodes {
			require("__aeabi_unwind_cpp_pr0")
			b.word(packOpcodes([]byte{compactModel >> 24}, e.newOpcodes)[0])
			continue
		}
		require("__aeabi_unwind_cpp_pr1")
		b.relocate(object.Reloc{
			Offset: b.pos(),
			Type:   uint32(elf.R_ARM_PREL31),
			Symbol: l.sectionSymbol(e.handler.table.section),
			Addend: int32(e.handler.newStart),
		})
		b.word(0)
	}
}
