package dwarfedit

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
)

// A routine joins the unit and the line table of its model. It is an artificial
// function there, with no variables. Its rows have the model's lines, but none is a
// statement: a breakpoint there would fire for every user.

// routine is shared code and its place in the output.
type routine struct {
	*codemap.Routine
	code dwarfobj.Range
}

// rangeIndex finds the owner of an old place.
type rangeIndex[T any] map[*object.Section][]owned[T]

type owned[T any] struct {
	dwarfobj.Range
	owner T
}

func (x rangeIndex[T]) add(code dwarfobj.Range, owner T) {
	if code.Begin < code.End {
		x[code.Section] = append(x[code.Section], owned[T]{code, owner})
	}
}

// sort must come between add and at.
func (x rangeIndex[T]) sort() {
	for _, list := range x {
		slices.SortStableFunc(list, func(a, b owned[T]) int { return cmp.Compare(a.Begin, b.Begin) })
	}
}

func (x rangeIndex[T]) at(p dwarfobj.Place) (owner T, ok bool) {
	list := x[p.Section]
	if i := sort.Search(len(list), func(i int) bool { return list[i].Begin > p.Offset }); i > 0 && p.Offset < list[i-1].End {
		return list[i-1].owner, true
	}
	return owner, false
}

// tableSequence is a sequence of the input and the table that has it.
type tableSequence struct {
	table *lineTable
	*sequence
}

func (r *rewriter) indexSequences() {
	for _, t := range r.lineTables {
		for i := range t.sequences {
			r.sequences.add(t.sequences[i].Range, tableSequence{t, &t.sequences[i]})
		}
	}
	r.sequences.sort()
}

// adoptRoutines gives each routine to a unit and a line table.
func (r *rewriter) adoptRoutines(m codemap.Map) {
	units := rangeIndex[*dwarfobj.Unit]{}
	for _, u := range r.data.Units {
		ranges, _ := u.Root().Ranges()
		for _, code := range ranges {
			units.add(code, u)
		}
	}
	units.sort()
	for _, s := range r.file.Sections {
		if m[s] == nil {
			continue
		}
		for _, shared := range m[s].Routines {
			rt := routine{shared, dwarfobj.Range{Section: s, Begin: shared.NewStart, End: shared.NewEnd}}
			model := dwarfobj.Place{Section: shared.Model, Offset: shared.Origin()}
			if u, ok := units.at(model); ok {
				r.routines[u] = append(r.routines[u], rt)
			}
			if old, ok := r.sequences.at(model); ok && len(shared.Spans) > 0 {
				old.table.added = append(old.table.added, rt.lines(old.rows))
			}
		}
	}
}

// lines returns the routine's rows, given those of its model.
func (rt routine) lines(old []row) sequence {
	s := sequence{Range: rt.code}
	for _, span := range rt.Spans {
		next := old[max(sort.Search(len(old), func(i int) bool { return old[i].address > span.Origin })-1, 0)]
		next.flags, next.discriminator = 0, 0
		if n := len(s.rows); n > 0 {
			if next.address = s.rows[n-1].address; next == s.rows[n-1] || span.Size == 0 || span.Role == codemap.Data {
				continue
			}
		}
		next.address = span.New
		s.rows = append(s.rows, next)
	}
	return s
}

// withRoutines adds a unit's routines to the rest of its new code.
func (r *rewriter) withRoutines(u *dwarfobj.Unit, code []dwarfobj.Range) []dwarfobj.Range {
	if len(r.routines[u]) == 0 {
		return code
	}
	for _, rt := range r.routines[u] {
		code = append(code, rt.code)
	}
	rank := map[*object.Section]int{}
	for i, c := range slices.Backward(code) {
		rank[c.Section] = i
	}
	slices.SortStableFunc(code, func(a, b dwarfobj.Range) int { return cmp.Compare(rank[a.Section], rank[b.Section]) })
	return coalesce(code)
}

// beginFunction starts the entry of a function that the compiler did not describe.
func (w *unitWriter) beginFunction(name string) (start uint32) {
	start = w.begin(dwarf.TagSubprogram, false)
	w.callees[name] = start - w.placement.start
	w.declare(dwarf.AttrName, dwarfobj.FormString).bytes(append([]byte(name), 0)...)
	w.flag(dwarf.AttrArtificial)
	return start
}

func (w *unitWriter) routine(rt routine) {
	start := w.beginFunction(rt.Symbol.Name)
	w.bounds(rt.code)
	w.finish(start)
}
