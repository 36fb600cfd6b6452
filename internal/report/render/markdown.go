package render

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// Markdown writes a document as GitHub and GitLab read it.
func Markdown(w io.Writer, doc Document) error {
	blocks := make([]string, len(doc))
	for i, block := range doc {
		blocks[i] = block.markdown()
	}
	_, err := io.WriteString(w, strings.Join(blocks, "\n\n")+"\n")
	return err
}

// Clip shortens text to so many characters.
func Clip(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// markdown sets a name as code, in which nothing is a link, a mention or a tag.
func (s Span) markdown() string {
	const longestName = 200 // a comment has room for 65,536 characters
	safe := Printable(s.Text)
	switch {
	case safe == "":
		return ""
	case s.Name:
		safe = code(Clip(safe, longestName))
	default:
		safe = entities(safe, func(r rune) bool { return strings.ContainsRune("\\`*_[]<>|&@#~$", r) })
	}
	if s.Tone == Strong || s.Tone == Bad {
		return "**" + safe + "**"
	}
	return safe
}

// code avoids backticks where renderers would disagree on the end of the span or the cell.
func code(text string) string {
	if !strings.ContainsAny(text, "`|\\") {
		return "`" + text + "`"
	}
	return "<code>" + entities(text, func(r rune) bool { return unicode.IsPunct(r) || unicode.IsSymbol(r) }) + "</code>"
}

func entities(text string, special func(rune) bool) string {
	var safe strings.Builder
	for _, r := range text {
		if special(r) {
			fmt.Fprintf(&safe, "&#%d;", r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func (p Paragraph) markdown() string {
	var line strings.Builder
	for _, span := range p {
		line.WriteString(span.markdown())
	}
	return strings.TrimSpace(line.String())
}

func (h Heading) markdown() string { return "### " + Paragraph(h).markdown() }

func (l Listing) markdown() string {
	body, fence := l.text(false), "```"
	for strings.Contains(body, fence) {
		fence += "`"
	}
	return fence + "\n" + body + "\n" + fence
}

func (t Table) markdown() string {
	row := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }
	titles, rules := make([]string, len(t.Titles)), make([]string, len(t.Titles))
	for i, title := range t.Titles {
		title, right := strings.CutPrefix(title, ">")
		if titles[i], rules[i] = title, "---"; right {
			rules[i] = "--:"
		}
	}
	lines := []string{row(titles), row(rules)}
	for _, spans := range t.Rows {
		cells := make([]string, len(titles))
		for i, span := range spans {
			cells[i] = span.markdown()
		}
		lines = append(lines, row(cells))
	}
	return strings.Join(lines, "\n")
}
