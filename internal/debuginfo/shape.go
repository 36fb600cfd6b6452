package debuginfo

import (
	"debug/dwarf"

	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// shape is what calling conventions and frames care about in a type.
type shape struct {
	kind kind
	size uint32 // 0 if not known
	// doubleword is set if the type may be aligned to 8 bytes or more.
	doubleword bool
	// floating is set if it may hold floating-point numbers or vectors.
	floating bool
	// vectors is set if it may hold vectors.
	vectors  bool
	volatile bool
}

type kind uint8

const (
	kindUnknown kind = iota
	kindVoid
	kindInteger // also enums and pointers
	kindReal
	kindComplex
	kindVector
	kindArray // also Clang's matrices
	kindAggregate
)

// The DW_ATE codes that do not stand for some kind of integer.
const (
	encodingComplexFloat = 0x03
	encodingFloat        = 0x04
	encodingDecimalFloat = 0x0f
	encodingVendor       = 0x80 // complex integers, from both compilers
)

// unknownShape assumes the worst of everything.
var unknownShape = shape{doubleword: true, floating: true, vectors: true, volatile: true}

func (s shape) isScalar() bool { return s.kind == kindInteger || s.kind == kindReal }

func (s shape) words() int { return int(s.size+3) / 4 }

// contain takes on what a member or an element passes to the whole.
func (s *shape) contain(part shape) {
	s.floating = s.floating || part.floating
	s.vectors = s.vectors || part.vectors
	s.volatile = s.volatile || part.volatile
}

func isRecord(e *dwarfobj.Entry) bool {
	return e.Tag == dwarf.TagStructType || e.Tag == dwarf.TagClassType || e.Tag == dwarf.TagUnionType
}

// shapes remembers the shape of each type.
type shapes struct {
	known map[*dwarfobj.Entry]shape
	depth int
}

// maxTypeDepth bounds the nesting of types, and so the stack that measuring takes.
const maxTypeDepth = 1000

// of returns the shape of the type of a variable, a member or another type.
func (all *shapes) of(e *dwarfobj.Entry) shape {
	t := e.Type()
	if t == nil {
		if e.Attr(dwarf.AttrType) == nil && e.IsAlias() {
			return shape{kind: kindVoid}
		}
		return unknownShape
	}
	s, ok := all.known[t]
	if !ok {
		if all.depth == maxTypeDepth {
			return unknownShape
		}
		all.known[t] = unknownShape // in case a damaged type contains itself
		all.depth++
		s = all.measure(t)
		all.depth--
		all.known[t] = s
	}
	return s
}

func (all *shapes) measure(t *dwarfobj.Entry) shape {
	s := shape{size: dwarfobj.SizeOf(t)}
	switch {
	case t.IsAlias():
		s = all.of(t)
		s.volatile = s.volatile || t.Tag == dwarf.TagVolatileType || t.Tag == dwarf.TagAtomicType
		if t.Tag == dwarf.TagAtomicType && !s.isScalar() {
			return unknownShape // Clang pads these, and does not say so
		}
	case isRecord(t):
		// DWARF may omit what aligns it: an unnamed bit field, _Atomic, an attribute.
		s.kind, s.doubleword = kindAggregate, true
		if t.Flag(dwarf.AttrDeclaration) {
			s.size = 0
			s.contain(unknownShape)
		}
		for m := t.Child(); m != nil; m = m.Next() {
			if m.Tag == dwarf.TagInheritance || m.Tag == dwarf.TagMember && !m.Flag(dwarf.AttrDeclaration) {
				s.contain(all.of(m))
			}
		}
	case t.Tag == dwarf.TagArrayType:
		s.kind, s.doubleword = kindArray, true
		s.contain(all.of(t))
		if t.Flag(dwarfobj.AttrGNUVector) {
			s.kind, s.floating, s.vectors = kindVector, true, true
		}
	case t.Tag == dwarf.TagPtrToMemberType && s.size > dwarfobj.AddressSize:
		s.kind = kindAggregate
	default:
		if s.kind = scalarKind(t, s.size); s.kind == kindUnknown {
			return unknownShape
		}
		s.floating = s.kind != kindInteger
	}
	// Strict DWARF does not record alignment, but alignment divides size.
	s.doubleword = s.doubleword || isOveraligned(t) || s.size > 0 && s.size%8 == 0
	return s
}

func isOveraligned(e *dwarfobj.Entry) bool {
	alignment, _ := e.Constant(dwarf.AttrAlignment)
	return alignment >= 8
}

func scalarKind(t *dwarfobj.Entry, size uint32) kind {
	encoding, _ := t.Constant(dwarf.AttrEncoding)
	switch {
	case size == 0:
		return kindUnknown
	case encoding == encodingComplexFloat || encoding == encodingVendor:
		return kindComplex
	case size > 8 || encoding > encodingVendor || encoding == encodingDecimalFloat:
		return kindUnknown
	case encoding == encodingFloat:
		return kindReal
	}
	return kindInteger
}
