package stack

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/report/render"
)

func depthSpan(depth int64, bounded bool) render.Span {
	if bounded {
		return render.Number(depth)
	}
	return render.Textf("≥ %s", render.Number(depth).Text).In(render.Doubtful)
}

// reasons names each kind of doubt once.
func reasons(causes []Unknown) string {
	var names []string
	for _, u := range causes {
		if !slices.Contains(names, string(u.Reason)) {
			names = append(names, string(u.Reason))
		}
	}
	return strings.Join(names, ", ")
}

// Document implements render.Report.
func (r *Report) Document(top int) render.Document {
	doc := render.Document{render.Heading{render.Textf("Stack of "), render.Name(r.File)}}
	roots := render.Table{Titles: []string{">Depth", "Root", "Is", "Unknown"}}
	shown, rest := render.Cut(r.Roots, top)
	for _, root := range shown {
		roots.Add(depthSpan(root.Depth, root.Bounded), render.Name(root.Name),
			render.Textf("%s", root.Origin).In(render.Faint), render.Textf("%s", reasons(root.Unknown)))
	}
	if len(rest) > 0 {
		roots.Add(render.Span{}, render.More(len(rest)))
	}
	doc = append(append(doc, roots), r.Budgets.Document()...)
	for _, root := range shown {
		if len(root.Path) > 1 || !root.Bounded {
			doc = append(doc, root.document(top)...)
		}
	}

	frames := render.Table{Titles: []string{">Frame", ">Depth", "Function", "Unknown in it"}}
	functions, others := render.Cut(r.Functions, top)
	for _, f := range functions {
		name := f.Name
		if f.Where != "" {
			name += " (" + f.Where + ")"
		}
		frames.Add(depthSpan(f.Frame, f.frameKnown()), depthSpan(f.Depth, f.Bounded), render.Name(name), render.Textf("%s", reasons(f.Unknown)))
	}
	if len(others) > 0 {
		frames.Add(render.Span{}, render.Span{}, render.More(len(others)))
	}
	doc = append(doc, render.Heading{render.Textf("Largest frames")}, frames)
	if slices.ContainsFunc(r.Roots, func(root Root) bool { return root.Origin == Handler }) {
		doc = append(doc, render.Paragraph{render.Textf(
			"A handler's depth comes on top of what it interrupts, and leaves out what the CPU itself pushes.").In(render.Faint)})
	}
	return doc
}

// frameKnown reports whether the doubts are only about callees.
func (f *Function) frameKnown() bool {
	return !slices.ContainsFunc(f.Unknown, func(u Unknown) bool {
		return u.Reason != Recursion && u.Reason != IndirectCall && u.Reason != Undefined
	})
}

func (root *Root) document(top int) render.Document {
	path := render.Table{Titles: []string{">Bytes", ">Total", "Function"}}
	var total int64
	for _, step := range root.Path {
		total += step.Bytes
		path.Add(render.Number(step.Bytes), render.Number(total), render.Name(step.Name))
	}
	doc := render.Document{render.Heading{render.Textf("Deepest known path from "), render.Name(root.Name)}, path}
	if root.Bounded {
		doc[0] = render.Heading{render.Textf("Deepest path from "), render.Name(root.Name)}
	}
	causes, _ := render.Cut(root.Unknown, top)
	for _, u := range causes {
		line := render.Paragraph{render.Textf("Unknown: %s", u.Reason).In(render.Doubtful)}
		if u.Detail != "" {
			line = append(line, render.Textf(" ("), render.Name(u.Detail), render.Textf(")"))
		}
		if u.Reason != Recursion {
			line = append(line, render.Textf(" in "), render.Name(cmp.Or(u.At, u.Function)))
		}
		doc = append(doc, line)
	}
	return doc
}

// Records implements render.Report.
func (r *Report) Records() [][]any {
	records := [][]any{{"name", "frame", "depth", "bounded", "unknown", "where", "symbol"}}
	for _, f := range r.Functions {
		records = append(records, []any{f.Name, f.Frame, f.Depth, f.Bounded, reasons(f.Unknown), f.Where, f.Symbol})
	}
	return records
}
