package image

// Pieces keep their order in the flash file. A run of rigid pieces, with the start of
// whatever follows it, is a stretch and moves by one distance. So an address that was
// both the end of one thing and the start of the next still is, as in
//
//	__init_array_end == _etext == LOADADDR(.data)
//
// and it does not matter which of them a symbol meant. Nothing in RAM moves, but for what
// follows code within one copy.

import (
	"errors"
	"fmt"
	"slices"
)

// loadAlignment is the most that the load image of data is taken to need.
const loadAlignment = 16

func (p *piece) remove() {
	p.gone, p.rigid, p.modulus, p.refs = true, false, 1, nil
	p.obj.Data, p.obj.Relocs, p.obj.Align = nil, nil, 1
}

// settleModuli adapts the pieces that are copied. Their alignment is that of where they
// run, which holds if the start of the copy moves by a multiple of it, or if they do not
// move within the copy at all.
func (im *image) settleModuli() {
	flexible := map[*section]bool{}
	for p := range im.pieces() {
		if p.isCode() && p.obj.Size() == 0 && (!p.rigid || p.separate) {
			p.remove()
		}
		flexible[p.section.run] = flexible[p.section.run] || !p.rigid
	}
	for p := range im.pieces() {
		if run := p.section.run; run != nil && flexible[run] {
			run.pieces[0].modulus = max(run.pieces[0].modulus, p.modulus, wordSize)
		} else if run != nil {
			p.modulus = min(p.modulus, loadAlignment)
		}
	}
}

// layOut gives each piece its new addresses.
func (im *image) layOut() error {
	im.settleModuli()
	order := slices.Collect(im.pieces())
	var free, lastPin uint32
	for len(order) > 0 {
		n, modulus, pinned := 1, order[0].modulus, order[0].pinned
		for ; n < len(order) && order[n-1].rigid && !order[n].detached; n++ {
			modulus, pinned = max(modulus, order[n].modulus), pinned || order[n].pinned
		}
		first := order[0]
		start := free + (first.load()-free)&(modulus-1)
		if pinned {
			start = first.load()
		}
		if start < free {
			return im.outgrown(fmt.Errorf("the new code does not fit below %#x, where part of %q has to stay", start, first.section.Name),
				func(p *piece) bool { return p.load() >= lastPin && p.load() < start })
		}
		if pinned {
			lastPin = start
		}
		for _, p := range order[:n] {
			p.newLoad, p.newAddr = p.load()+start-first.load(), p.addr+start-first.load()
			if run := p.section.run; run != nil {
				p.newAddr -= anchor{run.pieces[0], true}.shift()
			}
			if !p.rigid {
				pad := alignUp(p.newAddr, p.obj.Align) - p.newAddr
				p.newLoad, p.newAddr = p.newLoad+pad, p.newAddr+pad
			} else if p.obj.Size() > p.size {
				return refuse("%q has to keep its size, and cannot", p.section.Name)
			}
			if free = p.newLoad + p.obj.Size(); p.rigid {
				free = p.newLoad + p.size
			}
		}
		order = order[n:]
	}
	for _, s := range im.sections {
		s.pieces[0].newAddr += s.follows.shift()
	}
	if last := im.loaded[len(im.loaded)-1]; free > last.load+last.Size() && !im.MayGrow {
		return im.outgrown(errors.New("the flash file would grow"), func(p *piece) bool { return p.load() >= lastPin })
	}
	return im.checkOverlaps()
}

// outgrown is the error for when some pieces need more room than there is. Those of them
// that are compiled code can keep their old bytes.
func (im *image) outgrown(cause error, among func(*piece) bool) error {
	failure := &unlinkable{error: cause}
	for p := range im.pieces() {
		if p.kind == compiled && !p.rigid && !p.gone && among(p) {
			failure.pieces = append(failure.pieces, p)
		}
	}
	if len(failure.pieces) == 0 {
		return refuse("%v", cause)
	}
	return failure
}

// newExtent is where a section now runs.
func (s *section) newExtent() (start, size uint32) {
	first, last := s.pieces[0], s.pieces[len(s.pieces)-1]
	if !s.isLoaded() {
		return first.newAddr, first.obj.Size()
	}
	return first.newAddr, last.newAddr + last.size - first.newAddr
}

// checkOverlaps refuses a layout in which code that grew runs into what stays.
func (im *image) checkOverlaps() error {
	overlap := func(a, aSize, b, bSize uint32) bool { return a-b < bSize && aSize > 0 || b-a < aSize && bSize > 0 }
	for _, s := range im.loaded {
		start, size := s.newExtent()
		for _, other := range im.sections {
			if other == s || !other.allocated() || overlap(s.Addr, s.Size(), other.Addr, other.Size()) {
				continue
			}
			if otherStart, otherSize := other.newExtent(); overlap(start, size, otherStart, otherSize) {
				return im.outgrown(fmt.Errorf("%q would run into %q", s.Name, other.Name),
					func(p *piece) bool { return p.section.run == s.run })
			}
		}
	}
	return nil
}
