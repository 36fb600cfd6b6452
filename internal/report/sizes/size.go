package sizes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/report/budget"
	"github.com/zrelink/zrelink/internal/report/program"
	"github.com/zrelink/zrelink/internal/report/render"
)

// Options says what to report, and what to hold it to.
type Options struct {
	By                          By
	MaxFlash, MaxRAM, MaxGrowth budget.Limit
}

func (o *Options) check(size Size) (results budget.Results) {
	results.Check("flash", &o.MaxFlash, size.Flash, 0)
	results.Check("RAM", &o.MaxRAM, size.RAM, 0)
	return results
}

// Report is the sizes of some files.
type Report struct {
	FormatVersion int            `json:"format_version"`
	Files         []File         `json:"files"`
	Total         Size           `json:"total"`
	Budgets       budget.Results `json:"budgets,omitempty"`
	By            By             `json:"by"`
	Rows          []Row          `json:"rows"`
	// Symbols is the finest rows, whatever By is.
	Symbols []Row `json:"-"`
}

// Measure adds up programs.
func Measure(programs []*program.Program, opts *Options) *Report {
	r := &Report{FormatVersion: render.FormatVersion, By: opts.By}
	for _, p := range programs {
		rows := symbols(p, len(programs) > 1)
		f := total(p, rows)
		r.Files, r.Total, r.Symbols = append(r.Files, f), r.Total.plus(f.Size), append(r.Symbols, rows...)
	}
	r.Rows = append([]Row{}, largestFirst(group(r.Symbols, opts.By, programs[0].Name))...)
	r.Budgets = opts.check(r.Total)
	return r
}

// Document implements render.Report.
func (r *Report) Document(top int) render.Document {
	subject := render.Name(r.Files[0].Name)
	if len(r.Files) > 1 {
		subject = render.Textf("%d files", len(r.Files))
	}
	doc := render.Document{render.Heading{
		subject, render.Textf(": %s bytes of flash, %s of RAM", render.Number(r.Total.Flash).Text, render.Number(r.Total.RAM).Text),
	}}
	if len(r.Files) > 1 && r.By != ByMember {
		files := make([]Row, len(r.Files))
		for i, f := range r.Files {
			files[i] = Row{Label: Label{Name: f.Name}, Size: f.Size}
		}
		doc = append(doc, r.table("file", largestFirst(files), top))
	}
	doc = append(doc, r.table(r.By, r.Rows, top))
	return slices.Concat(doc, notes(r.Files...), r.Budgets.Document())
}

func (r *Report) table(by By, rows []Row, top int) render.Table {
	t := render.Table{Titles: []string{">Flash", ">%", ">RAM", ">%", title(by)}}
	share := func(part, whole int64) render.Span {
		if part == 0 {
			return render.Span{}
		}
		return render.Textf("%.1f", 100*float64(part)/float64(whole)).In(render.Faint)
	}
	add := func(size Size, name ...render.Span) {
		t.Add(append([]render.Span{
			render.Number(size.Flash), share(size.Flash, r.Total.Flash), render.Number(size.RAM), share(size.RAM, r.Total.RAM),
		}, name...)...)
	}
	shown, rest := render.Cut(rows, top)
	for _, row := range shown {
		add(row.Size, row.span())
	}
	if len(rest) > 0 {
		var sum Size
		for _, row := range rest {
			sum = sum.plus(row.Size)
		}
		add(sum, render.More(len(rest)))
	}
	add(r.Total, render.Textf("Total").In(render.Strong))
	return t
}

func title[T ~string](word T) string { return strings.ToUpper(string(word[:1])) + string(word[1:]) }

// span is the name, and for a symbol that may have namesakes, where it is from.
func (l *Label) span() render.Span {
	if from := cmp.Or(l.Member, baseName(l.Source)); from != "" {
		return render.Name(l.Name + " (" + from + ")")
	}
	return render.Name(l.Name)
}

// notes says what the totals leave out.
func notes(files ...File) (doc render.Document) {
	for _, f := range files {
		if f.Gaps > 0 {
			doc = append(doc, render.Paragraph{render.Name(f.Name),
				render.Textf(" also spans %s unused bytes between its sections, which a raw binary would hold.", render.Number(f.Gaps).Text)})
		}
		if len(f.Skipped) > 0 {
			doc = append(doc, render.Paragraph{render.Name(f.Name),
				render.Textf(" has members with no machine code, which are not counted: "), render.Name(strings.Join(f.Skipped, ", "))})
		}
	}
	return doc
}

// Records implements render.Report.
func (r *Report) Records() [][]any {
	records := [][]any{r.By.fields(&fieldNames, "flash", "ram")}
	for _, row := range r.Rows {
		records = append(records, r.By.fields(&row.Label, row.Flash, row.RAM))
	}
	return records
}

var fieldNames = Label{Name: "name", Symbol: "symbol", Kind: "kind", Section: "section", Member: "member", Source: "source"}

func (by By) fields(l *Label, figures ...any) []any {
	fields := append([]any{l.Name}, figures...)
	if by == BySymbol {
		fields = append(fields, string(l.Kind), l.Section, l.Member, l.Source, l.Symbol)
	}
	return fields
}
