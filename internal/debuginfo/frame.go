package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"

	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// frameScan collects the frame variables of one function.
type frameScan struct {
	*reader
	unit      *unit
	base      dwarfobj.FrameBase
	variables []Variable
	// optimized is set by anything that makes the frame other than -O0's usual one, in which
	// each variable is an object of its own.
	optimized bool
}

// strayVolatile stands for a volatile variable that may be anywhere in the frame.
var strayVolatile = Variable{FromEntry: true, Volatile: true}

// frameOf lists a function's frame variables, and reports whether it is sure
// that the function was not optimised.
func (r *reader) frameOf(fn *dwarfobj.Entry) (variables []Variable, unoptimized bool) {
	s := frameScan{reader: r, unit: r.units[fn.Unit], base: r.decoder.FrameBase(fn)}
	s.scope(fn)
	slices.SortFunc(s.variables, func(a, b Variable) int {
		return cmp.Or(cmp.Compare(a.anchor(), b.anchor()), cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Size, b.Size))
	})
	// Without the command line, the evidence is a scalar that an optimiser
	// would most likely have kept in a register.
	hasIdleScalar := slices.ContainsFunc(s.variables, func(v Variable) bool { return v.Scalar && !v.Volatile })
	// Any variable may lie inside one of unknown size.
	s.optimized = s.optimized || slices.ContainsFunc(s.variables, func(v Variable) bool { return v.Size == 0 })
	if s.optimized || s.unit.level == maybeOptimized || s.unit.level == looksUnoptimized && !hasIdleScalar {
		return slices.Compact(s.variables), false
	}
	return mergeOverlaps(s.variables), true
}

// anchor tells apart the things that offsets count from.
func (v Variable) anchor() int {
	if v.FromEntry {
		return -1
	}
	return int(v.Base)
}

// mergeOverlaps makes one variable of those that share bytes, as large arrays
// in separate blocks do even at -O0.
func mergeOverlaps(sorted []Variable) []Variable {
	merged := sorted[:0]
	for _, v := range sorted {
		if n := len(merged); n > 0 && merged[n-1].anchor() == v.anchor() {
			last := &merged[n-1]
			if gap := uint32(v.Offset - last.Offset); gap == 0 || gap < last.Size {
				if last.Size != 0 {
					last.Size = max(last.Size, gap+v.Size)
				}
				if v.Size == 0 {
					last.Size = 0
				}
				last.Scalar, last.Volatile = false, last.Volatile || v.Volatile
				continue
			}
		}
		merged = append(merged, v)
	}
	return merged
}

func (s *frameScan) scope(scope *dwarfobj.Entry) {
	for e := scope.Child(); e != nil; e = e.Next() {
		s.optimized = s.optimized || s.unit.betraysOptimizer(e)
		switch e.Tag {
		case dwarf.TagVariable, dwarf.TagFormalParameter:
			first := len(s.variables)
			if s.variable(e); len(s.variables) == first && s.isVolatileParameter(e) {
				// GCC may give only the register that it came in, though it lives in memory.
				s.variables = append(s.variables, strayVolatile)
			}
			// Clang lists structured bindings like any local, and not the object that they are parts of.
			s.optimized = s.optimized || s.unit.clang && s.unit.cxx && e.Tag == dwarf.TagVariable && len(s.variables) > first
		case dwarf.TagLexDwarfBlock, dwarf.TagTryDwarfBlock, dwarf.TagCatchDwarfBlock, dwarfobj.TagGNUFormalParameterPack:
			s.scope(e)
		case dwarf.TagInlinedSubroutine:
			// What it returns is built in its caller's place for it, which may be part of an unnamed object.
			first := len(s.variables)
			s.scope(e)
			result := s.shapes.of(e)
			s.optimized = s.optimized || !result.isScalar() && slices.ContainsFunc(s.variables[first:], func(v Variable) bool {
				return !v.Scalar && v.Size == result.size
			})
		case dwarf.TagSubprogram:
			// A nested function reaches the variables that it uses from one address.
			s.optimized = s.optimized || !e.Flag(dwarf.AttrDeclaration)
		}
	}
}

