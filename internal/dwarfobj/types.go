package dwarfobj

import (
	"debug/dwarf"
	"math"
)

// Type returns the type of a variable, a member or another type, wherever in
// its lineage that is given. It is nil for void and for a type that is missing.
func (e *Entry) Type() *Entry {
	for range maxIndirection {
		if a := e.Attr(dwarf.AttrType); a != nil {
			return e.Unit.Target(a).definition()
		}
		if e = e.Origin(); e == nil {
			break
		}
	}
	return nil
}

// definition looks through the stub of a type that a type unit defines.
func (e *Entry) definition() *Entry {
	if e != nil {
		if full := e.Ref(dwarf.AttrSignature); full != nil {
			return full
		}
	}
	return e
}

// IsAlias reports whether the entry is a typedef or a qualified type.
func (e *Entry) IsAlias() bool {
	switch e.Tag {
	case dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType:
		return true
	}
	return false
}

// SizeOf returns the size of a type in bytes, or 0 if that is not known.
func SizeOf(t *Entry) uint32 {
	count := uint64(1)
	for depth := 0; t != nil && depth < maxIndirection; depth++ {
		if size, ok := ownSize(t); ok {
			return uint32(product(count, size))
		}
		if t.Tag == dwarf.TagArrayType {
			count = product(count, elementCount(t))
		} else if !t.IsAlias() && t.Tag != dwarf.TagEnumerationType {
			break
		}
		t = t.Type()
	}
	return 0
}

func ownSize(t *Entry) (uint64, bool) {
	if t.Attr(dwarf.AttrByteSize) != nil {
		size, _ := t.Constant(dwarf.AttrByteSize)
		return size, true
	}
	switch t.Tag {
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		return AddressSize, true
	case dwarf.TagUnspecifiedType:
		return AddressSize, t.Text(dwarf.AttrName) == "decltype(nullptr)"
	case dwarf.TagPtrToMemberType:
		member := t.Type()
		for depth := 0; member != nil && member.IsAlias() && depth < maxIndirection; depth++ {
			member = member.Type()
		}
		if member != nil && member.Tag == dwarf.TagSubroutineType {
			return 2 * AddressSize, true // the function, and an adjustment to this
		}
		return AddressSize, member != nil
	}
	return 0, false
}

func elementCount(array *Entry) uint64 {
	if array.Child() == nil {
		return 0
	}
	total := uint64(1)
	for dimension, rank := array.Child(), 0; dimension != nil; dimension, rank = dimension.Next(), rank+1 {
		if rank == maxIndirection {
			return 0
		}
		count, ok := dimension.Constant(dwarf.AttrCount)
		if last, bounded := dimension.Constant(dwarf.AttrUpperBound); !ok && bounded {
			first, _ := dimension.Constant(dwarf.AttrLowerBound)
			count = last - first + 1
		}
		total = product(total, count)
	}
	return total
}

// product multiplies sizes, and gives 0 for one that no object can have.
func product(a, b uint64) uint64 {
	if a > math.MaxInt32 || b > math.MaxInt32 || a*b > math.MaxInt32 {
		return 0
	}
	return a * b
}
