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

	// call is set inside a call site in code that did more than move.
	call   *call
	caller *function
}

// enter returns the scope of an entry that covers some old code, or none.
func (r *rewriter) enter(outer *scope, e *dwarfobj.Entry, code []dwarfobj.Range) *scope {
	switch {
	case e.Tag == dwarf.TagSubprogram:
		return r.functionScope(e, code)
	case e.IsCallSite():
		inner := *outer
		inner.caller, inner.call = r.findCall(e)
		return &inner
	case len(code) > 0 && e.Parent != nil:
		inner := *outer
		inner.code, inner.inlined = code, outer.inlined || e.Tag == dwarf.TagInlinedSubroutine
		return &inner
	}
	return outer
}

func (r *rewriter) functionScope(e *dwarfobj.Entry, code []dwarfobj.Range) *scope {
	s := &scope{code: code, frame: frameBases{old: e.FrameBase()}}
	for _, whole := range code {
		if l := r.layouts[whole.Section]; l != nil {
			for f := range l.parts(whole) {
				s.altered = s.altered || isAltered(f.Func)
				s.newFrame = s.newFrame || f.Frame != nil
			}
		}
	}
	hasBase := e.Attr(dwarf.AttrFrameBase) != nil
	s.frame.nowCFA = hasBase && s.newFrame || s.frame.old.Kind == dwarfobj.FrameBaseCFA
	return s
}

// placeOfCall returns an old place inside a call, and whether that is the byte
// before a stated return address.
func placeOfCall(site *dwarfobj.Entry) (dwarfobj.Place, bool) {
	at, ok := site.Place(dwarf.AttrCallReturnPC)
	if !ok {
		at, ok = site.Place(dwarf.AttrLowpc)
	}
	if ok {
		at.Offset--
	} else {
		at, _ = site.Place(dwarf.AttrCallPC)
	}
	return at, ok
}

// findCall returns the function that a call site is in, unless that has at most
// moved, and the call, unless that is gone.
func (r *rewriter) findCall(site *dwarfobj.Entry) (*function, *call) {
	at, ok := placeOfCall(site)
	l := r.layouts[at.Section]
	if l == nil || l.funcAt(at.Offset).onlyMoved() {
		return nil, nil
	}
	f := l.funcAt(at.Offset)
	// A debugger finds a site only by its exact return address, and GCC's is sometimes
	// that of the delay slot. Mending it would add frames to backtraces.
	if found := f.callHolding(at.Offset); found != nil && (!ok || found.oldReturn == at.Offset+1) {
		return f, found
	}
	return f, nil
}

// findBoundScopes returns the scope of each array whose bounds are computed in a
// function but which is described outside it, as GCC does with those of variable
// length. That is the scope of a variable that has the array in its type.
func (r *rewriter) findBoundScopes(u *dwarfobj.Unit) map[*dwarfobj.Entry]*scope {
	const maxTypeDepth = 16
	if !r.altered || !slices.ContainsFunc(u.Entries, hasComputedBound) {
		return nil
	}
	scopes := map[*dwarfobj.Entry]*scope{}
	var visit func(e *dwarfobj.Entry, outer *scope)
	visit = func(e *dwarfobj.Entry, outer *scope) {
		code, _ := e.Ranges()
		s := r.enter(outer, e, code)
		if len(s.code) > 0 && (e.Tag == dwarf.TagVariable || e.Tag == dwarf.TagFormalParameter) {
			for t, depth := e.Type(), 0; t != nil && depth < maxTypeDepth; t, depth = t.Type(), depth+1 {
				if t.Tag == dwarf.TagArrayType && scopes[t] == nil {
					scopes[t] = s
				}
			}
		}
		for child := e.Child; child != nil; child = child.Next {
			visit(child, s)
		}
	}
	visit(u.Root(), &scope{})
	return scopes
}

func hasComputedBound(e *dwarfobj.Entry) bool {
	return e.Tag == dwarf.TagSubrangeType && slices.ContainsFunc(e.Attrs, func(a dwarfobj.Attr) bool { return a.IsExpr() })
}
