package image

// A script's symbols have lost their expressions. All that is left is their values. One
// that is a border of something is taken to be that border, and moves with it. One that
// merely might depend on the layout keeps that part of the layout as it is.

import (
	"debug/elf"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/lazy"
	"github.com/zrelink/zrelink/internal/object"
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

var addressName = lazy.Regexp(`(?i)start|begin|end|load|lma`)

// unlikelyNumber is the size from which a number that is also an address is likely one.
const unlikelyNumber = 1 << 20

// isScriptLike reports whether a symbol could be a script's, and not an input's.
func (im *image) isScriptLike(sym *object.Symbol) bool {
	return sym.Type == elf.STT_NOTYPE && sym.Size == 0 && !im.isMapping(sym) && !strings.HasPrefix(sym.Name, ".L") && !strings.HasPrefix(sym.Name, "$")
}

// isVisibleToScript takes in the hidden symbols, which GNU ld lists under no file.
func (im *image) isVisibleToScript(sym *object.Symbol) bool {
	return isShared(sym) || im.fileOf[sym] != nil && im.fileOf[sym].Name == ""
}

// isStrayInDWARF is for the symbols of a last, empty section. GNU ld drops that and gives them
// to a neighbour, which they may seem to lie in if the flash starts at 0.
func (im *image) isStrayInDWARF(sym *object.Symbol) bool {
	return strings.HasPrefix(sym.Section.Name, ".debug_") && im.isScriptLike(sym) &&
		(im.referenced[sym] || sym.Bind == elf.STB_GLOBAL && elf.ST_VISIBILITY(sym.Other) == elf.STV_DEFAULT)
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
			if im.isScriptLike(sym) && im.isVisibleToScript(sym) {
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
		case sym.Type == elf.STT_FILE || sym.Type == elf.STT_TLS || sym.IsUndefined():
			im.anchors[sym] = anchor{}
		case im.gp != nil && (sym == im.gp || sym.Name == localGP || sym.Name == gpDisp):
			im.anchors[sym] = im.globalPointerAnchor()
		case s == nil || s.Size() == 0 || !s.bounds(im.address(sym)) || im.isStrayInDWARF(sym):
			im.anchors[sym] = r.loose(sym)
		case s.isLoaded() && im.isScriptLike(sym) && !branchedTo[sym]:
			r.inSection(s, sym)
		}
	}
	for _, s := range im.sections {
		if s.allocated() && s.Size() == 0 {
			s.follows = r.loose(&object.Symbol{Value: s.Addr})
		} else if s.isLoaded() && s.Type == elf.SHT_PROGBITS && !im.isTable(s) && s.Name != frameIndexName {
			r.readWords(s)
		}
	}
}

// globalPointerAnchor has _gp follow the lowest thing that is reached from it.
func (im *image) globalPointerAnchor() (a anchor) {
	lowest := ^uint32(0)
	note := func(to *section, addr uint32) {
		if to != nil && addr < lowest {
			lowest, a.piece = addr, to.pieceAt(addr)
		}
	}
	for _, s := range im.loaded {
		for _, r := range s.refs {
			if r.formula == fromTable && elf.R_MIPS(r.typ) != elf.R_MIPS_GPREL32 {
				note(im.of[r.symbol.Section], r.to)
			}
		}
	}
	for _, entry := range slices.AppendSeq(slices.Clone(im.pageSlots), maps.Values(im.entryFor)) {
		note(entry.in, entry.at)
	}
	return a
}

// mayBeConstant reports whether a round value in a symbol is more than chance, and matters.
func (r scriptReader) mayBeConstant(sym *object.Symbol) bool {
	loadsCopy := slices.ContainsFunc(r.loaded, func(s *section) bool { return s.run == s && s.load == sym.Value })
	return r.referenced[sym] && r.isVisibleToScript(sym) && !loadsCopy && !conventionalSymbol().MatchString(sym.Name)
}

// inSection deals with a symbol that lies in the section that it claims.
func (r scriptReader) inSection(s *section, sym *object.Symbol) {
	p, fixed := s.labelAt(sym.Value)
	if fixed {
		r.anchors[sym] = anchor{piece: p}
	}
	if fixed && p.kind != label && sym.Value < p.end() && r.isVisibleToScript(sym) && !conventionalSymbol().MatchString(sym.Name) {
		p.keepAlignment(sym.Value)
	}
	// A constant is given to whichever section is at hand.
	if round := lowestBit(sym.Value); r.mayBeConstant(sym) && (round >= roundAddress || !fixed && round >= longFill) {
		r.keepAddress(s, sym.Value, fmt.Sprintf("symbol %q may be a constant", sym.Name))
	}
}

