package dwarfedit

import (
	"debug/dwarf"
	"slices"

	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// scope is the code that an entry's expressions speak about.
type scope struct {
	// code is the old code of the nearest enclosing entry that has any. It is
	// empty outside functions and in abstract instances.
	code  []dwarfobj.Range
	frame frameBases
	// altered says that the function's values or frame are not as they were,
	// and newFrame that its frame is not.
	altered, newFrame bool
	// inlined says that the scope is inside an inlined call.
	inlined bool

	// gone says that the function was removed. The rest is as in codemap.Func.
	gone, fitted bool
	unpassed     uint32

	// site is set inside a call site in code that did more than move.
	site *site
}

// enter returns the scope of an entry that covers some old code, or none.
func (w *unitWriter) enter(outer *scope, e *dwarfobj.Entry, code []dwarfobj.Range) *scope {
	switch {
	case e.Tag == dwarf.TagSubprogram:
		return w.functionScope(e, code)
	case e.IsCallSite():
		inner := *outer
		inner.site = w.sites[e]
		return &inner
	case len(code) > 0 && e.Parent() != nil:
		inner := *outer
		inner.code, inner.inlined = code, outer.inlined || e.Tag == dwarf.TagInlinedSubroutine
		return &inner
	}
	return outer
}

func (r *rewriter) functionScope(e *dwarfobj.Entry, code []dwarfobj.Range) *scope {
	s := &scope{code: code, frame: frameBases{old: r.decoder.FrameBase(e)}, gone: r.allGone(code)}
	for _, whole := range code {
		if l := r.layouts[whole.Section]; l != nil {
			for f := range l.parts(whole) {
				s.altered = s.altered || f.altered
				s.fitted, s.unpassed = s.fitted || f.Fitted || f.Unpassed != 0, s.unpassed|f.Unpassed
				s.newFrame = s.newFrame || f.Frame != nil
			}
		}
	}
	hasBase := e.Attr(dwarf.AttrFrameBase) != nil
	s.frame.nowCFA = hasBase && s.newFrame || s.frame.old.Kind == dwarfobj.FrameBaseCFA
	return s
}

// findBoundScopes returns the scope of each array whose bounds are computed in a
// function but which is described outside it, as GCC does with those of variable
// length. That is the scope of a variable that has the array in its type.
func (w *unitWriter) findBoundScopes() map[*dwarfobj.Entry]*scope {
	const maxTypeDepth = 16
	if !w.altered || !w.unit.Has(hasComputedBound) {
		return nil
	}
	scopes := map[*dwarfobj.Entry]*scope{}
	var visit func(e *dwarfobj.Entry, outer *scope)
	visit = func(e *dwarfobj.Entry, outer *scope) {
		code, _ := e.Ranges()
		s := w.enter(outer, e, code)
		if len(s.code) > 0 && (e.Tag == dwarf.TagVariable || e.Tag == dwarf.TagFormalParameter) {
			for t, depth := e.Type(), 0; t != nil && depth < maxTypeDepth; t, depth = t.Type(), depth+1 {
				if t.Tag == dwarf.TagArrayType && scopes[t] == nil {
					scopes[t] = s
				}
			}
		}
		for child := e.Child(); child != nil; child = child.Next() {
			visit(child, s)
		}
	}
	visit(w.unit.Root(), &scope{})
	return scopes
}

func hasComputedBound(e *dwarfobj.Entry) bool {
	return e.Tag == dwarf.TagSubrangeType && slices.ContainsFunc(e.Attrs(), func(a dwarfobj.Attr) bool { return a.IsExpr() })
}
