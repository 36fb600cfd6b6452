package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/report/disasm"
	"github.com/zrelink/zrelink/internal/report/program"
	"github.com/zrelink/zrelink/internal/report/render"
)

var outcomes = map[zrelink.Tier]string{
	zrelink.TierFull:        "Rewritten, with new registers and a new frame.",
	zrelink.TierPinnedFrame: "Rewritten, with new registers. Part of its frame is as it was.",
	zrelink.TierLayout:      "Rewritten, with its registers and frame as they were.",
	zrelink.TierUnchanged:   "Unchanged: nothing smaller was found.",
	zrelink.TierHeld:        "Held: it keeps its bytes.",
	zrelink.TierRemoved:     "Removed: it is unused, inlined, or the same as another function.",
}

// Document implements render.Report. Listings are never cut.
func (r *Report) Document(int) (doc render.Document) {
	for _, f := range r.Functions {
		change := f.After - f.Before
		heading := render.Heading{render.Name(f.Demangled), render.Textf(" in "), render.Name(f.Object),
			render.Textf(" at -%s: %s → %s bytes", r.Level, render.Number(f.Before).Text, render.Number(f.After).Text)}
		if change != 0 {
			heading = append(heading, render.Textf(" (%s)", render.Percent(change, f.Before).Text))
		}
		doc = append(append(doc, heading), f.verdict(r.unchecked)...)
		if len(f.Saved) > 0 {
			doc = append(doc, f.passes())
		}
		doc = append(doc, f.listing())
	}
	return doc
}

func (f *Function) rewritten() bool {
	return f.Tier != zrelink.TierHeld && f.Tier != zrelink.TierUnchanged
}

func (f *Function) verdict(unchecked bool) (doc render.Document) {
	say := func(spans ...render.Span) { doc = append(doc, render.Paragraph(spans)) }
	say(render.Textf("%s", cmp.Or(outcomes[f.Tier], string(f.Tier))))
	if f.PartOf != "" {
		say(render.Textf("It is one unit with "), render.Name(program.Demangle(f.PartOf)), render.Textf(", and the figures are for both."))
	}
	if f.SameAs != "" {
		say(render.Textf("It now names the code of "), render.Name(program.Demangle(f.SameAs)), render.Textf("."))
	}
	switch {
	case f.Proved:
		say(render.Textf("Proved:").In(render.Good), render.Textf(" the new code does what the old did."))
	case f.rewritten() && f.Tier != zrelink.TierRemoved && unchecked:
		say(render.Textf("Not proved:").In(render.Doubtful), render.Textf(" --no-verify turns the check off."))
	case f.rewritten() && f.Tier != zrelink.TierRemoved:
		say(render.Textf("Not proved.").In(render.Doubtful))
	}
	if f.FellBack != "" {
		say(render.Textf("Fell back:").In(render.Doubtful), render.Textf(" a smaller version was not proved: "), render.Name(f.FellBack))
	}
	if f.Reason != "" {
		why := []render.Span{render.Textf("Why:").In(render.Strong), render.Textf(" %s", f.Reason)}
		if f.Detail != "" {
			why = append(why, render.Textf(" ("), render.Name(f.Detail), render.Textf(")"))
		}
		say(append(why, render.Textf("%s", strings.TrimSpace(". "+f.Meaning)))...)
		say(render.Textf("What you can do:").In(render.Strong), render.Textf(" %s", f.Advice))
	}
	return doc
}

func (f *Function) passes() render.Table {
	t := render.Table{Titles: []string{">Saved", "Pass"}}
	for _, pass := range slices.SortedFunc(maps.Keys(f.Saved), func(a, b string) int {
		return cmp.Or(cmp.Compare(f.Saved[b], f.Saved[a]), cmp.Compare(a, b))
	}) {
		t.Add(render.Number(f.Saved[pass]), render.Textf("%s", pass))
	}
	return t
}

func spell(line *disasm.Line) string {
	switch {
	case line == nil:
		return ""
	case line.Size == 0:
		return line.Text
	}
	label := line.Label
	if label != "" {
		label += ":"
	}
	mnemonic, operands, _ := strings.Cut(line.Text, " ")
	return render.Printable(strings.TrimRight(fmt.Sprintf("%4x %-6s%-7s %s", line.Offset, label, mnemonic, operands), " "))
}

// listing has the old code on the left. A function that is as it was is listed once.
func (f *Function) listing() (lines render.Listing) {
	const widest = 64
	if !f.rewritten() || len(f.NewCode) == 0 {
		for _, line := range f.OldCode {
			lines = append(lines, []render.Span{render.Name(spell(&line))})
		}
		return lines
	}
	width := 0
	for _, line := range f.OldCode {
		width = min(widest, max(width, render.Width(spell(&line))))
	}
	add := func(old, mark, updated string, oldTone, newTone render.Tone) {
		old = render.Clip(old, widest)
		lines = append(lines, []render.Span{
			render.Name(old).In(oldTone), render.Textf("%*s %s ", max(0, width-render.Width(old)), "", mark), render.Name(updated).In(newTone),
		})
	}
	add("     Before", " ", "     After", render.Faint, render.Faint)
	for _, pair := range disasm.Compare(f.OldCode, f.NewCode) {
		oldTone, newTone := render.Bad, render.Good
		if pair.Change() == disasm.Same {
			oldTone, newTone = render.Plain, render.Plain
		}
		add(spell(pair.Old), string(pair.Change()), spell(pair.New), oldTone, newTone)
	}
	return lines
}

// Records implements render.Report.
func (r *Report) Records() [][]any {
	records := [][]any{{"function", "old_offset", "old_size", "old_label", "old_text", "new_offset", "new_size", "new_label", "new_text"}}
	for _, f := range r.Functions {
		for _, pair := range disasm.Compare(f.OldCode, f.NewCode) {
			record := []any{f.Demangled}
			for _, line := range []*disasm.Line{pair.Old, pair.New} {
				if line == nil {
					record = append(record, "", "", "", "")
				} else {
					record = append(record, line.Offset, line.Size, line.Label, line.Text)
				}
			}
			records = append(records, record)
		}
	}
	return records
}
