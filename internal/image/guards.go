package image

// Where code and data share an output section, a reference by way of that section no
// longer says which input it was to. As a rule its target does, but a compiler may fold
// an offset into an address and so point outside its array. And unwind data that a
// script has put among other data cannot be made to follow the code.

import (
	"bytes"
	"debug/elf"
	"slices"
)

const (
	// foldedReach is how far outside its array a pointer is taken to lead, if it could as
	// well be to the code that it lands in. anchorReach is how far if it could hardly be.
	foldedReach = 256
	anchorReach = 4096
)

func (im *image) guardData() error {
	for _, s := range im.loaded {
		for _, r := range s.refs {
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
			case target.kind != data:
				reach := uint32(foldedReach)
				if from.isCode() && from != target && !im.isFunctionStart(to, r.to) {
					reach = anchorReach
				}
				to.freezeToData(r.to, reach)
			}
		}
		for _, p := range s.pieces {
			if p.kind == data && len(im.targetsIn(s, p.extent())) > 0 {
				s.freezeToData(p.end(), foldedReach)
			}
		}
	}
	if frames := im.loadedNamed(".eh_frame"); frames != nil {
		return im.checkFrames(frames)
	}
	return nil
}

func (im *image) isFunctionStart(s *section, addr uint32) bool {
	addr = im.target.CodeOffset(addr)
	return slices.ContainsFunc(im.symbolsIn(s.symbols, addr, addr+1), isFunction)
}

// freezeToData freezes the code between an address and any data within reach of it.
func (s *section) freezeToData(addr, reach uint32) {
	const why = "a pointer to data may lead into it"
	at := s.indexAt(addr)
	for _, step := range []int{-1, 1} {
		for i := at + step; i >= 0 && i < len(s.pieces); i += step {
			p := s.pieces[i]
			if step < 0 && int64(addr)-int64(p.end()) > int64(reach) || step > 0 && int64(p.addr)-int64(addr) > int64(reach) {
				break
			}
			if p.kind == data && p.size >= leastGap {
				for _, between := range s.pieces[min(i, at) : max(i, at)+1] {
					between.freeze(why)
					between.separate = false
				}
				break
			}
		}
	}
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
