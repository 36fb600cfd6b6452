// Package sizes says what takes a program's flash and RAM, and how that differs
// between two programs.
package sizes

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/report/program"
)

// Size is bytes of each memory. Initialised data counts in both.
type Size struct {
	Flash int64 `json:"flash"`
	RAM   int64 `json:"ram"`
}

func (s Size) plus(other Size) Size  { return Size{s.Flash + other.Flash, s.RAM + other.RAM} }
func (s Size) minus(other Size) Size { return Size{s.Flash - other.Flash, s.RAM - other.RAM} }

// By is what the rows of a report stand for.
type By string

// The choices.
const (
	BySection By = "section"
	ByMember  By = "member"
	BySource  By = "source"
	BySymbol  By = "symbol"
)

// Label says what a row stands for. Only a symbol's has more than a Name.
type Label struct {
	// Name is demangled, and in brackets if it describes bytes that have none.
	Name    string       `json:"name"`
	Symbol  string       `json:"symbol,omitempty"`
	Aliases []string     `json:"aliases,omitempty"`
	Kind    program.Kind `json:"kind,omitempty"`
	Section string       `json:"section,omitempty"`
	Member  string       `json:"member,omitempty"`
	Source  string       `json:"source,omitempty"`
}

func (l *Label) compare(other *Label) int {
	return cmp.Or(cmp.Compare(l.Name, other.Name), cmp.Compare(l.Member, other.Member), cmp.Compare(l.Source, other.Source))
}

// Row is some bytes and their owner.
type Row struct {
	Label
	Size
	pieces []*program.Piece
}

const (
	paddingName = "[padding]"
	noSource    = "[no debug information]"
)

// symbols has a row for each symbol of a program, and for the rest of each section.
// The members of an archive are named after it if named is set.
func symbols(p *program.Program, named bool) []Row {
	type key struct {
		symbol                        *object.Symbol
		name, section, member, source string
	}
	var rows []Row
	index := map[key]int{}
	for piece := range p.Pieces {
		label := Label{
			Name: piece.Name(), Aliases: piece.Aliases, Kind: piece.Kind,
			Section: piece.Section.OutputName(), Member: piece.Section.Object.Member, Source: piece.Source,
		}
		if piece.Symbol != nil {
			label.Name, label.Symbol = program.Demangle(label.Name), label.Name
		}
		if named && label.Member != "" {
			label.Member = fmt.Sprintf("%s(%s)", filepath.Base(p.Name), label.Member)
		} else if named {
			label.Member = p.Name
		}
		k := key{piece.Symbol, label.Name, label.Section, label.Member, label.Source}
		if _, seen := index[k]; !seen {
			index[k], rows = len(rows), append(rows, Row{Label: label})
		}
		row := &rows[index[k]]
		if row.pieces = append(row.pieces, piece); piece.Section.InFlash {
			row.Flash += piece.Size()
		}
		if piece.Section.InRAM {
			row.RAM += piece.Size()
		}
	}
	if p.Padding > 0 {
		rows = append(rows, Row{Label: Label{Name: paddingName, Kind: program.Padding}, Size: Size{Flash: p.Padding}})
		if named {
			rows[len(rows)-1].Member = p.Name
		}
	}
	return rows
}

// group adds up the rows of symbols. What is in no archive belongs to the file.
func group(rows []Row, by By, file string) []Row {
	var groups []Row
	index := map[string]int{}
	for _, row := range rows {
		label := Label{Name: paddingName}
		switch {
		case by == ByMember:
			label.Name = cmp.Or(row.Member, file)
		case by == BySection:
			label.Name = cmp.Or(row.Section, paddingName)
		case by == BySource && (row.Kind != program.Padding || row.Source != ""):
			label.Name = cmp.Or(row.Source, noSource)
		case by == BySymbol && row.Kind != program.Padding:
			groups = append(groups, row)
			continue
		case by == BySymbol:
			label.Kind = program.Padding
		}
		if _, seen := index[label.Name]; !seen {
			index[label.Name], groups = len(groups), append(groups, Row{Label: label})
		}
		sum := &groups[index[label.Name]]
		sum.Size = sum.plus(row.Size)
	}
	return groups
}

// File is the totals of one file.
type File struct {
	Name string `json:"name"`
	Size
	// Gaps is the holes in an image's flash that are too large to be padding.
	Gaps int64 `json:"gaps,omitempty"`
	// Skipped is the members of an archive that hold no machine code.
	Skipped []string `json:"skipped,omitempty"`
}

func total(p *program.Program, rows []Row) File {
	f := File{Name: p.Name, Gaps: p.Gaps, Skipped: p.Skipped}
	for _, row := range rows {
		f.Size = f.plus(row.Size)
	}
	return f
}

func largestFirst(rows []Row) []Row {
	slices.SortStableFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(max(b.Flash, b.RAM), max(a.Flash, a.RAM)), cmp.Compare(b.Flash, a.Flash), a.compare(&b.Label))
	})
	return rows
}
