package program

import (
	"iter"
	"sort"
)

// At is the piece that holds an address, or nil. Of overlays, it is the last.
func (p *Program) At(address uint32) *Piece {
	for piece := range p.holders(address) {
		return piece
	}
	return nil
}

// IsOverlaid reports whether several sections have code at an address.
func (p *Program) IsOverlaid(address uint32) bool {
	count := 0
	for piece := range p.holders(address) {
		if piece.Kind == Code {
			count++
		}
	}
	return count > 1
}

func (p *Program) holders(address uint32) iter.Seq[*Piece] {
	return func(yield func(*Piece) bool) {
		i := sort.Search(len(p.sections), func(i int) bool { return p.sections[i].Address > address }) - 1
		for ; i >= 0 && p.highestEnds[i] > uint64(address); i-- {
			if piece := p.sections[i].At(address); piece != nil && !yield(piece) {
				return
			}
		}
	}
}

// At is the piece of the section that holds an address, or nil.
func (s *Section) At(address uint32) *Piece {
	if address-s.Address >= s.Size() {
		return nil
	}
	return s.Pieces[sort.Search(len(s.Pieces), func(i int) bool { return s.Pieces[i].End > address-s.Address })]
}
