package image

// A script's symbols have lost their expressions, and its LONG() words have no
// relocations. All that is left is their values. One that is a border of something is
// taken to be that border, and moves with it. One that merely might depend on the layout
// keeps that part of the layout as it is.

import (
	"debug/elf"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/object"
)

// anchor says how to compute a symbol anew.
type anchor struct {
	// The value moves as far as the piece does, or as its place in the flash file if load
	// is set. With no piece it stays.
	piece *piece
	load  bool
}

func (a anchor) shift() uint32 {
	switch {
	case a.piece == nil:
		return 0
	case a.load:
		return a.piece.newLoad - a.piece.load()
	}
	return a.piece.newAddr - a.piece.addr
}

// loadWord is a word with no relocation that holds where a section is loaded.
type loadWord struct {
	in *section
	at uint32
	of *section
}

// unlikelyNumber is the size from which a number that is also an address is likely one.
const unlikelyNumber = 1 << 20

// isScriptLike reports whether a symbol could be a script's, and not an input's.
func (im *image) isScriptLike(sym *object.Symbol) bool {
	return sym.Type == elf.STT_NOTYPE && sym.Size == 0 && !im.isMapping(sym) && !strings.HasPrefix(sym.Name, ".L") && !strings.HasPrefix(sym.Name, "$")
}

// border is an address that a script can name.
type border struct {
	section *section
	addr    uint32
}

// scriptReader holds the borders, by load address.
type scriptReader struct {
	*image
	borders map[uint32]border
	sorted  []uint32
}

func (im *image) readScript() {
	im.anchors = map[*object.Symbol]anchor{}
	r := scriptReader{image: im, borders: map[uint32]border{}}
	for _, s := range im.loaded {
		note := func(addr uint32) { r.borders[addr-s.Addr+s.load] = border{s, addr} }
		note(s.Addr)
		note(s.end())
		for _, sym := range s.symbols {
			if im.isScriptLike(sym) && isShared(sym) {
				note(sym.Value)
			}
		}
	}
	r.sorted = slices.Sorted(maps.Keys(r.borders))
	branchedTo := map[*object.Symbol]bool{}
	for _, s := range im.loaded {
		for _, ref := range s.refs {
			branchedTo[ref.symbol] = branchedTo[ref.symbol] || ref.transfers()
		}
	}
	for _, sym := range im.linked.Symbols {
		switch s := im.of[sym.Section]; {
		case sym.Type == elf.STT_SECTION:
		case sym.Type == elf.STT_FILE || sym.Type == elf.STT_TLS || isUndefined(sym):
			im.anchors[sym] = anchor{}
		case sym == im.gp:
			im.anchors[sym] = im.globalPointerAnchor()
		case s == nil || s.Size() == 0 || !s.bounds(im.address(sym)):
			im.anchors[sym] = r.loose(sym)
		case s.isLoaded() && im.isScriptLike(sym) && !branchedTo[sym]:
			r.inSection(s, sym)
		}
	}
	for _, s := range im.loaded {
		r.readWords(s)
	}
}

// globalPointerAnchor has _gp follow the lowest thing that is reached from it.
func (im *image) globalPointerAnchor() (a anchor) {
	lowest := ^uint32(0)
	for _, s := range im.loaded {
		for _, r := range s.refs {
			if to := im.of[r.symbol.Section]; r.formula == gpRelative && to != nil && to.Flags&elf.SHF_WRITE != 0 && r.to < lowest {
				lowest, a.piece = r.to, to.pieceAt(r.to)
			}
		}
	}
	return a
}

// inSection deals with a symbol that lies in the section that it claims.
func (r scriptReader) inSection(s *section, sym *object.Symbol) {
	p, fixed := s.labelAt(sym.Value)
	if fixed {
		r.anchors[sym] = anchor{piece: p}
	}
	// A constant is given to whichever section is at hand.
	if round := lowestBit(sym.Value); r.referenced[sym] && sym.Bind != elf.STB_LOCAL && (round >= roundAddress || !fixed && round >= longFill) {
		r.keepAddress(s, sym.Value, fmt.Sprintf("symbol %q may be a constant", sym.Name))
	}
}