// loose deals with an absolute symbol, or one that lies outside its section.
func (r scriptReader) loose(sym *object.Symbol) anchor {
	value, doubt := r.inOwnView(r.address(sym)), fmt.Sprintf("symbol %q may or may not be an address", sym.Name)
	mayBeSize := value < unlikelyNumber && lowestBit(value) >= longFill && !addressName().MatchString(sym.Name)
	if r.mayBeConstant(sym) && (mayBeSize || lowestBit(value) >= roundAddress) {
		r.keepIfInside(value, doubt) // it is as likely the size of a stack, or the start of a page
	}
	if b, gap, ok := r.borderNear(value); ok {
		if p, fixed := b.section.labelAt(b.addr); fixed {
			if gap > 0 {
				p.modulus = max(p.modulus, min(lowestBit(value), scriptGap))
			}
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
		sizesData := func(s *section) bool { return s.allocated() && s.Flags&elf.SHF_WRITE != 0 && s.Size() == value }
		if !slices.ContainsFunc(r.sections, sizesData) {
			r.keepIfInside(value, doubt)
		}
		if view := r.anyView(value); view != value && lowestBit(value) < longFill && r.isNamed(view) {
			r.keepIfInside(view, doubt)
		}
		r.keepIfDistance(value, true, fmt.Sprintf("symbol %q may be a size", sym.Name))
		r.keepIfReachesZeroes(value, fmt.Sprintf("symbol %q may be a size", sym.Name))
	}
	return anchor{}
}

// inOwnView is anyView for a number that is too large to be anything but an address.
func (im *image) inOwnView(addr uint32) uint32 {
	if addr < unlikelyNumber {
		return addr
	}
	return im.anyView(addr)
}

// anyView restates an address as the image has it. MIPS shows the same memory at its physical
// address, in KSEG0 and in KSEG1, and scripts go from one to another with a mask.
func (im *image) anyView(addr uint32) uint32 {
	const kseg0, kseg1, size = 0x80000000, 0xa0000000, 0x20000000
	physical := addr % size
	if im.raw.Machine != elf.EM_MIPS || !slices.Contains([]uint32{0, kseg0, kseg1}, addr-physical) {
		return addr
	}
	for _, view := range []uint32{addr, physical, kseg0 + physical, kseg1 + physical} {
		if slices.ContainsFunc(im.loaded, func(s *section) bool { return s.bounds(view) || s.bounds(view-s.load+s.Addr) }) {
			return view
		}
	}
	return addr
}

// borderNear returns the border that is loaded at an address, or the end of a section
// that a little alignment would take there.
func (r scriptReader) borderNear(load uint32) (b border, gap uint32, ok bool) {
	i, exact := slices.BinarySearch(r.sorted, load)
	if exact {
		return r.borders[load], 0, true
	}
	if i == 0 {
		return border{}, 0, false
	}
	b, gap = r.borders[r.sorted[i-1]], load-r.sorted[i-1]
	return b, gap, b.addr == b.section.end() && gap < min(scriptGap, lowestBit(load))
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
		if !spansCode {
			continue
		}
		first, _ := from.section.labelAt(from.addr)
		if last, _ := to.section.labelAt(to.addr); !first.pinned || !last.pinned || first.section.run != last.section.run {
			r.keepDistance(first, last, reason)
		}
	}
}

// keepIfReachesZeroes is for the size of .bss, where the symbol for its start has been given to
// the end of the section before. That end must stay, as .bss does.
func (r scriptReader) keepIfReachesZeroes(size uint32, reason string) {
	for _, zeroes := range r.sections {
		if zeroes.Type != elf.SHT_NOBITS || !zeroes.allocated() || zeroes.Size() == 0 {
			continue
		}
		for _, s := range r.loaded {
			namesStart := func(sym *object.Symbol) bool { return sym.Value == s.end() && r.referenced[sym] && r.isScriptLike(sym) }
			if zeroes.Addr-s.end() < scriptGap && s.end()+size-zeroes.end() < scriptGap && slices.ContainsFunc(s.symbols, namesStart) &&
				!slices.ContainsFunc(zeroes.symbols, namesStart) {
				r.keepAddress(s, s.end(), reason)
			}
		}
	}
}
