package dwarfedit

import (
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/scratch"
)

// meaning is how an expression is to be translated.
type meaning struct {
	kind meaningKind
	size uint32 // of a variable; 0 if not known
}

type meaningKind uint8

const (
	asLocation meaningKind = iota
	asValue
	// asIs is for the frame base of a function that kept its frame.
	asIs
)

// locator finds what an attribute's expressions become all over the new code.
// It is reused for one attribute after another.
type locator struct {
	r *rewriter
	translator
	meaning meaning
	// isList says that a list is being translated.
	isList bool
	// kept holds the translations that are in list.
	kept scratch.Slab[dwarfobj.Op]

	list []dwarfobj.Location
	// usual is the first answer outside prologues and epilogues, and varies is
	// set if there is another, or a place with none.
	usual  dwarfobj.Expr
	varies bool
}

func (l *locator) reset(s *scope, m meaning) {
	l.frame, l.meaning, l.list, l.usual, l.varies = s.frame, m, l.list[:0], nil, false
	l.isList, l.forWholeScope = false, false
	l.kept.Reset()
}

// fromList returns the new form of a location list.
func (l *locator) fromList(s *scope, old []dwarfobj.Location, m meaning) []dwarfobj.Location {
	l.reset(s, m)
	l.isList = true
	for _, entry := range old {
		// In an inlined call GDB looks for entry values in the wrong frame, and shows
		// whatever is in a register there.
		if s.inlined && entry.Expr.HasEntryValue() {
			continue
		}
		if l.r.namesSaveSlot(s, entry.Start(), entry.Expr) {
			continue
		}
		l.cover(entry, func(f *function) pointIndex { return f.byState })
	}
	return l.list
}

// namesSaveSlot reports whether x is the address at which the function saved a
// register of its caller. GCC's offsets on ARM are sometimes off in that way, and
// what such a slot holds changes with the caller's allocation.
func (r *rewriter) namesSaveSlot(s *scope, at dwarfobj.Place, x dwarfobj.Expr) bool {
	return r.IsSaveSlot != nil && s.frame.old.Kind == dwarfobj.FrameBaseCFA && x.Is(dwarfobj.OpFbreg) &&
		r.IsSaveSlot(at.Section, at.Offset, x[0].Args[0])
}

// fromSingle returns the list that says what one expression said of a whole
// scope, and an expression that will do in its place, if there is one.
func (l *locator) fromSingle(s *scope, x dwarfobj.Expr, m meaning) (list []dwarfobj.Location, single dwarfobj.Expr) {
	l.reset(s, m)
	l.forWholeScope = true
	for _, code := range s.code {
		l.cover(dwarfobj.Location{Range: code, Expr: x}, func(f *function) pointIndex { return f.byOrigin })
	}
	if l.varies {
		return l.list, nil
	}
	return l.list, l.usual
}

// atCall returns what a value becomes while the callee of the scope's call runs.
func (l *locator) atCall(s *scope, x dwarfobj.Expr) (dwarfobj.Expr, bool) {
	l.reset(s, meaning{kind: asValue})
	return l.at(s.site.caller, codemap.Moment{Span: s.site.call.span, InCallee: true}, x)
}

func (l *locator) isAffected(f *function, x dwarfobj.Expr) bool {
	return l.meaning.kind != asIs && (f.altered || !l.frame.unchanged()) && readsMachine(x)
}

// at translates an expression for one moment. The result lasts until the next call.
func (l *locator) at(f *function, when codemap.Moment, x dwarfobj.Expr) (dwarfobj.Expr, bool) {
	if !l.isAffected(f, x) {
		return x, true
	}
	if f.hasLeft(when) {
		return nil, false
	}
	l.fn, l.when, l.out, l.asked = f, when, l.out[:0], l.asked[:0]
	var ok bool
	if l.meaning.kind == asValue {
		ok = l.value(x)
	} else {
		ok = l.location(x, l.meaning.size)
	}
	return l.out, ok
}

func (l *locator) cover(old dwarfobj.Location, index func(*function) pointIndex) {
	layout := l.r.layouts[old.Section]
	if layout == nil {
		l.keep(old)
		return
	}
	for f, part := range layout.parts(old.Range) {
		switch {
		case f.onlyMoved():
			moved := old
			moved.Begin, moved.End = f.shift(part.Begin), f.shift(part.End)
			l.keep(moved)
		case old.Begin == old.End:
			l.coverViews(f, old)
		default:
			l.coverPoints(f, old, l.r.finder.within(index(f), part.Begin, part.End))
		}
	}
}

