package mips32

// An address is built by two instructions, and each holds half of the addend:
//
//	lui   $2, %hi(x+0x18000)       R_MIPS_HI16 x, holding 2
//	addiu $2, $2, %lo(x+0x18000)   R_MIPS_LO16 x, holding -0x8000
//
// The lower half is signed, so it can carry into the upper. To relocate the lui,
// a linker therefore takes the lower half from the next R_MIPS_LO16 in the table
// that has the same symbol. It needs no upper half to relocate the addiu. So
// pairing is a matter of table order, not of data flow: several uppers may lead
// to one lower, and a lower may have no upper. Assemblers do pair by the whole
// addend where they can, and so does splitHalves, as that is evidence for readers.

import (
	"cmp"
	"debug/elf"
	"errors"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// addendPart is the part of its addend that a relocation's field holds.
type addendPart uint8

const (
	wholeAddend addendPart = iota
	upperAddend
	lowerAddend
)

// pairKey is equal for the relocations that a linker may pair.
type pairKey struct {
	symbol     *object.Symbol
	pcRelative bool
}

func partHeld(typ uint32, symbol *object.Symbol) (addendPart, pairKey) {
	key := pairKey{symbol: symbol}
	switch elf.R_MIPS(typ) {
	case elf.R_MIPS_HI16:
		return upperAddend, key
	case elf.R_MIPS_LO16:
		return lowerAddend, key
	case elf.R_MIPS_GOT16:
		if symbol == nil || symbol.Bind == elf.STB_LOCAL {
			return upperAddend, key
		}
	case relocPCHi16:
		return upperAddend, pairKey{symbol, true}
	case relocPCLo16:
		return lowerAddend, pairKey{symbol, true}
	}
	return wholeAddend, key
}

func percentLo(addend int32) int32 { return int32(int16(addend)) }
func percentHi(addend int32) int32 { return (addend - percentLo(addend)) >> 16 }

// nextLowers maps the index of each upper half to that of the lower half that
// a linker would take, or to -1. Other entries are -1 too.
func nextLowers(refs []mir.PlacedRef) []int {
	lowers := make([]int, len(refs))
	next := map[pairKey]int{}
	for i, ref := range slices.Backward(refs) {
		lowers[i] = -1
		switch part, key := partHeld(ref.Type, ref.Symbol); part {
		case lowerAddend:
			next[key] = i
		case upperAddend:
			if lower, ok := next[key]; ok {
				lowers[i] = lower
			}
		}
	}
	return lowers
}

// joinHalves replaces the halves in refs by whole addends.
func joinHalves(refs []mir.PlacedRef) {
	joined := make([]bool, len(refs))
	for i, lower := range nextLowers(refs) {
		if part, _ := partHeld(refs[i].Type, refs[i].Symbol); part != upperAddend {
			continue
		}
		refs[i].Addend <<= 16
		if lower >= 0 {
			refs[i].Addend += percentLo(refs[lower].Addend)
			refs[lower].Addend, joined[lower] = refs[i].Addend, true
		}
	}
	var lone []int
	sought := map[pairKey]bool{}
	for i, ref := range refs {
		if part, key := partHeld(ref.Type, ref.Symbol); part == lowerAddend && !joined[i] {
			lone, sought[key] = append(lone, i), true
		}
	}
	if lone == nil {
		return
	}
	var uppers []mir.PlacedRef
	for _, ref := range refs {
		if part, key := partHeld(ref.Type, ref.Symbol); part == upperAddend && sought[key] {
			uppers = append(uppers, ref)
		}
	}
	index := indexUppers(uppers)
	for _, i := range lone {
		_, key := partHeld(refs[i].Type, refs[i].Symbol)
		refs[i].Addend += index.likelyUpper(key, refs[i]) << 16
	}
}

// lowerKey is equal for references that agree in symbol and lower half.
type lowerKey struct {
	pairKey
	lower int32
}

// upperIndex lists upper halves, with whole addends, in order of offset.
type upperIndex struct {
	bySymbol map[pairKey][]mir.PlacedRef
	byLower  map[lowerKey][]mir.PlacedRef
}

func indexUppers(uppers []mir.PlacedRef) upperIndex {
	slices.SortStableFunc(uppers, func(a, b mir.PlacedRef) int { return cmp.Compare(a.Offset, b.Offset) })
	index := upperIndex{map[pairKey][]mir.PlacedRef{}, map[lowerKey][]mir.PlacedRef{}}
	for _, ref := range uppers {
		_, key := partHeld(ref.Type, ref.Symbol)
		same := lowerKey{key, percentLo(ref.Addend)}
		index.bySymbol[key] = append(index.bySymbol[key], ref)
		index.byLower[same] = append(index.byLower[same], ref)
	}
	return index
}

// likelyUpper guesses the upper half for a lower one that completes none. Such
// an instruction shares the lui of another, mostly for the very same address
// and otherwise for one close to it.
func (x upperIndex) likelyUpper(key pairKey, lower mir.PlacedRef) int32 {
	const window = 64 // keeps the search linear in the size of the table
	for _, uppers := range [][]mir.PlacedRef{x.byLower[lowerKey{key, lower.Addend}], x.bySymbol[key]} {
		after, _ := slices.BinarySearchFunc(uppers, lower.Offset, func(ref mir.PlacedRef, offset uint32) int {
			return cmp.Compare(ref.Offset, offset)
		})
		inReach := func(upper mir.PlacedRef) bool {
			step := lower.Addend - percentLo(upper.Addend)
			return step == percentLo(step)
		}
		for _, upper := range slices.Backward(uppers[max(after-window, 0):after]) {
			if inReach(upper) {
				return percentHi(upper.Addend)
			}
		}
		for _, upper := range uppers[after:min(after+window, len(uppers))] {
			if inReach(upper) {
				return percentHi(upper.Addend)
			}
		}
	}
	return 0
}

// unpairedUppers finds the symbols for which a table has an upper half that no
// lower half follows. Linkers warn about that, and take the lower half for 0.
func unpairedUppers(relocs []object.Reloc) map[pairKey]bool {
	unpaired := map[pairKey]bool{}
	for _, reloc := range relocs {
		switch part, key := partHeld(reloc.Type, reloc.Symbol); part {
		case upperAddend:
			unpaired[key] = true
		case lowerAddend:
			delete(unpaired, key)
		}
	}
	return unpaired
}

// moveUppers finds the upper halves that a linker would pair wrongly. It returns their
// indices, and by index those that have to come just before there.
func moveUppers(refs []mir.PlacedRef, mayBeUnpaired map[pairKey]bool) (moved []int, ahead map[int][]mir.PlacedRef, err error) {
	var index lowerIndex
	for i, next := range nextLowers(refs) {
		ref := refs[i]
		part, key := partHeld(ref.Type, ref.Symbol)
		if part != upperAddend || next >= 0 && refs[next].Addend == ref.Addend {
			continue
		}
		tolerated := mayBeUnpaired[key] && percentLo(ref.Addend) == 0
		if next < 0 && tolerated {
			continue
		}
		if index == nil {
			index, ahead = indexLowers(refs), map[int][]mir.PlacedRef{}
		}
		lower, ok := index.find(key, ref.Addend)
		switch {
		case next >= 0 && percentLo(refs[next].Addend) == percentLo(ref.Addend) && refs[lower].Addend != ref.Addend:
			continue // it will do, and there is none that says more
		case ok && percentLo(refs[lower].Addend) != percentLo(ref.Addend):
			ref.Addend = refs[lower].Addend
		case !ok && tolerated:
			lower = len(refs)
		case !ok:
			return nil, nil, relocations.Wrap(ref.Type, ref.Offset, errors.New("no R_MIPS_LO16 completes it"))
		}
		moved, ahead[lower] = append(moved, i), append(ahead[lower], ref)
	}
	return moved, ahead, nil
}

// splitHalves returns refs in an order that linkers pair correctly, with each
// Addend cut down to the half that its field holds. Only upper halves move, so
// no move disturbs another pair.
func splitHalves(refs []mir.PlacedRef, mayBeUnpaired map[pairKey]bool) ([]mir.PlacedRef, error) {
	moved, ahead, err := moveUppers(refs, mayBeUnpaired)
	if err != nil {
		return nil, err
	}
	ordered := make([]mir.PlacedRef, 0, len(refs))
	for i, ref := range refs {
		if ordered = append(ordered, ahead[i]...); len(moved) > 0 && moved[0] == i {
			moved = moved[1:]
		} else {
			ordered = append(ordered, ref)
		}
	}
	ordered = append(ordered, ahead[len(refs)]...)

	for i, ref := range ordered {
		switch part, _ := partHeld(ref.Type, ref.Symbol); part {
		case upperAddend:
			ordered[i].Addend = percentHi(ref.Addend)
		case lowerAddend:
			ordered[i].Addend = percentLo(ref.Addend)
		}
	}
	return ordered, nil
}

// lowerIndex finds the first lower half that can stand in a given relation to
// an upper half.
type lowerIndex map[lowerMatch]int

type lowerMatch struct {
	pairKey
	likeness addendLikeness
	value    int32
}

// addendLikeness is a reason why a lower half gives an upper the right value.
type addendLikeness uint8

const (
	sameAddend addendLikeness = iota
	sameLowerHalf
	// sameAlignedBlock holds for addresses that no carry can come between,
	// wherever the section is placed.
	sameAlignedBlock
)

// lowerMatches lists the ways to match an addend, the best first.
func lowerMatches(key pairKey, addend int32) []lowerMatch {
	matches := []lowerMatch{{key, sameAddend, addend}, {key, sameLowerHalf, percentLo(addend)}}
	sym := key.symbol
	if !key.pcRelative && sym != nil && sym.Bind == elf.STB_LOCAL && sym.Section != nil && sym.Section.Flags&elf.SHF_MERGE == 0 {
		block := int32(min(max(sym.Section.Align, 1), 0x8000))
		matches = append(matches, lowerMatch{key, sameAlignedBlock, (int32(sym.Value) + addend) &^ (block - 1)})
	}
	return matches
}

func indexLowers(refs []mir.PlacedRef) lowerIndex {
	index := lowerIndex{}
	for i, ref := range slices.Backward(refs) {
		if part, key := partHeld(ref.Type, ref.Symbol); part == lowerAddend {
			for _, match := range lowerMatches(key, ref.Addend) {
				index[match] = i
			}
		}
	}
	return index
}

func (x lowerIndex) find(key pairKey, addend int32) (int, bool) {
	for _, match := range lowerMatches(key, addend) {
		if i, ok := x[match]; ok {
			return i, true
		}
	}
	return 0, false
}
