package zrelink

import (
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/report/disasm"
	"github.com/zrelink/zrelink/internal/report/program"
	"github.com/zrelink/zrelink/internal/verify"
)

// excerpter disassembles the code around the places where two objects differ.
type excerpter struct {
	files  [2]*object.File
	data   [2][]byte
	loaded [2]*program.Program
}

// around lists the instructions that lead up to a place, which it marks.
func (e *excerpter) around(side verify.Side, at verify.Location) []string {
	const before, after = 8, 2
	if at.Section == nil {
		return nil
	}
	if e.loaded[side] == nil {
		var err error
		if e.loaded[side], err = program.Load("", e.data[side]); err != nil {
			return []string{err.Error()}
		}
	}
	o := e.loaded[side].Objects[0]
	raw := o.File.Sections[slices.Index(e.files[side].Sections, at.Section)]
	for _, s := range o.Sections {
		i := slices.IndexFunc(s.Pieces, func(p *program.Piece) bool { return p.Start <= at.Offset && at.Offset < p.End })
		if s.Section != raw || i < 0 {
			continue
		}
		piece := s.Pieces[i]
		lines := disasm.List(piece)
		marked := slices.IndexFunc(lines, func(l disasm.Line) bool { return piece.Start+l.Offset+l.Size > at.Offset })
		text := []string{fmt.Sprintf("%s, in %s", piece.Name(), raw.Name)}
		for i := max(0, marked-before); i < min(len(lines), marked+after+1); i++ {
			mark, label := " ", lines[i].Label
			if i == marked {
				mark = ">"
			}
			if label != "" {
				label += ":"
			}
			text = append(text, fmt.Sprintf("%s %6x %-6s %s", mark, piece.Start+lines[i].Offset, label, lines[i].Text))
		}
		return text
	}
	return nil
}
