package unwind

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/object"
)

// indexEntryAt returns the entry that held for some old code, or nil.
func (t *Tables) indexEntryAt(at place) *indexEntry {
	entries := t.indexed[at.section]
	if i := sort.Search(len(entries), func(i int) bool { return entries[i].code.offset > at.offset }); i > 0 {
		return entries[i-1]
	}
	return nil
}

// opcodes returns what the entry will say, if it is not CANTUNWIND.
func (e *indexEntry) opcodes() []byte {
	switch {
	case e.reframed:
		return e.newOpcodes
	case e.handler != nil:
		return e.handler.opcodes
	}
	return e.inline
}

// isInline reports whether the entry will hold its opcodes itself.
func (e *indexEntry) isInline() bool {
	if e.reframed {
		return len(e.newOpcodes) <= inlineOpcodes && (e.handler == nil || !e.handler.generic)
	}
	return e.inline != nil
}

// serves reports whether code that wants another entry can do with this one. Where
// there is none, a linker supplies CANTUNWIND.
func (e *indexEntry) serves(other *indexEntry) bool {
	if e == nil || e.cantUnwind || other.cantUnwind {
		return (e == nil || e.cantUnwind) == other.cantUnwind
	}
	return e.isInline() && other.isInline() && inlineWord(e.opcodes()) == inlineWord(other.opcodes())
}

func inlineWord(opcodes []byte) uint32 { return packOpcodes([]byte{compactModel >> 24}, opcodes)[0] }

// reindex makes the entries that a section needs beyond its old ones. An entry
// holds until the next, so each routine needs one unless the last will do, and a
// function that relied on an entry before the routine needs that said again.
func (t *Tables) reindex(s *object.Section, code *codemap.Section) error {
	var inForce, lastOld *indexEntry
	var leading []*indexEntry
	pieces := code.Pieces()
	for _, piece := range pieces {
		wanted, err := t.entryFor(s, piece)
		switch {
		case err != nil:
			return fmt.Errorf("code now at %#x: %w", piece.Start, err)
		case wanted == inForce:
		case wanted.table != nil && wanted != lastOld:
			inForce, lastOld = wanted, wanted
			if wanted.code.offset < piece.Func.OldStart { // its own function is gone
				wanted.movedTo = &place{s, piece.Start}
			}
		case !inForce.serves(wanted):
			if inForce, err = wanted.restated(place{s, piece.Start}); err != nil {
				return err
			}
			if lastOld == nil {
				leading = append(leading, inForce)
			} else {
				lastOld.after = append(lastOld.after, inForce)
			}
		}
		if fn := piece.Func; fn != nil {
			// Further entries may start inside a function that only moved.
			if last := t.indexEntryAt(place{s, fn.OldEnd - 1}); last != nil && last != lastOld {
				inForce, lastOld = last, last
			}
		}
	}
	// A linker supplies CANTUNWIND only for a section that has no entries at all.
	if inForce != nil && pieces[0].Routine != nil && (len(leading) == 0 || leading[0].movedTo.offset > pieces[0].Start) {
		leading = slices.Insert(leading, 0, &indexEntry{cantUnwind: true, movedTo: &place{s, pieces[0].Start}})
	}
	if old := t.indexed[s]; len(old) > 0 {
		old[0].before = leading
	} else if len(leading) > 0 {
		index := t.indexTableFor(s)
		index.index = append(index.index, leading...)
	}
	return nil
}

// entryFor returns the old entry of a function, or else one that says what a piece needs.
func (t *Tables) entryFor(s *object.Section, piece codemap.Piece) (*indexEntry, error) {
	if piece.Func != nil {
		if e := t.indexEntryAt(place{s, piece.Func.OldStart}); e != nil {
			return e, nil
		}
	} else if model := t.indexEntryAt(modelOf(piece.Routine)); model != nil && !model.cantUnwind {
		opcodes, err := frameOpcodes(&piece.Routine.Frame)
		return &indexEntry{reframed: true, newOpcodes: opcodes}, err
	}
	return &indexEntry{cantUnwind: true}, nil
}

