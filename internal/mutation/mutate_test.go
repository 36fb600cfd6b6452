package mutation

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/object"
)

// kind is what a mutation changes.
type kind string

const (
	register  kind = "register"
	immediate kind = "immediate"
	condition kind = "condition"
	offset    kind = "offset"
	operation kind = "operation"
	target    kind = "relocation"
	dropped   kind = "dropped"
	swapped   kind = "swapped"
	literal   kind = "literal"
	entry     kind = "table entry"
	// These change a register or an offset wherever a stretch of code has it, as a faulty
	// allocator would. The result is consistent, and so harder to tell from the original.
	renamed kind = "renamed register"
	moved   kind = "moved slot"
)

var kinds = []kind{register, immediate, condition, offset, operation, target, dropped, swapped, literal, entry, renamed, moved}

// mutant is a change to one section, which is made in place and then undone.
type mutant struct {
	kind kind
	site
	// data and relocs are what the section had.
	data   []byte
	relocs []object.Reloc
}

// newMutant makes the section of a site ready to be changed.
func newMutant(k kind, s site) *mutant {
	m := &mutant{kind: k, site: s, data: s.section.Data, relocs: s.section.Relocs}
	s.section.Data, s.section.Relocs = slices.Clone(m.data), slices.Clone(m.relocs)
	return m
}

func (m *mutant) undo() { m.section.Data, m.section.Relocs = m.data, m.relocs }

// String says all that changed, so that two mutants are the same if their strings are.
func (m *mutant) String() string {
	var text strings.Builder
	text.WriteString(m.section.Name)
	for at := 0; at < len(m.data); at += 4 {
		end := min(at+4, len(m.data))
		if was, is := m.data[at:end], m.section.Data[at:end]; !bytes.Equal(was, is) {
			fmt.Fprintf(&text, " %#x:%x>%x", at, was, is)
		}
	}
	for _, r := range m.section.Relocs {
		if !slices.Contains(m.relocs, r) {
			fmt.Fprintf(&text, " %#x:%s", r.Offset, symbolName(r.Symbol))
		}
	}
	return text.String()
}

func symbolName(sym *object.Symbol) string {
	switch {
	case sym == nil:
		return ""
	case sym.Type == elf.STT_SECTION:
		return sym.Section.Name
	}
	return sym.Name
}

// needsLinker reports whether the change reaches anything that the linker reads.
func (m *mutant) needsLinker() bool {
	return !slices.Equal(m.relocs, m.section.Relocs) || slices.ContainsFunc(m.relocs, func(r object.Reloc) bool {
		end := min(int(r.Offset)+4, len(m.data))
		return !bytes.Equal(m.data[r.Offset:end], m.section.Data[r.Offset:end])
	})
}

type mutator struct {
	*rand.Rand
	sites
	file *object.File
}

func pick[T any](r *rand.Rand, list []T) T { return list[r.IntN(len(list))] }

// mutate makes a change of a kind, or returns nil if the site that it draws allows none.
func (g *mutator) mutate(k kind) *mutant {
	list, special := map[kind][]site{target: g.relocated, literal: g.literals, entry: g.entries}[k]
	if !special {
		list = g.code
	}
	if len(list) == 0 {
		return nil
	}
	i := g.IntN(len(list))
	s := list[i]
	m := newMutant(k, s)
	switch k {
	case target:
		g.retarget(s)
	case dropped:
		g.drop(s)
	case swapped:
		g.swap(list[i:])
	case literal:
		s.bytes()[g.IntN(4)] ^= 1 << g.IntN(8)
	case entry:
		g.redirect(s, list[max(0, min(len(list)-1, i+g.IntN(7)-3))])
	case renamed:
		g.replaceAll(i, 'r')
	case moved:
		g.replaceAll(i, 'o')
	default:
		if f, ok := g.fieldOf(s, func(f field) bool { return fieldKinds[f.letter] == k }); ok {
			g.set(s, f, g.another(f, g.get(s, f)))
		}
	}
	if bytes.Equal(m.data, s.section.Data) && slices.Equal(m.relocs, s.section.Relocs) {
		m.undo()
		return nil
	}
	return m
}

