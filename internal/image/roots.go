package image

import (
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/object"
)

// findRoots returns the symbols that are used from outside, and marks the pieces that
// may be. KEEP has left no trace, but a piece that nothing leads to is there for some
// reason.
func (im *image) findRoots() map[*object.Symbol]bool {
	roots, main := map[*object.Symbol]bool{}, im.mainCode()
	var seeds []*piece
	for _, s := range im.loaded {
		for _, sym := range s.symbols {
			at := im.address(sym)
			if roots[sym] = isFunction(sym) && at == im.target.CodeOffset(im.entry) || im.Keep(sym.Name); roots[sym] {
				seeds = append(seeds, s.pieceAt(at))
			}
			// The linker brings these in for the exception index, whose relocations are lost.
			if strings.HasPrefix(sym.Name, "__aeabi_unwind_cpp_pr") {
				seeds = append(seeds, s.pieceAt(at))
			}
			if p := im.anchors[sym].piece; p != nil && im.referenced[sym] && p.end() == at {
				im.openAt(s, at)
			}
		}
		if s.has(im.entry) && !im.isFunctionStart(s, im.entry) {
			im.openAt(s, im.entry)
		}
	}
	var before *piece
	for p := range im.pieces() {
		if before != nil && before.runsOn && p.kind == compiled {
			for _, sym := range im.symbolsIn(p.section.symbols, p.addr, p.addr+1) {
				roots[sym] = true
			}
		}
		if p.kind != label {
			before = p
		}
		if p.kind == data || p.kind == table || p.root {
			seeds = append(seeds, p)
		}
	}
	edges := im.oldEdges()
	reached := im.reach(seeds, func(p *piece) []*piece { return edges[p] })
	for p := range im.pieces() {
		if !p.isCode() || reached[p] {
			continue
		}
		// Its address may be known elsewhere, as that of an entry in a table of jumps.
		if p.root = true; p.section != main && p.section.pieces[0].pinned {
			im.keepDistance(p.section.pieces[0], p, "")
		}
	}
	order := slices.Collect(im.pieces())
	isCode := func(i int) bool { return i >= 0 && i < len(order) && order[i].isCode() }
	for i, p := range order {
		p.separate = p.separate && !p.root && !p.pinned && isCode(i-1) && isCode(i+1)
	}
	return roots
}

func (im *image) oldEdges() map[*piece][]*piece {
	edges := map[*piece][]*piece{}
	for _, s := range im.loaded {
		for _, r := range s.refs {
			switch from, to := s.pieceAt(r.at), im.of[r.symbol.Section]; {
			case to == nil || s.Name == ".eh_frame" && im.isFrameStart(s, r.at):
			case r.bySection():
				edges[from] = append(edges[from], im.targetOf(s, r))
			case to.bounds(im.address(r.symbol)):
				edges[from] = append(edges[from], to.pieceAt(im.address(r.symbol)))
			}
		}
	}
	return edges
}

// reach follows references, and control that runs on, from some pieces.
func (im *image) reach(seeds []*piece, edges func(*piece) []*piece) map[*piece]bool {
	order := slices.DeleteFunc(slices.Collect(im.pieces()), func(p *piece) bool { return p.kind == label })
	next := map[*piece]*piece{}
	for i := 1; i < len(order); i++ {
		next[order[i-1]] = order[i]
	}
	reached := map[*piece]bool{nil: true}
	for len(seeds) > 0 {
		p := seeds[len(seeds)-1]
		if seeds = seeds[:len(seeds)-1]; !reached[p] {
			if reached[p], seeds = true, append(seeds, edges(p)...); p.runsOn && p.kind == assembly {
				seeds = append(seeds, next[p])
			}
		}
	}
	return reached
}

// sweep takes out the assembly that only removed code used.
func (im *image) sweep() {
	var seeds []*piece
	for sym, open := range im.view.Open {
		if open {
			seeds = append(seeds, im.pieceOf[sym.Section])
		}
	}
	order := slices.Collect(im.pieces())
	for _, p := range order {
		if !p.separate {
			seeds = append(seeds, p)
		}
	}
	reached := im.reach(seeds, func(p *piece) (to []*piece) {
		for _, r := range p.refs {
			if r.Symbol != nil {
				to = append(to, im.pieceOf[im.definition(r.Symbol).Section])
			}
		}
		return to
	})
	for _, p := range order {
		if !reached[p] {
			p.remove()
		}
	}
}

func (im *image) isFunctionStart(s *section, addr uint32) bool {
	addr = im.target.CodeOffset(addr)
	return slices.ContainsFunc(im.symbolsIn(s.symbols, addr, addr+1), isFunction)
}
