package program

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Kind is what a piece holds.
type Kind string

// The kinds.
const (
	Code     Kind = "code"
	Constant Kind = "constant"
	Data     Kind = "data"
	Zeroed   Kind = "zeroed"
	Padding  Kind = "padding"
)

// Piece is a run of bytes with one owner. A symbol that has another inside it is
// several pieces.
type Piece struct {
	Section *Section
	// Range is in offsets of the section.
	listing.Range
	Kind Kind
	// Symbol is nil for bytes that none covers. Aliases are its other names.
	Symbol  *object.Symbol
	Aliases []string
	// Source is the file that was compiled to it, or "". See Program.FindSources.
	Source string
}

// Address is where the piece starts.
func (p *Piece) Address() uint32 { return p.Section.Address + p.Start }

// Size is its length in bytes.
func (p *Piece) Size() int64 { return int64(p.End - p.Start) }

// IsFunction reports whether a function starts with the piece.
func (p *Piece) IsFunction() bool {
	return p.Kind == Code && p.Symbol != nil && p.Section.start(p.Symbol) == p.Start
}

// Name is the piece's symbol, or a description in brackets.
func (p *Piece) Name() string {
	switch {
	case p.Symbol != nil:
		return p.Symbol.Name
	case p.Kind == Padding:
		return "[padding]"
	}
	return "[" + p.Section.OutputName() + "]"
}

// cut divides each section among its symbols.
func (o *Object) cut() {
	symbols, files := map[*Section][]*object.Symbol{}, map[*object.Symbol]string{}
	var file string
	for _, sym := range o.File.Symbols {
		s := o.Program.placed[sym.Section]
		switch mode, mapping := o.target.Mode(sym); {
		case sym.Type == elf.STT_FILE:
			file = sym.Name
		case s == nil || sym.Type == elf.STT_SECTION || s.start(sym) >= s.Size():
		case mapping:
			s.marks = append(s.marks, mark{sym.Value, mode})
		case sym.Name != "" && !strings.HasPrefix(sym.Name, ".L") && !strings.HasPrefix(sym.Name, "$"):
			symbols[s] = append(symbols[s], sym)
			if sym.Bind == elf.STB_LOCAL {
				files[sym] = file
			}
		}
	}
	for _, s := range o.Sections {
		slices.SortStableFunc(s.marks, func(a, b mark) int { return cmp.Compare(a.offset, b.offset) })
		s.undoBE8()
		s.cover(s.claims(symbols[s]))
		for _, piece := range s.Pieces {
			piece.Source = files[piece.Symbol]
		}
	}
}

func isFunction(sym *object.Symbol) bool {
	return sym.Type == elf.STT_FUNC || sym.Type == elf.STT_GNU_IFUNC
}

func (s *Section) start(sym *object.Symbol) uint32 {
	if isFunction(sym) {
		return s.Object.target.CodeOffset(sym.Value)
	}
	return sym.Value
}

// claims makes one piece for each address that has symbols, in order. They may overlap.
func (s *Section) claims(symbols []*object.Symbol) []*Piece {
	slices.SortFunc(symbols, func(a, b *object.Symbol) int {
		if order := cmp.Compare(s.start(a), s.start(b)); order != 0 {
			return order
		}
		return compareNames(a, b)
	})
	var claims []*Piece
	var covered uint32
	for _, sym := range symbols {
		start, label := s.start(sym), sym.Size == 0 && sym.Type == elf.STT_NOTYPE
		var last *Piece
		if len(claims) > 0 {
			last = claims[len(claims)-1]
		}
		switch {
		case last != nil && last.Start == start:
			if !label && sym.Name != last.Symbol.Name {
				last.Aliases = append(last.Aliases, sym.Name)
			}
		// A label starts a function only in assembly that gives no type and no size.
		case label && (start < covered || !s.IsCode() || s.modeAt(start, listing.Primary) == listing.Data):
			continue
		case label && sym.Bind == elf.STB_LOCAL && last != nil && last.End == last.Start:
			continue
		default:
			last = &Piece{Section: s, Range: listing.Range{Start: start, End: start}, Symbol: sym}
			claims = append(claims, last)
		}
		last.End = max(last.End, start+min(sym.Size, s.Size()-start))
		covered = max(covered, last.End)
	}
	for i, claim := range claims {
		if claim.End == claim.Start {
			if claim.End = s.Size(); i+1 < len(claims) {
				claim.End = claims[i+1].Start
			}
		}
	}
	return claims
}

