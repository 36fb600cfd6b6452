// Package disasm lists functions for people to read, with symbolic operands, and sets
// two versions of one side by side.
package disasm

import (
	"debug/elf"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/report/program"
)

// Line is an instruction or some data.
type Line struct {
	// Offset is from the start of the function.
	Offset uint32 `json:"offset"`
	Size   uint32 `json:"size"`
	// Label is set where something leads to the line.
	Label string `json:"label,omitempty"`
	Text  string `json:"text"`
}

// lister lists one piece.
type lister struct {
	*program.Piece
	program *program.Program
	labels  map[uint32]string // by address
	lines   []Line
	done    uint32
}

// List disassembles a piece of code. Its lines hold each byte once.
func List(piece *program.Piece) []Line {
	l := &lister{Piece: piece, program: piece.Section.Object.Program, labels: map[uint32]string{}, done: piece.Start}
	runs := piece.Decode()
	l.findLabels(runs)
	for _, run := range runs {
		for i, line := range run.Lines {
			if line.Inst == nil || line.End <= l.done {
				continue
			}
			l.data(line.Start)
			l.instruction(run, i)
			if line.Table != nil {
				l.table(line.Table)
			}
		}
	}
	l.data(piece.End)
	return l.lines
}

// ListAll lists several pieces, each after the first under its name.
func ListAll(pieces []*program.Piece) []Line {
	var lines []Line
	for i, piece := range pieces {
		if i > 0 {
			lines = append(lines, Line{Text: program.Demangle(piece.Name()) + ":"})
		}
		lines = append(lines, List(piece)...)
	}
	return lines
}

func (l *lister) findLabels(runs []*program.Run) {
	mark := func(address uint32) {
		if offset := address - l.Section.Address; l.Has(offset) && offset != l.Start {
			l.labels[address] = ""
		}
	}
	for _, run := range runs {
		for _, line := range run.Lines {
			if line.Inst == nil {
				continue
			}
			if address, ok := l.Section.Place(line.Inst); ok && !isWordLoad(line.Inst) {
				mark(address)
			}
			if line.Table != nil {
				for _, target := range line.Table.Targets {
					mark(l.Section.Address + target)
				}
			}
		}
	}
	for i, address := range slices.Sorted(maps.Keys(l.labels)) {
		l.labels[address] = fmt.Sprintf(".L%d", i+1)
	}
}

// isWordLoad reports whether an instruction loads a literal that can be shown in its place.
func isWordLoad(in *mir.Inst) bool {
	return in.Op.Width == 4 && in.Op.Is(mir.Loads) && in.Find(mir.KindAddress) != nil
}

// add makes a line of the bytes up to an offset.
func (l *lister) add(end uint32, text string) {
	l.lines = append(l.lines, Line{l.done - l.Start, end - l.done, l.labels[l.Section.Address+l.done], text})
	l.done = end
}

func (l *lister) instruction(run *program.Run, i int) {
	line := run.Lines[i]
	switch in := line.Inst; {
	case in.Op.Is(mir.Pseudo):
		// The disassembler has joined several instructions, which it does not when it sees one word alone.
		for text := run.Text; l.done < line.End; {
			text.Range = listing.Range{Start: l.done, End: l.done + 4}
			for _, part := range run.Machine.Inspect(&text, l.Section.Address).Lines {
				l.add(part.End, l.spell(run, part.Inst))
			}
		}
		return
	case in.Hint.OpensIT:
		mnemonic := "it"
		for _, next := range run.Lines[i+1:] {
			if next.Inst == nil || !next.Inst.Hint.Guarded || next.Inst.Hint.OpensIT {
				break
			}
			mnemonic += map[bool]string{true: "t", false: "e"}[next.Inst.Cond == in.Cond]
		}
		l.add(in.Origin, mnemonic+" "+in.Cond.String())
	}
	l.add(line.End, l.spell(run, line.Inst))
}

