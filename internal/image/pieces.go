package image

import (
	"debug/elf"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// piece is a part of an output section that moves as one: as a rule an input section of
// code, or a run of data.
type piece struct {
	section    *section
	addr, size uint32
	kind
	// rigid says that it keeps its size, and its distance to the next piece. why says
	// what makes code so.
	rigid bool
	why   string
	// It moves only by multiples of modulus, and if pinned not at all.
	modulus uint32
	pinned  bool
	// detached says that a gap parts it from the piece before, which it need not follow.
	detached bool
	// runsOn says that control may pass into the next piece.
	runsOn bool
	// separate says that it is assembly which may go if nothing refers to it: it is all of
	// an input section, and no symbol or pointer can lead to it from beside it.
	separate bool
	// root says that something out of sight may use all of it.
	root bool
	// indexed says that the exception index covers it.
	indexed bool
	veneer  *veneer
	// inlaid is the data in a piece of assembly, which may well be that of other files.
	inlaid []listing.Range

	// obj is the piece as a section of the object, and symbol names its start.
	obj    *object.Section
	symbol *object.Symbol
	// unlinked is the bytes that obj was given.
	unlinked []byte
	refs     []mir.PlacedRef
	// routes holds the veneer of each branch that has one, by offset.
	routes           map[uint32]*veneer
	gone             bool
	newAddr, newLoad uint32
}

func (p *piece) end() uint32  { return p.addr + p.size }
func (p *piece) load() uint32 { return p.addr - p.section.Addr + p.section.load }
func (p *piece) place() place { return p.section.place(p.addr) }
func (p *piece) isCode() bool { return p.kind == compiled || p.kind == assembly }

// kindAt tells apart the data in a piece of assembly.
func (p *piece) kindAt(addr uint32) kind {
	if slices.ContainsFunc(p.inlaid, func(r listing.Range) bool { return r.Has(addr) }) {
		return data
	}
	return p.kind
}

func (p *piece) freeze(why string) {
	if !p.rigid {
		p.rigid, p.why = true, why
	}
}

// pieces yields the pieces that are loaded, in the order of the flash file.
func (im *image) pieces() iter.Seq[*piece] {
	return func(yield func(*piece) bool) {
		for _, s := range im.loaded {
			for _, p := range s.pieces {
				if !yield(p) {
					return
				}
			}
		}
	}
}

func (s *section) newPiece(start, end uint32, k kind) *piece {
	return &piece{
		section: s, addr: start, size: end - start, kind: k, rigid: k == label || k == data || k == assembly, modulus: 1,
		newAddr: start, newLoad: start - s.Addr + s.load,
	}
}

func (im *image) isIndex(s *object.Section) bool { return im.isARM() && s.Type == elfext.ARMIndex }

func (im *image) isTable(s *section) bool {
	return im.isIndex(s.Section) || s.Name == ".ARM.extab" || s.Name == ".eh_frame" || strings.HasPrefix(s.Name, ".gcc_except_table")
}

// worthWarning is how many bytes of code must stay as they are for the user to be told.
const worthWarning = 1024

// cut divides a section into pieces. Data stays whole: a pointer may lead outside its
// object, so no border in data can be trusted.
func (im *image) cut(s *section) error {
	switch {
	case !s.isLoaded() || s.Flags&elf.SHF_EXECINSTR == 0 && !im.isTable(s):
		s.pieces = []*piece{s.newPiece(s.Addr, s.end(), data)}
	case s.Flags&elf.SHF_EXECINSTR == 0:
		s.pieces = []*piece{s.newPiece(s.Addr, s.end(), table)}
	default:
		c := &cutter{image: im, section: s}
		if err := c.findAtoms(); err != nil {
			return err
		}
		if err := c.findSpans(); err != nil {
			return err
		}
		if err := c.makePieces(); err != nil {
			return err
		}
		if c.unknown > s.Size()/2 && !slices.ContainsFunc(im.described[s], func(r unitRange) bool { return r.compiled }) && s.Size() >= worthWarning {
			im.warn("%d bytes of %q stay as they are, as nothing shows that a compiler made them; compile with -g, or use `zrelink link`", c.unknown, s.Name)
		}
	}
	for _, p := range s.pieces {
		if p.kind == data {
			p.modulus = s.Align
		}
	}
	if s.isLoaded() {
		head, _ := s.labelAt(s.Addr)
		head.modulus = max(head.modulus, s.Align)
		s.labelAt(s.end())
	}
	return nil
}

// group is a run of atoms.
type group struct {
	atoms []atom
	kind
	align uint32
}

func (g *group) start() uint32 { return g.atoms[0].Start }

func (g *group) add(atoms ...atom) {
	for _, a := range atoms {
		if a.kind == data && g.kind == compiled || a.kind == compiled && g.kind == data {
			g.kind = assembly
		}
		g.atoms, g.kind, g.align = append(g.atoms, a), max(g.kind, a.kind), max(g.align, a.align)
	}
}

func (c *cutter) makePieces() error {
	var groups []*group
	spanning := 0
	for _, a := range c.atoms {
		if a.kind == compiled {
			a.align = max(a.align, c.askedAlignment(a.Start))
		}
		spanning += a.spans
		if len(groups) == 0 || spanning == 0 && c.parts(groups[len(groups)-1], &a) {
			groups = append(groups, &group{})
		}
		groups[len(groups)-1].add(a)
	}
	// An input section is as aligned as anything in it, so one that starts less so starts earlier.
	for i := len(groups) - 1; i > 0; i-- {
		g, before := groups[i], groups[i-1]
		if g.kind == compiled && before.kind == compiled && lowestBit(g.start()) < g.align && !c.startsInput(g.start()) {
			before.add(g.atoms...)
			groups = slices.Delete(groups, i, i+1)
		}
	}
	for _, g := range groups {
		if err := c.addPiece(g); err != nil {
			return err
		}
	}
	return nil
}

// parts reports whether to cut ahead of an atom that nothing spans to.
func (c *cutter) parts(g *group, a *atom) bool {
	switch {
	case a.kind == padding:
		return false
	case a.kind == data && g.kind == data:
		return false
	case a.kind >= compiled && a.kind != assembly, g.kind == compiled || g.kind == linkerCode:
		return true
	}
	// Assembly may rely on any distance within its file.
	return c.startsInput(a.Start) || !c.isARM() && (a.kind == data) != (g.kind == data)
}

// startsInput reports whether an input section is known to start at an address.
func (c *cutter) startsInput(addr uint32) bool {
	unit := c.unitAt(c.section, addr)
	return addr == c.Addr || c.fileAt(c.section, addr-1) != c.fileAt(c.section, addr) || unit != nil && unit.Start == addr && c.sequences[c.place(addr)]
}

// askedAlignment is the most that a compiled function may have asked for, where that
// can matter. Calls do not care.
func (c *cutter) askedAlignment(addr uint32) uint32 {
	asked, known := c.alignments[c.place(addr)]
	if !known && c.taken[c.place(addr)] {
		asked = c.Align
	}
	return min(asked, lowestBit(addr))
}

func (c *cutter) addPiece(g *group) error {
	last := len(g.atoms) - 1
	if g.atoms[last].kind == padding {
		last--
	}
	p := c.newPiece(g.start(), g.atoms[last].End, g.kind)
	p.runsOn = g.atoms[last].runsOn
	switch g.kind {
	case compiled:
		if p.modulus = min(g.align, lowestBit(p.addr)); p.modulus < min(g.align, wordSize) {
			p.kind, p.modulus = assembly, g.align
			p.freeze("its constants are out of line with its start")
		}
	case assembly:
		p.why, p.modulus = "no compiler is known to have made it", max(g.align, wordSize)
		for _, a := range g.atoms {
			if a.Start == p.addr || a.kind == data || !c.isARM() || len(c.symbolsIn(c.marks, a.Start, a.Start+1)) > 0 {
				p.modulus = max(p.modulus, min(lowestBit(a.Start), c.Align))
			}
			if a.kind == data {
				p.inlaid = append(p.inlaid, a.Range)
			}
			if a.kind == data && a.End-a.Start > widestConstant {
				p.modulus = max(p.modulus, c.Align)
			}
		}
		after := g.atoms[len(g.atoms)-1].End
		p.separate = after != c.end() && c.startsInput(p.addr) && c.startsInput(after)
	case linkerCode:
		if p.veneer = c.veneerAt[p.place()]; last > 0 {
			return refuse("the veneer near %#x in %q is reached without a relocation", p.addr, c.Name)
		}
		p.modulus, p.veneer.piece, c.pool = wordSize, p, append(c.pool, p.veneer)
	}
	c.section.pieces = append(c.section.pieces, p)
	return nil
}

// indexAt is that of the last piece that starts at or before an address, or else 0.
func (s *section) indexAt(addr uint32) int {
	return max(sort.Search(len(s.pieces), func(i int) bool { return s.pieces[i].addr > addr })-1, 0)
}

func (s *section) pieceAt(addr uint32) *piece { return s.pieces[s.indexAt(addr)] }

// labelAt returns the piece that a symbol with no size belongs to, and whether that is
// one that keeps its bytes. Between two that do not, it makes a piece for the purpose.
func (s *section) labelAt(addr uint32) (p *piece, fixed bool) {
	i := s.indexAt(addr)
	p = s.pieces[i]
	steady := func(p *piece) bool { return p.kind == label || p.kind == data || p.kind == assembly }
	switch {
	case steady(p) && addr <= p.end():
	case addr == p.addr && i > 0 && steady(s.pieces[i-1]) && s.pieces[i-1].end() == addr:
		p = s.pieces[i-1]
	case addr != p.addr && addr < p.end():
		return p, false
	default:
		if addr != p.addr {
			i++
		}
		p = s.newPiece(addr, addr, label)
		s.pieces = slices.Insert(s.pieces, i, p)
	}
	// A script aligns its symbols without raising the section's alignment.
	p.modulus = max(p.modulus, min(lowestBit(addr), leastGap))
	return p, true
}

// indexTargets lists the addresses that the program's relocations name.
func (im *image) indexTargets() {
	im.targets, im.taken = map[*section][]uint32{}, map[place]bool{}
	for _, s := range im.loaded {
		for _, r := range s.refs {
			to := im.of[r.symbol.Section]
			if to == nil || im.isTable(s) && r.bySection() && to.Flags&elf.SHF_EXECINSTR != 0 {
				continue
			}
			if r.bySection() {
				im.targets[to] = append(im.targets[to], r.to)
			}
			if !r.transfers() {
				im.taken[to.place(im.target.CodeOffset(r.to))] = true
			}
		}
	}
	for _, addrs := range im.targets {
		slices.Sort(addrs)
	}
}

// targetsIn returns the addresses in a range that are named by way of their section.
func (im *image) targetsIn(s *section, r listing.Range) []uint32 {
	start, _ := slices.BinarySearch(im.targets[s], r.Start)
	end, _ := slices.BinarySearch(im.targets[s], r.End)
	return im.targets[s][start:end]
}
