package image

// Where code and data share an output section, a reference by way of that section no
// longer says which input it was to. As a rule its target does, but a compiler may fold
// an offset into an address and so point outside its array. And unwind data that a
// script has put among other data cannot be made to follow the code.

import (
	"bytes"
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

func (im *image) guardData() error {
	for _, s := range im.loaded {
		for i, r := range s.refs {
			to := im.of[r.symbol.Section]
			if to == nil || !to.isLoaded() || to.Flags&elf.SHF_EXECINSTR == 0 || r.transfers() || r.formula == marker {
				continue
			}
			from, target := s.pieceAt(r.at), to.pieceAt(r.to)
			switch {
			case from.kind == table:
			case from.kind != compiled && im.isFrameStart(s, r.at):
				target.freeze("its unwind data is inside " + s.Name)
			case !r.bySection():
			case r.formula == relative && from.isCode():
				return refuse("%s holds a distance whose ends cannot be found", im.where(s, r))
			case target.kindAt(r.to) != data || !to.bounds(r.to) || target == to.pieces[0] && im.crossesFiles(s, r):
				if lost := im.freezeToData(to, r.to, im.reachOf(s, i)); lost >= worthWarning {
					im.warn("%s may be an array's address less an offset, so %d bytes of code keep their size; `zrelink link` can shrink them", im.where(s, r), lost)
				}
			}
		}
		for _, p := range s.pieces {
			if p.kind == data && len(im.targetsIn(s, p.extent())) > 0 {
				im.freezeToData(s, p.end(), foldedReach)
			}
		}
	}
	if frames := im.loadedNamed(".eh_frame"); frames != nil {
		return im.checkFrames(frames)
	}
	return nil
}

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

func (im *image) isFunctionStart(s *section, addr uint32) bool {
	addr = im.target.CodeOffset(addr)
	return slices.ContainsFunc(im.symbolsIn(s.symbols, addr, addr+1), isFunction)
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

// checkIndexes refuses the linker's own tables of unwind data where they lie among other
// things, as they cannot be made anew there.
func (im *image) checkIndexes() error {
	start, end := im.globals["__exidx_start"], im.globals["__exidx_end"]
	for _, s := range im.sections {
		if start != nil && end != nil && end.Value > start.Value && s.isLoaded() && s.has(start.Value) && !im.isIndex(s.Section) {
			return refuse("the exception index is inside section %q", s.Name)
		}
	}
	for _, sym := range im.linked.Symbols {
		s := im.of[sym.Section]
		if s == nil || !s.isLoaded() || s.Name == frameIndexName || sym.Name != "__eh_frame_hdr_start" && sym.Name != "__GNU_EH_FRAME_HDR" {
			continue
		}
		if s.has(sym.Value) && bytes.HasPrefix(s.Data[sym.Value-s.Addr:], []byte(usualFrameIndex)) {
			return refuse("the index of .eh_frame is inside section %q", s.Name)
		}
	}
	return nil
}