// compareNames puts first the alias that a programmer would know the bytes by.
func compareNames(a, b *object.Symbol) int {
	rank := func(sym *object.Symbol) (rank int) {
		for _, worse := range []bool{
			sym.Type == elf.STT_NOTYPE, sym.Size == 0,
			!strings.EqualFold(sym.Name, "Default_Handler"), // which every unused interrupt names
			sym.Bind == elf.STB_LOCAL, strings.HasPrefix(sym.Name, "_"), sym.Bind == elf.STB_WEAK,
		} {
			if rank <<= 1; worse {
				rank++
			}
		}
		return rank
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}

// cover gives each byte to the last claim on it, and makes pieces of the rest.
func (s *Section) cover(claims []*Piece) {
	var open []*Piece
	var done uint32
	advance := func(limit uint32) {
		for done < limit {
			if len(open) == 0 {
				s.addUnclaimed(done, limit)
				done = limit
			} else if inner := *open[len(open)-1]; inner.End <= done {
				open = open[:len(open)-1]
			} else {
				inner.Range = listing.Range{Start: done, End: min(inner.End, limit)}
				s.add(&inner)
				done = inner.End
			}
		}
	}
	for _, claim := range claims {
		advance(claim.Start)
		open = append(open, claim)
	}
	advance(s.Size())
}

func (s *Section) add(piece *Piece) {
	sym := piece.Symbol
	switch {
	case piece.Kind == Padding:
	case s.Type == elf.SHT_NOBITS:
		piece.Kind = Zeroed
	case s.IsCode() && (sym != nil && isFunction(sym) ||
		(sym == nil || sym.Type == elf.STT_NOTYPE) && s.modeAt(piece.Start, listing.Primary) != listing.Data):
		piece.Kind = Code
	case s.InRAM:
		piece.Kind = Data
	default:
		piece.Kind = Constant
	}
	s.Pieces = append(s.Pieces, piece)
}

func (s *Section) addUnclaimed(start, end uint32) {
	if len(s.Pieces) > 0 && !s.isPadding(start, end) {
		if before := s.Pieces[len(s.Pieces)-1]; before.Kind == Code {
			before.takePool(end)
			start = before.End
		}
	}
	if start < end {
		piece := &Piece{Section: s, Range: listing.Range{Start: start, End: end}}
		if s.isPadding(start, end) {
			piece.Kind = Padding
		}
		s.add(piece)
	}
}

// isPadding reports whether bytes are only filler that alignment explains.
func (s *Section) isPadding(start, end uint32) bool {
	align := max(s.Align, 4)
	if end < s.Size() {
		align = min(align, end&-end)
	}
	text := listing.Text{Refs: s.refs}
	switch {
	case start == 0 || end-start >= align || len(text.RefsIn(start, end)) > 0:
		return false
	case s.Type == elf.SHT_NOBITS || strings.Trim(string(s.Data[start:end]), "\x00") == "":
		return true
	}
	return s.IsCode() && slices.ContainsFunc(s.Object.Machines(), func(m Machine) bool { return m.IsPadding(s.Data[start:end]) })
}

// takePool extends a function, up to a limit, over the literals that it loads. Assembly
// often leaves them outside its symbol's size.
func (p *Piece) takePool(limit uint32) {
	for _, run := range p.Decode() {
		for _, line := range run.Lines {
			if line.Inst == nil || line.Extent == 0 {
				continue
			}
			if at := uint32(line.Inst.Find(mir.KindAddress).Imm); at < limit {
				p.End = max(p.End, min(limit, at+line.Extent))
			}
		}
	}
}