// keep adds an entry for code that is as it was.
func (l *locator) keep(entry dwarfobj.Location) {
	if !l.frame.unchanged() && readsMachine(entry.Expr) {
		l.varies = true
		return
	}
	l.list = append(l.list, entry)
	l.note(entry.Expr)
}

func (l *locator) note(x dwarfobj.Expr) {
	if l.usual == nil {
		l.usual = x
	} else if !slices.Equal(l.usual, x) {
		l.varies = true
	}
}

func (l *locator) coverPoints(f *function, old dwarfobj.Location, points []int) {
	affected, checksPaths := l.isAffected(f, old.Expr), l.isList && f.Merged != nil
	x, ok, translated := old.Expr, true, false
	// listed says that x is what the last entry has, and noted that note has seen that.
	previous, listed, noted := noPoint, false, false
	for n, calm := 0, 0; n < len(points); n++ {
		i := points[n]
		p := &f.points[i]
		when, inBody := p.moment(), p.role != codemap.Prologue && p.role != codemap.Epilogue
		lost := affected && f.hasLeft(when) || checksPaths && f.isMerged(p)
		if !lost && affected && (!translated || !l.holdsAt(when)) {
			x, ok = l.at(f, when, old.Expr)
			translated, listed, calm = true, false, 0
		}
		// Once nothing has happened for a while, it pays to ask when something next will.
		calm++
		leaps := calm >= calmPoints && !lost && !checksPaths && !f.turnsBackAfter(i)
		if leaps {
			calm = 0
		}
		if lost || !ok {
			if l.varies = l.varies || inBody; leaps && l.varies {
				n += l.alike(f, affected, points[n:]) - 1
			}
			continue
		}
		if previous == noPoint || previous+1 != i || !listed && !slices.Equal(l.list[len(l.list)-1].Expr, x) {
			l.list, noted = append(l.list, dwarfobj.Location{
				Range: dwarfobj.Range{Section: old.Section, Begin: p.begin},
				Views: [2]uint32{f.view(i, old.Begin, old.Views[0])},
				Expr:  l.lasting(x, old.Expr),
			}), false
		}
		entry := &l.list[len(l.list)-1]
		entry.End, entry.Views[1] = p.end, f.view(i+1, old.End, old.Views[1])
		if previous, listed = i, true; inBody && !l.varies && !noted {
			l.note(entry.Expr)
			noted = true
		}
		if leaps && (noted || l.varies) {
			// The last of an unbroken run is left to end the entry.
			run := points[n:][:l.alike(f, affected, points[n:])]
			length := sort.Search(len(run), func(k int) bool { return run[k] != i+k })
			n += max(length-2, 0)
			previous = points[n]
		}
	}
}

// calmPoints is how many points go by unchanged before coverPoints tries to leap.
const calmPoints = 128

// turnsBackAfter reports whether the next point may go back to an earlier span, as that for
// a callee does after a delay slot.
func (f *function) turnsBackAfter(point int) bool {
	return point+1 < len(f.points) && f.points[point+1].inCallee
}

// alike counts the points, from the first on, at which an expression is sure to come out
// as it just did at the first. That is at least one.
func (l *locator) alike(f *function, affected bool, points []int) int {
	if !affected {
		return len(points)
	}
	when := f.points[points[0]].moment()
	end := len(f.Spans)
	if i, _ := slices.BinarySearch(f.leaving, when.Span); i < len(f.leaving) {
		end = f.leaving[i]
	}
	for _, a := range l.asked {
		end = min(end, f.Values.Steady(when, a.old, a.size))
	}
	if end == len(f.Spans) {
		return len(points)
	}
	return max(1, sort.Search(len(points), func(k int) bool { return f.points[points[k]].begin >= f.Spans[end].New }))
}

// coverViews handles an entry that lasts only from one view to another at one
// address. It survives where the rows of those views and their state are together.
func (l *locator) coverViews(f *function, old dwarfobj.Location) {
	for _, i := range l.r.finder.within(f.byState, old.Begin, old.Begin+1) {
		p := &f.points[i]
		if !p.hasRows || p.rowsFrom != old.Begin {
			continue
		}
		if x, ok := l.at(f, p.moment(), old.Expr); ok {
			l.list = append(l.list, dwarfobj.Location{
				Range: dwarfobj.Range{Section: old.Section, Begin: p.begin, End: p.begin},
				Views: [2]uint32{p.firstView + old.Views[0], p.firstView + old.Views[1]},
				Expr:  l.lasting(x, old.Expr),
			})
		}
	}
}

// lasting returns a translation in storage that will not be reused.
func (l *locator) lasting(translation, original dwarfobj.Expr) dwarfobj.Expr {
	if slices.Equal(translation, original) {
		return original
	}
	return append(l.kept.Empty(len(translation)), translation...)
}
