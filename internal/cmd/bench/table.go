package main

import (
	"fmt"
	"strings"
)

// table is a Markdown table with a column of labels and columns of figures.
type table struct {
	// name is what the marker comments around it call it.
	name   string
	header []string
	rows   [][]string
}

func (t table) markdown() string {
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	var text strings.Builder
	text.WriteString(line(t.header))
	text.WriteString("|---|" + strings.Repeat("--:|", len(t.header)-1) + "\n")
	for _, row := range t.rows {
		text.WriteString(line(row))
	}
	return text.String()
}

// replaceIn returns page with t in place of whatever is between t's markers.
func (t table) replaceIn(page string) (string, error) {
	begin, end := "<!-- begin "+t.name+" -->", "<!-- end "+t.name+" -->"
	head, rest, _ := strings.Cut(page, begin)
	_, tail, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("no %s followed by %s", begin, end)
	}
	// Without the blank lines, some renderers take a marker for a row.
	return head + begin + "\n\n" + t.markdown() + "\n" + end + tail, nil
}
