package unwind

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/object"
)

// A handler is one function's entry in .ARM.extab or .gcc_except_table:
//
//	.ARM.extab, compact   opcodes, descriptors, 0
//	.ARM.extab, generic   personality, opcodes, LSDA
//	.gcc_except_table     LSDA
//
// Nothing in these sections marks where entries start. They are found from the
// index entries and FDEs that use them, and whatever lies between is kept.
type handler struct {
	table      *table // nil if the entry is in some other section
	start, end uint32
	// obstacle says why the entry is only copied, if it is.
	obstacle string

	personality *object.Symbol
	// The opcodes are in [opcodesAt, headerEnd), with a compact entry's final 0.
	generic              bool
	opcodes              []byte
	opcodesAt, headerEnd uint32
	lsda                 *lsda

	reframed, gone bool
	newStart       uint32
}

// unsupported is an error that concerns one entry and casts no doubt on others.
type unsupported string

func (u unsupported) Error() string { return string(u) }

// checkPersonality accepts the routines known to read an LSDA as we do.
func checkPersonality(routine *object.Symbol) error {
	if routine == nil || routine.Name == "" {
		return unsupported("unnamed personality routine")
	}
	name := strings.TrimPrefix(routine.Name, "DW.ref.")
	if name != "__gxx_personality_v0" && name != "__gcc_personality_v0" {
		return unsupported("unknown personality routine " + name)
	}
	return nil
}

// parseHandlers reads the entries that index entries and FDEs point to.
func (t *Tables) parseHandlers() {
	found := map[*table]map[uint32]*handler{}
	use := func(at place, want format, personality *object.Symbol) *handler {
		tab := t.bySection[at.section]
		if tab == nil || tab.format != want || at.offset >= tab.size() {
			return &handler{obstacle: "exception handling data in an unexpected place: " + at.section.Name}
		}
		if h := found[tab][at.offset]; h != nil {
			h.obstacle = "exception handling data shared with another function"
			return h
		}
		if found[tab] == nil {
			found[tab] = map[uint32]*handler{}
		}
		h := &handler{table: tab, start: at.offset, personality: personality}
		found[tab][at.offset] = h
		return h
	}
	for _, tab := range t.tables {
		if tab.frozen != nil {
			continue
		}
		for _, e := range tab.index {
			if e.handlerAt.section != nil {
				e.handler = use(e.handlerAt, armHandlers, nil)
			}
		}
		for f := range tab.fdes() {
			if f.lsdaAt.section != nil {
				f.handler = use(f.lsdaAt, gccHandlers, f.cie.personality)
			}
		}
	}
	for tab, handlers := range found {
		tab.handlers = slices.SortedFunc(maps.Values(handlers), func(a, b *handler) int {
			return cmp.Compare(a.start, b.start)
		})
		tab.parseHandlers()
	}
}

func (t *table) parseHandlers() {
	for i, h := range t.handlers {
		limit := t.size()
		if i+1 < len(t.handlers) {
			limit = t.handlers[i+1].start
		}
		var local unsupported
		if err := h.parse(t.reader(h.start, limit)); errors.As(err, &local) {
			h.obstacle = local.Error()
		} else if err != nil {
			// It may lean on its neighbours, so they cannot change either.
			t.freeze(fmt.Errorf("entry at %#x: %w", h.start, err))
		}
	}
	if t.frozen != nil {
		for _, h := range t.handlers {
			h.obstacle = fmt.Sprintf("%s: %v", t.section.Name, t.frozen)
		}
	}
}

func (h *handler) parse(r *reader) (err error) {
	h.opcodesAt, h.headerEnd = h.start, h.start
	if h.table.format == armHandlers {
		if err := h.parseHeader(r); err != nil || !h.generic {
			h.end = h.headerEnd
			return err
		}
	} else if err := checkPersonality(h.personality); err != nil {
		return err
	}
	if h.lsda, err = parseLSDA(h.table, r); err == nil {
		h.end = h.lsda.end
	}
	return err
}

// parseHeader reads the part of an entry that EHABI defines.
func (h *handler) parseHeader(r *reader) error {
	if h.start%wordSize != 0 {
		return errors.New("misaligned")
	}
	var moreWords uint32
	switch word := r.word(); {
	case r.err != nil:
	case word&compactModel == 0:
		if routine := h.table.refAt(h.start); routine != nil {
			h.personality = routine.Symbol
		}
		if err := checkPersonality(h.personality); err != nil {
			return err
		}
		h.generic, h.opcodesAt = true, r.pos
		word = r.word()
		h.opcodes, moreWords = unpackOpcodes(nil, word, 3), word>>24
	case word>>24 == 0x80:
		h.opcodes = unpackOpcodes(nil, word, 3)
	case word>>24 <= 0x82:
		h.opcodes, moreWords = unpackOpcodes(nil, word, 2), word>>16&0xff
	default:
		return unsupported("unknown EHABI compact model")
	}
	for range moreWords {
		h.opcodes = unpackOpcodes(h.opcodes, r.word(), wordSize)
	}
	if !h.generic && r.word() != 0 {
		return unsupported("EHABI compact model with descriptors")
	}
	h.headerEnd = r.pos
	if len(h.table.refsIn(h.opcodesAt, h.headerEnd)) > 0 {
		return unsupported("relocation among EHABI opcodes")
	}
	return r.err
}

// claimHandler makes a handler's claim on the n bytes of code that use it.
func (t *Tables) claimHandler(h *handler, code place, n uint32) {
	switch {
	case h.obstacle != "":
		t.addClaim(code, claim{length: n, rigid: true, traits: traits{obstacle: h.obstacle}})
	case h.lsda != nil:
		h.lsda.base = code.offset
		c := claim{entry: h.lsda, length: h.lsda.extent()}
		if !code.inCode(c.length) {
			c = claim{length: n, rigid: true, traits: traits{obstacle: "call site or landing pad outside the section"}}
		}
		t.addClaim(code, c)
	}
}

func (h *handler) reframe(opcodes []byte) { h.opcodes, h.reframed = opcodes, true }

// appendHandler adds an entry of a compact model.
func (t *table) appendHandler(opcodes []byte) *handler {
	end := t.size()
	h := &handler{table: t, start: end, end: end, opcodesAt: end, headerEnd: end}
	h.reframe(opcodes)
	t.handlers = append(t.handlers, h)
	return h
}

func (t *table) buildHandlers(b *builder) {
	var done uint32
	keepUpTo := func(end uint32) {
		if !t.isPadding(done, end) {
			b.alignLike(done)
			b.copy(done, end)
		}
	}
	for _, h := range t.handlers {
		if h.obstacle == "" {
			keepUpTo(h.start)
			if done = h.end; !h.gone {
				h.build(b)
			}
		}
	}
	keepUpTo(t.size())
}

func (t *table) isPadding(start, end uint32) bool {
	return end-start < wordSize && !slices.ContainsFunc(t.data[start:end], func(b byte) bool { return b != 0 })
}

func (h *handler) build(b *builder) {
	if h.table.format == armHandlers {
		b.alignLike(0)
	}
	h.newStart = b.pos()
	if h.reframed {
		b.copy(h.start, h.opcodesAt)
		for _, word := range headerWords(h.opcodes, h.generic) {
			b.word(word)
		}
	} else {
		b.copy(h.start, h.headerEnd)
	}
	if h.lsda != nil {
		h.lsda.build(b)
	}
}