// loose deals with an absolute symbol, or one that lies outside its section.
func (r scriptReader) loose(sym *object.Symbol) anchor {
	value, doubt := r.address(sym), fmt.Sprintf("symbol %q may or may not be an address", sym.Name)
	if b, ok := r.borderNear(value); ok {
		p, fixed := b.section.labelAt(b.addr)
		if fixed {
			p.modulus = max(p.modulus, min(lowestBit(value), scriptGap*min(value-(b.addr-b.section.Addr+b.section.load), 1)))
			return anchor{piece: p, load: true}
		}
	}
	for _, s := range r.loaded {
		if _, isBorder := r.borders[value-s.Addr+s.load]; s.run != nil && s.bounds(value) && isBorder {
			if p, fixed := s.labelAt(value); fixed {
				return anchor{piece: p}
			}
		}
	}
	if last, ok := r.imageOfSize(value); ok {
		return anchor{piece: last, load: true}
	}
	if r.referenced[sym] {
		r.keepIfInside(value, doubt)
		r.keepIfDistance(value, true, fmt.Sprintf("symbol %q may be a size", sym.Name))
	}
	return anchor{}
}

// borderNear returns the border that is loaded at an address, or the end of a section
// that a little alignment would take there.
func (r scriptReader) borderNear(load uint32) (border, bool) {
	i, exact := slices.BinarySearch(r.sorted, load)
	if exact {
		return r.borders[load], true
	}
	if i == 0 {
		return border{}, false
	}
	b, gap := r.borders[r.sorted[i-1]], load-r.sorted[i-1]
	return b, b.addr == b.section.end() && gap < min(scriptGap, lowestBit(load))
}

// imageOfSize returns the last piece of the flash file, if that is of a size that no one
// would choose for a constant.
func (r scriptReader) imageOfSize(size uint32) (*piece, bool) {
	first, last := r.loaded[0], r.loaded[len(r.loaded)-1]
	if size != last.load+last.Size()-first.load || size < roundAddress || lowestBit(size) >= longFill {
		return nil, false
	}
	return last.pieces[len(last.pieces)-1], true
}

// keepIfInside keeps in place whatever runs or is loaded at an address.
func (r scriptReader) keepIfInside(addr uint32, reason string) {
	for _, s := range r.loaded {
		if s.bounds(addr) {
			r.keepAddress(s, addr, reason)
			r.openAt(s, addr)
		}
		if runs := addr - s.load + s.Addr; s.run != nil && s.bounds(runs) {
			r.keepLoadAddress(s, runs, reason)
		}
	}
}

// openAt notes that the code at an address may be entered from anywhere.
func (im *image) openAt(s *section, addr uint32) {
	if p := s.pieceAt(addr); p.isCode() && addr < p.end() {
		p.root = true
	}
}

// keepIfDistance keeps any two borders that are so far apart. The size of a table alone
// is a small number that means nothing, unless it has a name.
func (r scriptReader) keepIfDistance(size uint32, named bool, reason string) {
	for _, load := range r.sorted {
		from := r.borders[load]
		to, ok := r.borders[load+size]
		if !ok || size == 0 || load+size < load {
			continue
		}
		spansCode := false
		for p := range r.pieces() {
			spansCode = spansCode || p.load()-load < size && !p.rigid && (named || p.kind == compiled)
		}
		if spansCode {
			first, _ := from.section.labelAt(from.addr)
			last, _ := to.section.labelAt(to.addr)
			r.keepDistance(first, last, reason)
		}
	}
}

// readWords looks at the words that a script may have written.
func (r scriptReader) readWords(s *section) {
	if r.isTable(s) {
		return
	}
	relocated := map[uint32]bool{}
	for _, ref := range s.refs {
		relocated[ref.at] = true
	}
	const trailer = 4 * wordSize // where a script may put words without a label
	bare, scripted := map[uint32]bool{}, []uint32{}
	for _, run := range r.bareRuns(s) {
		for at := alignUp(run.Start, wordSize); at+wordSize <= run.End; at += wordSize {
			if p := s.pieceAt(at); !relocated[at] && at < p.end() && (p.kind == data || p.kind == assembly) {
				if bare[at] = true; run.scripted || s.end()-at <= trailer {
					scripted = append(scripted, at)
				}
			}
		}
	}
	explained := r.readCopyTables(s, bare)
	for _, at := range scripted {
		value := r.word(s, at)
		if explained[at] || value == 0 {
			continue
		}
		doubt := fmt.Sprintf("the word at %#x in %q has no relocation, and may be", at, s.Name)
		if value >= unlikelyNumber || r.isNamed(value) || r.isNamed(r.target.CodeOffset(value)) {
			r.keepIfInside(r.target.CodeOffset(value), doubt+" an address")
		}
		r.keepIfDistance(value, false, doubt+" a size")
		if value < unlikelyNumber {
			r.keepIfDistance(value*wordSize, false, doubt+" a size")
		}
	}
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
		r.loadWords = append(r.loadWords, loadWord{s, at, of})
	}
	return explained
}
