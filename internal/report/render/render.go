// Package render writes reports as text, Markdown, CSV and JSON. Whatever a report
// takes from a user's file stays text in each of them.
package render

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// FormatVersion is in every JSON report. It rises only when a field goes or changes
// its meaning.
const FormatVersion = 1

// Report is what a command has found. Its JSON form is that of its value.
type Report interface {
	// Document is the report for people, with no more than top rows in a long table.
	Document(top int) Document
	// Records is its main table for programs, after a header.
	Records() [][]any
}

// Document is headings, paragraphs, tables and listings, in order.
type Document []Block

// Block is a part of a Document.
type Block interface {
	text(colour bool) string
	markdown() string
}

// Span is some text in one style.
type Span struct {
	Text string
	// Name says that the text comes from a user's file.
	Name bool
	Tone Tone
}

// Tone is the emphasis of a Span.
type Tone uint8

// The tones.
const (
	Plain Tone = iota
	Strong
	Faint
	Good
	Bad
	Doubtful
)

// Textf is a span of our own words.
func Textf(format string, args ...any) Span { return Span{Text: fmt.Sprintf(format, args...)} }

// Name is a span from a user's file.
func Name(text string) Span { return Span{Text: text, Name: true} }

// In returns the span in another tone.
func (s Span) In(tone Tone) Span {
	s.Tone = tone
	return s
}

// Number is a count, with its thousands set apart.
func Number(n int64) Span {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return Span{Text: digits}
}

// Delta is a change in size, where less is better.
func Delta(n int64) Span {
	switch span := Number(n); {
	case n > 0:
		return Span{Text: "+" + span.Text, Tone: Bad}
	case n < 0:
		return span.In(Good)
	default:
		return span.In(Faint)
	}
}

// Percent is a change as a share of the old size, and empty if either is 0.
func Percent(change, old int64) Span {
	if old == 0 || change == 0 {
		return Span{}
	}
	return Textf("%+.1f%%", 100*float64(change)/float64(old)).In(Delta(change).Tone)
}

// Heading starts a part of a document.
type Heading []Span

// Paragraph is a line of text.
type Paragraph []Span

// Table has a span in each cell. A column whose title starts with ">" is aligned right.
type Table struct {
	Titles []string
	Rows   [][]Span
}

// Add appends a row.
func (t *Table) Add(cells ...Span) { t.Rows = append(t.Rows, cells) }

// Cut keeps the first rows of a long table, or all if top is 0.
func Cut[T any](rows []T, top int) (shown, rest []T) {
	if top == 0 || len(rows) <= top {
		return rows, nil
	}
	return rows[:top], rows[top:]
}

// More stands for the rows that Cut left out.
func More(count int) Span { return Textf("(%s more)", Number(int64(count)).Text).In(Faint) }

// Listing is lines that are laid out already, in a fixed-width face.
type Listing [][]Span

// Printable escapes control characters, which names from a file could use to forge
// lines or to drive the terminal.
func Printable(text string) string {
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if r == utf8.RuneError || !strconv.IsGraphic(r) {
			piece = strings.Trim(strconv.Quote(piece), `"`)
		}
		safe.WriteString(piece)
		text = text[size:]
	}
	return safe.String()
}

// JSON writes a report for programs.
func JSON(w io.Writer, report any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		return err
	}
	// The encoder leaves the control characters above the space, which terminals obey too.
	safe := make([]byte, 0, text.Len())
	for _, r := range text.String() {
		if r <= '~' || strconv.IsGraphic(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	_, err := w.Write(safe)
	return err
}

// CSV writes records. A string that a spreadsheet would take for a formula gets an
// apostrophe before it.
func CSV(w io.Writer, records [][]any) error {
	rows := make([][]string, len(records))
	for i, record := range records {
		for _, value := range record {
			field := Printable(fmt.Sprint(value))
			if _, isText := value.(string); isText && strings.IndexAny(strings.TrimSpace(field), "=+-@") == 0 {
				field = "'" + field
			}
			rows[i] = append(rows[i], field)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}
