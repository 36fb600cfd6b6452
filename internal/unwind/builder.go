package unwind

import (
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/object"
)

// A builder makes a table's new contents from old pieces and new bytes, and
// remembers where the pieces went. They must come in their old order.
type builder struct {
	old   *table
	data  []byte
	refs  []ref // at new offsets, but still pointing to old places
	moves []move
}

// A move says that size bytes went from one offset to another.
type move struct{ from, to, size uint32 }

func (b *builder) pos() uint32 { return uint32(len(b.data)) }

// copy appends a range of the old table with its relocations.
func (b *builder) copy(start, end uint32) {
	b.moves = append(b.moves, move{start, b.pos(), end - start})
	b.duplicate(start, end)
}

// duplicate is copy for bytes whose place in the new table is elsewhere.
func (b *builder) duplicate(start, end uint32) {
	for _, r := range b.old.refsIn(start, end) {
		r.Offset += b.pos() - start
		b.refs = append(b.refs, r)
	}
	b.data = append(b.data, b.old.data[start:end]...)
}

// replace says that what comes next takes the place of an old offset.
func (b *builder) replace(old uint32) { b.copy(old, old) }

func (b *builder) bytes(data []byte) { b.data = append(b.data, data...) }

func (b *builder) word(w uint32) { b.data = b.old.appendWord(b.data, w) }

func (b *builder) setWord(offset, w uint32) { b.old.order.PutUint32(b.data[offset:], w) }

// alignLike pads until the position is as far into a word as the offset is.
func (b *builder) alignLike(offset uint32) {
	b.bytes(make([]byte, (offset-b.pos())%wordSize))
}

// pointer appends a relocated word that needs no further correction.
func (b *builder) pointer(kind uint32, sym *object.Symbol, addend uint32) {
	b.refs = append(b.refs, ref{Reloc: object.Reloc{Offset: b.pos(), Type: kind, Symbol: sym, Addend: int32(addend)}})
	b.word(0)
}

// newOffset returns where an old offset went. One inside a piece that was
// replaced or dropped goes to the end of what was kept before it.
func (b *builder) newOffset(old uint32) uint32 {
	if old >= b.old.size() && old > 0 {
		return b.pos()
	}
	i := sort.Search(len(b.moves), func(i int) bool { return b.moves[i].from > old })
	if i == 0 {
		return 0
	}
	m := b.moves[i-1]
	return m.to + min(old-m.from, m.size)
}

// install gives the section its new contents, once the refs are corrected.
func (b *builder) install() {
	s := b.old.section
	s.Relocs = slices.Grow([]object.Reloc(nil), len(b.refs))
	for _, r := range b.refs {
		if !s.ExplicitAddends {
			// Only a damaged table has a word that a piece's end cuts in two.
			if bits := b.old.addendBits(r.Type); bits != 0 && r.Offset+wordSize <= b.pos() {
				mask := ^uint32(0) >> (32 - bits)
				b.setWord(r.Offset, b.old.order.Uint32(b.data[r.Offset:])&^mask|uint32(r.Addend)&mask)
			}
			r.Addend = 0
		}
		s.Relocs = append(s.Relocs, r.Reloc)
	}
	s.Data = b.data
}
