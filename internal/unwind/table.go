package unwind

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/object"
)

// A table is one section of unwind data, as the input had it.
type table struct {
	abi
	section *object.Section
	format  format
	data    []byte
	refs    []ref // in ascending order of offset
	// frozen says why the table must stay as it is, if it must.
	frozen error

	// The format decides which of these are in use.
	index      []*indexEntry
	handlers   []*handler
	frames     []frameRecord
	procedures []*procedure
	newFDEs    []*newFDE
	// plainFDE is an FDE that is understood and has nothing to do with exceptions, if any.
	plainFDE *fde
	// rulesCopied counts the rules in the rows of its frames.
	rulesCopied int
}

// A place is an offset in a section of the input.
type place struct {
	section *object.Section
	offset  uint32
}

// inCode reports whether n bytes of code start here.
func (p place) inCode(n uint32) bool {
	return isCode(p.section) && uint64(p.offset)+uint64(n) <= uint64(len(p.section.Data))
}

// A ref is a relocation whose target has been worked out. Relative or not, a
// word's target is its symbol plus its addend.
type ref struct {
	object.Reloc        // Addend is valid in REL sections too
	to           place  // no section if the symbol is undefined
	thumb        uint32 // the bit that was taken off the symbol's value
	understood   bool   // an entry answers for the code that it points to
}

// namesFunction reports whether the reference stays right wherever its function goes.
func (r *ref) namesFunction() bool { return r.Symbol.Type == elf.STT_FUNC && r.Addend == 0 }

// parse reads the table's relocations and entries. Handler tables wait, as only
// their users know where their entries start.
func (t *table) parse() error {
	if err := t.resolveRefs(); err != nil {
		return err
	}
	switch t.format {
	case armIndex:
		return t.parseIndex()
	case ehFrame, debugFrame:
		return t.parseFrames()
	case procedures:
		return t.parseProcedures()
	}
	return nil
}

func (t *table) freeze(why error) {
	if t.frozen == nil {
		t.frozen = why
	}
}

func (t *table) size() uint32 { return uint32(len(t.data)) }

func (t *table) reader(start, end uint32) *reader {
	return &reader{order: t.order, data: t.data[:end], pos: start}
}

func (t *table) resolveRefs() error {
	t.refs = make([]ref, 0, len(t.section.Relocs))
	for _, reloc := range t.section.Relocs {
		r, err := t.resolve(reloc)
		if err != nil {
			return fmt.Errorf("relocation at %#x: %w", reloc.Offset, err)
		}
		t.refs = append(t.refs, r)
	}
	slices.SortStableFunc(t.refs, func(a, b ref) int { return cmp.Compare(a.Offset, b.Offset) })
	var free uint32
	for _, r := range t.refs {
		if r.Type == relocNone {
			continue
		}
		if r.Offset < free {
			return fmt.Errorf("relocations overlap at %#x", r.Offset)
		}
		free = r.Offset + wordSize
	}
	return nil
}

func (t *table) resolve(reloc object.Reloc) (ref, error) {
	r := ref{Reloc: reloc}
	if r.Type == relocNone {
		return r, nil
	}
	bits := t.addendBits(r.Type)
	if bits == 0 {
		return r, fmt.Errorf("unexpected type %d", r.Type)
	}
	in := t.reader(r.Offset, t.size())
	if word := in.word(); !t.section.ExplicitAddends {
		r.Addend = int32(word) << (32 - bits) >> (32 - bits)
	}
	if sym := r.Symbol; sym != nil && sym.Section != nil {
		if !t.mips && sym.Type == elf.STT_FUNC {
			r.thumb = sym.Value & 1
		}
		r.to = place{sym.Section, sym.Value - r.thumb + uint32(r.Addend)}
	}
	return r, in.err
}

// refsIn returns the relocations that start in a range.
func (t *table) refsIn(start, end uint32) []ref {
	from := func(offset uint32) int {
		return sort.Search(len(t.refs), func(i int) bool { return t.refs[i].Offset >= offset })
	}
	return t.refs[from(start):from(max(start, end))]
}

// refAt returns the relocation that patches the word at an offset, if any.
func (t *table) refAt(offset uint32) *ref {
	refs := t.refsIn(offset, offset+1)
	for i := range refs {
		if refs[i].Type != relocNone && refs[i].Symbol != nil {
			return &refs[i]
		}
	}
	return nil
}

// codeAt returns the code that the word at an offset points to, for an entry
// that answers for it.
func (t *table) codeAt(offset uint32) (place, bool) {
	r := t.refAt(offset)
	if r == nil || !isCode(r.to.section) {
		return place{}, false
	}
	r.understood = true
	return r.to, true
}
