package image

// A compiler may fold an offset into an address, which then lies outside its array and
// perhaps in code. Whichever it means, it still does if all between the two keeps its size.

import (
	"debug/elf"
	"math"
	"slices"

	"github.com/zrelink/zrelink/internal/listing"
	"github.com/zrelink/zrelink/internal/object"
)

// These say how far outside its array a pointer is taken to lead, by how likely it is to mean
// the code that it lands in.
const (
	// foldedReach is for one that could well mean it, and anchorReach for one that hardly could.
	foldedReach = 256
	anchorReach = 4096
	// anyReach is for one that cannot. As in table[c-0x4e00], an index may start anywhere.
	anyReach = math.MaxUint32
)

// crossesFiles reports whether a reference by way of a section lands in another input than its
// own. Merged strings aside, which do not come first as a vector table does, it cannot mean that.
func (im *image) crossesFiles(s *section, r *ref) bool {
	from, to := im.fileAt(s, r.at), im.fileAt(im.of[r.symbol.Section], r.to)
	return from != nil && to != nil && from != to
}

// reachOf is the reach of a section's reference that may have landed outside its array.
func (im *image) reachOf(s *section, index int) uint32 {
	r := s.refs[index]
	to := im.of[r.symbol.Section]
	from, target, function := s.pieceAt(r.at).kindAt(r.at), to.pieceAt(r.to), im.functionAt(to, r.to)
	inside := to.has(r.to) && function != nil
	isOwn := inside && from == compiled && function == im.functionAt(s, r.at)
	switch {
	case inside && (r.to == function.Value || from != compiled && r.to == im.address(function)):
		return foldedReach
	case inside && (isOwn || from != compiled) && im.isInJumpTable(s, index, function):
		return foldedReach
	case isOwn:
		return anchorReach
	case from == compiled, from == data && (target.kind == compiled || !to.bounds(r.to) || im.crossesFiles(s, r)):
		return anyReach
	case from == assembly && s.pieceAt(r.at) != target:
		return anchorReach
	}
	return foldedReach
}

// isInJumpTable reports whether a reference is a word, and the one before or after it leads
// into the same function. A table of labels may have holes.
func (im *image) isInJumpTable(s *section, index int, function *object.Symbol) bool {
	const widestHole = 256 * wordSize
	r := s.refs[index]
	return !im.patchesCode(r.typ) && slices.ContainsFunc(s.refs[max(index-1, 0):min(index+2, len(s.refs))], func(other *ref) bool {
		return other != r && max(other.at, r.at)-min(other.at, r.at) <= widestHole && other.symbol == r.symbol &&
			im.functionAt(im.of[r.symbol.Section], other.to) == function
	})
}

// functionAt is the last function that starts at or before an address, or nil.
func (im *image) functionAt(s *section, addr uint32) *object.Symbol {
	for _, sym := range slices.Backward(im.symbolsIn(s.symbols, s.Addr, addr+1)) {
		if isFunction(sym) {
			return sym
		}
	}
	return nil
}

// freezeToData freezes the code between an address and all data within reach of it. Only the
// start of an array is ever far off, so data that comes earlier has to be near. It returns how
// many bytes could otherwise have been rewritten.
func (im *image) freezeToData(s *section, addr, reach uint32) (lost uint32) {
	const why = "a pointer to data may lead into it"
	place := int64(s.Addr) + int64(int32(addr-s.Addr)) // it may lie before the section
	at := 0
	if place > int64(s.Addr) {
		at = s.indexAt(addr)
	}
	first, last := at, at
	for i := at - 1; i >= 0 && place-int64(s.pieces[i].end()) <= int64(min(reach, anchorReach)); i-- {
		if im.mayBeArray(s.pieces[i]) {
			first = i
		}
	}
	for i := at + 1; i < len(s.pieces) && int64(s.pieces[i].addr)-place <= int64(reach); i++ {
		if im.mayBeArray(s.pieces[i]) {
			last = i
		}
	}
	for i := first; first < last && i <= last; i++ {
		p := s.pieces[i]
		if !p.rigid {
			lost += p.size
		}
		p.freeze(why)
		p.separate = false
	}
	return lost
}

// mayBeArray reports whether a piece has data that is more than alignment.
func (im *image) mayBeArray(p *piece) bool {
	isArray := func(r listing.Range) bool {
		size := r.End - r.Start
		isFill := size < p.section.Align && fillLength(p.section.bytes(r.Start, r.End)) == int(size)
		return size >= leastGap && !isFill ||
			slices.ContainsFunc(im.symbolsIn(p.section.symbols, r.Start, r.End), func(sym *object.Symbol) bool { return sym.Type == elf.STT_OBJECT })
	}
	return p.kind == data && isArray(p.extent()) || slices.ContainsFunc(p.inlaid, isArray)
}
