// Package page writes a size report or a diff as one HTML file that needs no network.
//
// The markup is fixed. All that comes from a user's file is JSON, which the script puts
// on the page only as text, and the page's policy lets no other script run.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"

	"github.com/zrelink/zrelink/internal/report/budget"
	"github.com/zrelink/zrelink/internal/report/disasm"
	"github.com/zrelink/zrelink/internal/report/program"
	"github.com/zrelink/zrelink/internal/report/render"
	"github.com/zrelink/zrelink/internal/report/sizes"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed treemap.js
	treemapScript string
	//go:embed table.js
	tableScript string
	//go:embed page.js
	pageScript string
)

// contents is what the script is given. A size report is a diff with no Old.
type contents struct {
	Old     *sizes.File    `json:"old"`
	New     sizes.File     `json:"new"`
	By      sizes.By       `json:"by"`
	Budgets budget.Results `json:"budgets"`
	// Rows are arrays, in the order of the fields that page.js names.
	Rows [][]any `json:"rows"`
	// listings is by row. The script reads them only when one is asked for.
	listings map[int][][]any
}

func (c *contents) add(l *sizes.Label, status sizes.Status, old, updated sizes.Size) {
	c.Rows = append(c.Rows, []any{
		render.Printable(l.Name), l.Kind, render.Printable(l.Section), render.Printable(l.Member), render.Printable(l.Source),
		status, old.Flash, old.RAM, updated.Flash, updated.RAM,
	})
}

// Size writes the page of a size report.
func Size(w io.Writer, r *sizes.Report) error {
	c := &contents{New: sizes.File{Size: r.Total}, By: r.By, Budgets: r.Budgets, Rows: [][]any{}}
	names := make([]string, len(r.Files))
	for i, f := range r.Files {
		names[i] = f.Name
	}
	c.New.Name = render.Clip(strings.Join(names, ", "), 200)
	for _, row := range r.Symbols {
		c.add(&row.Label, sizes.Same, row.Size, row.Size)
	}
	return c.write(w)
}

// Diff writes the page of a diff.
func Diff(w io.Writer, d *sizes.Diff) error {
	c := &contents{Old: &d.Old, New: d.New, By: d.By, Budgets: d.Budgets, Rows: [][]any{}, listings: map[int][][]any{}}
	for i, change := range d.Changes(sizes.BySymbol) {
		c.add(&change.Label, change.Status, change.Old, change.New)
		if change.Status == sizes.Same || change.Kind != program.Code {
			continue
		}
		for _, pair := range change.Listings() {
			c.listings[i] = append(c.listings[i], []any{pair.Change(), side(pair.Old), side(pair.New)})
		}
	}
	return c.write(w)
}

func side(line *disasm.Line) []any {
	if line == nil {
		return nil
	}
	return []any{line.Offset, line.Size, line.Label, render.Printable(line.Text)}
}

func (c *contents) write(w io.Writer) error {
	// Marshal escapes "<", so no name can end the element that holds it.
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	listings, err := json.Marshal(c.listings)
	if err != nil {
		return err
	}
	// Browsers hash the script with plain line ends, whatever a checkout has made of them.
	script := strings.ReplaceAll("\n'use strict';\n"+treemapScript+tableScript+pageScript, "\r\n", "\n")
	hash := sha256.Sum256([]byte(script))
	_, err = strings.NewReplacer(
		"{{hash}}", base64.StdEncoding.EncodeToString(hash[:]), "{{style}}", style, "{{script}}", script,
		"{{data}}", string(data), "{{listings}}", string(listings),
	).WriteString(w, markup)
	return err
}
