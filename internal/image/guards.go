package image

// Where code and data share an output section, a reference by way of that section no
// longer says which input it was to. As a rule its target does, but a compiler may fold
// an offset into an address and so point outside its array. And unwind data that a
// script has put among other data cannot be made to follow the code.

import (
	"bytes"
	"debug/elf"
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
