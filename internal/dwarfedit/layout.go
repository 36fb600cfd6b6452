package dwarfedit

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
)

// layout is the code map of one section, indexed by old offset.
type layout struct {
	funcs []*function
}

// function is a codemap.Func with its spans prepared for look-up.
type function struct {
	*codemap.Func
	// previousEnd is where the function or routine before this one now ends.
	previousEnd uint32
	// altered says that its values or its frame are not as they were.
	altered bool
	// points tiles the new code. It is empty if the function only moved.
	points            []point
	byOrigin, byState pointIndex
	calls             []call // by origin
	// jumps is the branches to routines that stand for no call.
	jumps []call
	// leaving lists the spans after which it hasLeft.
	leaving []int
	// standIns holds the offsets of the calls that standIn made up.
	standIns map[uint32]bool
}

// point is a run of new bytes about which debug information says one thing.
//
// That is a span, with two exceptions. Data joins the point before it. And the
// last byte of a call is a point of its own: debuggers look there for the state
// of a frame whose callee is running, and GCC ends the ranges of clobbered
// registers just short of it.
type point struct {
	begin, end    uint32
	origin, state uint32
	span          int32
	role          codemap.Role
	inCallee      bool

	// hasRows says that the rows of the old line table at rowsFrom are now at
	// begin, where the first of them has view number firstView.
	hasRows             bool
	rowsFrom, firstView uint32
}

func (p *point) inOldCallee() bool { return p.inCallee && p.role == codemap.Call }

func (p *point) moment() codemap.Moment {
	return codemap.Moment{Span: int(p.span), InCallee: p.inCallee}
}

func newLayout(c *cpu, s *object.Section, changed *codemap.Section) *layout {
	l := &layout{funcs: make([]*function, len(changed.Funcs))}
	routines, end := changed.Routines, uint32(0)
	for i, f := range changed.Funcs {
		if l.funcs[i] = (&function{Func: f}); f.Vanished() {
			continue
		}
		for ; len(routines) > 0 && routines[0].NewStart < f.NewStart; routines = routines[1:] {
			end = routines[0].NewEnd
		}
		l.funcs[i].previousEnd, l.funcs[i].altered, end = end, f.Frame != nil || f.Values != nil, f.NewEnd
		l.funcs[i].findPoints(c, s)
	}
	return l
}

func (f *function) findPoints(c *cpu, s *object.Section) {
	f.points = make([]point, 0, len(f.Spans)*9/8)
	var fallsThrough []int
	for i := 0; i < len(f.Spans); i++ {
		switch span := f.Spans[i]; {
		case span.Size == 0 && span.BecameTail:
			fallsThrough = append(fallsThrough, i)
		case span.Size == 0:
		case span.Role == codemap.Data && len(f.points) > 0:
			f.points[len(f.points)-1].end = span.New + span.Size
		case span.Role == codemap.Call:
			f.addPoint(i, span.Origin)
			site := call{
				span: i, origin: span.Origin, oldReturn: c.oldReturn(s, span.Origin), begin: span.New,
				becameTail: span.BecameTail, merged: f.Merged[span.Origin],
			}
			f.altered = f.altered || span.BecameTail
			if c.delaySlots && i+1 < len(f.Spans) && f.Spans[i+1].Size > 0 {
				// A backtrace takes its line and scope from the slot, so the
				// slot keeps those of the old one, whatever now fills it.
				i++
				f.addPoint(i, span.Origin+4)
			}
			site.newReturn = f.splitCall(site.span, site.oldReturn-1)
			f.calls = append(f.calls, site)
		case span.Role == codemap.Detour || f.Jumps[i] != "":
			f.addPoint(i, span.Origin)
			branch := i
			if c.delaySlots && i+1 < len(f.Spans) && f.Spans[i+1].Size > 0 {
				i++
				f.addPoint(i, span.Origin)
			}
			if end := f.splitCall(branch, span.State); span.Role != codemap.Detour {
				f.jumps, f.altered = append(f.jumps, call{span: branch, newReturn: end, becameTail: true}), true
			}
		default:
			f.addPoint(i, span.Origin)
		}
	}
	f.byOrigin = indexPoints(f.points, func(p *point) uint32 { return p.origin })
	f.byState = indexPoints(f.points, func(p *point) uint32 { return p.state })
	for _, i := range fallsThrough {
		if site := f.standIn(f.Spans[i].Origin); site != nil {
			origin := f.Spans[i].Origin
			site.span, site.origin, site.oldReturn, site.becameTail, site.merged = i, origin, c.oldReturn(s, origin), true, true
			f.calls, f.altered = append(f.calls, *site), true
		}
	}
	slices.SortStableFunc(f.calls, func(a, b call) int { return cmp.Compare(a.origin, b.origin) })
}

func (f *function) addPoint(span int, origin uint32) {
	s := &f.Spans[span]
	f.points = append(f.points, point{begin: s.New, end: s.New + s.Size, origin: origin, state: s.State, span: int32(span), role: s.Role})
}

