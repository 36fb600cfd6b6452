package sizes

import (
	"cmp"
	"slices"

	"github.com/zrelink/zrelink/internal/report/budget"
	"github.com/zrelink/zrelink/internal/report/disasm"
	"github.com/zrelink/zrelink/internal/report/program"
	"github.com/zrelink/zrelink/internal/report/render"
)

// Status is what became of a row.
type Status string

// The statuses.
const (
	Grew    Status = "grew"
	Shrank  Status = "shrank"
	Added   Status = "added"
	Removed Status = "removed"
	Same    Status = "same"
)

// Change is a row in two programs. Its label is the new one, if it has that.
type Change struct {
	Label
	Status Status `json:"status"`
	Old    Size   `json:"old"`
	New    Size   `json:"new"`
	Delta  Size   `json:"delta"`
	pieces [2][]*program.Piece
}

// Diff is the difference between two programs.
type Diff struct {
	FormatVersion int            `json:"format_version"`
	Old           File           `json:"old"`
	New           File           `json:"new"`
	Delta         Size           `json:"delta"`
	Budgets       budget.Results `json:"budgets,omitempty"`
	By            By             `json:"by"`
	// Rows leaves out what has the same size.
	Rows []Change `json:"rows"`

	old, updated []Row
}

// Compare matches the parts of two programs.
func Compare(old, updated *program.Program, opts *Options) *Diff {
	d := &Diff{FormatVersion: render.FormatVersion, By: opts.By, old: symbols(old, false), updated: symbols(updated, false)}
	d.Old, d.New = total(old, d.old), total(updated, d.updated)
	d.Delta = d.New.minus(d.Old.Size)
	d.Rows = slices.DeleteFunc(d.Changes(opts.By), func(c Change) bool { return c.Status == Same })
	d.Budgets = opts.check(d.New.Size)
	d.Budgets.Check("flash growth", &opts.MaxGrowth, d.Delta.Flash, d.Old.Flash)
	d.Budgets.Check("RAM growth", &opts.MaxGrowth, d.Delta.RAM, d.Old.RAM)
	return d
}

// Changes is every row of either program, the greatest change first.
func (d *Diff) Changes(by By) []Change {
	changes := []Change{}
	for _, pair := range match(foldClones(group(d.old, by, d.New.Name)), foldClones(group(d.updated, by, d.New.Name)), by) {
		var c Change
		if old := pair[0]; old != nil {
			c.Label, c.Old, c.pieces[0] = old.Label, old.Size, old.pieces
		}
		if updated := pair[1]; updated != nil {
			c.Label, c.New, c.pieces[1] = updated.Label, updated.Size, updated.pieces
		}
		switch c.Delta = c.New.minus(c.Old); {
		case pair[0] == nil:
			c.Status = Added
		case pair[1] == nil:
			c.Status = Removed
		case c.Delta == Size{}:
			c.Status = Same
		case cmp.Or(c.Delta.Flash, c.Delta.RAM) > 0:
			c.Status = Grew
		default:
			c.Status = Shrank
		}
		changes = append(changes, c)
	}
	weight := func(s Size) int64 { return max(s.Flash, -s.Flash, s.RAM, -s.RAM) }
	slices.SortStableFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(weight(b.Delta), weight(a.Delta)), a.compare(&b.Label))
	})
	return changes
}

// Listings sets the old and new code of a function side by side.
func (c *Change) Listings() []disasm.Pair {
	list := func(pieces []*program.Piece) []disasm.Line {
		return disasm.ListAll(slices.DeleteFunc(slices.Clone(pieces), func(p *program.Piece) bool { return p.Kind != program.Code }))
	}
	return disasm.Compare(list(c.pieces[0]), list(c.pieces[1]))
}

// Document implements render.Report.
func (d *Diff) Document(top int) render.Document {
	totals := render.Table{Titles: []string{"", ">Old", ">New", ">Change", ">%"}}
	for _, memory := range []struct {
		name         string
		old, updated int64
	}{{"Flash", d.Old.Flash, d.New.Flash}, {"RAM", d.Old.RAM, d.New.RAM}} {
		change := memory.updated - memory.old
		totals.Add(render.Textf("%s", memory.name).In(render.Strong),
			render.Number(memory.old), render.Number(memory.updated), render.Delta(change), render.Percent(change, memory.old))
	}
	doc := render.Document{render.Heading{render.Name(d.Old.Name), render.Textf(" → "), render.Name(d.New.Name)}, totals}
	doc = append(doc, d.Budgets.Document()...)
	for _, status := range []Status{Grew, Shrank, Added, Removed} {
		if rows := slices.DeleteFunc(slices.Clone(d.Rows), func(c Change) bool { return c.Status != status }); len(rows) > 0 {
			doc = append(doc, d.part(status, rows, top)...)
		}
	}
	if len(d.Rows) == 0 {
		doc = append(doc, render.Paragraph{render.Textf("No %s changed its size.", d.By)})
	}
	return append(doc, notes(d.New)...)
}

// part is the rows of one status.
func (d *Diff) part(status Status, rows []Change, top int) render.Document {
	sum := func(rows []Change) (delta Size) {
		for _, c := range rows {
			delta = delta.plus(c.Delta)
		}
		return delta
	}
	t := render.Table{Titles: []string{">Flash", ">RAM", ">Old", ">New", title(d.By)}}
	shown, rest := render.Cut(rows, top)
	for _, c := range shown {
		t.Add(render.Delta(c.Delta.Flash), render.Delta(c.Delta.RAM),
			render.Number(max(c.Old.Flash, c.Old.RAM)), render.Number(max(c.New.Flash, c.New.RAM)), c.span())
	}
	if len(rest) > 0 {
		delta := sum(rest)
		t.Add(render.Delta(delta.Flash), render.Delta(delta.RAM), render.Span{}, render.Span{}, render.More(len(rest)))
	}
	delta := sum(rows)
	return render.Document{render.Heading{render.Textf("%s (%s): flash %s, RAM %s",
		title(status), render.Number(int64(len(rows))).Text, render.Delta(delta.Flash).Text, render.Delta(delta.RAM).Text)}, t}
}

// Records implements render.Report.
func (d *Diff) Records() [][]any {
	records := [][]any{d.By.fields(&fieldNames, "status", "flash_delta", "ram_delta", "old_flash", "new_flash", "old_ram", "new_ram")}
	for _, c := range d.Rows {
		records = append(records, d.By.fields(&c.Label, string(c.Status), c.Delta.Flash, c.Delta.RAM, c.Old.Flash, c.New.Flash, c.Old.RAM, c.New.RAM))
	}
	return records
}
