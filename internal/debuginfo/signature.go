package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/lazy"
)

// structorName matches the symbols of all constructors and destructors, and of
// a few other functions, for which it only loosens the bounds.
var structorName = lazy.Regexp(`^_Z.*(CI?[1-5]|D[0-5])`)

// signature bounds how the function of that symbol name is called. It returns
// nil for one with a convention of its own.
func (r *reader) signature(s subprogram, name string) *Signature {
	const normalConvention = 1
	if e := s.holder(dwarf.AttrCalling); e != nil {
		if convention, _ := e.Constant(dwarf.AttrCalling); convention != normalConvention {
			return nil
		}
	}
	u := r.units[s[0].Unit]
	result := shape{kind: kindVoid}
	if e := s.holder(dwarf.AttrType); e != nil {
		result = r.passed(e, u)
	}
	signature := &Signature{NoReturn: s.flag(dwarf.AttrNoreturn)}
	var hidden []shape
	var hasResultPointer bool
	signature.ResultRegs, hasResultPointer = r.abi.result(result)
	signature.FloatResults = r.abi.floatWords([]shape{result})
	if hasResultPointer {
		hidden = append(hidden, pointerShape)
	}
	if result.kind == kindVoid && strings.HasPrefix(name, "_Z") && structorName().MatchString(name) {
		// It returns this, and may be passed a table of virtual tables.
		signature.ResultRegs = 1
		hidden = append(hidden, pointerShape)
	}
	if u.cxx || s.flag(dwarf.AttrPrototyped) {
		signature.ArgRegs, signature.StackArgs, signature.ArgsKnown = r.arguments(s, hidden)
	}
	for _, e := range s {
		params, _ := r.appendParams(nil, e)
		signature.FloatArgs = max(signature.FloatArgs, r.abi.floatWords(params))
	}
	if !signature.ArgsKnown {
		signature.ArgRegs = argRegs
	}
	return signature
}

// arguments takes the greatest bounds that any description of a function gives,
// since a concrete instance may leave parameters out or reorder them.
func (r *reader) arguments(s subprogram, hidden []shape) (regs int, stack int32, ok bool) {
	if r.mayHideParams(s) {
		return 0, 0, false
	}
	for _, e := range s {
		params, variadic := r.appendParams(slices.Clip(hidden), e)
		ownRegs, ownStack, ok := r.abi.arguments(params)
		if variadic || !ok {
			return 0, 0, false
		}
		regs, stack = max(regs, ownRegs), max(stack, ownStack)
	}
	return regs, stack, true
}

// mayHideParams reports whether a definition may be of a naked function, for
// which Clang lists no parameters whatever it takes.
func (r *reader) mayHideParams(s subprogram) bool {
	declaration := s[len(s)-1]
	if !r.units[declaration.Unit].clang || declaration.Flag(dwarf.AttrDeclaration) {
		return false
	}
	params, _ := r.appendParams(nil, declaration)
	return len(params) == 0
}

func (r *reader) appendParams(params []shape, owner *dwarfobj.Entry) (_ []shape, variadic bool) {
	for e := owner.Child(); e != nil; e = e.Next() {
		r.work++
		switch e.Tag {
		case dwarf.TagFormalParameter:
			params = append(params, r.parameter(e, owner))
		case dwarfobj.TagGNUFormalParameterPack:
			params, _ = r.appendParams(params, e)
		case dwarf.TagUnspecifiedParameters:
			variadic = true
		}
	}
	return params, variadic
}

// passed returns the shape of a parameter or a result, if that says how it travels.
// Clang may give each element of a matrix, or of a vector that the CPU has no
// register for, a word of its own.
func (r *reader) passed(e *dwarfobj.Entry, u *unit) shape {
	if s := r.shapes.of(e); !u.clang || !s.vectors && s.kind != kindArray {
		return s
	}
	return unknownShape
}

// parameter bounds how a parameter is passed, which its type does not always say.
func (r *reader) parameter(e, owner *dwarfobj.Entry) shape {
	u := r.units[owner.Unit]
	s := r.passed(e, u)
	if s.kind == kindReal && !u.cxx && !owner.Flag(dwarf.AttrDeclaration) {
		// An old-style definition takes a float as a double, and after a
		// prototype it looks like any other.
		return doubleShape
	}
	return s
}

func (r *reader) hasAddressableParams(s subprogram) bool {
	return r.mayHideParams(s) || slices.ContainsFunc(s, func(e *dwarfobj.Entry) bool {
		params, variadic := r.appendParams(nil, e)
		return variadic || slices.ContainsFunc(params, func(p shape) bool { return !p.isScalar() })
	})
}
