package image

import (
	"bytes"
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/object"
)

// unchanged reports whether the optimiser left the image as it was.
func (im *image) unchanged() bool {
	present := im.presentSections()
	for obj, p := range im.pieceOf {
		if _, given := im.view.Output[obj]; given && (!present[obj] || p.section.isLoaded() && !bytes.Equal(obj.Data, p.unlinked)) {
			return false
		}
	}
	return true
}

func (im *image) presentSections() map[*object.Section]bool {
	present := map[*object.Section]bool{}
	for _, s := range im.file.Sections {
		present[s] = true
	}
	return present
}

// adoptSections notes the sections that the optimiser has removed, and places its new ones.
func (im *image) adoptSections() error {
	present := im.presentSections()
	for obj, p := range im.pieceOf {
		if _, given := im.view.Output[obj]; given && !present[obj] {
			p.remove()
		}
	}
	for _, obj := range im.file.Sections {
		switch {
		case im.pieceOf[obj] != nil || im.isIndex(obj) || obj.Flags&elfext.Exclude != 0 || obj.Size() == 0:
		case obj.Flags&elf.SHF_ALLOC == 0:
			s := &section{Section: obj}
			im.sections, s.pieces = append(im.sections, s), []*piece{s.newPiece(0, obj.Size(), data)}
			im.pieceOf[obj], s.pieces[0].obj = s.pieces[0], obj
		default:
			if err := im.addHandlers(obj); err != nil {
				return err
			}
		}
	}
	return nil
}

// addHandlers places a new section of unwind data after the others, or else after the code.
func (im *image) addHandlers(obj *object.Section) error {
	var after *piece
	for p := range im.pieces() {
		if p.rigid || p.section.run != nil && after != nil {
			continue
		}
		if p.kind == table && p.section.Name == ".ARM.extab" || p.kind == compiled && (after == nil || after.kind == compiled) {
			after = p
		}
	}
	if after == nil || obj.Flags&elf.SHF_EXECINSTR != 0 {
		return refuse("there is no place for the new section %q", obj.Name)
	}
	s := after.section
	p := s.newPiece(after.end(), after.end(), table)
	s.pieces = slices.Insert(s.pieces, slices.Index(s.pieces, after)+1, p)
	p.obj, im.pieceOf[obj] = obj, p
	im.file.Symbols = append(im.file.Symbols, &object.Symbol{Name: im.target.MappingSymbol(dataMode), Section: obj})
	return nil
}