func (s *frameScan) variable(e *dwarfobj.Entry) {
	s.decoder.Reset()
	switch a := e.Attr(dwarf.AttrLocation); {
	case a == nil:
		// Even -O0 gives no room to a local that is never used.
		excused := e.Tag == dwarf.TagVariable && (s.unit.level == recordedUnoptimized || e.Flag(dwarf.AttrDeclaration))
		s.optimized = s.optimized || !excused
	case a.IsExpr():
		x, err := s.decoder.Expr(e.Unit, a)
		if err != nil {
			s.optimized = true
			return
		}
		s.location(x, s.shapes.of(e), false)
		s.optimized = s.optimized || !isFixedHome(x)
	case a.IsLocationList():
		// A list may place a plain scalar wherever a copy of its value lies, such
		// as inside some other variable. That is no home of its own.
		if t := s.shapes.of(e); (t.volatile || !t.isScalar()) && s.work <= e.Unit.Data.Allowance() {
			list, _ := s.decoder.LocationList(e, a)
			for _, entry := range list {
				s.work += 1 + len(entry.Expr)
				s.location(entry.Expr, t, true)
			}
		}
	default:
		s.optimized = true
	}
}

func (s *frameScan) isVolatileParameter(e *dwarfobj.Entry) bool {
	if e.Tag != dwarf.TagFormalParameter {
		return false
	}
	t := s.shapes.of(e)
	return t.volatile && t.kind != kindUnknown && t.kind != kindAggregate
}

// isFixedHome reports whether a location is one that -O0 gives: in the frame,
// behind a pointer in the frame, or in static or thread-local storage.
func isFixedHome(x dwarfobj.Expr) bool {
	if _, end, _ := x.CutPiece(); len(x) == 0 || end != nil {
		return false
	}
	return x[0].Code != dwarfobj.OpRegx && x[len(x)-1].Code != dwarfobj.OpStackValue
}

// location records the pieces of a location that are in the frame.
func (s *frameScan) location(x dwarfobj.Expr, t shape, inList bool) {
	for len(x) > 0 {
		piece, end, rest := x.CutPiece()
		x = rest
		v, after, ok := s.address(piece, inList)
		switch {
		case !ok:
			continue
		case len(after) == 0:
			v.Size, v.Scalar, v.Volatile = t.size, t.isScalar(), t.volatile
			if end != nil && end.Code == dwarfobj.OpPiece {
				v.Size = uint32(end.Args[0])
			}
		case after.Is(dwarfobj.OpDeref) && !inList:
			v.Size, v.Scalar = dwarfobj.AddressSize, true // the frame holds the variable's address
		default:
			continue
		}
		s.variables = append(s.variables, v)
	}
}

// address reads the frame address that an expression starts with.
func (s *frameScan) address(x dwarfobj.Expr, inList bool) (v Variable, rest dwarfobj.Expr, ok bool) {
	if len(x) == 0 {
		return v, nil, false
	}
	var reg, offset int64
	switch op, inReg := x[0], s.base.Kind == dwarfobj.FrameBaseReg; {
	case op.Code == dwarfobj.OpFbreg && s.base.Kind == dwarfobj.FrameBaseCFA:
		v.FromEntry, offset = true, op.Args[0]
	case op.Code == dwarfobj.OpFbreg && inReg:
		reg, offset = s.base.Reg, s.base.Offset+op.Args[0]
	case op.Code == dwarfobj.OpBregx:
		reg, offset = op.Args[0], op.Args[1]
		// For part of a function, any other register may point anywhere.
		if inList && reg != s.abi.stackPointer() && (!inReg || reg != s.base.Reg) {
			return v, nil, false
		}
	default:
		return v, nil, false
	}
	for rest = x[1:]; len(rest) > 0 && rest[0].Code == dwarfobj.OpPlusUconst; rest = rest[1:] {
		// It is part of an object that may have no name, as a structured binding is.
		offset, s.optimized = offset+rest[0].Args[0], true
	}
	v.Base, v.Offset = uint8(reg), int32(offset)
	return v, rest, s.abi.isGeneral(reg)
}
