package isa

import mir "github.com/zrelink/zrelink/internal/machineir"

// Coder converts between the bits of a field and what they mean. Either way it
// may refuse. Encode may return more bits than the field holds, which counts as
// a refusal.
type Coder struct {
	Decode func(raw uint32, at Site) (Value, bool)
	Encode func(v Value, at Site) (uint32, bool)
	// AlignsPC says that an address counts from the pc rounded down to a word.
	AlignsPC bool
	// Symbolic is the kinds of operand that a relocation can put in the field.
	Symbolic []mir.Kind
}

// Value is the meaning of a field.
type Value struct {
	// Imm is an immediate, a distance, the mask of a list, or a shift's amount.
	Imm     int32
	Shift   mir.Shift
	Negated bool
	// Variant, if not 0, picks an unusual way to encode the same value.
	Variant uint8

	// The rest is only for decoding. Carry says that making the value produces
	// a carry, and Reads and Writes are the state that the value names.
	Carry         bool
	Reads, Writes mir.RegSet
}

// Site is what a coder may know of its surroundings.
type Site struct {
	Width uint8
	// Previous is the Imm of the operand before.
	Previous int32
}

// Number makes a coder of plain numbers from a function and its inverse. Values
// that are not valid are refused in both directions; a nil valid accepts all.
func Number(decode, encode func(x int32, at Site) int32, valid func(value int32, at Site) bool) Coder {
	return Coder{
		Decode: func(raw uint32, at Site) (Value, bool) {
			value := decode(int32(raw), at)
			return Value{Imm: value}, valid == nil || valid(value, at)
		},
		Encode: func(v Value, at Site) (uint32, bool) {
			return uint32(encode(v.Imm, at)), valid == nil || valid(v.Imm, at)
		},
	}
}

// Only makes a coder of the unsigned numbers that are valid.
func Only(valid func(value int32, at Site) bool) Coder { return Number(same, same, valid) }

func same(x int32, _ Site) int32 { return x }

// Aligned returns the coder with AlignsPC set.
func (c Coder) Aligned() Coder {
	c.AlignsPC = true
	return c
}

// Relocatable returns the coder with Symbolic set.
func (c Coder) Relocatable(kinds ...mir.Kind) Coder {
	c.Symbolic = kinds
	return c
}

// Unsigned is the coder of a field that names none.
func Unsigned() Coder {
	return Coder{
		Decode: func(raw uint32, _ Site) (Value, bool) { return Value{Imm: int32(raw)}, true },
		Encode: func(v Value, _ Site) (uint32, bool) { return uint32(v.Imm), true },
	}
}

// Signed codes a number in two's complement.
func Signed() Coder {
	return Coder{
		Decode: func(raw uint32, at Site) (Value, bool) { return Value{Imm: signExtend(raw, at.Width)}, true },
		Encode: func(v Value, at Site) (uint32, bool) {
			raw := uint32(v.Imm) & (1<<at.Width - 1)
			return raw, signExtend(raw, at.Width) == v.Imm
		},
	}
}

func signExtend(raw uint32, width uint8) int32 { return int32(raw<<(32-width)) >> (32 - width) }

// BitCount codes the size of a bit field, whose position is the operand before,
// as one less than itself.
func BitCount() Coder {
	return Number(
		func(raw int32, _ Site) int32 { return raw + 1 },
		func(size int32, _ Site) int32 { return size - 1 },
		withinWord)
}

// TopBit codes the size of such a bit field as the number of its highest bit.
func TopBit() Coder {
	return Number(
		func(top int32, at Site) int32 { return top - at.Previous + 1 },
		func(size int32, at Site) int32 { return at.Previous + size - 1 },
		withinWord)
}

func withinWord(size int32, at Site) bool { return size >= 1 && size <= 32-at.Previous }
