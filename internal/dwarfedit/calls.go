package dwarfedit

import (
	"debug/dwarf"
	"maps"
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// GDB finds a parameter's value on entry at the call site that the frame returns to.
// If that names another function, it looks for the one chain of tail calls that leads
// from there, and it gives up on a function that could tail-call itself. So it shows a
// wrong value unless a site's arguments hold on every path to it, and unless every tail
// call has a site. One that is no longer an instruction of its function keeps a site at
// an odd address, to which nothing returns.

// call is the old and new place of a call.
type call struct {
	span              int
	origin, oldReturn uint32
	begin, newReturn  uint32
	// becameTail says that it now leaves the function, and merged that it stands for
	// other calls too.
	becameTail, merged bool
	// described says that the input has a site for it, which stays.
	described bool
}

// site is what becomes of a call site in a function that did more than move.
type site struct {
	caller *function
	// call is nil if the site is dropped.
	call *call
	// bare says that the arguments are not known.
	bare bool
}

// placeOfCall returns an old place inside a call, and whether that is the byte
// before a stated return address.
func placeOfCall(e *dwarfobj.Entry) (dwarfobj.Place, bool) {
	at, ok := e.Place(dwarf.AttrCallReturnPC)
	if !ok {
		at, ok = e.Place(dwarf.AttrLowpc)
	}
	if ok {
		at.Offset--
	} else {
		at, _ = e.Place(dwarf.AttrCallPC)
	}
	return at, ok
}

func isTailSite(e *dwarfobj.Entry) bool {
	return e.Flag(dwarf.AttrCallTailCall) || e.Flag(dwarfobj.AttrGNUTailCall)
}

// calleeOf returns the entry of the function that a site calls, or nil.
func calleeOf(e *dwarfobj.Entry) *dwarfobj.Entry {
	if callee := e.Ref(dwarf.AttrCallOrigin); callee != nil {
		return callee
	}
	return e.Ref(dwarf.AttrAbstractOrigin)
}

// findSites decides the fate of a unit's call sites.
func (r *rewriter) findSites(u *dwarfobj.Unit) map[*dwarfobj.Entry]*site {
	type edge struct {
		caller *function
		callee *dwarfobj.Entry
	}
	sites, lost := map[*dwarfobj.Entry]*site{}, map[edge]bool{}
	for e := range u.Entries() {
		if !e.IsCallSite() {
			continue
		}
		at, exact := placeOfCall(e)
		l := r.layouts[at.Section]
		if l == nil || l.funcAt(at.Offset).onlyMoved() {
			continue
		}
		f := l.funcAt(at.Offset)
		s := &site{caller: f}
		sites[e] = s
		switch found := f.callsHolding(at.Offset); {
		case len(found) == 1:
			// A debugger finds a site only by its exact return address, and GCC's is sometimes
			// that of the delay slot. Mending it would add frames to backtraces.
			if !exact || found[0].oldReturn == at.Offset+1 {
				s.call, s.bare, found[0].described = &found[0], found[0].merged, true
			}
		case isTailSite(e):
			s.call, s.bare = f.standIn(at.Offset), true
			fallthrough
		default:
			lost[edge{f, calleeOf(e)}] = true
		}
	}
	// Whichever call took over from a lost one has the same callee.
	for e, s := range sites {
		s.bare = s.bare || len(lost) > 0 && lost[edge{s.caller, calleeOf(e)}]
	}
	return sites
}

// standIn returns a call that never happens, near the code from an old offset, or
// nil if the function has no address to spare.
func (f *function) standIn(old uint32) *call {
	if len(f.points) == 0 {
		return nil
	}
	if f.standIns == nil {
		f.standIns = map[uint32]bool{}
	}
	before := max(len(f.byOrigin)-len(f.byOrigin.from(old+1))-1, 0)
	near, size := f.points[f.byOrigin[before:].first()].begin&^1, (f.NewEnd-f.NewStart)&^1
	for step := uint32(0); step < size; step += 2 {
		if at := f.NewStart + (near-f.NewStart+step)%size; !f.standIns[at] {
			f.standIns[at] = true
			return &call{begin: at, newReturn: at + 1}
		}
	}
	return nil
}

// tail is a tail call that the input did not have.
type tail struct {
	end dwarfobj.Place
	// callee is empty if it is not known.
	callee string
}

// undescribedTails returns the new tail calls in some old code that have no site.
func (r *rewriter) undescribedTails(code []dwarfobj.Range) (tails []tail) {
	for _, whole := range code {
		l := r.layouts[whole.Section]
		if l == nil {
			continue
		}
		for f := range l.parts(whole) {
			for _, calls := range [][]call{f.calls, f.jumps} {
				for i := range calls {
					if c := &calls[i]; c.becameTail && !c.described {
						end := dwarfobj.Place{Section: whole.Section, Offset: c.newReturn}
						c.described, tails = true, append(tails, tail{end, f.Jumps[c.span]})
					}
				}
			}
		}
	}
	return tails
}

// tailSite writes the site of a new tail call. With it GDB can show the function in a
// backtrace from the routine that it jumped to.
func (w *unitWriter) tailSite(t tail) {
	tag, address, origin := dwarf.TagCallSite, dwarf.AttrCallReturnPC, dwarf.AttrCallOrigin
	if w.unit.Version < 5 {
		tag, address, origin = dwarfobj.TagGNUCallSite, dwarf.AttrLowpc, dwarf.AttrAbstractOrigin
	}
	start := w.begin(tag, false)
	w.declare(address, dwarfobj.FormAddr).pointer(t.end)
	w.markTail(tag)
	if w.callees[t.callee] != 0 {
		w.declare(origin, dwarfobj.FormRef4).fixed(4, uint64(w.callees[t.callee]))
	}
	w.finish(start)
}

// declareCallees gives an entry to each function or routine of another unit that the
// unit's new tail calls lead to.
func (w *unitWriter) declareCallees() {
	code, _ := w.unit.Root().Ranges()
	for _, whole := range code {
		l := w.layouts[whole.Section]
		if l == nil {
			continue
		}
		for f := range l.parts(whole) {
			for _, span := range slices.Sorted(maps.Keys(f.Jumps)) {
				if name := f.Jumps[span]; w.callees[name] == 0 {
					start := w.beginFunction(name)
					w.flag(dwarf.AttrDeclaration)
					w.finish(start)
				}
			}
		}
	}
}

func (w *unitWriter) markTail(tag dwarf.Tag) {
	if tag == dwarf.TagCallSite {
		w.flag(dwarf.AttrCallTailCall)
	} else {
		w.flag(dwarfobj.AttrGNUTailCall)
	}
}

// listsTailCalls reports whether a subprogram promises a site for each of its tail calls.
func listsTailCalls(e *dwarfobj.Entry) bool {
	return slices.ContainsFunc([]dwarf.Attr{
		dwarf.AttrCallAllCalls, dwarf.AttrCallAllTailCalls, dwarfobj.AttrGNUAllCallSites, dwarfobj.AttrGNUAllTailCallSites,
	}, e.Flag)
}

func (w *unitWriter) keepsArgument(e *dwarfobj.Entry, s *scope) bool {
	if s.site != nil && s.site.bare {
		return false
	}
	a := e.Attr(dwarf.AttrCallValue)
	if a == nil {
		a = e.Attr(dwarfobj.AttrGNUCallSiteValue)
	}
	if a == nil || !a.IsExpr() {
		return true
	}
	x, _ := w.decoder.Expr(w.unit, a)
	if len(x) > 1 && x[1].Code == dwarfobj.OpDeref {
		if at, _ := placeOfCall(e.Parent()); w.namesSaveSlot(s, at, x[:1]) {
			return false
		}
	}
	if w.isLost(s, x) {
		return false
	}
	if s.site == nil || !s.altered {
		return true
	}
	_, ok := w.locator.atCall(s, x)
	return ok
}

// hasLeft reports whether the function's frame and registers are no more at a moment.
func (f *function) hasLeft(when codemap.Moment) bool {
	return when.InCallee && (f.Spans[when.Span].BecameTail || f.Jumps[when.Span] != "")
}
