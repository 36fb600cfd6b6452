package render

import (
	"io"
	"os"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	"golang.org/x/term"
)

// IsTerminal reports whether w is a terminal that can move its cursor.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// Text writes a document as plain text, which has colour only on a terminal.
func Text(w io.Writer, doc Document) error {
	colour := IsTerminal(w) && os.Getenv("NO_COLOR") == ""
	var out strings.Builder
	for i, block := range doc {
		if i > 0 && !runsOn(doc[i-1], block) {
			out.WriteString("\n")
		}
		out.WriteString(block.text(colour) + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// runsOn reports whether a block follows another with no empty line.
func runsOn(before, block Block) bool {
	_, afterHeading := before.(Heading)
	_, afterParagraph := before.(Paragraph)
	_, isParagraph := block.(Paragraph)
	return afterHeading || afterParagraph && isParagraph
}

var colours = map[Tone]text.Color{Strong: text.Bold, Faint: text.Faint, Good: text.FgGreen, Bad: text.FgRed, Doubtful: text.FgYellow}

func (s Span) text(colour bool) string {
	if safe := Printable(s.Text); !colour || s.Tone == Plain || safe == "" {
		return safe
	}
	return colours[s.Tone].Sprint(Printable(s.Text))
}

func (p Paragraph) text(colour bool) string {
	var line strings.Builder
	for _, span := range p {
		line.WriteString(span.text(colour))
	}
	return line.String()
}

func (h Heading) text(colour bool) string {
	var line strings.Builder
	for _, span := range h {
		line.WriteString(span.In(Strong).text(colour))
	}
	return line.String()
}

func (l Listing) text(colour bool) string {
	lines := make([]string, len(l))
	for i, spans := range l {
		lines[i] = strings.TrimRight(Paragraph(spans).text(colour), " ")
	}
	return strings.Join(lines, "\n")
}

func (t Table) text(colour bool) string {
	writer := table.NewWriter()
	style := writer.Style()
	style.Options, style.Format.Header = table.OptionsNoBordersAndSeparators, text.FormatDefault
	writer.SuppressTrailingSpaces()
	header, columns := make(table.Row, len(t.Titles)), make([]table.ColumnConfig, len(t.Titles))
	for i, title := range t.Titles {
		columns[i] = table.ColumnConfig{Number: i + 1, Align: text.AlignLeft, AlignHeader: text.AlignLeft}
		title, right := strings.CutPrefix(title, ">")
		if header[i] = (Span{Text: title, Tone: Faint}).text(colour); right {
			columns[i].Align, columns[i].AlignHeader = text.AlignRight, text.AlignRight
		}
	}
	writer.SetColumnConfigs(columns)
	writer.AppendHeader(header)
	for _, cells := range t.Rows {
		row := make(table.Row, len(cells))
		for i, cell := range cells {
			row[i] = cell.text(colour)
		}
		writer.AppendRow(row)
	}
	return writer.Render()
}

// Width is how many columns of a terminal some text takes.
func Width(s string) int { return text.StringWidth(Printable(s)) }
