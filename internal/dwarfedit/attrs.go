package dwarfedit

import (
	"debug/dwarf"
	"slices"

	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// Parse has decoded every attribute once already, so errors cannot occur here.

// isDropped reports whether an attribute is never copied. Siblings are only a
// shortcut, lists are referred to directly, and views are written with their list.
func isDropped(name dwarf.Attr) bool {
	return name == dwarf.AttrSibling || name == dwarf.AttrLoclistsBase || name == dwarf.AttrRnglistsBase ||
		name == dwarfobj.AttrGNULocviews
}

// attrs writes the attributes of an entry that covered some old code, or none.
func (w *unitWriter) attrs(e *dwarfobj.Entry, s *scope, oldCode []dwarfobj.Range) {
	code := w.newRanges(oldCode)
	hasExtent := e.Attr(dwarf.AttrHighpc) != nil || e.Attr(dwarf.AttrRanges) != nil
	if e.Parent() == nil {
		code = w.withRoutines(w.unit, code)
	}
	if e.Parent() == nil && !hasExtent {
		base, _ := e.Place(dwarf.AttrLowpc)
		w.setBase(w.newAddress(base))
	}
	w.decoder.Reset()
	extentDone := false
	attrs := e.Attrs()
	for i := range attrs {
		switch a := &attrs[i]; {
		case isDropped(a.Name), s.gone && describesCode(a.Name):
		case a.Name == dwarf.AttrCalling && s.fitted && e.Tag == dwarf.TagSubprogram:
		case hasExtent && (a.Name == dwarf.AttrLowpc || a.Name == dwarf.AttrHighpc || a.Name == dwarf.AttrRanges):
			if !extentDone {
				w.extent(e, oldCode, code)
			}
			extentDone = true
		case a.Form.IsAddress():
			w.address(e, a, s, code)
		case a.Name == dwarf.AttrEntrypc && a.Form.IsConstant() && len(oldCode) > 0:
			w.declare(a.Name, dwarfobj.FormAddr).pointer(w.entryPoint(oldCode[0].Start().Plus(uint32(a.Value)), code))
		case a.Name == dwarfobj.AttrGNUEntryView && a.Form.IsConstant():
			w.declare(a.Name, dwarfobj.FormUdata).uleb(uint64(w.entryView(e, uint32(a.Value))))
		case a.Name == dwarf.AttrProducer && w.marked[w.unit]:
			w.declare(a.Name, dwarfobj.FormString).bytes(append([]byte(markedProducer(e.Text(a.Name))), 0)...)
		case a.Name == dwarf.AttrFrameBase && s.newFrame:
			w.expr(a.Name, dwarfobj.Expr{{Code: dwarfobj.OpCallFrameCFA}})
		case a.IsRangeList():
			old, _ := w.unit.RangeList(a)
			w.offset(a.Name, w.ranges.rangeList(w.newRanges(old)))
		case a.IsLocationList():
			old, _ := w.decoder.LocationList(e, a)
			w.locationList(e, a.Name, w.locator.fromList(s, w.keptLocations(e, s, old), meaningOf(e, a.Name)))
		case a.IsExpr():
			w.singleExpr(e, a, s)
		default:
			w.copyAttr(a)
		}
	}
	switch {
	case e.Tag == dwarf.TagSubprogram && s.fitted && !s.gone:
		const noCall = 3 // DW_CC_nocall
		w.declare(dwarf.AttrCalling, dwarfobj.FormData1).bytes(noCall)
	case e.IsCallSite() && s.site != nil && s.site.call.becameTail && !isTailSite(e):
		w.markTail(e.Tag)
	}
}

// describesCode reports whether an attribute means nothing in a function that has none.
func describesCode(name dwarf.Attr) bool {
	switch name {
	case dwarf.AttrLowpc, dwarf.AttrHighpc, dwarf.AttrRanges, dwarf.AttrEntrypc, dwarfobj.AttrGNUEntryView, dwarf.AttrFrameBase:
		return true
	}
	return false
}

func (w *unitWriter) setBase(base dwarfobj.Place) {
	w.ranges.unitBase, w.locations.unitBase = base, base
}

// extent writes the code that an entry covers.
func (w *unitWriter) extent(e *dwarfobj.Entry, old, code []dwarfobj.Range) {
	isRoot, high := e.Parent() == nil, e.Attr(dwarf.AttrHighpc)
	if len(code) == 0 && w.allGone(old) {
		return
	}
	if len(code) == 0 && len(old) > 0 {
		// With no addresses at all, a debugger would hoist a block's variables.
		at := w.newAddress(old[0].Start())
		code = []dwarfobj.Range{{Section: at.Section, Begin: at.Offset, End: at.Offset}}
	}
	// A list stays a list, unless it would be empty.
	if len(code) != 1 || high == nil && code[0].Begin < code[0].End {
		if isRoot {
			w.declare(dwarf.AttrLowpc, dwarfobj.FormAddr).pointer(dwarfobj.Place{})
		}
		w.offset(dwarf.AttrRanges, w.ranges.rangeList(code))
		return
	}
	only := code[0]
	if isRoot {
		w.setBase(only.Start())
	}
	w.bounds(only)
}

// bounds writes an extent that is one range.
func (w *unitWriter) bounds(only dwarfobj.Range) {
	w.declare(dwarf.AttrLowpc, dwarfobj.FormAddr).pointer(only.Start())
	if w.unit.Version >= 4 {
		w.declare(dwarf.AttrHighpc, dwarfobj.FormData4).fixed(4, uint64(only.End-only.Begin))
	} else {
		w.declare(dwarf.AttrHighpc, dwarfobj.FormAddr).pointer(dwarfobj.Place{Section: only.Section, Offset: only.End})
	}
}

func (w *unitWriter) address(e *dwarfobj.Entry, a *dwarfobj.Attr, s *scope, code []dwarfobj.Range) {
	word, _ := w.unit.Address(a)
	at := w.data.Resolve(word)
	l := w.layouts[at.Section]
	isReturn := e.IsCallSite() && (a.Name == dwarf.AttrCallReturnPC || a.Name == dwarf.AttrLowpc)
	switch {
	case l == nil:
		w.copyAttr(a)
		return
	case isReturn && s.site != nil:
		at.Offset = s.site.call.newReturn
	case isReturn:
		// A call that never returns may end its function.
		at.Offset = w.newAddress(dwarfobj.Place{Section: at.Section, Offset: at.Offset - 1}).Offset + 1
	case a.Name == dwarf.AttrCallPC && s.site != nil:
		at.Offset = s.site.call.begin
	case a.Name == dwarf.AttrEntrypc || a.Name == dwarf.AttrLowpc || a.Name == dwarf.AttrCallPC:
		at = w.entryPoint(at, code)
	default:
		w.declare(a.Name, dwarfobj.FormAddr).word(word)
		return
	}
	w.declare(a.Name, dwarfobj.FormAddr).pointer(at)
}

// entryPoint returns the new address of a label, or of the entry to some new code.
func (w *unitWriter) entryPoint(old dwarfobj.Place, code []dwarfobj.Range) dwarfobj.Place {
	at := w.newAddress(old)
	holds := func(r dwarfobj.Range) bool {
		return r.Section == at.Section && r.Begin <= at.Offset && at.Offset < r.End
	}
	if len(code) > 0 && !slices.ContainsFunc(code, holds) {
		return code[0].Start()
	}
	return at
}

// entryView maps the view at which an inlined function is entered.
func (w *unitWriter) entryView(e *dwarfobj.Entry, view uint32) uint32 {
	at, _ := e.Place(dwarf.AttrEntrypc)
	l := w.layouts[at.Section]
	if l == nil || l.funcAt(at.Offset).onlyMoved() {
		return view
	}
	f := l.funcAt(at.Offset)
	if following := f.byOrigin.from(at.Offset); len(following) > 0 {
		return f.view(following.first(), at.Offset, view)
	}
	return 0
}

func meaningOf(e *dwarfobj.Entry, name dwarf.Attr) meaning {
	switch name {
	case dwarf.AttrLocation:
		return meaning{kind: asLocation, size: dwarfobj.SizeOf(e.Type())}
	case dwarf.AttrFrameBase:
		return meaning{kind: asIs}
	}
	return meaning{kind: asValue}
}

// singleExpr writes an attribute that was one expression, or leaves it out.
func (w *unitWriter) singleExpr(e *dwarfobj.Entry, a *dwarfobj.Attr, s *scope) {
	x, _ := w.decoder.Expr(w.unit, a)
	isLocation := a.Name == dwarf.AttrLocation
	switch {
	case w.isLost(s, x), isLocation && isUnpassed(e, s, x):
	case s.site != nil && s.site.bare && (readsMachine(x) || x.HasEntryValue()): // the target may differ by path
	case !w.altered || !readsMachine(x) || a.Name == dwarf.AttrFrameBase:
		w.expr(a.Name, x)
	case len(s.code) == 0:
		// A global register variable stays. Anything else belongs to some
		// function, and there is no telling which.
		if isLocation {
			w.expr(a.Name, x)
		}
	case !s.altered || e.Parent().IsCallSite() && isLocation: // arguments are passed where they were
		w.expr(a.Name, x)
	case s.site != nil:
		isClobbered := a.Name == dwarf.AttrCallTargetClobbered || a.Name == dwarfobj.AttrGNUCallSiteTargetClobbered
		if x, ok := w.locator.atCall(s, x); ok && !isClobbered {
			w.expr(a.Name, x)
		}
	default:
		if list, single := w.locator.fromSingle(s, x, meaningOf(e, a.Name)); single != nil {
			w.expr(a.Name, single)
		} else if isLocation {
			w.locationList(e, a.Name, list)
		}
	}
}

func (w *unitWriter) expr(name dwarf.Attr, x dwarfobj.Expr) {
	form := dwarfobj.FormExprloc
	if w.unit.Version < 4 {
		form = dwarfobj.FormBlock
	}
	w.declare(name, form).countedExpr(w.unit, x)
}

// locationList writes a list, unless it is empty: no location means optimised out.
func (w *unitWriter) locationList(e *dwarfobj.Entry, name dwarf.Attr, list []dwarfobj.Location) {
	if list = w.locations.encodable(list); len(list) == 0 {
		return
	}
	withViews := name == dwarf.AttrLocation && e.Attr(dwarfobj.AttrGNULocviews) != nil
	at, views := w.locations.locationList(list, withViews)
	w.offset(name, at)
	if withViews {
		w.offset(dwarfobj.AttrGNULocviews, views)
	}
}

// offset writes a pointer into another debug section.
func (w *unitWriter) offset(name dwarf.Attr, to dwarfobj.Place) {
	form := dwarfobj.FormSecOffset
	if w.unit.Version < 4 {
		form = dwarfobj.FormData4
	}
	w.declare(name, form).pointer(to)
}

// copyAttr writes an attribute whose meaning does not depend on the code.
func (w *unitWriter) copyAttr(a *dwarfobj.Attr) {
	if a.Form.IsUnitRef() {
		w.declare(a.Name, dwarfobj.FormRef4).reference(unitOffset, w.unit, w.unit.Target(a))
		return
	}
	if a.Form.IsBlock() {
		w.declare(a.Name, dwarfobj.FormBlock).uleb(a.Value)
		w.out.copyFrom(w.unit.Block(a))
		return
	}
	switch b, size := w.declare(a.Name, a.Form), a.Form.Size(); {
	case size == 4:
		b.word(w.unit.Word(a))
	case size > 0:
		b.fixed(size, a.Value)
	case a.Form.IsULEB():
		b.uleb(a.Value)
	case a.Form == dwarfobj.FormSdata:
		b.sleb(int64(a.Value))
	case a.Form == dwarfobj.FormImplicitConst:
		w.abbrev = dwarfobj.AppendSLEB(w.abbrev, int64(a.Value))
	case a.Form == dwarfobj.FormData16:
		b.copyFrom(w.unit.Block(a))
	case a.Form == dwarfobj.FormString:
		b.copyFrom(w.unit.Block(a))
		b.bytes(0)
	}
}