// restated returns a new entry that says the same of other code.
func (e *indexEntry) restated(at place) (*indexEntry, error) {
	if h := e.handler; h != nil && (h.generic || h.obstacle != "") {
		return nil, errors.New("a routine lies between functions that share a handler")
	}
	opcodes := bytes.Clone(e.opcodes())
	return &indexEntry{movedTo: &at, cantUnwind: e.cantUnwind, reframed: !e.cantUnwind, newOpcodes: opcodes}, nil
}

// indexTableFor finds or makes the index of a code section that had no entries.
func (t *Tables) indexTableFor(code *object.Section) *table {
	if tab := t.emptyIndexes[code]; tab != nil {
		return tab
	}
	s := &object.Section{
		Name:  ".ARM.exidx",
		Type:  elfext.ARMIndex,
		Flags: elf.SHF_ALLOC | elf.SHF_LINK_ORDER | code.Flags&elf.SHF_GROUP,
		Align: wordSize,
		Link:  code,
		Group: code.Group,
	}
	if code.Name != ".text" {
		s.Name += "." + strings.TrimPrefix(code.Name, ".")
	}
	t.file.Sections = append(t.file.Sections, s)
	return t.addTable(s)
}

// settleIndexes gives each index its final entries, and a handler to each of those
// that does not fit inline.
func (t *Tables) settleIndexes() {
	for _, index := range t.tables {
		if index.frozen != nil {
			continue
		}
		var entries []*indexEntry
		for _, e := range index.index {
			if entries = append(entries, e.before...); !e.gone {
				entries = append(entries, e)
			}
			entries = append(entries, e.after...)
		}
		index.index = entries

		var handlers *table
		for _, e := range entries {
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
	for _, tab := range t.byName[name] {
		if s := tab.section; tab.frozen == nil && s.Group == index.Group {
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

// compactRoutine names the personality routine that the entry calls for by number,
// if it does.
func (e *indexEntry) compactRoutine() string {
	const prefix = "__aeabi_unwind_cpp_pr"
	switch h := e.handler; {
	case e.isInline():
		return prefix + "0"
	case h == nil || h.generic || h.table == nil:
	case e.reframed:
		return prefix + "1"
	default:
		if word := h.table.reader(h.start, h.table.size()).word(); word&compactModel != 0 {
			return fmt.Sprint(prefix, word>>24&0x0f)
		}
	}
	return ""
}

func (t *table) buildIndex(b *builder, l *linker) {
	// One R_ARM_NONE in the section makes the linker bring a compact model's routine
	// in. The entry that had it may be gone, while others still need it.
	had, has := map[string]bool{}, map[string]bool{}
	for _, r := range t.refs {
		if r.Type == relocNone && r.Symbol != nil {
			had[r.Symbol.Name] = true
		}
	}
	for _, e := range t.index {
		start, firstRef := b.pos(), len(b.refs)
		e.build(b, l)
		for _, r := range b.refs[firstRef:] {
			if r.Type == relocNone && r.Symbol != nil {
				has[r.Symbol.Name] = true
			}
		}
		if routine := e.compactRoutine(); routine != "" && !has[routine] && (e.reframed || had[routine]) {
			has[routine] = true
			b.refs = slices.Insert(b.refs, firstRef, ref{Reloc: object.Reloc{Offset: start, Type: relocNone, Symbol: l.global(routine)}})
		}
	}
}

func (e *indexEntry) build(b *builder, l *linker) {
	const prel31 = uint32(elf.R_ARM_PREL31)
	if e.movedTo != nil {
		b.pointer(prel31, l.sectionSymbol(e.movedTo.section), e.movedTo.offset)
	} else {
		b.copy(e.offset, e.offset+wordSize)
	}
	switch {
	case e.cantUnwind:
		b.word(cantUnwind)
	case !e.reframed || e.handler != nil && e.handler.generic:
		b.copy(e.offset+wordSize, e.offset+indexEntrySize)
	case e.isInline():
		b.word(inlineWord(e.newOpcodes))
	default:
		b.pointer(prel31, l.sectionSymbol(e.handler.table.section), e.handler.newStart)
	}
}