func (g *mutator) fieldOf(s site, wanted func(field) bool) (field, bool) {
	fields := slices.DeleteFunc(slices.Clone(s.fields), func(f field) bool { return !wanted(f) })
	if len(fields) == 0 {
		return field{}, false
	}
	return pick(g.Rand, fields), true
}

func (g *mutator) get(s site, f field) uint32 { return f.get(s.read(g.file.Order, s.bytes())) }

func (g *mutator) set(s site, f field, value uint32) {
	s.write(g.file.Order, s.bytes(), f.set(s.read(g.file.Order, s.bytes()), value))
}

// another returns a value for a field. Most are near the one it has, as far ones just crash.
func (g *mutator) another(f field, value uint32) uint32 {
	switch {
	case f.letter == 'c':
		return g.Uint32N(14)
	case f.letter == 'b':
		return value + g.Uint32N(13) - 6
	case f.letter == 'o' && f.width > 8 && g.IntN(4) > 0:
		return value + 4*(g.Uint32N(13)-6)
	case (f.letter == 'o' || f.letter == 'i') && g.IntN(2) == 0:
		return value + g.Uint32N(5) - 2
	case f.letter == 'r' && g.IntN(2) == 0:
		return g.Uint32()
	}
	return value ^ 1<<g.Uint32N(f.width)
}

// replaceAll gives a new value to the fields that are like one of an instruction's, in its
// whole function or in the next few instructions.
func (g *mutator) replaceAll(i int, letter byte) {
	first := g.code[i]
	chosen, ok := g.fieldOf(first, func(f field) bool { return f.letter == letter && f.width > 2 })
	if !ok {
		return
	}
	from, stretch := g.get(first, chosen), g.code
	to := g.another(chosen, from) & (1<<chosen.width - 1)
	if g.IntN(2) == 0 {
		stretch = g.code[i:min(len(g.code), i+2+g.IntN(10))]
	}
	for _, s := range stretch {
		if s.section != first.section || s.function != first.function {
			continue
		}
		for _, f := range s.fields {
			if f.letter == letter && (f.width == chosen.width || letter == 'r' && f.width > 2 && to>>f.width == 0) && g.get(s, f) == from {
				g.set(s, f, to)
			}
		}
	}
}

// retarget gives a relocation the symbol of another of its type. Half the time, it does so
// for the relocations nearby with that symbol too, which keeps the halves of an address together.
func (g *mutator) retarget(s site) {
	const nearby = 32
	relocs, other := s.section.Relocs, pick(g.Rand, g.relocated)
	old, model := relocs[slices.IndexFunc(relocs, s.covers)], other.section.Relocs[slices.IndexFunc(other.section.Relocs, other.covers)]
	together := g.IntN(2) == 0
	for i, r := range relocs {
		if old.Type == model.Type && (r == old || together && r.Symbol == old.Symbol && r.Offset-old.Offset < nearby) {
			relocs[i].Symbol = model.Symbol
		}
	}
}

func (g *mutator) drop(s site) {
	for unit := range slices.Chunk(s.bytes(), int(s.unit)) {
		s.write(g.file.Order, unit, s.nop)
	}
	s.section.Relocs = slices.DeleteFunc(s.section.Relocs, s.covers)
}

// swap exchanges the first two instructions of a list, with their relocations.
func (g *mutator) swap(list []site) {
	if len(list) < 2 || list[0].section != list[1].section || list[0].offset+list[0].size != list[1].offset {
		return
	}
	a, b := list[0], list[1]
	copy(a.section.Data[a.offset:], slices.Concat(b.bytes(), a.bytes()))
	for i, r := range a.section.Relocs {
		if a.covers(r) {
			a.section.Relocs[i].Offset += b.size
		} else if b.covers(r) {
			a.section.Relocs[i].Offset -= a.size
		}
	}
}

// redirect makes an entry of a jump table lead where another does, or a little off.
func (g *mutator) redirect(s, other site) {
	switch data := s.bytes(); {
	case s.size == other.size && g.IntN(2) == 0:
		copy(data, other.bytes())
	case s.size == 4:
		g.file.Order.PutUint32(data, g.file.Order.Uint32(data)+2*(g.Uint32N(9)-4))
	default:
		data[0] += byte(g.IntN(7) - 3)
	}
}