func (l *lister) spell(run *program.Run, in *mir.Inst) string {
	address, ok := l.Section.Place(in)
	var place string
	switch ref := in.Find(mir.KindRef); {
	case !ok:
	case ref != nil && !ref.Implicit:
		place = l.reference(ref.Ref())
	case isWordLoad(in) && uint64(address-l.Section.Address)+4 <= uint64(len(l.Section.Data)):
		place = "=" + l.word(address-l.Section.Address)
	default:
		place = l.place(address)
	}
	return run.Machine.Spell(in, place)
}

// place names an address.
func (l *lister) place(address uint32) string {
	if label := l.labels[address]; label != "" {
		return label
	}
	piece := l.program.At(address)
	switch {
	case piece != nil && piece.Symbol != nil:
		offset := address - (piece.Section.Address + piece.Symbol.Value)
		if piece.Kind == program.Code {
			offset = address&^1 - (piece.Section.Address+piece.Symbol.Value)&^1
		}
		return plus(piece.Symbol.Name, int32(offset))
	case piece != nil:
		return plus(piece.Section.Name, int32(address-piece.Section.Address))
	}
	return fmt.Sprintf("%#x", address)
}

// reference prefers the symbol at an address to the section or label that was used.
func (l *lister) reference(ref *mir.Ref) string {
	sym, address := ref.Symbol, l.program.Resolve(ref)
	switch piece := l.program.At(address); {
	case sym == nil:
		return fmt.Sprintf("%#x", address)
	case sym.Section != nil && piece != nil && piece.Section.Section == sym.Section && (sym.Type == elf.STT_SECTION || sym.Type == elf.STT_NOTYPE):
		return l.place(address)
	case sym.Name == "" && sym.Section != nil:
		return plus(sym.Section.Name, ref.Addend)
	}
	return plus(sym.Name, ref.Addend)
}

func plus(name string, offset int32) string {
	if name = program.Demangle(name); offset != 0 {
		return fmt.Sprintf("%s%+d", name, offset)
	}
	return name
}

// word spells the data at an offset. In an image nothing says which words are
// addresses, so a small one is named only if it is that of a Thumb function.
func (l *lister) word(offset uint32) string {
	const smallNumbers = 0x10000
	if ref := l.Section.RefAt(offset); ref != nil {
		return l.reference(ref)
	}
	value, _ := l.Section.Word(offset)
	if piece := l.program.At(value); l.program.Linked && piece != nil &&
		(value >= smallNumbers || piece.IsFunction() && value == piece.Address()+1) {
		return l.place(value)
	}
	return fmt.Sprintf("%#x", value)
}

// data lists the bytes up to an offset that are no instructions.
func (l *lister) data(end uint32) {
	for l.done < end {
		switch bytes := l.Section.Data[l.done:end]; {
		case l.done%4 == 0 && len(bytes) >= 4:
			l.add(l.done+4, ".word "+l.word(l.done))
		case l.done%2 == 0 && len(bytes) >= 2:
			l.add(l.done+2, fmt.Sprintf(".short %#x", l.Section.Object.File.Order.Uint16(bytes)))
		default:
			l.add(l.done+1, fmt.Sprintf(".byte %#x", bytes[0]))
		}
	}
}

func (l *lister) table(table *listing.Table) {
	const perLine = 4
	l.data(table.Base)
	size := (table.End - min(table.Base, table.End)) / uint32(max(len(table.Targets), 1))
	if size&(size-1) != 0 || size == 0 {
		return // the last case stands in place of its entry, so the rest is listed as data
	}
	for targets := range slices.Chunk(table.Targets, perLine) {
		names := make([]string, len(targets))
		for i, target := range targets {
			names[i] = l.place(l.Section.Address + target)
		}
		l.add(l.done+size*uint32(len(targets)), ".cases "+strings.Join(names, ", "))
	}
}
