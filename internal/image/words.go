package image

// What a script writes with LONG() has no relocation. The entries of copy tables can be
// recognised, and are written anew. Any other such word that may depend on the layout
// keeps that part of the layout as it is.

import (
	"debug/elf"
	"fmt"
	"maps"
	"slices"

	"github.com/zrelink/zrelink/internal/object"
)

// loadWord is a word that holds where a section is loaded.
type loadWord struct {
	slot
	of *section
}

// readWords looks at the words that a script may have written.
func (r scriptReader) readWords(s *section) {
	relocated := map[uint32]bool{}
	for _, ref := range s.refs {
		relocated[ref.at] = true
	}
	// A script writes a few words after a label, or ends a section with them. More than
	// that is a file that was included whole.
	const longestTable, trailer = 64 * wordSize, 4 * wordSize
	bare, scripted := map[uint32]bool{}, []uint32{}
	for _, run := range r.bareRuns(s) {
		for at := alignUp(run.Start, wordSize); at+wordSize <= run.End; at += wordSize {
			if p := s.pieceAt(at); !relocated[at] && at < p.end() && (p.kind == data || p.kind == assembly) {
				if bare[at] = true; run.scripted && at-run.Start < longestTable || s.end()-at <= trailer {
					scripted = append(scripted, at)
				}
			}
		}
	}
	explained := r.readCopyTables(s, bare)
	for _, at := range scripted {
		value := r.word(s, at)
		if explained[at] || value == 0 || bare[at-wordSize] && r.isZeroEntry(r.word(s, at-wordSize), value) {
			continue
		}
		doubt := fmt.Sprintf("the word at %#x in %q has no relocation, and may be", at, s.Name)
		if value >= unlikelyNumber || r.isNamed(value) || r.isNamed(r.target.CodeOffset(value)) {
			r.keepIfInside(r.inOwnView(r.target.CodeOffset(value)), doubt+" an address")
		}
		r.keepIfDistance(value, false, doubt+" a size")
		if value < unlikelyNumber {
			r.keepIfDistance(value*wordSize, false, doubt+" a size")
		}
	}
}

// isZeroEntry reports whether two words are the start and the size of what start-up code clears.
func (r scriptReader) isZeroEntry(start, size uint32) bool {
	return slices.ContainsFunc(r.sections, func(s *section) bool {
		return s.Type == elf.SHT_NOBITS && s.Addr == start && (size == s.Size() || size == s.Size()/wordSize)
	})
}

// isNamed reports whether a script has a name for an address.
func (r scriptReader) isNamed(addr uint32) bool {
	_, isBorder := r.borders[addr]
	return isBorder || slices.ContainsFunc(r.loaded, func(s *section) bool {
		return slices.ContainsFunc(r.symbolsIn(s.symbols, addr, addr+1), func(sym *object.Symbol) bool { return sym.Bind != elf.STB_LOCAL })
	})
}

// readCopyTables finds the entries that tell start-up code what to copy: a section's
// load address and its address, two words apart at most. That is no coincidence. The
// section then keeps its size, in whatever way the entry states it. It returns the words
// that this explains.
func (r scriptReader) readCopyTables(s *section, bare map[uint32]bool) map[uint32]bool {
	explained := map[uint32]bool{}
	for _, at := range slices.Sorted(maps.Keys(bare)) {
		if bare[at+wordSize] && bare[at+2*wordSize] && r.copiesNothing(r.word(s, at), r.word(s, at+wordSize), r.word(s, at+2*wordSize)) {
			explained[at], explained[at+wordSize] = true, true
			continue
		}
		b, ok := r.borders[r.word(s, at)]
		of := b.section
		if !ok || of.run == nil || b.addr != of.Addr {
			continue
		}
		near := func(values ...uint32) (found []uint32) {
			for other := at - 2*wordSize; other != at+3*wordSize; other += wordSize {
				if bare[other] && slices.Contains(values, r.word(s, other)) {
					found = append(found, other)
				}
			}
			return found
		}
		if len(near(of.Addr)) == 0 {
			continue
		}
		for _, other := range near(of.load, of.Addr, of.end(), of.Size(), of.Size()/wordSize) {
			explained[other] = true
		}
		r.keepDistance(of.run.pieces[0], of.pieces[len(of.pieces)-1], "")
		r.loadWords = append(r.loadWords, loadWord{slot{s, at}, of})
	}
	return explained
}

// copiesNothing reports whether three words are the entry for an empty section, such as a bank
// of RAM that is not in use. Its load address may then go out of date.
func (r scriptReader) copiesNothing(load, addr, size uint32) bool {
	_, _, isBorder := r.borderNear(load)
	return isBorder && size == 0 && addr != 0 && addr != load &&
		slices.ContainsFunc(r.linked.Sections, func(s *object.Section) bool { return s.Size() == 0 && s.Addr == addr })
}