// splitCall makes a point of the last byte of the call that the last point ends, and
// returns its end.
func (f *function) splitCall(span int, state uint32) uint32 {
	last := &f.points[len(f.points)-1]
	if f.hasLeft(codemap.Moment{Span: span, InCallee: true}) {
		f.leaving = append(f.leaving, span)
	}
	end := last.end
	last.end--
	f.points = append(f.points, point{
		begin: last.end, end: end, origin: last.origin, state: state, span: int32(span), role: f.Spans[span].Role, inCallee: true,
	})
	return end
}

func (f *function) onlyMoved() bool { return len(f.points) == 0 && !f.Vanished() }

// shift maps an offset in a function that only moved.
func (f *function) shift(old uint32) uint32 {
	if old >= f.OldEnd {
		return f.NewEnd
	}
	return min(f.NewStart+old-f.OldStart, f.NewEnd)
}

// adjoins reports whether nothing but padding lies between the new offset end
// and the offset begin in this function.
func (f *function) adjoins(end, begin uint32) bool {
	return end == begin || begin == f.NewStart && end == f.previousEnd
}

// callsHolding returns the calls that came from the one that took in the old offset.
func (f *function) callsHolding(old uint32) []call {
	first := sort.Search(len(f.calls), func(i int) bool { return f.calls[i].oldReturn > old })
	end := first
	for end < len(f.calls) && f.calls[end].origin <= old {
		end++
	}
	return f.calls[first:end]
}

// view maps a view number at an old offset to one at the start of a point.
func (f *function) view(point int, old, view uint32) uint32 {
	if point < len(f.points) && f.points[point].hasRows && f.points[point].rowsFrom == old {
		return f.points[point].firstView + view
	}
	return 0
}

func (l *layout) indexAt(old uint32) int {
	i := sort.Search(len(l.funcs), func(i int) bool { return l.funcs[i].OldEnd > old })
	return min(i, len(l.funcs)-1)
}

// funcAt returns the function that held an old offset.
func (l *layout) funcAt(old uint32) *function { return l.funcs[l.indexAt(old)] }

// parts splits an old range at the borders of functions. An empty range has one part.
func (l *layout) parts(whole dwarfobj.Range) iter.Seq2[*function, dwarfobj.Range] {
	return func(yield func(*function, dwarfobj.Range) bool) {
		for _, f := range l.funcs[l.indexAt(whole.Begin):] {
			part := dwarfobj.Range{Section: whole.Section, Begin: max(whole.Begin, f.OldStart), End: min(whole.End, f.OldEnd)}
			part.Begin = min(part.Begin, part.End)
			if !yield(f, part) || f.OldEnd >= whole.End {
				return
			}
		}
	}
}

// newAddress returns where the code at an old place went or, if that is gone,
// the code that followed it.
func (r *rewriter) newAddress(at dwarfobj.Place) dwarfobj.Place {
	l := r.layouts[at.Section]
	if l == nil {
		return at
	}
	f := l.funcAt(at.Offset)
	label, isLabel := f.Labels[at.Offset]
	switch following := f.byOrigin.from(at.Offset); {
	case f.onlyMoved() || at.Offset == f.OldStart:
		at.Offset = f.shift(at.Offset)
	case isLabel:
		at.Offset = label
	case len(following) > 0:
		at.Offset = f.points[following.first()].begin
	default:
		at.Offset = f.NewEnd
	}
	return at
}

// newRanges returns the new code that came from some old ranges. Sections keep
// their order, which says where a function is entered.
func (r *rewriter) newRanges(old []dwarfobj.Range) []dwarfobj.Range {
	var ranges []dwarfobj.Range
	for _, whole := range old {
		l := r.layouts[whole.Section]
		if l == nil {
			ranges = append(ranges, whole)
			continue
		}
		first := len(ranges)
		add := func(f *function, begin, end uint32) {
			if n := len(ranges); n > first && f.adjoins(ranges[n-1].End, begin) {
				ranges[n-1].End = end
			} else if begin < end {
				ranges = append(ranges, dwarfobj.Range{Section: whole.Section, Begin: begin, End: end})
			}
		}
		for f, part := range l.parts(whole) {
			if f.onlyMoved() {
				add(f, f.shift(part.Begin), f.shift(part.End))
			}
			for _, p := range r.finder.within(f.byOrigin, part.Begin, part.End) {
				add(f, f.points[p].begin, f.points[p].end)
			}
		}
	}
	return coalesce(ranges)
}

// coalesce sorts each run of ranges in one section, and joins those that touch.
func coalesce(ranges []dwarfobj.Range) []dwarfobj.Range {
	for rest := ranges; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Section == rest[0].Section {
			n++
		}
		slices.SortFunc(rest[:n], func(a, b dwarfobj.Range) int { return cmp.Compare(a.Begin, b.Begin) })
		rest = rest[n:]
	}
	joined := ranges[:0]
	for _, next := range ranges {
		if n := len(joined); n > 0 && joined[n-1].Section == next.Section && next.Begin <= joined[n-1].End {
			joined[n-1].End = max(joined[n-1].End, next.End)
		} else if next.Begin < next.End {
			joined = append(joined, next)
		}
	}
	return joined
}
